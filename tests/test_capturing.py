"""Getting footage in: importing a card, and recording a stream."""

import os
import shutil
import socket
import subprocess
import sys
import threading
from datetime import timezone
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import av
import pytest
import rtsp
from scripted import thing_in, write_video
from test_watching import until

from egoscout.errors import InputError
from egoscout.ingest import cards, recorder
from egoscout.ingest.cards import import_card
from egoscout.ingest.recorder import Recorder, Source
from egoscout.media.probe import probe


@pytest.fixture
def card(tmp_path):
    (folder := tmp_path / "card" / "DCIM").mkdir(parents=True)
    for name in ("A.MP4", "B.MP4", "B.LRV", "._A.MP4"):
        (folder / name).write_text(name * 1000)
        os.utime(folder / name, (1e9, 1e9))
    return folder.parent


def listing(folder):
    return sorted(
        str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"
    )


def test_a_card_is_copied_with_its_times_and_nothing_is_overwritten(card, tmp_path):
    assert len(import_card(card, home := tmp_path / "footage").copied) == 3
    assert (home / "DCIM/A.MP4").stat().st_mtime == 1e9
    (card / "DCIM/A.MP4").write_text("C.MP4" * 1000)
    os.utime(card / "DCIM/A.MP4", (1e9, 1e9))
    assert [len(import_card(card, home).copied) for _ in range(2)] == [1, 0]
    assert listing(home) == ["DCIM/A.MP4", "DCIM/B.LRV", "DCIM/B.MP4", "again-2/DCIM/A.MP4"]
    assert (home / "DCIM/A.MP4").read_text() == "A.MP4" * 1000


def test_a_card_pulled_in_mid_copy_leaves_only_whole_files(card, tmp_path, monkeypatch):
    blocks = cards._blocks

    def pull(path):
        yield from blocks(path)
        if path.name == "B.LRV":
            card.rename(tmp_path / "pocket")

    with monkeypatch.context() as patch, pytest.raises(InputError, match="taken out after 1 files"):
        patch.setattr(cards, "_blocks", pull)
        import_card(card, tmp_path / "footage")
    assert listing(tmp_path / "footage") == ["DCIM/A.MP4"]
    report = import_card((tmp_path / "pocket").rename(card), tmp_path / "footage")
    assert (len(report.present), len(report.copied)) == (1, 2)


def test_a_copy_that_reads_back_wrong_is_not_kept(card, tmp_path, monkeypatch):
    monkeypatch.setattr(cards, "sync", lambda path: path.is_file() and path.write_text("x" * 5000))
    assert len(import_card(card, tmp_path / "footage").failed) == 3
    assert listing(tmp_path / "footage") == []


@pytest.fixture
def stream(tmp_path):
    return write_video(tmp_path / "a.h264", [("apple", 4), ("frog", 4)], keyframe_every=5, options={"bf": "0"})


def things(path):
    with av.open(str(path)) as container:
        return [thing_in(frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def test_a_stream_becomes_dated_segments_and_is_reconnected(stream, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(recorder, "RETRY_SECONDS", 0)
    with rtsp.camera(stream) as address:
        source = Source.named(address.replace("//", "//ann:secret@"))
        segments = list(islice(Recorder(source, tmp_path / "in", timezone.utc, "door", 4).segments(60), 4))
    assert [set(things(path)) for path in segments] == [{"apple"}, {"frog"}] * 2
    assert [len(things(path)) for path in segments] == [20] * 4
    first, second = (probe(path, timezone.utc) for path in segments[:2])
    assert (second.start - first.start, first.time_source, first.camera) == (pytest.approx(4, abs=0.01), "tag", "door")
    assert "127.0.0.1" in caplog.text and "secret" not in caplog.text


def test_what_was_recorded_before_a_kill_is_recovered(stream, tmp_path):
    with rtsp.camera(stream, stall=60) as address:
        with subprocess.Popen([sys.executable, "-m", "egoscout", "record", address, tmp_path / "in"]) as killed:
            try:
                until(
                    lambda: any(
                        path.stat().st_size > stream.stat().st_size * 0.9 for path in tmp_path.glob("in/.*.part")
                    )
                )
            finally:
                killed.kill()
        assert list(tmp_path.glob("in/*.mkv")) == []
        recovered = next(Recorder(Source.named(address), tmp_path / "in", timezone.utc).segments(0))
    assert things(recovered).count("apple") == 20
    assert probe(recovered, timezone.utc).duration > 6


def test_a_webcams_jpeg_frames_are_encoded(tmp_path):
    video = write_video(tmp_path / "a.mkv", [("keys", 4)], codec="mjpeg", options={"strict": "-1"})
    with socket.create_server(("127.0.0.1", 0)) as server:

        def send():
            with server.accept()[0] as connection:
                connection.sendall(video.read_bytes())

        threading.Thread(target=send, daemon=True).start()
        source = Source.named(f"tcp://127.0.0.1:{server.getsockname()[1]}")
        segment = next(Recorder(source, tmp_path / "in", timezone.utc, segment_seconds=2).segments(30))
    with av.open(str(segment)) as container:
        assert container.streams.video[0].codec_context.name == "h264"
    assert things(segment) == ["keys"] * 10


def test_recording_waits_out_a_full_disk(stream, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(recorder, "RETRY_SECONDS", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1e9 * ("is full" in caplog.text)))
    with rtsp.camera(stream) as address:
        assert isinstance(next(Recorder(Source.named(address), tmp_path / "in", timezone.utc).segments(30)), Path)
    assert "is full" in caplog.text
