import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .._errors import InputError
from .._programs import Location, warn


def default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "runnel", "torch")


@dataclasses.dataclass(frozen=True)
class Settings:
    time: float = 60  # The most seconds of tuning for one graph. With 0, it takes the default schedules.
    precision: str = "exact"
    tolerance: float | None = None
    samples: int = 0  # So many calls run in PyTorch first, and the tolerance is judged on their inputs.
    cache: Location = dataclasses.field(default_factory=default_cache)
    progress: bool = True

    @staticmethod
    def of(options: Mapping[str, Any]) -> "Settings":
        known = [field.name for field in dataclasses.fields(Settings)]
        for name in options.keys() - known:
            raise InputError(f"Runnel has no option '{name}'; it has {', '.join(known)}")
        settings = Settings(**options)
        if not (isinstance(settings.time, int | float) and settings.time >= 0):
            raise InputError(f"the option 'time' is {settings.time!r}, but must be seconds, from 0")
        if settings.precision not in ("exact", "tf32", "bfloat16", "float16"):
            raise InputError("the option 'precision' must be exact, tf32, bfloat16 or float16")
        if settings.tolerance is not None or settings.samples:
            settings.check_tolerance()
        return settings

    def check_tolerance(self) -> None:
        if not (isinstance(self.tolerance, float) and 0 < self.tolerance < 1):
            raise InputError(f"the option 'tolerance' is {self.tolerance!r}, but must lie between 0 and 1")
        if not (isinstance(self.samples, int) and self.samples >= 2):
            raise InputError(
                "a tolerance needs samples, since seeded noise says nothing of real inputs; "
                "with the option 'samples': 16, it is judged on the inputs of the first 16 calls"
            )
        if self.precision != "exact" or self.time == 0:
            raise InputError("a tolerance chooses the precision itself, and needs a 'time' above 0")


class Refusal(Exception):
    """Why something cannot be compiled."""


def leave_to_pytorch(what: str, reason: object) -> None:
    warn(f"Runnel leaves {what} to PyTorch: {reason}")
