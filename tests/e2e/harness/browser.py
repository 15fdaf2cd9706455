"""Chromium, driven through ChromeDriver, and Firefox, through Marionette: Debian has no geckodriver."""

import contextlib
import json
import os
import shutil
import socket
import subprocess

from selenium import webdriver
from selenium.common import exceptions
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.select import Select

from .support import ROOT, TIMEOUT, eventually, free_port

FLAGS = [
    "--headless",
    "--lang=en-US",
    "--no-first-run",
    "--no-proxy-server",
    "--hide-scrollbars",
    "--remote-debugging-pipe",  # it ends with the pipe; ChromeDriver's signal reaches only Debian's wrapper script
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(f"--disable-{part}" for part in "gpu quic background-networking component-update sync dev-shm-usage".split()),
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # Chromium has no sandbox for root
]
ENTER = "\ue007"
VISIBLE = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"


class Browser:
    """What tests do with a page. A subclass gives open, evaluate, close, _click, _type and NOT_YET."""

    def text(self, selector):
        """Of all visible matches, with each run of blanks as one space."""
        return " ".join(" ".join(self.evaluate(f"{VISIBLE}.map(e => e.innerText)", selector)).split())

    def count(self, selector):
        return self.evaluate(f"{VISIBLE}.length", selector)

    def value(self, selector):
        return self.evaluate("document.querySelector(arguments[0]).value", selector)

    def wait_for(self, selector, text):
        __tracebackhide__ = True

        def shown():
            found = self.text(selector)
            assert text in found, f"{selector} shows {found!r}"
            return True

        eventually(shown, interval=0.05)

    def use(self, selector, text, action):
        """Does the action with the first match that has this text, once there is one, in the middle of the screen."""
        __tracebackhide__ = True
        script = f"""{VISIBLE}.filter(e => e.innerText.includes(arguments[1])).slice(0, 1)
                     .map(e => (e.scrollIntoView({{block: "center"}}), e))"""

        def done():
            with contextlib.suppress(*self.NOT_YET):
                for element in self.evaluate(script, selector, text):
                    action(element)
                    return True

        eventually(done, f"{selector} with {text!r} can be used", interval=0.05)

    def click(self, selector, text=""):
        self.use(selector, text, self._click)

    def type(self, selector, text):
        """In place of what the field has."""
        self.use(selector, "", lambda field: self._type(field, text))


class Chromium(Browser):
    NOT_YET = (
        exceptions.ElementClickInterceptedException,
        exceptions.ElementNotInteractableException,
        exceptions.StaleElementReferenceException,
    )

    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium-headless-shell")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in FLAGS:
            options.add_argument(flag)
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver"), free_port()), options=options)

    def close(self):
        self.driver.quit()

    def open(self, url):
        self.driver.get(url)

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def _click(self, element):
        element.click()

    def _type(self, field, text):
        self.evaluate("arguments[0].focus(), arguments[0].select()", field)
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text.removesuffix(ENTER)})
        if text.endswith(ENTER):
            self.press(ENTER)

    def choose(self, selector, label):
        self.use(selector, label, lambda menu: Select(menu).select_by_visible_text(label))

    def point_at(self, selector):
        self.use(
            selector, "", lambda element: webdriver.ActionChains(self.driver, 0).move_to_element(element).perform()
        )

    def press(self, keys):
        self.driver.switch_to.active_element.send_keys(keys)

    def double_click(self, selector, text="", between=lambda: None):
        """Both clicks are at the same place, whatever is there by the second."""

        def click_twice(element):
            box = self.evaluate("arguments[0].getBoundingClientRect()", element)
            place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2, "button": "left"}
            for number in (1, 2):
                for kind in ("mousePressed", "mouseReleased"):
                    self.driver.execute_cdp_cmd(
                        "Input.dispatchMouseEvent", {"type": kind, "clickCount": number, **place}
                    )
                if number == 1:
                    between()

        self.use(selector, text, click_twice)

    def emulate(self, width, height, scheme="light"):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", media)

    def violations(self):
        """What axe-core finds wrong with the page's accessibility."""
        if not self.evaluate("'axe' in window"):
            self.driver.execute_script((ROOT / "tests/node_modules/axe-core/axe.min.js").read_text())
        return self.evaluate(
            """axe.run({preload: false, resultTypes: ["violations"]}).then(({violations}) =>
               violations.flatMap(({id, nodes}) => nodes.map(n => `${id} ${n.target}: ${n.failureSummary}`)))"""
        )

    def faults(self):
        """Exceptions and breaches of the page's policy since the last call. Error replies of the API are none."""
        return [
            entry["message"]
            for entry in self.driver.get_log("browser")
            if entry["level"] == "SEVERE" and not (entry["source"] == "network" and "/v1/" in entry["message"])
        ]


class MarionetteError(Exception):
    pass


class Firefox(Browser):
    """Each message of Marionette is JSON after its size and a colon."""

    NOT_YET = (MarionetteError,)

    def __init__(self, profile):
        port = free_port()
        preferences = {"marionette.port": port, "network.dns.disabled": True, "network.proxy.type": 0}
        lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()]
        (profile / "user.js").write_text("".join(lines))
        command = ["firefox-esr", "--headless", "--marionette", "--no-remote", "--profile", profile]
        with open(profile / "log", "wb") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, env={**os.environ, "HOME": str(profile)})

        def connect():
            with contextlib.suppress(ConnectionRefusedError):
                return socket.create_connection(("127.0.0.1", port), 2 * TIMEOUT)

        try:
            with eventually(connect, "Firefox listens", 2 * TIMEOUT) as link:
                self._stream = link.makefile("rwb")
            self._receive()
            self._command("NewSession")
        except BaseException:
            self._process.kill()
            raise

    def _receive(self):
        size = b""
        while not size.endswith(b":"):
            size += self._stream.read(1) or b"closed:"
        return json.loads(self._stream.read(int(size[:-1])))

    def _command(self, name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        if error:
            raise MarionetteError(error["message"])
        return result.get("value")

    def close(self):
        self._stream.close()
        self._process.terminate()
        self._process.wait(TIMEOUT)

    def open(self, url):
        self._command("Navigate", url=url)

    def evaluate(self, expression, *arguments):
        return self._command("ExecuteScript", script=f"return {expression}", args=arguments)

    def _click(self, element):
        self._command("ElementClick", id=[*element.values()][0])

    def _type(self, field, text):
        self._command("ElementClear", id=[*field.values()][0])
        self._command("ElementSendKeys", id=[*field.values()][0], text=text)
