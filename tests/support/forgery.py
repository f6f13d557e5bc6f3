"""Checkpoints with made-up numbers. As a program, it trains and plays from each one."""

import json
import math
import sys
from dataclasses import replace

import numpy as np
import safetensors.numpy

from support.training import job_of, small, small_of_any
from tui_rl import snapshot
from tui_rl.errors import InputError
from tui_rl.experiment import Budget
from tui_rl.training.trainer import Trainer

TRIED = set()  # what is not the agent's is tried once for each env
WILD = {"i": (-(2**30), 2**30), "f": (math.nan, -1e30, 1e9)}


def unpacked(content):
    arrays = safetensors.numpy.load(content)
    return json.loads(arrays["outline"].tobytes()), arrays["data"].copy()


def leaves(outline, path=""):
    """Each number and array of the parts: its name, its owner's table, and its key there."""
    for key, value in outline.items() if isinstance(outline, dict) else enumerate(outline):
        if isinstance(value, list) and value[0] in ("part", "parts"):
            yield from leaves(value[1], f"{path}{key}.")
        elif type(value) in (int, float) or (isinstance(value, list) and value[0] == "buffer"):
            yield f"{path}{key}", outline, key


def array_at(data, leaf):
    dtype, shape, start = leaf[1]
    return np.frombuffer(data, dtype, math.prod(shape), start).reshape(shape)


def values_in(content):
    stored, data = unpacked(content)
    found = {name: owner[key] for name, owner, key in leaves(stored["values"])}
    return {k: array_at(data, v) if isinstance(v, list) else v for k, v in found.items()}


def forged(content, changes):
    """With each named number, or all of each named array, set to a new value."""
    stored, data = unpacked(content)
    for name, owner, key in leaves(stored["values"]):
        if name in changes and isinstance(owner[key], list):
            array, wild = array_at(data, owner[key]), changes[name]
            limits = np.iinfo(array.dtype) if array.dtype.kind == "i" else None
            array[...] = np.clip(wild, limits.min, limits.max) if limits else wild
        elif name in changes:
            owner[key] = changes[name]
    return snapshot.pack(stored, data)


def kind_of(value):
    return np.asarray(value).dtype.kind


def try_forgeries(algorithm, env=None):
    sizes = {"steps": 260, "seeds": 1}
    job = job_of(small(algorithm, env=env, **sizes) if env else small_of_any(algorithm, **sizes))
    trainer = Trainer(job)
    while trainer.trial.step.count < 150:
        trainer.advance(0)
    honest, jobs = trainer.checkpoint().content, [job]
    if job.task.actions != 1 and not job.task.continuing:
        jobs.append(replace(job, evaluate="sampled", best=True, budget=Budget("episodes", 1)))
    for name, value in values_in(honest).items():
        owner = job.agent if name.startswith("agent.") else job.env.maker
        if (owner, name) in TRIED and not env:
            continue
        TRIED.add((owner, name))
        for wild in WILD.get(kind_of(value), ()):
            for each in jobs if name.startswith("agent.") else jobs[:1]:
                print(algorithm, env, each.evaluate, name, wild, flush=True)
                try:
                    trainer = Trainer(replace(each, checkpoint=forged(honest, {name: wild})), True)
                except InputError:
                    continue
                if trainer.restored or each.evaluate:
                    trainer.advance(20)
                    assert trainer.done or trainer.failure


if __name__ == "__main__":
    for case in sys.argv[1:]:
        try_forgeries(*case.split("@"))
