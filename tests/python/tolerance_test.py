"""With a worker, a choice goes by predicted times, and so is the same in every run."""

import os
import tempfile

import numpy as np
import pytest

import runnel
from models import parsed
from runnel._programs import PROGRAMS

pytestmark = pytest.mark.filterwarnings("ignore:.*is not tuned:runnel.RunnelWarning")
QUICK = {"target": "cpu", "cost_model": "analytic", "trials": 1, "worker": PROGRAMS / "runnel-worker"}
QUICK |= {"dims": {"rows": (1, 40)}}
WEIGHTS = np.random.default_rng(0).standard_normal((256, 192), "float32")


def layer():
    return parsed("layer (float[rows, 256] file) => (float[rows, 192] y) { y = MatMul(file, w) }", w=WEIGHTS)


def feed_of(seed):
    return {"file": np.random.default_rng(seed).standard_normal((20 + seed, 256), "float32")}


def error_of(model, weights=WEIGHTS):
    exact = feed_of(9)["file"] @ weights
    return np.linalg.norm(model.run(None, feed_of(9))[0] - exact) / np.linalg.norm(exact)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    samples = [feed_of(seed) for seed in range(4)]
    return runnel.tune(layer(), tmp_path_factory.mktemp("tuned"), tolerance=0.04, samples=samples, **QUICK)


def test_a_model_honours_its_session_s_tolerance(session):
    assert 5e-5 < session.summary()["held_out_error"] <= session.summary()["tolerance"] == 0.04
    model = runnel.Model(layer(), session)
    assert error_of(model) == pytest.approx(model.manifest["held_out_error"], rel=0.2)
    assert error_of(runnel.Model(layer(), session, precision="exact")) < 1e-5


def test_other_weights_are_exact_and_say_so(session):
    with pytest.warns(runnel.RunnelWarning, match="judged for other weights"):
        model = runnel.Model(layer(), session, constants={"w": -WEIGHTS})
    assert error_of(model, -WEIGHTS) < 1e-5


def test_a_comparison_gives_the_rms_error(session):
    result = runnel.compare(layer(), session, target="cpu", turns=1, dims={"rows": 9})
    assert result["rms_error"] == pytest.approx(session.summary()["held_out_error"], rel=0.5)
    assert result["tolerance"] == 0.04


def test_files_as_numpy_saves_them_are_the_same_samples(session, tmp_path):
    folder = tmp_path / "my samples"
    folder.mkdir()
    forms = (np.asfortranarray, lambda array: array.astype(">f4"), np.asarray, np.asarray)
    for seed, form in enumerate(forms):
        with open(folder / f"é {seed}.NPZ", "wb") as file:
            (np.savez_compressed if seed % 2 else np.savez)(file, form(feed_of(seed)["file"]))
    (folder / "._0.npz").write_text("what a Mac leaves")
    (folder / "notes.txt").write_text("")
    renamed = parsed(
        "layer (float[rows, 256] arr_0) => (float[rows, 192] y) { y = MatMul(arr_0, w) }", w=WEIGHTS
    )
    again = runnel.tune(renamed, tmp_path / "again", tolerance=0.04, samples=folder, **QUICK).summary()
    assert again["held_out_error"] == session.summary()["held_out_error"]


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (None, "a tolerance needs samples"),
        (feed_of(0), "'samples' has only one distinct sample"),
        (
            [feed_of(0), {"file": np.zeros((2, 256))}],
            r"'samples\[1\]' does not fit .* float64, but 'file' needs",
        ),
        ([feed_of(0), {"file": np.zeros((41, 256), "float32")}], r"'samples\[1\]' does not fit .* 1\.\.40"),
        ([feed_of(0), {"file": [[1], [2, 3]]}], r"input 'file' of samples\[1\] is no array"),
        ([np.zeros(3)], r"samples\[0\] must map"),
    ],
)
def test_a_bad_sample_is_named_and_no_copy_is_left(samples, message, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with pytest.raises(runnel.InputError, match=message):
        runnel.tune(layer(), tmp_path / "new", tolerance=0.04, samples=samples, **QUICK)
    assert not os.listdir(tmp_path)
