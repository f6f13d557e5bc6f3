"""The table of contents of the built-in studies. Nothing here plans one, so it is quick."""

import re
import tomllib
from dataclasses import asdict, fields
from functools import cache
from typing import Any

from tui_rl import studies
from tui_rl.errors import unknown
from tui_rl.experiment import Experiment, Guide, Scale, references

# Of Sutton and Barto, Reinforcement Learning: An Introduction, 2nd edition.
CHAPTERS = {
    2: "Bandits",
    3: "Markov decision processes",
    4: "Dynamic programming",
    5: "Monte Carlo methods",
    6: "Temporal-difference learning",
    7: "n-step bootstrapping",
    8: "Planning and learning",
    9: "Prediction with features",
    10: "Control with features",
    11: "Off-policy learning with features",
    12: "Eligibility traces",
    13: "Policy gradients",
}
# What the book calls the tasks of its figures.
ALSO_CALLED = {
    "fig-3-2": "example 3.5", "fig-3-5": "example 3.8", "fig-4-1": "example 4.1",
    "fig-4-2": "example 4.2", "fig-4-3": "example 4.3", "fig-5-1": "example 5.1",
    "fig-5-2": "example 5.3", "fig-5-3": "example 5.4", "fig-5-4": "example 5.5",
    "fig-5-5": "exercise 5.12", "fig-6-2": "example 6.3", "fig-6-5": "example 6.7",
    "fig-7-2": "example 7.1", "fig-8-2": "example 8.1", "fig-8-4": "example 8.2",
    "fig-8-5": "example 8.3",
}  # fmt: skip
GUIDE_KEYS = tuple(field.name for field in fields(Guide))
PROSE = ("question", "title", "look_for", "poke", "differs")


@cache
def _outlines() -> list[Experiment]:
    """Each study's text, size and unchecked grids, by chapter."""

    def outline(name: str) -> Experiment:
        data = tomllib.loads((studies.FOLDER / f"{name}.toml").read_text("utf-8"))
        data["full"] = Scale(**data["full"]) if "full" in data else None
        guide = Guide(**{key: data[key] for key in GUIDE_KEYS if key in data})
        known = {k: data[k] for k in ("question", "env", "episodes", "steps", "seeds") if k in data}
        return Experiment(grids=data["grid"], name=name, guide=guide, **known)

    found = map(outline, studies.built_in())
    return sorted(found, key=lambda study: study.guide.chapter or max(CHAPTERS) + 1)


def contents(words: str = "", chapter: int | str | None = None) -> list[Experiment]:
    """Those in the chapter whose text has all the words. A bare number is a chapter too."""
    if chapter is not None and str(chapter) not in map(str, CHAPTERS):
        raise unknown("chapter", str(chapter), map(str, CHAPTERS))
    typed = re.sub(r"\bch(apter)?\.? *(?=\d)", "", f"{words} {chapter or ''}".lower())
    wanted = re.findall(r"\b(?:fig|ex)[a-z]*\.? *\d+\.\d*|\S+", typed)  # fig. 4.1 is one word
    return [study for study in _outlines() if all(_has(study, word) for word in wanted)]


def _has(study: Experiment, word: str) -> bool:
    guide = study.guide
    if word in map(str, CHAPTERS):
        return word == str(guide.chapter)
    names = [study.name, title_of(study), *heading(guide.chapter), *algorithms_of(study)]
    text = " ".join(map(str, [*names, *study.env, study.question, guide.look_for, guide.poke]))
    if numbered := re.fullmatch(r"((?:fig|ex)[a-z]*)?\.? *(\d+\.\d*)", word):
        kind, number = numbered[1] or "", f" {numbered[2]}"  # 2.3 is not in 12.3
        labels = [label_of(study).lower(), ALSO_CALLED.get(study.name or "", "") if kind else ""]
        return any(label.startswith(kind) and number in label for label in labels)
    return word.replace("z", "s") in text.lower().replace("z", "s")  # maximization, maximisation


def heading(chapter: int | None) -> tuple[str, str]:
    """A chapter's number and subject."""
    if chapter in CHAPTERS:
        return f"Chapter {chapter}", CHAPTERS[chapter]
    return "Beyond the book", "Deep policy gradients"


def label_of(study: Experiment) -> str:
    """Such as Figure 6.3, or else its name."""
    if found := studies.NUMBERED.match(study.name or ""):
        return f"{studies.KINDS[found[1]]} {found[2]}.{found[3]}"
    return (study.name or "").partition(" ")[0]


def title_of(study: Experiment) -> str:
    return ": ".join(filter(None, (label_of(study), study.guide.title)))


def algorithms_of(study: Experiment) -> list[str]:
    names = (name for grid in study.grids for name in references(grid["algorithm"], "algorithm"))
    return list(dict.fromkeys(names))


def as_row(study: Experiment) -> dict[str, Any]:
    """For --json and Python."""
    sizes = {"seeds": study.seeds_asked, "episodes": study.episodes, "steps": study.steps}
    runs = {"algorithms": algorithms_of(study), "env": study.env}
    return {"name": study.name, "question": study.question} | asdict(study.guide) | runs | sizes
