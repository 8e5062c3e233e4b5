"""Shows what a tuning run reports, in a way that suits where Python runs."""

import math
import shutil
import sys
import time

SECONDS_BETWEEN_LINES_OF_A_LOG = 5


class Display:
    """A terminal and a notebook have one line that is rewritten. A log gets a new one now and then."""

    def __init__(self) -> None:
        in_notebook = type(sys.stdout).__module__.startswith("ipykernel")
        # A notebook paints the standard error red.
        self.stream = sys.stdout if in_notebook else sys.stderr
        self.is_terminal = not in_notebook and self.stream.isatty()
        self.rewrites = in_notebook or self.is_terminal
        self.shown = 0
        self.logged_at = -math.inf

    def progress(self, text: str) -> None:
        if self.rewrites:
            # A line that wraps cannot be rewritten.
            text = text[: shutil.get_terminal_size().columns - 1] if self.is_terminal else text
            self.write("\r" + text.ljust(self.shown))
            self.shown = len(text)
        elif time.monotonic() - self.logged_at >= SECONDS_BETWEEN_LINES_OF_A_LOG:
            self.logged_at = time.monotonic()
            self.write(text + "\n")

    def notice(self, text: str) -> None:
        self.write(("\r" if self.shown else "") + text.ljust(self.shown) + "\n")
        self.shown = 0

    def write(self, text: str) -> None:
        self.stream.write(text)
        self.stream.flush()
