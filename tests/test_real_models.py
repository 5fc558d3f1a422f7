"""Every back end on a real model. The first run prepares them, which also runs each converter and its checks."""

import json
import subprocess
import sys
import wave

import numpy as np
import pytest
from conftest import MODEL_CACHE
from PIL import Image, ImageDraw, ImageFont

from egoscout import Memory, ask_video
from egoscout.agent import turns
from egoscout.config import ModelSettings, Settings
from egoscout.errors import ContextFullError
from egoscout.media.audio import read_sound
from egoscout.media.sample import QUESTION, SCENE_SECONDS, build_sample
from egoscout.models.interfaces import Message
from egoscout.models.model_loader import Models
from egoscout.time import Span

pytestmark = pytest.mark.real

SMALL_POLICY = "HuggingFaceTB/SmolLM2-135M-Instruct"
SETTINGS = Settings(timezone="UTC", models=ModelSettings(cache=MODEL_CACHE, policy=SMALL_POLICY))


@pytest.fixture(scope="module")
def models():
    return Models(SETTINGS)


@pytest.fixture(scope="module")
def sample(tmp_path_factory, models):
    folder = tmp_path_factory.mktemp("sample")
    with Memory(folder / "library", SETTINGS, models) as memory:
        memory.index(build_sample(folder / "videos"))
        yield memory


def card(text, colour):
    picture = Image.new("RGB", (512, 384), colour)
    ImageDraw.Draw(picture).text((70, 130), text, fill="white", font=ImageFont.load_default(100))
    return np.asarray(picture)


def test_text_models_know_a_paraphrase(models):
    question, passages = "Where is my bicycle?", ["The soup needs salt.", "I locked the bike outside the library."]
    vectors = models.text.embed_texts([question, *passages])
    assert vectors[0] @ vectors[2] > vectors[0] @ vectors[1] + 0.2
    assert models.reranker.relevance(question, passages).argmax() == 1


def test_the_image_embedder_matches_pictures_to_words(models):
    pictures = models.image.embed_pictures([card("EXIT", "green"), card("SALE", "red")])
    texts = models.image.embed_texts(["a green exit sign", "a red sale sign"])
    assert (pictures @ texts.T).argmax(axis=1).tolist() == [0, 1]


def test_a_glance_is_close_to_a_full_look_and_depends_on_no_other_picture(models):
    if not models.image.can_glance:
        pytest.skip("the image model was prepared by an earlier release: run 'scout models prepare'")
    cards = [card("EXIT", "green"), card("SALE", "red"), card("OPEN", "navy")]
    glances = models.image.glance_at(cards)
    assert 0.95 < (glances * models.image.embed_pictures(cards)).sum(axis=1).min() < 0.9999
    assert np.array_equal(glances[1:2], models.image.glance_at(cards[1:2]))


def test_the_vision_model_reads_and_remembers_each_picture(models):
    def weights(colour):
        return models.vision.weigh([card("EXIT", colour)], "What colour is the background?", ["Green", "Red"])

    green, red, green_again = weights("green"), weights("red"), weights("green")
    assert (np.argmax(green), np.argmax(red)) == (0, 1)
    assert green_again == pytest.approx(green, abs=0.05)
    assert "exit" in models.vision.look([card("EXIT", "red")], "What word is written here?", 12).lower()


def test_writing_is_read(models):
    assert models.signs.read(card("Gate 42", "navy")) == ["Gate 42"]


def test_speech_is_heard_at_its_time_and_silence_is_silent(models, tmp_path):
    subprocess.run(
        ["espeak-ng", "-s", "140", "-w", tmp_path / "said.wav", "The passport is in the kitchen."], check=True
    )
    silence = np.zeros(40 * 16000, np.float32)
    heard = models.speech.transcribe(np.concatenate([silence, read_sound(tmp_path / "said.wav", 0, 5)]))
    assert "kitchen" in heard[0].text.lower()
    assert heard[0].start == pytest.approx(40, abs=1.5)
    assert models.speech.transcribe(silence) == []


