"""How long each view of the dashboard takes to draw: python benchmarks/pages.py [--postgres URL] [--small]

The site is simulated, with 2.9M ratings of 110,000 items by 40,000 people. Times run until the last chart is painted
in headless Chromium, on loopback:

    click   from another view, the first time that this one is shown
    again   the same, repeated (median)
    link    a link opened in a new tab (median), in a browser that has seen the dashboard before
    cold    a link opened in a browser that has not, and so must fetch the chart library if the view has a chart

CPU time is that of the server and the browser together, and kB is what a view's own requests fetch.
"""

import argparse
import os
import shutil
import statistics
import tempfile
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import psutil
from http_setup import KEY, add_postgres_argument, aftertaste, import_community, scratch_database, serving
from playwright.sync_api import sync_playwright

from aftertaste.simulation.community import simulate
from aftertaste.simulation.recipe import RATEBEER_SIZE

REPEATS = 3
REST = 0.5
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]

# Resolves to the milliseconds since `hash` was set or, with none, since the page began to load.
DRAWN = """async (hash) => {
  const start = hash === null ? 0 : performance.now();
  if (hash !== null) await new Promise((changed) => { onhashchange = changed; location.hash = hash; });
  const frame = () => new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  while (!document.querySelector("main") || document.querySelector("[aria-busy]")) await frame();
  await frame();
  const failure = document.querySelector("[role=alert], .sign-in");
  if (failure) throw new Error(failure.textContent);
  return performance.now() - start;
}"""
TRANSFERRED = """() => {
  const bytes = performance.getEntriesByType("resource").reduce((sum, entry) => sum + entry.transferSize, 0);
  performance.clearResourceTimings();
  return bytes;
}"""
NOWHERE = "#/nowhere"


def views(client):
    heaviest = client.get("/users").json()["users"][0]
    learner = next(row for row in client.get("/dashboard/people").json()["users"] if row["level"] > 1)
    item = client.get("/popular").json()["items"][0]["item"]
    return {
        "overview": "#/",
        "people": "#/people",
        "people, searched": "#/people?q=77",
        **{f"person, {row['ratings']:,} ratings": f"#/people/{quote(row['user'])}" for row in (learner, heaviest)},
        "acquired tastes": "#/tastes",
        "tastes, every item": "#/tastes?min_ratings=1&show=all",
        "tastes, searched": "#/tastes?q=ale",
        "item": f"#/items/{quote(item)}",
        "community": "#/community",
        "try it": "#/try",
        "results": "#/results",
        "operations": "#/operations",
    }


def cpu_seconds():
    """On a busy machine this is steadier than the clock."""
    total = 0.0
    for process in psutil.Process().children(recursive=True):
        try:
            total += sum(process.cpu_times()[:4])
        except psutil.Error:
            continue
    return total


def measure(server, folder):
    with server.client() as client:
        addresses = views(client)
    options = {"executable_path": shutil.which("chromium"), "args": FLAGS}
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(**options) as browser,
        # Only a profile on disk keeps compiled code, as a real browser does.
        playwright.chromium.launch_persistent_context(folder / "profile", **options) as returning,
    ):

        def sign_in(context):
            context.add_init_script(f"if (location.host) sessionStorage['aftertaste-key'] = '{KEY}'")
            return context

        def open_link(context, address):
            with context.new_page() as tab:
                time.sleep(REST)  # the browser's own work on a new tab is not the page's
                before = cpu_seconds()
                tab.goto(f"{server.url}/{address}", wait_until="commit")
                return tab.evaluate(DRAWN, None), 1000 * (cpu_seconds() - before)

        page = sign_in(returning).new_page()
        page.goto(f"{server.url}/#/")  # which has a chart, and so fetches the library
        page.evaluate(DRAWN, None)
        page.evaluate(DRAWN, NOWHERE)
        print(f"The dashboard's own files: {page.evaluate(TRANSFERRED) / 1000:,.0f} kB, once\n")

        def click(address):
            before = cpu_seconds()
            times = page.evaluate(DRAWN, address), 1000 * (cpu_seconds() - before)
            page.evaluate(DRAWN, NOWHERE)
            return times

        print(f"{'ms (CPU ms)':24}", *(f"{way:>13}" for way in ("click", "again", "link", "cold")), "    kB")
        for name, address in addresses.items():
            page.evaluate(TRANSFERRED)
            first, size = click(address), page.evaluate(TRANSFERRED)
            again = statistics.median_low(click(address) for _ in range(REPEATS))
            link = statistics.median_low(open_link(returning, address) for _ in range(REPEATS))
            with sign_in(browser.new_context()) as newcomer:
                cold = open_link(newcomer, address)
            cells = (f"{clock:6.0f} ({cpu:4.0f})" for clock, cpu in (first, again, link, cold))
            print(f"{name:24}", *cells, f"{size / 1000:6.0f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_postgres_argument(parser, required=False)
    parser.add_argument("--small", action="store_true", help="a hundredth of the size")
    parser.add_argument("--keep", type=Path, metavar="FILE", help="keep the site in this SQLite file, and use it again")
    arguments = parser.parse_args()
    if not shutil.which("chromium"):
        parser.error("chromium is not on PATH")
    recipe = replace(RATEBEER_SIZE, users=400, items=1_100, ratings=29_000) if arguments.small else RATEBEER_SIZE
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file = (arguments.keep or folder / "site.db").resolve()
        on_postgres = arguments.postgres and not arguments.keep
        with scratch_database(arguments.postgres) if on_postgres else nullcontext(f"sqlite:///{file}") as url:
            if not file.exists():
                import_community(url, simulate(recipe), folder)
                aftertaste(url, "train")
            with serving(url, folder / "log", "--no-schedule") as server:
                server.wait_for("/health/ready")
                with server.client() as client:
                    size = client.get("/status").json()
                kind = url.partition(":")[0]
                print(f"{size['ratings']:,} ratings, {size['items']:,} items, {size['users']:,} people; {kind}")
                print(f"{os.cpu_count()} cores, load {psutil.getloadavg()[0]:.1f}")
                measure(server, folder)


if __name__ == "__main__":
    main()
