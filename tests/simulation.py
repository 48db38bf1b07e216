"""Random teams, and a run of one in which chance picks every step: no database, no clock."""

import inspect
from collections import Counter
from dataclasses import replace

from blackboard import (
    All,
    Artifact,
    Before,
    BlackboardError,
    Context,
    Each,
    Team,
    Unverified,
    WiringError,
    person,
    role,
)
from blackboard.engine import events
from blackboard.engine.actions import decisions, deploys, jobs, people, run_inputs, verdicts
from blackboard.engine.diagnosis import waiting_item
from blackboard.engine.inbox import InboxTracker
from blackboard.engine.ledger import Ledger, rechained
from blackboard.engine.state import Bar, State
from blackboard.team import content
from blackboard.team.role import Role

KEYS = ["a", "b", "c"]
ACTIONS = ["write"] * 4 + ["retract", "approve", "reject", "keep", "redo", "retry"]
ACTIONS += ["approve", "redo_role", "pause", "limit", "deploy", "upgrade", "fork", "challenge"]
ACTIONS += ["update", "keep", "keep", "bar"]
PEOPLE = ["ana", "bo", "cy"]
_FIELDS = {"__annotations__": {"n": int, "depends_on": list[str]}, "depends_on": []}
KINDS = [type(f"A{n}", (Artifact,), dict(_FIELDS)) for n in range(9)]


def random_team(rng, behave=None, name="random", runs=()):
    """Draws until the wiring is sound. `behave(name, ctx)` is the body of every role."""
    while True:
        try:
            return _draw_team(rng, behave, name, runs)
        except WiringError:
            pass


def _draw_team(rng, behave, team_name, runs):
    keyed = {KINDS[0]: False, KINDS[1]: rng.random() < 0.6}
    roles, written = [], []
    for index in range(rng.randint(2, 6)):
        judges = rng.choice(list(keyed)) if index and rng.random() < 0.4 else None
        sources = rng.sample(list(keyed)[-4:], rng.randint(0 if judges else 1, 2))
        hints, by_key = {}, False
        for kind in dict.fromkeys([*filter(None, [judges]), *sources]):
            hint = Unverified[kind] if rng.random() < 0.15 else kind
            if keyed[kind]:
                each = rng.random() < 0.6
                hint, by_key = Each[hint] if each else All[hint], by_key or each
            hints[kind.__artifact__] = hint | None if rng.random() < 0.2 else hint
        parts = []
        for _ in range(rng.choice([0, 1, 1] if judges else [1, 1, 1, 2])):
            shares = written and rng.random() < 0.15
            if not shares and len(keyed) == len(KINDS):
                break
            kind, many = written[-1] if shares else KINDS[len(keyed)], rng.random() < 0.3
            keyed[kind] = bool(shares) or many or by_key
            written.append(kind)
            part = dict[str, kind] if many else kind
            parts.append(part | None if rng.random() < 0.25 else part)
        hints["ctx"] = Context
        returns = tuple[*parts] if len(parts) > 1 else parts[0] if parts else None
        function = _function(f"r{index}", hints, returns, behave)
        demands = {kind: 0.5 for kind in sources if rng.random() < 0.1}
        limit = rng.choice([None, 0, 1, 2])
        roles.append(role(function, judges=judges, max_revisions=limit, min_confidence=demands))
    if (plans := [kind for kind in keyed if keyed[kind]]) and len(keyed) < 8 and rng.random() < 0.5:
        roles += _workers(rng, rng.choice(plans), KINDS[len(keyed)], KINDS[len(keyed) + 1], behave)
        keyed |= {KINDS[len(keyed)]: True, KINDS[len(keyed) + 1]: False}
        written.append(list(keyed)[-1])
    if not written:
        raise WiringError("no goal")
    used = [kind for member in roles for kind in member.signature.kinds]
    for name in ("g0", "g1"):
        if rng.random() < 0.3:
            terms = {"approvals": rng.choice([1, 2]), "bar_author": rng.random() < 0.3}
            roles.append(person(name, judges=rng.choice(used), **terms))
    judged = Counter(member.judges for member in roles if member.name[0] == "r")
    claims = {kind: KINDS[1] for kind, count in judged.items() if kind and count > 1}
    arbiters = []
    for kind in (each for each in judged if each in written and rng.random() < 0.5):
        hints = {"case": Each[kind] if keyed[kind] else kind, "ctx": Context}
        hints |= {"side": KINDS[0] | None} if rng.random() < 0.5 else {}
        function = _function(f"arbiter_{kind.__artifact__}", hints, kind | None, behave)
        arbiters.append(role(function, judges=kind, leaves_gap=rng.random() < 0.5))
    claims = claims if rng.random() < 0.7 else {}
    for member in (*roles, *arbiters):
        if isinstance(member, Role):
            member.runs = runs
    return Team(team_name, roles, goal=written[-1], corroborate=claims, arbiter=arbiters)


