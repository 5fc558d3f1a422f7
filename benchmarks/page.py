"""The page on real models, in Chromium: how soon a day, search results and an answer's first step are on screen.

Each time runs from the click to the frame that shows the result, with every picture in view loaded.
It works on a copy of LIBRARY. QUESTIONS are files as for `scout eval`; each is searched for and asked.
"""

import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from measure import machine
from playwright.sync_api import Browser, Page, sync_playwright

from egoscout import Memory

SCREENS: dict[str, dict[str, Any]] = {
    "laptop": {"viewport": {"width": 1366, "height": 860}},
    "phone": {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True},
}
TIMED = """async ([control, result]) => {
    const old = new Set(document.querySelectorAll(result));
    const isShown = () => [...document.querySelectorAll(result)].some((element) => !old.has(element));
    const isInView = ({ top, left, width }) => width && top < innerHeight && left < innerWidth;
    const isLoading = (image) => !image.complete && isInView(image.getBoundingClientRect());
    const began = performance.now();
    document.querySelector(control).click();
    while (!isShown() || [...document.images].some(isLoading)) {
        if (document.querySelector(".view:not([hidden]) [role=alert]")) throw new Error(`${control} failed`);
        await new Promise((resolve) => setTimeout(resolve, 10));
    }
    await new Promise(requestAnimationFrame);
    return (performance.now() - began) / 1000;
}"""


class Visit:
    def __init__(self, browser: Browser, link: str) -> None:
        self._browser, self._link = browser, link
        self.seconds: dict[str, list[float]] = defaultdict(list)
        self.errors: list[str] = []

    def open(self, screen: str = "laptop", scheme: Any = "light") -> Page:
        page = self._browser.new_page(color_scheme=scheme, **SCREENS[screen])
        page.set_default_timeout(120_000)
        page.on("console", lambda said: self.errors.append(said.text) if said.type == "error" else None)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.goto(self._link)
        return page

    def time(self, name: str, page: Page, control: str, result: str) -> None:
        self.seconds[name].append(page.evaluate(TIMED, [control, result]))

    def day(self, page: Page, day: str) -> None:
        page.get_by_role("link", name="Timeline").click()
        page.locator(".day-content:not([aria-busy]) .chapter").first.wait_for()
        page.get_by_label("Month", exact=True).select_option(
            label=time.strftime("%B %Y", time.strptime(day, "%Y-%m-%d"))
        )
        self.time("a day opens", page, f'.dates a[href$="{day}"]', ".chapter")

    def search(self, page: Page, text: str) -> None:
        page.get_by_role("link", name="Search").click()
        page.get_by_role("searchbox").fill(text)
        self.time("search results, by words", page, ".search .primary", ".results .moment")

    def search_by_photo(self, page: Page, photo: bytes) -> None:
        page.locator("input[type=file]").set_input_files(
            {"name": "thing.jpg", "mimeType": "image/jpeg", "buffer": photo}
        )
        page.locator(".results:not([aria-busy])").wait_for()
        self.time("search results, by photo", page, ".search .primary", ".results .moment")

    def ask(self, page: Page, question: dict[str, Any]) -> None:
        page.get_by_role("link", name="Ask").click()
        if page.locator(".exchange").count():
            page.get_by_role("button", name="New question").click()
        else:
            page.get_by_text("Ask as of another time").click()
        page.locator(".as-of input").fill(question["asked_at"])
        page.locator(".composer .bar input").fill(question["question"])
        began = time.perf_counter()
        self.time("an answer's first step", page, ".composer .primary", ".step")
        page.locator(".reply").wait_for()
        self.seconds["the whole answer"].append(time.perf_counter() - began)
        page.wait_for_url(re.compile("#/ask/"))

    def audit(self, axe: str, screen: str, scheme: str, day: str, text: str) -> list[str]:
        """What axe-core finds in each view and in the player."""
        page, findings = self.open(screen, scheme), []
        page.evaluate(axe)
        for hash_, control, result in (
            ("ask", ".history a", ".strip"),
            (f"timeline/{day}", ".chapter h3", ".chapter"),
            ("library", ".library h1", ".figures"),
            ("search", ".search .primary", ".results .moment"),
            ("search", ".results .moment", ".player-foot"),
        ):
            page.evaluate("(hash) => { location.hash = hash; }", f"#/{hash_}")
            if control == ".search .primary":
                page.get_by_role("searchbox").fill(text)
            page.locator(control).first.click()
            page.locator(result).first.wait_for()
            violations = page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]
            findings += [f"{screen}, {scheme}, {result}: {each['id']} ({each['impact']})" for each in violations]
        page.close()
        return findings


@contextmanager
def scout_ui(library: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "egoscout", "ui", "--no-browser", "--no-watch", "--library", str(library)]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            link = server.stdout.readline().strip()
            print(f"The link is printed after {time.perf_counter() - began:.2f} s.")
            yield link
        finally:
            server.terminate()


def evenly(items: list[Any], count: int) -> list[Any]:
    return items[:: max(len(items) // count, 1)][:count]


@click.command(help=__doc__)
@click.argument("library", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("questions", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--searches", default=20, show_default=True, help="From each file.")
@click.option("--asks", default=8, show_default=True, help="From each file.")
@click.option(
    "--axe", envvar="AXE_CORE", required=True, type=click.Path(exists=True, path_type=Path), help="axe.min.js"
)
@click.option("--chromium", envvar="CHROMIUM", default=shutil.which("chromium"))
def main(library: Path, questions: tuple[Path, ...], searches: int, asks: int, axe: Path, chromium: str) -> None:
    files = [list(map(json.loads, file.read_text(encoding="utf-8").splitlines())) for file in questions]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        with Memory.open(library) as memory:
            copy, hours = memory.backup(Path(folder) / "library"), memory.status().hours_by_day
            frames = [frame for day in hours for chapter in memory.day(day).chapters for frame in chapter.frames]
            photos = [memory.frame(frame).content for frame in evenly(frames, 10)]
        browser = playwright.chromium.launch(executable_path=chromium)
        print(f"{machine()}, Chromium {browser.version}\n{sum(hours.values()):.1f} h on {len(hours)} days")
        with scout_ui(copy) as link:
            visit = Visit(browser, link)
            page = visit.open()
            for day in hours if len(hours) > 1 else ():  # The only day is open already.
                visit.day(page, day)
            for question in (question for file in files for question in evenly(file, searches)):
                visit.search(page, question["question"])
            for photo in photos:
                visit.search_by_photo(page, photo)
            for question in (question for file in files for question in evenly(file, asks)):
                visit.ask(page, question)
            print(f"{'seconds':28}  count  median  slowest")
            for name, seconds in visit.seconds.items():
                print(
                    f"{name:28}  {len(seconds):5}  {statistics.median(seconds):6.2f}  {max(seconds):7.2f}", flush=True
                )
            looks = [(screen, scheme) for screen in SCREENS for scheme in ("light", "dark")]
            source, text = axe.read_text(encoding="utf-8"), files[0][0]["question"]
            findings = [found for look in looks for found in visit.audit(source, *look, max(hours), text)]
    print(
        f"axe-core findings: {len(findings)}",
        *findings,
        f"console errors: {len(visit.errors)}",
        *visit.errors,
        sep="\n",
    )


if __name__ == "__main__":
    main()
