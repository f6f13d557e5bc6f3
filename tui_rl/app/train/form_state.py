"""What the form holds: the text of its fields, and the experiment that they describe."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tui_rl import agents, envs, user_code
from tui_rl.errors import InputError, quoted
from tui_rl.runs.labels import distinct, grids
from tui_rl.runs.model import Record, Configuration, Search
from tui_rl.settings import Choice, Setting, Span, Word, show
from tui_rl.training import plan as planning
from tui_rl.training.grid import algorithm_names, check_pairing, declarations, task_for
from tui_rl.training.plan import Experiment

MORE_ENVS = ("MountainCarContinuous-v0", "Blackjack-v1", "LunarLander-v3")
SEARCH = Choice(
    "search",
    "off",
    "Sample ranges such as 1e-4..1e-2 instead of running a grid. tpe learns from the scores.",
    options=("off", "random", "tpe"),
)
TRIALS = replace(planning.SAMPLES, when=("searching", True))
ENV_ARGUMENTS = Word(
    "env args", "", "More arguments for the environment, such as max_episode_steps=200."
)
NAME = Word("name", "", "What to call the run. By default, its settings.")
OF_THE_RUN = ("episodes", "steps", "seeds", "seed", "search", "trials", "env args", "name")


@dataclass
class FormState:
    algorithm: str = "a2c"  # or several, with commas
    env: str = "CartPole-v1"
    edits: dict[str, dict[str, str]] = field(default_factory=dict)  # by algorithm; never a default

    @property
    def algorithms(self) -> list[str]:
        return algorithm_names(self.algorithm)

    @property
    def edited(self) -> dict[str, str]:
        return self.edits.setdefault(self.algorithm, {})

    def fields(self) -> dict[str, Setting]:
        """Where the algorithms' defaults differ, the field is empty, and each keeps its own."""
        episodes, steps = planning.default_budget(self.algorithms[0], self.env)
        if self.edited.keys() & {"episodes", "steps"}:
            episodes = steps = None
        found: dict[str, Setting] = {
            s.name: s
            for s in (
                planning.EPISODES.at(episodes or ""),
                planning.STEPS.at(steps or ""),
                planning.SEEDS,
            )
        }
        for algorithm in self.algorithms:
            for name, setting in declarations(algorithm, self.env).items():
                agreed = found.get(name, setting).default == setting.default
                found[name] = setting if agreed else setting.at("")
        return found | {
            s.name: s for s in (planning.FIRST_SEED, SEARCH, TRIALS, ENV_ARGUMENTS, NAME)
        }

    def text(self, setting: Setting) -> str:
        return self.edited.get(setting.name, show(setting.default))

    def edit(self, name: str, text: str) -> None:
        if name in ("episodes", "steps") and text.strip():  # one budget replaces the other
            self.edited.pop("episodes", None)
            self.edited.pop("steps", None)
        self.edited.pop(name, None)
        if text.strip() and text.strip() != show(self.fields()[name].default):
            self.edited[name] = text

    def applicable(self) -> dict[str, Setting]:
        fields = self.fields()
        facts = {
            "finite": [bool(envs.describe(self.env, {}).states)]
            if any(s.when and s.when[0] == "finite" for s in fields.values())
            else []
        }
        facts["searching"] = [self.text(SEARCH).strip() != "off"]

        def applies(setting: Setting) -> bool:
            if setting.when is None:
                return True
            name, wanted = setting.when
            with suppress(InputError):
                return wanted in (
                    fields[name].read(self.text(fields[name]))
                    if name in fields
                    else facts.get(name, ())
                )
            return False

        return {name: setting for name, setting in fields.items() if applies(setting)}

    def experiment(self) -> Experiment:
        applicable = self.applicable()
        given: dict[str, Any] = {
            name: text for name, text in self.edited.items() if name in applicable
        }
        grid = {name: text for name, text in given.items() if name not in OF_THE_RUN}
        sampler = SEARCH.one(given.get("search", "off"))
        return Experiment(
            grids=[
                {"algorithm": self.algorithm, **grid, **_env_arguments(given.get("env args", ""))}
            ],
            env=self.env,
            search=None
            if sampler == "off"
            else Search(trials=TRIALS.one(self.text(TRIALS)), sampler=sampler),
            **{
                name: given[name]
                for name in ("episodes", "steps", "seeds", "seed", "name")
                if name in given
            },
        )

    def nudge(self, name: str, direction: int) -> None:
        """Move each of a field's values one step on its scale."""
        setting = self.fields()[name]
        if not self.text(setting):
            raise InputError(f"Give {name} a value first.", name)

        def moved(value: Any) -> Any:
            if isinstance(value, Span):
                return Span(*(setting.nudge(end, direction) for end in value))
            return setting.nudge(value, direction)

        self.edit(
            name,
            ",".join(distinct(show(moved(value)) for value in setting.read(self.text(setting)))),
        )

    def choose_algorithm(self, algorithm: str) -> None:
        """Keep the env if it suits. Otherwise move to the algorithm's own."""
        chosen = replace(self, algorithm=",".join(algorithm_names(algorithm)))
        if not chosen.suits(chosen.env):
            chosen.choose_env(agents.find(chosen.algorithms[0]).default_env)
        self.algorithm, self.env = chosen.algorithm, chosen.env

    def choose_env(self, env: str) -> None:
        env = user_code.reference(env.strip())
        for algorithm in self.algorithms:
            check_pairing(algorithm, env, task_for(agents.find(algorithm), env, {}))
        if env != self.env:
            self.edited.pop("env args", None)
        self.env = env

    def suits(self, env: str) -> bool:
        try:
            replace(self, edits={}).choose_env(env)
        except InputError:
            return False
        return True

    def load(self, record: Record, selected: Configuration | None = None) -> bool:
        """Take a run's settings, or one configuration's. Return whether they all fitted."""
        header, search = record.header, record.details.search
        found = grids(record.configs)
        if search and search.space and selected is None:
            found = [{"algorithm": [name]} | grid for name, grid in search.space.items()]
        elif search or not _merged(found):
            found, search = grids([selected or record.configs[0]]), None
        grid = _merged(found) or found[0]
        self.algorithm, self.env = ",".join(grid.pop("algorithm")), header.env
        self.edits[self.algorithm] = {}
        typed = {name: ",".join(map(show, values)) for name, values in grid.items()}
        fields = self.fields()
        extra = [
            f"{name[4:]}={typed.pop(name)}"
            for name in list(typed)
            if name not in fields and name.startswith("env.")
        ]
        typed |= {"episodes": str(header.episodes or ""), "steps": str(header.steps or "")}
        typed |= {
            "seeds": str(header.seeds),
            "seed": str(header.first_seed),
            "env args": shlex.join(extra),
        }
        if search:
            typed |= {"search": search.sampler, "trials": str(search.trials)}
        for name, text in typed.items():
            if name in fields and text:
                self.edit(name, text)
        return bool(search) or planning.plan(self.experiment()).configurations == len(
            record.configs
        )


def _merged(found: list[dict[str, list[Any]]]) -> dict[str, list[Any]] | None:
    """Several algorithms' grids as one, if they agree wherever they share a setting."""
    merged: dict[str, list[Any]] = {"algorithm": distinct(grid["algorithm"][0] for grid in found)}
    for grid in found:
        for name, values in grid.items():
            if name != "algorithm" and merged.setdefault(name, values) != values:
                return None
    return merged if len(merged["algorithm"]) == len(found) else None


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


def own_classes(files: Sequence[Path], base: type) -> list[str]:
    """References to the subclasses of `base` that these files define."""
    modules = {path: user_code.load(str(path)) for path in files}
    return [
        user_code.reference(f"{path}:{name}")
        for path, module in modules.items()
        for name, value in vars(module).items()
        if isinstance(value, type)
        and issubclass(value, base)
        and value.__module__ == module.__name__
    ]
