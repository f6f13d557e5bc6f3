"""The command line that trains a run again."""

import shlex

from tui_rl.runs.labels import grids
from tui_rl.runs.model import Record
from tui_rl.settings import show
from tui_rl.views.text import plain


def reproducing(record: Record) -> str:
    """Every setting is spelt out, so it still holds if the defaults change."""
    header, search = record.header, record.details.search
    found = grids(record.configs)
    if search and search.space:
        found = [
            {"algorithm": [name]} | grid
            for name, grid in search.space.items()
            if isinstance(grid, dict)
        ]
    listed = len(found) == 1 and all(isinstance(values, list) for values in found[0].values())
    if not listed or any(
        isinstance(v, list) and len(values) > 1 for values in found[0].values() for v in values
    ):
        return plain(shlex.join(["tui-rl", "rerun", str(record.path)]))

    algorithm, settings = found[0]["algorithm"][0], dict(list(found[0].items())[1:])
    words = [
        str(algorithm),
        *(f"{name}={','.join(map(show, values))}" for name, values in settings.items()),
    ]
    options = [
        f"--env={header.env}",
        f"--episodes={header.episodes}" if header.episodes else f"--steps={header.steps}",
    ]
    options += [f"--seeds={header.seeds}", f"--seed={header.first_seed}"]
    if search and search.space:
        options += [f"--trials={search.trials}", f"--sampler={search.sampler}"]
    # A name from somebody's file must not be read as an option.
    arguments = (
        [*options, "--", *words]
        if any(word.startswith("-") for word in words)
        else [*words, *options]
    )
    return plain(shlex.join(["tui-rl", "search" if search and search.space else "run", *arguments]))
