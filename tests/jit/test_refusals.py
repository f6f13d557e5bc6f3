"""What would not run as Python runs it is refused, with the line and what to write instead."""

import inspect
import random

import numpy as np
import pytest
from numpy.random import uniform

from tui_rl.jit import Compiled, link
from tui_rl.jit.compiler import NotCompilable
from tui_rl.jit.objects import is_shared

GENERATOR = np.random.default_rng(0)
VISITS = np.zeros(2)


def noisy_helper(x):
    return x + np.random.normal()  # draws_in_a_helper


def endless(x):
    return endless(x + 1) + 1 if x >= 0 else 0.0  # recurses


class Learner(Compiled):
    """Each method has one fault, on the line that ends with its name."""

    def __init__(self):
        self.count, self.total, self.ready, self.mode = 0, 0.0, False, "greedy"
        self.w, self.chosen, self.memory = np.zeros(3), np.array([0, 7]), {}
        self.generator = np.random.default_rng(0)

    def gives_an_int_a_float(self):
        self.total += 1
        self.count += 0.5  # gives_an_int_a_float
        self.total += 1

    def gives_a_flag_a_number(self):
        self.ready = self.count + 2  # gives_a_flag_a_number

    def replaces_an_array(self):
        self.w += 1.0
        self.w = self.w * 0.5  # replaces_an_array

    def replaces_an_array_with_one_changed_in_place(self):
        halved = self.w * 0.5
        halved += 1.0
        self.w = halved  # replaces_an_array_with_one_changed_in_place

    def prints(self):
        self.count += 1
        print(self.count)  # prints

    def draws_from_numpy(self):
        self.total = np.random.rand()  # draws_from_numpy

    def draws_from_random(self):
        self.total = random.random()  # draws_from_random

    def draws_by_an_imported_name(self):
        self.total = uniform(0.0, 1.0)  # draws_by_an_imported_name

    def draws_from_a_global_generator(self):
        self.total = GENERATOR.normal()  # draws_from_a_global_generator

    def draws_from_its_own_generator(self):
        self.total = self.generator.normal()  # draws_from_its_own_generator

    def draws_in_a_helper(self):
        self.total = noisy_helper(self.total)

    def reads_a_new_attribute(self):
        self.count += 1
        self.total = self.latest  # reads_a_new_attribute

    def sets_a_new_attribute(self):
        self.count += 1
        self.latest = 1.0  # sets_a_new_attribute

    def reads_by_an_array(self):
        self.total = self.w[self.chosen].sum()  # reads_by_an_array

    def writes_by_an_array(self):
        self.w[self.chosen] = 1.0  # writes_by_an_array

    def adds_by_an_array(self):
        self.w[self.chosen] += 1.0  # adds_by_an_array

    def compares_text(self):
        self.ready = self.mode == "greedy"  # compares_text

    def uses_a_dict(self):
        self.memory[self.count] = 1.0  # uses_a_dict

    def takes_a_negative_power(self):
        self.total = 2**-self.count  # takes_a_negative_power

    def takes_an_inverse(self):
        self.total = self.count**-1  # takes_an_inverse

    def misspells_a_name(self):
        self.total = totl  # noqa: F821 # misspells_a_name

    def adds_floats_to_whole_numbers(self):
        self.chosen += 0.5  # adds_floats_to_whole_numbers

    def changes_a_global_array(self):
        VISITS[0] += 1  # changes_a_global_array

    def stores_a_mixed_tuple(self):
        self.w[:] = (self.count, self.total, self.ready)  # stores_a_mixed_tuple

    def recurses(self):
        self.total = endless(self.total)

    def recurses_in_a_method(self):
        self.recurses_in_a_method()  # recurses_in_a_method

    def names_an_output(self):
        np.add(self.chosen, 1.0, self.w)  # names_an_output

    def reads_flat(self):
        self.total = self.w.flat[1000]  # reads_flat

    def calls_a_faulty_method(self):
        self.count += 1
        self.set_count()

    def set_count(self):
        self.count = self.total  # calls_a_faulty_method


ADVICE = {
    "gives_an_int_a_float": "`count` starts as a whole number: start it as 0.0",
    "gives_a_flag_a_number": "`ready` starts as True or False",
    "replaces_an_array": "`w` is replaced: change it in place",
    "replaces_an_array_with_one_changed_in_place": "`w` is replaced: change it in place",
    "prints": "it prints",
    "draws_from_numpy": "use self.rng",
    "draws_from_random": "use self.rng",
    "draws_by_an_imported_name": "use self.rng",
    "draws_from_a_global_generator": "use self.rng",
    "draws_from_its_own_generator": "draw from self.rng",
    "draws_in_a_helper": "use self.rng",
    "reads_a_new_attribute": "`latest` is neither a method nor set in __init__",
    "sets_a_new_attribute": "`latest` is neither a method nor set in __init__",
    "reads_by_an_array": "an array is used as an index",
    "writes_by_an_array": "an array is used as an index",
    "adds_by_an_array": "an array is used as an index",
    "compares_text": "`mode` (str): compare it in __init__",
    "uses_a_dict": "`memory` (dict)",
    "takes_a_negative_power": "write 2.0 ** n",
    "takes_an_inverse": "write 2.0 ** n",
    "misspells_a_name": "`totl` is not defined",
    "adds_floats_to_whole_numbers": "cannot be compiled",
    "changes_a_global_array": "keep it in self",
    "stores_a_mixed_tuple": "one at a time",
    "recurses": "calls itself",
    "recurses_in_a_method": "calls itself",
    "names_an_output": "write out[:] =",
    "reads_flat": "write ravel()",
    "calls_a_faulty_method": "`count` starts as a whole number",
}


def refusal_of(method):
    with pytest.raises(NotCompilable) as caught:
        link(method).compile()
    return str(caught.value)


@pytest.mark.parametrize("fault", ADVICE)
def test_the_advice_names_the_line_and_the_remedy(fault):
    lines = inspect.getsource(inspect.getmodule(Learner)).splitlines()
    (line,) = (n for n, text in enumerate(lines, start=1) if text.endswith(f"# {fault}"))
    message = refusal_of(getattr(Learner(), fault))
    assert message.startswith(f"test_refusals.py, line {line}: ")
    assert ADVICE[fault] in message
    assert "\n" not in message


def test_a_refused_object_still_runs_as_python():
    learner = Learner()
    assert refusal_of(learner.replaces_an_array) == refusal_of(learner.replaces_an_array)
    assert not is_shared(learner)
    learner.replaces_an_array()
    learner.gives_an_int_a_float()
    assert (learner.w.tolist(), learner.count) == ([0.5] * 3, 0.5)
