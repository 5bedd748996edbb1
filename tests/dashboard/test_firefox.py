"""A stock Firefox, over WebDriver BiDi, which it speaks itself. Playwright needs a build of its own."""

import itertools
import json
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from websockets.sync.client import connect

from tests.dashboard.browsing import CUT_NUMBERS, MARKS, VIEWS, hosted, names
from tests.service.deployment import train_once, until

# With no names to look up, Firefox's own services reach nobody.
OFFLINE = 'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'


class Firefox:
    def __init__(self, socket):
        self._socket, self._ids, self.errors = socket, itertools.count(), []
        self.ask("session.new", capabilities={})
        self.context = self.ask("browsingContext.create", type="tab")["context"]
        self.ask("session.subscribe", events=["log.entryAdded"], contexts=[self.context])

    def ask(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(120)))["type"] == "event":
            if reply["params"]["level"] == "error":
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def handle(self, expression):
        reply = self.ask("script.evaluate", expression=expression, target={"context": self.context}, awaitPromise=True)
        assert reply["type"] == "success", reply
        return reply["result"]

    def value(self, expression):
        return json.loads(self.handle(f"JSON.stringify({expression})")["value"])

    def texts(self, selector):
        until(lambda: self.value("!document.querySelector('[aria-busy]')"), 120)
        return self.value(f"[...document.querySelectorAll({selector!r})].map(each => each.textContent)")

    def visit(self, address):
        self.handle(f"new Promise((done) => {{ onhashchange = () => done(); location.hash = {address!r}; }})")


@contextmanager
def firefox(profile):
    if not (program := shutil.which("firefox-esr")):
        pytest.skip("needs firefox-esr on PATH")
    (profile / "user.js").write_text(OFFLINE)
    command = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    announcement = profile / "WebDriverBiDiServer.json"
    with subprocess.Popen(command) as process:
        try:
            port = json.loads(until(lambda: announcement.exists() and announcement.read_text(), 120))["ws_port"]
            with connect(f"ws://127.0.0.1:{port}/session", proxy=None, open_timeout=120) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


def test_every_view_and_an_upload_work_in_firefox(databases, tmp_path):
    file = tmp_path / "ratings.csv"
    file.write_text("user,item,rating,time\nann,beer-001,4,2020-01-01\n")
    with hosted(databases.copy(train_once(databases, "sqlite")), demo=True) as site, firefox(tmp_path) as browser:
        site.await_model(1)
        context = browser.context
        browser.ask("browsingContext.setViewport", context=context, viewport={"width": 390, "height": 800})
        browser.ask("browsingContext.navigate", context=context, url=str(site.client.base_url), wait="complete")
        assert len(browser.texts(MARKS)) == 10
        for address in VIEWS:
            browser.visit(address)
            assert browser.texts("[role=alert]") == browser.value(f"({CUT_NUMBERS})()") == [], address
        browser.visit("#/tastes")
        assert browser.texts("[aria-label=Items] a") == names(site.get("acquired-tastes", limit=20))

        browser.visit("#/operations")
        assert browser.texts(".picker") == ["Choose a file"]
        picker = {"sharedId": browser.handle("document.querySelector('[type=file]')")["sharedId"]}
        browser.ask("input.setFiles", context=context, element=picker, files=[str(file)])
        until(lambda: browser.texts("fieldset .primary") == ["Import"])
        browser.handle("document.querySelector('fieldset .primary').click()")
        assert browser.texts("fieldset .notice")[0].startswith("Imported ratings.csv")
        assert browser.errors == []
