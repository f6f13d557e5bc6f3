"""What an idle core gives a lone trial with large networks."""

from bench_peers import chosen, settings_of
from measuring import heading, one_core_and_two, rate, row
from workloads import STANDARD, WORKLOADS

SAC, DQN = STANDARD["sac, HalfCheetah, the peer's defaults"], WORKLOADS["dqn, squared loss"]
CASES = {
    "sac, HalfCheetah, 256x256, batch 256": SAC,
    "sac, HalfCheetah, 128x128, batch 128": SAC._replace(
        steps=3000, ours=SAC.ours | {"hidden": "128x128", "batch_size": 128}
    ),
    "dqn, CartPole, 512x512, batch 256": DQN._replace(
        steps=2000, ours=DQN.ours | {"hidden": "512x512", "batch_size": 256}
    ),
}


def main() -> None:
    heading("A lone trial", "One core, steps/s", "With an idle one", "Ratio")
    for name, work in chosen(CASES).items():
        one, two = one_core_and_two(work.algorithm, **settings_of(work))
        row(name, rate(one), rate(two), f"{two / one:.2f}")
