"""Linking the loop to an agent and an env. The one place that decides what runs compiled."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from tui_rl.agents.base import Agent
from tui_rl.arrays import Floats, Ints, address_of, zeros
from tui_rl.envs import Step
from tui_rl.errors import TrialError
from tui_rl.jit import Compiled, link, python_link, unchecked_kernel
from tui_rl.jit.compiler import NotCompilable
from tui_rl.jit.dependencies import assigned_global, misspelt_overrides, uses_other_framework
from tui_rl.jit.intrinsics import copy_memory
from tui_rl.jit.objects import layout_of, locate, share
from tui_rl.training.job import Job

AGENT_METHODS = ("start", "act", "observe", "update_reports", "keep_best")
AS_PYTHON = "runs as Python, which is slower."


class Calls(Compiled):
    """The agent's and the env's methods, as the loop calls them."""

    start: Callable[[Step], None]
    act: Callable[[Step], None]
    observe: Callable[[Step], None]
    update_reports: Callable[[Step], None]
    keep_best: Callable[[Step], None]
    reset: Callable[[Step, int], None]
    step: Callable[[Step], None]

    def __init__(self, links: dict[str, Any], addresses: Ints, step_addresses: Ints) -> None:
        vars(self).update(links)
        self.addresses = addresses  # of each report's number, by env
        self.values = zeros(addresses.shape[1], dtype=float)  # a view, so it never moves
        self.first_value = address_of(self.values)
        self.step_addresses, self.latest = step_addresses, zeros(1, dtype=float)
        self.latest_address = address_of(self.latest)

    @unchecked_kernel
    def add_step_reports(self, sums: Floats) -> None:
        """The envs', after a step."""
        for k in range(len(sums)):
            for env in range(len(self.step_addresses)):
                copy_memory(self.latest_address, self.step_addresses[env, k], 8)
                sums[k] += self.latest[0]

    @unchecked_kernel
    def reports(self, step: Step, env: int) -> Floats:
        """The agent's, the env's, then the agent's by step."""
        if step.learning:
            self.update_reports(step)
        for k in range(len(self.values)):
            copy_memory(self.first_value + 8 * k, self.addresses[env, k], 8)
        return self.values


def _addresses_in(values: Floats) -> Ints:
    return address_of(values) + 8 * np.arange(values.size).reshape(values.shape)


def _must_fill_actions(act: Callable[[Step], Any]) -> Callable[[Step], None]:
    """An `act` that returns its action, as in other libraries, would silently always take 0."""

    def checked(step: Step) -> None:
        if isinstance(returned := act(step), Integral) and returned != step.actions[0, 0]:
            raise TrialError("act must set step.actions[0, 0], and not return the action.")

    return checked


def may_compile_wholly(job: Job) -> bool:
    """False if it is clear, without making the agent or the env, that one will run as Python."""
    if job.env.uses_gymnasium or job.agent.calls_python(job.settings):
        return False
    classes: list[type] = [job.agent, job.env.maker]
    return not any(uses_other_framework(kind) for kind in classes)


class Linker:
    """Makes `calls`, with links to compiled methods where it can and to Python where it cannot.

    With `compiled_only`, whatever cannot be compiled raises NotCompilable instead.
    """

    def __init__(self, job: Job, agent: Agent, env: Any, step: Step, compiled_only: bool) -> None:
        self._job, self._compiled_only = job, compiled_only
        self.notes: list[str] = []
        self._links: dict[str, Any] = {}
        self._copies: list[Floats] = []  # of the reports of what runs as Python

        names, by_episode = [*job.agent.reports, *job.agent.step_reports], len(job.agent.reports)
        methods = dict.fromkeys(AGENT_METHODS, (step,))
        agent_compiles, own = self._link(
            job.agent, agent, methods, [agent], names, "update_reports"
        )
        env_methods = {"reset": (step, 0), "step": (step,)}
        names = [*job.task.reports, *job.task.step_reports]
        env_compiles, envs = self._link(job.env.maker, env, env_methods, env.envs, names, "step")
        envs, by_step = np.hsplit(envs, [len(job.task.reports)])
        if job.env.uses_gymnasium:
            envs = _addresses_in(env.info.values)
        own = own.repeat(len(envs), axis=0)
        addresses = np.hstack([own[:, :by_episode], envs, own[:, by_episode:]])
        self.calls = Calls(self._links, addresses, by_step.copy())

        self.backend = "torch" if job.agent.calls_python(job.settings) else "compiled"
        self.backend = self.backend if agent_compiles else "python"
        if not env_compiles:
            self.backend += "+gymnasium" if job.env.uses_gymnasium else "+python"

    def _link(
        self,
        kind: Any,
        owner: Any,
        methods: dict[str, Any],
        reporters: list[Any],
        reports: Sequence[str],
        reported_after: str,
    ) -> tuple[bool, Ints]:
        """Link the owner's methods, given with examples of their arguments. Return whether they are
        compiled, and the address of each report of each reporter.

        A compiled object's reports are read in place. Those of one that runs as Python are copied
        into an array after each call of the method `reported_after`.
        """
        for reporter in reporters:
            for name in reports:
                setattr(reporter, name, float(getattr(reporter, name, np.nan)))
        links = {name: link(getattr(owner, name), *examples) for name, examples in methods.items()}
        if self._compile(kind, owner, links):
            self._links |= links
            found = (locate(reporter, [*reports]) for reporter in reporters)
            return True, np.array([address_of(words) + 8 * places for words, places in found])

        values, method = np.zeros((len(reporters), len(reports))), getattr(owner, reported_after)

        def then_report(step: Step) -> None:
            method(step)
            values[:] = [[float(getattr(r, name)) for name in reports] for r in reporters]

        for name, examples in methods.items():
            function = then_report if name == reported_after and reports else getattr(owner, name)
            function = _must_fill_actions(function) if name == "act" else function
            self._links[name] = python_link(function, *examples)
        self._copies.append(values)
        return False, _addresses_in(values)

    def _compile(self, kind: Any, owner: Any, links: dict[str, Any]) -> bool:
        """All of an object's methods or none, as they share its attributes."""
        if not isinstance(owner, Compiled) or self._job.interpreted:
            return False
        for name, meant in misspelt_overrides(kind).items():
            self.notes.append(f"{kind.__name__}.{name} is never called. Did you mean {meant}?")
        try:
            if uses_other_framework(kind):
                raise NotCompilable("It uses torch or JAX: a Network from tui_rl would compile")
            if variable := assigned_global(kind):
                raise NotCompilable(f"It assigns the global `{variable}`: keep that in self")
            layout = layout_of(owner)
            for name, made in links.items():
                if getattr(made.function, "__self__", None) is not owner:
                    raise NotCompilable(f"`{name}` must be a method: rename that attribute")
                made.compile(layout)
            share(owner, layout)
        except NotCompilable as reason:
            if self._compiled_only:
                raise
            self.notes.append(f"{kind.__name__} {AS_PYTHON} {reason}.")
            return False
        return True
