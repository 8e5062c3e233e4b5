from collections.abc import Mapping, Sequence
from typing import Any

version: str

class Instance:
    def conversation(self) -> Instance: ...
    def was_captured(self) -> bool: ...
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

def missing_extensions() -> list[str]:
    """Those that the CPU lacks, or that Linux refuses this process."""

def memory_file() -> int:
    """The descriptor of a new one."""
