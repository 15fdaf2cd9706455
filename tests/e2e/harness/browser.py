"""Chromium, driven through ChromeDriver."""

import os
import shutil

from selenium import webdriver
from selenium.common import exceptions
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from .support import eventually, free_port

FLAGS = [
    "--headless",
    "--lang=en-US",
    "--no-first-run",
    "--no-proxy-server",
    "--hide-scrollbars",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(f"--disable-{part}" for part in "gpu quic background-networking component-update sync dev-shm-usage".split()),
    *(["--no-sandbox"] if os.geteuid() == 0 else []),  # Chromium has no sandbox for root
]
NOT_YET = (
    exceptions.ElementClickInterceptedException,
    exceptions.ElementNotInteractableException,
    exceptions.StaleElementReferenceException,
)


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        for flag in FLAGS:
            options.add_argument(flag)
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver"), free_port()), options=options)

    def close(self):
        self.driver.quit()

    def emulate(self, width=1280, height=900, scheme="light"):
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", media)

    def evaluate(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def text(self, selector):
        """Of all visible matches, with each run of blanks as one space."""
        script = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.innerText)"
        return " ".join(" ".join(self.evaluate(script, selector)).split())

    def wait_for(self, selector, text):
        __tracebackhide__ = True

        def shown():
            found = self.text(selector)
            assert text in found, f"{selector} shows {found!r}"
            return True

        eventually(shown, interval=0.05)

    def click(self, selector, text=""):
        """Clicks the first match that has this text, once there is one."""

        def clicked():
            try:
                for element in self.driver.find_elements(By.CSS_SELECTOR, selector):
                    if text in element.text:
                        element.click()
                        return True
            except NOT_YET:
                return False

        eventually(clicked, f"{selector} with {text!r} can be clicked", interval=0.05)

    def type(self, selector, text):
        field = self.driver.find_element(By.CSS_SELECTOR, selector)
        field.clear()
        field.send_keys(text)

    def faults(self):
        """Exceptions and breaches of the page's policy since the last call. Error replies of the API are none."""
        return [
            entry["message"]
            for entry in self.driver.get_log("browser")
            if entry["level"] == "SEVERE" and not (entry["source"] == "network" and "/v1/" in entry["message"])
        ]
