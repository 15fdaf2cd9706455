"""Firefox, driven through Marionette: Debian has no geckodriver."""

import contextlib
import json
import os
import socket
import subprocess

from .browser import Browser, BrowserError
from .support import TIMEOUT, eventually, free_port

OFFLINE = {"network.dns.disabled": True, "network.proxy.type": 0}
FEWER_PROCESSES = dict.fromkeys(["dom.ipc.processPrelaunch.enabled", "browser.newtab.preload"], False)


class Firefox(Browser):
    """Each message of Marionette is JSON after its size and a colon."""

    def __init__(self, profile):
        port = free_port()
        preferences = {"marionette.port": port, **OFFLINE, **FEWER_PROCESSES}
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
            raise BrowserError(error["message"])
        return result.get("value")

    def close(self):
        self._stream.close()
        self._process.terminate()
        self._process.wait(TIMEOUT)

    def open(self, url):
        self._command("Navigate", url=url)

    def evaluate(self, expression, *arguments):
        return self._command("ExecuteScript", script=f"return {expression}", args=arguments)

    def _send(self, selector, label, *commands, **parameters):
        def send(element):
            (reference,) = element.values()
            for name in commands:
                self._command(name, id=reference, **parameters)
            return True

        self._use(selector, label, "e", send)

    def click(self, selector, text=""):
        self._send(selector, text, "ElementClick")

    def type(self, selector, text):
        self._send(selector, "", "ElementClear", "ElementSendKeys", text=text)
