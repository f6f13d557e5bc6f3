"""Reading checkpoints of format version 1: flat tables of arrays, named by their attributes."""

import json
import math
import re
from typing import Any

import numpy as np

# The old table of the weights file, and how to read it as today's.
CHECKPOINT_TABLES = {
    "states": "(select run, config, seed, steps, 0 as part, checksum, state as content from states)"
}
RENAMED = (
    (r"^tally\.(frames|last_env|last_length)", r"frames.\1"),
    (r"^frames\.frames", "frames.poses"),
    (r"^tally\.earned", "tracker.returns"),
    (r"^tally\.", "tracker."),
    (r"^agent\.normaliser", "agent.encoder.normaliser"),
    (r"^agent\.critic\.copies", "agent.critic.target_networks"),
    (r"^agent\.replay\.memory", "agent.replay"),
    (r"^agent\.rollout\.observations", "agent.rollout.inputs"),
    (r"^agent\.old_logs", "agent.rollout.log_probs"),
    (r"^agent\.reward_scale", "agent.scale"),
    (r"^agent\.copy\.", "agent.q.target_network."),
    (r"^agent\.log_temperature", "agent.log_alpha"),
    (r"^agent\.tuner", "agent.alpha_optimiser"),
    (r"^agent\.table\.w", "agent.w"),
    (r"^agent\.table\.live", "agent.z.active"),
    (r"^agent\.table\.", "agent.z."),
)
STATE_NAMES = {  # of the compiled envs, by their pictures
    "cartpole": ("position", "speed", "angle", "spin"),
    "mountain-car": ("position", "speed"),
    "pendulum": ("angle", "spin"),
    "acrobot": ("upper", "lower", "upper_spin", "lower_spin"),
    "walk": ("position",),
}


def converted(content: bytes, task: Any) -> bytes:
    """As it is saved today. Names that today's objects lack are passed over when it is read."""
    import safetensors.numpy

    try:
        old = safetensors.numpy.load(content) if b'"step.count"' in content[: 2**20] else {}
        return _convert_checkpoint(old, task) if "step.count" in old else content
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError):
        return content  # its reader says that it does not fit


def _convert_checkpoint(old: dict[str, Any], task: Any) -> bytes:
    import safetensors.numpy

    seconds = old.pop("seconds").item()
    generators = json.loads(old.pop("global generators", np.frombuffer(b"{}", np.uint8)).tobytes())
    own = json.loads(old.pop("agent.outline").tobytes()) if "agent.outline" in old else None
    exact = bool(old.pop("agent.exact", True))
    data = bytearray(old.pop("agent.data", np.zeros(0, np.uint8)).tobytes())

    def outline(value: Any, is_tensor: bool = False) -> Any:
        if not isinstance(value, dict):
            if not (np.ndim(value) or is_tensor):
                return value.item() if isinstance(value, np.ndarray | np.generic) else value
            place = [value.dtype.str, value.shape, len(data)]
            data.extend(value.tobytes())
            return ["buffer", place]
        if "0" in value:
            return ["parts", [outline(value[str(k)]) for k in range(len(value))]]
        if value.pop("is state", False):
            return ["state", {name: outline(item, "." in name) for name, item in value.items()}]
        return ["optional part", {name: outline(item) for name, item in value.items()}]

    # An agent with our parts, beyond its generator, is built in or a subclass of one that is.
    if any(re.match(r"agent\.(?!rng\.)", key) for key in old):
        old = _renamed_agent(old | _as_flat_table(own or {}, bytes(data)), task)
    tree = _nested(old, task)
    values = {
        name: outline(tree.get(name, {})) for name in ("agent", "env", "step", "tracker", "frames")
    }
    if own is not None:  # a user's attributes, among which our parts were only pointed at
        values["agent"][1] |= {
            k: v for k, v in own.items() if not (isinstance(v, list) and v[0] == "elsewhere")
        }
    facts = {"seconds": seconds, "generators": generators}
    text = json.dumps({"exact": exact, "values": values, "facts": facts}).encode()
    arrays = {"outline": text, "data": bytes(data)}
    return safetensors.numpy.save({k: np.frombuffer(v, np.uint8) for k, v in arrays.items()})


