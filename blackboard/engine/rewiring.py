"""What becomes of a run's state when it is upgraded to another wiring."""

from blackboard.engine.records import Inputs, Slot, TaskState
from blackboard.engine.state import State
from blackboard.team.wiring import Need, RoleSpec, Wiring


def carries_over(old: Wiring, new: Wiring, role: str) -> bool:
    """Whether what a role has done still counts as that role's work."""
    if role not in new.roles:
        return False
    return _shape(old, old.roles[role]) == _shape(new, new.roles[role])


def serves(stored: Wiring, code: Wiring, role: str) -> bool:
    """Whether code with one wiring can do this role's jobs in a run with another."""
    if stored is code:
        return True
    if not carries_over(stored, code, role) or stored.roles[role].needs != code.roles[role].needs:
        return False
    spec = stored.roles[role]
    artifacts = [part.artifact for part in (*spec.needs, *spec.writes)]  # type: ignore[attr-defined]
    return all(stored.schemas[name] == code.schemas[name] for name in artifacts)


def _shape(wiring: Wiring, role: RoleSpec) -> object:
    writes = {
        (out.artifact, out.many, wiring.output_key(role, out.artifact, "")) for out in role.writes
    }
    return (
        role.judges,
        role.judges_by_key,
        role.arbitrates,
        {need.artifact for need in role.each},
        writes,
    )


def rewire(state: State, wiring: Wiring) -> None:
    """Artifacts that the new wiring lacks stay in the run, to be read as data."""
    old, new = state.wiring, wiring.for_run(state.wiring, state.signers)
    for job in state.running.values():
        if not serves(old, new, job.author):
            job.superseded_by = "rewired"
    kept = {name for name in old.roles if carries_over(old, new, name)}
    for name in state.tasks.keys() - kept:
        for task in state.tasks[name].values():
            _retire(task)
            state.drop(task.children.values())
            state.retired.append(task)
    _reorder_inputs(state, old, new, kept)
    state.wiring = new
    state.tasks = {name: state.tasks[name] if name in kept else {} for name in new.roles}
    state.gaps = {name: keys for name, keys in state.gaps.items() if name in kept}
    state.revised = {task for task in state.revised if not task.retired}
    state.doubting = set()
    for name, tasks in state.tasks.items():
        for task in tasks.values():
            task.doubt = None
            task.role = new.roles[name]
            task.feedback = tuple(each for each in task.feedback if not each.is_retired)
    for artifact in new.schemas:
        for slot in state.slots.setdefault(artifact, {}).values():
            if slot.task is None:
                _adopt(state, slot)
            state.touch(slot)


def _retire(task: TaskState) -> None:
    for slot in task.slots:
        if slot.task is task:
            slot.task = None
    task.retired, task.last, task.slots = True, None, {}


def _adopt(state: State, slot: Slot) -> None:
    """Finds a slot its new author. Work by a role that is gone stays only as an input."""
    wiring = state.wiring
    fits = bool(slot.key) == (slot.artifact in wiring.keyed)
    if not fits or (wiring.authors[slot.artifact] and not slot.held):
        slot.withdrawn, slot.held = True, False
    elif slot.head and (author := wiring.author_of(slot.artifact, slot.key)):
        slot.task = state.task(*author)
        slot.task.slots[slot] = None
    elif slot.head:
        slot.held = True


def _reorder_inputs(state: State, old: Wiring, new: Wiring, kept: set[str]) -> None:
    """Lines up what each job read with its role's new needs, so that it stays settled if it can."""
    changed = {name for name in kept if old.roles[name].needs != new.roles[name].needs}
    for job in {*state.jobs, *state.finished} if changed else ():
        task = job.task
        if task and not task.retired and task.role.name in changed and (job.number or job.inputs):
            job.inputs = _lined_up(job.inputs, task.role.needs, new.roles[task.role.name].needs)


def _lined_up(inputs: Inputs, old: tuple[Need, ...], new: tuple[Need, ...]) -> Inputs:
    read = {(need.artifact, need.mode): each for need, each in zip(old, inputs, strict=False)}
    lined_up = tuple(read.get((need.artifact, need.mode), ()) for need in new)
    # What it would no longer read is still its provenance, and makes it due again.
    still_read = {version for versions in lined_up for version in versions}
    dropped = tuple(each for versions in inputs for each in versions if each not in still_read)
    return (*lined_up, dropped) if dropped else lined_up
