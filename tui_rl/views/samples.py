"""Finding a configuration's samples by their time."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tui_rl.runs.lengths import Length, position_at
from tui_rl.runs.model import Configuration, Sample
from tui_rl.runs.series import Axis
from tui_rl.views.text import compact, plain


def _goes_by_step(config: Configuration) -> bool:
    return bool(config.budget and config.budget.unit == "steps" and config.step_samples)


def _order(sample: Sample) -> tuple[int, int]:
    return sample.episode, -1 if sample.step is None else sample.step


def samples_upto(config: Configuration, upto: Length | None) -> list[Sample]:
    """The samples up to the playhead, in order. A budget of steps uses only step samples."""
    by_step = [*config.step_samples.values()]
    by_episode = [] if _goes_by_step(config) else [*config.samples.values()]
    if upto:
        episode, step = (position_at(config, 0, axis, upto) for axis in ("episode", "step"))
        by_episode = [sample for sample in by_episode if sample.episode <= episode]
        by_step = [sample for sample in by_step if (sample.step or 0) <= step]
    return sorted(by_episode + by_step, key=_order)


def final_sample(config: Configuration) -> Sample:
    return (samples_upto(config, None) or [Sample(episode=0)])[-1]


def chosen_samples(
    config: Configuration, at: Sequence[Length], upto: Length | None
) -> list[Sample]:
    """The sample at each of these times, and in a replay the playhead's.

    If there are no times, or none has been reached, it is just the latest.
    """
    if not (past := samples_upto(config, upto)):
        return []
    found = {_order(sample): sample for time in at for sample in samples_upto(config, time)[-1:]}
    reached = {order: sample for order, sample in found.items() if order <= _order(past[-1])}
    if upto or not reached:
        reached[_order(past[-1])] = past[-1]
    return [reached[order] for order in sorted(reached)]


def time_of(config: Configuration, sample: Sample) -> Length:
    is_start = sample.step == 0 and not _goes_by_step(config)
    by_episode = sample.step is None or is_start
    return Length("episode", sample.episode) if by_episode else Length("step", sample.step or 0)


def sample_times(config: Configuration, axis: Axis) -> list[float]:
    """Where on this axis there is something new to see."""
    samples = [*config.samples.values(), *config.step_samples.values()]
    return [position_at(config, 0, axis, time_of(config, sample)) for sample in samples]


def unit_name(configs: Iterable[Configuration], axis: str) -> str:
    """Steps take the agents' own name for them, such as sweep, if they agree on one."""
    names = {config.step_name for config in configs} if axis == "step" else set()
    return plain(names.pop()) if len(names) == 1 else axis


def caption(config: Configuration, sample: Sample) -> str:
    """Such as "episode 12" or "sweep 3"."""
    return " ".join(time_words(config, sample))


def time_words(config: Configuration, sample: Sample) -> tuple[str, str]:
    axis, size = time_of(config, sample)
    return unit_name([config], axis), f"{size:,}" if size % 10_000 else compact(size, 12)


def scene_of(config: Configuration, sample: Sample) -> dict[str, Any]:
    return config.scene | sample.scene


def sample_to_show(config: Configuration, upto: Length | None) -> Sample | None:
    """The latest values, with the latest episode that was kept whole."""
    if not (config.seeds and (past := samples_upto(config, upto))):
        return None
    latest, episode = past[-1], position_at(config, 0, "episode", upto) if upto else np.inf
    replays = [s for s in config.samples.values() if s.frames and s.episode <= episode]
    if latest.frames or not replays:
        return latest
    replay = max(replays, key=_order)
    return replace(latest, frames=replay.frames) if latest.values else replay
