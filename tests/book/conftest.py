import pytest

import tui_rl


@pytest.fixture
def book(request):
    """Runs a study at the smaller sizes given, or with --book-scale at its own."""

    def run(name, **smaller):
        sizes = {} if request.config.getoption("--book-scale") else smaller
        return tui_rl.study(name, **sizes)

    return run
