from collections.abc import Mapping, Sequence
from typing import Any

version: str

class Instance:
    def run(
        self,
        output_names: Sequence[str] | None,
        feed: dict[str, Any],
        out: Sequence[Any] | None,
        sizes: Mapping[str, int] | None,
        stream: int | None,
        /,
    ) -> list[Any]: ...

def receive(descriptor: int, threads: int, /) -> tuple[str, Instance | None]:
    """Reads what `runnel hand-over` sends. It gives the manifest as JSON, and the model if one came."""
