"""The wheel in an empty environment outside the checkout, with no compiler, no linker and no PyTorch."""

import json
import re
import subprocess
import venv
import zipfile
from pathlib import PurePath

import pytest

from models import BUILD

(WHEEL,) = (BUILD / "dist").glob("*.whl")
SCRIPT = """
import sys, numpy, runnel
operator, w = "dense:m=1..40,n=48,k=67", numpy.ones((48, 67), "float32")
runnel.tune(operator, session="tuned", trials=70, time=3600, target="cpu", search="evolutionary")
model = runnel.Model(operator, session="tuned", constants={"w": w}, strict=True)
assert (model.run(None, {"x": w[:7]})[0] == 67).all()
print(*{line.split()[-1] for line in open("/proc/self/maps")})
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("déjà vide")
    venv.create(folder, with_pip=True)
    subprocess.run([folder / "bin" / "python", "-m", "pip", "install", "-q", WHEEL], check=True)

    def run_there(*command):
        done = subprocess.run(
            command, cwd=folder, env={"PATH": str(folder / "bin")}, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done

    return run_there


def test_it_tunes_and_serves_and_says_that_it_cannot_refit(run):
    done = run("python", "-c", SCRIPT)
    assert "without refits, with the shipped cost model" in done.stderr and "pip install torch" in done.stderr
    assert "_core" in done.stdout and "runnel-core" not in done.stdout and "LLVM" not in done.stdout


def test_it_has_the_command_line(run):
    assert json.loads(run("runnel", "run", "softmax:m=2,n=3", "--json").stdout)["latency_ms"] > 0
    assert "protocol" in run("runnel-worker", "--version").stdout
    version = run("python", "-c", "import runnel; print(runnel.__version__)").stdout
    assert run("python", "-m", "runnel", "--version").stdout == f"runnel {version}"
    assert WHEEL.name.startswith(f"runnel-{version.strip()}-")


def test_importing_it_loads_nothing_heavy(run):
    modules = run("python", "-c", "import runnel, sys; print(*sys.modules)").stdout.split()
    assert "runnel._core" in modules and "numpy" not in modules


@pytest.mark.skipif("manylinux" not in WHEEL.name, reason="this wheel carries no library")
def test_each_library_comes_with_its_licence():
    files = [PurePath(name) for name in zipfile.ZipFile(WHEEL).namelist() if not name.endswith("/")]
    notices = " ".join(file.name for file in files if file.parent.name == "licenses")
    carried = [re.match("[a-z]+", file.name)[0] for file in files if file.parent.name == "runnel.libs"]
    assert carried and [name for name in [*carried, "llvm", "nanobind", "zlib"] if name not in notices] == []


def test_it_is_small_and_typed():
    assert WHEEL.stat().st_size < 100e6
    assert {"runnel/py.typed", "runnel/_core.pyi"} < set(zipfile.ZipFile(WHEEL).namelist())
