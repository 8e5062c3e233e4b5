from collections.abc import Callable
from typing import Any, TypeVar

from ..settings import Refusal

# It takes a `Builder`, and then all the operator's arguments in the order of its schema.
Row = Callable[..., Any]
SomeRow = TypeVar("SomeRow", bound=Row)

# By names, since not each release of PyTorch has each operator.
ROWS: dict[str, Row] = {}


def name_of(target: Any) -> str:
    """Such as `aten.add.Tensor`, or `_operator.add` for Python's own."""
    if hasattr(target, "_schema"):
        return str(target)
    return f"{target.__module__}.{getattr(target, '__name__', target)}"


def row(names: str, namespace: str = "aten") -> Callable[[SomeRow], SomeRow]:
    """Enters a translation for each of the names. An ATen operator without an overload has `default`."""

    def enter(translation: SomeRow) -> SomeRow:
        for name in names.split():
            is_short = namespace == "aten" and "." not in name
            ROWS[f"{namespace}.{name}.default" if is_short else f"{namespace}.{name}"] = translation
        return translation

    return enter


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Refusal(reason)


def fixed(size: Any) -> int:
    require(isinstance(size, int), "it is compiled only for fixed sizes")
    return int(size)
