"""What a study says of itself."""

from rich.text import Text

from tui_rl.experiment import Experiment
from tui_rl.views.text import plain


def paragraphs(study: Experiment) -> dict[str, Text]:
    """The study's paragraphs that are not empty, by their headings."""
    guide, scale = study.guide, f"{study.scale}."
    if study.is_scaled_down:
        scale += f" The full scale is {study.at_full_scale().scale}."
    texts = {"Look for": guide.look_for, "Poke": guide.poke, "Scale": scale}
    texts["Differs"] = guide.differs
    found = {"Question": Text(plain(study.question), "italic")} if study.question else {}
    return found | {
        name: Text.assemble((f"{name}: ", "bold"), plain(text))
        for name, text in texts.items()
        if text
    }


def whole_text(study: Experiment) -> Text:
    return Text("\n\n").join(paragraphs(study).values())
