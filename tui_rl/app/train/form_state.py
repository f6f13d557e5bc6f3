"""What the form holds: the text of its fields, and the experiment that they describe."""

import shlex
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from tui_rl import experiment as options
from tui_rl import user_code
from tui_rl.agents import catalogue
from tui_rl.agents.base import Agent
from tui_rl.app.nudging import nudged
from tui_rl.envs import Task, lookup
from tui_rl.errors import InputError, quoted
from tui_rl.experiment import Chart, Experiment, Search, references
from tui_rl.planning.grid import (
    algorithms_in,
    check_pairing,
    declarations,
    facts_of,
    first_values,
    objection,
)
from tui_rl.planning.plan import default_budget, plan
from tui_rl.planning.scores import declared_scores
from tui_rl.runs.labels import distinct
from tui_rl.runs.model import Configuration, Record
from tui_rl.runs.scores import EVALUATION_SCORES
from tui_rl.settings import Choice, Setting, Word, show
from tui_rl.studies import pokes
from tui_rl.studies.contents import algorithms_of
from tui_rl.training.job import sources_of
from tui_rl.views.view import OF_SCORES
from tui_rl.wrappers import WRAPPERS

SEARCH = Choice(
    "search",
    "off",
    "Sample ranges such as 1e-4..1e-2 instead of running a grid. tpe learns from the scores.",
    options=("off", "random", "tpe"),
)
TRIALS = replace(options.TRIALS, when=("searching", True))
SCORE_BOUNDS = replace(options.SCORE_BOUNDS, when=("several envs", True))
PRUNE = replace(options.PRUNE, when=("searching", True))
MINUTES = replace(options.MINUTES, when=("searching", True))
ENV_ARGUMENTS = Word(
    "env args", "", "More arguments for the environment, such as max_episode_steps=200."
)
WRAPPER_LIST = replace(WRAPPERS, name="wrappers", default="")
NAME = Word("name", "", "What to call the run. By default, its settings.")
SCORE = Choice(
    "score",
    None,
    "What ranks the configurations. Or type any metric, such as is_success.",
    options=(),
)
EVALUATE_EPISODES = replace(options.EVALUATE_EPISODES, when=("evaluating", True))
EVALUATION = (options.EVALUATE_EVERY.name, EVALUATE_EPISODES.name)
BUDGETS = ("episodes", "steps")
SEEDING = ("seeds", "max_seeds", "seed")
SCORING = ("score", "score_bounds", "solved_window")
# The fields that are options of an `Experiment`; then all that are not settings of a grid.
PASSED_ON = ("episodes", "steps", *SEEDING, *SCORING, "name", *EVALUATION, "resolution")
OF_THE_RUN = (*PASSED_ON, "search", "trials", "prune", "minutes", "env args", "wrappers")


@dataclass
class HeldStudy:
    """An experiment with more to it than the fields can say, such as several grids or a chart."""

    experiment: Experiment  # as planned
    texts: dict[str, str]  # which its fields have in place of their defaults
    edits: dict[str, str] = field(default_factory=dict)


