"""Chromium, driven through its DevTools protocol. ChromeDriver would make each step several times dearer."""

import base64
import itertools
import json
import os
import select
import subprocess

from .browser import ENTER, Browser, BrowserError
from .support import ROOT, TIMEOUT, eventually

FLAGS = [
    "--lang=en-US",
    "--no-proxy-server",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
    "--in-process-gpu",
    "--enable-features=NetworkServiceInProcess2",
    "--disable-site-isolation-trials",  # with the next, so that a navigation starts no process
    "--disable-features=RenderDocument,ProactivelySwapBrowsingInstance,SpareRendererForSitePerProcess",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(f"--disable-{part}" for part in "gpu quic background-networking component-update sync dev-shm-usage".split()),
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # Chromium has no sandbox for root
]
# The middle of what the screen shows of `e`, unless it is busy or something else covers it.
PLACE = """!e.closest("[aria-busy]") && [...e.getClientRects()].map(box => ({
               x: (Math.max(box.left, 0) + Math.min(box.right, innerWidth)) / 2,
               y: (Math.max(box.top, 0) + Math.min(box.bottom, innerHeight)) / 2,
           })).find(({x, y}) => e.contains(document.elementFromPoint(x, y)))"""
# A panel that loads can move `e` before the click arrives. The page then gets no click, and `hasMissed` says so.
GUARD = """window.guard?.abort(), window.guard = new AbortController(), window.hasMissed = false,
           ["mousedown", "mouseup", "click"].map(type => addEventListener(type, event => {
               hasMissed ||= type != "click" && e.isConnected && !e.contains(event.target);
               if (hasMissed) event.preventDefault(), event.stopImmediatePropagation();
           }, {capture: true, signal: guard.signal}))"""
CHOOSE = """e.focus(), e.selectedIndex = [...e.options].findIndex(option => option.text == arguments[1]),
            e.selectedIndex >= 0 &&
            ["input", "change"].map(type => e.dispatchEvent(new Event(type, {bubbles: true})))"""


def fault_in(event):
    """The exception or error message that an event tells of, if any. Error replies of the API are none."""
    match event["method"], event["params"]:
        case "Log.entryAdded", {"entry": {"source": "network", "url": url}} if "/v1/" in url:
            return None
        case "Log.entryAdded", {"entry": {"level": "error"} as fault}:
            return fault
        case "Runtime.exceptionThrown", {"exceptionDetails": fault}:
            return fault
        case "Runtime.consoleAPICalled", {"type": "error" | "assert", "args": fault}:
            return fault


class Chromium(Browser):
    """It reads from descriptor 3 and writes to 4, each message as JSON before a zero byte. It ends with the pipe."""

    def __init__(self):
        command = ["sh", "-c", 'exec chromium-headless-shell "$@" 3<&0 4>&1 </dev/null >&2', "sh", *FLAGS]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._ids, self._unread, self._session, self._faults = itertools.count(1), b"", {}, []
        self._has_loaded = False
        tab = self.command("Target.createTarget", url="about:blank")
        self._session = self.command("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Runtime", "Log"):
            self.command(f"{domain}.enable")

    def close(self):
        self._process.communicate(timeout=TIMEOUT)

    def _receive(self):
        while b"\0" not in self._unread:
            if not select.select([self._process.stdout], [], [], 2 * TIMEOUT)[0]:
                raise TimeoutError("Chromium does not answer")
            if not (more := os.read(self._process.stdout.fileno(), 1 << 16)):
                raise EOFError("Chromium has ended")
            self._unread += more
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        self._has_loaded |= message.get("method") == "Page.loadEventFired"
        if "method" in message and (fault := fault_in(message)):
            self._faults.append(json.dumps(fault))
        return message

    def command(self, method, **parameters):
        request = {"id": next(self._ids), "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != request["id"]:
            continue
        if error := reply.get("error") or reply["result"].get("exceptionDetails") or reply["result"].get("errorText"):
            raise BrowserError(f"{method}: {error}")
        return reply["result"]

    def evaluate(self, expression, *arguments):
        call = f"(function () {{ return {expression} }})(...{json.dumps(arguments)})"
        reply = self.command("Runtime.evaluate", expression=call, awaitPromise=True, returnByValue=True)
        return reply["result"].get("value")

    def _settle(self):
        """Lets the page handle the events that an action has queued."""
        eventually(lambda: self.evaluate("new Promise(done => setTimeout(done, 0, true))"))

    def _await_load(self):
        while not self._has_loaded:
            self._receive()

    def open(self, url):
        self._has_loaded = False
        if "loaderId" in self.command("Page.navigate", url=url):  # more than the fragment has changed
            self._await_load()
        self._settle()

    def reload(self):
        self._has_loaded = False
        self.command("Page.reload")
        self._await_load()

    def go(self, steps):
        """Back or forward, within one document."""
        self.evaluate(f"new Promise(done => (addEventListener('hashchange', () => done()), history.go({steps})))")
        self._settle()

    def _click_at(self, place, number):
        for kind in ("mousePressed", "mouseReleased"):
            self.command("Input.dispatchMouseEvent", type=kind, button="left", clickCount=number, **place)
        self._settle()

    def point_at(self, selector, text=""):
        self.command("Input.dispatchMouseEvent", type="mouseMoved", **self._use(selector, text, PLACE))

    def click(self, selector, text=""):
        """Returns where."""

        def hit(place):
            self._click_at(place, 1)
            return not self.evaluate("window.guard?.abort(), window.hasMissed") and place

        return self._use(selector, text, f"{GUARD}, {PLACE}", hit)

    def double_click(self, selector, text="", between=lambda: None):
        """Both clicks are at the same place, whatever is there by the second."""
        place = self.click(selector, text)
        between()
        self._click_at(place, 2)

    def focus(self, selector, text=""):
        self._use(selector, text, "e.focus(), e == document.activeElement")

    def press_enter(self, selector, text="", times=1):
        self.focus(selector, text)
        for kind in ("keyDown", "keyUp") * times:
            self.command("Input.dispatchKeyEvent", type=kind, key="Enter", windowsVirtualKeyCode=13, text="\r")
        self._settle()

    def type(self, selector, text):
        """In place of what the field has."""
        self._use(selector, "", "e.focus(), e.select(), e == document.activeElement")
        self.command("Input.insertText", text=text.removesuffix(ENTER))
        if text.endswith(ENTER):
            self.press_enter(selector)

    def choose(self, selector, label):
        self._use(selector, label, CHOOSE)

    def emulate(self, width, height, scheme="light"):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.command("Emulation.setDeviceMetricsOverride", **screen)
        self.command("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def screenshot(self):
        """As PNG."""
        return base64.b64decode(self.command("Page.captureScreenshot")["data"])

    def violations(self):
        """What axe-core finds wrong with the page's accessibility."""
        if not self.evaluate("'axe' in window"):
            self.command("Runtime.evaluate", expression=(ROOT / "tests/node_modules/axe-core/axe.min.js").read_text())
        return self.evaluate(
            """axe.run({preload: false, resultTypes: ["violations"]}).then(({violations}) =>
               violations.flatMap(({id, nodes}) => nodes.map(n => `${id} ${n.target}: ${n.failureSummary}`)))"""
        )

    def faults(self):
        """Exceptions and breaches of the page's policy since the last call."""
        self._settle()
        faults, self._faults = self._faults, []
        return faults
