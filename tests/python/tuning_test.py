import io
import os
import pty
import select
import signal
import subprocess
import sys
import threading
import time

import matplotlib
import pandas
import pytest

import runnel
from models import BUILD, assert_same, encoded, encoder, feed_of

pytestmark = pytest.mark.filterwarnings("error::runnel.RunnelWarning")
DENSE = "dense:m=37,n=48,k=67"
QUICK = {"target": "cpu", "cost_model": "analytic"}


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    return runnel.tune(DENSE, tmp_path_factory.mktemp("dense"), trials=12, **QUICK)


def test_a_model_in_memory_is_tuned_served_and_exported(tmp_path):
    ranges = {"dims": {"length": (1, 40)}, "typical": {"length": [3, 33]}}
    tuned = runnel.tune(encoder(), session=tmp_path / "tuned", trials=10, **ranges, **QUICK)
    assert [row["sizes"] for row in tuned.summary()["by_size"]] == [{"length": 3}, {"length": 33}]
    for threads in (None, 1):
        model = runnel.Model(encoder(), session=tuned, strict=True, threads=threads)
        assert_same(model.run(None, feed_of(21)), encoded(feed_of(21)))
    assert tuned.export(tmp_path / "library", strict=True)["default_kernels"] == 0
    assert len(runnel.tune(encoder(), tuned, trials=2, **QUICK).trials()) == len(tuned.trials()) >= 12


def test_a_comparison_gives_each_layer_on_both_sides(session):
    result = runnel.compare(DENSE, session, target="cpu", turns=1)
    layers = pandas.DataFrame(result["layers"])
    assert list(layers["label"]) == ["Dense, 37x67 to 37x48"]
    assert layers["ms"][0] > 0 and layers["peer_ms"][0] > 0
    assert session.summary()["comparison"]["layers"] == result["layers"]


def test_expression_text_is_tuned_with_any_setting(tmp_path):
    text = "input x[8, 33]\ny[i] = sum(k; x[i, k])"
    tuned = runnel.tune(text, tmp_path, trials=4, search="random", refine=False, predict_only=False, **QUICK)
    assert {trial["origin"] for trial in tuned.trials()} == {"default", "random"}


def test_a_session_that_lacks_a_kernel_says_so(session):
    with pytest.warns(runnel.RunnelWarning, match="is not tuned: the session has no such task"):
        runnel.Model("softmax:m=2,n=3", session=[session])


def test_a_refusal_has_the_command_line_s_message_and_leaves_nothing(tmp_path, session, capsys):
    with pytest.raises(runnel.InputError, match="the symbolic dimension 'length' has no value"):
        runnel.tune(encoder(), tmp_path / "new", trials=1)
    with pytest.raises(runnel.InputError, match=r"not expected: .*--tials"):
        runnel.tune(encoder(), tmp_path / "new", tials=1)
    with pytest.raises(runnel.InputError, match="holds the tasks of another workload"):
        runnel.tune(encoder(), session, trials=1, dims={"length": 2})
    assert not list(tmp_path.iterdir()) and not list(session.folder.glob("model-*"))
    assert "another workload" not in capsys.readouterr().err
    with pytest.raises(runnel.InputError, match="gone"):
        runnel.Session(tmp_path / "gone").trials()


def test_trials_are_records_for_pandas(session):
    table = pandas.DataFrame(session.trials())
    assert list(table.id) == list(range(1, 13))
    assert (table.latency_ms > 0).all() and table.origin[0] == "default"
    assert table.disturbed.sum() == session.summary()["disturbed_trials"]
    assert set(session.summary()["tasks"][0]["knobs"]) < set(table.columns)


def test_two_sessions_are_compared(session, tmp_path):
    other = runnel.tune(DENSE, tmp_path, trials=1, **QUICK)
    (layer,) = session.diff(other)["layers"]
    assert layer["match"] == "key" and layer["a_tasks"][0]["knobs"] == session.summary()["tasks"][0]["knobs"]
    assert layer["b"]["ms"] == other.summary()["tasks"][0]["best_ms"]


