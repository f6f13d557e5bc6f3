"""Training a search's finalists on fresh seeds, as a run of its own."""

from collections.abc import Callable

from tui_rl.execution.recorder import Recorder
from tui_rl.planning import confirming
from tui_rl.runs.model import Record
from tui_rl.runs.storage.store import Store

# Trains a run for at most so many seconds. It returns why that run could not be saved, if so.
Train = Callable[[Record, float], str | None]


def confirm(recorder: Recorder, train: Train) -> bool:
    """Do any that is due, and note its scores in the search. Return False if it was stopped."""
    search = recorder.record
    seconds = confirming.seconds_allowed(search)
    if not (fresh := confirming.planned(search)):
        return True
    assert search.path
    recorder.save()
    Store(search.path.parent).place(fresh)
    search.header.error = train(fresh, seconds)
    if fresh.header.status == "stopped" and fresh.header.train_seconds < seconds:
        return False
    if fresh.header.status == "failed":
        search.header.error = f"Its confirmation failed: {fresh.header.error}"
    else:
        confirming.note_scores(search, fresh)
    return True
