"""Compare a model's peak memory with its packed weights and live activations.

    python bench/memory.py [--runnel build/runnel] CASE...

A CASE is a folder that models.py wrote. The peak is the rise in VmHWM from the import to the tenth
call, in a new process. It includes the pages of the library's code that the model brings in, which
stay after it is closed and are listed apart. `Kept` is the other memory that is not given back.
"""

import argparse
import gc
import json
import pathlib
import subprocess
import sys

import numpy as np
import runnel
from measuring import megabytes
from profiles import profile

CALLS = 10
MEGABYTE = 1 << 20


def work(case: pathlib.Path) -> None:
    x = np.load(case / "inputs/0.npy")
    before = megabytes()
    model = runnel.load(case / "model", threads=1)
    for _ in range(CALLS):
        model.run({"x": x})
    del model
    gc.collect()
    after = megabytes()
    peak = after["VmHWM"] - before["VmRSS"]
    print(json.dumps([peak, *(after[key] - before[key] for key in ("RssFile", "RssAnon"))]))


def report(case: pathlib.Path, command: str) -> None:
    worker = [sys.executable, __file__, "--worker", str(case)]
    peak, code, kept = json.loads(subprocess.check_output(worker))
    facts = profile(command, case / "model", {"x": np.load(case / "inputs/0.npy")})
    weights, live = facts["weight_bytes"] / MEGABYTE, facts["live_bytes"] / MEGABYTE
    print(
        f"| {case.name} | {weights:.1f} | {live:.1f} | {peak:.1f} | {peak / (weights + live):.2f} "
        f"| {code:.1f} | {kept:.2f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=pathlib.Path)
    parser.add_argument("--runnel", default="build/runnel")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        work(options.cases[0])
        return
    print("| Model | Weights, MB | Live, MB | Peak, MB | Ratio | Code, MB | Kept, MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for case in options.cases:
        report(case, options.runnel)


if __name__ == "__main__":
    main()
