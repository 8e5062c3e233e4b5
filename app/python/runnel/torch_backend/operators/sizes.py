"""Python's own arithmetic on sizes that vary. Runnel folds it into formulas."""

import operator
from collections.abc import Callable
from typing import Any

import torch

from .arithmetic import floor_quotient
from .builder import Builder, Value
from .table import Row, require, row


def of_integers(formula: Callable[..., Value]) -> Row:
    def translate(g: Builder, *sizes: Any) -> Value:
        require(isinstance(g.result, torch.SymInt), "it calculates in torch.float64")
        return formula(*(g.cast(size, torch.int64) for size in sizes))

    return translate


row("sym_size.int")(lambda g, x, dim: x.size(dim))
row("add", "_operator")(of_integers(operator.add))
row("sub", "_operator")(of_integers(operator.sub))
row("mul", "_operator")(of_integers(operator.mul))
row("neg", "_operator")(of_integers(operator.neg))
row("mod", "_operator")(of_integers(operator.mod))
row("floordiv", "_operator")(of_integers(floor_quotient))
row("sym_max", "torch")(of_integers(Value.at_least))
row("sym_min", "torch")(of_integers(Value.at_most))
row("sym_sum", "torch")(lambda g, sizes: sum(sizes))
