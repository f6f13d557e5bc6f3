import gc
import os

import pytest
from hypothesis import HealthCheck, settings

# As on the command line: the cores are for trials, and for other tests.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("TUI_RL_PREPARE", "0")  # or every app would start a process to compile
settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Where this test's runs are saved. Nothing reaches the user's own folders but kernels."""
    monkeypatch.setenv("TUI_RL_DIR", str(tmp_path / "runs"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return tmp_path / "runs"


def pytest_collection_finish():
    """As the app does: searching all that was imported for garbage takes a fifth of its tests."""
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)


def pytest_addoption(parser):
    parser.addoption(
        "--book-scale",
        action="store_true",
        help="Check the book's findings on as many seeds as its studies have, not on fewer.",
    )
