"""Who spoke and what they said: voices and their names, the transcript, and the owner's corrections."""

from typing import Annotated

from pydantic import Field

from egoscout.memory import Memory, TranscriptLine
from egoscout.people.directory import Person, Sample, Voice
from egoscout.web.shapes import Correction, ListedPerson, ListedVoice, PlayableSample, ToName

VOICES, LINES, MOST_LINES = 50, 1000, 10_000


def people(memory: Memory) -> list[ListedPerson]:
    """Those whom the owner has named, the owner first, each with a sample of their latest voice."""
    listed = []
    for person in memory.people.named():
        latest = memory.people.voices(limit=1, name=person.name)
        listed.append(ListedPerson(**vars(person), sample=_playable(memory, latest[0].sample) if latest else None))
    return listed


def voices(
    memory: Memory, name: str | None = None, since: str | None = None, before: str | None = None, limit: int = VOICES
) -> list[ListedVoice]:
    """Each speaker of each recording, latest first. `name` keeps to one person's, and "someone" to the unnamed."""
    return [_listed(memory, voice) for voice in memory.people.voices(since, before, limit, name)]


def name_voice(memory: Memory, asked: ToName) -> Person | None:
    """Names a voice and all that sound like it, or renames a person. The reply is null for "someone"."""
    return memory.people.name(asked.label, asked.name, wait=False)


def forget_person(memory: Memory, name: str) -> None:
    """Erases a person's name and voiceprint for good. What they said stays, as someone's."""
    memory.people.forget(name, wait=False)


def transcript(
    memory: Memory,
    since: str | None = None,
    before: str | None = None,
    speaker: str | None = None,
    limit: Annotated[int, Field(ge=1, le=MOST_LINES)] = LINES,
) -> list[TranscriptLine]:
    """The first `limit` lines of speech, in order. `speaker` keeps to one name, or to one voice's label."""
    return memory.transcript(since, before, speaker, limit=limit)


def correct(memory: Memory, asked: Correction) -> TranscriptLine | None:
    """Corrects one line of speech, also for when it is indexed again. The reply is null if the line is removed."""
    return memory.correct(asked.id, asked.text, speaker=asked.speaker)


def _listed(memory: Memory, voice: Voice) -> ListedVoice:
    return ListedVoice(voice.label, voice.name, voice.is_confirmed, voice.seconds, _playable(memory, voice.sample))


def _playable(memory: Memory, sample: Sample) -> PlayableSample:
    recording = memory.playback(sample.recording_id)
    has_sound = recording.kind in ("video", "audio") and sample.seconds > 0
    return PlayableSample(**vars(sample), has_sound=has_sound, offline=recording.offline)
