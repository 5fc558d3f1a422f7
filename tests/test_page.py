"""What the page shows, in Chromium."""

import os
import re
import threading
from dataclasses import replace
from pathlib import Path

import pytest
from answers import NOTE, SOURCE, STATE, give_fixed_answers
from browsers import AXE_CORE, LAPTOP, PHONE, ask, button, first_picture_played, search
from PIL import Image
from playwright.sync_api import expect
from scripted import THINGS, CapableLooker, home_server, write_timeline, write_video

from egoscout.models.offload import pairing

pytest_plugins = ["browsers"]

MARKUP = "<img src=x onerror=alert(1)>"


def test_asking_by_keyboard_plays_the_proof_and_follows_up(visit, memory, day):
    memory.index(day, quick=True)
    page = visit()
    expect(page.get_by_label("Question", exact=True)).to_be_focused()
    page.keyboard.type("Where are my keys?\n")
    expect(page.locator(".reply")).to_have_text("In the bowl")
    expect(page.locator(".answer img").last).to_have_js_property("naturalWidth", 96)
    expect(page.locator(".strip-names")).to_have_text(re.compile("1Search2Zoom in"))
    expect(page.locator(".lane .proof")).to_have_count(1)
    for _ in range(2):
        page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    seconds, thing = first_picture_played(page)
    assert (60 <= seconds < 70, thing) == (True, "keys")
    expect(page.get_by_role("dialog")).to_contain_text("Mon 4 Mar 2024, 08:01:0")
    page.keyboard.press("Escape")
    expect(page.locator(".chosen .moment")).to_be_focused()

    button(page, "And before that?").click()
    expect(page.locator(".understood").last).to_contain_text("just before Monday 4 March 2024 at 08:01:0")
    page.reload()
    expect(page.locator(".question")).to_have_text(["Where are my keys?", "And before that?"])
    button(page, "New question").click()
    expect(ask(page, "Where is the violin?")).to_contain_text("Nearest moments")
    expect(page.locator(".lane .gave-up").first).to_be_visible()
    page.get_by_role("link", name="Where are my keys?").click()
    expect(page.locator(".reply").first).to_have_text("In the bowl")
    button(page, "Delete the answer to: Where are my keys?").click()
    page.locator("dialog .danger").click()
    expect(page.locator(".exchange")).to_have_count(0)
    assert [each.question for each in memory.answers()] == ["Where is the violin?"]


def test_an_answer_says_what_it_replaced_or_since_when_and_a_list_cites_each_item(visit, memory, day, monkeypatch):
    give_fixed_answers(memory, day, monkeypatch)
    page = visit()
    card = ask(page, "When is the dentist?")
    expect(card.locator(".answer-words > *")).to_have_text(
        ["Friday (moved from Thursday)", SOURCE, "High confidence", NOTE]
    )
    expect(card.locator(".step .pill")).to_have_text("found a change")
    card = ask(page, "Is the hob on?")
    expect(card.locator(".answer-words > *")).to_have_text(["Yes", f"{STATE} {SOURCE}", "Medium confidence"])
    expect(card.locator(".strip-names")).to_contain_text("2Later")
    expect(card.locator(".step").last).to_contain_text(re.compile("Checked what came later.*Nothing later changes it"))
    expect(card.locator(".step .pill, .lane .gave-up, .lane .watched")).to_have_count(0)
    card = ask(page, "What did I see?")
    expect(card.locator(".answer-words > *")).to_have_text(["Keys; an apple; a frog", "Low confidence"])
    expect(card.locator(".cited .moment")).to_have_count(3)


