"""What tests do with a page, in any browser."""

from .support import eventually

ENTER = "\ue007"  # at the end of typed text
VISIBLE = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"


class BrowserError(AssertionError):
    """The browser refused a command, perhaps because the page was changing. So eventually() tries again."""


class Browser:
    """A subclass gives open, evaluate, click, type and close."""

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

    def _use(self, selector, text, script, then=lambda result: result):
        """Scrolls to the first visible match that has this text, and gives it to `script` as `e`.

        Tries again until `script` gives a true result and then(result) does too, which it returns.
        """
        __tracebackhide__ = True
        found = f"{VISIBLE}.filter(e => e.innerText.includes(arguments[1])).slice(0, 1)"
        script = f"{found}.map(e => (e.scrollIntoView({{block: 'center'}}), {script}))[0]"

        def used():
            return (result := self.evaluate(script, selector, text)) and then(result)

        return eventually(used, f"{selector} with {text!r} can be used", interval=0.05)
