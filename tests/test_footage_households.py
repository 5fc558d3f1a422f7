from collections import Counter
from zoneinfo import ZoneInfo

import av
import pytest

from egoscout_training.households.footage import invent_clips, invent_footage

ZONE = ZoneInfo("Europe/London")


def test_a_seed_decides_the_household():
    assert invent_footage("a", 4, ZONE).questions == invent_footage("a", 4, ZONE).questions
    assert invent_clips("a", 1, ZONE)[0].start.date() != invent_clips("b", 1, ZONE)[0].start.date()


def test_a_day_brings_eight_questions_and_a_quarter_are_absent():
    household = invent_footage("a", 4, ZONE)
    kinds = Counter(question.kind for question in household.questions)
    assert household.lines == []
    assert kinds == {"colour": 8, "place": 8, "day": 4, "beside": 4, "absent": 8}


@pytest.mark.parametrize(("seed", "days"), [("a", 1), ("b", 4), ("c", 4), ("d", 30)])
def test_evidence_shows_the_answer_before_the_question_is_asked(seed, days):
    clips = {clip.span: clip for clip in invent_clips(seed, days, ZONE)}
    for question in invent_footage(seed, days, ZONE).questions:
        past = [clip for clip in clips.values() if clip.start < question.asked_at]
        named = {each for clip in clips.values() for each in clip.things if f" {each[0]} " in question.text[:-1] + " "}
        assert question.is_absent == (not named) == (not question.evidence)
        for clip in (clips[span] for span in question.evidence):
            assert clip in past
            shown = {clip.place, clip.start.date().isoformat(), *(word for each in clip.things for word in each)}
            assert question.answers[0] in shown
        if question.kind in ("place", "day"):
            meant = {each for each in named if f" {each[1]} " in question.text} or named
            assert [clip for clip in past if meant & set(clip.things)][-1].span == question.evidence[-1]


def test_films_decode_and_are_named_for_their_local_time(tmp_path):
    invent_footage("a", 1, ZONE).film(tmp_path)
    paths = sorted(tmp_path.iterdir())
    assert [path.name for path in paths] == [f"VID_{c.start:%Y%m%d_%H%M%S}.mp4" for c in invent_clips("a", 1, ZONE)]
    for path in paths:
        with av.open(str(path)) as container:
            assert not container.streams.audio
            frames = [(frame.time, frame.width, frame.height) for frame in container.decode(video=0)]
        assert frames == [(index / 2, 320, 320) for index in range(12)]
