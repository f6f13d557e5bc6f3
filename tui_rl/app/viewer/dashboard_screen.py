"""A screen with a dashboard, whose run can be forked or steered."""

import asyncio
from typing import Any, ClassVar

from textual.binding import BindingType
from textual.reactive import Reactive
from textual.screen import Screen
from textual.widget import Widget

from tui_rl.agents import catalogue
from tui_rl.agents.base import Agent
from tui_rl.app.keys import CHANGE_KEYS, GUIDE_KEY, POKE_KEYS
from tui_rl.app.messages import Fork, Trust
from tui_rl.app.run_source import RunSource
from tui_rl.app.studies.note import StudyNote
from tui_rl.app.tasks import showing_errors, task, tell
from tui_rl.app.viewer.banner import Banner
from tui_rl.app.viewer.change_form import ChangeForm
from tui_rl.app.viewer.dashboard import Dashboard
from tui_rl.app.viewer.forking import decayed, fork_plan, is_the_end, on_every_env
from tui_rl.app.widgets.dialogs import Notice
from tui_rl.errors import InputError
from tui_rl.experiment import Experiment
from tui_rl.runs.lengths import Length
from tui_rl.runs.model import Record
from tui_rl.settings import Setting
from tui_rl.studies import pokes
from tui_rl.studies.contents import title_of
from tui_rl.training.job import sources_of
from tui_rl.views.guide import whole_text
from tui_rl.views.shown import Shown
from tui_rl.views.text import plural

AT_THE_END = "nothing is left to train. Go back with ← or j, or raise the budget with R."
IMPORTED = "Another tool trained this run, so there is no agent to fork."


