"""The real model of things, on drawn footage."""

from functools import cached_property

import av
import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageDraw
from scripted import ScriptedModels

from egoscout import Memory
from egoscout.config import load_settings
from egoscout.models.model_loader import Models
from egoscout_export.probes import pictures


class WithTheRealModel(ScriptedModels):
    things = cached_property(lambda self: Models(load_settings()).things)


def keys(side):
    draw = ImageDraw.Draw(drawn := Image.new("RGBA", (400, 400)))
    for y, colour in ((130, "#e8c33a"), (260, "#d5d9de")):
        draw.ellipse((60, y - 60, 180, y + 60), fill=colour, outline="black", width=4)
        draw.rectangle((170, y - 16, 390, y + 16), fill=colour, outline="black", width=4)
        for x in (290, 325, 360):
            draw.rectangle((x, y, x + 22, y + 50), fill=colour, outline="black", width=4)
    draw.ellipse((10, 120, 130, 270), outline="#c02020", width=14)
    return drawn.resize((side, side), Image.Resampling.LANCZOS)


def ball(side):
    draw = ImageDraw.Draw(drawn := Image.new("RGBA", (side, side)))
    for start in range(0, 360, 45):
        draw.pieslice((0, 0, side, side), start, start + 45, fill="white" if start % 90 else "#106010")
    return drawn


def on_a_table(thing):
    table = Image.new("RGB", (1200, 900), "#b08a5a")
    table.paste(thing, (380, 230), thing)
    return table


@pytest.mark.real
def test_a_phone_photo_finds_a_small_thing_where_it_was_last_and_an_absent_one_is_not_claimed(tmp_path):
    places = {2: (60, 80), 3: (90, 300), 8: (330, 350)}
    with av.open(str(video := tmp_path / "VID_20240304_080000.mp4"), "w") as out:
        stream = out.add_stream("libx264", 1, {"g": "1"}, width=512, height=512)
        for number, room in enumerate(map(Image.fromarray, [*pictures(0), *pictures(4), *pictures(8)])):
            if number in places:
                room.paste(keys(96), places[number], keys(96))
            for _ in range(2):
                out.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(room), format="rgb24")))
        out.mux(stream.encode(None))
    # As a phone stores one that was taken upright.
    (tags := Image.Exif())[0x0112] = 6
    pillow_heif.register_heif_opener()
    on_a_table(keys(440)).rotate(90, expand=True).save(
        tmp_path / "keys.heic", exif=tags, enc_params={"preset": "ultrafast"}
    )
    on_a_table(ball(440)).save(tmp_path / "ball.jpg")

    settings = load_settings()
    with Memory(tmp_path / "library", settings, WithTheRealModel(settings)) as memory:
        memory.index(video, quick=True)
        last = memory.things.add("keys", tmp_path / "keys.heic").last_seen
        assert last.offset == 16
        assert last.box == pytest.approx(np.array([330, 350, 426, 446]) / 512, abs=0.07)
        assert memory.things.add("ball", tmp_path / "ball.jpg").last_seen is None
