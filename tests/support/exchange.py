"""Small runs to export, and logs to import."""

import io
import json
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from tui_rl.exchange import table
from tui_rl.exchange.importing.choices import Choices
from tui_rl.exchange.importing.reader import Reader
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


def read(path, **choices):
    """Import, and check that each run would come back from its file as it is."""
    reader = Reader(path, Choices.of(**choices))
    reader.look(final=True)
    for problem in reader.problems:
        raise problem
    records = reader.records()
    for record in records:
        back = document.decode(streaming.loads(b"".join(document.encode(record))))
        assert (back.header, back.details) == (record.header, record.details)
        assert list(map(content, back.configs)) == list(map(content, record.configs))
    return records


def imported(folder, text, name="log.csv", **choices):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read(folder / name, **choices)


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


def write(path, text, mode="w"):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open(mode + "b") as file:
        file.write(text if isinstance(text, bytes) else text.encode())
    return path


def write_monitor(path, rows, start=100, env="Mine-v0"):
    return write(path, f"#{json.dumps({'t_start': start, 'env_id': env})}\nr,l,t\n{rows}")


def write_log(path, logged, as_tensors=False):
    """Each point is an event, or a tag, a step and a value. A step takes a tenth of a second."""
    writer = RecordWriter(content := io.BytesIO())
    writer.write(Event(wall_time=1000, file_version="brain.Event:2").SerializeToString())
    for event in logged:
        if not isinstance(event, Event):
            tag, step, value = event
            event = Event(wall_time=1000 + step / 10, step=step)
            given = {"tensor": make_tensor_proto(value)} if as_tensors else {"simple_value": value}
            event.summary.value.add(tag=tag, **given)
        writer.write(event.SerializeToString())
    return write(path, content.getvalue())