def test_a_shown_moment_is_as_large_as_a_proof_and_gives_way_to_another(visit, memory, day, monkeypatch):
    give_fixed_answers(memory, day, monkeypatch)
    stated = memory.ask("Is the hob on?")
    keys, _, frog = memory.ask("What did I see?").evidence
    said = replace(keys, kind="timeline", text=MARKUP)
    shown = replace(stated, text=f"Look here. {SOURCE}", reply="", confidence=0.0, evidence=[keys, frog, said])
    monkeypatch.setattr("egoscout.conversation.ask", lambda _, question, *__: shown if "keys" in question else stated)
    page = visit()
    proof = ask(page, "Is the hob on?").locator(".chosen .moment-view").bounding_box()
    card = ask(page, "What colour are my keys?")
    large, choices = card.locator(".chosen .moment"), card.locator(".choices .moment")
    expect(card.locator(".answer-words > *")).to_have_text(["Look here.", SOURCE])
    expect(card.locator(".strip figcaption")).to_contain_text("Shown")
    expect(card.locator(".icon-check, .result .caution")).to_have_count(0)
    expect(page.locator(".history li").first).to_contain_text("moment shown")
    expect(large).to_have_accessible_name(re.compile(f"^Play {keys.at:%T} Mon 4 Mar 2024 1 of 3"))
    expect(large.locator("img").last).to_have_attribute("src", re.compile(rf"offset={keys.offset:g}&side=1280"))
    expect(choices.locator("strong")).to_have_text([f"{each.at:%T}" for each in shown.evidence])
    best, other = large.locator(".moment-view").bounding_box(), choices.nth(1).bounding_box()
    assert (best["width"], best["height"]) == pytest.approx((proof["width"], proof["height"]), abs=1)
    assert other["x"] > best["x"] + best["width"] and other["y"] < best["y"] + best["height"]

    choices.last.click()
    expect(large.locator(".moment-view")).to_have_text(MARKUP)
    if AXE_CORE:
        page.evaluate(Path(AXE_CORE).read_text(encoding="utf-8"))
        assert page.evaluate("axe.run('.gallery:has(.choices)', {preload: false})")["violations"] == []
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(card.get_by_role("button", pressed=True)).to_contain_text(f"{frog.at:%T}")
    expect(choices.nth(1)).to_be_focused()
    large.click()
    assert first_picture_played(page)[1] == "frog"


def test_no_record_marks_its_nearest_moments_and_a_request_is_told_so(visit, memory, day, monkeypatch):
    give_fixed_answers(memory, day, monkeypatch)
    page = visit()
    card = ask(page, "Where is the violin?")
    expect(card.locator(".answer-words > *")).to_have_text(["I have no record of that.", NOTE])
    expect(card.locator("h3")).to_have_text("Nearest moments, which do not answer it")
    expect(card.locator(".moment")).to_have_count(2)
    expect(ask(page, "Remind me to call Ann.").locator(".result")).to_have_text(re.compile("^I cannot do that[^.]*.$"))

    # A guess that was rejected captions no card.
    missed = memory.ask("Where is the violin?")
    texts = ["Seems to show: The horse was red.", "Looks like: a red horse.", '"Mind the horse."']
    nearest = [replace(missed.candidates[0], text=text) for text in texts]
    monkeypatch.setattr("egoscout.conversation.ask", lambda *_: replace(missed, candidates=nearest))
    card = ask(page, "What colour was the horse?")
    expect(card.locator(".moment")).to_have_count(3)
    expect(card.locator(".moment-text")).to_have_text(texts[2:])


def test_a_step_shows_before_the_answer_and_cancel_stops_it(visit, memory, day, monkeypatch):
    memory.index(day, quick=True)
    may_look, look = threading.Event(), CapableLooker.look
    monkeypatch.setattr(CapableLooker, "look", lambda *given: may_look.wait(30) and look(*given))
    page = visit()
    card = ask(page, "Where was the apple?")
    expect(card.locator(".step")).to_contain_text("Searched the index")
    button(card, "Cancel").click()
    expect(card).to_contain_text("Cancelled.")
    expect(page.locator(".composer .bar input")).to_have_value("")
    with page.expect_request(re.compile("/api/ask")):
        card = ask(page, "Where are my keys?")
    may_look.set()
    expect(card.locator(".reply")).to_have_text("In the bowl")
    assert [each.question for each in memory.answers()] == ["Where are my keys?"]
    button(page, "Ask again").click()
    expect(page.locator(".reply")).to_have_text(["In the bowl", "On the plate"])
    expect(page.locator(".exchange")).to_have_count(2)


