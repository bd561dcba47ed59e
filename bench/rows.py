"""Score a large CSV file with `runnel run --batch`, and with pandas and ONNX Runtime.

    python rows.py RUNNEL CASE [ROWS]

CASE is a folder from models.py and convert.py whose model takes a fixed batch of rows, such as
mlp_b256. Each side is a process of its own that reads CSV and writes CSV.
"""

import os
import pathlib
import subprocess
import sys
import tempfile
import time

import numpy as np
from case import assert_close

PEER = """
import sys, numpy, onnxruntime, pandas
model, rows, out, batch = sys.argv[1:]
session = onnxruntime.InferenceSession(model)
name = session.get_inputs()[0].name
x = pandas.read_csv(rows, dtype="float32").to_numpy()
y = [session.run(None, {name: part})[0] for part in numpy.split(x, len(x) // int(batch))]
pandas.DataFrame(numpy.concatenate(y)).to_csv(out, index=False)
"""


def measure(name: str, *command: object) -> None:
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)))
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"{name} failed")
    print(f"{name}: {seconds:.1f} s, {usage.ru_maxrss / 1024:.0f} MB at the peak")


def main() -> None:
    runnel, case = sys.argv[1], pathlib.Path(sys.argv[2])
    block = np.load(case / "inputs/0.npy")
    repeats = -(-int(sys.argv[3] if len(sys.argv) > 3 else 1_000_000) // len(block))
    text = "".join(",".join(f"{value:.4f}" for value in row) + "\n" for row in block)
    with tempfile.TemporaryDirectory() as folder:
        rows, ours, theirs = (pathlib.Path(folder, f"{n}.csv") for n in ("rows", "ours", "theirs"))
        with rows.open("w") as file:
            print(",".join(f"c{i}" for i in range(block.shape[1])), file=file)
            file.writelines([text] * repeats)
        print(f"{repeats * len(block):,} rows, {rows.stat().st_size / 1e6:.0f} MB")
        size = len(block)
        measure("Runnel", runnel, "run", case / "model", "-i", rows, "--batch", size, "-o", ours)
        measure("pandas", sys.executable, "-c", PEER, case / "model.onnx", rows, theirs, size)
        got, want = (
            np.loadtxt(f, delimiter=",", skiprows=1, max_rows=size) for f in (ours, theirs)
        )
        assert_close(got, want)


if __name__ == "__main__":
    main()