def test_a_profile_is_measured_and_kept(session):
    (task,) = session.profile(trial=1)["tasks"]
    assert task["trial"] == 1 and task["samples"] > 0
    assert sum(row["measured_share"] for row in task["loops"] if row["depth"] == 0) == pytest.approx(1)
    assert session.profile(task["name"], 1, stored=True)["tasks"] == [task]


def test_the_plot_goes_from_the_default_to_the_best(session):
    matplotlib.use("agg")
    axes, task = session.plot(), session.summary()["tasks"][0]
    line = axes.lines[0].get_ydata()
    assert (line[0], line[-1]) == pytest.approx((session.trials()[0]["latency_ms"], task["best_ms"]))
    dots = {each.get_label(): len(each.get_offsets()) for each in axes.collections}
    assert dots["trials"] == 12
    axes.figure.savefig(io.BytesIO())


def test_a_session_opens_in_the_window(session, monkeypatch, tmp_path):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(runnel.Error, match="no program 'runnel-gui'"):
        session.open_gui()
    monkeypatch.setenv("PATH", str(BUILD / "bin"))
    window = session.open_gui()
    try:
        # It then lists the session among the recent ones.
        while not any(str(session.folder) in file.read_text() for file in tmp_path.glob("*/*.conf")):
            assert window.poll() is None
            time.sleep(0.1)
    finally:
        window.kill()


def test_a_notebook_gets_one_line_that_is_rewritten(tmp_path, monkeypatch):
    cell = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    monkeypatch.setattr(sys, "stdout", cell)
    runnel.tune(DENSE, tmp_path, trials=3, **QUICK)
    first, last, rest = cell.getvalue().split("\n")
    assert first.startswith("Tuning 1 task") and rest == ""
    assert last.count("\r") >= 2 and "; 3 trials in" in last.split("\r")[-1]


def test_other_threads_run_meanwhile_and_an_interrupt_saves_all(tmp_path):
    def interrupt():
        while (
            not (tmp_path / "log.jsonl").exists() or b'"trial"' not in (tmp_path / "log.jsonl").read_bytes()
        ):
            time.sleep(0.05)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        runnel.tune(DENSE, tmp_path, time=3600, search="random", progress=False, **QUICK)
    saved = len(runnel.Session(tmp_path).trials())
    assert saved > 0
    assert len(runnel.tune(DENSE, tmp_path, trials=1, **QUICK).trials()) == saved + 1


def test_a_terminal_shows_progress_and_takes_ctrl_c(tmp_path):
    terminal, far_end = pty.openpty()
    script = f"import runnel; runnel.tune({DENSE!r}, 's', time=3600, search='random', **{QUICK})"
    streams = {"stdin": far_end, "stdout": far_end, "stderr": far_end}
    python = subprocess.Popen(["setsid", "--ctty", sys.executable, "-c", script], cwd=tmp_path, **streams)
    shown = b""

    def read_until(text):
        nonlocal shown
        while text not in shown:
            assert select.select([terminal], [], [], 120)[0], shown
            shown += os.read(terminal, 4096)

    read_until(b" trials in ")
    os.write(terminal, b"\x03")
    read_until(b"KeyboardInterrupt")
    assert python.wait() == -signal.SIGINT
    assert b"\r1 trial" in shown or b"\r0 trials" in shown
    assert b"Every trial is saved" in shown


def test_a_schedule_is_tried_and_pinned(tmp_path):
    session = runnel.tune("dense:m=24,n=32,k=16", tmp_path / "own", trials=1, target="cpu", progress=False)
    (trial,) = session.try_schedule({"m_reg": 1})
    assert trial["knobs"]["m_reg"] == 1 and trial["latency_ms"] > 0
    task = session.steer(pin=trial["id"])
    assert task["pinned"] and task["knobs"] == trial["knobs"]
    assert not session.steer(unpin=True)["pinned"]
