"""On the page, in Chromium, no action runs twice, fails in silence or loses what the user had."""

import os
import threading

import pytest
from browsers import HOLD_STILL, PHONE, ask, button, first_picture_played, search
from playwright.sync_api import expect
from scripted import CapableLooker, write_timeline, write_video

from egoscout.config import WatchSettings
from egoscout.memory import Memory

pytest_plugins = ["browsers"]

KEYS, APPLE, FROG = "Where are my keys?", "Where was the apple?", "Where was the frog?"


@pytest.fixture
def filmed(memory, day):
    memory.index(day, quick=True)


def hold(monkeypatch, owner, name):
    """Each call of that method is listed, and then waits for the event."""
    calls, may_go_on, method = [], threading.Event(), getattr(owner, name)

    def held(*given, **named):
        calls.append(given[1:])
        may_go_on.wait(120)
        return method(*given, **named)

    monkeypatch.setattr(owner, name, held)
    return calls, may_go_on


def link(page, name):
    return page.get_by_role("link", name=name)


def starts(memory):
    return [f"{each.start:%d %H:%M}" for each in memory.recordings()]


def test_a_cleared_time_of_asking_is_gone_and_a_deletion_is_confirmed(visit, memory, filmed):
    page = visit()
    (summary := page.locator(".as-of summary")).click()
    page.get_by_label("Time of asking").fill("2024-03-04 12:00")
    expect(summary).to_have_text("Asking as of 2024-03-04 12:00")
    expect(ask(page, KEYS)).to_contain_text("Asked as of Mon 4 Mar 2024, 12:00:00 UTC.")
    page.get_by_label("Time of asking").clear()
    expect(ask(page, FROG).locator(".reply")).to_have_text("In the pond")

    expect(page.locator(".history li")).to_have_count(2)
    button(page, f"Delete the answer to: {KEYS}").dblclick()
    expect(page.get_by_role("dialog")).to_contain_text(KEYS)
    assert len(memory.answers()) == 2
    page.locator("dialog .danger").dblclick()
    expect(page.locator(".question")).to_have_text([FROG])
    assert [each.question for each in memory.answers()] == [FROG]


def test_a_question_goes_on_behind_an_earlier_answer_and_typed_text_stays(visit, memory, filmed, monkeypatch):
    memory.converse(APPLE)
    _, may_look = hold(monkeypatch, CapableLooker, "look")
    page = visit()
    box = page.locator(".composer .bar input")
    box.fill("Half a thought")
    button(page, "Where did I leave my keys?").dblclick()
    expect(page.locator(".step")).to_be_visible()
    link(page, APPLE).click()
    expect(page.locator(".reply")).to_have_text("On the plate")
    expect(page.locator(".elsewhere")).to_contain_text("Still answering: Where did I leave my keys?")
    may_look.set()
    expect(page.locator(".elsewhere")).to_contain_text("Answered: ")
    page.go_back()
    expect(page.locator(".reply")).to_have_text("In the bowl")
    expect(box).to_have_value("Half a thought")
    assert len(memory.answers()) == 2


def test_back_and_reload_keep_the_search_and_back_only_closes_the_player(visit, filmed):
    page = visit("search")
    expect(search(page, "frog").first).to_contain_text("18:00")
    expect((found := search(page, "apple")).first).to_contain_text("08:00")
    found.first.click()
    page.locator("video").wait_for()
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(found.first).to_be_focused()
    found.first.click()
    link(page, "Open this day").click()
    expect(page.locator(".day h2")).to_have_text("Monday 4 March 2024")
    page.reload()
    page.go_back()
    expect(found.first).to_contain_text("08:00")
    page.go_back()
    expect(found.first).to_contain_text("18:00")
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("frog")
    expect(found.first).to_contain_text("18:00")
    assert "frog" not in page.url


def test_another_tab_drops_what_is_forgotten_and_no_more(visit, memory, day):
    write_timeline(day / "diary.jsonl", [("2024-03-04 18:00:25", "The frog is called Bartholomew.", "Maria")])
    memory.index(day, quick=True)
    page = visit()
    expect(ask(page, "What is the frog called?").locator(".reply")).to_be_visible()
    link(page, "Search").click()
    search(page, "frog").filter(has=page.locator("img")).first.click()
    expect(page.locator("dialog .line")).to_contain_text("Bartholomew")
    memory.forget("2024-03-04 18:00", "2024-03-04 19:00")
    expect(page.get_by_role("dialog")).to_contain_text("It may have been forgotten")
    expect(page.locator("video")).to_have_count(0)
    expect(page.locator("body")).not_to_contain_text("Bartholomew")
    expect(page.locator(".exchange")).to_have_count(0)
    expect(page.locator(".results .moment").first).to_contain_text("08:0")


