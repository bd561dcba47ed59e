"""Published models with recorded outputs, where ../shared has them."""

import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("folder", ["plain", "full", "reports", "tflite", "mlir"])
def test_published_models(shared, folder, threads):
    check = sys.executable, shared / "cases/check.py", shared / "cases" / folder
    subprocess.run(check, env=os.environ | {"RUNNEL_THREADS": threads}, check=True)