def test_a_paired_server_writes_the_summaries_and_answers(visit, memory, day, tmp_path):
    with home_server(tmp_path / "server") as server:
        pairing.store(server.pairing)
        memory.index(day)
        page = visit()
        card = ask(page, "Where are my keys?")
        expect(card.locator(".reply")).to_have_text("Seen closely: In the bowl")
        expect(card.locator(".step-cost").last).to_contain_text("on the server")
        page.get_by_role("link", name="Timeline").click()
        expect(page.locator(".chapter .quote").last).to_contain_text("Seems to show: Seen closely: ")
        page.get_by_role("link", name="Library").click()
        expect(page.locator(".library .pill")).to_have_text("Ready")
    expect(page.locator(".library .pill.caution")).to_be_visible()


def test_a_format_that_the_browser_lacks_plays_converted_on_a_phone(visit, memory, tmp_path):
    scenes = [("wall", 20), ("frog", 10), ("apple", 10)]
    memory.index(write_video(tmp_path / "VID_20240304_080000.avi", scenes, codec="mpeg4"), quick=True)
    page = visit("search", **PHONE)
    search(page, "frog").first.tap()
    assert first_picture_played(page)[1] == "frog"
    expect(page.get_by_role("dialog")).to_contain_text("Playing a converted copy")
    # It goes on from one clip to the next.
    page.locator("video").evaluate("(video) => { video.defaultPlaybackRate = video.playbackRate = 8; video.play(); }")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("08:00:(3[6-9]|40)"))


def test_searching_by_photo_and_by_time(visit, memory, day, tmp_path):
    memory.index(day, quick=True)
    Image.new("RGB", (80, 60), THINGS["frog"]).save(tmp_path / "frog.png")
    page = visit("search")
    page.locator("input[type=file]").set_input_files(tmp_path / "frog.png")
    expect(page.locator(".results .moment").first).to_contain_text("18:00")
    before = page.locator(".search").get_by_label("Before")
    before.fill("4 March 2024 9am")
    page.keyboard.press("Enter")
    expect(page.locator(".results")).not_to_contain_text("18:00")
    expect(page.locator(".results .moment").first).to_contain_text("08:0")
    before.fill("03/04/2024")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("day or the month first")


def test_the_timeline_shows_a_day_corrects_its_clock_and_forgets(visit, memory, day):
    undated = write_video(day / "undated.mp4", [("apple", 5)])
    os.utime(undated, (1709812800, 1709812800))
    write_timeline(day / "diary.jsonl", [("2024-03-04 12:00", "Lunch is ready.", "Maria")])
    memory.index(day, quick=True)
    page = visit("timeline")
    expect(page.locator(".day h2")).to_have_text("Thursday 7 March 2024")
    expect(page.get_by_role("link", name="with an uncertain time")).to_have_text("7")
    button(page, "Correct the time").click()
    page.keyboard.type("4 March 2024 9pm\n")
    expect(page.locator(".chapter h3")).to_have_text(["08:00 to 08:01", "12:00", "18:00", "21:00"])
    expect(page.locator(".gap").first).to_have_text("Nothing recorded for 3 h 59 min")
    expect(page.locator(".filmstrip img").first).to_have_js_property("naturalWidth", 96)
    page.get_by_text("Speech: 1 line").click()
    expect(page.locator(".speech .line")).to_have_text("12:00:00Maria: Lunch is ready.")

    button(page, "Forget 18:00").click()
    expect(page.get_by_role("dialog")).to_contain_text("180000.mp4all of itMon 4 Mar 2024, 18:00:00 to 18:00:40 UTC")
    button(page, "Keep it").click()
    assert len(memory.recordings()) == 4
    button(page, "Forget 18:00").click()
    button(page, "Forget for good").click()
    button(page, "Done").click()
    expect(page.locator(".gap.forgotten")).to_have_text("Forgotten from 18:00:00 to 18:00:40 UTC, 40 s")
    assert [f"{each.start:%H}" for each in memory.recordings()] == ["08", "12", "21"]


