"""Train the example runs that ship inside the package: python docs/make_examples.py"""

import tempfile

import tui_rl
from tui_rl.runs.storage.store import EXAMPLES

RUNS = {
    "q-learning finds the cliff's edge": {
        "algorithm": "q-learning",
        "epsilon": 1,
        "epsilon_end": 0.05,
        "exploration_steps": 10_000,
        "episodes": 300,
    },
    "TD(λ) by α and λ": {
        "algorithm": "td-lambda",
        "alpha": "0..0.6/7",
        "lambda_": [0, 0.4, 0.8, 0.95],
        "episodes": 10,
        "seeds": 20,
    },
    "TD(λ) learns the random walk": {"algorithm": "td-lambda", "alpha": 0.05},
    "a2c learns to balance": {"algorithm": "a2c", "episodes": 600},
}

if __name__ == "__main__":
    for old in EXAMPLES.glob("*.json"):
        old.unlink()
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, settings) in enumerate(RUNS.items(), 1):
            tui_rl.run(name=name, dir=folder, **settings).export(EXAMPLES / f"example{number}.json")