def test_noise_gives_no_words_even_if_it_is_taken_for_a_voice(models, monkeypatch):
    monkeypatch.setattr("egoscout.models.whisper.voiced", lambda _: [Span(0, 2)])
    assert models.speech.transcribe(np.random.default_rng(0).normal(0, 0.05, 32000).astype(np.float32)) == []


def test_quiet_speech_keeps_its_denial(models, tmp_path):
    subprocess.run(["espeak-ng", "-s", "140", "-w", tmp_path / "said.wav", "I did not lock the door."], check=True)
    (line,) = models.speech.transcribe(read_sound(tmp_path / "said.wav", 0, 4) / 100)
    assert [word.confidence > 0.5 for word in line.words if word.text == " not"] == [True]


def test_two_voices_are_told_apart_and_a_name_reaches_another_recording(models, tmp_path):
    def record(name, *turns):
        sounds = []
        for voice, text in turns:
            subprocess.run(["espeak-ng", "-v", voice, "-s", "140", "-w", tmp_path / "turn.wav", text], check=True)
            sounds.append(read_sound(tmp_path / "turn.wav", 0, 6))
        with wave.open(str(tmp_path / name), "w") as out:
            out.setparams((1, 2, 16000, 0, "NONE", ""))
            out.writeframes((np.concatenate(sounds) * 30000).astype("<i2").tobytes())
        return tmp_path / name

    man, woman = "en+m3", "en+f4"
    with Memory(tmp_path / "library", SETTINGS, models) as memory:
        first = (man, "Good morning. I would like to talk about the garden today.")
        memory.index(
            record("20240304_080000.wav", first, (woman, "The flowers are very beautiful at this time of the year."))
        )
        memory.people.name(memory.transcript()[-1].voice, "Anna")
        second = (woman, "I think that we should go to the market in the afternoon.")
        memory.index(
            record("20240305_080000.wav", second, (man, "That is a good idea, because we need to buy some bread."))
        )
        is_hers = {(line.start.day, line.offset > 5.5): line.speaker == "Anna" for line in memory.transcript()}
    assert is_hers == {(4, False): False, (4, True): True, (5, False): True, (5, True): False}


def test_the_grammar_binds_a_real_model(models):
    call = turns.Call("video_seg", {"moment": "#1"})
    turn = turns.parse(models.policy.generate([Message("user", "Write a poem.")], 200, turns.grammar([call], [])))
    assert turn.calls == (call,) or turn.calls[0].name == "rag"
    with pytest.raises(ContextFullError):
        models.policy.generate([Message("user", "word " * 4000)], 10)


def test_the_sample_is_answered_and_an_absent_thing_declined(sample):
    answer = sample.ask(QUESTION)
    assert "blue bowl" in answer.reply
    assert answer.evidence[0].path.endswith("173000.mp4")
    assert answer.evidence[0].offset >= SCENE_SECONDS
    assert sample.ask("What colour was the apple?", choices=["Blue", "Red", "Black"]).choice == "B"
    assert not sample.ask("Where did I park the motorbike?").found


def test_a_video_is_answered_without_an_index(sample, models):
    video = sample.search("stop sign")[0].path
    answer = ask_video(video, "What word was on the red sign?", settings=SETTINGS, models=models)
    assert answer.outcome == "shown"
    assert "stop" in answer.evidence[0].text.lower()
    assert answer.looks == 0


def test_a_gguf_policy_drives_the_loop(sample):
    answer = sample.ask(QUESTION, policy="model")
    assert answer.steps[0].tool == "rag"
    assert all(step.tool != "none" for step in answer.steps)
    assert answer.evidence or answer.candidates


def test_asking_loads_no_torch_and_opens_no_connection(sample):
    program = f"""
import json, sys
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and sys.exit(event))
from egoscout import Memory
with Memory.open({str(sample.library.folder)!r}) as memory:
    print(json.dumps([memory.ask({QUESTION!r}).found, sorted({{"torch", "transformers"}} & set(sys.modules))]))
"""
    assert json.loads(subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout) == [
        True,
        [],
    ]
