"""One tour of the page in the system's own Firefox. Playwright drives only its own build, so Marionette does it."""

import inspect
import os
import shutil
import subprocess

import pytest
from browsers import FIRST_PICTURE, HOLD_STILL, thing_of
from marionette_driver import By, Wait, errors
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette
from served import film_rooms, record_talk, served

FIREFOX = os.environ.get("FIREFOX") or shutil.which("firefox-esr") or shutil.which("firefox")

pytestmark = pytest.mark.skipif(not FIREFOX, reason="firefox is not on PATH or in FIREFOX")


class Tab:
    """Each step waits for the page, which may draw an element anew at any time."""

    def __init__(self, driver):
        self.driver = driver

    def _until(self, step, what):
        passing = (errors.StaleElementException, errors.ElementClickInterceptedException)
        return Wait(self.driver, 60, ignored_exceptions=passing).until(lambda _: step(), message=what)

    def _first(self, selector, text):
        matching = (each for each in self.driver.find_elements(By.CSS_SELECTOR, selector) if text in each.text)
        return next((each for each in matching if each.is_displayed() and each.is_enabled()), None)

    def find(self, selector, text=""):
        return self._until(lambda: self._first(selector, text), f"no {selector} says '{text}'")

    def click(self, selector, text=""):
        self._until(lambda: (found := self._first(selector, text)) and not found.click(), f"no {selector} to click")

    def lacks(self, selector):
        self._until(lambda: not self.driver.find_elements(By.CSS_SELECTOR, selector), f"{selector} is still there")

    def thing_played(self):
        script = f"({FIRST_PICTURE})(arguments[0]).then(arguments[1])"
        return thing_of(self.driver.execute_async_script(script, [self.find("video")], sandbox=None)[1:])


def start_without_python_in_the_child(monkeypatch):
    """Marionette's `preexec_fn` has the forked child free PyAV's scalers, and wait for threads that it lacks."""
    start = subprocess.Popen.__init__

    def in_its_own_session(*given, **named):
        arguments = inspect.signature(start).bind(*given, **named).arguments
        if arguments.pop("preexec_fn", None):
            arguments["start_new_session"] = True
        start(**arguments)

    monkeypatch.setattr(subprocess.Popen, "__init__", in_its_own_session)


@pytest.fixture
def tab(memory, day, tmp_path, monkeypatch):
    start_without_python_in_the_child(monkeypatch)
    memory.index(day, quick=True)
    # Port 0 has Firefox choose a free one.
    driver = Marionette(bin=FIREFOX, port=0, headless=True, workspace=str(tmp_path), gecko_log=os.devnull)
    try:
        driver.start_session()
        driver.timeout.script = 60
        with served(memory) as address:
            driver.navigate(address.link)
            driver.execute_script(HOLD_STILL, sandbox=None)
            yield Tab(driver)
    finally:
        driver.cleanup()


def test_asking_playing_searching_correcting_and_forgetting(tab, memory):
    tab.find(".composer .bar input").send_keys("Where are my keys?", Keys.ENTER)
    tab.find(".reply", "In the bowl")
    tab.find(".lane .proof")
    tab.click(".chosen .moment")
    assert tab.thing_played() == "keys"
    tab.click(".player-state button", "converted copy")
    tab.find(".player-state", "Playing a converted copy")
    assert tab.thing_played() == "keys"
    tab.find("video").send_keys(Keys.ESCAPE)
    tab.lacks("dialog")

    tab.click("nav a", "Search")
    tab.find("input[type=search]").send_keys("frog", Keys.ENTER)
    tab.find(".results .moment", "18:00")
    tab.click("nav a", "Timeline")
    tab.click(".files summary")
    tab.click(".files .round")
    tab.find("dialog input").clear()
    tab.find("dialog input").send_keys("09:15", Keys.ENTER)
    tab.lacks("dialog")
    tab.find(".chapter h3", "09:15")
    tab.lacks(".exchange")
    tab.click(".chapter-head .round")
    tab.click("dialog button", "Forget for good")
    tab.click("dialog button", "Done")
    tab.lacks("dialog")
    tab.find(".gap", "Forgotten from 09:15:00 to 09:16:20 UTC, 80 s")
    assert [f"{each.start:%H}" for each in memory.recordings()] == ["18"]

    tab.driver.refresh()
    tab.find(".day h2", "Monday 4 March 2024")
    tab.driver.go_back()
    tab.find(".results .moment", "18:00")
    tab.click("nav a", "Library")
    tab.find(".library", "1 of 1 file")
    tab.lacks("[role=alert]")


def test_naming_a_voice_correcting_a_line_and_marking_a_thing(tab, memory, tmp_path, monkeypatch):
    record_talk(memory, tmp_path, monkeypatch)
    film_rooms(memory, tmp_path, monkeypatch)
    tab.click("nav a", "People")
    tab.click(".voice .play")
    tab.find(".voice .icon-stop")
    tab.click(".voice .chip", "This is me")
    tab.click(".person .link")
    tab.click(".line-row .round")
    tab.find("textarea").send_keys(Keys.ESCAPE)
    tab.lacks(".correction")
    tab.click("dialog .line-row .round")
    tab.find("textarea").send_keys(" Surely.", Keys.ENTER)
    tab.find(".line .pill", "Corrected")
    tab.click(".dialog-head .round")
    tab.lacks("dialog")

    tab.click("nav a", "Timeline")
    tab.click(".filmstrip li:last-child button")
    tab.click("dialog button", "Mark a thing")
    surface = tab.find(".box-surface[style]")
    across, down = surface.rect["width"], surface.rect["height"]
    mouse = tab.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
    # Offsets are from the picture's middle.
    mouse.pointer_move(round(across / 4), round(down / 8), origin=surface).pointer_down()
    mouse.pointer_move(round(across * 5 / 12), round(down * 3 / 8), origin=surface).pointer_up().perform()
    tab.find(".marking input").send_keys("keys", Keys.ENTER)
    tab.click("dialog a", "See your things")
    tab.find(".thing", "Last seen Thu 7 Mar 2024")
    tab.find(".box-overlay rect")
