"""Questions by voice and spoken replies, without a browser."""

import io
import json
import os
import re
import shutil
import subprocess
import sys
import wave
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from answers import NOTE, STATE, give_fixed_answers
from scripted import Ears, ScriptedModels, write_tone, write_video
from served import client, served

from egoscout import Memory
from egoscout.cli.output import say_qr_code
from egoscout.errors import InputError
from egoscout.media.voice_note import MAX_BYTES, read_voice_note
from egoscout.models.interfaces import Utterance
from egoscout.web.address import Address
from egoscout.web.aloud import for_the_ear

needs_espeak = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not on PATH")
WHEN = "That was on Monday 4 March 2024 at 08:01."


def tone(seconds, volume=0.3, rate=48000):
    return volume * np.sin(np.arange(round(seconds * rate)) * 2 * np.pi * 440 / rate)


def recorded(samples, form="webm", codec="libopus", rate=48000, **options):
    """By default as a browser's recorder writes it, with no length."""
    content = io.BytesIO()
    with av.open(content, "w", format=form, options=options or {"live": "1"}) as out:
        stream = out.add_stream(codec, rate, layout="mono")
        frame = av.AudioFrame.from_ndarray(samples.astype(np.float32)[None], format="flt", layout="mono")
        frame.rate, frame.pts = rate, 0
        out.mux([*stream.encode(frame), *stream.encode(None)])
    return content.getvalue()


def hears(monkeypatch, *texts):
    monkeypatch.setattr(Ears, "transcribe", lambda *_, **__: [Utterance(0, 1, text) for text in texts])


@pytest.mark.parametrize(
    ("form", "codec", "options"),
    [
        ("webm", "libopus", {}),
        ("ogg", "libopus", {}),
        ("mp4", "aac", {"movflags": "frag_keyframe+empty_moov+default_base_moof"}),
        ("ipod", "aac", {}),
        ("adts", "aac", {}),
        ("mp3", "mp3", {}),
        ("wav", "pcm_s16le", {}),
    ],
)
def test_each_recorder_gives_the_same_sound(form, codec, options):
    sound = read_voice_note(recorded(tone(2), form, codec, **options))
    assert len(sound) / 16000 == pytest.approx(2, abs=0.1)
    assert np.abs(np.fft.rfft(sound, 16000)).argmax() == 440


def test_a_faint_recording_is_turned_up_and_one_of_just_the_longest_length_is_whole():
    sound = read_voice_note(recorded(tone(60, 0.003, 8000), "wav", "pcm_s16le", 8000))
    assert (len(sound) / 16000, sound.max()) == pytest.approx((60, 0.5), abs=0.02)


def test_what_cannot_be_heard_gets_one_line(memory, tmp_path, monkeypatch):
    late = np.concatenate([tone(1, rate=8000), np.zeros(65 * 8000), tone(1, rate=8000)])
    hears(monkeypatch, "...")
    for audio, reason in (
        (b"", "is empty"),
        (b"Where are my keys?\n", "not a recording"),
        (bytes(MAX_BYTES + 1), "over 40 MB"),
        (recorded(late, rate=8000), "over 60 seconds"),
        (recorded(tone(1, 0)), "is silent"),
        (recorded(tone(1)), "No words were heard"),
        (write_video(tmp_path / "mute.mp4", [("wall", 1)]), "no sound track"),
        (tmp_path / "absent.wav", "No such file"),
        (tmp_path, "Is a directory"),
        ("", "path is empty"),
    ):
        with pytest.raises(InputError, match=reason):
            memory.hear(audio)


def test_the_command_shows_what_it_heard(scout, day, tmp_path, monkeypatch):
    monkeypatch.setattr("egoscout.models.model_loader.Models", ScriptedModels)
    scout("index", "--quick", day)
    said = write_tone(tmp_path / "said.wav", 1)
    hears(monkeypatch, "Where are", "my keys?")
    status, out, _ = scout("ask", "--audio", said)
    assert status == 0 and out.startswith("Heard: Where are my keys?\nIn the bowl")

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(said.read_bytes())))
    flags = ("--json", "--at", "2024-03-04 08:00:10")
    spoken, typed = (json.loads(scout("ask", *how, *flags)[1]) for how in (["--audio", "-"], ["Where are my keys?"]))
    assert spoken.pop("heard") == "Where are my keys?"
    assert (list(spoken), spoken["text"], spoken["found"]) == (list(typed), typed["text"], False)
    assert "In the bowl" in scout("ask", "--audio", said, "--video", day / "VID_20240304_080000.mp4")[1]

    for arguments, code in (([], 2), (["Keys?", "--audio", said], 2), (["--audio", "absent.wav"], 1)):
        status, out, err = scout("ask", *arguments)
        assert (status, out, len(err.splitlines())) == (code, "", 1)


