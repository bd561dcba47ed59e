"""The differential test. RUNNEL_DRAWS sets the draws for each op, and RUNNEL_SEED the first."""

import importlib
import os
import re
import subprocess
from pathlib import Path

import pytest

from .drawing import ROWS
from .harness import check

for path in sorted(Path(__file__).parent.glob("rows_*.py")):
    importlib.import_module(f".{path.stem}", __package__)

DRAWS = int(os.environ.get("RUNNEL_DRAWS", "8"))
FIRST_SEED = int(os.environ.get("RUNNEL_SEED", "0"))


@pytest.mark.parametrize("op", sorted(ROWS))
def test_op_matches_tensorflow(op):
    computed = sum(check(op, FIRST_SEED + i) for i in range(DRAWS))
    assert computed >= DRAWS / 4, "TensorFlow rejects most of the draws"


# The supported ops that TensorFlow cannot run in a graph of their own.
NO_ORACLE = {
    "FakeParam": "its result is undefined",
    "InitializeTableFromTextFile": "it needs a SavedModel's asset",
    "InitializeTableFromTextFileV2": "it needs a SavedModel's asset",
    "MutableDenseHashTable": "its kernel is gone",
    "PlaceholderV2": "it is only ever fed",
    "RefIdentity": "it needs a reference variable",
}


@pytest.fixture(scope="module")
def op_page(build):
    return subprocess.run([build / "op_page"], capture_output=True, text=True, check=True).stdout


def test_every_supported_op_has_a_row(op_page):
    section = op_page.split("## TensorFlow")[1].split("## ")[0]
    assert set(re.findall(r"`(\w+)`", section)) == ROWS.keys() | NO_ORACLE.keys()


def test_the_page_of_ops_is_current(op_page, root):
    assert (root / "docs/ops.md").read_text() == op_page, "run build/op_page > docs/ops.md"
