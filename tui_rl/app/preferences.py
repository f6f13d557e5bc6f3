"""What the app remembers between launches: the form, and the theme."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import orjson
from platformdirs import user_state_path

from tui_rl.app.train.form_state import FormState
from tui_rl.runs.storage.files import replacing


@dataclass
class Preferences:
    form: FormState = field(default_factory=FormState)
    theme: str | None = None

    @staticmethod
    def _path() -> Path:
        return user_state_path("tui-rl") / "app.json"

    @classmethod
    def load(cls) -> "Preferences":
        """A file that cannot be understood gives the defaults, as it holds only conveniences."""
        with suppress(OSError, ValueError, TypeError, LookupError, AttributeError):
            stored = orjson.loads(cls._path().read_bytes())
            form = FormState(**stored["form"])
            form.edits = {
                k: {n: str(t) for n, t in texts.items()} for k, texts in form.edits.items()
            }
            form.applicable()
            return cls(form, stored["theme"] and str(stored["theme"]))
        return cls()

    def save(self) -> None:
        with suppress(OSError, TypeError):
            self._path().parent.mkdir(parents=True, exist_ok=True)
            with replacing(self._path()) as file:
                file.write(orjson.dumps(replace(self, form=replace(self.form, study=None))))
