"""What `runnel bench --profile` says of a model."""

import json
import pathlib
import subprocess
import tempfile
from typing import Any

import numpy as np


def profile(command: str, model: pathlib.Path, feeds: dict[str, Any], *options: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        inputs = []
        for i, (name, value) in enumerate(feeds.items()):
            np.save(f"{folder}/{i}.npy", value)
            inputs += ["-i", f"{name}={folder}/{i}.npy"]
        flags = ["--profile", "--json", "--threads", "1", "--seconds", "0", *options]
        return json.loads(subprocess.check_output([command, "bench", model, *inputs, *flags]))
