"""What made a run, besides its settings: its code's commit, and packages' versions."""

import os
import platform
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from tui_rl import user_code
from tui_rl.envs import lookup
from tui_rl.runs.model import Details
from tui_rl.version import __version__


def note_provenance(details: Details, envs: Iterable[lookup.EnvRecipe]) -> None:
    details.versions = {"tui-rl": __version__, "python": platform.python_version()}
    for package in {name for env in envs if env.uses_gymnasium for name in _packages(env)}:
        details.versions |= _version(package)
    if details.sources and not user_code.changed(details.sources):
        details.commit = _commit(os.path.dirname(next(iter(details.sources))))


def _packages(env: lookup.EnvRecipe) -> set[str]:
    """The env's own, and the simulators that Gymnasium's envs are built on."""
    entry = env.maker.entry_point
    module = entry if isinstance(entry, str) else getattr(entry, "__module__", "")
    simulators = {name for name in ("mujoco", "Box2D") if f".{name.lower()}" in module}
    return {module.partition(":")[0].partition(".")[0], *simulators} - {"tui_rl", "gymnasium"}


@cache
def _version(package: str) -> dict[str, str]:
    if package.startswith("user_") or package == "__main__":
        return {}
    from importlib.metadata import packages_distributions, version

    return {name: version(name) for name in packages_distributions().get(package, ())}


def _commit(folder: str) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "-C", folder, "rev-parse", "HEAD"]
        found = subprocess.run(command, capture_output=True, text=True, timeout=2, check=True)
        return found.stdout.strip()
    return None
