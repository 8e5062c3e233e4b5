import sys
import tempfile
from pathlib import Path
from typing import Any

from ._programs import Location, ask
from ._tuning import kept_in
from ._workload import Workload, source_of


def compare(workload: Workload, session: Location | None = None, **flags: Any) -> dict[str, Any]:
    """Races the workload against this Python's ONNX Runtime, as `runnel compare` does, and gives its JSON.

    Its `layers` have each task's time on both sides. The command's flags are keywords, such as `turns=3`.
    """
    flags = {"python": sys.executable, "session": session} | flags
    with tempfile.TemporaryDirectory() as scratch, kept_in(Path(scratch), source_of(workload)) as subject:
        return dict(ask("compare", subject, **flags))
