"""The wake rules: what is due, as a function of a run's state.

Work flows through the wiring's stages in order. `phases.py` evaluates the stage of a role, and
`offers.py` that of an artifact. A new `Schedule` on the same state gives the same answers.
"""

from typing import Literal, cast

from blackboard.engine import offers, phases
from blackboard.engine.events import LIBRARY, SCHEDULE, UNSCHEDULED, ChildStatus, Event, Skipped
from blackboard.engine.offers import Hold
from blackboard.engine.records import Doubt, Slot, TaskState
from blackboard.engine.review import Reviews
from blackboard.engine.stages import Feed, Phase, RoleSchedule
from blackboard.engine.state import State
from blackboard.team.wiring import RoleSpec, Stage

RunStatus = Literal["running", "waiting", "done", "failed", "cancelled"]
# A run that is not open: no deploy moves it, and it may be pruned.
CLOSED = ("done", "cancelled")

Key = tuple[str, str]  # an artifact or a role, with a key


class Schedule:
    def __init__(self, state: State) -> None:
        self.state = state
        self.wiring = wiring = state.wiring
        self.roles: dict[str, RoleSchedule] = {}
        self.written: dict[str, Feed] = {}
        # Where the inbox may have changed since it last looked.
        self.changed_slots: dict[Key, None] = {}
        self.changed_tasks: dict[Key, None] = {}
        self.reviews = Reviews(state, self.changed_slots)
        self.gated: dict[Key, None] = {}  # versions that lack only people's approval
        self.holds: dict[Slot, Hold] = {}
        self.stuck: dict[Key, Phase] = {}  # tasks that have failed, or wait for a person
        self.timers: dict[Key, int] = {}  # tasks that are parked until this time at the latest
        self.doubted: dict[Key, dict[TaskState, None]] = {}  # by the artifact that they doubt
        self.doubts: dict[TaskState, Doubt] = {}
        self.skips: dict[Key, None] = {}  # found by the evaluation under way
        feeds: dict[Stage, Feed] = {}
        stages: list[RoleSchedule | Feed] = []
        for stage in wiring.stages:
            kind, name = stage
            if kind == "role":
                role = self.roles[name] = RoleSchedule.of(wiring.roles[name])
                role.dirty_keys.update(dict.fromkeys(state.tasks[name]))
                if not role.role.arbitrates:
                    stages.append(role)
                continue
            feed = feeds[stage] = Feed(
                name, wiring.authors[name], wiring.readers[stage], kind == "verified"
            )
            feed.dirty_keys = dict.fromkeys(state.slots[name])
            if feed.is_verified:
                self.written[name].judged = feed
            else:
                self.written[name] = feed
            stages.append(feed)
        self._stages = tuple(stages)
        for name, role in self.roles.items():  # only now, since `Before` reads from further down
            role.feeds = tuple(map(feeds.__getitem__, wiring.sources[name]))

    def evaluate(self) -> list[Event]:
        """Catch up with the state, and return the skips and send-backs that follow from it.

        The caller records those and evaluates again, until there are none.
        """
        self._mark_dirty()
        # A key may depend on an earlier one, so work can flow back up.
        while self._evaluate_stages() and self.wiring.plans:
            pass
        if self.state.cancelled:
            return []
        found: list[Event] = [*self.reviews.send_back()]
        if self.skips:
            found[:0] = [Skipped(role, key) for role, key in self.skips]
            self.skips.clear()
        for role in self.wiring.arbiters:
            phases.evaluate_arbiter(self, self.roles[role.name])
        return found

    def _mark_dirty(self) -> None:
        state = self.state
        for task in state.touched_tasks:
            if not task.retired:
                self.roles[task.role.name].touch(task.key)
        for slot in state.touched_slots:
            self.written[slot.artifact].touch(slot.key)
        state.touched_tasks.clear()
        state.touched_slots.clear()
        if state.touched_order:
            for stage in self._stages:
                stage.is_dirty = True
        if state.touched_limits:
            self.reviews.reconsider()
        state.touched_order = state.touched_limits = False
        for arbiter in self.wiring.arbiters:  # its ruling lapses when anything that it read changes
            assert arbiter.judges
            for key in state.tasks[arbiter.name]:
                self.written[arbiter.judges].touch(key)

    def _evaluate_stages(self) -> bool:
        was_dirty = False
        for stage in self._stages:
            if stage.is_dirty:
                stage.is_dirty, was_dirty = False, True
                if isinstance(stage, Feed):
                    offers.evaluate(self, stage)
                else:
                    phases.evaluate(self, stage)
        return was_dirty

    def started(self, role: RoleSpec, key: str) -> None:
        """Spare an evaluation: a job's start changes nothing but its own phase."""
        started = self.roles[role.name]
        started.phases[key] = "running"
        started.due.pop(key, None)
        started.later.pop(key, None)
        self.state.touched_tasks.clear()

    def status(self) -> RunStatus:
        if self.wiring.is_library:
            return cast("RunStatus", LIBRARY)
        state = self.state
        if state.cron:
            return cast("RunStatus", UNSCHEDULED if state.cancelled else SCHEDULE)
        if state.cancelled:
            return "cancelled"
        if state.running or (state.open_children and self._has_child("running")):
            return "running"
        if self.has_due():
            return "waiting" if state.is_stopped or state.outdated else "running"
        if self.timers or (state.open_children and self._has_child("sleeping")):
            return "waiting" if state.is_stopped else "running"
        if self.stuck:
            return "failed" if "failed" in self.stuck.values() else "waiting"
        return "done" if not state.open_children and self._goal_is_met() else "waiting"

    def is_asleep(self) -> bool:
        """Whether it is `running`, and only time will give it or its children anything to do."""
        is_busy = self.state.running or self.has_due() or self._has_child("running")
        return not is_busy and self.status() == "running"

    def _has_child(self, status: ChildStatus) -> bool:
        return any(each.status == status for each in self.state.open_children)

    def has_due(self) -> bool:
        return any(role.due or role.later for role in self.roles.values())

    def is_at_work(self) -> bool:
        """Whether any job is due, running, asleep or waiting for its children."""
        return bool(self.state.running or self.has_due() or self.timers or self.state.open_children)

    def is_with_arbiter(self, artifact: str, key: str) -> bool:
        arbiters = (role for role in self.wiring.arbiters if role.judges == artifact)
        at_work = "due", "running", "parked"
        return any(self.roles[role.name].phases.get(key) in at_work for role in arbiters)

    def holds_any_version(self) -> bool:
        return bool(self.holds or self.gated or self.doubts or self.reviews)

    def _goal_is_met(self) -> bool:
        goal = self.written[self.wiring.goal]
        pending = list(self.state.live_set(goal.artifact))
        if not goal.ready or not pending:
            return False
        if not any(feed.judged and feed.judged.waiting for feed in self.written.values()):
            return True
        seen = set()
        for version in pending:
            judged = self.written[version.slot.artifact].judged
            if judged and version.slot.key in judged.waiting:
                return False
            if version.basis not in seen:
                seen.add(version.basis)
                pending += version.basis.needed()
        return True
