"""Runs calls of PyTorch's operators through their rows, many in one model, beside eager PyTorch."""

import contextlib
import dataclasses
import operator
import random
import re
import types

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.source import ConstantSource
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv
from torch.utils._pytree import tree_leaves, tree_map_only

import runnel
from runnel.torch_backend.onnx_form import OnnxForm
from runnel.torch_backend.scope import Scope
from runnel.torch_backend.settings import Refusal, Settings
from runnel.torch_backend.translation import try_alone
from runnel.torch_backend.variant import Variant
from torch_samples import Call, hard_forms, repeated, second_opinion, sizes_of, with_size

CALLS_IN_A_MODEL = 150
# One model serves them all. The first is the one that PyTorch traces.
SIZES = (7, 5, 12, 13)
OPERANDS = (torch.Tensor, torch.SymInt)
PASSED, REFUSED = "passed", "left to PyTorch"


@dataclasses.dataclass(eq=False)
class Proof:
    """A call as the translation sees it, and the real calls that the translation must then serve."""

    traced: Call
    result: object
    runs: list
    picks: list = dataclasses.field(default_factory=list)
    # PASSED, REFUSED, or what is wrong.
    verdict: str = PASSED


def runs_in_pytorch(call):
    try:
        call()
    except (RuntimeError, IndexError, ValueError):
        return False
    return True


def fixed_proof(call):
    """The sample itself, and the same shapes with hard values."""
    result = call()
    # Runnel hands a run back to PyTorch if a float has no integer, which would leave the others untested.
    is_whole = any(
        torch.is_tensor(x) and not x.is_floating_point() and x.dtype != torch.bool
        for x in tree_leaves(result)
    )
    keeps_values = (
        is_whole
        and not re.search(r"max\.|min\.", call.name)
        and any(x.is_floating_point() for x in call.tensors)
    )
    forms = [call if keeps_values or not runs_in_pytorch(form) else form for form in hard_forms(call)]
    return Proof(call, result, [call, *forms])


def varying_proof(call):
    """One of the call's sizes varies. None if PyTorch would trace anew for each choice of that."""
    for old in random.Random(repr(call)).sample(sizes_of(call), len(sizes_of(call))):
        runs = [with_size(call, old, size, repeated) for size in SIZES]
        if not all(map(runs_in_pytorch, runs)):
            continue
        shapes, source = ShapeEnv(), ConstantSource("size")
        symbol = shapes.create_symbol(SIZES[0], source, DimDynamic.DYNAMIC)
        size = shapes.create_symintnode(symbol, hint=SIZES[0], source=source)
        with FakeTensorMode(shape_env=shapes), enable_python_dispatcher(), contextlib.suppress(RuntimeError):
            traced = with_size(call, old, size, lambda x, shape: torch.empty(shape, dtype=x.dtype))
            result = traced()
            if symbols_of(traced) and all(
                guard.expr.subs(symbol, each) for guard in shapes.guards for each in SIZES
            ):
                return Proof(traced, result, runs)
    return None


def operands_of(call):
    return [leaf for leaf in tree_leaves((call.args, call.kwargs)) if isinstance(leaf, OPERANDS)]


def symbols_of(call):
    sizes = [size for operand in operands_of(call) for size in getattr(operand, "shape", [operand])]
    return [size for size in sizes if isinstance(size, torch.SymInt)]


def arguments_of(proof, call):
    """Those of the real call that stand where the traced one has its operands."""
    pairs = zip(*(tree_leaves((each.args, each.kwargs)) for each in (proof.traced, call)), strict=True)
    return [real for traced, real in pairs if isinstance(traced, OPERANDS)]


def with_value(node, value):
    node.meta["val"] = value
    return node


def add_call(graph, proof):
    """Gives the operator's node, and those of its results."""

    def argument(value):
        return with_value(graph.placeholder("x"), value)

    args, kwargs = tree_map_only(OPERANDS, argument, (proof.traced.args, proof.traced.kwargs))
    node = with_value(graph.call_function(proof.traced.target, args, kwargs), proof.result)
    if not isinstance(proof.result, list | tuple):
        return node, [node]
    return node, [
        with_value(graph.call_function(operator.getitem, (node, at)), proof.result[at]) for at in proof.picks
    ]


def is_translated(proof):
    """It takes all the operator's results, or else the first."""
    count = len(proof.result) if isinstance(proof.result, list | tuple) else 1
    for proof.picks in (range(count), range(1)):
        graph = torch.fx.Graph()
        node, results = add_call(graph, proof)
        graph.output(results)
        with contextlib.suppress(Refusal):
            try_alone(node)
            return count > 0
    return False


