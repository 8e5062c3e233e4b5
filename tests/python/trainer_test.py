"""The package compiles its trainer against this environment's PyTorch."""

import fcntl
import importlib.util
import subprocess
import sys

import pytest

import runnel

if importlib.util.find_spec("torch") is None:
    pytest.skip("there is no PyTorch", allow_module_level=True)

DENSE = "dense:m=37,n=48,k=67"
# Timings of an earlier run count towards the 40 that a refit needs.
MORE = {"trials": 8, "time": 3600, "search": "evolutionary", "refine": False, "progress": False}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dense")
    runnel.tune(DENSE, folder, trials=45, target="cpu", cost_model="analytic", search="random", time=3600)
    return folder


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "déjà, vu"))
    return tmp_path / "déjà, vu" / "runnel" / "trainer"


@pytest.fixture
def use_compiler(tmp_path, monkeypatch):
    def use(script):
        (tmp_path / "compiler.sh").write_text(f'cd "{tmp_path}"\necho >>calls\n{script}')
        monkeypatch.setenv("CXX", f'sh "{tmp_path}/compiler.sh"')

    return use


def start_training(session, output):
    command = [sys.executable, "-m", "runnel", "model", "train", session, "--output", output]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def is_refitted(session):
    return '"refitted":true' in (session / "log.jsonl").read_text()


@pytest.mark.filterwarnings("error::runnel.RunnelWarning")
def test_it_is_compiled_once_in_the_background_for_all(session, cache, use_compiler, tmp_path, monkeypatch):
    use_compiler('flock gate true\nexec c++ "$@"')
    with (tmp_path / "gate").open("w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        runnel.tune(DENSE, session, **MORE)
        assert list(cache.glob("*/lock")) and not is_refitted(session)
        trainings = [start_training(session, tmp_path / name) for name in "ab"]
    assert [(each.communicate()[1], each.returncode) for each in trainings] == [("", 0)] * 2
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert (tmp_path / "calls").read_text() == "\n"

    monkeypatch.setenv("CXX", "absent++")
    runnel.tune(DENSE, session, **MORE)
    assert is_refitted(session)


def test_without_a_compiler_tuning_goes_on_and_says_so(session, cache, monkeypatch):
    monkeypatch.setenv("CXX", "absent++")
    with pytest.warns(runnel.RunnelWarning, match=r"without refits.* no C\+\+ compiler `absent\+\+`"):
        runnel.tune(DENSE, session, **MORE)


def test_a_failed_compile_is_explained_and_tried_again(session, cache, use_compiler, tmp_path):
    for cause in ("no room", "no header"):
        use_compiler(f"echo 'fatal error: {cause}' >&2; exit 1")
        training = start_training(session, tmp_path / "weights")
        assert f"does not compile against your PyTorch (fatal error: {cause})" in training.communicate()[1]
        assert training.returncode != 0 and not (tmp_path / "weights").exists()
        (details,) = cache.glob("*/last_errors.txt")
        assert "-ltorch_cpu" in details.read_text()