def _workers(rng, plan, result, joined, behave):
    """Roles that divide the keys of `plan`, each waiting for earlier ones, and a join."""
    shares = rng.choice([[{}], [{"n": [0, 2, 4]}, {"n": [1, 3, 5]}]])
    roles = []
    for index, when in enumerate(shares):
        before = rng.choice([Before[result], Before[result] | None, Before[Unverified[result]]])
        hints = {"task": Each[plan], "before": before, "ctx": Context}
        function = _function(f"rw{index}", hints, rng.choice([result, result | None]), behave)
        roles.append(role(function, when=when, max_revisions=1))
    if rng.random() < 0.7:
        hints = {"result": Each[result], "task": Each[plan], "ctx": Context}
        roles.append(role(_function("rj", hints, None, behave), judges=result))
    return [*roles, role(_function("rz", {"results": All[result], "ctx": Context}, joined, behave))]


def changed_team(rng, team):
    """The same team less some members, with some of another's, or with a parameter more or less."""
    while True:
        members = {**team.roles, **team.people}
        other = random_team(rng)
        for name, member in {**other.roles, **other.people}.items():
            if rng.random() < 0.2:
                members[name] = member
        if rng.random() < 0.3:
            del members[rng.choice(list(members))]
        if (name := rng.choice(list(team.roles))) in members and rng.random() < 0.6:
            hints = dict(reversed(members[name].function.__annotations__.items()))
            returns, kind = hints.pop("return"), rng.choice(KINDS[:4])
            if hints.pop(kind.__artifact__, None) is None:
                hints[kind.__artifact__] = rng.choice([kind, All[kind]]) | None
            function = _function(name, hints, returns, None)
            members[name] = role(function, judges=members[name].judges)
        try:
            arbiters = [members.pop(name) for name in list(members) if name.startswith("arbiter")]
            return Team("random", members.values(), goal=team.goal, arbiter=arbiters)
        except WiringError:
            pass


def _function(name, hints, returns, behave):
    async def function(ctx, **inputs):
        return await behave(name, ctx)

    function.__name__ = name
    function.__annotations__ = {**hints, "return": returns}
    parameters = [inspect.Parameter(each, inspect.Parameter.KEYWORD_ONLY) for each in hints]
    function.__signature__ = inspect.Signature(parameters)
    return function


def random_inputs(rng, team):
    for name, kind in team.artifacts.items():
        if not team.wiring.authors[name] and rng.random() < 0.95:
            keyed = name in team.wiring.keyed
            keys = rng.sample(KEYS, rng.randint(1, 3)) if keyed else [""]
            yield from ((key, _planned(rng, kind, keys[:n], 1)) for n, key in enumerate(keys))


def _planned(rng, kind, earlier, most):
    return kind(n=rng.randrange(most), depends_on=[key for key in earlier if rng.random() < 0.5])


def random_return(rng, team, name, said):
    parts = []
    if team.wiring.roles[name].arbitrates:
        is_amended = said and said[0].decision == "approve" and rng.random() < 0.5
        return team.roles[name].judges(n=rng.randrange(6)) if is_amended else None
    for output in team.wiring.roles[name].writes:
        kind = team.artifacts[output.artifact]
        if output.optional and rng.random() < 0.3:
            parts.append(None)
        elif output.many:
            keys = rng.sample(KEYS, rng.choice([0, 1, 2, 2, 3, 3]))
            parts.append({key: _planned(rng, kind, keys[:n], 3) for n, key in enumerate(keys)})
        else:
            parts.append(kind(n=rng.randrange(4)))
    return tuple(parts) if len(parts) > 1 else parts[0] if parts else None


def random_verdicts(rng, team, name, ctx, judged_keys):
    judges = team.wiring.roles[name].judges
    if not judges:
        return
    if team.wiring.roles[name].arbitrates:
        return rng.choice([ctx.approve, ctx.approve, ctx.reject, ctx.escalate])("so")
    upstream = [a for r in team.wiring.authors[judges] for a in team.wiring.upstream[r.name]]
    key = rng.choice([None, *judged_keys])
    draw = rng.random()
    if draw < 0.03:
        ctx.escalate("unsure", key=key)
    elif draw < 0.4:
        send_to = rng.choice(upstream) if upstream and rng.random() < 0.3 else None
        ctx.reject(
            rng.choice(["wrong", "wrong", "bad"]), key=key, send_to=team.artifacts.get(send_to)
        )
    if draw > 0.1:
        ctx.approve()


