"""Tune a whole network on the GPU, check it through its exported library, and race it against PyTorch.

    gpu_networks.py SETTING FOLDER

But for the eager column, each side runs as one CUDA graph. Every time includes the copies of the input and
the output.
"""

import copy
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.fx.experimental.optimization import fuse

from gpu_peer import Peer, Timer, capture, channels_last, fastest_ms, set_up, wall_ms
from gpu_race import RUNNEL, TURNS, Row, Setting, check, print_table
from network_suite import restore

TOLERANCE = 1e-3
RUNS = 100
EAGER, COMPILED = "eager", "torch.compile"


def from_host_to_host(setting: Setting, module: Any, resident: Any, example: Any) -> Callable[[], Any]:
    replay = capture(setting, partial(module, resident))
    output = replay().cpu()

    def run() -> Any:
        resident.copy_(example)
        return output.copy_(replay())

    return run


def forms_of(module: Any, resident: Any) -> list[tuple[Any, Any]]:
    """The module as written. One with batch norms also has them folded into its filters, in both layouts."""
    if not any(isinstance(part, torch.nn.modules.batchnorm._BatchNorm) for part in module.modules()):
        return [(module, resident)]
    turned = copy.deepcopy(module)._apply(channels_last)
    layouts = [(module, resident), (turned, channels_last(resident))]
    forms = [(module, resident)] + [(fuse(each), image) for each, image in layouts]
    # Where TorchScript still freezes, it also fuses each addition and ReLU into cuDNN's convolution.
    if hasattr(torch.jit, "optimize_for_inference"):
        forms += [(torch.jit.optimize_for_inference(torch.jit.trace(each, x)), x) for each, x in layouts]
    return forms


@cache
def checked_timers(told: str, folder: Path, side: str) -> list[Timer]:
    setting, tolerance = Setting(told), set_up(side, TOLERANCE)
    example, module = torch.from_numpy(np.load(folder / "input.npy")), restore(folder).to(setting.device)
    resident = example.to(setting.device)
    if side == EAGER:  # As most people call it: with no graph.
        calls: list[Callable[[], Any]] = [lambda: module(example.to(setting.device)).cpu()]
    elif side == COMPILED:
        compiled = torch.compile(module, options={"freezing": True})
        calls = [from_host_to_host(setting, compiled, resident, example)]
    else:
        calls = [from_host_to_host(setting, *form, example) for form in forms_of(module, resident)]
    for call in calls:
        check(call().numpy(), np.load(folder / "expected.npy"), tolerance)
    return [partial(wall_ms, call) for call in calls]


def peer_turn(told: str, folder: Path, side: str, runs: int) -> float:
    return fastest_ms(checked_timers(told, folder, side), runs)


def our_turn(setting: Setting, folder: Path, runs: int) -> float:
    flags = ["--session", setting.sessions / folder.name, "--strict", "--repeat", runs]
    files = ["--input", folder / "input.npy", "--output", folder]
    result = setting.json_of("run", folder / "model.onnx", *flags, *files)
    check(np.load(folder / "output_0.npy"), np.load(folder / "expected.npy"), TOLERANCE)
    return float(result["latency_ms"])


def check_library(setting: Setting, folder: Path) -> None:
    library, session = folder / "library", setting.sessions / folder.name
    setting.json_of("export", session, "--format", "library", "--output", library, "--strict")
    with tempfile.TemporaryDirectory() as scratch:
        sources = [library / "example.c", library / "libmodel.a"]
        setting.output_of("cc", *sources, "-pthread", "-ldl", "-o", "example", folder=Path(scratch))
        setting.output_of("./example", library / "model.weights", folder / "input.npy", folder=Path(scratch))
        actual = np.fromfile(Path(scratch) / "output_0.bin", np.float32)
    check(actual, np.load(folder / "expected.npy").ravel(), TOLERANCE)


def check_device_pointers(setting: Setting) -> None:
    """A C client keeps its tensors on the GPU, and works on a stream of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, client = Path(scratch), Path(__file__).parents[1] / "gpu_client.c"
        (folder / "twice.rnl").write_text("input x[4096]\ny[i] = 2 * x[i]")
        for command in (
            [setting.runnel, "tune", "twice.rnl", "--session=s", "--target=cuda", "--trials=1"],
            [setting.runnel, "export", "s", "--format=library", "--output=net", "--name=net"],
            ["cc", "-std=gnu11", client, "-Inet", "net/libnet.a", "-pthread", "-ldl", "-o", "client"],
            ["./client", "new"],
        ):
            setting.output_of(*command, folder=folder)


def race(told: str, folder: Path, row: Row, sides: list[str]) -> None:
    setting = Setting(told)
    runs = 1 if setting.rehearses else RUNS
    row.trials = setting.tune(folder / "model.onnx", setting.sessions / folder.name)
    row.times[RUNNEL].append(our_turn(setting, folder, runs))
    check_library(setting, folder)
    print("Its exported library gives the right output.", flush=True)
    check_device_pointers(setting)
    print("A library also takes tensors on the GPU, in the order of the caller's stream.\n", flush=True)
    with closing(Peer()) as peer:
        for turn in range(TURNS):
            if turn > 0:
                row.times[RUNNEL].append(our_turn(setting, folder, runs))
            for side in sides:
                peer.take_turn(row, side, partial(peer_turn, told, folder, side, runs))


def main() -> None:
    told, folder = sys.argv[1], Path(sys.argv[2])
    if not (folder / "expected.npy").exists():  # The export beside the build failed, and this shows why.
        script = Path(__file__).with_name("network_suite.py")
        subprocess.run([sys.executable, "-B", script, folder, "1"], check=True, stdout=sys.stderr)
    # On a CPU, torch.compile would spend a rehearsal's minutes in the C++ compiler.
    sides = ["TF32 off", "as it ships", EAGER] + ([] if Setting(told).rehearses else [COMPILED])
    row = Row(folder.name)
    try:
        race(told, folder, row, sides)
    finally:  # A race that is stopped still shows what it has.
        print_table([row], sides)


if __name__ == "__main__":
    main()
