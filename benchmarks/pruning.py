"""What pruning saves and costs, and whether a setting that does nothing is seen to.

python benchmarks/pruning.py [SEARCHES] takes about half a minute of one core for each search.
"""

import sys
import warnings
from functools import cache
from typing import Any

import numpy as np
import optuna
from measuring import heading, row

import tui_rl
from tui_rl.agents import Number
from tui_rl.agents.deep.ppo import PPO
from tui_rl.planning.repeats import confirmation_of
from tui_rl.runs.importance import tunings
from tui_rl.runs.sensitivity import percentiles

SPACE = {
    "lr": "1e-4..1e-2",
    "gamma": "0.8..0.999",
    "gae_lambda": "0..1",
    "clip": "0.01..0.4",
    "epochs": "1..20",
    "planted": "0..1",
}
TASK: dict[str, Any] = {"env": "Pendulum-v1", "steps": 100_000, "jobs": 1}
TRIALS = 54


class Planted(PPO):
    settings = (*PPO.settings, Number("planted", 0.0, "Nothing reads it.", low=0, high=1))


@cache  # both searches often choose the same configuration
def on_fresh_seeds(seed: int, seeds: int, **settings: Any) -> float:
    return tui_rl.run(Planted, seed=seed, seeds=seeds, **TASK, **settings).summary()[0]["score"]


def confirmed(run: tui_rl.Run) -> float:
    """The best score of those that `tui-rl confirm` trains."""
    return max(
        on_fresh_seeds(c.seeds[0], len(c.seeds), **{name: c.settings[name] for name in SPACE})
        for c in confirmation_of(run.record).configs
    )


def ped_anova(run: tui_rl.Run) -> dict[str, float]:
    """Optuna's importances, from the same order of the draws, on evenly spread values."""
    outcomes = tunings(run.record)[0].outcomes
    columns = [percentiles([one.settings[name] for one in outcomes]).tolist() for name in SPACE]
    ranges = dict.fromkeys(SPACE, optuna.distributions.FloatDistribution(0, 1))
    study = optuna.create_study(direction="maximize")
    for rank, *values in zip(percentiles([one.order for one in outcomes]), *columns, strict=True):
        drawn = dict(zip(SPACE, values, strict=True))
        study.add_trial(optuna.trial.create_trial(params=drawn, distributions=ranges, value=rank))
    with warnings.catch_warnings(action="ignore"):  # it is experimental in some versions
        evaluator = optuna.importance.PedAnovaImportanceEvaluator()
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


def main(searches: int) -> None:
    heading("Seed", "Median config", "Unpruned", "Pruned", "Difference", "Share of the steps")
    pairs, table = [], []
    for seed in range(0, 100 * searches, 100):
        whole, pruned = pair = [
            tui_rl.search(Planted, trials=TRIALS, seed=seed, prune=prune, **TASK, **SPACE)
            for prune in (False, True)
        ]
        scores = [np.median([r["score"] for r in whole.summary()]), *map(confirmed, pair)]
        table.append([*scores, scores[2] - scores[1], pruned.env_steps / whole.env_steps])
        pairs.append(pair)
        row(seed, *(f"{value:.1f}" for value in table[-1][:4]), f"{table[-1][4]:.2f}")
    middle = np.median(table, axis=0)
    row("Median", *(f"{value:.1f}" for value in middle[:4]), f"{middle[4]:.2f}")

    heading("Importance", *SPACE, "Planted is last", "Planted's largest")
    for name, runs in zip(("Unpruned", "Pruned"), zip(*pairs, strict=True), strict=True):
        ours = [{r["setting"]: r["importance"] for r in run.importance()} for run in runs]
        for method, found in ((name, ours), (f"{name}, PED-ANOVA", [*map(ped_anova, runs)])):
            shares = np.array([[own[setting] for setting in SPACE] for own in found])
            last = np.sum(shares[:, -1] <= shares.min(axis=1))
            cells = (f"{share:.1%}" for share in np.median(shares, axis=0))
            row(method, *cells, f"{last} of {searches}", f"{shares[:, -1].max():.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 7)