def _as_flat_table(outlines: dict[str, Any], data: bytes) -> dict[str, Any]:
    """A subclass's public numbers and arrays, as those of a built-in agent were kept."""
    found = {}
    for name, outline in outlines.items():
        match outline:
            case int() | float():
                found[f"agent.{name}"] = np.array(outline)
            case ["array", [dtype, shape, start]] if name[0] != "_":
                flat = np.frombuffer(data, dtype, math.prod(shape), start)
                found[f"agent.{name}"] = flat.reshape(shape)
    return found


def _renamed_agent(old: dict[str, Any], task: Any) -> dict[str, Any]:
    owner = "agent.q." if "agent.double" in old else "agent.actor."  # only dqn has `double`
    new = {re.sub(r"^agent\.(?=network\.|policy\.)", owner, key): a for key, a in old.items()}
    if "agent.tunes" in old and not any(".copies" in key for key in old):  # sac at tau=1 had none
        new |= {k.replace(".networks", ".copies"): a for k, a in new.items() if ".networks" in k}
    if len(old.get("agent.table.live", ())) <= 64:  # a small table no longer keeps the list
        new.pop("agent.table.live", None)
    # Networks were given bytes as they were, and their agents stored each observation encoded.
    new["agent.encoder.unit"] = 1.0
    is_deep = any(".model." in key for key in old)
    for key in new:
        if is_deep and key.endswith("observations") and key != "agent.rollout.observations":
            rows = new[key].argmax(axis=1)[:, None] if task.numbered else new[key]
            new[key] = rows.astype(task.dtype)
    if task.picture and "agent.replay.memory.observations" in new:
        new |= _pooled_frames(new, task)
    return new


def _pooled_frames(old: dict[str, Any], task: Any) -> dict[str, Any]:
    """A replay buffer held every picture in full."""
    keys = [f"agent.replay.memory.{name}" for name in ("observations", "next_observations")]
    every = np.stack([old[key] for key in keys]).reshape(-1, task.observation_size // task.stacked)
    numbers: dict[bytes, int] = {}
    places = np.array([numbers.setdefault(frame.tobytes(), len(numbers)) for frame in every], "i4")
    pool = {
        "frames": np.frombuffer(b"".join(numbers), every.dtype).reshape(-1, every.shape[1]),
        "references": np.bincount(places).astype(np.int32),
        "used": np.array(len(numbers)),
    }
    found = dict(zip(keys, places.reshape(2, -1, task.stacked), strict=True))
    return found | {f"agent.replay.pool.{name}": value for name, value in pool.items()}


def _nested(old: dict[str, Any], task: Any) -> dict[str, Any]:
    """A table for each object."""
    episodes, steps = old["tally.episodes"].item(), old["step.count"].item()
    old |= {"tracker.episode_rows": episodes, "tracker.interval_start": steps}
    rewards = [np.abs(a).max(initial=0).item() for k, a in old.items() if k.endswith("rewards")]
    old["step.largest_reward"] = max(rewards)
    if not task.replayed and old["tally.frames"].shape[2] > 1:  # it kept the start of a one-hot row
        old["tally.frames"] = old["tally.frames"].argmax(axis=2, keepdims=True).astype(np.float32)
    if "env.states" in old:
        names = STATE_NAMES.get(task.scene.get("kind"), ("state",))
        for i, state in enumerate(old.pop("env.states")):
            old |= {f"env.envs{i}.{name}": value for name, value in zip(names, state, strict=True)}
    else:
        old["env.is state"] = True
    tree: dict[str, Any] = {}
    for key, value in old.items():
        for pattern, replacement in RENAMED:
            key = re.sub(pattern, replacement, key)
        # A torch model is one table, with dots in its keys.
        of_torch = re.fullmatch(r"(.*\.model)\.((?:best_module|module|adam)\..*)", key)
        owner, name = of_torch.groups() if of_torch else key.rpartition(".")[::2]
        table = tree
        for part in re.sub(r"(networks|envs)(\d+)\.", r"\1.\2.", f"{owner}.").split("."):
            if part:
                table = table.setdefault(part, {})
        table[name] = value
        if of_torch:
            table["is state"] = True
    return tree
