"""Published models with recorded outputs, where ../shared has them."""

import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("folder", ["plain", "full", "reports", "tflite", "mlir"])
def test_published_models(shared, folder, threads):
    command = [sys.executable, shared / "cases/check.py", shared / "cases" / folder]
    environment = os.environ | {"RUNNEL_THREADS": threads}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
