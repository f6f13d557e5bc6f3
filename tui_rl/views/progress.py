"""How far a run has got, in a line."""

from tui_rl.runs.model import ALMOST, Record
from tui_rl.views.text import compact, duration


def bar(share: float, width: int) -> str:
    done = round(min(max(share, 0.0), 1.0) * width)
    return "█" * done + "░" * (width - done)


def pace(
    record: Record,
    compiling: bool = False,
    paused: bool = False,
    seconds_left: float | None = None,
    waiting: bool = False,
) -> str:
    header = record.header
    if waiting:
        return "waiting for the cluster to have workers…"
    if compiling:
        return "compiling kernels, or starting workers…"
    parts: list[str] = ["paused" if paused and header.status == "running" else header.status]
    if (progress := record.progress) < 1:
        parts[0] += f" {int(100 * progress)}%"
    if record.is_undecided:
        parts[0] += f" of {record.experiment.seeds} seeds (at most {record.experiment.max_seeds})"
    if header.status == "running" and record.details.confirmation and record.progress >= ALMOST:
        parts.append("confirming on fresh seeds")
        parts += [f"{duration(seconds_left)} left"] if seconds_left else []
    elif header.train_seconds and (steps := record.env_steps):
        parts.append(f"{compact(steps / header.train_seconds, 2)} steps/s")
        if header.status == "running":
            if seconds_left is None and progress:
                seconds_left = header.train_seconds * (1 - progress) / progress
            parts += [f"{duration(seconds_left)} left"] if seconds_left else []
        else:
            parts.append(duration(header.train_seconds))
    return " · ".join(parts)
