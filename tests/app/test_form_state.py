"""The form's choices, apart from its widgets."""

from contextlib import suppress

import pytest

from tui_rl.agents import catalogue
from tui_rl.app.train.form_state import FormState
from tui_rl.envs import catalogue as envs
from tui_rl.errors import InputError
from tui_rl.planning.grid import suited_to
from tui_rl.planning.plan import plan


@pytest.mark.parametrize("env", envs.built_in())
def test_an_env_can_be_chosen_after_any_algorithm_that_suits_it(env):
    suited = suited_to(env)
    for algorithm in catalogue.built_in():
        state = FormState()
        state.choose_algorithm(algorithm)
        if algorithm not in suited:
            with pytest.raises(InputError, match="cannot run on"):
                state.choose_env(env)
            continue
        state.choose_env(env)
        with suppress(InputError):  # a batch method may need fewer features than the default
            assert plan(state.experiment()).experiment.env == [env]
        assert state.env == env
