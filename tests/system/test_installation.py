"""The package, installed outside the checkout, runs the demo."""

import shlex
import subprocess
import venv

import pytest

from tests.helpers import ROOT, python

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, with_pip=True)
    return folder


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_installed_demo_translates_a_pair_never_trained(tmp_path, environment, origin):
    package = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        python("-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT, check=True)
        (package,) = tmp_path.glob("*.whl")
    for arguments in (["uninstall", "--yes", "tfnmt"], ["install", "--quiet", package]):
        subprocess.run([environment / "bin/pip", *arguments], check=True, cwd=tmp_path)

    def shell(command):
        done = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    report = shell(shlex.join([str(environment / "bin/tfnmt"), "demo"]))
    zero_shot = [float(line.split()[1]) for line in report if line.startswith(("de->fr", "fr->de"))]
    assert len(zero_shot) == 6 and min(zero_shot) > 70  # direct in two tables, then autoencoding
    first_example = next(line for line in report if line.startswith("    -> "))
    suggested = report[report.index("Try next:") + 1]
    assert shell(suggested) == [first_example.removeprefix("    -> ")]
