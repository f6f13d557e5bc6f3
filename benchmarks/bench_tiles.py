"""The peers' workloads as compiled for this processor, and for one with only AVX2."""

import os
import subprocess
import sys

from bench_peers import settings_of
from measuring import cores, heading, rate, row, speed, train
from workloads import STANDARD, WORKLOADS

CASES = WORKLOADS | {"sac, 256x256": STANDARD["sac, HalfCheetah, the peer's defaults"]}
AVX2 = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""}


def speeds(environment: dict[str, str]) -> list[float]:
    """In a new process, as numba chooses its processor once."""
    printed = subprocess.check_output([sys.executable, __file__], env=os.environ | environment)
    return [*map(float, printed.split())]


def main() -> None:
    heading("One core", "This processor's tiles, steps/s", "AVX2's", "Ratio")
    with cores(1):
        for name, own, narrow in zip(CASES, speeds({}), speeds(AVX2), strict=True):
            row(name, rate(own), rate(narrow), f"{narrow / own:.2f}")


if __name__ == "__main__":
    for work in CASES.values():
        print(max(speed(train(work.algorithm, seeds=3, **settings_of(work))) for _ in range(2)))