def test_an_answer_that_forgetting_overtakes_is_not_shown(visit, memory, filmed, monkeypatch):
    _, may_look = hold(monkeypatch, CapableLooker, "look")
    card = ask(visit(), KEYS)
    expect(card.locator(".step")).to_be_visible()

    def forget():
        with memory.reopened() as own:
            own.forget("2024-03-04 08:00", "2024-03-04 09:00")

    # Erasing is done at once, but rewriting the file waits for the question.
    (forgetting := threading.Thread(target=forget)).start()
    expect(card.locator(".step")).to_have_count(0)
    may_look.set()
    forgetting.join()
    expect(card.get_by_role("alert")).to_contain_text("forgotten or moved while this was being answered")


def test_a_chapters_bin_takes_only_that_chapter_and_leaves_its_exact_gap(visit, memory, tmp_path):
    # The second file lies across the hour, where the chapters part.
    for clock, seconds in (("085400", 2), ("085955", 10), ("090556", 4)):
        memory.index(write_video(tmp_path / f"VID_20240304_{clock}.mp4", [("wall", seconds)]), quick=True)
    page = visit("timeline")
    for chapter, gaps in (("08:54", "08:54:00 to 09:00:00 UTC, 6 min"), ("09:00", "08:54:00 to 09:06:00 UTC, 12 min")):
        button(page, f"Forget {chapter}").click()
        button(page, "Forget for good").click()
        button(page, "Done").click()
        expect(page.locator(".gap")).to_have_text(f"Forgotten from {gaps}")
    expect(page.locator(".day")).to_contain_text("Nothing is kept from this day.")


def test_forgetting_a_guessed_time_spares_a_dated_file_that_comes_later(visit, memory, tmp_path):
    os.utime(undated := write_video(tmp_path / "undated.mp4", [("apple", 9)]), (1709812800, 1709812800))
    memory.index(undated, quick=True)
    guessed = memory.recordings()[0].start
    page = visit("timeline")
    page.locator(".chapter-head .round").click()
    button(page, "Forget for good").click()
    expect(page.get_by_role("dialog")).to_contain_text("Forgotten.")
    memory.index(write_video(tmp_path / f"VID_{guessed:%Y%m%d_%H%M%S}.mp4", [("frog", 15)]), quick=True)
    assert [memory.playback(each.id).is_whole for each in memory.recordings()] == [True]


def test_a_time_is_saved_once_then_again_for_its_camera_and_no_failure_is_silent(visit, memory, tmp_path, monkeypatch):
    for name in ("VID_20240304_080000.mkv", "VID_20240304_180000.mkv"):
        scenes, tags = [("wall", 2 + ("18" in name))], {"make": "Acme", "model": "Specs"}
        memory.index(write_video(tmp_path / name, scenes, metadata=tags), quick=True)
    calls, may_move = hold(monkeypatch, Memory, "retime")
    page = visit("timeline", **PHONE)

    def correct(to):
        page.locator(".files summary").first.click()
        button(page, "Change when VID_20240304_080000.mkv began").click()
        expect(page.get_by_role("dialog")).to_contain_text("On its own clock, now UTC,")
        page.get_by_label("It really began at").fill(to)

    correct("08:15")
    button(page, "Save").dblclick()
    expect(button(page, "Save")).to_be_disabled()
    may_move.set()
    expect(page.locator(".chapter h3")).to_have_text(["08:15", "18:00"])
    assert len(calls) == 1
    correct("2024-03-05 09:15")
    page.get_by_label("Move everything from").check()
    button(page, "Save").click()
    expect(page.locator(".day h2")).to_have_text("Tuesday 5 March 2024")
    assert starts(memory) == ["05 09:15", "05 19:00"]

    may_move.clear()
    correct("03/04/2024")
    button(page, "Save").click()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    may_move.set()
    expect(page.get_by_role("alert")).to_contain_text("Correcting the time failed. '03/04/2024' could have the day")
    button(page, "Dismiss").click()
    page.route("**/outline?*", lambda route: route.abort())
    expect(page.get_by_role("alert")).to_contain_text("egoscout does not answer")
    page.unroute("**/outline?*")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_range_that_reaches_ahead_is_warned_of_listed_and_lifted(visit, memory, day):
    page = visit("library")
    (library := page.locator(".library")).get_by_label("Since").fill("2024-03-04 12:00")
    library.get_by_label("Before").fill("2124-03-04 13:00")
    page.keyboard.press("Enter")
    for said in ("on each recording's own clock", "ends in the future", "0 saved answers"):
        expect(page.get_by_role("dialog")).to_contain_text(said)
    button(page, "Forget for good").click()
    button(page, "Done").click()
    memory.index(day, quick=True)
    first = memory.recordings()[0].id
    with memory.library.transaction():
        memory.library.recordings.add_remarks(first, ["its second picture track is not indexed"])
    expect(page.locator(".skipped")).to_have_text("VID_20240304_180000.mp4All of it is left out.")
    expect(page.locator(".remarks")).to_have_text("VID_20240304_080000.mp4Its second picture track is not indexed.")
    button(page, "Lift this").click()
    page.get_by_role("dialog").get_by_label("Since").fill("2024-03-04 12:00")
    page.keyboard.press("Enter")
    expect(button(page, "Lift this")).to_have_count(0)
    memory.index(day, quick=True)
    assert starts(memory) == ["04 08:00", "04 18:00"]


