"""Drawings of everyday things in everyday places, plain enough for an image model to recognise."""

import random
from collections.abc import Callable, Sequence
from functools import cache

from PIL import Image, ImageDraw

COLOURS = {
    "red": "#d81e1e", "blue": "#1c5fd6", "green": "#1f9a35", "yellow": "#f7d916", "orange": "#f5820d",
    "purple": "#7d2bb5", "pink": "#f78cc0", "black": "#1c1c1c", "white": "#fbfbfb",
}  # fmt: skip
_INK, _STEEL, _WOOD, _CLEAR = "#262626", "#c3c9d0", "#b07a40", "#00000000"
_THING_PIXELS = 400  # Drawn large and shrunk, because PIL does not smooth edges.


class Pen:
    """Draws on a square picture whose sides run from 0 to 100. Shapes get a dark edge, to stand out anywhere."""

    def __init__(self, picture: Image.Image, edge: str | None = _INK) -> None:
        self._draw, self._scale, self._edge = ImageDraw.Draw(picture), picture.width / 100, edge

    def _pixels(self, points: Sequence[float]) -> list[float]:
        return [point * self._scale for point in points]

    def _width(self, width: float) -> int:
        return max(1, round(width * self._scale))

    def oval(self, fill: str, *box: float) -> None:
        self._draw.ellipse(self._pixels(box), fill, self._edge, self._width(0.8))

    def box(self, fill: str, *box: float, rounding: float = 0) -> None:
        self._draw.rounded_rectangle(self._pixels(box), self._width(rounding), fill, self._edge, self._width(0.8))

    def shape(self, fill: str, *points: float) -> None:
        self._draw.polygon(self._pixels(points), fill, self._edge, self._width(0.8))

    def dome(self, fill: str, *box: float) -> None:
        self._draw.chord(self._pixels(box), 180, 360, fill, self._edge, self._width(0.8))

    def line(self, fill: str, width: float, *points: float) -> None:
        self._draw.line(self._pixels(points), fill, self._width(width), joint="curve")

    def arc(self, fill: str, width: float, *box: float, degrees: tuple[int, int] = (0, 360)) -> None:
        self._draw.arc(self._pixels(box), *degrees, fill, self._width(width))


def _mug(pen: Pen, colour: str) -> None:
    pen.arc(colour, 8, 52, 32, 96, 76)
    pen.box(colour, 12, 22, 72, 90, rounding=9)
    pen.oval(colour, 12, 14, 72, 36)
    pen.oval("#4a2a12", 17, 19, 67, 33)


def _teapot(pen: Pen, colour: str) -> None:
    pen.arc(colour, 6, 66, 38, 99, 76)
    pen.shape(colour, 24, 76, 10, 62, 1, 36, 10, 36, 17, 52, 28, 54)
    pen.oval(colour, 19, 30, 82, 88)
    pen.dome(colour, 34, 24, 67, 48)
    pen.oval(colour, 45, 16, 56, 26)
    pen.box(colour, 33, 84, 68, 90, rounding=2)


def _key(pen: Pen, colour: str) -> None:
    pen.shape(colour, 36, 43, 92, 43, 98, 50, 91, 62, 85, 55, 79, 64, 72, 55, 66, 63, 59, 55, 53, 60, 36, 60)
    pen.line(_INK, 1, 44, 49, 90, 49)
    pen.oval(colour, 2, 29, 44, 73)
    pen.oval(_CLEAR, 8, 44, 22, 58)


def _padlock(pen: Pen, colour: str) -> None:
    pen.arc("#8e959d", 8, 27, 8, 73, 74)
    pen.box(colour, 18, 42, 82, 94, rounding=7)
    pen.oval("#555555", 43, 55, 57, 69)
    pen.shape("#555555", 48, 66, 52, 66, 55, 82, 45, 82)


def _scissors(pen: Pen, colour: str) -> None:
    for side in (-1, 1):
        pen.shape(_STEEL, 50 + side * 13, 64, 50 + side * 2, 58, 50 - side * 14, 36, 50 - side * 24, 2)
        pen.line(colour, 7, 50 + side * 3, 52, 50 + side * 13, 68)
        pen.arc(colour, 7, 34 + side * 19, 63, 66 + side * 19, 98)
    pen.oval("#777777", 47, 46, 53, 52)


