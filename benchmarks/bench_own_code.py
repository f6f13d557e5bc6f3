"""Users' code against the built-in classes, and the time from an edit to its curve."""

import os
import tempfile
from pathlib import Path

from measuring import SCRATCH, cores, heading, row, seconds, speed

import tui_rl
from tui_rl.agents import catalogue as agents
from tui_rl.envs import catalogue as envs
from tui_rl.planning.grid import suited_to

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples"
ROUNDS = 7
TURN_SECONDS = 0.05
STEADY = {"alpha": 0}  # for what would diverge, and so end its turn early


def steps_in_a_turn(case: dict) -> int:
    """Algorithms differ a thousandfold in speed, so find each one's budget by doubling."""
    steps = 500
    tui_rl.run(**case, steps=steps, seeds=1)  # compiles
    while tui_rl.run(**case, steps=steps, seeds=1).train_seconds < TURN_SECONDS:
        steps *= 2
    return steps


def shares(original: dict, *others: dict) -> list[str]:
    """Each one's speed over the original's. They take turns, and the best round counts."""
    steps = steps_in_a_turn(original)
    rounds = [
        [speed(tui_rl.run(**case, steps=steps, seeds=1)) for case in (original, *others)]
        for _ in range(ROUNDS)
    ]
    best, *rest = map(max, zip(*rounds, strict=True))
    return [f"{own / best:.0%}" for own in rest]


def variants(name: str, original: type) -> tuple[str, str]:
    copy, subclass = f"copy_{original.__name__}.py", f"empty_{original.__name__}.py"
    tui_rl.new(name, copy)
    Path(subclass).write_text(f"import tui_rl\nclass Empty(tui_rl.{original.__name__}): pass\n")
    return copy, subclass


def edit_to_curve(name: str, old: str, **budget: int) -> float:
    """The median of three edits, each of which has never been compiled."""
    path, times = Path(f"edited_{agents.find(name).__name__}.py"), []
    tui_rl.new(name, path)
    source = path.read_text("utf-8")
    assert old in source
    for _ in range(4):  # the first also loads the compiler
        factor = 1 + int.from_bytes(os.urandom(4)) * 1e-13
        path.write_text(source.replace(old, f"{old} * {factor!r}"), "utf-8")
        times.append(seconds(lambda: tui_rl.run(str(path), **budget)))
    return sorted(times[1:])[1]


def main() -> None:
    os.chdir(tempfile.mkdtemp(dir=SCRATCH.name))
    with cores(1):
        heading("Speed, against the original", "Copy", "Empty subclass")
        for name, agent in agents.built_in().items():
            steady = STEADY if agent.default_env == "Baird-v0" else {}
            cases = ({"algorithm": file} | steady for file in (name, *variants(name, agent)))
            row(name, *shares(*cases))
        for name, env in envs.built_in().items():
            case = {"algorithm": suited_to(name)[0]} | (STEADY if name == "Baird-v0" else {})
            cases = (case | {"env": file} for file in (name, *variants(name, env)))
            row(name, *shares(*cases))

        heading("Example", "Against", "Speed")
        for file, name in (("kl_ppo", "ppo"), ("n_step_dqn", "dqn"), ("double_q", "q-learning")):
            row(file, name, *shares({"algorithm": name}, {"algorithm": f"{EXAMPLES / file}.py"}))
        named = ("FrozenLake-v1", str(EXAMPLES / "inventory.py"))
        row("inventory", named[0], *shares(*({"algorithm": "q-learning", "env": e} for e in named)))

    heading("From an edit to its finished curve", "Seconds")
    row("td-lambda", f"{edit_to_curve('td-lambda', 'self.live.alpha'):.2f}")
    row("a2c, 1,000 episodes", f"{edit_to_curve('a2c', 'episode.advantages[t]'):.2f}")
