"""The page in real Chromium, on the real server and scripted models. A test file names this in `pytest_plugins`.

PYTEST_DONT_REWRITE, since it is imported before that.
"""

import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from scripted import THINGS
from served import served

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
AXE_CORE = os.environ.get("AXE_CORE")
MARKUP = "<img src=x onerror=alert(1)>"
LAPTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
FIRST_PICTURE = """async (video) => {
    while (video.readyState < 2 || video.seeking || !video.videoWidth) await new Promise(requestAnimationFrame);
    video.pause();
    const canvas = new OffscreenCanvas(96, 64).getContext("2d");
    canvas.drawImage(video, 0, 0);
    const pixels = [10, 50].map((x) => [...canvas.getImageData(x, 32, 1, 1).data].slice(0, 3));
    return [video.currentTime, ...pixels.find((pixel) => Math.min(...pixel) < 150)];
}"""
# However slow the machine, a video then stays at the second where the page put it.
HOLD_STILL = "HTMLMediaElement.prototype.play = async function () { this.preload = 'auto'; }"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on PATH or in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


def is_trouble(said):
    """A browser logs each refused request, which the page is there to explain."""
    return said.type == "error" and not re.search("status of (400|404|429|503)|ERR_FAILED", said.text)


@pytest.fixture
def visit(browser, memory):
    """Opens a view. The test fails on any console error, or any request to another origin."""
    troubles = []

    def opened(view="ask", **options):
        # The browser's own zone must not matter.
        page = browser.new_page(timezone_id="America/Denver", **(options or LAPTOP))
        page.on("console", lambda said: is_trouble(said) and troubles.append(said.text))
        page.on("pageerror", troubles.append)
        page.on("request", lambda sent: f"127.0.0.1:{address.port}/" in sent.url or troubles.append(sent.url))
        page.set_default_timeout(60_000)
        page.goto(f"{address.link}#/{view}")
        return page

    with served(memory) as address:
        yield opened
        for context in browser.contexts:
            context.close()
    assert troubles == [], troubles


def ask(page, question):
    expect(page.locator(".composer .primary")).to_be_enabled()
    page.locator(".composer .bar input").fill(question)
    page.keyboard.press("Enter")
    return page.locator(".exchange").last


def button(scope, name):
    return scope.get_by_role("button", name=name)


def check_page(page):
    """It fits the screen, words have stayed text, and axe finds nothing."""
    fits = "(width) => [...document.querySelectorAll('html, dialog')].every((e) => e.scrollWidth <= width)"
    assert page.evaluate(fits, page.viewport_size["width"])
    assert page.locator("img[src=x]").count() == 0
    if AXE_CORE:
        if not page.evaluate("'axe' in window"):
            page.evaluate(Path(AXE_CORE).read_text(encoding="utf-8"))
        violations = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]
        assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == []


def thing_of(colour):
    return min(THINGS, key=lambda thing: sum(abs(a - b) for a, b in zip(colour, THINGS[thing], strict=True)))


def first_picture_played(page):
    """The second in the video element at which it plays, and the thing that its pixels show."""
    seconds, *colour = page.locator("video").evaluate(FIRST_PICTURE)
    return seconds, thing_of(colour)


def search(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")
    return page.locator(".results .moment")
