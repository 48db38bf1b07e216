"""Checks a bundle with the standard library alone, as docs/architecture.md describes it.

    python verify_bundle.py BUNDLE.zip

It prints the head of each ledger, to compare with a seal.
"""

import hashlib
import json
import sys
import zipfile

FIELDS = ("wiring", "content", "reason", "error", "traceback", "prompt", "reply", "question")
FIELDS += ("schema", "answer", "note", "text", "arguments", "result", "searches", "marker")
LISTS = ("outputs", "verdicts", "challenges", "files", "members", "origins")
LISTS += ("parents", "inputs", "results")


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def require(condition, message):
    if not condition:
        sys.exit(f"FAILED: {message}")


def named_in(part):
    listed = (each for name in LISTS for each in part.get(name, []))
    inner = (named_in(each) for each in listed if isinstance(each, dict))  # some `inputs` are refs
    return {part[field] for field in FIELDS if field in part}.union(*inner)


def place_of(reference):
    return reference["run"], reference["entries"], reference["head"]


def verify(bundle, place, listed, hashes, copies):
    previous, named, linked, erased = listed["id"].encode(), set(), set(), set()
    relatives = set()
    entries = [json.loads(line) for line in bundle.read(f"ledgers/{place}.jsonl").splitlines()]
    for number, entry in enumerate(entries, 1):
        where = f"entry {number} of {listed['id']}"
        require(entry["number"] == number, f"{where} is missing")
        require(entry["hash"] == sha256(previous + entry["body"].encode()), f"{where} is altered")
        previous = bytes.fromhex(entry["hash"])
        hashes.add((listed["id"], number, entry["hash"]))
        for event in json.loads(entry["body"])["events"]:
            named |= named_in(event)
            origins = (each for each in event.get("origins", []) if each["kind"] == "copy")
            copies.update(map(place_of, origins))
            relatives.update(map(place_of, event.get("parents", [])))
            if event["event"] == "child_progressed":
                relatives.add(place_of(event))
            elif event["event"] == "forked":  # the relatives so far are another run's
                relatives.clear()
            erased |= set(event["links"] if event["event"] == "erased" else [])
        links = bytes.fromhex(entry["links"])
        for link in (links[start : start + 48] for start in range(0, len(links), 48)):
            linked.add(sha256(link))
            content = link[16:].hex()
            require(sha256(bundle.read(f"content/{content}")) == content, f"{where}: bad content")
    copies.update(relatives)
    require(linked == named - erased, f"{listed['id']} lacks content, or has some too much")
    ends = len(entries), previous.hex()
    require(ends == (listed["entries"], listed["head"]), f"{listed['id']} is cut short")
    print(listed["id"], *ends)


if __name__ == "__main__":
    with zipfile.ZipFile(sys.argv[1]) as bundle:
        manifest = json.loads(bundle.read("manifest.json"))
        require(manifest["format"] in (1, 2), "this script knows only formats 1 and 2")
        hashes, copies = set(), set()
        for place, listed in enumerate(manifest["ledgers"], 1):
            verify(bundle, place, listed, hashes, copies)
        require(copies <= hashes, "a run that another refers to is missing or altered")