def _book(pen: Pen, colour: str) -> None:
    pen.box(colour, 16, 10, 84, 94, rounding=5)
    pen.box("#f3ecd8", 21, 79, 84, 90, rounding=3)
    for y in (83, 86):
        pen.line("#999999", 0.6, 24, y, 83, y)
    pen.line(_INK, 1, 26, 10, 26, 79)
    pen.box("#f3ecd8", 36, 24, 74, 44)
    for y in (31, 37):
        pen.line(_INK, 2, 41, y, 69, y)
    pen.shape("#c9a227", 34, 84, 41, 84, 41, 99, 37, 95, 34, 99)


def _bottle(pen: Pen, colour: str) -> None:
    pen.shape(colour, 44, 7, 56, 7, 57, 28, 66, 38, 68, 46, 68, 95, 65, 98, 35, 98, 32, 95, 32, 46, 34, 38, 43, 28)
    pen.box(_STEEL, 42, 1, 58, 9, rounding=2)
    pen.box("#f3ecd8", 32, 60, 68, 76)


def _umbrella(pen: Pen, colour: str) -> None:
    pen.line(_INK, 3, 50, 3, 50, 86)
    pen.arc(_INK, 4, 31, 76, 52, 97, degrees=(0, 180))
    pen.dome(colour, 2, 10, 98, 92)
    pen.dome(colour, 22, 10, 78, 92)
    pen.dome(colour, 40, 10, 60, 92)


def _apple(pen: Pen, colour: str) -> None:
    pen.shape(colour, 50, 30, 38, 23, 25, 24, 15, 32, 10, 46, 12, 64, 20, 81, 32, 92, 41, 93, 50, 90, 59, 93, 68, 92,
              80, 81, 88, 64, 90, 46, 85, 32, 75, 24, 62, 23)  # fmt: skip
    pen.line("#5a3a1a", 4, 50, 33, 50, 20, 46, 8)
    pen.shape("#2f7a22", 52, 20, 58, 9, 76, 5, 69, 18)
    pen.arc("#f6e9e0", 3, 19, 33, 55, 75, degrees=(180, 240))


def _banana(pen: Pen, colour: str) -> None:
    pen.shape(colour, 10, 18, 17, 17, 21, 32, 32, 49, 49, 59, 70, 61, 94, 55, 96, 63, 80, 77, 58, 84, 36, 80, 18, 66,
              9, 48, 11, 31)  # fmt: skip
    pen.line("#b89a10", 1.2, 15, 34, 23, 56, 42, 70, 66, 72, 93, 60)
    pen.line("#4a2a12", 5, 9, 18, 18, 17)
    pen.oval("#4a2a12", 92, 55, 98, 63)


def _clock(pen: Pen, colour: str) -> None:
    for x in (12, 60):
        pen.oval(colour, x, 5, x + 28, 30)
    pen.line(_INK, 4, 22, 97, 50, 60, 78, 97)
    pen.oval(colour, 10, 13, 90, 93)
    pen.oval("white", 21, 24, 79, 82)
    for hour in range(12):
        pen.arc(_INK, 5, 24, 27, 76, 79, degrees=(hour * 30 - 2, hour * 30 + 2))
    pen.line(_INK, 2.5, 38, 44, 50, 53, 66, 39)


def _glasses(pen: Pen, colour: str) -> None:
    pen.line(colour, 3.5, 4, 54, 18, 26, 27, 29)
    pen.line(colour, 3.5, 96, 54, 82, 26, 73, 29)
    pen.arc(colour, 4, 40, 48, 60, 66, degrees=(200, 340))
    for x in (2, 55):
        pen.box(colour, x, 43, x + 43, 77, rounding=14)
        pen.box("#e4f1f788", x + 5, 48, x + 38, 72, rounding=10)


def _phone(pen: Pen, colour: str) -> None:
    pen.box(colour, 23, 2, 77, 98, rounding=9)
    pen.box("#39424e", 30, 15, 70, 81)
    for x in (33, 45, 57):
        for y in (19, 32, 45, 68):
            pen.box("#cfd8e3", x, y, x + 10, y + 10, rounding=2)
    pen.oval(_STEEL, 45, 85, 55, 95)
    pen.line("#777777", 2, 43, 9, 57, 9)