@dataclass
class FormState:
    algorithm: str = "a2c"  # or several, with commas
    env: str = "CartPole-v1"  # likewise
    edits: dict[str, dict[str, str]] = field(default_factory=dict)  # by algorithm; never a default
    study: HeldStudy | None = None

    @property
    def algorithms(self) -> list[str]:
        return references(self.algorithm, "algorithm")

    @property
    def envs(self) -> list[str]:
        return references(self.env, "env")

    @property
    def edited(self) -> dict[str, str]:
        return self.study.edits if self.study else self.edits.setdefault(self.algorithm, {})

    @property
    def _preset(self) -> dict[str, str]:
        """The study's texts, without its budget if the user has typed another."""
        replaced = BUDGETS if self.edited.keys() & BUDGETS else ()
        texts = self.study.texts if self.study else {}
        return {name: text for name, text in texts.items() if name not in replaced}

    @property
    def _given(self) -> dict[str, str]:
        return self._preset | self.edited

    @property
    def _evaluates(self) -> bool:
        return options.EVALUATE_EVERY.name in self._given

    def _parts(self, text: str) -> list[str]:
        return pokes.parts_of(text) if self.study else [text]

    def _task(self, env: str) -> Task | None:
        """The env's task with the form's arguments and wrappers, which can change its defaults."""
        with suppress(InputError):
            given = self._given | _env_arguments(self.edited.get("env args", ""))
            given |= {"env.wrappers": given["wrappers"]} if "wrappers" in given else {}
            keys = (key for key in given if key.startswith("env."))
            values = {k: lookup.argument(env, k).read(self._parts(given[k])[0]) for k in keys}
            return lookup.recipe_for(env, first_values(values)).task
        return None

    def fields(self) -> dict[str, Setting]:
        """Every field by name. One whose default differs between algorithms or envs is empty."""
        by_env = {e: default_budget(self.algorithms[0], e, self._task(e)) for e in self.envs}
        budgets, typed = set(by_env.values()), [unit for unit in BUDGETS if unit in self._given]
        units = {env: typed[0] if typed else own.unit for env, own in by_env.items()}
        is_default = len(budgets) == 1 and not self._given.keys() & BUDGETS
        budget: dict[str, int] = dict(budgets) if is_default else {}
        first = [s.at(budget.get(s.name, "")) for s in (options.EPISODES, options.STEPS)]
        found: dict[str, Setting] = {s.name: s for s in (*first, options.SEEDS, options.MAX_SEEDS)}
        for algorithm, env in product(self.algorithms, self.envs):
            for name, setting in declarations(algorithm, env, task=self._task(env)).items():
                if name not in OF_THE_RUN:
                    agreed = found.get(name, setting).default == setting.default
                    found[name] = setting if agreed else setting.at("")
        scores = tuple(score.name for score in declared_scores(self.algorithms[0], units))
        scores += tuple(score.name for score in EVALUATION_SCORES if self._evaluates)
        score = replace(SCORE, default=scores[0], options=scores)
        last = (
            options.FIRST_SEED,
            SEARCH,
            TRIALS.at("") if "minutes" in self._given else TRIALS,
            PRUNE,
            MINUTES,
            options.EVALUATE_EVERY,
            EVALUATE_EPISODES,
            score,
            SCORE_BOUNDS,
            options.SOLVED_WINDOW,
            options.RESOLUTION,
            ENV_ARGUMENTS,
            WRAPPER_LIST,
            NAME,
        )
        if not self.study:
            return found | {s.name: s for s in last}
        preset = self._preset
        arguments = [name for name in preset if name.startswith("env.") and name not in found]
        found |= {name: lookup.argument(self.envs[0], name) for name in arguments}
        found |= {s.name: s for s in last}
        named = [name for name in pokes.texts_of(self.study.experiment) if name in found]
        return {
            name: found[name].at(preset.get(name, found[name].default)) for name in (*named, *found)
        }

    def text(self, setting: Setting) -> str:
        return self._given.get(setting.name, show(setting.default))

    def edit(self, name: str, text: str) -> None:
        if name in BUDGETS and text.strip():  # one budget replaces the other
            self.edited.pop("episodes", None)
            self.edited.pop("steps", None)
        self.edited.pop(name, None)
        if text.strip() and text.strip() != show(self.fields()[name].default):
            self.edited[name] = text

    def applicable(self) -> dict[str, Setting]:
        """The fields whose conditions hold, which are the ones that the form shows."""
        fields = self.fields()
        facts = {"searching": [self.text(SEARCH).strip() != "off"], "evaluating": [self._evaluates]}
        facts["several envs"] = [len(self.envs) > 1]
        for task in filter(None, map(self._task, self.envs)):
            for fact, holds in facts_of(task).items():
                facts.setdefault(fact, []).append(holds)

        def applies(setting: Setting) -> bool:
            if setting.when is None:
                return True
            name, wanted = setting.when
            if name not in fields:
                return wanted in facts.get(name, ())
            with suppress(InputError):
                values = fields[name].read(self._parts(self.text(fields[name])))
                return any(value in setting.needs for value in values)
            return False

        return {name: setting for name, setting in fields.items() if applies(setting)}

    def experiment(self) -> Experiment:
        applicable = self.applicable()
        given = {name: text for name, text in self._given.items() if name in applicable}
        edited = {name: text for name, text in given.items() if name in self.edited}
        grid = {name: text for name, text in edited.items() if name not in OF_THE_RUN}
        sampler = SEARCH.one(self.text(SEARCH))
        how: dict[str, Any] = {k: given[k] for k in ("trials", "prune", "minutes") if k in given}
        typed = Experiment.of(
            self.algorithm,
            grid | _env_arguments(edited.get("env args", "")),
            env=self.env,
            wrappers=edited.get("wrappers"),
            search=None if sampler == "off" else Search(sampler=sampler, **how),
            **{name: given.get(name) for name in PASSED_ON},
        )
        if not self.study:
            return typed
        settings = {name: text for name, text in typed.grids[0].items() if name != "algorithm"}
        study = pokes.poked(self.study.experiment, settings)
        typed.name = typed.name or study.name
        options = (*PASSED_ON, "min_seeds", "search")
        return study.with_options(**{name: getattr(typed, name) for name in options})

    def nudge(self, name: str, direction: int) -> None:
        setting = self.fields()[name]
        if not self.text(setting):
            raise InputError(f"Give {name} a value first.", name)
        self.edit(name, nudged(setting, self.text(setting), direction))

    def choose_algorithm(self, algorithm: str) -> None:
        """Move to its default env if it cannot run on this one.

        It also moves if it may do badly there, unless the user chose that env.
        """
        names = ",".join(algorithms_in({"algorithm": algorithm}))
        if names == self.algorithm:
            return
        chosen = replace(self, algorithm=names, study=None)
        agent, task = catalogue.find(chosen.algorithms[0]), self._task(self.envs[0])
        before = catalogue.built_in().get(self.algorithm)
        was_asked_for = before and self.env != before.default_env
        if not chosen.suits(self.env) or (task and agent.caveat(task) and not was_asked_for):
            chosen.choose_env(agent.default_env)
        chosen.applicable()  # refuses declarations that the form could not show
        self.algorithm, self.env, self.study = chosen.algorithm, chosen.env, None

    def choose_env(self, text: str) -> None:
        envs = [lookup.in_full(env) for env in references(text, "env")] or self.envs
        for algorithm, env in product(self.algorithms, envs):
            check_pairing(algorithm, env)
        if envs != self.envs:
            self.study = None
            self.edited.pop("env args", None)
            self.edited.pop("wrappers", None)
        self.env = ",".join(envs)

    def substitute(self, old: str, new: str) -> None:
        """Put a copy of an algorithm or env in its place, and keep the settings."""
        edited = dict(self.edited)
        self.algorithm = ",".join(new if name == old else name for name in self.algorithms)
        self.env = ",".join(new if name == old else name for name in self.envs)
        if self.study:
            self.study.experiment = pokes.with_copy(self.study.experiment, old, new)
        else:
            self.edits[self.algorithm] = edited

    def follow_renamed_classes(self) -> None:
        """Where a class is gone from its file, take the only one there that fits."""
        for name in (*self.algorithms, *self.envs):
            file, _, kind = name.rpartition(":")
            if file.endswith(".py") and not hasattr(user_code.load(file), kind):
                if name in self.envs:
                    self.substitute(name, lookup.in_full(file))
                else:
                    self.substitute(name, user_code.with_class(file, Agent, "algorithm"))

    def suits(self, env: str) -> bool:
        pairs = product(self.algorithms, references(env, "env"))
        try:
            return not any(objection(catalogue.find(a), lookup.in_full(e)) for a, e in pairs)
        except InputError:
            return False

    def load(self, record: Record, selected: Configuration | None = None) -> None:
        """Take a run's experiment, or one configuration's."""
        wanted = record.experiment
        if selected and (len(record.configs) > 1 or not wanted.guide.has_text):
            values = {"algorithm": selected.algorithm, **selected.settings}
            grid = {name: [value] for name, value in values.items()}
            wanted = replace(wanted, grids=[grid], env=[selected.env], search=None)
            wanted.max_seeds, wanted.score_bounds = None, {}  # these were for the comparison
            wanted.chart = _chart_for_one_configuration(wanted.chart)
        if not wanted.guide.has_text and wanted.chart == Chart():
            loaded = FormState.of(wanted)
            if selected or loaded._plans_the_same(wanted, record):
                self.algorithm, self.env, self.study = loaded.algorithm, loaded.env, None
                self.edits |= loaded.edits
                return
        self.hold(wanted)

    def _plans_the_same(self, wanted: Experiment, record: Record) -> bool:
        """Whether the fields alone describe the same configurations and budgets as `wanted`."""
        with suppress(InputError):
            plans = (plan(self.experiment()), plan(wanted, sources_of(record)))
            ours, theirs = (
                [(o.algorithm, o.env, o.values, p.budgets) for o in p.options] for p in plans
            )
            return len(ours) == len(theirs) and all(one in theirs for one in ours)
        return False

    def hold(self, study: Experiment) -> None:
        """Keep a planned experiment whole, and take the fields as pokes of it."""
        texts = _texts(study) | pokes.texts_of(study)
        if wrappers := texts.pop(WRAPPERS.name, None):
            texts["wrappers"] = wrappers
        held = FormState(",".join(algorithms_of(study)), ",".join(study.env))
        held.study = HeldStudy(study, {name: text for name, text in texts.items() if text})
        held.applicable()  # refuses declarations that the form could not show
        self.algorithm, self.env, self.study = held.algorithm, held.env, held.study

    @classmethod
    def of(cls, experiment: Experiment) -> "FormState":
        """The form for an experiment: its grids merged, and any default that has changed since."""
        state = cls(",".join(algorithms_of(experiment)), ",".join(experiment.env))
        fields, arguments = state.fields(), []
        for name, text in _texts(experiment).items():
            if name in fields:
                state.edit(name, text)
            elif name == WRAPPERS.name:
                state.edit("wrappers", text)
            elif name.startswith("env."):
                arguments.append(f"{name.removeprefix('env.')}={text}")
        state.edit("env args", shlex.join(arguments))
        return state


