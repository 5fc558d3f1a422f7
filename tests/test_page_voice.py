"""Asking by voice, in Chromium with its fake microphone."""

import shutil
import wave
from pathlib import Path

import numpy as np
import pytest
from answers import give_fixed_answers
from browsers import AXE_CORE, CHROMIUM, LAPTOP, PHONE, ask, button
from playwright.sync_api import expect, sync_playwright
from scripted import Ears, write_tone

from egoscout.models.interfaces import Utterance

pytest_plugins = ["browsers"]

QUESTION = "Is the hob on?"
NOTE_TRACKS = """() => {
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    window.tracks = [];
    navigator.mediaDevices.getUserMedia = async (wanted) => {
        const stream = await open(wanted);
        tracks.push(...stream.getTracks());
        return stream;
    };
}"""
FAIL_TO_OPEN = "(name) => { navigator.mediaDevices.getUserMedia = () => Promise.reject(new DOMException('', name)); }"
GIVE_VOICES = """(voices) => {
    window.said = [];
    window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text; } };
    speechSynthesis.getVoices = () => voices;
    speechSynthesis.speak = ({ text, voice }) => text && said.push([voice.name, text]);
}"""
CLOUD = {"name": "cloud", "lang": "en-US", "localService": False, "default": True}
LOCAL = {"name": "local", "lang": "en-GB", "localService": True}


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Its microphone gives a second of a wavering voice, and then nothing. A page that is not allowed it is refused."""
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH or in CHROMIUM")
    file, time = tmp_path_factory.mktemp("microphone") / "said.wav", np.arange(48000) / 48000
    voice = sum(np.sin(n * (900 * time + 12 * np.sin(20 * time))) / n for n in range(1, 9))
    with wave.open(str(file), "w") as out:
        out.setparams((1, 2, 48000, 0, "NONE", ""))
        out.writeframes((8000 * np.pad(voice, (14400, 480000))).astype("<i2").tobytes())
    flags = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={file}",
        "--deny-permission-prompts",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def heard(memory, day, monkeypatch):
    """The seconds of each sound that reaches the speech model."""
    lengths = []

    def transcribe(_, samples, **__):
        lengths.append(len(samples) / 16000)
        return [Utterance(0, 1, QUESTION)]

    give_fixed_answers(memory, day, monkeypatch)
    monkeypatch.setattr(Ears, "transcribe", transcribe)
    return lengths


def check_with_axe(page):
    if AXE_CORE:
        page.evaluate(Path(AXE_CORE).read_text(encoding="utf-8"))
        violations = page.evaluate("axe.run('.composer', {preload: false})")["violations"]
        assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == []


def test_one_tap_asks_after_a_pause_and_lets_the_microphone_go(visit, heard):
    page = visit(**LAPTOP, permissions=["microphone"])
    page.evaluate(NOTE_TRACKS)
    expect(page.get_by_label("Question", exact=True)).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".reply")).to_have_text("Yes")
    expect(page.locator(".hearing")).to_contain_text(f"Heard: {QUESTION}")
    assert 1 < heard[0] < 8
    check_with_axe(page)
    button(page, "Correct it").click()
    expect(page.get_by_label("Follow-up question")).to_have_value(QUESTION)

    for leave in (lambda: page.keyboard.press("Escape"), page.get_by_role("link", name="Library").click):
        button(page, "Ask by voice").click()
        expect(button(page, "Stop listening")).to_be_visible()
        leave()
        expect(page.locator(".hearing")).to_be_empty()
    assert (page.evaluate("tracks.map((track) => track.readyState)"), len(heard)) == (["ended"] * 3, 1)


def test_a_second_tap_asks_at_once(visit, heard):
    page = visit(**PHONE, permissions=["microphone"], color_scheme="dark")
    # With no levels, it cannot stop by itself.
    page.evaluate("Object.defineProperty(AudioContext.prototype, 'state', {value: 'suspended'}) && null")
    button(page, "Ask by voice").tap()
    expect(page.locator(".hearing")).to_contain_text("Listening")
    check_with_axe(page)
    page.wait_for_timeout(1000)
    button(page, "Stop listening").tap()
    expect(page.locator(".question")).to_have_text(QUESTION)


def test_a_pause_is_told_from_a_breath_and_from_a_noisy_room(visit):
    page = visit()

    def is_over(*stretches):
        levels = [level for level, seconds in stretches for _ in range(round(seconds * 20))]
        return page.evaluate("async (levels) => (await import('/static/js/pause.js')).isOver(levels)", levels)

    for room in (0, 0.001, 0.03):
        assert is_over((0, 0.5), (room, 0.5), (0.2, 2), (room, 1.6))
        assert is_over((0.2, 2), (room, 1.6))
        assert not is_over((room, 0.5), (0.2, 2), (room, 1))
        assert not is_over((0, 0.5), (room, 1), (0.5, 0.1), (room, 4))
        assert is_over((room, 10))


def test_without_a_microphone_it_says_why_and_takes_a_recording(visit, heard, tmp_path):
    page = visit(**PHONE)
    button(page, "Ask by voice").tap()
    expect(page.get_by_role("alert")).to_contain_text("The microphone is not allowed")
    check_with_axe(page)
    for name, words in (("NotFoundError", "No microphone was found"), ("NotReadableError", "is busy")):
        page.evaluate(FAIL_TO_OPEN, name)
        button(page, "Ask by voice").click()
        expect(page.get_by_role("alert")).to_contain_text(words)
    with page.expect_file_chooser() as chooser:
        button(page, "Use a recording instead").tap()
    chooser.value.set_files(__file__)
    expect(page.get_by_role("alert")).to_contain_text("not a recording")

    page.evaluate(
        "delete Navigator.prototype.mediaDevices; Object.defineProperty(window, 'isSecureContext', {value: 0}); 0"
    )
    with page.expect_file_chooser() as chooser:
        button(page, "Ask by voice").tap()
    expect(page.locator(".composer .notice")).to_contain_text("plain HTTP")
    chooser.value.set_files(write_tone(tmp_path / "said.wav", 1))
    expect(page.locator(".reply")).to_have_text("Yes")


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not on PATH")
def test_replies_are_spoken_only_when_wanted_and_never_by_a_cloud_voice(visit, heard, monkeypatch):
    page = visit()
    page.evaluate(GIVE_VOICES, [CLOUD, LOCAL])
    expect(ask(page, QUESTION).locator(".reply")).to_be_visible()
    page.get_by_label("Speak replies").check()
    expect(ask(page, "What colour are my keys?").locator(".reply")).to_be_visible()
    said = page.evaluate("said")
    assert [(voice, text.partition(".")[0]) for voice, text in said] == [
        ("local", "Replies will be spoken"),
        ("local", "I have no answer"),
    ]

    page.reload()
    expect(page.get_by_label("Speak replies")).to_be_checked()
    page.evaluate(GIVE_VOICES, [CLOUD])
    page.evaluate("""() => {
        const play = Audio.prototype.play;
        window.played = new Promise((tell) => (Audio.prototype.play = function () {
            return play.call(this).then(() => tell(this.duration));
        }));
    }""")
    ask(page, "Where is the violin?")
    assert 1 < page.evaluate("Promise.race([played, new Promise((tell) => setTimeout(tell, 30000, 0))])") < 10
    monkeypatch.setattr("egoscout.media.voice.shutil.which", lambda _: None)
    ask(page, QUESTION)
    expect(page.get_by_role("alert")).to_contain_text("Install espeak-ng")
    assert page.evaluate("said") == []