def _headphones(pen: Pen, colour: str) -> None:
    pen.arc(colour, 8, 10, 8, 90, 108, degrees=(180, 360))
    for cup, pad in ((4, 20), (74, 68)):
        pen.box("#444444", pad, 50, pad + 12, 92, rounding=5)
        pen.box(colour, cup, 53, cup + 22, 89, rounding=9)


def _ball(pen: Pen, colour: str) -> None:
    pen.oval(colour, 8, 8, 92, 92)
    pen.shape(_INK, 50, 36, 63, 46, 58, 61, 42, 61, 37, 46)
    for seam in ((38, 11, 50, 21, 62, 11), (84, 26, 78, 41, 91, 50), (83, 75, 67, 74, 63, 89),
                 (37, 89, 33, 74, 17, 75), (9, 50, 22, 41, 16, 26)):  # fmt: skip
        pen.line(_INK, 1.2, 50, 50, *seam[2:4])
        pen.shape(_INK, *seam)


def _hat(pen: Pen, colour: str) -> None:
    pen.oval(colour, 2, 54, 98, 86)
    pen.shape(colour, 24, 68, 28, 30, 36, 22, 50, 26, 64, 22, 72, 30, 76, 68, 62, 73, 38, 73)
    pen.shape("#4a3a2a", 25, 57, 38, 62, 62, 62, 75, 57, 76, 68, 62, 73, 38, 73, 24, 68)


def _shirt(pen: Pen, colour: str) -> None:
    pen.shape(colour, 37, 12, 43, 20, 50, 22, 57, 20, 63, 12, 80, 18, 98, 40, 84, 51, 75, 41, 75, 92, 25, 92, 25, 41,
              16, 51, 2, 40, 20, 18)  # fmt: skip
    pen.arc(_INK, 1, 33, -6, 67, 26, degrees=(10, 170))


def _sock(pen: Pen, colour: str) -> None:
    pen.shape(colour, 48, 4, 80, 4, 80, 54, 83, 66, 76, 77, 38, 95, 24, 96, 16, 88, 17, 77, 26, 69, 48, 54)
    pen.shape("#dddddd", 38, 95, 24, 96, 16, 88, 17, 77, 26, 69, 35, 80)
    pen.shape("#dddddd", 80, 54, 83, 66, 76, 77, 68, 81, 67, 64)
    for y in (11, 19):
        pen.line("#dddddd", 3, 49, y, 79, y)


def _candle(pen: Pen, colour: str) -> None:
    pen.oval(_STEEL, 20, 84, 80, 98)
    pen.box(colour, 36, 36, 64, 92, rounding=3)
    pen.shape("#ffb52e", 50, 2, 57, 16, 58, 24, 54, 30, 46, 30, 42, 24, 43, 16)
    pen.line(_INK, 2, 50, 24, 50, 37)


def _spoon(pen: Pen, colour: str) -> None:
    pen.shape(colour, 47, 36, 53, 36, 56, 93, 50, 99, 44, 93)
    pen.oval(colour, 35, 1, 65, 42)
    pen.arc("#dddddd", 2, 39, 6, 61, 37, degrees=(120, 250))


def _fork(pen: Pen, colour: str) -> None:
    for x in (36, 43.7, 51.3, 59):
        pen.box(colour, x, 1, x + 5, 32, rounding=2)
    pen.shape(colour, 36, 28, 64, 28, 62, 37, 53, 44, 56, 93, 50, 99, 44, 93, 47, 44, 38, 37)


def _pan(pen: Pen, colour: str) -> None:
    pen.shape("#333333", 62, 50, 96, 30, 99, 38, 66, 60)
    pen.shape(colour, 1, 58, 71, 58, 64, 82, 50, 88, 22, 88, 8, 82)
    pen.oval(colour, 1, 38, 71, 76)
    pen.oval("#4b4b4b", 7, 43, 65, 70)


def _pencil(pen: Pen, colour: str) -> None:
    pen.shape(colour, 16, 72, 74, 14, 86, 26, 28, 84)
    pen.line(_INK, 0.7, 22, 78, 80, 20)
    pen.shape("#ecc995", 16, 72, 28, 84, 4, 96)
    pen.shape(_INK, 8, 88, 12, 92, 4, 96)
    pen.shape(_STEEL, 74, 14, 79, 9, 91, 21, 86, 26)
    pen.shape("#e5a9a0", 79, 9, 85, 3, 97, 15, 91, 21)


