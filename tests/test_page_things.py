"""Adding things and seeing where they were, on the page, in Chromium."""

import re

import pytest
from browsers import HOLD_STILL, MARKUP, PHONE, ask, button, check_page
from PIL import Image
from playwright.sync_api import expect
from scripted_things import box_at, room
from served import film_rooms

pytest_plugins = ["browsers"]

# The colour of the frame's pixel that lies under the middle of the box, as both are laid out on screen.
UNDER_THE_BOX = """(box) => {
    const image = box.closest("svg").previousSibling;
    const [drawn, place] = [box, image].map((each) => each.getBoundingClientRect());
    const scale = Math.min(place.width / image.naturalWidth, place.height / image.naturalHeight);
    const x = image.naturalWidth / 2 + (drawn.x + drawn.width / 2 - place.x - place.width / 2) / scale;
    const y = image.naturalHeight / 2 + (drawn.y + drawn.height / 2 - place.y - place.height / 2) / scale;
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.drawImage(image, -x, -y);
    return [...canvas.getImageData(0, 0, 1, 1).data].slice(0, 3);
}"""


@pytest.fixture(autouse=True)
def rooms(memory, tmp_path, monkeypatch):
    film_rooms(memory, tmp_path, monkeypatch)


def corners(page, box):
    """Where the box's corners are on screen."""
    surface = page.locator(".box-surface")
    expect(surface.locator("img")).to_have_js_property("naturalWidth", 192)
    surface.scroll_into_view_if_needed()
    place = surface.bounding_box()
    return [(place["x"] + x * place["width"], place["y"] + y * place["height"]) for x, y in (box[:2], box[2:])]


def is_on_the_keys(scope):
    red, _, blue = scope.locator(".box-overlay rect").last.evaluate(UNDER_THE_BOX)
    return blue > 200 > 60 > red


def start_marking(page):
    page.evaluate(f"() => {{ {HOLD_STILL} }}")
    page.locator(".filmstrip button").first.click()
    button(page, "Mark a thing").click()


def test_a_thing_boxed_in_the_player_is_found_corrected_and_forgotten(visit, memory, tmp_path):
    page = visit("things")
    expect(page.get_by_role("heading", name="No things yet")).to_be_visible()
    page.evaluate("location.hash = '#/timeline/2024-03-06'")
    start_marking(page)
    page.get_by_label("What you call it").fill("a/b keys")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("Draw a box around the thing first.")
    first, last = corners(page, box_at("left"))
    page.mouse.move(*last)
    page.mouse.down()
    page.mouse.move(*first, steps=2)
    page.mouse.up()
    check_page(page)
    button(page.get_by_role("dialog"), "Add").click()
    page.get_by_role("link", name="See your things").click()
    card = page.locator(".thing")
    expect(card).to_contain_text(re.compile(r"Last seen Thu 7 Mar 2024, 09:00:1\d. It may have moved since."))
    expect(card).not_to_contain_text("still to search")
    assert is_on_the_keys(card.locator(".chosen"))
    card.get_by_text("Sightings before").click()
    expect(card.locator(".sighting")).to_contain_text("Wed 6 Mar 2024")
    assert is_on_the_keys(card.locator(".sighting"))
    check_page(page)

    (tmp_path / "VID_20240306_090000.mp4").rename(tmp_path / "away")
    page.get_by_role("link", name="Ask").click()
    answer = ask(page, "Where are my a/b keys?")
    expect(answer.locator(".reply")).to_contain_text("I last saw your a/b keys on Thursday 7 March")
    assert is_on_the_keys(answer.locator(".chosen"))
    expect(answer.locator(".choices .box-doubt")).to_have_count(1)
    (tmp_path / "away").rename(tmp_path / "VID_20240306_090000.mp4")

    page.get_by_role("link", name="Things").click()
    button(card, "Not this: a/b keys, Thu").click()
    button(page.get_by_role("dialog"), "Not this").click()
    expect(card).not_to_contain_text("Thu 7 Mar")
    button(card, "Forget").click()
    button(page, "Forget for good").click()
    expect(page.get_by_role("heading", name="Things", exact=True)).to_be_focused()
    expect(page.locator("body")).not_to_contain_text("a/b keys")
    assert memory.things.list() == []


def test_a_box_is_drawn_by_keyboard_and_escape_returns_to_the_player(visit):
    page = visit("timeline/2024-03-06")
    start_marking(page)
    page.keyboard.press("Escape")
    expect(button(page, "Mark a thing")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".box-surface img")).to_have_js_property("naturalWidth", 192)
    for key in ("ArrowLeft", "ArrowLeft", "ArrowUp", "Shift+ArrowDown", "Tab", "Tab", "Tab"):
        page.keyboard.press(key)
    with page.expect_request(lambda sent: sent.method == "POST") as sent:
        page.keyboard.type("wall\n")
    assert sent.value.post_data_json["box"] == pytest.approx([0.393, 0.37, 0.527, 0.59], abs=1e-3)
    expect(button(page, "Mark a thing")).to_be_focused()


def test_a_thing_is_added_from_a_photo_that_is_boxed_by_touch(visit, memory, tmp_path):
    Image.fromarray(room("keys")).save(photo := tmp_path / "photo.jpg")
    (broken := tmp_path / f"{MARKUP}.jpg").write_text("No photo")
    page = visit("things", **PHONE, color_scheme="dark")
    button(page, "Add a thing").tap()
    page.get_by_label("What you call it").fill(MARKUP)
    for label, file in (("Take a photo", photo), ("Choose photos", broken)):
        with page.expect_file_chooser() as chooser:
            button(page, label).tap()
        chooser.value.set_files(file)
    expect(page.get_by_role("dialog")).to_contain_text("cannot show that file")
    touch, (first, last) = page.context.new_cdp_session(page), corners(page, box_at("left"))
    for kind, points in (("touchStart", [first]), ("touchMove", [last]), ("touchEnd", [])):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y} for x, y in points]})
    expect(page.locator(".drawn-box")).to_be_visible()
    check_page(page)
    button(page.get_by_role("dialog"), "Add").click()
    expect(page.get_by_role("alert")).to_contain_text(f"{MARKUP}.jpg: Cannot use that photo")
    expect(page.locator(".photos li")).to_have_count(1)
    button(page, "Cancel").click()
    expect(page.locator(".thing")).to_contain_text("Last seen Thu 7 Mar 2024")
    assert is_on_the_keys(page.locator(".thing .chosen"))
    assert [(thing.name, thing.examples) for thing in memory.things.list()] == [(MARKUP, 1)]
    check_page(page)
