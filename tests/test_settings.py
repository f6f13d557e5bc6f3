"""The one reader of values, behind the form, the command line, Python and study files."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import settings as effort
from hypothesis import strategies as st

from tui_rl.errors import InputError
from tui_rl.runs.storage import streaming
from tui_rl.settings import (
    Choice,
    Count,
    Duration,
    Layers,
    Number,
    Span,
    Switch,
    Undeclared,
    Word,
    show,
)

LR = Number("lr", 1e-3, "", low=0, high=1000, log=True)
ALPHA = Number("alpha", 0.1, "", low=0, high=1)
ANY = Number("reward", 0.0, "", words=(None,))
STEPS = Count("n_steps", 1, "", words=("mc",))
TWIN, HIDDEN = Switch("twin", False, ""), Layers("hidden", "32", "")
SHAPE = Choice("activation", "relu", "", options=("relu", "tanh"))
ARGUMENT, DEVICE = Undeclared("env.x", None, ""), Word("device", "cpu", "")
LIVE = Number("lr", 1e-3, "", low=0, log=True, live=True, words=(None,))
LENGTH = Duration("schedule_steps", "100%", "")
EVERY_KIND = (LIVE, LENGTH, LR, ALPHA, ANY, STEPS, TWIN, HIDDEN, SHAPE, ARGUMENT, DEVICE)


@pytest.mark.parametrize(
    ("setting", "typed", "meant"),
    [
        (LR, "1e-3", [0.001]),
        (LR, "1e-4..1e-2/3", [1e-4, 1e-3, 1e-2]),
        (LR, "1e-2..1e-4", [Span(1e-4, 1e-2)]),
        (LR, np.array([0.5, 0.25]), [0.5, 0.25]),
        (ALPHA, "0..1/11", [k / 10 for k in range(11)]),
        (ALPHA, "0, 0.4,0.8,", [0.0, 0.4, 0.8]),
        (ALPHA, "0,1", [0.0, 1.0]),
        (ALPHA, "0,1e-3", [0.0, 0.001]),
        (ALPHA, ["0..0.5/2", 0.5, 1], [0.0, 0.5, 1.0]),
        (ANY, "−1,none", [-1.0, None]),
        (STEPS, "5e5,MC,1_000", [500_000, "mc", 1000]),
        (STEPS, "1..8/4", [1, 2, 4, 8]),
        (LIVE, "1e-3~1e-4,0.1", ["0.001~0.0001", 0.1]),
        (LENGTH, "20%,5e3, 2.50%", ["20%", 5000, "2.5%"]),
        (TWIN, "true,OFF", [True, False]),
        (HIDDEN, "32x16,8×4,64", ["32x16", "8x4", "64"]),
        (SHAPE, "Tanh", ["tanh"]),
        (ARGUMENT, "99,0.5,false,none,8x8", [99, 0.5, False, None, "8x8"]),
        (ARGUMENT, '["SF", "FG"]', [["SF", "FG"]]),
        (ARGUMENT, '{"a": 1, "b": null}', [{"a": 1, "b": None}]),
        (ARGUMENT, "1..5/3", [1, 3, 5]),
        (ARGUMENT, np.int64(3), [3]),
    ],
)
def test_what_is_typed_is_what_is_meant(setting, typed, meant):
    assert repr(setting.read(typed)) == repr(meant)


@pytest.mark.parametrize(
    ("setting", "typed"),
    [(LR, "0,001"), (LR, "2,5e-3"), (ALPHA, "0,99"), (ALPHA, "0,5"), (STEPS, "10,000")],
)
def test_a_decimal_or_thousands_comma_is_questioned(setting, typed):
    with pytest.raises(InputError, match=r"one number\? A comma separates"):
        setting.read(typed)


def test_a_questioned_comma_says_how_to_write_the_list():
    with pytest.raises(InputError, match=r"For two values, write 1\.0,5e-3\.$"):
        LR.read("1,5e-3")
    assert LR.read("1.0,5e-3") == [1.0, 0.005]


@pytest.mark.parametrize(
    ("setting", "typed"),
    [
        *((LR, bad) for bad in ("", "nan", "inf", "-1", "fast", "0..1/5", "1...2", "1..2/1", True)),
        *((STEPS, bad) for bad in ("2.5", "0", "1e300", "1..mc/3", "1..9/1e9", [])),
        *((HIDDEN, bad) for bad in ("32x", "0", "99999", "x".join("1" * 9))),
        *((ARGUMENT, bad) for bad in ("[1,", "[NaN]", "[" * 9 + "]" * 9, "\udcff", object())),
        *((LIVE, bad) for bad in ("1~", "1~2~3", "1~-1", "none~1")),
        *((LENGTH, bad) for bad in ("0%", "-5%", "%", "0.5")),
        (LR, "1~0"),
        (TWIN, "maybe"),
        (SHAPE, "sigmoid"),
    ],
)
def test_a_refusal_names_the_setting(setting, typed):
    with pytest.raises(InputError, match=setting.name) as refusal:
        setting.read(typed)
    assert refusal.value.field == setting.name


PIECES = [*'0159.,/-+e_x~% []{}"', "..", "1e308", "1e-320", "9" * 20, "mc", "none", "nan", "\udcff"]
TYPED = st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text()
GIVEN = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TYPED, st.lists, max_leaves=4
)


def check_reading(setting, given):
    try:
        values = setting.read(given)
    except InputError as error:
        assert setting.name in str(error)
        return
    for value in values:
        if not isinstance(value, Span):
            assert streaming.loads(streaming.dumps(value)) == value
        assert setting.read(show(value)) == [value]


@effort(max_examples=200)
@given(st.sampled_from(EVERY_KIND), GIVEN)
@example(ARGUMENT, 10**30)
def test_any_value_is_refused_or_can_be_saved_and_typed_again(setting, value):
    check_reading(setting, value)


def test_many_nudges_up_and_as_many_down_return_to_the_start():
    rate, value = Number("rate", 0.0025, "", low=0, log=True), 0.0025
    for direction in [1] * 90 + [-1] * 180 + [1] * 90:
        value = rate.nudge(value, direction)
    assert value == 0.0025


def test_a_choice_of_one_option_names_it_alone():
    with pytest.raises(InputError, match="kind must be plain, not"):
        Choice("kind", "plain", "", options=("plain",)).one("other")
