"""Time one C program on the real libtensorflow and on ours.

libtensorflow.py BUILD CASE...      cases with one float input, as bench/models.py writes them
"""

import os
import pathlib
import subprocess
import sys
import tempfile
import time

import numpy as np
from case import read_calls

sys.path.append(str(pathlib.Path(__file__).parents[1] / "tests/python"))
from support import build_on_libtensorflow

ROUNDS = 2
FREEZE = """
import sys, tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
for model, out in zip(sys.argv[1::2], sys.argv[2::2]):
    loaded = tf.saved_model.load(model)
    frozen = convert_variables_to_constants_v2(loaded.signatures["serving_default"])
    open(out, "wb").write(frozen.graph.as_graph_def().SerializeToString())
"""


def measure(command: list[str], library: pathlib.Path) -> tuple[float, float]:
    """Seconds from the start of the process to its first answer, and for its fastest call."""
    start = time.clock_gettime(time.CLOCK_MONOTONIC)
    environment = os.environ | {"LD_LIBRARY_PATH": str(library), "TF_CPP_MIN_LOG_LEVEL": "3"}
    first, call = map(float, subprocess.check_output(command, env=environment).split())
    return first - start, call


def main() -> None:
    build, *cases = map(pathlib.Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        client = f"{folder}/client"
        real = build_on_libtensorflow("client", client)
        pairs = [path for case in cases for path in (case / "model", f"{folder}/{case.name}.pb")]
        subprocess.run([sys.executable, "-c", FREEZE, *map(str, pairs)], check=True)
        print("| Model | First answer, ms | Runnel | Call, us | Runnel |\n|---|--:|--:|--:|--:|")
        for case in cases:
            ((name, x),) = read_calls(case, "inputs")[0].items()
            forms = {
                "": [str(case / "model"), f"serving_default_{name}", "StatefulPartitionedCall"],
                ", frozen": [f"{folder}/{case.name}.pb", f"net/{name}", "net/Identity"],
            }
            for form, words in forms.items():
                command = [client, "time", *words, *map(str, x.shape)]
                times = [[measure(command, path) for path in (real, build)] for _ in range(ROUNDS)]
                first, call = np.min(times, axis=0).T
                cells = [f"{value:,.1f}" for value in (*first * 1e3, *call * 1e6)]
                print("|", " | ".join([case.name + form, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
