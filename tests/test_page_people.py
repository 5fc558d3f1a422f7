"""Naming voices and correcting lines on the page, in Chromium."""

import re

import pytest
from browsers import LAPTOP, MARKUP, PHONE, button, check_page, search
from playwright.sync_api import expect
from scripted import write_timeline
from served import record_talk

pytest_plugins = ["browsers"]


@pytest.fixture
def talk(memory, tmp_path, monkeypatch):
    record_talk(memory, tmp_path, monkeypatch)


def names(memory):
    return [voice.name for voice in memory.people.voices()]


def test_voices_are_heard_named_corrected_and_forgotten(visit, memory, talk, tmp_path):
    (tmp_path / "REC_20240304_090000.wav").unlink()
    mine, theirs, _, earlier = memory.people.voices()
    page = visit("people")
    rows, view = page.locator(".voice"), page.locator(".people")
    expect(rows.locator("h3").first).to_have_text(f"Someone ({mine.label})")
    expect(view).to_contain_text("Which is you?")
    expect(rows.last).to_contain_text("The original is offline.")
    expect(button(rows.last, "Play the sample")).to_be_disabled()
    with page.expect_request("**/clip?*") as sent:
        button(page, f"Play the sample of {theirs.label}").click()
    assert f"offset={theirs.sample.offset:g}&seconds={theirs.sample.seconds:g}&" in sent.value.url
    expect(page.locator("audio")).to_have_js_property("paused", False)
    expect(button(page, f"Play the sample of {theirs.label}")).to_be_visible()

    button(rows.first, "This is me").press("Enter")
    expect(view).not_to_contain_text("Which is you?")
    expect(button(page, f"Name: {mine.label}")).to_be_focused()
    button(page, f"Name: {theirs.label}").click()
    page.keyboard.type("Voice 9\n")
    expect(page.get_by_role("alert")).to_contain_text("is a voice's label")
    page.get_by_role("dialog").get_by_label("Name").fill("AC/DC")
    page.keyboard.press("Enter")
    expect(rows.locator(".pill")).to_have_text(["Named by you"] * 2 + ["By sound alone"] * 2)
    expect(button(page, f"Name: {theirs.label}")).to_be_focused()
    button(page, f"Not them: {earlier.label}").click()
    expect(rows.last).to_contain_text("Someone")
    assert names(memory) == ["Me", "AC/DC", "Me", None]

    button(page, "Rename: AC/DC").click()
    page.keyboard.type("A/nna\n")
    button(page, "Voices: A/nna").click()
    expect(rows.locator("h3")).to_have_text(["A/nna"])
    button(page, "Forget: A/nna").click()
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("What goes: .*voiceprint.*What stays: "))
    button(page, "Forget for good").click()
    expect(rows).to_have_count(4)
    expect(page.locator("body")).not_to_contain_text("A/nna")
    assert names(memory) == ["Me", None, "Me", None]
    view.get_by_label("Before").fill("2024-03-05")
    page.keyboard.press("Enter")
    expect(rows).to_have_count(2)


def test_people_says_how_voices_come_and_reaches_older_ones(visit, memory, tmp_path):
    lines = [(f"2024-03-04 12:00:{second:02}", f"Line {second}", "Maria") for second in range(22)]
    memory.index(write_timeline(tmp_path / "diary.jsonl", lines))
    page = visit("people")
    expect(page.get_by_role("heading", name="No voices yet")).to_be_visible()
    for number, line in enumerate(memory.transcript()):
        memory.correct(line.id, speaker=f"Guest {number}")
    expect(page.locator(".person")).to_have_count(22)
    expect(page.locator(".voice").first).to_contain_text("This line has no sound.")
    button(page, "Show older voices").click()
    expect(button(page.locator(".voice").nth(20), "4 Mar 2024")).to_be_focused()


