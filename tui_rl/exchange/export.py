"""Writing runs in the format that a file's name asks for."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from tui_rl.errors import InputError, quoted
from tui_rl.runs.model import Record
from tui_rl.runs.storage import document
from tui_rl.runs.storage.files import replacing

if TYPE_CHECKING:
    from tui_rl.views.view import View

FIGURES = (".png", ".svg", ".pdf")
TABLES = (".tex", ".md")
FOR_ONE_RUN = (".toml", ".pt", ".gif", ".json", ".zip")
OF_A_POLICY = (".pt", ".gif")  # these run the code that the run names
TENSORBOARD = ("", ".tensorboard", ".tb", ".tfevents")  # these name a folder


def export(records: Sequence[Record], path: Path, **options: Any) -> Path:
    """`options` are a figure's view and width, or a policy's config, seed, best and trust."""
    path = path.expanduser()
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix not in (".csv", *FIGURES, *TABLES, *FOR_ONE_RUN, *TENSORBOARD):
        raise InputError(
            f"Cannot export to {quoted(path.name)}. Use .csv, .series.csv, .values.csv, .png, "
            ".svg, .pdf, .tex or .md (the results), .toml (a study), .pt (a policy), "
            ".gif (an episode), .json (a copy), .zip (its code), or a folder for TensorBoard."
        )
    if suffix in FOR_ONE_RUN and len(records) > 1:
        raise InputError(f"A {suffix} file holds one run, not {len(records)}.")
    if suffix == ".json" and path.exists():
        raise InputError(f"{path} exists, and may be another run. Choose a new name.")
    try:
        if suffix in TENSORBOARD:
            from tui_rl.exchange.tensorboard import write_events

            write_events(records, path)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as file:
                _write(records, path, file, options)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
    return path


def _view(records: Sequence[Record], options: dict[str, Any]) -> "View":
    from tui_rl.views.options import checked_view

    return options.pop("view", None) or checked_view(records, **options)


def _write(records: Sequence[Record], path: Path, file: BinaryIO, options: dict[str, Any]) -> None:
    policy = {k: options.pop(k) for k in ("config", "seed", "best", "trust") if k in options}
    record, suffix, width = records[0], path.suffix.lower(), options.pop("width", None)
    if path.name.lower().endswith(".values.csv"):
        from tui_rl.exchange.values import write_values

        write_values(records, _view(records, options), file)
    elif suffix == ".csv":
        from tui_rl.exchange.table import write_csv

        write_csv(records, file, tidy=path.name.lower().endswith(".series.csv"))
    elif suffix in FIGURES:
        from tui_rl.exchange.figures import save

        save(records, _view(records, options), file, suffix[1:], width)
    elif suffix in TABLES:
        from tui_rl.exchange.results import as_latex, as_markdown, tables

        found = tables(records, _view(records, options))
        lines = as_latex(found) if suffix == ".tex" else as_markdown(found)
        file.writelines(f"{line}\n".encode() for line in lines)
    elif suffix == ".json":
        file.writelines(document.encode(record))
    elif suffix == ".zip":
        _write_code(record.details.sources, file)
    elif suffix == ".toml":
        _write_study(record, path.parent, file)
    elif suffix == ".gif":
        from tui_rl.exchange import gif

        gif.write(record, file, **policy)
    else:
        from tui_rl.exchange.policy import write

        write(record, file, **policy)


def _write_study(record: Record, folder: Path, file: BinaryIO) -> None:
    from tui_rl.runs.variants import experiment_of
    from tui_rl.studies.files import dumps

    if record.details.imported_from:
        raise InputError("Another tool trained this run, so it cannot become a study.")
    experiment = record.experiment
    if record.details.search_outdated:  # searching again would draw others, so list the survivors
        experiment = experiment_of(record, [c for c in record.configs if not c.is_pruned])
    file.write(dumps(experiment, folder).encode())


def _write_code(sources: dict[str, str], file: BinaryIO) -> None:
    from zipfile import ZipFile

    if not sources:
        raise InputError("This run keeps no code: it used only built-in and installed classes.")
    paths = {os.path.abspath(path): text for path, text in sources.items()}
    root = os.path.commonpath([os.path.dirname(path) for path in paths])
    with ZipFile(file, "w") as archive:
        for path, text in paths.items():
            archive.writestr(os.path.relpath(path, root), text)
