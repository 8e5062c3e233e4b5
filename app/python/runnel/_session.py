import json
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._errors import Error
from ._programs import Location, ask, environment

TRIAL_FIELDS = (
    *("id", "task", "sketch", "origin", "status", "elapsed_s"),
    *("predicted_ms", "latency_ms", "samples_ms", "message"),
)


class Session:
    """A session's folder. Each method reads it anew, so it also follows a run that is under way."""

    __module__ = "runnel"

    def __init__(self, folder: Location) -> None:
        self.folder = Path(folder).absolute()

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"runnel.Session({str(self.folder)!r})"

    def summary(self, **flags: Any) -> dict[str, Any]:
        """What `runnel show --json` prints. Its flags are keywords, such as `advice=True`."""
        return dict(ask("show", self.folder, **flags))

    def diff(self, other: Location) -> dict[str, Any]:
        """What `runnel diff --json` prints, with this session as A, and another or its folder as B."""
        return dict(ask("diff", [self.folder, other]))

    def profile(self, task: str | None = None, trial: int | None = None, **flags: Any) -> dict[str, Any]:
        """Samples each task's best kernel, or one task's, or one trial, as `runnel profile --json` does."""
        return dict(ask("profile", self.folder, task=task, trial=trial, **flags))

    def trials(self) -> list[dict[str, Any]]:
        """A record for each trial, with its knobs as further fields. `pandas.DataFrame` takes the list."""
        with tempfile.TemporaryDirectory() as scratch:
            log = Path(scratch, "log.jsonl")
            ask("export", self.folder, format="jsonl", output=log)
            records = map(json.loads, log.read_bytes().splitlines())
        return [
            {field: record.get(field) for field in TRIAL_FIELDS}
            | {"disturbed": record.get("disturbed", False)}
            | record["knobs"]
            for record in records
            if record["kind"] == "trial"
        ]

    def plot(self, axes: Any = None) -> Any:
        """Draws the best time against the seconds of tuning. Gives Matplotlib's axes, by default new ones."""
        from matplotlib import pyplot

        summary = self.summary(history=True)
        axes = axes or pyplot.subplots()[1]
        history = summary["history"] + [[summary["elapsed_s"], ms] for _, ms in summary["history"][-1:]]
        seconds, best_ms = [point[0] for point in history], [point[1] for point in history]
        is_one_kernel = [task["count"] for task in summary["tasks"]] == [1]
        whole_ms = [ms for _, ms in summary["model_history"]]
        if whole_ms:
            moments = [moment for moment, _ in summary["model_history"]]
            axes.scatter(moments, whole_ms, marker="D", color="tab:green", label="the whole model")
        label = "the best" if is_one_kernel else "the sum of the kernels"
        axes.step(seconds, best_ms, where="post", color="tab:orange", label=label)
        # A trial's time is that of one kernel, so only then does it share the line's scale.
        if is_one_kernel:
            field = "predicted_ms" if summary["predicted"] else "latency_ms"
            timed = [trial for trial in self.trials() if trial[field] is not None]
            dots = [trial["elapsed_s"] for trial in timed], [trial[field] for trial in timed]
            axes.scatter(*dots, s=12, alpha=0.5, label="trials")
        axes.set(xlabel="seconds of tuning", ylabel="predicted ms" if summary["predicted"] else "ms")
        axes.set(xlim=(0, None), ylim=(0, 1.5 * max(best_ms + whole_ms, default=1)))
        axes.set_title(Path(summary["workload"]).name, parse_math=False)
        axes.legend()
        return axes

    def try_schedule(
        self, schedule: str | Mapping[str, int] | None = None, **flags: Any
    ) -> list[dict[str, Any]]:
        """Does what `runnel try` does, and gives the new trials. A mapping changes the best's knobs."""
        if isinstance(schedule, Mapping):
            schedule = " ".join(f"{knob}={value}" for knob, value in schedule.items()) or None
        return list(ask("try", self.folder, schedule=schedule, **flags)["trials"])

    def steer(self, **flags: Any) -> dict[str, Any]:
        """Does what `runnel steer` does, as in `steer(task="dense_1", pin=7)`. Gives the task's summary."""
        return dict(ask("steer", self.folder, **flags)["tasks"][0])

    def export(self, output: Location, format: str = "library", **flags: Any) -> dict[str, Any]:
        """Does what `runnel export` does, and gives its JSON."""
        return dict(ask("export", self.folder, output=output, format=format, **flags))

    def open_gui(self, program: Location = "runnel-gui") -> subprocess.Popen[bytes]:
        """Opens the session in Runnel's window, and does not wait for it."""
        if shutil.which(program) is None:
            raise Error(
                f"there is no program '{program}'. The window is no part of the Python package; in a "
                f"checkout of Runnel, `./dev run {self.folder}` builds it and opens this session"
            )
        return subprocess.Popen([program, self.folder], env=environment(), start_new_session=True)
