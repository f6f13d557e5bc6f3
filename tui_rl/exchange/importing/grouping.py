"""A table's trials, where columns such as `method` or `lr` tell them apart as well as the seed."""

from typing import NamedTuple

import numpy as np

from tui_rl import limits
from tui_rl.arrays import Floats, Ints
from tui_rl.exchange.importing import bounds, names, phases, restarts
from tui_rl.exchange.importing.sheet import Sheet


class Part(NamedTuple):
    group: int
    seed: int
    rows: Ints
    settings: dict[str, str]  # by column: what all its rows have there
    is_evaluation: bool = False


def parts_of(sheet: Sheet, counts: Floats | None, are_episodes: bool) -> list[Part]:
    """`counts` are each row's episode or step. Where they repeat, some column may say why."""
    parts = _by_phase(sheet, [Part(*trial, {}) for trial in sheet.trials()])
    columns = [name for name in sheet.filled if not names.has_role(name) and sheet.has_codes(name)]
    for name in (k for k in columns if k in sheet.texts and names.key(k) in names.VARIANTS):
        names_seeds = _kinds(sheet, name) == len({(p.group, p.seed) for p in parts}) > 1
        if _is_constant(sheet, name, parts) and not names_seeds:
            parts = _split(sheet, parts, name)
    if counts is None or not _repeats(counts, parts):
        return parts

    # One trial after another. A column with a value for every trial, such as a date, comes last.
    stretches = [
        part._replace(rows=rows)
        for part in parts
        for rows in np.split(part.rows, _falls(counts[part.rows]))
    ]
    if _start_afresh(counts, stretches):
        constant = [name for name in columns if _is_constant(sheet, name, stretches)]
        for name in sorted(constant, key=lambda name: _kinds(sheet, name)):
            parts = max(parts, _split(sheet, parts, name), key=len)

    # Trials that take turns. Workers have episodes of their own, but may share a count of steps.
    if not _repeats(counts, parts, share=1 / 3):
        return parts
    for name in columns:
        is_worker = are_episodes and names.key(name) in names.WORKERS
        if (is_worker or name in sheet.texts) and _kinds(sheet, name) <= restarts.MOST:
            finer = _split(sheet, parts, name)
            if _start_afresh(counts, finer) and not _repeats(counts, finer):
                return finer
    return parts


def _by_phase(sheet: Sheet, parts: list[Part]) -> list[Part]:
    """Where a column says `train` on some rows and `eval` on the others."""
    for name, texts in sheet.texts.items():
        testing = [code for text, code in texts.items() if text.lower() in phases.TESTING]
        if testing and sheet.has_codes(name) and any(t.lower() in phases.TRAINING for t in texts):
            is_test = np.isin(sheet.codes(name), testing)
            return [
                part._replace(rows=rows, is_evaluation=phase)
                for part in parts
                for phase in (False, True)
                if len(rows := part.rows[is_test[part.rows] == phase])
            ]
    return parts


def _falls(counts: Floats) -> Ints:
    """The rows at which the count falls, or none if they are too many to be new trials."""
    falls = np.flatnonzero(counts[1:] < counts[:-1]) + 1
    return falls if len(falls) < min(len(counts) / 2, limits.IMPORTED_TRIALS) else falls[:0]


def _repeats(counts: Floats, parts: list[Part], share: float = 0.0) -> bool:
    """Whether more than this share of the rows have the count of another in their trial."""
    own = [counts[part.rows] for part in parts if not part.is_evaluation]
    repeated = sum(len(c) - len(np.unique(c, equal_nan=False)) for c in own if _stalls(c))
    return repeated > share * sum(map(len, own))


def _stalls(counts: Floats) -> bool:
    return bool((counts[1:] <= counts[:-1]).any())


def _start_afresh(counts: Floats, parts: list[Part]) -> bool:
    """Whether all begin near the start, as one that went back to a checkpoint would not."""
    own = [counts[part.rows] for part in parts if not part.is_evaluation]
    longest = max(own, key=len)
    return len(longest) > 1 and all(restarts.is_afresh(longest, one[0]) for one in own)


def _kinds(sheet: Sheet, name: str) -> int:
    return len(np.unique(sheet.codes(name)))


def _is_constant(sheet: Sheet, name: str, parts: list[Part]) -> bool:
    """Within each part."""
    codes = sheet.codes(name)
    return all((codes[part.rows] == codes[part.rows[0]]).all() for part in parts)


def _split(sheet: Sheet, parts: list[Part], name: str) -> list[Part]:
    codes, found = sheet.codes(name), []
    for part in parts:
        order = part.rows[np.argsort(codes[part.rows], kind="stable")]
        own = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
        for rows in sorted(own, key=lambda rows: rows[0]):
            settings = part.settings | {name: sheet.decoded(name, codes[rows[0]])}
            found.append(part._replace(rows=rows, settings=settings))
    bounds.check(len(found), limits.IMPORTED_TRIALS, "trials")
    return found