class DashboardScreen(Screen[None]):
    # By default each move between fields would send the whole screen again, charts and all.
    focused: Reactive[Widget | None] = Reactive(None, repaint=False)
    BINDINGS: ClassVar[list[BindingType]] = [*POKE_KEYS, *CHANGE_KEYS, GUIDE_KEY]

    def __init__(self) -> None:
        super().__init__()
        self.dashboard, self.change_form, self.banner = Dashboard(), ChangeForm(), Banner()
        self.note = StudyNote()
        self.key_words: dict[str, str] = {}  # for the key bar
        self._steered: RunSource | None = None
        self._agents: dict[str, type[Agent]] = {}  # by the run's id and the algorithm
        self._asked: dict[str, str] | None = None  # the latest changes, until they have been made
        self._steering = asyncio.Lock()
        self._showing: object = None  # the configuration and the values that the form shows

    @property
    def steered(self) -> RunSource | None:
        return self._steered if self._steered in self.dashboard.sources else None

    @property
    def study(self) -> Experiment | None:
        """The experiment of the run on the charts, if it has a study's text."""
        experiment = self.dashboard.experiment
        return experiment if experiment and experiment.guide.has_text else None

    def poked_setting(self, study: Experiment) -> str:
        """The setting that a nudge would poke. Beside forks there is none: a nudge only forks."""
        return pokes.suggested(study) if len(self.dashboard.sources) == 1 else ""

    @property
    def _steerable(self) -> RunSource | None:
        live = (source for source in self.dashboard.sources[::-1] if source.is_live)
        return next((source for source in live if not source.record.details.imported_from), None)

    @property
    def is_changing(self) -> bool:
        """Whether a nudge forks or steers."""
        return bool(self._target and (self.steered or self.dashboard.point))

    @property
    def _target(self) -> Shown | None:
        """The configuration that a nudge would fork or steer. An imported run has none."""
        dashboard = self.dashboard
        preferred = (dashboard.chosen, dashboard.selected)
        candidates = (*(one for one in preferred if one in dashboard.shown), *dashboard.shown)
        for one in candidates:
            if one and not (self.steered and one.record is not self.steered.record):
                return None if one.record.details.imported_from else one
        return None

    def _settings(self, one: Shown, trusted: bool = False) -> dict[str, Setting]:
        return self._agent(one, trusted).declared()

    def _decayed(self, one: Shown, point: Length | None) -> dict[str, Any]:
        return decayed(self._agent(one), one.config, point)

    def _agent(self, one: Shown, trusted: bool = False) -> type[Agent]:
        """The configuration's class. A user's is loaded only if trusted, as that runs its file."""
        algorithm = one.config.algorithm
        if built_in := catalogue.built_in().get(algorithm):
            return built_in
        trusted |= any(s.session and s.record is one.record for s in self.dashboard.sources)
        if (key := f"{one.record.header.id} {algorithm}") not in self._agents and trusted:
            self._agents[key] = Agent  # a file that does not load is reported once
            with showing_errors(self), sources_of(one.record).in_use():
                self._agents[key] = catalogue.find(algorithm)
        return self._agents.get(key, Agent)

    def on_dashboard_redrawn(self) -> None:
        self.sync()

    def on_descendant_focus(self) -> None:
        if self.is_changing:
            if self.focused is self.change_form and self.dashboard.playhead.playing:
                self.dashboard.action_play()
            self.sync()

    def sync(self) -> None:
        """Show what a nudge would do now."""
        form, steered, target = self.change_form, self.steered, self._target
        point, verb, wordings = None if steered else self.dashboard.point, "", list[str]()
        if target and (steered or point):
            values = target.config.settings_after(point)
            if self._showing != (target.config, values) and not self._asked:
                self._showing = (target.config, values)
                form.forget_edits()
            experiment = target.record.experiment
            advised = pokes.suggested(experiment) if experiment.guide.poke else ""
            form.show(self._settings(target), values | self._decayed(target, point), advised)
            verb = "Steer" if steered else "Fork"
            where = f"at {point.axis} {point.size:,.0f}" if point else "this run"
            use = "Leave" if steered or self.focused is form else "Edit"
            form.entitle(f"{verb} {where}", f"◆ live · ^{verb[0].lower()} {use}")
            wordings = self._effect(target, where)
        self.banner.show(verb.upper(), wordings)
        study = self.study
        self.note.show(study, self.poked_setting(study) if study and not verb else "")
        key_words = {"poke(1)": verb} if verb else {}
        if key_words != self.key_words:
            self.key_words = key_words
            self.refresh_bindings()
            if verb:
                self.change_began()
            else:
                self.change_ended()
            self.sync()

    def _effect(self, target: Shown, where: str) -> list[str]:
        """What a nudge does, in ever fewer words."""
        form, steered = self.change_form, self.steered
        if steered and not steered.is_live:
            return ["The run has ended, so there is nothing to steer. ^s leaves."]
        if not (setting := form.settings.get(form.current)):
            return [f"{where}: ^f reads this run's settings."]
        if not setting.live:
            refusal = f"{form.current} is structural. Pick a ◆ live setting."
            return [f"{where}: {refusal}", refusal]
        nudges = f"[ ] nudges {form.current}={form.text(form.current)}"
        if steered:
            count = len(steered.record.configs)
            which = f", for all {count:,} configs" if count > 1 else ""
            return [f"{nudges} in this run{which}, from now on", f"{nudges}{which}, from now on"]
        shown, point = self.dashboard.shown, self.dashboard.point
        assert point
        if is_the_end(target.config, point):
            return [f"{where}: {AT_THE_END}", f"{where}, the end: go back with ← or j."]
        parent = fork_plan(target, point, {}, shown)[0]
        envs = len(on_every_env(parent.record, parent.config, point))
        label = str(parent.label.without("env" if envs > 1 else None)) if len(shown) > 1 else ""
        which = f" of {label}" if label else ""
        latest = f" of … {label.rpartition(' ')[2]}" if " " in label else which
        on_envs = f" on {envs} envs" if envs > 1 else ""
        seeds = f" · {plural(len(parent.config.seeds), 'seed')}{on_envs}"
        hint = " · ^f for others" if not self.has_class("changing") else ""
        return [
            f"{where}{which}: {nudges} from there on{hint}{seeds}",
            f"{where}{which}: {nudges}{hint}{seeds}",
            f"{where}{which}: {nudges}{hint}",
            f"{where}{which}: {nudges}",
            f"{where}{latest}: {nudges}",
            f"{where}: {nudges}",
        ]

    def change_began(self) -> None:
        """Called when a nudge starts to mean a fork or a steer, and not a new run."""

    def change_ended(self) -> None:
        self._showing = self._asked = None
        form = self.change_form
        if (picked := form.settings.get(form.current)) and not picked.live:
            form.current = ""  # or the next fork's first nudge would be refused
        self.remove_class("changing")
        if self.focused is self.change_form:
            self.dashboard.focus()

    def stop_changing(self) -> None:
        self._steered = None
        self.dashboard.drop_point()
        self.sync()

    def _open_change_form(self) -> None:
        self.dashboard.action_enlarge(None)
        self.sync()
        if (target := self._target) and self.is_changing:
            self.add_class("changing")
            self.change_form.focus()
            if not self._settings(target):
                self._read_settings(target)

    @task()
    async def _read_settings(self, target: Shown) -> None:
        self.post_message(request := Trust(target.record))
        if await request.outcome:
            self._settings(target, trusted=True)
            self.sync()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "guide":
            return bool(self.study)
        if action == "steer":
            return bool(self._steerable or self.steered)
        return bool(self.dashboard.shown) if action == "fork" else True

    def action_guide(self) -> None:
        if study := self.study:
            self.app.push_screen(Notice(title_of(study), whole_text(study)))

    def action_fork(self) -> None:
        if self.focused is self.change_form and not self.steered:
            return self.stop_changing()
        self._steered = None
        if not self._target:
            return tell(self, IMPORTED)
        self.dashboard.choose_point()
        if not self.dashboard.point:
            tell(self, "A fork starts on a curve against episodes or steps: see the keys v and x.")
        self._open_change_form()

    def action_steer(self) -> None:
        if self.steered:
            return self.stop_changing()
        self._steered = self._steerable
        self._open_change_form()

    def action_poke(self, direction: int) -> None:
        self.sync()
        if not self.change_form.settings:
            self._open_change_form()
        else:
            with showing_errors(self):
                self.change_form.nudge(direction)

    @task()
    async def on_change_form_submitted(self, message: ChangeForm.Submitted) -> None:
        changes = self._asked = message.changes
        try:
            if steered := self.steered:
                await self._steer(steered, changes)
            elif (target := self._target) and (point := self.dashboard.point):
                await self._fork(target, point, changes)
        finally:
            if self._asked is changes:  # the form goes back to showing what is in force
                self._asked = self._showing = None
                self.sync()

    async def _steer(self, source: RunSource, changes: dict[str, str]) -> None:
        async with self._steering:
            if self._asked is not changes:  # a later nudge has come meanwhile
                return
            if not source.is_live:
                raise InputError("The run has ended. Ctrl-F forks it.")
            await source.steer(changes)
        self.dashboard.update()

    async def _fork(self, target: Shown, point: Length, changes: dict[str, str]) -> None:
        if is_the_end(target.config, point):
            raise InputError(f"At the run's end, {AT_THE_END}")
        dashboard = self.dashboard
        dashboard.pin(point)
        decaying = self._decayed(target, point)
        base, differing, replaced = fork_plan(target, point, changes, dashboard.shown, decaying)
        sources = dashboard.sources
        family = [source for source in sources if source.record not in replaced]
        if base.record not in dashboard.records:
            family.append(RunSource(base.record))
        newest: Record | None = None
        if differing:
            self.post_message(request := Fork(base, point, differing, [s.record for s in family]))
            if not (source := await request.outcome):
                return
            family, newest = [*family, source], source.record
            self._agents[f"{newest.header.id} {base.config.algorithm}"] = self._agent(target)
        if dashboard.sources is sources or self._asked is changes:
            on_its_env = (c for c in newest.configs if c.env == base.config.env) if newest else []
            dashboard.show_family(family, next(iter(on_its_env), base.config))
