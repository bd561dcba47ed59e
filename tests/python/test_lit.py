"""Runs tests/lit, and holds its rewrite tests to account."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import runnel
from support import unsanitized

LIT = Path(__file__).parents[1] / "lit"
RULE_TESTS = sorted((LIT / "rules").glob("*.mlir"))


def test_lit(build, tmp_path):
    lit = sys.executable, "-c", "import lit.main; lit.main.main()", "-sv", "-j2", LIT
    settings = f"-Drunnel={build}/runnel", f"-Dscratch={tmp_path}"
    subprocess.run([*lit, *settings], env=unsanitized(), check=True)


def test_every_rule_fires(cli):
    rules = set(cli("opt", "--list-rules").stdout.split())
    fired = set()
    for path in LIT.rglob("*.mlir"):
        for passes in re.findall(r"RUN: %opt %s --passes[ =](\S+)", path.read_text()):
            log = cli("opt", path, "--passes", passes, "--split-input-file", "--log-rules").stderr
            fired |= set(re.findall(r"^rule (\w+)", log, re.MULTILINE))
    assert rules
    assert rules - fired == set()


def assert_same_answers(optimised, plain):
    random = np.random.default_rng(0)
    assert plain.signatures
    for key, signature in plain.signatures.items():
        for free_size in (1, 6, 7):
            inputs = {
                x.name: (3 * random.normal(size=[n or free_size for n in x.shape])).astype(x.dtype)
                for x in signature.inputs.values()
            }
            actual = optimised.signatures[key](**inputs)
            for name, expected in signature(**inputs).items():
                assert actual[name].shape == expected.shape, key
                np.testing.assert_allclose(actual[name], expected, 1e-4, 1e-4, err_msg=key)


@pytest.mark.parametrize("path", RULE_TESTS, ids=lambda path: path.stem)
def test_rewritten_functions_give_the_same_answers(path):
    assert_same_answers(runnel.load(path), runnel.load(path, plain=True))


@pytest.mark.parametrize("again", ["canonicalize", "optimize", "fuse"])
def test_fused_text_can_be_optimised_again(cli, tmp_path, again):
    path = LIT / "fuse/products.mlir"
    cli("opt", path, "--passes", "fuse", "-o", tmp_path / "once.mlir")
    cli("opt", tmp_path / "once.mlir", "--passes", again, "-o", tmp_path / "twice.mlir")
    assert_same_answers(runnel.load(tmp_path / "twice.mlir"), runnel.load(path, plain=True))
