"""Write the gallery, docs/book.md, from the study files and their runs.

python docs/gallery.py                   runs all the book's studies, and draws each
python docs/gallery.py fig-2-2 fig-2-3   only these
python docs/gallery.py --runs FOLDER     draws the runs that `tui-rl study --all` left there
python docs/gallery.py --text            keeps the pictures
"""

import argparse
import re
import tempfile
import warnings
from itertools import groupby
from pathlib import Path

import tui_rl
from tui_rl.experiment import Experiment
from tui_rl.studies.contents import contents, heading, title_of
from tui_rl.views.guide import paragraphs

PAGE = Path(__file__).with_name("book.md")
PICTURES = PAGE.with_suffix("")
MARK = "<!-- Below here, docs/gallery.py writes the page. -->\n"
DOTS_AN_INCH, WIDEST = 72, 860
STUDIES = [study for study in contents() if study.guide.chapter]


def draw(run: tui_rl.Run, path: Path) -> None:
    """With type of the same size in every picture, but for the widest."""
    run.export(path, width=min(round(DOTS_AN_INCH * run.figure().get_figwidth()), WIDEST))


def entry(study: Experiment) -> str:
    texts = {name: re.sub(r"([*|<])", r"\\\1", t.plain) for name, t in paragraphs(study).items()}
    lines = [f"### {title_of(study)}", "", f"{texts.pop('Question')} `tui-rl study {study.name}`"]
    if (PICTURES / f"{study.name}.png").exists():
        lines += ["", f"![{study.guide.title}]({PICTURES.name}/{study.name}.png)"]
    points = [f"- **{name}:**{text.removeprefix(f'{name}:')}" for name, text in texts.items()]
    return "\n".join(["", *lines, "", *points, ""])


def page() -> str:
    index, body = "\n| Chapter | Studies |\n| --- | --- |\n", ""
    for chapter, own in groupby(STUDIES, key=lambda study: study.guide.chapter):
        title, studies = ": ".join(heading(chapter)), list(own)
        anchor = title.lower().replace(":", "").replace(" ", "-")
        link = f"[{title.removeprefix('Chapter ')}](#{anchor})"
        index += f"| {link} | {', '.join(f'`{study.name}`' for study in studies)} |\n"
        body += f"\n## {title}\n" + "".join(map(entry, studies))
    return PAGE.read_text("utf-8").partition(MARK)[0] + MARK + index + body


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--runs")
    parser.add_argument("--text", action="store_true")
    options, names = parser.parse_args(), [study.name for study in STUDIES]
    warnings.filterwarnings("ignore", ".* is scaled down")  # the page says so
    PICTURES.mkdir(exist_ok=True)
    for path in PICTURES.glob("*.png"):
        if path.stem not in names:
            path.unlink()
    for name in [] if options.text else options.names or names:
        with tempfile.TemporaryDirectory() as folder:
            runs = options.runs
            run = tui_rl.load(name, dir=runs) if runs else tui_rl.study(name, dir=folder)
            draw(run, path := PICTURES / f"{name}.png")
        print(f"{path.name}: {path.stat().st_size / 1000:.0f} kB", flush=True)
    PAGE.write_text(page(), "utf-8")


if __name__ == "__main__":
    main()
