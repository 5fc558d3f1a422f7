"""Measures the search for things through `Memory`, each wearer with the weights that `fit.py` fitted without them.

cd benchmarks; python -m things.measure ../../shared/data/kitchens WORK [--tuning] [--ways crop stranger ...]
"""

import argparse
import json
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

from egoscout import Memory
from egoscout.evaluation.report import wilson
from egoscout.ingest.thing_search import ThingSearch
from egoscout.media.video import frames_at
from egoscout.spotting.judge import Judges
from egoscout.spotting.names import plain_name
from egoscout.spotting.regions import regions_of
from egoscout.spotting.scenes import Scenes
from things.kitchens import REPORTED, TUNING, Kitchens, Label, labels, stranger_to

WIDENING = 2.5
Result = dict[str, Any]


def outcome(memory: Memory, name: str, label: Label) -> Result:
    files = [Path(each.path).name for each in memory.things.where(name, limit=1000)]
    others = set(files) - {label.example.file}
    return {
        "last sighting is right": bool(files) and label.is_last(files[0]),
        "last sighting is of the thing": bool(files) and files[0] in label.clear + label.glimpsed,
        "no sighting": not files,
        "sightings that are of the thing": [file in label.clear + label.glimpsed for file in sorted(others)],
        "clear clips that are found": [file in others for file in label.clear if file != label.example.file],
    }


def box_lies_on_it(kitchens: Kitchens, memory: Memory, label: Label) -> list[bool]:
    """On the labelled frame of its last clip, which the index may not have sampled. Empty if not claimed there."""
    thing = memory.library.things.named(plain_name(label.name))
    made = ThingSearch(memory.library, memory.models, memory.settings).spotter(thing) if thing else None
    assert made
    (frame,) = frames_at(kitchens.folder(label.wearer) / label.last.file, [label.last.offset], longest_side=512)
    scenes = Scenes.of({(0, 0.0): regions_of(frame.picture, memory.models.things)}, made[0].background)
    left, top, right, bottom = label.last.box
    centres = [((spot.box[0] + spot.box[2]) / 2, (spot.box[1] + spot.box[3]) / 2) for spot in made[0].spots(scenes)]
    return [left <= across <= right and top <= down <= bottom for across, down in centres]


def from_a_crop(kitchens: Kitchens, memory: Memory, label: Label) -> Result:
    memory.things.add(label.name, kitchens.photo(label))
    return outcome(memory, label.name, label) | {"boxes centred on the thing": box_lies_on_it(kitchens, memory, label)}


def from_a_box(kitchens: Kitchens, memory: Memory, label: Label) -> Result:
    key = next(each.id for each in memory.recordings() if Path(each.path).name == label.example.file)
    memory.things.add_from_frame(name := f"boxed {label.name}", key, label.example.offset, label.example.box)
    return outcome(memory, name, label)


def from_a_photo(kitchens: Kitchens, memory: Memory, label: Label) -> Result:
    """A stand-in for one: the thing with its surroundings, from a clip that the library lacks."""
    with tempfile.TemporaryDirectory() as folder, Memory(memory.backup(folder), memory.settings, memory.models) as copy:
        copy.forget(recordings=[kitchens.folder(label.wearer) / label.example.file])
        copy.things.add(label.name, kitchens.photo(label, WIDENING))
        return outcome(copy, label.name, label)


def corrected(kitchens: Kitchens, memory: Memory, label: Label) -> Result:
    """From a crop, with "not this" while the last sighting is of something else, up to three times."""
    last = memory.things.add(name := f"corrected {label.name}", kitchens.photo(label)).last_seen
    for _ in range(3):
        if last and Path(last.path).name not in label.clear + label.glimpsed:
            last = memory.things.not_this(name, last.recording_id, last.offset).last_seen
    return outcome(memory, name, label)


def of_a_stranger(kitchens: Kitchens, memory: Memory, label: Label) -> Result:
    return {"none is claimed": not memory.things.add(f"their {label.name}", kitchens.photo(label)).last_seen}


def by_photo_search(kitchens: Kitchens, memory: Memory, label: Label) -> Result:
    """Each way to read a last sighting from its ranking. Only the best is shown."""
    readings = {"always the last clip": label.is_last(Path(memory.recordings()[-1].path).name)}
    for widening in (1, WIDENING):
        found = memory.search_by_photo(kitchens.photo(label, widening), limit=100)
        chosen = {f"the best {count}": found[:count] for count in (1, 2, 3, 5, 10, 15, 20, 30)}
        for margin in (0.01, 0.02, 0.03, 0.05, 0.08):
            chosen[f"those within {margin}"] = [each for each in found if each.score >= found[0].score - margin]
        for reading, moments in chosen.items():
            latest = max(Path(each.path).name for each in moments)
            readings[f"reading: crop widened {widening} times, latest of {reading}"] = label.is_last(latest)
    return readings


WAYS: dict[str, Callable[[Kitchens, Memory, Label], Result]] = {
    "crop": from_a_crop,
    "stranger": of_a_stranger,
    "baseline": by_photo_search,
    "box": from_a_box,
    "photo": from_a_photo,
    "corrected": corrected,
}


def measured(kitchens: Kitchens, wearer: str, way: str) -> list[Result]:
    if not (file := kitchens.work / f"{wearer}.{way}.results.json").exists():
        judges = Judges.parsed((kitchens.work / f"{wearer}.weights.json").read_bytes())
        with patch("egoscout.ingest.thing_search.fitted_judges", lambda: judges), kitchens.library(wearer) as memory:
            sought = labels(stranger_to(wearer) if way == "stranger" else wearer)
            file.write_text(json.dumps([WAYS[way](kitchens, memory, label) for label in sought]), encoding="utf-8")
    return list(json.loads(file.read_bytes()))


def report(way: str, results: Sequence[Result]) -> None:
    pooled = {
        name: [one for each in results for one in (each[name] if isinstance(each[name], list) else [each[name]])]
        for name in results[0]
    }
    readings = sorted((name for name in pooled if name.startswith("reading")), key=lambda name: -sum(pooled[name]))
    for name, values in pooled.items():
        if values and name not in readings[1:]:
            low, high = wilson(share := sum(values) / len(values), len(values))
            print(f"{way}: {name}: {sum(values)} of {len(values)}, {share:.0%} ({low:.0%} to {high:.0%})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path, help="That of fit.py. Delete its *.results.json to measure again.")
    parser.add_argument("--tuning", action="store_true", help="The wearers on whom the method was chosen.")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    arguments = parser.parse_args()
    kitchens = Kitchens(arguments.data.resolve(), arguments.work)
    for way in arguments.ways:
        wearers = TUNING if arguments.tuning else REPORTED
        report(way, [result for wearer in wearers for result in measured(kitchens, wearer, way)])


if __name__ == "__main__":
    main()
