"""MuJoCo and MinAtar against the peers, each side doing the same work on the same single core."""

import os
import sys

from bench_peers import chosen, peer, product_rates, settings_of
from measuring import cores, heading, rate, row, speed, train
from workloads import STANDARD


def main() -> None:
    with cores(1):
        limit = max(product_rates())
        print(f"\nThe limit is {limit / 1e9:.0f} GFLOP/s.")
        heading("Workload", "tui-rl, steps/s", "Of the limit", "Peer", "Its steps/s", "Ratio")
        for name, work in chosen(STANDARD).items():
            ours = speed(train(work.algorithm, **settings_of(work)))
            if work.sb3:
                other, theirs = "Stable-Baselines3", peer(sys.executable, "peer_sb3.py", name)
            else:
                other, theirs = "rejax", peer(os.environ["REJAX_PYTHON"], "peer_rejax_pqn.py", name)
            against = (rate(theirs.speed), f"{ours / theirs.speed:.1f}") if theirs else ("–", "–")
            row(name, rate(ours), f"{ours * work.flop / limit:.0%}", other, *against)
