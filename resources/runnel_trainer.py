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


class Examples:
    """The payload has four numbers for each example, and then rows of features, one for each statement."""

    def __init__(self, payload: bytearray, count: int, features: int) -> None:
        values = torch.frombuffer(payload, dtype=torch.float32)
        self.targets, self.weights, groups, lengths = values[: 4 * count].view(count, 4).unbind(1)
        self.matrix = values[4 * count :].view(-1, features)
        self.row_counts = lengths.long() // features
        self.starts = [0, *self.row_counts.cumsum(0).tolist()]
        members: dict[float, list[int]] = {}
        # For each example, all those of its group.
        self.rivals = [members.setdefault(group, []) for group in groups.tolist()]
        for example, rivals in enumerate(self.rivals):
            rivals.append(example)

    def rows_of(self, batch: list[int]) -> Tensor:
        rows = [row for example in batch for row in range(self.starts[example], self.starts[example + 1])]
        return self.matrix[torch.tensor(rows)]


def huber(errors: Tensor) -> Tensor:
    return huber_loss(errors, torch.zeros_like(errors), reduction="none", delta=HUBER_DELTA)


def loss_of(errors: Tensor, weights: Tensor, level_weight: float) -> Tensor:
    errors, weights = errors.view(SETS, RIVALS), weights.view(SETS, RIVALS)
    levels = (errors * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True)
    return ((huber(errors - levels) + level_weight * huber(levels)) * weights).sum() / weights.sum()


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

    def train(self, examples: Examples, plan: Plan, show_life: Callable[[], None]) -> list[float]:
        self.recentre(examples.matrix.mean(0))
        for step in range(plan["steps"]):
            show_life()
            sets = self.random.choices(examples.rivals, k=SETS)
            batch = [rival for group in sets for rival in self.random.choices(group, k=RIVALS)]
            vector = self.vector.detach().requires_grad_()
            errors = self.outputs(vector, examples, batch) - examples.targets[batch]
            loss_of(errors, examples.weights[batch], plan["level_weight"]).backward()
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

    def outputs(self, vector: Tensor, examples: Examples, batch: list[int]) -> Tensor:
        *layers, launch = self.parts_of(vector)
        rows, owners = examples.rows_of(batch), torch.repeat_interleave(examples.row_counts[batch])
        first = hardswish(linear((rows - self.centre) * self.input_scale, *layers[0:2]))
        embedded = hardswish(linear(first, *layers[2:4]))
        factors = linear(embedded + hardswish(linear(embedded, *layers[4:6])), *layers[6:8]).squeeze(1).exp()
        shares = rows[:, self.share_feature].expm1()
        none = torch.zeros(len(batch))
        launch_shares = (1 - none.index_add(0, owners, shares)).clamp_min(0)
        corrected = none.index_add(0, owners, shares * factors)
        return (corrected + launch_shares * (launch * LAUNCH_SCALE).exp()).log()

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
                examples = Examples(bytearray().join(payloads), plan["examples"], plan["features"])
                weights = trainer.train(examples, plan, show_life)
                send(payload=struct.pack(f"{len(weights)}f", *weights))
                payloads.clear()


if __name__ == "__main__":
    main()
