"""Every key, declared once for the key bar, the help, the command palette and the manual."""

from functools import partial

from textual.binding import Binding

JUMPS = {"pageup": -15, "pagedown": 15, "home": -(10**9), "end": 10**9}  # in rows


def key(
    keys: str, action: str, word: str, meaning: str, show: bool = False, **more: object
) -> Binding:
    more.setdefault("key_display", "enter" if keys == "enter" else None)
    return Binding(keys, action, word, show=show, tooltip=meaning, **more)  # type: ignore[arg-type]


def pair(
    back: str,
    on: str,
    action: str,
    display: str,
    word: str,
    meaning: str,
    show: bool = False,
    priority: bool = False,
) -> tuple[Binding, Binding]:
    """Two keys that do one thing in opposite directions, and are explained together."""
    return (
        Binding(back, f"{action}(-1)", show=False, priority=priority),
        key(on, f"{action}(1)", word, meaning, show, key_display=display, priority=priority),
    )


urgent = partial(key, show=True, priority=True)  # these work even while typing in a field

GLOBAL_KEYS = [
    urgent("ctrl+r", "run", "Run", "Train what the form shows; it queues behind other runs"),
    urgent("ctrl+x", "stop", "Stop", "Stop training, and save"),
    urgent("ctrl+t", "pause", "Pause", "Pause or continue training"),
    key("f2", "go('train')", "Train", "Go to Train"),
    key("f3", "go('runs')", "Runs", "Go to Runs"),
    key("f4", "go('studies')", "Studies", "Go to Studies"),
    key("ctrl+o", "go", "Next screen", "Go to the next of those three"),
    urgent("ctrl+p", "command_palette", "Commands", "Search all commands and themes"),
    urgent("question_mark,f1", "help", "Help", "Show the keys (also F1)", key_display="?"),
    urgent("ctrl+q", "quit", "Quit", "Quit; work under way can stop or go on"),
    urgent(
        "ctrl+c", "interrupt", "Stop and quit", "Stop all training, save it, and quit", show=False
    ),
]
FIELD_KEYS = pair("up", "down", "move", "↑↓", "Field", "Move between fields", priority=True)
POKE_KEYS = pair(
    "left_square_bracket,pagedown",
    "right_square_bracket,pageup",
    "poke",
    "[ ]",
    "Poke",
    "Nudge the field down or up, and train again (also PgDn, PgUp)",
    show=True,
    priority=True,
)
CHANGE_KEYS = [
    urgent("ctrl+s", "steer", "Steer", "Open or close the form that steers the run in training"),
    urgent(
        "ctrl+f",
        "fork",
        "Fork form",
        "Enter or leave the form that forks the run at the cursor",
    ),
]
TRAIN_KEYS = [
    key("escape", "cross", "Form/chart", "Go between the form and the charts", show=True),
    key(
        "ctrl+n",
        "reset",
        "Defaults",
        "Reset the form to its defaults, or to its study; again, leave the study",
        show=True,
    ),
    key(
        "ctrl+g",
        "copy_code",
        "Own copy",
        "Write a copy of the algorithm (on the env field, of the env); saving it trains again",
        show=True,
    ),
]
CHART_KEYS = [
    *pair(
        "left", "right", "cursor", "←→", "Read", "Move a cursor that reads out values", show=True
    ),
    *pair(
        "minus",
        "plus,equals_sign",
        "zoom",
        "- +",
        "Zoom",
        "Zoom out and in, around the cursor",
        show=True,
    ),
    *pair(
        "shift+left,H", "shift+right,L", "pan", "H L", "Pan", "Pan a zoomed chart (also shift+←→)"
    ),
    *pair("U", "u", "zoom_y", "U u", "Zoom y", "Zoom out and in on the y axis"),
    *pair("shift+down,J", "shift+up,K", "pan_y", "J K", "Pan y", "Pan down and up (also shift+↓↑)"),
    key("z", "unzoom", "Whole", "Show the chart as it opened, with no cursor"),
    key("f", "enlarge('main')", "Full", "Full-screen chart", show=True),
    key(
        "v",
        "cycle('chart')",
        "View",
        "Next view: curves; map, values and weights; sweep, heat map; a search's settings and "
        "their importance; several envs' aggregate and profile",
        show=True,
    ),
    key("m", "metric", "Metric", "Pick the metric", show=True),
    key("x", "cycle('x')", "Axis", "Next x axis: episodes, steps, time", show=True),
    *pair("W", "w", "smooth", "W w", "Smooth", "Narrow or widen the moving average"),
    key("l", "toggle_view('log')", "Log", "Log scale for y, on or off"),
    key("X", "toggle_view('x_log')", "Log x", "Log scale for x, on or off"),
    key("T", "toggle_view('total')", "Total", "Running totals, on or off"),
    key("i", "toggle_view('at')", "Times", "Values and maps: the study's times, or the latest"),
    key("b", "cycle('spread')", "Band", "Behind the mean: a 95% band, single seeds, nothing"),
    key("a", "cycle('against')", "Against", "Sweep: the next setting on the x axis"),
    key("A", "cycle('lines')", "Lines", "Sweep: the next setting with a line per value"),
    key("c", "cycle('score')", "Score", "Rank by the other score"),
    key("B", "score_bounds", "Bounds", "Set the scores that count as 0 and 1 over several envs"),
    *pair("up", "down", "select", "↑↓", "Select", "Select a configuration"),
    key("s", "sort", "Sort", "Sort the table by its next column"),
    key("S", "reverse", "Reverse", "Reverse the table"),
    key("t", "enlarge('ranking')", "Table", "Full-screen table"),
    key(
        "d",
        "enlarge('differences')",
        "Differences",
        "Full-screen table of what differs between runs",
    ),
    key("D", "enlarge('code')", "Code", "Full-screen diff of your code, between runs or pokes"),
]
REPLAY_KEYS = [
    key("space", "play", "Play", "Play or pause the replay; pause or continue training", show=True),
    *pair("comma", "full_stop", "step", ", .", "Step", "Step one episode back or on"),
    *pair("j", "k", "scrub", "j k", "Scrub", "Scrub back or on by a twentieth", show=True),
    *pair(
        "p",
        "n",
        "recorded",
        "p n",
        "Recorded",
        "Go to the previous or next recorded episode or step",
    ),
    *pair("less_than_sign", "greater_than_sign", "speed", "< >", "Speed", "Play slower or faster"),
    key("home", "seek(0)", "Start", "Go to the first episode (1 to 9: to that tenth)"),
    key("end", "seek(10)", "End", "Go to the end"),
    *(Binding(str(tenth), f"seek({tenth})", show=False) for tenth in range(10)),
    key("g", "watch", "Watch", "Watch the agent, full screen", show=True),
]
RUN_KEYS = [
    key(
        "e",
        "request('evaluate')",
        "Evaluate",
        "Evaluate the last policy on fresh episodes",
        show=True,
    ),
    key(
        "E",
        "request('evaluate_best')",
        "Evaluate best",
        "Evaluate the best policy on fresh episodes",
    ),
    key(
        "r",
        "request('confirm')",
        "Fresh seeds",
        "Train the best configurations again on fresh seeds",
        show=True,
    ),
    key("R", "request('resume')", "Resume", "Resume the run, or raise its budget"),
    key("enter", "request('load')", "To form", "Load the selected configuration into the form"),
    key("y", "request('copy')", "Copy", "Copy the command that reproduces the run"),
    key("o", "request('export')", "Export", "Export: CSV, figure, table, study, policy or a copy"),
]


