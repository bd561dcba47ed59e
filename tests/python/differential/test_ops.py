"""The differential test. RUNNEL_DRAWS sets the draws for each op, and RUNNEL_SEED the first."""

import importlib
import os
from pathlib import Path

import pytest

from .drawing import ROWS
from .harness import check

for path in sorted(Path(__file__).parent.glob("rows_*.py")):
    importlib.import_module(f".{path.stem}", __package__)

DRAWS = int(os.environ.get("RUNNEL_DRAWS", "12"))
FIRST_SEED = int(os.environ.get("RUNNEL_SEED", "0"))


@pytest.mark.parametrize("op", sorted(ROWS))
def test_op_matches_tensorflow(op):
    computed = sum(check(op, FIRST_SEED + i) for i in range(DRAWS))
    assert computed >= DRAWS / 4, "TensorFlow rejects most of the draws"
