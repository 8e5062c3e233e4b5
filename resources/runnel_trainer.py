"""Trains the cost model's networks with PyTorch, for Runnel, whose frames it answers on its standard input.

engine/cost/trainer.cpp is the other side, and engine/cost/network.cpp evaluates the same network.
"""

import json
import math
import os
import random
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# OpenBLAS would start a thread for each core as it loads, each with a buffer of its own.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
try:
    import torch
    from torch.nn.functional import hardswish, huber_loss, linear

    WHY_NO_TORCH = ""
except ImportError as error:
    WHY_NO_TORCH = str(error)

FRAME_START = struct.Struct("<4sII")
EXAMPLE_START = struct.Struct("4f")
SIGNS_OF_LIFE_APART_S = 0.5
# A batch has this many sets of rivals, each drawn from one group.
SETS = 12
RIVALS = 6
WEIGHT_DECAY = 0.15
MEAN_MEMORY = 0.9
VARIANCE_MEMORY = 0.99
# Errors in log latency beyond this count linearly, so that a disturbed timing pulls less.
HUBER_DELTA = 0.1
# One lone parameter would follow the layers too slowly.
LAUNCH_SCALE = 8

Tensor = Any
Plan = dict[str, Any]


@dataclass
class Example:
    target: float
    weight: float
    group: float
    rows: range  # Of the matrix of features. There is one for each statement.


