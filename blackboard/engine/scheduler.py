"""The wake rules: what is due, as a function of a run's state.

Work flows through the wiring's stages in order. A `Feed` says what an artifact offers its readers,
key by key, and a `Bench` says where a role stands, key by key. Both are caches: `evaluate` visits
only the keys that events touched, and a new `Schedule` on the same state gives the same answers.
"""

from typing import Literal

from blackboard.engine.arbitration import before_arbiter
from blackboard.engine.events import Event
from blackboard.engine.records import (
    Doubt,
    Inputs,
    Slot,
    TaskState,
    VerdictRecord,
    VersionRecord,
    Versions,
)
from blackboard.engine.review import Reviews
from blackboard.engine.stages import AT_REST, Feed, Phase, RoleSchedule
from blackboard.engine.state import State
from blackboard.engine.version_status import arbitration, is_corroborated, open_gates, overruled
from blackboard.team.wiring import Need, RoleSpec

RunStatus = Literal["running", "waiting", "done", "failed", "cancelled"]
# A run that is not open: no deploy moves it, and it may be pruned.
CLOSED = ("done", "cancelled")

# Why a version goes to no reader, not even its judges, until a person decides.
Hold = Literal["retracted", "rejected", "stale", "repeated", "unfit", "challenged"]

_STUCK = ("failed", "asking", "doubting")


