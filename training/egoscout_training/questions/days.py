"""Invented days as timelines, so that a policy can be trained and checked with no recordings at all."""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo
from typing import Any


def _listed(text: str) -> tuple[str, ...]:
    return tuple(part.strip() for part in text.split(","))


BELONGINGS = _listed(
    """keys, wallet, passport, reading glasses, phone charger, umbrella, scarf, gloves, notebook, headphones, torch,
    tape measure, screwdriver, scissors, library card, inhaler, lunch box, water bottle, remote control, bike helmet,
    camera, train ticket, necklace, wrist watch, stapler, sunglasses, dog lead, thermos, tablet, sewing kit, hammer,
    parcel, receipt, batteries, candle, map, harmonica, pill box, hairbrush, envelope, compass, chess set, paintbrush,
    yoga mat, slippers, binoculars, calculator, padlock, trowel, postcard"""
)
_PLACES = _listed(
    """on the hall table, in the top drawer, on the bookshelf, in the backpack, under the bed, on the desk, in the car,
    on the windowsill, in the wardrobe, on the sofa, in the toolbox, on the piano, in the coat pocket, in the basket,
    under the stairs, on the workbench, in the shed, on the fridge, in the suitcase, on the armchair"""
)
_CHORES = _listed(
    """watered the ferns, fed the cat, locked the gate, emptied the bin, folded the towels, swept the porch,
    opened the window, closed the curtains, washed the windows, charged the laptop, checked the letterbox,
    boiled the kettle, sliced the bread, peeled the potatoes, wiped the mirror, fixed the lamp, read the newspaper,
    packed the picnic, unlocked the garage, cleaned the oven, filled the birdbath, wrapped the present, dried the boots,
    weighed the flour, stirred the soup, turned off the heating, turned on the radio, carried the ladder"""
)
_AIDS = _listed("blue cloth, old brush, sponge, paper towel, rag, napkin, feather duster, wet wipe")
_ASIDES = _listed(
    """I walk along the corridor., I look around the room., I sit down for a moment., I stand by the door.,
    I glance at the clock., I go upstairs., I step outside., I stretch my arms., I wait quietly., I go downstairs."""
)
_SPEAKERS = _listed("Mum, Dad, Neighbour, Cousin, Colleague, Landlord, Plumber, Aunt")
_OUTINGS = _listed(
    """concert, dentist, market, museum, wedding, lecture, barbecue, rehearsal, marathon, auction, ferry, cinema,
    workshop, festival, pharmacy, bakery, harbour, theatre, gallery, allotment"""
)
_REMARKS = (
    "Remember to bring the {thing} to the {outing}.",
    "I lost my {thing} at the {outing}.",
    "The {outing} sells a cheap {thing}.",
    "Could I borrow your {thing} for the {outing}?",
)
_SMALL_TALK = _listed("Good morning., That sounds fine., I am not sure., Thank you., See you later., It is cold out.")
_FIRST_DAY = (2025, 3, 3)
_SCENES_A_DAY = 14


def invent_days(seed: str, days: int, zone: tzinfo) -> Iterator[dict[str, Any]]:
    """The lines of a timeline. Each seed has its own household, in which things are moved about again and again."""
    chance = random.Random(seed)
    things, speakers = chance.sample(BELONGINGS, len(BELONGINGS) // 2), chance.sample(_SPEAKERS, 5)

    def lines() -> list[tuple[str, str | None]]:
        thing = chance.choice(things)
        remark = chance.choice(_REMARKS).format(thing=thing, outing=chance.choice(_OUTINGS))
        placing = f"I {chance.choice(('put', 'left', 'placed'))} the {thing} {chance.choice(_PLACES)}."
        options: list[list[tuple[str, str | None]]] = [
            [(f"I picked up the {thing}.", None), (placing, None)],
            [(f"I {chance.choice(('cleaned', 'wiped', 'dried'))} the {thing} with the {chance.choice(_AIDS)}.", None)],
            [(f"I {chance.choice(_CHORES)}.", None)],
            [(chance.choice(_ASIDES), None)],
            [(remark, chance.choice(speakers)), (chance.choice(_SMALL_TALK), chance.choice(speakers))],
        ]  # fmt: skip
        return chance.choices(options, (3, 1, 2, 3, 2))[0]

    for day in range(days):
        for scene in range(_SCENES_A_DAY):
            at = datetime(*_FIRST_DAY, 8, tzinfo=zone) + timedelta(days=day, minutes=55 * scene + chance.randrange(40))
            for text, speaker in (line for _ in range(chance.randint(2, 5)) for line in lines()):
                end = at + timedelta(seconds=chance.randint(2, 5))
                kind = "speech" if speaker else "caption"
                yield {"start": at.isoformat(), "end": end.isoformat(), "kind": kind, "text": text, "speaker": speaker}
                at = end + timedelta(seconds=chance.randint(2, 14))
