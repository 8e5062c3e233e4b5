"""Hold the operators of torch.compile to all of PyTorch's OpInfo samples that need no other operator."""

import argparse
import collections
import sys
import warnings
from pathlib import Path

import torch

from runnel.torch_backend.operators import ROWS

sys.path.append(str(Path(__file__).parents[1] / "python"))

from torch_proofs import PASSED, REFUSED, faults_in, fixed_proof, prove, varying_proof
from torch_samples import TYPES, opinfo_samples, own_calls


def main() -> None:
    argparse.ArgumentParser(prog="./dev bench opinfo", description=__doc__).parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", UserWarning)  # PyTorch remarks on many of its own samples.
    samples, own = list(opinfo_samples(TYPES)), list(own_calls())
    # Calls that differ only in their tensors' elements count as one.
    calls = {repr(call): call for sample in [*samples, own] for call in sample}
    fixed = {key: fixed_proof(call) for key, call in calls.items()}
    prove(list(fixed.values()), varies=False)
    # Sizes are followed alike in all types.
    in_float32 = [
        call for call in calls.values() if not call.tensors or call.tensors[0].dtype == torch.float32
    ]
    varying = list(filter(None, map(varying_proof, in_float32)))
    prove(varying, varies=True)

    def outcome(verdicts: set[str]) -> str:
        return "wrong" if verdicts - {PASSED, REFUSED} else REFUSED if REFUSED in verdicts else PASSED

    outcomes = {
        "OpInfo samples": [outcome({fixed[repr(call)].verdict for call in sample}) for sample in samples],
        "distinct calls, each also with nine sets of hard values": [
            outcome({p.verdict}) for p in fixed.values()
        ],
        "calls over a range, each at four sizes": [outcome({proof.verdict}) for proof in varying],
    }
    overloads = [name for name in ROWS if name.startswith(("aten.", "prims."))]
    operators = {name.rpartition(".")[0] for name in overloads}
    print(f"PyTorch {torch.__version__}: {len(operators)} operators, in {len(overloads)} overloads")
    for title, listed in outcomes.items():
        counts = collections.Counter(listed)
        print(f"| {title} | {counts[PASSED]} | {counts[REFUSED]} | {counts['wrong']} |")
    if faults := faults_in([*fixed.values(), *varying]):
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    with torch.no_grad():
        main()
