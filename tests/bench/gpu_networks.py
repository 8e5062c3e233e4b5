"""Tune a whole network on the GPU, check it through its exported library, and race it against PyTorch.

    gpu_networks.py SETTING FOLDER

But for the eager column, each side runs as one CUDA graph. Every time includes the copies of the input and
the output.
"""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.fx.experimental.optimization import fuse

from gpu_race import TURNS, Row, Setting, check, each_peer, print_table, wall_ms
from network_suite import restore

TOLERANCE = 1e-3


def from_host_to_host(setting: Setting, module: Any, example: Any) -> Callable[[], Any]:
    resident = example.to(setting.device)
    replay = setting.capture(partial(module, resident))
    output = replay().cpu()

    def run() -> Any:
        resident.copy_(example)
        return output.copy_(replay())

    return run


def peer_forms(setting: Setting, folder: Path) -> list[Callable[[], Any]]:
    """The module as written, and one with batch norms also with those folded into its filters."""
    example = torch.from_numpy(np.load(folder / "input.npy"))
    modules = [restore(folder).to(setting.device)]
    if any(isinstance(part, torch.nn.modules.batchnorm._BatchNorm) for part in modules[0].modules()):
        modules.append(fuse(modules[0]))
        # Where TorchScript still freezes, it also fuses each addition and ReLU into cuDNN's convolution.
        if hasattr(torch.jit, "optimize_for_inference"):
            modules.append(
                torch.jit.optimize_for_inference(torch.jit.trace(modules[0], example.to(setting.device)))
            )
    return [from_host_to_host(setting, module, example) for module in modules]


def eager_form(setting: Setting, folder: Path) -> Callable[[], Any]:
    """The module as most people call it: as PyTorch ships, and with no graph."""
    example, module = torch.from_numpy(np.load(folder / "input.npy")), restore(folder).to(setting.device)
    return lambda: module(example.to(setting.device)).cpu()


def output_of_library(setting: Setting, folder: Path, session: Path) -> Any:
    library = folder / "library"
    setting.json_of("export", session, "--format", "library", "--output", library, "--strict")
    setting.output_of("cc", "example.c", "libmodel.a", "-pthread", "-ldl", "-o", "example", folder=library)
    setting.output_of(library / "example", "model.weights", folder / "input.npy", folder=library)
    return np.fromfile(library / "output_0.bin", np.float32)


def race(setting: Setting, folder: Path) -> Row:
    if not (folder / "expected.npy").exists():  # The export beside the build failed, and this shows why.
        script = Path(__file__).with_name("network_suite.py")
        subprocess.run([sys.executable, "-B", script, folder, "1"], check=True, stdout=sys.stderr)
    expected = np.load(folder / "expected.npy")
    model, session = folder / "model.onnx", setting.sessions / folder.name
    row = Row(folder.name, setting.tune(model, session))

    peers = {}
    for name, tolerance in each_peer("float32", TOLERANCE):
        peers[name] = peer_forms(setting, folder)
        for form in peers[name]:
            check("PyTorch", form().numpy(), expected, tolerance)
    peers["eager"] = [eager_form(setting, folder)]
    runs = 1 if setting.rehearses else 100
    run = [
        "run",
        model,
        "--session",
        session,
        "--input",
        folder / "input.npy",
        "--output",
        folder,
        "--strict",
    ]
    for _ in range(TURNS):
        row.ours.append(setting.json_of(*run, "--repeat", runs)["latency_ms"])
        check("Runnel", np.load(folder / "output_0.npy"), expected, TOLERANCE)
        for name, forms in peers.items():
            row.peers[name].append(
                min(statistics.median(wall_ms(form) for _ in range(runs)) for form in forms)
            )
    return row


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


def main() -> None:
    setting, folder = Setting(sys.argv[1]), Path(sys.argv[2])
    torch.set_grad_enabled(False)
    print_table([race(setting, folder)])
    sys.stdout.flush()
    actual = output_of_library(setting, folder, setting.sessions / folder.name)
    check("The exported library", actual, np.load(folder / "expected.npy").ravel(), TOLERANCE)
    print("\nIts exported library gives the right output too.", flush=True)
    check_device_pointers(setting)
    print("A library also takes tensors on the GPU, in the order of the caller's stream.")


if __name__ == "__main__":
    main()
