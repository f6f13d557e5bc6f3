"""Small runs to export, and logs to import."""

import io
from pathlib import Path

import numpy as np

from tui_rl.exchange import importing, table
from tui_rl.experiment import Experiment
from tui_rl.runs.model import FINISHED, Configuration, Header, Record
from tui_rl.runs.series import Table
from tui_rl.runs.storage import document, streaming

LOGS = Path(__file__).parents[1] / "data" / "logs"
NAN = float("nan")


def make_table(axis, columns, rows_by_trial):
    results = Table(axis, columns, len(rows_by_trial))
    rows = [[k, n, *row] for k, own in enumerate(rows_by_trial) for n, row in enumerate(own)]
    results.write(np.array(rows, float))
    return results


def make_config(algorithm, chosen, rows_by_seed, metrics=(), env="CartPole-v1", **more):
    episodes = make_table("episode", ["length", "reward", *metrics], [*rows_by_seed.values()])
    config = Configuration(
        algorithm=algorithm,
        env=env,
        settings=chosen,
        seeds=list(rows_by_seed),
        tables={"episodes": episodes},
        **more,
    )
    config.episodes[:], config.statuses[:] = episodes.rows, FINISHED
    config.steps[:] = np.nansum(episodes.values[0], axis=1)
    return config


def make_record(*configs, **header):
    experiment = Experiment(grids=[], env=[config.env for config in configs])
    header = Header(**{"name": "test", "status": "finished"} | header)
    return Record(header, experiment, configs=list(configs))


def content(config):
    """All that a run's file says of it."""
    return streaming.loads(b"".join(document.encode_configuration(config)))


def read(path):
    """Import, and check that each run would come back from its file as it is."""
    records = importing.read(path)
    for record in records:
        back = document.decode(streaming.loads(b"".join(document.encode(record))))
        assert (back.header, back.details) == (record.header, record.details)
        assert list(map(content, back.configs)) == list(map(content, record.configs))
    return records


def imported(folder, text, name="log.csv"):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read(folder / name)


def exported(*records):
    file = io.BytesIO()
    table.write_csv(records, file)
    return file.getvalue().decode()


def rewards(config, trial=0):
    return config.series("reward", trial).tolist()


def points(config, metric, axis="step", trial=0):
    """A series' positions on an axis, each with its value."""
    places = config.table_of(metric).positions(axis, trial)
    return list(zip(places.tolist(), config.series(metric, trial).tolist(), strict=True))
