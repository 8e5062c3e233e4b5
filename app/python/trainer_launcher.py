"""Becomes runnel-trainer, which it compiles once against this Python's LibTorch, into the user's cache.

LibTorch's C++ interface changes with each version, so no compiled trainer could suit every user's. Until the
trainer is there, this tells engine/cost/trainer.cpp how things stand. It does not load PyTorch, and the
compiling has a process of its own, which goes on when a short run ends.
"""

import fcntl
import hashlib
import importlib.util
import json
import os
import platform
import shlex
import shutil
import struct
import subprocess
import sys
import time
from pathlib import Path

SOURCE = Path(__file__).with_name("trainer_main.cpp")
PROGRAM, ERRORS, LOCK = "runnel-trainer", "errors.txt", "lock"
SIGNS_OF_LIFE_APART_S = 0.5
MAX_COMPILE_S = 1800


class Refusal(Exception):
    """Why there will be no trainer."""


def tell(**news: object) -> None:
    header = json.dumps(news).encode()
    sys.stdout.buffer.write(struct.pack("<4sII", b"rnl1", len(header), 0) + header)
    sys.stdout.buffer.flush()


def torch_folder() -> Path:
    package = importlib.util.find_spec("torch")
    if package is None or package.origin is None:
        raise Refusal(f"it needs PyTorch's LibTorch, which `{sys.executable} -m pip install torch` brings")
    return Path(package.origin).resolve().parent


def cache_folder(torch: Path) -> Path:
    """Each source, each installation of PyTorch, and each kind of machine that shares a home has its own."""
    facts = [SOURCE.read_bytes(), torch, (torch / "version.py").read_bytes()]
    facts += [platform.machine(), platform.libc_ver()]
    key = hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "runnel", "trainer", key)


def compiler() -> list[str]:
    words = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    if shutil.which(words[0]) is None:
        raise Refusal(
            f"it is compiled once against your PyTorch, and there is no C++ compiler `{words[0]}`;"
            " install g++, or name a compiler in the variable CXX"
        )
    return words


def compile_into(folder: Path) -> None:
    """Runs in the background, with the lock held. Its standard error is the folder's file of errors."""
    os.nice(19)  # Kernels are being timed meanwhile.
    import torch

    draft = folder / "draft"
    abi = int(torch.compiled_with_cxx11_abi())
    command = [*compiler(), "-std=c++20", "-O1", "-w", f"-D_GLIBCXX_USE_CXX11_ABI={abi}", str(SOURCE)]
    # pip keeps LibTorch in the package, and conda in the environment, with the C++ library that it needs.
    home = torch_folder() if (torch_folder() / "include" / "ATen").is_dir() else Path(sys.base_prefix)
    command += [f"-I{home}/include", f"-I{home}/include/torch/csrc/api/include"]
    command += [f"-L{home}/lib", "-Xlinker", f"-rpath={home}/lib"]
    command += ["-ltorch_cpu", "-lc10", "-Wl,--allow-shlib-undefined", "-o", str(draft)]
    if status := subprocess.run(command, timeout=MAX_COMPILE_S, check=False).returncode:
        sys.exit(f"`{shlex.join(command)}` ended with status {status}")
    with draft.open("rb") as written:
        os.fsync(written.fileno())
    draft.replace(folder / PROGRAM)
    (folder / ERRORS).unlink()


def report_failure(folder: Path) -> None:
    """Each failure is told once, so that a later run tries again. A compile that was killed left no words."""
    errors = folder / ERRORS
    if not errors.exists() or errors.stat().st_size == 0:
        return
    lines = errors.read_text(errors="replace").splitlines()
    kept = errors.replace(folder / "last_errors.txt")
    cause = next((line for line in lines if "error" in line.lower()), lines[-1])
    raise Refusal(f"it does not compile against your PyTorch ({cause.strip()}); {kept} has the details")


def ensure_compiling(folder: Path) -> None:
    """The process that compiles inherits the lock, and so holds it for just as long as it lives."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LOCK).open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        if (folder / PROGRAM).exists():
            return
        report_failure(folder)
        compiler()
        with (folder / ERRORS).open("w") as errors:
            subprocess.Popen(
                [sys.executable, __file__, folder],
                stdin=subprocess.DEVNULL,
                stdout=errors,
                stderr=errors,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )


def launch() -> None:
    try:
        folder = cache_folder(torch_folder())
        while not (folder / PROGRAM).exists():
            ensure_compiling(folder)
            tell(compiling=True)
            time.sleep(SIGNS_OF_LIFE_APART_S)
        os.execv(folder / PROGRAM, [PROGRAM])
    except (Refusal, OSError) as reason:
        tell(refusal=str(reason))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        compile_into(Path(sys.argv[1]))
    else:
        launch()
