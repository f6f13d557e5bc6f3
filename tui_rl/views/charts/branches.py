"""Forks on a chart: each is drawn from where it leaves an older curve, so their past shows once."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from tui_rl.views.charts.changes import places_of
from tui_rl.views.charts.means import Placed
from tui_rl.views.charts.plot import Trace
from tui_rl.views.shown import Shown


def _end_of_shared_past(fork: Placed, other: Placed) -> float:
    """The x up to which the two are one curve: the first change that only one has, or 0."""
    timelines = ([c for c in p.config.timeline if c.settings] for p in (fork, other))
    unshared = next((pair for pair in zip_longest(*timelines) if pair[0] != pair[1]), None)
    if unshared is None or fork.config.seeds != other.config.seeds:
        return 0.0
    trials = np.arange(len(fork.config.seeds))
    places = places_of(fork, trials, [change for change in unshared if change])
    x = float(np.fmin.reduce(places, axis=None))
    ours, theirs = (y[own <= x] for own, y in (fork.seed_curve(0), other.seed_curve(0)))
    return x if len(ours) == len(theirs) > 0 and np.allclose(ours, theirs, equal_nan=True) else 0.0


def branch_points(placed: Mapping[Shown, Placed]) -> dict[Shown, float]:
    """The x from which each fork has a curve of its own."""
    ordered = sorted(placed, key=lambda one: (one.faint, one.record.header.created))
    return {
        one: max(
            (_end_of_shared_past(placed[one], placed[older]) for older in ordered[:place]),
            default=0.0,
        )
        for place, one in enumerate(ordered)
        if one.record.header.parent
    }


def from_branch(trace: Trace, start: float) -> Trace:
    """The trace from `start` on. Its last shared point stays, so it joins the older curve."""
    first = max(int(np.searchsorted(trace.x, start, "right")) - 1, 0)
    own = slice(first if trace.x.max(initial=0.0) >= start else len(trace.x), None)
    return replace(
        trace,
        x=trace.x[own],
        y=trace.y[own],
        high=None if trace.high is None else trace.high[own],
        changes={x: text for x, text in trace.changes.items() if x >= start},
    )