def _texts(experiment: Experiment) -> dict[str, str]:
    """The fields' texts for its options, its grids, and the defaults that its grids share."""
    pairs = product(algorithms_of(experiment), experiment.env)
    pinned = [experiment.defaults.get(env, {}).get(algorithm, {}) for algorithm, env in pairs]
    taken = {k: distinct(own[k] for own in pinned if k in own) for own in pinned for k in own}
    values = {name: found for name, found in taken.items() if len(found) == 1}
    budgets = {(own.get("episodes"), own.get("steps")) for own in pinned} - {(None, None)}
    if len(budgets) > 1 or experiment.budget:  # then no one default is in force
        values |= {"episodes": [], "steps": []}
    for grid in experiment.grids:
        values |= {name: found for name, found in grid.items() if name != "algorithm"}
    values |= {k: [v] for k in PASSED_ON if k != "name" and (v := getattr(experiment, k))}
    values["resolution"] = [experiment.resolution]
    values["seeds"] = [experiment.seeds_asked]
    values["score_bounds"] = [options.bounds_text(experiment.score_bounds)]
    if search := experiment.search:
        how = {"minutes": search.minutes, "trials": search.trials or "", "prune": search.prune}
        values |= {name: [value] for name, value in ({"search": search.sampler} | how).items()}
    return {name: ",".join(map(show, found)) for name, found in values.items()}


def _chart_for_one_configuration(chart: Chart) -> Chart:
    """What is left of a chart when there is only one configuration to draw."""
    is_sweep = chart.x or chart.kind in OF_SCORES
    return Chart() if is_sweep else replace(chart, lines=None, panels=None)


def _env_arguments(text: str) -> dict[str, str]:
    try:
        pairs = [word.partition("=") for word in shlex.split(text)]
    except ValueError:
        pairs = [("", "", "")]
    if not all(name and value for name, _, value in pairs):
        raise InputError(
            f"Write env args as NAME=VALUE NAME=VALUE, not {quoted(text)}.", "env args"
        )
    return {f"env.{name.removeprefix('env.')}": value for name, _, value in pairs}
