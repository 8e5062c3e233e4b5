"""Each row of the table of operators has PyTorch's meaning. `./dev bench opinfo` runs all the samples."""

import collections
import random

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("onnx")
pytest.importorskip("expecttest")  # PyTorch's samples import it.

from runnel.torch_backend.operators import ROWS  # noqa: E402
from runnel.torch_backend.translation import is_empty  # noqa: E402
from torch_proofs import PASSED, faults_in, fixed_proof, is_translated, prove, varying_proof  # noqa: E402
from torch_samples import TYPES, Call, opinfo_samples, own_calls  # noqa: E402

# For each row: so many calls in float32, and one in each other type.
CALLS_IN_FLOAT32 = 8
VARYING_CALLS = 2
ONLY_FOR_FIXED_SIZES = {"aten.eye.default", "aten.linspace.default"}

# The tensors are tiny, so further threads would only spin.
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def calls():
    """In a seeded order, by their operators and types."""
    torch.manual_seed(0)
    distinct = {repr(call): call for sample in opinfo_samples(TYPES) for call in sample}
    # An empty result is made without its row, and so proves nothing.
    distinct = {key: call for key, call in distinct.items() if not is_empty(call())}
    groups = collections.defaultdict(list)
    for call in random.Random(0).sample(list(distinct.values()), len(distinct)):
        groups[call.name, call.tensors[0].dtype if call.tensors else torch.float32].append(call)
    return groups


def proven_by(proofs):
    assert not faults_in(proofs)
    return {proof.traced.name for proof in proofs if proof.verdict == PASSED}


def test_each_row_holds_on_samples_and_extreme_values(calls):
    chosen = list(own_calls())
    for (_, dtype), group in calls.items():
        chosen += group[: CALLS_IN_FLOAT32 if dtype == torch.float32 else 1]
    proofs = [fixed_proof(call) for call in chosen]
    prove(proofs, varies=False)
    # Python's own operators are in a graph only where sizes vary.
    assert {name for name in ROWS if name.startswith(("aten.", "prims."))} - proven_by(proofs) == set()


def test_each_row_holds_over_a_range_of_sizes(calls):
    proofs = list(filter(None, map(varying_proof, own_calls())))
    counts = collections.Counter(proof.traced.name for proof in proofs)
    for (name, _), group in sorted(calls.items(), key=lambda item: item[0][1] != torch.float32):
        for call in group[:20]:
            if counts[name] < VARYING_CALLS and (proof := varying_proof(call)) and is_translated(proof):
                proofs.append(proof)
                counts[name] += 1
    prove(proofs, varies=True)
    assert ROWS.keys() - proven_by(proofs) == ONLY_FOR_FIXED_SIZES


def test_rows_that_are_wrong_only_far_out_or_at_other_sizes_are_found(monkeypatch):
    aten, x = torch.ops.aten, torch.randn(6, 50)
    monkeypatch.setitem(ROWS, "aten.logaddexp.default", lambda g, a, b: (a.op("Exp") + b.op("Exp")).op("Log"))
    monkeypatch.setitem(ROWS, "aten.mean.default", lambda g, x, _: x.op("ReduceSum", keepdims=0) / 7)
    far_out = fixed_proof(Call(aten.logaddexp.default, (x, -x)))
    other_sizes = varying_proof(Call(aten.mean.default, (x[0],)))
    prove([far_out], varies=False)
    prove([other_sizes], varies=True)
    assert all(
        " in run " in proof.verdict and " in run 0 " not in proof.verdict for proof in (far_out, other_sizes)
    )