def _hammer(pen: Pen, colour: str) -> None:
    pen.box(colour, 42, 22, 57, 98, rounding=5)
    pen.shape(_STEEL, 26, 11, 40, 11, 42, 6, 62, 6, 78, 13, 88, 32, 72, 22, 59, 22, 59, 28, 40, 28, 38, 23, 26, 23)
    pen.box(_STEEL, 16, 6, 28, 28, rounding=2)


def _flower(pen: Pen, colour: str) -> None:
    pen.line("#226b1e", 4, 50, 50, 50, 99)
    pen.shape("#2f8a28", 51, 88, 60, 73, 76, 70, 68, 84)
    for x, y in ((50, 14), (67, 24), (67, 44), (50, 54), (33, 44), (33, 24)):
        pen.oval(colour, x - 13, y - 13, x + 13, y + 13)
    pen.oval("#a8721a", 39, 23, 61, 45)


def _toy_car(pen: Pen, colour: str) -> None:
    pen.shape(colour, 16, 50, 28, 27, 64, 27, 80, 50)
    pen.box(colour, 2, 47, 98, 72, rounding=8)
    pen.shape("#d5ecf7", 24, 47, 32, 32, 45, 32, 45, 47)
    pen.shape("#d5ecf7", 49, 47, 49, 32, 61, 32, 71, 47)
    for x in (14, 64):
        pen.oval(_INK, x, 60, x + 22, 82)
        pen.oval(_STEEL, x + 6, 66, x + 16, 76)


def _table(pen: Pen) -> None:
    pen.box("#e9e2d2", 0, 0, 100, 100)
    for x in (5, 88):
        pen.box("#6b4320", x, 80, x + 7, 100)
    pen.shape(_WOOD, 12, 24, 88, 24, 100, 82, 0, 82)
    for y in range(32, 82, 10):
        pen.line("#8f5e2c", 0.5, (82 - y) / 4.8, y, 100 - (82 - y) / 4.8, y)
    pen.box("#7d5026", 0, 82, 100, 87)


def _shelf(pen: Pen) -> None:
    pen.box("#d9cdb8", 0, 0, 100, 100)
    for y in (16, 76):
        pen.box("#7d5026", 2, y, 98, y + 5)
        for x in (14, 80):
            pen.shape("#555555", x, y + 5, x + 7, y + 5, x + 2, y + 16, x, y + 16)


def _sink(pen: Pen) -> None:
    pen.box("#e8e4da", 0, 0, 100, 100)
    pen.box("#c9ced4", 1, 20, 99, 98, rounding=9)
    pen.box("#98a1ab", 5, 28, 95, 94, rounding=12)
    pen.oval("#d5d9de", 43, 81, 57, 91)
    pen.oval("#40454b", 46, 83, 54, 89)
    pen.line("#69717a", 5, 44, 26, 44, 8, 49, 4, 58, 4, 62, 8, 62, 16)
    pen.line("#a9dcf7", 2, 62, 17, 62, 36)
    for x in (29, 71):
        pen.line("#69717a", 3, x, 26, x, 16, x - 5, 16, x + 5, 16)


def _sofa(pen: Pen) -> None:
    pen.box("#e9e2d2", 0, 0, 100, 100)
    for x in (10, 85):
        pen.box("#4a2a12", x, 88, x + 5, 98)
    pen.box("#5f6f72", 4, 40, 96, 91, rounding=3)
    for x in (9, 50):
        pen.box("#7f9396", x, 14, x + 41, 58, rounding=7)
        pen.box("#93a7aa", x, 59, x + 41, 83, rounding=4)
    for x in (0, 89):
        pen.box("#6c7f82", x, 44, x + 11, 90, rounding=5)


def _grass(pen: Pen) -> None:
    pen.box("#7cbb55", 0, 0, 100, 100)
    chance = random.Random(0)
    for _ in range(700):
        x, y = chance.uniform(0, 100), chance.uniform(0, 106)
        pen.line(chance.choice(("#559a36", "#9bd070", "#46852c")), 0.6, x, y, x + chance.uniform(-2, 2), y - 6)


