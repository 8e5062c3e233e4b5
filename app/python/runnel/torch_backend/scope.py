"""The calls that one compiled model serves, and the choices of those for a call at hand."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

Sizes = Mapping[str, int]
# The arguments that are no tensors, by their positions.
Numbers = Mapping[int, Any]
Ranges = Mapping[str, tuple[int, int]]
# A size that is another one plus a number.
Ties = Mapping[str, tuple[str, int]]


def is_same(a: Any, b: Any) -> bool:
    """Unlike `==`, it tells the two zeros apart, and finds NaN again."""
    return repr(a) == repr(b)


@dataclass(frozen=True)
class Scope:
    ranges: Ranges
    # Those that are compiled in. The others are inputs.
    numbers: Numbers = field(default_factory=dict)
    ties: Ties = field(default_factory=dict)

    def has(self, sizes: Sizes, numbers: Numbers) -> bool:
        return (
            all(low <= sizes[name] <= high for name, (low, high) in self.ranges.items())
            and all(sizes[name] == sizes[other] + more for name, (other, more) in self.ties.items())
            and all(is_same(numbers[at], number) for at, number in self.numbers.items())
        )

    def dims(self) -> dict[str, Any]:
        """As `Model` takes them."""
        ranges = {name: low if low == high else (low, high) for name, (low, high) in self.ranges.items()}
        return ranges | {name: f"{other}+{more}" for name, (other, more) in self.ties.items()}


def range_around(size: int, limits: tuple[float, float]) -> tuple[int, int]:
    """PyTorch makes graphs of their own for the sizes 0 and 1, and for those outside the limits."""
    lowest, highest = limits
    power_of_two = 1 << (2 * max(size, 8) - 1).bit_length()
    return int(min(size, max(2, lowest))), int(max(size, min(power_of_two, highest)))


def ties_among(sizes: Sizes, gap: int) -> Ties:
    """Ties each size to the smallest one that is at most `gap` below it."""
    ties: dict[str, tuple[str, int]] = {}
    for name, other in itertools.combinations(sorted(sizes, key=sizes.__getitem__), 2):
        if name not in ties and other not in ties and sizes[other] - sizes[name] <= gap:
            ties[other] = name, sizes[other] - sizes[name]
    return ties


def scopes_around(sizes: Sizes, wide: Ranges, numbers: Numbers, steady: Numbers) -> Iterator[Scope]:
    """From the widest to the narrowest, which has these sizes alone. `steady` are numbers to compile in."""
    # PyTorch may not know that a cache's values are as long as its keys, and its mask one longer.
    choices = [(wide, {}), (wide, ties_among(sizes, 0)), (wide, ties_among(sizes, 1))]
    # A small image may not fill a network's windows.
    choices.append(({name: (max(low, sizes[name] // 2), high) for name, (low, high) in wide.items()}, {}))
    choices.append(({name: (size, size) for name, size in sizes.items()}, {}))
    # A number that decides a shape must be compiled in, and a float decides none.
    with_integers = {**steady, **{at: number for at, number in numbers.items() if isinstance(number, int)}}
    for (ranges, ties), compiled_in in itertools.product(choices, (steady, with_integers)):
        yield Scope({name: ends for name, ends in ranges.items() if name not in ties}, compiled_in, ties)
