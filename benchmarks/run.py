"""All the benchmarks, as Markdown tables: python benchmarks/run.py [PART ...] [OPTION ...]

Use a quiet machine, and compare ratios within one run. docs/performance.md explains each table.
"""

import argparse
import importlib
import os

PARTS = (
    "peers",
    "standard",
    "tiles",
    "second_core",
    "walk",
    "seeds",
    "commands",
    "book",
    "app",
    "watch",
    "wide",
    "saving",
    "replay",
    "evaluation",
    "own_code",
    "gpu",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"from {', '.join(PARTS)}")
    parser.add_argument("--rejax", help="a Python that has rejax==0.1.3 and gymnax==0.0.9")
    parser.add_argument("--rltools", help="a Python that has rltools[mkl]==2.2.1 and gymnasium")
    parser.add_argument("--seeds", type=int, default=30, help="for each side of the peers' table")
    parser.add_argument(
        "--only", default="", help="in peers, standard and second_core: the rows with this text"
    )
    options = parser.parse_args()
    os.environ |= dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    for forced in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # let BLAS pick its fastest kernels
        os.environ.pop(forced, None)
    os.environ |= {"REJAX_PYTHON": options.rejax or "", "RLTOOLS_PYTHON": options.rltools or ""}
    os.environ |= {"PEER_SEEDS": str(options.seeds), "ONLY": options.only}
    from measuring import start_afresh  # only now: it loads BLAS, which reads those variables

    for part in options.parts or PARTS:
        start_afresh()
        print(f"\n## {part}", flush=True)
        importlib.import_module(f"bench_{part}").main()
