"""The benchmarks and the experiments are seldom run, so they would break unnoticed."""

import importlib

import pytest

from tests.helpers import ROOT

# These run in environments of their own.
ELSEWHERE = {"benchmarks/workers/opennmt_tf.py": "opennmt", "benchmarks/replay/play.py": "jax"}
ELSEWHERE["benchmarks/replay/pytorch.py"] = "torch"
SCRIPTS = [
    str(path.relative_to(ROOT))
    for folder in ("benchmarks", "experiments")
    for path in sorted((ROOT / folder).rglob("[!_]*.py"))
]


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_script_can_be_imported(script):
    if script in ELSEWHERE:
        pytest.importorskip(ELSEWHERE[script])
    importlib.import_module(script.removesuffix(".py").replace("/", "."))
