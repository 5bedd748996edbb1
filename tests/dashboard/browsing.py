"""A real server in this process, and a watched browser tab."""

import socket
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import uvicorn
from fastapi import Response
from playwright.sync_api import expect

from aftertaste.settings import Config
from aftertaste.store.database import Database
from aftertaste_service.app import create_app
from tests.service.deployment import AUTHORISED, KEY, Site, until

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]
PREFIX = "/recommender"
MARKS = ".scatterlayer .point"
VIEWS = (
    "#/people",
    "#/people/user-001",
    "#/tastes",
    "#/items/beer-001",
    "#/community",
    "#/try",
    "#/results",
    "#/operations",
    "#/",
)
PATIENCE = 120_000  # milliseconds; it only keeps a broken test from hanging
# The text of cells and figures that reach past their own box or their card's.
CUT_NUMBERS = """() => [...document.querySelectorAll("main :is(td, .value, .facts strong)")].filter(each => {
    const range = document.createRange();
    range.selectNodeContents(each);
    const [text, box, card] = [range, each, each.closest(".card")].map(part => part.getBoundingClientRect());
    return text.width && (text.right > Math.min(card.right, box.right) + 1 || text.left < box.left - 1);
}).map(each => each.innerText)"""

expect.set_options(timeout=PATIENCE)


def behind_a_proxy(app):
    """As a proxy that strips its prefix does, and that has another site everywhere else."""

    async def proxied(scope, receive, send):
        if scope["type"] == "http":
            if not scope["path"].startswith(f"{PREFIX}/"):
                return await Response("Another site", 404)(scope, receive, send)
            scope = scope | {name: scope[name][len(PREFIX) :] for name in ("path", "raw_path")}
        return await app(scope, receive, send)

    return proxied


@contextmanager
def hosted(database_url, demo=False, proxied=False, port=0):
    config = Config(database_url=database_url, api_key=KEY)
    app = create_app(config, demo=demo)
    server = uvicorn.Server(uvicorn.Config(behind_a_proxy(app) if proxied else app, log_config=None, ws="none"))
    with socket.create_server(("127.0.0.1", port)) as listener, Database.of(config) as store:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}{PREFIX * proxied}/"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            until(lambda: server.started)
            with httpx.Client(base_url=url, headers=AUTHORISED, timeout=120, trust_env=False) as client:
                yield Site(client, store, config)
        finally:
            server.should_exit = True
            thread.join()


def names(reply):
    return [row["name"] for row in reply["items"]]


class Tab:
    def __init__(self, context):
        self.page, self.faults, self.requests, self._host = context.new_page(), [], [], None
        self.page.set_default_timeout(PATIENCE)
        self.page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))
        self.page.on("dialog", lambda dialog: (self.faults.append(f"alert: {dialog.message}"), dialog.dismiss()))
        self.page.on("request", self._watch)
        self.main = self.page.locator("main")

    def _watch(self, request):
        address = urlsplit(request.url)
        self.requests.append(address.path)
        if (
            address.scheme not in ("data", "blob") and address.netloc != self._host
        ) or KEY in request.url + self.page.url:
            self.faults.append(request.url)

    def open(self, site, address=""):
        self._host = site.client.base_url.netloc.decode()
        self.page.goto(f"{site.client.base_url}{address}")
        self.settle()

    def sign_in(self, site, address="", key=KEY):
        self.open(site, address)
        self.type_key(key)
        expect(self.button("Sign out")).to_be_visible()
        self.settle()

    def type_key(self, key):
        self.page.get_by_label("API key").fill(key)
        self.page.keyboard.press("Enter")

    def visit(self, address):
        """As a click on a link does, with no page load."""
        self.page.evaluate(
            "(hash) => new Promise((done) => { onhashchange = () => done(); location.hash = hash; })", address
        )
        self.settle()

    def settle(self):
        self.page.wait_for_selector("[aria-busy]", state="detached", strict=False)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def card(self, title):
        return self.page.locator("section", has=self.page.get_by_role("heading", name=title, exact=True))

    def links(self, title):
        return self.card(title).get_by_role("link")

    def rows(self, table):
        """The text of each cell."""
        self.settle()
        rows = self.page.get_by_role("table", name=table, exact=True).locator("tbody tr")
        return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))")

    def confirm(self, action):
        self.page.get_by_role("dialog").get_by_role("button", name=action).click()

    def choose(self, file):
        self.page.get_by_label("Choose a file").set_input_files(file)
        self.settle()

    def cut_numbers(self):
        return self.page.evaluate(CUT_NUMBERS)

    def heading(self):
        return self.page.get_by_role("heading", level=1)

    @contextmanager
    def refused(self, status):
        """Chromium logs every reply with an error status, so one that a test provokes is expected."""
        yield
        expected = [fault for fault in self.faults if f"status of {status}" in fault]
        assert expected
        self.faults[:] = [fault for fault in self.faults if fault not in expected]
