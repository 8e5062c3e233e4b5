import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = sorted((Path(__file__).parents[1] / "releases").glob("*/python/script.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.parents[1].name)
def test_a_script_that_follows_the_manual_of_a_release_still_works(script, tmp_path):
    done = subprocess.run([sys.executable, "-B", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("all hold\n", 0), done.stderr