class Schedule:
    def __init__(self, state: State) -> None:
        self.state = state
        self.wiring = wiring = state.wiring
        # The artifacts and roles, with their keys, for which the inbox may have changed.
        self.changed_slots: set[tuple[str, str]] = set()
        self.changed_tasks: set[tuple[str, str]] = set()
        self.reviews = Reviews(state, self.changed_slots)
        self.gated: dict[str, set[str]] = {name: set() for name in wiring.judged}
        self.stuck: dict[tuple[str, str], Phase] = {}  # has failed, or waits for a person
        self.doubted: dict[tuple[str, str], dict[TaskState, None]] = {}  # by artifact and key
        self._doubts: dict[TaskState, Doubt] = {}
        self.roles: dict[str, RoleSchedule] = {}
        self.written: dict[str, Feed] = {}
        self.holds: dict[Slot, Hold] = {}
        self._stages: list[RoleSchedule | Feed] = []
        self._skips: dict[tuple[str, str], None] = {}
        for kind, name in wiring.stages:
            if kind == "role":
                role_schedule = self.roles[name] = RoleSchedule(wiring.roles[name])
                self._stages += [] if role_schedule.role.arbitrates else [role_schedule]
                continue
            written = self.written.get(name)
            feed = Feed(name, not wiring.authors[name], written)
            if written:
                written.judged = feed
            else:
                self.written[name] = feed
            for key in state.slots[name]:
                feed.touch(key)
            self._stages.append(feed)
        for (
            role_schedule
        ) in self.roles.values():  # only now, since `Before` reads from further down
            self._connect(role_schedule)

    def _connect(self, role_schedule: RoleSchedule) -> None:
        role = role_schedule.role
        for need in role.needs:
            feed = self.written[need.artifact]
            if self.wiring.source(role, need)[0] == "verified":
                assert feed.judged
                feed = feed.judged
            role_schedule.feeds.append((need, feed))
            feed.readers.append((role_schedule, need))
        for key in self.state.tasks[role.name]:
            role_schedule.touch(key)

    def evaluate(self) -> list[Event]:
        """Catches up with the state. Returns the skips and send-backs that follow from it.

        The caller records those and evaluates again, until there are none.
        """
        state = self.state
        for task in state.touched_tasks:
            if not task.retired:
                self.roles[task.role.name].touch(task.key)
        for slot in state.touched_slots:
            self.written[slot.artifact].touch(slot.key)
        if state.touched_order:
            for stage in self._stages:
                stage.is_dirty = True
        if state.touched_limits:
            self.reviews.reconsider()
        state.touched_tasks, state.touched_slots = {}, {}
        state.touched_order = state.touched_limits = False
        self._skips = {}
        # A key may depend on an earlier one, or on an arbiter's word, so work can flow back up.
        for role in self.wiring.arbiters:
            self._reconsider_arbitrations(role)
        while self._evaluate_stages() and self.wiring.plans:
            pass
        if state.cancelled:
            return []
        skips = [{"event": "skipped", "role": role, "key": key} for role, key in self._skips]
        events = skips + self.reviews.send_back()
        for role in self.wiring.arbiters:
            self._evaluate_arbiter(self.roles[role.name])
        return events

    def _evaluate_stages(self) -> bool:
        was_dirty = False
        for stage in self._stages:
            if stage.is_dirty:
                stage.is_dirty, was_dirty = False, True
                if isinstance(stage, RoleSchedule):
                    self._evaluate_role(stage)
                else:
                    self._evaluate_feed(stage)
        return was_dirty

    def _reconsider_arbitrations(self, arbiter: RoleSpec) -> None:
        assert arbiter.judges
        for key in self.state.tasks[arbiter.name]:
            self.written[arbiter.judges].touch(key)

    def _evaluate_arbiter(self, role_schedule: RoleSchedule) -> None:
        role, open_cases = role_schedule.role, before_arbiter(self, role_schedule)
        assert role.judges
        role_schedule.dirty_keys = {}
        for key in sorted(role_schedule.phases.keys() | open_cases.keys()):
            task, before = self.state.tasks[role.name].get(key), role_schedule.phases.get(key)
            phase: Phase | None = None
            inputs = None
            if version := open_cases.get(key):
                offers = [
                    (version,)
                    if need.artifact == role.judges and need.mode != "before"
                    else self._offer_to(role_schedule, key, need, feed)
                    for need, feed in role_schedule.feeds
                ]
                lacks = None in offers or self._lacks(role, key, offers)
                inputs = None if lacks else tuple(each or () for each in offers)
                phase = None if lacks else _at_work(task, inputs, is_arbiters=True)
            self._set_phase(role_schedule, key, phase, inputs)
            if phase != before:
                self.changed_slots.add((role.judges, key))

    def is_with_arbiter(self, artifact: str, key: str) -> bool:
        arbiters = (role for role in self.wiring.arbiters if role.judges == artifact)
        return any(self.roles[r.name].phases.get(key) in ("due", "running") for r in arbiters)

    def started(self, role: RoleSpec, key: str) -> None:
        """Spares an evaluation: a job's start changes nothing but its own phase."""
        role_schedule = self.roles[role.name]
        role_schedule.phases[key] = "running"
        role_schedule.due.pop(key, None)
        role_schedule.later.pop(key, None)
        self.state.touched_tasks.clear()

    def status(self) -> RunStatus:
        if self.state.cancelled:
            return "cancelled"
        if self.state.running:
            return "running"
        if self.has_due():
            return "waiting" if self.state.is_stopped or self.state.outdated else "running"
        if self.stuck:
            return "failed" if "failed" in self.stuck.values() else "waiting"
        return "done" if self._goal_is_met() else "waiting"

    def has_due(self) -> bool:
        return any(
            role_schedule.due or role_schedule.later for role_schedule in self.roles.values()
        )

    def holds_any_version(self) -> bool:
        return bool(self.holds or self.reviews or self._doubts or any(self.gated.values()))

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

    # Roles

    def _evaluate_role(self, role_schedule: RoleSchedule) -> None:
        role = role_schedule.role
        dirty_keys, role_schedule.dirty_keys = role_schedule.dirty_keys, {}
        judged = self.written[role.judges].judged if role.judges else None
        for key in dirty_keys:
            self._evaluate_task(role_schedule, key)
            if judged and role.judges_by_key:
                judged.touch(key)
        complete = not role_schedule.open and (not role.each or self._knows_its_keys(role_schedule))
        changed, role_schedule.complete = complete != role_schedule.complete, complete
        if changed:
            for output in role.writes:
                self.written[output.artifact].is_dirty = True
        if judged and not role.judges_by_key and (changed or (complete and dirty_keys)):
            for key in self.state.slots[judged.artifact]:
                judged.touch(key)

    def _knows_its_keys(self, role_schedule: RoleSchedule) -> bool:
        for need, feed in role_schedule.feeds:
            has_keys = need.optional or not feed.is_input or any(feed.offers.values())
            if not (feed.ready and has_keys) and need in role_schedule.role.each:
                return False
        return True

    def _evaluate_task(self, role_schedule: RoleSchedule, key: str) -> None:
        role = role_schedule.role
        task = self.state.tasks[role.name].get(key)
        before = role_schedule.phases.get(key)
        offers = [
            self._offer_to(role_schedule, key, need, feed) for need, feed in role_schedule.feeds
        ]
        inputs: Inputs | None = None if None in offers else tuple(offers)  # type: ignore[arg-type]
        if self._skips:  # what a first pass found may no longer hold
            self._skips.pop((role.name, key), None)
        phase = self._phase(role, key, task, offers, inputs)
        self._set_phase(role_schedule, key, phase, inputs)
        moved = (before in AT_REST) != (phase in AT_REST) or (before is None) != (phase is None)
        for slot in task.slots if task else ():
            if moved or slot.held:
                self.written[slot.artifact].touch(slot.key)
        for output in role.writes if moved else ():
            if not output.many:
                name = output.artifact
                self.written[name].touch(self.wiring.output_key(role, name, key))

    def _set_phase(
        self, role_schedule: RoleSchedule, key: str, phase: Phase | None, inputs: Inputs | None
    ) -> None:
        role, before = role_schedule.role, role_schedule.phases.get(key)
        task = self.state.tasks[role.name].get(key)
        if phase is None:
            role_schedule.phases.pop(key, None)
            role_schedule.inputs.pop(key, None)
        else:
            role_schedule.phases[key], role_schedule.inputs[key] = phase, inputs
        if phase is None or phase in AT_REST:
            role_schedule.open.discard(key)
        else:
            role_schedule.open.add(key)
        if phase == "due" and not (task and task.not_before):
            role_schedule.due[key] = None
        elif before == "due":
            role_schedule.due.pop(key, None)
        if phase == "due" and task and task.not_before:
            role_schedule.later[key] = task.not_before
        elif before == "due":
            role_schedule.later.pop(key, None)
        if task and (task.failures or task.question or task.doubt or before in _STUCK):
            self._note_doubt(task, task.doubt if phase == "doubting" else None)
            self.changed_tasks.add((role.name, key))
            if phase in _STUCK:
                self.stuck[role.name, key] = phase
            else:
                self.stuck.pop((role.name, key), None)
        elif role.name in self.state.gaps:
            self.changed_tasks.add((role.name, key))

    def _note_doubt(self, task: TaskState, doubt: Doubt | None) -> None:
        for each in filter(None, [self._doubts.pop(task, None), doubt]):
            for version in each.shortfalls:
                slot = version.slot.artifact, version.slot.key
                self.changed_slots.add(slot)
                tasks = self.doubted.setdefault(slot, {})
                if each is doubt:
                    tasks[task], self._doubts[task] = None, each
                else:
                    del tasks[task]

    def _offer_to(
        self, role_schedule: RoleSchedule, key: str, need: Need, feed: Feed
    ) -> Versions | None:
        if need.mode == "all":
            unwritten = feed.is_input and not feed.whole and not need.optional
            return None if unwritten else feed.whole
        if need.mode == "before":
            return self._earlier(role_schedule, key, feed)
        wanted = key if need.mode == "each" else ""
        if wanted in feed.offers:
            offer = feed.offers[wanted]
            is_others = (
                offer
                and role_schedule.role.when
                and not self.wiring.takes(role_schedule.role, need, offer[0].takers)
            )
            return () if is_others else offer
        if feed.is_input:
            return () if need.optional else None
        feed.missed[role_schedule, key] = None
        return () if feed.closed else None

    def _earlier(self, role_schedule: RoleSchedule, key: str, feed: Feed) -> Versions | None:
        """Those of the keys that this one depends on which have a version."""
        plan = self.wiring.plans[role_schedule.role.name]
        planned = next(
            f for need, f in role_schedule.feeds if (need.artifact, need.mode) == (plan, "each")
        )
        if not (item := planned.offers.get(key)):
            return () if item == () else None
        found: list[Versions | None] = []
        for before in item[0].after:
            for each in (feed, planned):
                each.dependants.setdefault(before, {})[role_schedule, key] = None
            is_gone = not self.state.live(plan, before) and (planned.closed or planned.is_input)
            found.append(feed.offers.get(before, () if is_gone else None))
            planned.missed[role_schedule, key] = None
        return None if None in found else tuple(v for some in found for v in some or ())

    def _lacks(self, role: RoleSpec, key: str, offers: list[Versions | None]) -> bool:
        """Whether something that it requires is known to be absent."""
        for need, offer in zip(role.needs, offers, strict=True):
            if offer is None or need.optional or need.mode == "all":
                continue
            item = (
                self.state.live(self.wiring.plans[role.name], key)
                if need.mode == "before"
                else None
            )
            if len(offer) < (1 if need.mode != "before" else len(item.after) if item else 0):
                return True
        return False

    def _phase(
        self,
        role: RoleSpec,
        key: str,
        task: TaskState | None,
        offers: list[Versions | None],
        inputs: Inputs | None,
    ) -> Phase | None:
        """`None` for a key that this role has never had anything to do with."""
        absent: Phase | None = None
        if () in offers or (inputs is None and role.each) or self.wiring.plans:
            pairs = list(zip(role.needs, offers, strict=True))
            keys = [offer for need, offer in pairs if need in role.each]
            if keys and not any(keys) and task is None:
                return None
            if keys and all(offer == () for offer in keys):
                absent = "gone"
            elif self._lacks(role, key, offers):
                absent = "skipped"
        if task is None:
            return absent or ("blocked" if inputs is None else "due")
        if task.slots and _is_held(task):
            return "held"
        if absent:
            if task.last or task.feedback or task.redo:
                self._skips[role.name, key] = None
                return "blocked"
            return absent
        if inputs is None:
            return "blocked"
        last = task.last
        if last and last.inputs == inputs and not (last.tainted or task.redo or task.awaiting):
            return "settled"
        return _at_work(task, inputs)

    # Artifacts

    def _evaluate_feed(self, feed: Feed) -> None:
        was_ready = feed.ready
        dirty_keys, feed.dirty_keys = feed.dirty_keys, {}
        for key in dirty_keys:
            known, offer = self._verified(feed, key) if feed.written else self._written(feed, key)
            if feed.judged:
                feed.judged.touch(key)
            if known != (key in feed.offers) or offer != feed.offers.get(key):
                self._change_offer(feed, key, known, offer)
        closed = True
        for author in self.wiring.authors[feed.artifact]:
            closed = closed and self.roles[author.name].complete
        if closed != feed.closed:
            feed.closed = closed
            missed, feed.missed = feed.missed, {}
            for role_schedule, key in missed:
                role_schedule.touch(key)
            if feed.judged:
                feed.judged.is_dirty = True
        ready, before = feed.ready, feed.whole
        for role_schedule, need in feed.readers:
            if need.mode == "all":
                feed.whole = self.state.live_set(feed.artifact) if ready else None
                if feed.whole != before:
                    self._touch_all(role_schedule)
            elif need.mode == "each" and (ready != was_ready or dirty_keys):
                role_schedule.is_dirty = True

    def _change_offer(self, feed: Feed, key: str, known: bool, offer: Versions | None) -> None:
        if known:
            feed.offers[key] = offer
        else:
            del feed.offers[key]
        if known and offer is None:
            feed.waiting.add(key)
        else:
            feed.waiting.discard(key)
        for role_schedule, later in feed.dependants.pop(key, ()) if feed.dependants else ():
            role_schedule.touch(later)
        for role_schedule, need in feed.readers:
            if need.mode == "each":
                role_schedule.touch(key)
            elif need.mode == "one":
                self._touch_all(role_schedule)

    def _touch_all(self, role_schedule: RoleSchedule) -> None:
        role_schedule.dirty_keys |= dict.fromkeys(role_schedule.phases)
        role_schedule.is_dirty = True

    def _written(self, feed: Feed, key: str) -> tuple[bool, Versions | None]:
        """Whether anything is known of this key, and what its readers get."""
        slot = self.state.slots[feed.artifact].get(key)
        head = slot.head if slot else None
        if slot and self.holds and self.holds.pop(slot, None):
            self.changed_slots.add((feed.artifact, key))
        if feed.is_input:
            if head is None or head.retraction:
                return (True, ()) if slot and key else (False, None)
        elif feed.artifact in self.wiring.divided and not (slot and slot.held):
            phases = {
                self.roles[r.name].phases.get(key) for r in self.wiring.authors[feed.artifact]
            }
            if not phases - {None} or not phases - {None} <= AT_REST:
                return phases != {None}, None
        elif not (slot and slot.held):
            if slot and slot.task and head:
                author: tuple[RoleSpec, str] | None = (slot.task.role, slot.task.key)
            else:
                author = self.wiring.author_of(feed.artifact, key)
                if author and any(o.many for o in author[0].writes if o.artifact == feed.artifact):
                    author = None
            phase = author and self.roles[author[0].name].phases.get(author[1])
            if phase not in AT_REST:
                return phase is not None, None
        if slot is None or head is None:
            return True, ()
        hold = _hold(head)
        if head.arbitration and hold in (None, "repeated"):
            hold = None if arbitration(self.state, head) else hold
            hold = "stale" if head.amends and head.tainted and not slot.held else hold
        if not hold and slot.held and slot.task and head.basis.inputs:
            inputs = self.roles[slot.task.role.name].inputs[slot.task.key]
            if inputs is None:
                return True, None
            if inputs != head.basis.inputs or head.tainted:
                hold = "stale"
        elif not hold and slot.held and head.tainted:
            hold = "stale"
        if hold:
            self.holds[slot] = hold
            self.changed_slots.add((feed.artifact, key))
            return True, None
        return True, (head,)

    def _verified(self, feed: Feed, key: str) -> tuple[bool, Versions | None]:
        assert feed.written
        self.reviews.forget(feed.artifact, key)
        gated = self.gated[feed.artifact]
        if key in gated:
            gated.remove(key)
            self.changed_slots.add((feed.artifact, key))
        offer = feed.written.offers.get(key)
        if not offer:
            return key in feed.written.offers, offer
        lacks_evidence = False
        if not offer[0].ruling:
            verdicts, silent = self._hear(offer[0])
            if verdicts is not None and offer[0].arbitration:
                ruled = arbitration(self.state, offer[0])
                verdicts = overruled(verdicts, ruled) if ruled else verdicts
            objections = verdicts and [each for each in verdicts if each.decision != "approve"]
            if objections or verdicts is None:
                self.reviews.file(offer[0], objections)
            if objections or verdicts is None or silent:
                return True, None
            lacks_evidence = feed.artifact in self.wiring.corroborated and not is_corroborated(
                verdicts
            )
        if lacks_evidence or (
            self.wiring.gates[feed.artifact] and open_gates(self.state, offer[0])
        ):
            gated.add(key)
            self.changed_slots.add((feed.artifact, key))
            return True, None
        return True, offer

    def _hear(self, version: VersionRecord) -> tuple[list[VerdictRecord] | None, bool]:
        """The verdicts on a version once all its judges are settled, and whether one gave none."""
        verdicts: list[VerdictRecord] = []
        silent = False
        for judge in self.wiring.judges[version.slot.artifact]:
            role_schedule = self.roles[judge.name]
            keys = [version.slot.key]
            if not judge.judges_by_key:
                phases = role_schedule.phases if role_schedule.complete else {}
                keys = sorted(key for key, phase in phases.items() if phase != "gone")
                if not keys:
                    return None, False
            for key in keys:
                if role_schedule.phases.get(key) != "settled":
                    return None, False
                job = self.state.tasks[judge.name][key].last
                if job is None or job.recanted:
                    return None, False
                silent = silent or version not in job.verdicts
                verdicts += job.verdicts.get(version, ())
        return verdicts, silent


def _at_work(task: TaskState | None, inputs: Inputs | None, is_arbiters: bool = False) -> Phase:
    if task is None:
        return "due"
    if task.running:
        return "running"
    if task.doubt and task.doubt.inputs == inputs:
        return "doubting"
    asked = task.question and task.question.job
    if asked and asked.inputs == inputs and (is_arbiters or asked.feedback == task.awaiting):
        return "asking"
    return "failed" if task.failure and task.failure.inputs == inputs else "due"


def _is_held(task: TaskState) -> bool:
    """Whether people have written everything that this role would."""
    role = task.role
    if role.judges or len(task.slots) != len(role.writes):
        return False
    return all(slot.held for slot in task.slots) and not any(out.many for out in role.writes)


def _hold(head: VersionRecord) -> Hold | None:
    if head.retraction:
        return "retracted"
    if head.unfit:
        return "unfit"
    if head.ruling and head.ruling.decision == "reject":
        return "rejected"
    if head.challenges:
        return "challenged"
    if head.ruling:
        return None
    return "repeated" if head.repeats and head.repeats is not head else None
