"""Measure single schedules many times beside busy processes. `runnel-bench busy` does all of the work."""

import subprocess
import sys

from contest import PROGRAMS

if __name__ == "__main__":
    sys.exit(subprocess.run([PROGRAMS / "runnel-bench", "busy", *sys.argv[1:]], check=False).returncode)