def results_of(proof, call):
    result = call()
    picked = [result[at] for at in proof.picks] if isinstance(result, list | tuple) else [result]
    return [torch.as_tensor(each) for each in picked]


def is_close(found, wanted, atol):
    rtol = 2e-5 if found.dtype == torch.float32 else 2 * torch.finfo(found.dtype).eps
    return torch.isclose(found.double(), wanted.double(), rtol=rtol, atol=atol, equal_nan=True)


def wrong_elements(proof, call, at, found, wanted):
    if not wanted.is_floating_point():
        return found != wanted
    limits = torch.finfo(wanted.dtype)
    if call.sums:
        magnitudes = [
            x.double().nan_to_num(0, 0, 0).abs().max() for x in (wanted, *call.tensors[:1]) if x.numel()
        ]
        atol = max(2e-5, 2 * limits.eps) * float(max(magnitudes, default=0)) + limits.tiny
    else:
        # Only the plain sample has operands that cancel.
        atol = max(2e-6, limits.eps) if call is proof.runs[0] else max(1e-35, limits.tiny)
    is_right = is_close(found, wanted, atol)
    if not is_right.all():
        with contextlib.suppress(RuntimeError):
            better = results_of(proof, second_opinion(call))[at].to(wanted.dtype)
            is_right |= is_close(found, better, atol) & (~better.isinf() | ~wanted.isfinite())
    return ~is_right


def fault_of(proof, call, outputs):
    for at, (found, wanted) in enumerate(zip(outputs, results_of(proof, call), strict=True)):
        if (found.shape, found.dtype) != (wanted.shape, wanted.dtype):
            return f"{call} gives {found.dtype} {list(found.shape)}, not {wanted.dtype} {list(wanted.shape)}"
        if (wrong := wrong_elements(proof, call, at, found, wanted)).any():
            operands = [x[wrong][:4].tolist() for x in call.tensors if x.shape == wrong.shape]
            values = f"{found[wrong][:4].tolist()}, not {wanted[wrong][:4].tolist()}"
            return f"{call} in run {proof.runs.index(call)} gives {values}, for {operands}"
    return None


def run_together(proofs, varies):
    graph = torch.fx.Graph()
    # Each model of a range needs an input that shows the size.
    size = symbols_of(proofs[0].traced)[0] if varies else 1
    with FakeTensorMode(shape_env=size.node.shape_env if varies else None):
        with_value(graph.placeholder("x"), torch.empty(size))
    results = [add_call(graph, proof)[1] for proof in proofs]
    graph.output([node for nodes in results for node in nodes])
    form = OnnxForm(types.SimpleNamespace(graph=graph))
    examples = [x.contiguous().clone() for proof in proofs for x in results_of(proof, proof.runs[0])]
    variant = Variant(form, torch.device("cpu"), examples)
    for run in range(len(proofs[0].runs)):
        size = SIZES[run] if varies else 1
        arguments = [
            torch.zeros(size),
            *(x for proof in proofs for x in arguments_of(proof, proof.runs[run])),
        ]
        if run == 0:
            ranges = {name: (min(SIZES), max(SIZES)) for name in form.sizes_in(arguments)}
            variant.compile(Scope(ranges), [], arguments, Settings(time=0))
        outputs = iter(variant.run(arguments, (size,)))
        for proof, nodes in zip(proofs, results, strict=True):
            fault = fault_of(proof, proof.runs[run], [next(outputs) for _ in nodes])
            if fault and proof.verdict == PASSED:
                proof.verdict = fault


def run_apart_if_need_be(proofs, varies):
    try:
        run_together(proofs, varies)
    except runnel.Error as error:
        if len(proofs) > 1:
            run_apart_if_need_be(proofs[: len(proofs) // 2], varies)
            run_apart_if_need_be(proofs[len(proofs) // 2 :], varies)
        elif varies and isinstance(error, runnel.InputError) and str(error).startswith("/proc/"):
            # The importer names the file. Such a call is compiled for each size.
            proofs[0].verdict = REFUSED
        else:
            proofs[0].verdict = f"{proofs[0].traced} fails: {error}"


def prove(proofs, varies):
    """Gives each its verdict."""
    for proof in proofs:
        proof.verdict = PASSED if is_translated(proof) else REFUSED
    # Calls that are alike share their kernels.
    accepted = sorted(
        (proof for proof in proofs if proof.verdict == PASSED), key=lambda proof: repr(proof.runs[0])
    )
    for start in range(0, len(accepted), CALLS_IN_A_MODEL):
        run_apart_if_need_be(accepted[start : start + CALLS_IN_A_MODEL], varies)


def faults_in(proofs):
    return [proof.verdict for proof in proofs if proof.verdict not in (PASSED, REFUSED)]
