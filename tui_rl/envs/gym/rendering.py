"""What a Gymnasium env draws of itself, in a copy that is made for that alone."""

import io
from contextlib import closing, redirect_stdout
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from tui_rl.envs.gym.describe import make
from tui_rl.envs.task import Task

PLANE, SKYBOX = 0, 2  # MuJoCo's mjGEOM_PLANE and mjTEXTURE_SKYBOX
FLOOR_SHADE = 0.12
SHADOW_PIXELS = 1024  # MuJoCo's own 4,096 take most of the time where there is no GPU


def drawing_copy(recipe: Any, task: Task, modes: tuple[str, ...], size: int) -> Any:
    """One copy of an `EnvRecipe`'s env, in the first of these render modes that it has. Or None.

    One that declares no modes may still have a `render`, whose result then tells its kind.
    """
    arguments = {name: value for name, value in recipe.arguments.items() if name != "render_mode"}
    with closing(make(recipe.maker, arguments)) as plain:
        declared = plain.metadata.get("render_modes") or modes
        has_render = type(plain.unwrapped).render is not gymnasium.Env.render
    mode = next((mode for mode in modes if mode in declared), None)
    if not (has_render and mode):
        return None
    try:
        vector = replace(recipe, arguments=arguments | {"render_mode": mode}).make(task, 1)
    except TypeError:  # its constructor takes no render_mode
        vector = replace(recipe, arguments=arguments).make(task, 1)
        vector.envs[0].unwrapped.render_mode = mode
    if renderer := getattr(vector.envs[0].unwrapped, "mujoco_renderer", None):
        renderer.width = renderer.height = size
        model = renderer.model
        model.vis.quality.shadowsize = SHADOW_PIXELS
        cameras = [model.camera(number).name for number in range(model.ncam)]
        if "track" in cameras and not any("camera" in name for name in arguments):
            renderer.camera_id = cameras.index("track")  # or the body runs out of the picture
    return vector


def simplify_for_terminal(env: Any) -> None:
    """In a few thousand pixels, MuJoCo's bright sky and chequered floor hide the body."""
    if renderer := getattr(env.unwrapped, "mujoco_renderer", None):
        model = renderer.model
        floors = model.geom_matid[(model.geom_type == PLANE) & (model.geom_matid >= 0)]
        model.geom_rgba[model.geom_type == PLANE, :3] = FLOOR_SHADE
        model.mat_rgba[floors, :3] = FLOOR_SHADE
        model.mat_specular[floors] = model.mat_reflectance[floors] = 0
        model.light_castshadow[:] = False
        for sky in np.flatnonzero(model.tex_type == SKYBOX):
            size = model.tex_height[sky] * model.tex_width[sky] * model.tex_nchannel[sky]
            model.tex_data[model.tex_adr[sky] :][:size] = 0


def rendered(env: Any) -> Any:
    """Its picture or its text, which many envs print rather than return."""
    with redirect_stdout(io.StringIO()) as printed:
        frame = env.render()
    if frame is None:
        return printed.getvalue() or None
    return frame.getvalue() if isinstance(frame, io.StringIO) else frame