def test_an_empty_library_says_how_to_begin_then_fills_and_forgets(visit, memory, day):
    page = visit()
    expect(page.get_by_role("heading", name="Your library is empty")).to_be_visible()
    (day / "empty.mp4").touch()
    memory.index(day, quick=True)
    expect(ask(page, "Where are my keys?")).to_contain_text("In the bowl")
    page.get_by_role("link", name="Library").click()
    library = page.locator(".library")
    for shown in ("2 of 2 files", "Captions", "empty.mp4It is empty", "None is paired"):
        expect(library).to_contain_text(shown)
    library.get_by_label("Since").fill("2024-03-04 08:00:58")
    library.get_by_label("Before").fill("2024-03-04 08:01:12")
    page.keyboard.press("Enter")
    button(page, "Forget for good").click()
    expect(page.get_by_role("dialog")).to_contain_text("Forgotten.")
    expect(page.locator("body")).not_to_contain_text("In the bowl")
    assert not memory.ask("Where are my keys?").found


def tour(page, inspect):
    """Calls `inspect` in each view and dialog."""
    expect(ask(page, f"Where are my keys {MARKUP}?").locator(".strip")).to_be_visible()
    page.locator(".reply").wait_for()
    page.locator(".working summary").click()
    inspect()
    page.get_by_role("link", name="Search").click()
    page.get_by_role("searchbox").fill("apple")
    page.keyboard.press("Enter")
    page.locator(".results .moment").first.wait_for()
    inspect()
    page.locator(".results .moment").first.click()
    page.locator("dialog .line").first.wait_for()
    inspect()
    page.get_by_role("link", name="Open this day").click()
    page.locator(".speech summary").first.click()
    page.locator(".speech .line").first.wait_for()
    page.locator(".files summary").first.click()
    inspect()
    button(page, f"Change when {MARKUP}").click()
    inspect()
    button(page, "Cancel").click()
    page.get_by_role("link", name="Library").click()
    page.locator(".set-aside").wait_for()
    inspect()
    page.locator(".library").get_by_label("Since").fill("2024-03-04")
    page.keyboard.press("Enter")
    expect(button(page, "Forget for good")).to_be_enabled()
    inspect()


@pytest.fixture
def hostile(memory, day):
    """Markup in every kind of text, and a word too long for any line."""
    lines = [
        ("2024-03-04 08:00:22", f"An apple {MARKUP}", MARKUP),
        ("2024-03-04 08:01:02", f"keys {MARKUP} {'w' * 300}"),
    ]
    write_timeline(day / f"{MARKUP}.jsonl", lines)
    (day / f"{MARKUP}{'w' * 150}.mp4").touch()
    memory.index(day, quick=True)


def test_words_stay_text_and_fit_a_phone(visit, hostile):
    page = visit(**PHONE)

    def inspect():
        expect(page.locator("dialog, .view:not([hidden])").last).to_contain_text(MARKUP)
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("[...document.querySelectorAll('html, dialog')].every((e) => e.scrollWidth <= 360)")

    tour(page, inspect)


@pytest.mark.skipif(not AXE_CORE, reason="AXE_CORE does not name axe.min.js")
@pytest.mark.parametrize(("device", "scheme"), [(LAPTOP, "light"), (PHONE, "dark")], ids=["laptop", "phone"])
def test_axe_finds_nothing(visit, hostile, device, scheme):
    page = visit(**device, color_scheme=scheme)
    page.evaluate(Path(AXE_CORE).read_text(encoding="utf-8"))

    def inspect():
        violations = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]
        assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == []

    tour(page, inspect)