def examples_in(payload: bytes, features: int) -> tuple[list[Example], Tensor]:
    """Each example is four numbers, and then its features. Those of all examples become one matrix."""
    examples, pieces, at, row = [], [], 0, 0
    while at < len(payload):
        target, weight, group, count = EXAMPLE_START.unpack_from(payload, at)
        at += EXAMPLE_START.size
        pieces.append(payload[at : at + 4 * int(count)])
        examples.append(Example(target, weight, group, range(row, row + int(count) // features)))
        at, row = at + len(pieces[-1]), examples[-1].rows.stop
    return examples, torch.frombuffer(bytearray().join(pieces), dtype=torch.float32).view(-1, features)


def huber(errors: Tensor) -> Tensor:
    return huber_loss(errors, torch.zeros_like(errors), reduction="none", delta=HUBER_DELTA)


class Trainer:
    """All parameters lie in one vector, in the order of a weights file."""

    def __init__(self, plan: Plan) -> None:
        # Spinning helper threads would disturb the timings that follow.
        torch.set_num_threads(1)
        torch.manual_seed(plan["seed"])
        self.random = random.Random(plan["seed"])
        self.share_feature, self.input_scale = plan["share_feature"], plan["input_scale"]
        features, width = plan["features"], plan["width"]
        layers = [(features, width, 1), (width, width, 1), (width, width, 0.5), (width, 1, 0)]
        parts = []
        for inputs, outputs, gain in layers:
            parts += [torch.randn(outputs, inputs) * (gain / math.sqrt(inputs)), torch.zeros(outputs)]
        parts.append(torch.zeros(1))
        self.shapes = [part.shape for part in parts]
        self.vector = torch.cat([part.flatten() for part in parts])
        self.mean, self.variance = torch.zeros_like(self.vector), torch.zeros_like(self.vector)
        self.centre = torch.zeros(features)
        self.updates = 0

    def parts_of(self, vector: Tensor) -> list[Tensor]:
        pieces = vector.split([shape.numel() for shape in self.shapes])
        return [piece.view(shape) for piece, shape in zip(pieces, self.shapes, strict=True)]

    def train(self, payload: bytes, plan: Plan, show_life: Callable[[], None]) -> list[float]:
        examples, matrix = examples_in(payload, plan["features"])
        self.recentre(matrix.mean(0))
        groups: dict[float, list[Example]] = {}
        for example in examples:
            groups.setdefault(example.group, []).append(example)
        for step in range(plan["steps"]):
            show_life()
            sets = [groups[example.group] for example in self.random.choices(examples, k=SETS)]
            batch = [rival for group in sets for rival in self.random.choices(group, k=RIVALS)]
            vector = self.vector.detach().requires_grad_()
            self.loss(self.outputs(vector, matrix, batch), batch, plan["level_weight"]).backward()
            # The rate falls within each call, so that it ends on settled weights.
            self.update(vector.grad, plan["rate"] * (1 - 0.95 * step / plan["steps"]))
        return list(torch.cat([self.vector[:-1], self.vector[-1:] * LAUNCH_SCALE, self.centre]).tolist())

    def recentre(self, centre: Tensor) -> None:
        """Uncentred inputs share one huge direction, which makes training crawl.

        Once there is something to forget, the first bias takes up the shift, so that the network computes the
        same as before.
        """
        if self.updates > 0:
            weight, bias, *_ = self.parts_of(self.vector)
            bias += weight @ ((centre - self.centre) * self.input_scale)
        self.centre = centre

    def outputs(self, vector: Tensor, matrix: Tensor, batch: list[Example]) -> Tensor:
        *layers, launch = self.parts_of(vector)
        rows = matrix[torch.tensor([row for example in batch for row in example.rows])]
        owners = torch.repeat_interleave(torch.tensor([len(example.rows) for example in batch]))
        first = hardswish(linear((rows - self.centre) * self.input_scale, *layers[0:2]))
        embedded = hardswish(linear(first, *layers[2:4]))
        factors = linear(embedded + hardswish(linear(embedded, *layers[4:6])), *layers[6:8]).squeeze(1).exp()
        shares = rows[:, self.share_feature].expm1()
        none = torch.zeros(len(batch))
        launch_shares = (1 - none.index_add(0, owners, shares)).clamp_min(0)
        corrected = none.index_add(0, owners, shares * factors)
        return (corrected + launch_shares * (launch * LAUNCH_SCALE).exp()).log()

    def loss(self, outputs: Tensor, batch: list[Example], level_weight: float) -> Tensor:
        targets = torch.tensor([example.target for example in batch])
        errors = (outputs - targets).view(SETS, RIVALS)
        weight = torch.tensor([example.weight for example in batch]).view(SETS, RIVALS)
        levels = (errors * weight).sum(1, keepdim=True) / weight.sum(1, keepdim=True)
        return ((huber(errors - levels) + level_weight * huber(levels)) * weight).sum() / weight.sum()

    def update(self, gradient: Tensor, rate: float) -> None:
        """One step of AdamW. PyTorch's own would take another second to load."""
        self.updates += 1
        size = rate * math.sqrt(1 - VARIANCE_MEMORY**self.updates) / (1 - MEAN_MEMORY**self.updates)
        self.mean.lerp_(gradient, 1 - MEAN_MEMORY)
        self.variance.lerp_(gradient.square(), 1 - VARIANCE_MEMORY)
        self.vector.mul_(1 - rate * WEIGHT_DECAY).addcdiv_(
            self.mean, self.variance.sqrt() + 1e-8, value=-size
        )


def main() -> None:
    with open(0, "rb") as requests, open(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # What a library prints must not get between the frames.
        last_sent = -math.inf

        def send(header: bytes = b"", payload: bytes = b"") -> None:
            nonlocal last_sent
            replies.write(FRAME_START.pack(b"rnl1", len(header), len(payload)) + header + payload)
            replies.flush()
            last_sent = time.monotonic()

        def show_life() -> None:
            if time.monotonic() - last_sent > SIGNS_OF_LIFE_APART_S:
                send()

        trainer, payloads = None, []
        while start := requests.read(FRAME_START.size):
            header, payload = (requests.read(count) for count in FRAME_START.unpack(start)[1:])
            if not header:
                payloads.append(payload)
            elif WHY_NO_TORCH:
                send(json.dumps({"missing": WHY_NO_TORCH}).encode())
            else:
                plan = json.loads(header)
                trainer = trainer or Trainer(plan)
                weights = trainer.train(b"".join(payloads), plan, show_life)
                send(payload=struct.pack(f"{len(weights)}f", *weights))
                payloads.clear()


if __name__ == "__main__":
    main()