def test_a_first_run_names_its_folders_and_shows_its_progress(visit, memory, day, tmp_path, monkeypatch):
    watch = WatchSettings(folders=[str(day), str(tmp_path / "card")])
    memory.settings = memory.settings.model_copy(update={"watch": watch})
    _, may_embed = hold(monkeypatch, memory.models.image.__class__, "embed_pictures")

    def index():
        with memory.reopened() as own:
            own.index(day, quick=True)

    with memory.library.locks.announce("watching"):
        page = visit("search")
        expect(page.locator(".view:visible")).to_contain_text(f"Put video, sound or photos into {day} and ")
        expect(page.locator(".banner")).to_contain_text(f"The watched folder {tmp_path / 'card'} is missing.")
        (indexing := threading.Thread(target=index)).start()
        expect(page.locator(".banner")).to_contain_text("Indexing: 0 of 2 files can be searched.")
        found = search(page, "frog")
        expect(page.locator(".search")).to_contain_text("Nothing is found yet. 2 files cannot be searched until")
        may_embed.set()
        indexing.join()
        expect(found.first).to_be_visible()
        expect(page.locator(".banner progress")).to_have_count(0)


def test_a_line_from_the_next_file_plays_in_that_file(visit, memory, tmp_path):
    write_video(tmp_path / "VID_20240304_080000.mp4", [("apple", 20)])
    write_video(tmp_path / "VID_20240304_080020.mp4", [("wall", 10), ("frog", 10)])
    (tmp_path / "VID_20240304_080020.srt").write_text("1\n00:00:12,000 --> 00:00:14,000\nLook at that.\n")
    memory.index(sorted(tmp_path.glob("VID*")), quick=True)
    page = visit("search")
    page.evaluate(f"() => {{ {HOLD_STILL} }}")
    search(page, "apple").first.click()
    page.locator("dialog .line").click()
    expect(page.locator("#dialog-title")).to_have_text("Mon 4 Mar 2024, 08:00:32 VID_20240304_080020.mp4")
    assert first_picture_played(page) == (12, "frog")


def test_quick_skips_convert_only_where_they_end_and_cross_what_is_forgotten(visit, memory, filmed, monkeypatch):
    memory.forget("2024-03-04 08:00:30", "2024-03-04 08:01:00")
    calls, may_convert = hold(monkeypatch, Memory, "converted_clip")
    page = visit("timeline")
    page.evaluate(f"() => {{ {HOLD_STILL} }}")
    with page.expect_request("**/clip?*"):
        page.locator(".filmstrip button").first.click()
    expect(page.locator(".player-time")).to_contain_text("08:00:03")
    for _ in range(4):
        button(page, "Forward 10 s").click()
    expect(page.locator(".player-time")).to_contain_text("08:01:13")
    for _ in range(2):
        button(page, "Back 10 s").click()
    expect(page.locator(".player-time")).to_contain_text("08:00:23")
    may_convert.set()
    assert first_picture_played(page)[1] == "apple"
    assert [offset for _, offset, _ in calls][:2] == [3, 23]
