"""Which of a part's weights are packed, and whether their packed copies still hold."""

import collections
import weakref
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from .operators.builder import bytes_of
from .writes import contents_of

# Packing takes seconds. A weight that is so often new within so few calls is passed as an input instead.
MAX_EARLY_CHANGES, FEW_CALLS = 3, 32
# After so many calls, and then after twice as many, such a weight is looked at to see whether it has settled.
FIRST_REVIEW = 64

# Which storage a weight lies in, where in that, and the number of its contents.
Stamp = tuple[int, int, int]


@dataclass(eq=False)
class Packing:
    """One state of one module's weights, and what is compiled with it. Modules of a class share a graph."""

    stamps: Mapping[int, Stamp]
    storages: Mapping[int, weakref.ref[Any]]
    variants: list[Any] = field(default_factory=list)
    calls: int = 0
    # For a tolerance: the sizes, the numbers and the arguments of the calls that no variant has served.
    samples: list[Any] = field(default_factory=list)


class Weights:
    def __init__(self, positions: Sequence[int]) -> None:
        self.steady = list(positions)
        # For each weight that is an input for now, its checksum at the last review.
        self.restless: dict[int, int | None] = {}
        self.early_changes: collections.Counter[int] = collections.Counter()
        self.review_interval = self.calls_to_review = FIRST_REVIEW
        self.packings: dict[tuple[Any, ...], Packing] = {}
        self.latest: Packing | None = None

    def packing_for(self, arguments: Sequence[Any]) -> Packing:
        if self.restless:
            self.review(arguments)
        stamps = {}
        for at in self.steady:
            weight = arguments[at]
            if (contents := contents_of(weight)) is not None:
                stamps[at] = id(weight.untyped_storage()), weight.storage_offset(), contents
        packing = self.packings.get(tuple(stamps.items())) or self.new_packing(stamps, arguments)
        packing.calls += 1
        self.latest = packing
        return packing

    def new_packing(self, stamps: Mapping[int, Stamp], arguments: Sequence[Any]) -> Packing:
        if earlier := self.predecessor(stamps, arguments):
            self.count_changes(earlier, stamps)
        # Those of other modules stay, unless a storage that they share with this one has been written.
        present = {storage: contents for storage, _, contents in stamps.values()}
        for key, packing in list(self.packings.items()):
            is_stale = any(present.get(storage, then) != then for storage, _, then in packing.stamps.values())
            if is_stale or not packing.stamps.keys() <= set(self.steady):
                self.packings.pop(key, None)
        stamps = {at: stamp for at, stamp in stamps.items() if at in self.steady}
        key, packings = tuple(stamps.items()), self.packings

        def forget(_: Any) -> None:
            if gone := packings.pop(key, None):
                gone.variants.clear()

        storages = {at: weakref.ref(arguments[at].untyped_storage(), forget) for at in stamps}
        return packings.setdefault(key, Packing(stamps, storages))

    def predecessor(self, stamps: Mapping[int, Stamp], arguments: Sequence[Any]) -> Packing | None:
        """The same module's last packing, if there is one."""

        def moved_since(packing: Packing) -> list[int]:
            return [at for at, stamp in packing.stamps.items() if stamps.get(at, stamp)[:2] != stamp[:2]]

        for packing in list(self.packings.values()):
            if not moved_since(packing):
                return packing
        if (latest := self.latest) is None:
            return None
        is_another_module = any(
            isinstance(arguments[at], torch.nn.Parameter) and latest.storages[at]() is not None
            for at in moved_since(latest)
        )
        return None if is_another_module else latest

    def count_changes(self, earlier: Packing, stamps: Mapping[int, Stamp]) -> None:
        for at, stamp in earlier.stamps.items():
            if stamps.get(at, stamp) == stamp:
                continue
            self.early_changes[at] = self.early_changes[at] + 1 if earlier.calls < FEW_CALLS else 0
            if self.early_changes[at] >= MAX_EARLY_CHANGES:
                self.steady.remove(at)
                self.restless[at] = None

    def review(self, arguments: Sequence[Any]) -> None:
        self.calls_to_review -= 1
        if self.calls_to_review > 0:
            return
        self.review_interval = self.calls_to_review = 2 * self.review_interval
        for at, before in list(self.restless.items()):
            self.restless[at] = zlib.crc32(bytes_of(arguments[at]))
            if self.restless[at] == before:
                del self.restless[at], self.early_changes[at]
                self.steady = sorted([*self.steady, at])