def test_a_line_is_corrected_by_keyboard_while_it_plays(visit, memory, talk):
    page = visit("search")
    search(page, "remark3").first.click()
    sound, lines = page.locator("dialog audio"), page.locator("dialog .line")
    expect(lines.locator(".doubtful").first).to_have_text("maybe")
    expect(lines.first).to_have_accessible_name(re.compile(r"Someone \(Voice \d\) ?: .* maybe \(may be misheard\)"))
    sound.evaluate("(own) => { own.loop = true; own.onemptied = own.onpause = () => (window.broke = true); }")
    lines.first.focus()
    for key in ("ArrowDown", "ArrowRight", "Enter", "Escape", "Enter", "Control+a"):
        page.keyboard.press(key)
    page.keyboard.type("I did/not take it.")
    page.keyboard.press("Tab")
    page.keyboard.type("Anna\n")
    expect(lines.nth(1)).to_have_text("09:00:01Anna: I did/not take it. Corrected")
    expect(button(page, "Correct the line at 09:00:01")).to_be_focused()
    expect(lines.nth(2)).to_contain_text("Someone")

    for key in ("ArrowDown", "Tab", "Enter", "Tab", "m", "e", "Tab", "Space", "Enter"):
        page.keyboard.press(key)
    expect(lines.first).to_contain_text("Me: ")
    assert {"Me", "Anna"} <= set(names(memory))
    assert not page.evaluate("window.broke")
    page.keyboard.press("Escape")
    expect(page.locator(".results .moment:focus")).to_have_count(1)


def test_the_timeline_keeps_its_place_and_a_draft_through_changes(visit, memory, talk):
    page = visit("timeline", **PHONE)
    page.locator(".speech summary").tap()
    rows, listed = page.locator(".line-row"), page.locator(".transcript")
    expect(rows).to_have_count(20)
    button(rows.nth(14), "Correct the line").tap()
    listed.get_by_label("Words").fill("Half a thought")
    place = listed.evaluate("(list) => list.scrollTop")
    memory.correct(memory.transcript("2024-03-05")[-1].id, "")
    expect(page.locator(".speech summary")).to_contain_text("19 lines")
    expect(listed.get_by_label("Words")).to_be_focused()
    assert listed.evaluate("(list) => list.scrollTop") == place > 0
    button(page, "Save").tap()
    expect(rows.nth(14)).to_contain_text("Half a thought Corrected")

    button(rows.nth(14), "Correct the line").tap()
    button(page, "Remove").tap()
    button(page, "Remove it").tap()
    expect(rows).to_have_count(18)
    expect(rows.nth(14).locator(".line")).to_be_focused()
    assert len(memory.transcript("2024-03-05")) == 18

    button(rows.first, "Correct the line").tap()
    listed.get_by_label("Words").fill("Mine")
    memory.correct(memory.transcript("2024-03-05")[0].id, "Theirs")
    button(page, "Save").tap()
    expect(page.get_by_role("alert")).to_contain_text("has changed")
    expect(listed.get_by_label("Words")).to_have_value("Mine")


@pytest.mark.parametrize(("device", "scheme"), [(LAPTOP, "light"), (PHONE, "dark")], ids=["laptop", "phone"])
def test_names_and_lines_stay_text_and_are_accessible(visit, memory, talk, device, scheme):
    memory.people.name(memory.people.voices()[0].label, MARKUP + "w" * 40)
    memory.correct(memory.transcript("2024-03-05")[1].id, f"{MARKUP} {'w' * 200}")
    page = visit("people", **device, color_scheme=scheme)
    expect(page.locator(".person h3")).to_contain_text(MARKUP)
    check_page(page)
    assert page.locator("nav a").evaluate_all("(all) => all.every((a) => a.scrollWidth <= a.clientWidth)")
    button(page.locator(".person"), "5 Mar 2024").click()
    button(page, "Correct the line at 09:00:01").click()
    expect(page.locator("dialog .line").nth(1)).to_contain_text(f"w: {MARKUP}")
    check_page(page)
