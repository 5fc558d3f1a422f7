"""Fits the judges in `egoscout/spotting/weights.json`, and for `measure.py` a set without each reported wearer.

cd benchmarks; python -m things.fit ../../shared/data/kitchens WORK
"""

import argparse
import json
import pickle
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression

from egoscout.ingest.thing_search import ThingSearch
from egoscout.spotting import judge
from egoscout.spotting.judge import Judge, Judges
from egoscout.spotting.names import plain_name
from things.kitchens import REPORTED, TUNING, Kitchens, Label, labels, stranger_to

# The share of strangers' things that may be claimed in fitting. It is half of the target, to leave a margin.
FALSE_CLAIMS = 0.05
# It takes no lead for an anchor, so that nothing is learned while the leads are gathered.
DOUBTING = Judges(*[Judge({"peak": 0}, 0, 1)] * 3)


@dataclass(frozen=True)
class Trial:
    """One thing sought in one kitchen: frames by their files, and the features of each."""

    kitchen: str
    label: Label
    files: list[str]
    features: dict[str, Any]

    @property
    def is_own(self) -> bool:
        return self.kitchen == self.label.wearer


def gather(kitchens: Kitchens, wearer: str, judges: Judges, stage: str) -> list[Trial]:
    """The stage is "leads" or "frames"."""
    if (file := kitchens.work / f"{wearer}.{stage}.pickle").exists():
        return list(pickle.loads(file.read_bytes()))
    trials, features = [], dict[str, Any]()
    with kitchens.library(wearer) as memory, patch("egoscout.ingest.thing_search.fitted_judges", lambda: judges):
        sought = labels(wearer) + labels(stranger_to(wearer)) * (stage == "leads")
        memory.things.add("first", kitchens.photo(sought[0]))  # The frames are parted into regions.
        names = {each.id: Path(each.path).name for each in memory.recordings()}
        for label in sought:
            memory.things.add(name := f"{label.wearer} {label.name}", kitchens.photo(label), wait=False)
            thing = memory.library.things.named(plain_name(name))
            assert thing
            made = ThingSearch(memory.library, memory.models, memory.settings).spotter(thing)
            assert made
            spotter, study = made
            if stage == "leads":
                frames = [lead.frame for lead in spotter.leads]
                features = {key: [lead.features[key] for lead in spotter.leads] for key in spotter.leads[0].features}
            elif spotter.matcher:
                frames, features = list(range(len(study.places))), {"peak": study.peaks(spotter.matcher.heat(study))}
            else:
                continue
            trials.append(Trial(wearer, label, [names[study.places[frame][0]] for frame in frames], features))
    file.write_bytes(pickle.dumps(trials))
    return trials


def logistic(names: Sequence[str], rows: Sequence[Sequence[float]], truths: Sequence[bool]) -> Judge:
    model = LogisticRegression(C=1000, max_iter=1000).fit(rows, truths)
    weights = {name: round(float(weight), 3) for name, weight in zip(names, model.coef_[0], strict=True)}
    return Judge(weights, round(float(model.intercept_[0]), 3), 0)


def fit_leads(trials: Sequence[Trial], names: Sequence[str]) -> Judge:
    cases = [
        ([trial.features[name][index] for name in names], trial.is_own and file in trial.label.clear)
        for trial in trials
        for index, file in enumerate(trial.files)
        if not (trial.is_own and file in trial.label.glimpsed)
    ]
    fitted = logistic(names, *zip(*cases, strict=True))
    strangers = [fitted.chance(trial.features).max() for trial in trials if not trial.is_own]
    return replace(fitted, least=round(float(np.quantile(strangers, 1 - FALSE_CLAIMS)), 3))


def fit_sightings(trials: Sequence[Trial]) -> Judge:
    """Labels are of clips, so each clip's best frame stands for it."""
    cases = [
        ([trial.features["peak"][np.array(trial.files) == file].max()], file in trial.label.clear)
        for trial in trials
        for file in sorted(set(trial.files) - {trial.label.example.file, *trial.label.glimpsed})
    ]
    fitted = logistic(["peak"], *zip(*cases, strict=True))

    def right(least: float) -> int:
        claimed = (np.array(trial.files)[fitted.chance(trial.features) >= least].tolist() for trial in trials)
        return sum(trial.label.is_last(max(files, default="")) for trial, files in zip(trials, claimed, strict=True))

    bars = np.arange(0.05, 0.96, 0.025)
    # Smoothed, so that no single thing sets it.
    smooth = np.convolve([right(bar) for bar in bars], np.hanning(11), "same")
    return replace(fitted, least=round(float(bars[smooth.argmax()]), 3))


def fit(leads: Sequence[Trial], frames: Sequence[Trial], keep: Callable[[Trial], bool]) -> Judges:
    leads, frames = list(filter(keep, leads)), list(filter(keep, frames))
    return Judges(
        look=fit_leads(leads, ["peak", "likeness", "colour"]),
        glance=fit_leads(leads, ["peak"]),
        sighting=fit_sightings(frames) if frames else DOUBTING.sighting,
    )


def write(judges: Judges, file: Path) -> None:
    file.write_text(json.dumps(asdict(judges), indent=2) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path, help="Delete its .pickle files after changing the method.")
    arguments = parser.parse_args()
    kitchens = Kitchens(arguments.data.resolve(), arguments.work)
    leads = [trial for wearer in TUNING + REPORTED for trial in gather(kitchens, wearer, DOUBTING, "leads")]

    def without(wearer: str) -> Callable[[Trial], bool]:
        return lambda trial: wearer not in (trial.kitchen, trial.label.wearer)

    frames = [
        trial
        for wearer in TUNING + REPORTED
        for trial in gather(kitchens, wearer, fit(leads, [], without(wearer)), "frames")
    ]
    for wearer in TUNING + REPORTED:
        write(fit(leads, frames, without(wearer)), kitchens.work / f"{wearer}.weights.json")
    write(fit(leads, frames, lambda _: True), Path(judge.__file__).with_name("weights.json"))


if __name__ == "__main__":
    main()
