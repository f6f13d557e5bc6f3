"""When a configuration's first seed is sampled. No time depends on the budget's size, so an
extended run has the same samples as a longer one."""

from dataclasses import dataclass, replace

from tui_rl.experiment import Unit
from tui_rl.runs import layout
from tui_rl.runs.model import Configuration, Record

Pattern = tuple[float, ...]  # these, times each power of ten
FINE = tuple(tenths / 10 for tenths in range(10, 100))
DENSE = (1, 1.2, 1.4, 1.6, 1.8, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9)
SPARSE, DECADES = (1, 2, 5), (1,)
FIRST_STEP = 100  # of a map's samples, unless the run opens on it
FINE_VALUES = 4000  # the most that a run's configurations may have between them, to be so sampled


def next_sample(after: int, pattern: Pattern) -> int | None:
    scale = 10 ** (len(str(after)) - 1)
    wanted = (round(share * scale * power) for power in (1, 10) for share in pattern)
    return next((time for time in wanted if time > after), None)


def replay_pattern(record: Record) -> Pattern:
    """The episodes to keep: fewer of each configuration, the more there are."""
    search = record.experiment.search
    count = (search.trials or 100) if search else len(record.configs)
    patterns = ((4, DENSE), (24, SPARSE), (100, DECADES))
    return next((pattern for most, pattern in patterns if count <= most), ())


@dataclass(frozen=True)
class ValueTimes:
    """When the agent's values and weights are kept, besides with each replay."""

    unit: Unit = "episodes"  # of the pattern
    pattern: Pattern = ()
    episodes: tuple[int, ...] = ()
    steps: tuple[int, ...] = ()
    start: int = 1  # of the pattern

    def next(self, unit: Unit, after: int) -> int | None:
        pattern = self.pattern if unit == self.unit else ()
        regular = next_sample(max(after, self.start - 1), pattern)
        chosen = [time for time in getattr(self, unit) if time > after]
        return min(chosen + ([regular] if regular is not None else []), default=None)


def value_times(record: Record, config: Configuration) -> ValueTimes:
    chart, pattern = record.experiment.chart, replay_pattern(record)
    unit = config.budget.unit if config.budget else "episodes"
    is_watched = chart.kind in ("values", "map", "weights") or config.step_name != "step"
    is_costly = any(axis.is_continuous for axis in layout.quantities(config.scene)[1:])
    values, start = max(layout.place_count(config.scene), 100) * len(record.configs), 1
    if is_watched and pattern and values <= FINE_VALUES and not is_costly:
        pattern = FINE
    elif not is_watched and unit == "steps" and layout.shape_of(config.scene) in ("grid", "plane"):
        pattern, start = SPARSE if is_costly and pattern == DENSE else pattern, FIRST_STEP
    times: dict[Unit, tuple[int, ...]] = {
        "episodes": (),
        "steps": (0, *chart.at_steps) if pattern or 0 in chart.at else tuple(chart.at_steps),
    }
    times[unit] += tuple(chart.at)
    return ValueTimes(unit, pattern, times["episodes"], times["steps"], start)


def drop_final_samples(record: Record, config: Configuration) -> None:
    """Forget what was sampled only for being the last, as the trial is to go on."""
    pattern, times = replay_pattern(record), value_times(record, config)
    kept = {}
    for episode, sample in config.samples.items():
        has_values = layout.shape_of(config.scene) or sample.weights
        if episode == next_sample(episode - 1, pattern):
            kept[episode] = sample
        elif has_values and episode == times.next("episodes", episode - 1):
            kept[episode] = replace(sample, frames=[], pictures=[], seed=None, moves=None)
    config.samples = kept
    config.step_samples = {
        step: sample
        for step, sample in config.step_samples.items()
        if step < config.steps[0] or step == times.next("steps", step - 1)
    }