def _tiles(pen: Pen) -> None:
    for column in range(6):
        for row in range(6):
            pen.box("#e6e1d6" if (column + row) % 2 else "#a39f98", column * 17, row * 17, 102, 102)


def _windowsill(pen: Pen) -> None:
    pen.box("#d9cdb8", 0, 0, 100, 100)
    pen.box("#f6f6f2", 8, 2, 92, 74)
    for x in (12, 52):
        for y in (6, 39):
            pen.box("#a5d8fa", x, y, x + 36, y + 30)
    for x in (0, 91):
        pen.box("#9c6b62", x, 0, x + 9, 68, rounding=2)
    pen.shape("#f6f6f2", 8, 72, 92, 72, 98, 82, 2, 82)
    pen.box("#b9b5aa", 2, 82, 98, 86)


def _bed(pen: Pen) -> None:
    pen.box("#e9e2d2", 0, 0, 100, 100)
    pen.box("#6b4320", 10, 3, 90, 30, rounding=6)
    pen.shape("#d8d8dc", 13, 18, 87, 18, 99, 92, 1, 92)
    for x in (17, 52):
        pen.box("white", x, 14, x + 31, 30, rounding=5)
    pen.shape("#a9b6d3", 9, 35, 91, 35, 100, 92, 0, 92)
    pen.box("#6b4320", 0, 90, 100, 98, rounding=2)


THINGS: dict[str, Callable[[Pen, str], None]] = {
    "mug": _mug, "teapot": _teapot, "key": _key, "padlock": _padlock, "scissors": _scissors, "book": _book,
    "bottle": _bottle, "umbrella": _umbrella, "apple": _apple, "banana": _banana, "clock": _clock, "glasses": _glasses,
    "phone": _phone, "headphones": _headphones, "ball": _ball, "hat": _hat, "T-shirt": _shirt, "sock": _sock,
    "candle": _candle, "spoon": _spoon, "fork": _fork, "pan": _pan, "pencil": _pencil, "hammer": _hammer,
    "flower": _flower, "toy car": _toy_car,
}  # fmt: skip
PLACES: dict[str, Callable[[Pen], None]] = {
    "table": _table, "shelf": _shelf, "sink": _sink, "sofa": _sofa, "grass": _grass, "tiled floor": _tiles,
    "windowsill": _windowsill, "bed": _bed,
}  # fmt: skip


def colours_of(thing: str) -> tuple[str, ...]:
    """Fruit keeps its natural colours, and a black ball would lose its pattern."""
    natural = {"apple": ("red", "green"), "banana": ("yellow",), "ball": ("white", "red", "yellow", "orange")}
    return natural.get(thing, tuple(COLOURS))


def draw_scene(place: str, things: Sequence[tuple[str, str]], pixels: int, chance: random.Random) -> Image.Image:
    """A square picture of one to three (thing, colour) pairs, standing in a row."""
    picture = Image.new("RGB", (pixels, pixels))
    pen = Pen(picture, edge=None)
    PLACES[place](pen)
    _scatter_crumbs(pen, chance)
    slot = pixels * 0.88 / len(things)
    for index, (thing, colour) in enumerate(things):
        side = round(min(slot, pixels * 0.54) * chance.uniform(0.9, 1))
        drawn = _draw_thing(thing, colour).resize((side, side), Image.Resampling.LANCZOS)
        drawn = drawn.rotate(chance.uniform(-7, 7), Image.Resampling.BILINEAR)
        left = pixels * 0.06 + slot * (index + 0.5) - side / 2
        picture.paste(drawn, (round(left), round(pixels * 0.8) - side), drawn)
    return picture


@cache
def _draw_thing(thing: str, colour: str) -> Image.Image:
    picture = Image.new("RGBA", (_THING_PIXELS, _THING_PIXELS))
    THINGS[thing](Pen(picture), COLOURS[colour])
    return picture


def _scatter_crumbs(pen: Pen, chance: random.Random) -> None:
    """Clutter too small and shapeless to be the answer to "What was next to it?"."""
    for _ in range(chance.randint(4, 12)):
        x, y, size = chance.uniform(6, 90), chance.uniform(74, 79), chance.uniform(1, 3.5)
        pen.shape(chance.choice(("#8b7d6b", "#efe9dc", "#6f6a62")), x, y, x + size, y - 1, x + size, y + size, x, y + 1)
