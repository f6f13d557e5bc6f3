"""An env's own pictures: of recorded episodes, and of a policy in a GIF."""

import io
import zlib
from base64 import b64encode
from contextlib import closing
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
from PIL import Image, ImageSequence
from support.optional import needs_atari
from support.training import OWN_ENVS, job_of
from typer.testing import CliRunner

import tui_rl
from tui_rl import cli
from tui_rl.errors import InputError, TrialError
from tui_rl.execution import renderer
from tui_rl.execution.evaluation import policy_job
from tui_rl.experiment import Experiment
from tui_rl.maths.random import Random
from tui_rl.runs.model import Configuration, Film, Sample
from tui_rl.training import filming
from tui_rl.training.trainer import Trainer


def drawn(name):
    return f"{OWN_ENVS / 'drawn.py'}:{name}"


def samples_of(env, algorithm="ppo", settings=(), episodes=4):
    job = job_of(Experiment.of(algorithm, dict(settings), env=env, episodes=episodes))
    return [sample for sample in Trainer(job).advance(1e9).samples if sample.episode]


def film_of(env, sample):
    with closing(filming.Camera()) as camera:
        camera.replay(env, {}, (), sample)
        return camera.more_frames(1e9)


def places_in(frames):
    return [int(np.asarray(frame)[0, :, 0].argmax()) for frame in frames]


@pytest.mark.parametrize("env", ["Dot", "CompiledDot"])
def test_the_pictures_are_those_of_the_recorded_episodes(env):
    samples = samples_of(drawn(env), settings={"n_envs": 3})
    assert len(samples) == 4
    for sample in samples:
        film = film_of(drawn(env), sample)
        assert places_in(film.frames) == [pose[0] for pose in sample.frames]
        assert (film.steps, film.is_whole, film.remark) == ([*range(7)], True, "")
        assert not sample.pictures and len(sample.moves or "") < 50


def test_a_sample_is_the_same_if_the_trial_was_restored_just_before():
    job = job_of(Experiment.of("ppo", {"n_envs": 3}, env=drawn("Dot"), episodes=11))
    trainer = Trainer(job)
    last = trainer.advance(1e9).samples[-1]
    again = Trainer(replace(job, checkpoint=trainer.checkpoint().content))
    assert again.advance(1e9).samples == [last] and last.moves


def test_what_an_env_prints_is_its_picture():
    sample = samples_of(drawn("Printed"))[0]
    frames = film_of(drawn("Printed"), sample).frames
    assert [frame.index("\x1b") for frame in frames] == [pose[0] for pose in sample.frames]


def test_an_env_that_ignores_its_seed_is_said_to():
    assert film_of(drawn("Unseeded"), samples_of(drawn("Unseeded"))[0]).remark == filming.OTHER_LUCK


@needs_atari
def test_a_game_of_several_lives_is_drawn_to_its_end():
    job = job_of(Experiment.of(Fidget, env="ALE/Breakout-v5", episodes=1))
    update = Trainer(job).advance(1e9)
    film = film_of("ALE/Breakout-v5", update.samples[0])
    assert (film.steps[-1], film.remark) == (update.steps[0], "")
    assert film.frames[0].shape == (210, 160, 3)


class Fidget(tui_rl.Agent):
    compact = True

    def act(self, step):
        step.actions[0, 0] = self.rng.below(4)


def test_a_gif_shows_the_greedy_policy_in_gymnasiums_twin_of_our_env(monkeypatch):
    pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    run = tui_rl.run("q-learning", env="FrozenLake-v1", env_args={"is_slippery": False}, jobs=1)
    env, policy = (
        gymnasium.make("FrozenLake-v1", is_slippery=False, render_mode="rgb_array"),
        run.policy(),
    )
    (state, _), expected, ended = env.reset(), [env.render()], False
    while not ended:
        state, _, terminated, truncated, _ = env.step(policy(state))
        expected, ended = [*expected, env.render()], terminated or truncated
    with closing(filming.Camera()) as camera:
        gif = Image.open(io.BytesIO(camera.gif(policy_job(run.record, None, None, False, False))))
    frames = [np.asarray(frame.convert("RGB"), float) for frame in ImageSequence.Iterator(gif)]
    assert state == 15 and len(frames) == len(expected)
    for number, frame in enumerate(frames):
        errors = [np.abs(frame - picture).mean() for picture in expected]
        assert np.argmin(errors) == number and min(errors) < 8


def test_the_command_writes_a_gif_only_of_a_trusted_run(tmp_path, monkeypatch):
    run = tui_rl.run("q-learning", env=drawn("CompiledDot"), episodes=2, jobs=1)
    monkeypatch.setattr("tui_rl.user_code.was_given", lambda _: False)
    words = ["export", str(run.path), "--to", str(file := tmp_path / "episode.gif")]
    assert CliRunner().invoke(cli.app_for(words), words).exit_code and not file.exists()
    assert CliRunner().invoke(cli.app_for(words), [*words, "--trust"]).exit_code == 0
    frames = [
        frame.convert("RGB").resize((8, 4)) for frame in ImageSequence.Iterator(Image.open(file))
    ]
    assert places_in(frames) == [*range(7)]