class Simulation:
    def __init__(self, rng, on_start, sleeps):
        self.sleeps = sleeps
        self.rng = rng
        self.on_start = on_start
        self.team = random_team(rng)
        self.wirings = {self.team.stored_wiring.sha256: self.team.wiring}
        self.teams = {self.team.stored_wiring.sha256: self.team}
        self.contents = {}
        self.barred = set()
        self.edits = set()  # the refs and hashes of what people wrote in a role's place
        self.seen = Counter()
        self._begin([])
        inputs = random_inputs(rng, self.team)
        values = run_inputs.values(self.team.wiring, [{key: value} for key, value in inputs])
        opened = events.Opened("random", self.ledger.link(self.team.stored_wiring), {}, 1)
        run_inputs.open_run(self.ledger, opened, values, "ana")
        self.commit()

    def _begin(self, entries):
        self.entries = entries
        self.ledger = self.loaded() if entries else Ledger("run", State(self.team.wiring, self))
        self.ledger.moment.at = self.ledger.changed_at
        self.inbox, self.rows = InboxTracker(), {}

    def wiring(self, sha256):
        return self.wirings[sha256]

    def content(self, sha256):
        return self.contents[sha256]

    def bar_on(self, value, run_ids):
        return Bar("other", "a1@1") if value.sha256 in self.barred else None

    def loaded(self):
        return Ledger.load("run", self.entries, self)

    def commit(self):
        """Keeps `rows` as the inbox table would be."""
        if not self.ledger.pending:
            return
        entry, contents, _ = self.ledger.close()
        self.entries.append(entry)
        self.contents.update(each[:2] for each in contents)
        retracted = {sha256 for _, sha256 in self.ledger.state.retracted}
        assert self.barred.isdisjoint({each.sha256 for each in contents} - retracted)
        for event in entry.read()[0]:
            self.seen[event.__struct_config__.tag] += 1
            if isinstance(event, events.Done):
                job = self.ledger.state.jobs[event.job - 1]
                needs = zip(job.task.role.needs, job.inputs, strict=False)
                self.seen["before"] += any(n.mode == "before" and some for n, some in needs)
                self.seen["amended"] += job.task.role.arbitrates and bool(job.outputs)
                self.seen["gap"] += job.task.role.leaves_gap and bool(self.ledger.state.gaps)
        if changes := self.inbox.update(self.ledger, self.ledger.schedule.status()):
            for row in changes.removed:
                del self.rows[row.id]
            assert self.rows.keys().isdisjoint(row.id for row in changes.added)
            self.rows |= {row.id: row for row in changes.added + changes.changed}

    def step(self):
        """Starts or ends one job. Returns whether there was any to start or end."""
        ledger = self.ledger
        may_start = jobs.next_due(ledger, ledger.state.wiring.order)
        roles = ledger.settle().roles.values()
        due = [(b.role, key) for b in roles for key in b.due if not b.role.demands_confidence]
        due = [*due, may_start] if may_start else []
        running = list(ledger.state.running.values())
        if due and (not running or self.rng.random() < 0.5):
            self.on_start(ledger.state, jobs.start(ledger, *self.rng.choice(due), "", ""))
        elif running:
            self._end(self.rng.choice(running))
        elif (timers := ledger.settle().timers) and not ledger.state.is_stopped:
            ledger.moment.at = max(ledger.now, min(timers.values()))
            jobs.fire_timers(ledger)
            return True
        return bool(due or running)

    def answer(self):
        """Gives one item that the run was bound to wait for its answer. Returns whether it did."""
        for row in self.rows.values():
            assert waiting_item(self.ledger, row.id, row.subject) == row
        kinds = (
            "low_confidence",
            "challenged",
            "approval",
            "question",
            "paused",
            "budget",
            "emptied",
        )
        if not (rows := [row for row in self.rows.values() if row.kind in kinds]):
            return False
        row, ledger = self.rng.choice(rows), self.ledger
        if row.kind == "approval":
            name = f"signer{ledger.number}"
            assert decisions.approve(ledger, row.subject, name, "", row.gate)
        elif row.kind in ("low_confidence", "challenged"):
            assert decisions.keep(ledger, row.subject, "bo", "")
        elif row.kind == "question":
            assert people.answer(ledger, row.subject, content.of_text("yes"), "bo")
        elif row.kind in ("paused", "emptied"):
            assert people.resume(ledger, "bo", "")
        else:
            people.limit(ledger, {"jobs": None}, "bo")
        return True

    def _end(self, job):
        rng, member = self.rng, self.team.roles.get(job.author)
        if job.superseded_by:  # its code may be gone
            return jobs.finish(self.ledger, job.number, jobs.Result([], []))
        if rng.random() < 0.03:
            question = jobs.Question(content.of_text("Well?"), content.of_json({}))
            until = rng.choice([None, self.ledger.now + 5]) if self.sleeps else None
            return jobs.finish(self.ledger, job.number, jobs.Parking(question, until))
        if self.sleeps and rng.random() < 0.1:
            timer = events.Timer("", 1.0, self.ledger.now + rng.randint(1, 9))
            parking = jobs.Parking(until=timer.until, timers=(timer,))
            return jobs.finish(self.ledger, job.number, parking)
        if rng.random() < 0.03:
            return jobs.release(self.ledger, job.number, died=True)
        if rng.random() < 0.03:
            skips = not member.judges and rng.random() < 0.5
            return jobs.finish(self.ledger, job.number, jobs.Failure("failed", skips=skips))
        ctx = Context()
        judged = [v.slot.key for v in job.needed() if v.slot.artifact == member.spec.judges]
        random_verdicts(rng, self.team, job.author, ctx, judged)
        returned = member.signature.outputs(random_return(rng, self.team, job.author, ctx.said))
        outputs = [(value.__artifact__, key, content.of_value(value)) for key, value in returned]
        words = verdicts.of_job(self.team.wiring, job.task.role, job, ctx.said)
        words = [replace(word, opinion=rng.random() < 0.7) for word in words]
        previous = tuple(v.ref for v in jobs.previous(job.task) if rng.random() < 0.5)
        challenges = tuple((v.ref, "wrong") for v in job.needed() if rng.random() < 0.02)
        result = jobs.Result(outputs, words, rng.choice([None, 0.3, 0.9]), previous, (), challenges)
        return jobs.finish(self.ledger, job.number, result)

    def edit(self):
        """A person does something, sensible or not."""
        rng, ledger = self.rng, self.ledger
        name = rng.choice(list(self.team.artifacts))
        slots, by = ledger.state.slots[name], rng.choice(PEOPLE)
        key = rng.choice([*slots, *slots, *KEYS]) if name in self.team.wiring.keyed else ""
        action = rng.choice(ACTIONS)
        refs = list(ledger.state.versions)
        refs += [slot.versions[-1].ref for slot in ledger.settle().holds] * 10
        refs += [row.subject for row in self.rows.values() if row.kind == "approval"] * 10
        try:
            if action == "write":
                value = content.of_value(self.team.artifacts[name](n=rng.randrange(6)))
                count, ref = len(ledger.state.versions), people.write(ledger, name, key, value, by)
                if len(ledger.state.versions) > count:
                    is_edit = bool(ledger.state.wiring.authors[name])
                    (self.edits.add if is_edit else self.edits.discard)((ref, value.sha256))
            elif action == "bar" and refs:
                self.barred.add(ledger.state.versions[ref := rng.choice(refs)].sha256)
                people.retract(ledger, ref, by, "because")
            elif action == "update":
                given = [{key: v} if key else v for key, v in random_inputs(rng, self.team)]
                signers = [run_inputs.Signer("signer")] * (rng.random() < 0.3)
                run_inputs.update(
                    ledger,
                    run_inputs.values(ledger.state.wiring, given),
                    by,
                    replace=True,
                    signers=signers,
                )
            elif action in ("deploy", "upgrade"):
                self._deploy(changed_team(rng, self.team), is_forced=action == "upgrade")
            elif action == "fork":
                self._fork(rng.randint(1, ledger.number))
            elif action == "retry":
                people.retry(ledger, by)
            elif action == "pause":
                people.pause(ledger, by, "")
            elif action == "limit":
                people.limit(ledger, {"jobs": ledger.state.meter.jobs + rng.randrange(3)}, by)
            elif action == "redo_role":
                people.redo_role(ledger, rng.choice(list(self.team.roles)), by, "")
            elif refs and action in ("approve", "reject"):
                gate = rng.choice([None, None, *self.team.people])
                getattr(decisions, action)(ledger, rng.choice(refs), by, "because", gate)
            elif refs:
                module = people if action == "retract" else decisions
                getattr(module, action)(ledger, rng.choice(refs), by, "because")
        except BlackboardError:
            assert not ledger.pending

    def _deploy(self, team, is_forced):
        self.wirings[team.stored_wiring.sha256] = team.wiring
        self.teams[team.stored_wiring.sha256] = team
        if is_forced or not deploys.problems(self.ledger.state, team):
            deploys.upgrade(self.ledger, team, "ana")
            self.team = team

    def _fork(self, at):
        parent = self.ledger
        self._begin(rechained("run", self.entries[:at]))
        self.team = self.teams[self.ledger.state.wiring_hash]
        people.fork(self.ledger, parent, self.entries, 2, "ana")