def test_what_is_spoken_keeps_every_doubt(memory, day, monkeypatch):
    give_fixed_answers(memory, day, monkeypatch)
    for question, spoken in {
        "When is the dentist?": f"Friday (moved from Thursday). {WHEN} {NOTE}",
        "Is the hob on?": f"Yes. {STATE} {WHEN} Medium confidence.",
        "What did I see?": "I am not sure of this. Keys; an apple; a frog.",
        "What colour are my keys?": "I have no answer. This looks like the moment, but I cannot make out the answer. "
        "Please look at the page.",
        "Where is the violin?": f"I have no record of that. {NOTE}",
    }.items():
        assert for_the_ear(memory.ask(question)) == spoken
    sure = replace(memory.ask("When is the dentist?"), notes=[])
    assert for_the_ear(replace(sure, text=f'Friday. Ann: "Friday. Or not." {WHEN}')) == f"Friday. {WHEN}"
    assert for_the_ear(replace(sure, text="Friday. Seems to show: a diary.")) == "Friday. Seems to show: a diary."
    long = "; ".join(["No milk"] * 100)
    assert for_the_ear(replace(sure, reply=long, text=long + ".")).endswith("No milk. There is more on the page.")


@needs_espeak
def test_the_routes_hear_and_speak(memory, monkeypatch):
    hears(monkeypatch, "Where are my keys?")
    with served(memory) as address, client(address.link) as api:

        def speech(text):
            return api.post("/api/speak", json={"text": text})

        assert api.post("/api/hear", content=recorded(tone(1))).json() == {"heard": "Where are my keys?"}
        assert api.post("/api/hear", content=b"text").status_code == 400
        assert api.post("/api/hear", content=bytes(MAX_BYTES + 1)).status_code == 413
        assert api.post("/api/hear", content=b"text", headers={"Authorization": ""}).status_code == 401
        with wave.open(io.BytesIO(speech("--version").content)) as said:
            assert 0.3 < said.getnframes() / said.getframerate() < 3
        assert speech("[[no]]").content == speech("no").content
        assert speech(" ").status_code == 400
        monkeypatch.setenv("PATH", os.devnull)
        assert (speech("No").status_code, "Install espeak-ng" in speech("No").text) == (503, True)


@pytest.mark.parametrize(
    ("host", "names", "link"),
    [
        ("127.0.0.1", [], None),
        ("127.0.0.1", ["laptop.test"], None),
        ("127.0.0.1", ["http://localhost:9000"], None),
        ("127.0.0.1", ["https://laptop.test/"], "https://laptop.test/?key=K"),
        ("0.0.0.0", [], None),
        ("0.0.0.0", ["laptop.test"], "http://laptop.test:80/?key=K"),
        ("192.0.2.1", [], "http://192.0.2.1:80/?key=K"),
    ],
)
def test_only_a_link_that_another_device_can_open_is_for_a_phone(host, names, link):
    assert Address(host, 80, "K", tuple(names)).phone_link(names) == link


@pytest.mark.parametrize("background", [0, 255])
def test_the_qr_code_decodes_on_any_terminal_and_stays_out_of_pipes(capsys, monkeypatch, background):
    link = "https://192.0.2.1:8377/?key=Zk3-x_9QpL0aVb7TnR2mYc5HdE8uWs1J"
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")
    say_qr_code(link, "Scan")
    assert capsys.readouterr().out == ""
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    say_qr_code(link, "Scan")
    grey, rows = {"16": 0, "231": 255}, []
    for line in capsys.readouterr().out.splitlines()[1:]:
        cells = re.findall(r"48;5;(\d+);38;5;(\d+)m(.)", line)
        rows.append([grey[back] for back, _, _ in cells])
        rows.append([grey[back if mark == " " else front] for back, front, mark in cells])
    screen = np.pad(np.kron(rows, np.ones((6, 6))), 60, constant_values=background).astype(np.uint8)
    assert cv2.QRCodeDetector().detectAndDecode(screen)[0] == link
    monkeypatch.setenv("COLUMNS", "30")
    say_qr_code(link, "Scan")
    assert "widen the terminal" in capsys.readouterr().out


@pytest.mark.real
@needs_espeak
def test_whisper_hears_a_question_as_a_browser_records_it(tmp_path):
    subprocess.run(["espeak-ng", "-s", "140", "-w", "said.wav", "Where did I leave my passport?"], check=True)
    said = recorded(read_voice_note(Path("said.wav").read_bytes()), rate=16000)
    with Memory.open(tmp_path / "library") as memory:
        assert re.match("where did i .* my passport", memory.hear(said).lower())
        with pytest.raises(InputError, match="No words"):
            memory.hear(recorded(np.random.default_rng(0).normal(0, 0.01, 96000)))
