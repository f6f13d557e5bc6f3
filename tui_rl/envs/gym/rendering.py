"""What a Gymnasium env draws of itself, in a copy that is made for that alone."""

import io
from contextlib import closing, redirect_stdout
from dataclasses import replace
from typing import Any

import gymnasium

from tui_rl.envs.gym.describe import make
from tui_rl.envs.task import Task

PLANE, FLOOR_SHADE = 0, 0.12  # MuJoCo's mjGEOM_PLANE
SHADOW_PIXELS = 1024  # MuJoCo's own 4,096 take most of the time where there is no GPU


def drawing_copy(recipe: Any, task: Task, modes: tuple[str, ...], size: int) -> Any:
    """One copy of an `EnvRecipe`'s env, in the first of these render modes that it has. Or None.

    One that declares no modes may still have a `render`, whose result then tells its kind.
    """
    arguments = {name: value for name, value in recipe.arguments.items() if name != "render_mode"}
    with closing(make(recipe.maker, arguments)) as plain:
        declared = plain.metadata.get("render_modes") or modes
        has_render = type(plain.unwrapped).render is not gymnasium.Env.render
    if not (has_render and (mode := next((mode for mode in modes if mode in declared), None))):
        return None
    try:
        vector = replace(recipe, arguments=arguments | {"render_mode": mode}).make(task, 1)
    except TypeError:  # its constructor takes no render_mode
        vector = replace(recipe, arguments=arguments).make(task, 1)
        vector.envs[0].unwrapped.render_mode = mode
    if renderer := getattr(vector.envs[0].unwrapped, "mujoco_renderer", None):
        renderer.width = renderer.height = size
        renderer.model.vis.quality.shadowsize = SHADOW_PIXELS
    return vector


def simplify_for_terminal(env: Any) -> None:
    """In a few thousand pixels, MuJoCo's bright, chequered floor hides the body on it."""
    if renderer := getattr(env.unwrapped, "mujoco_renderer", None):
        model = renderer.model
        floors = model.geom_matid[(model.geom_type == PLANE) & (model.geom_matid >= 0)]
        model.geom_rgba[model.geom_type == PLANE, :3] = FLOOR_SHADE
        model.mat_rgba[floors, :3] = FLOOR_SHADE
        model.mat_specular[floors] = model.mat_reflectance[floors] = 0
        model.light_castshadow[:] = False
        model.cam_fovy[:] *= 0.8


def rendered(env: Any) -> Any:
    """Its picture or its text, which many envs print rather than return."""
    with redirect_stdout(io.StringIO()) as printed:
        frame = env.render()
    frame = frame.getvalue() if isinstance(frame, io.StringIO) else frame
    return printed.getvalue() or None if frame is None else frame