def test_a_long_episode_is_shown_faster_rather_than_cut(monkeypatch):
    monkeypatch.setattr(filming, "GIF_FRAMES", 4)
    run = tui_rl.run("q-learning", env=drawn("CompiledDot"), episodes=2, jobs=1)
    gif = filming.Camera().gif(policy_job(run.record, None, None, False, True))
    frames = ImageSequence.Iterator(Image.open(io.BytesIO(gif)))
    assert places_in(frame.convert("RGB").resize((8, 4)) for frame in frames) == [0, 2, 4, 6]


def test_text_makes_a_gif_in_its_colours():
    run = tui_rl.run("a2c", env=drawn("Printed"), episodes=2, jobs=1)
    job = policy_job(run.record, None, None, False, True)
    env, policy = run.make_env(trust=True), run.policy(trust=True)
    seeds = Random()
    seeds.seed(job.seeds[0], 0)
    seen = [env.reset(seed=seeds.below(2**31))[0]]
    seen.append(env.step(policy(seen[0]))[0])
    gif = Image.open(io.BytesIO(filming.Camera().gif(job)))
    for place, frame in zip(seen, ImageSequence.Iterator(gif), strict=False):
        red, green, _ = np.asarray(frame.convert("RGB"), int).T
        column = np.nonzero(red - green > 100)[0].mean() // (gif.width / 10)
        assert column == place[0] + 1  # after the margin


def test_an_env_with_no_pictures_has_no_gif():
    run = tui_rl.run(
        "q-learning", env=f"{OWN_ENVS.parent}/v1-agents/my_env.py:Corridor", episodes=2
    )
    with pytest.raises(InputError, match="renders no pictures"):
        filming.Camera().gif(policy_job(run.record, None, None, False, True))


def test_a_gridworlds_gif_is_its_map_and_an_env_with_nothing_to_draw_has_none():
    run = tui_rl.run("value-iteration", env="DynaMaze-v0")
    gif = Image.open(io.BytesIO(filming.Camera().gif(policy_job(run.record, None, None, 0, 0))))
    places = []
    for frame in ImageSequence.Iterator(gif):
        red, green, _ = np.asarray(frame.convert("RGB"), int).T
        places.append(np.argwhere(red - green > 100).mean(axis=0))
    assert len(places) == 15  # the shortest path has 14 steps
    assert places[0][0] < 0.2 * gif.width and places[-1][0] > 0.8 * gif.width
    run = tui_rl.run("mc-control", episodes=2)
    with pytest.raises(InputError, match="renders no pictures"):
        filming.Camera().gif(policy_job(run.record, None, None, False, True))


def test_a_crash_in_drawing_is_only_a_message(monkeypatch):
    monkeypatch.setattr(renderer, "find_library", lambda _: None)
    run = tui_rl.run("a2c", env=drawn("Crashing"), episodes=2, jobs=1)
    config = run.configs[0]
    assert run.status == "finished"
    with closing(renderer.Renderer()) as drawing, pytest.raises(TrialError, match="exit status 3"):
        Film().extend(next(drawing.film(run.record, config, config.samples[1], trusted=True)))


def test_mujoco_says_what_it_needs_to_draw(monkeypatch):
    pytest.importorskip("mujoco")
    monkeypatch.setattr(renderer, "find_library", lambda _: None)
    for name in ("MUJOCO_GL", "DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    config = Configuration(algorithm="", env="Hopper-v5", settings={}, seeds=[0], tables={})
    sample = Sample(episode=1, seed=0, moves=b64encode(zlib.compress(bytes(12))).decode())
    with closing(renderer.Renderer()) as drawing, pytest.raises(TrialError, match=r"libosmesa6$"):
        next(drawing.film(None, config, sample, trusted=False))


@pytest.mark.parametrize(
    ("env", "settings", "is_free"),
    [
        ("LunarLander-v3", {"lr": 1, "env.max_episode_steps": 9}, True),
        ("mine:Env-v0", {}, False),
        ("mine.py:Env", {}, False),
        ("Hopper-v5", {"env.xml_file": "/some/file"}, False),
        ("LunarLander-v3", {"env.wrappers": "RecordVideo('folder')"}, False),
    ],
)
def test_only_a_librarys_plain_env_is_made_without_asking(env, settings, is_free):
    config = Configuration(algorithm="a2c", env=env, settings=settings, seeds=[0], tables={})
    assert renderer.needs_no_trust(config) == is_free