RUN_LIST_KEYS = [
    key("enter", "screen.open", "Replay", "Replay the run, or compare the marked ones", show=True),
    key("space", "screen.mark", "Mark", "Mark a run, to compare several", show=True),
    key(
        "slash",
        "screen.filter",
        "Filter",
        "Filter by words, and conditions such as lr<1e-3",
        show=True,
        key_display="/",
    ),
    key("l", "screen.request('load')", "To form", "Load the run into the form", show=True),
    key("v", "screen.open(False)", "View", "Open the run at its end, without playing it"),
    *pair("up", "down", "move", "↑↓", "Move", "Move (also PgUp, PgDn, Home, End)"),
    *(Binding(name, f"move({rows})", show=False) for name, rows in JUMPS.items()),
    *pair(
        "left", "right", "screen.unfold", "←→", "Fold", "Fold or unfold a group of pokes or forks"
    ),
    key("s", "screen.sort", "Sort", "Sort by the next column", show=True),
    key("S", "screen.reverse", "Reverse", "Reverse the order"),
    key("r", "screen.edit('name')", "Rename", "Rename the run", show=True),
    key("n", "screen.edit('notes')", "Note", "Write a note on the run", show=True),
    key("asterisk", "screen.star", "Star", "Star or unstar the run", show=True, key_display="*"),
    key("d,delete", "screen.delete", "Delete", "Delete the run, or the marked ones", show=True),
    key("u", "screen.undo", "Undo", "Undo the last delete", show=True),
    key(
        "y", "screen.request('copy')", "Copy", "Copy the command that reproduces the run", show=True
    ),
    key(
        "R", "screen.request('resume')", "Resume", "Resume the run, or raise its budget", show=True
    ),
    key("i", "screen.import", "Import", "Import another tool's log, or a CSV", show=True),
    key(
        "w", "screen.watch", "Watch", "Follow a log as it grows, beside the marked runs", show=True
    ),
    key("o", "screen.request('export')", "Export", "Export the run, or the marked ones", show=True),
]
CLEAR_KEY = key("escape", "clear", "Clear", "Clear the filter and the marks")
STUDY_KEYS = [
    key("enter", "screen.start", "Run study", "Run the study", show=True),
    key(
        "slash",
        "screen.search",
        "Search",
        "Search by words, by a number such as 6.5, or by a chapter",
        show=True,
        key_display="/",
    ),
    key("l", "screen.load", "To form", "Load the study into the form, to change it", show=True),
    key(
        "F", "screen.start(None, True)", "Full scale", "Run it at its full scale, if that is larger"
    ),
    key("s", "screen.seeds", "Seeds", "Run it with another number of seeds", show=True),
    key("o", "screen.own", "Open file", "Run a study file of your own", show=True),
    *pair("left", "right", "chapter", "←→", "Chapter", "Go to the previous or next chapter", True),
    *(Binding(name, f"move({rows})", show=False) for name, rows in JUMPS.items()),
]
STUDY_SEARCH_KEYS = [
    key("escape", "clear", "Clear", "Clear the search"),
    *pair("up", "down", "move", "↑↓", "Move", "Move (also PgUp, PgDn, Home, End)", priority=True),
]
GUIDE_KEY = urgent(
    "ctrl+l",
    "guide",
    "Study's text",
    "Read what the study asks, what to look for and what to poke; also beside its run",
    show=False,
)
