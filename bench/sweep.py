"""Times single ops against TensorFlow on one thread, small and large, and lists the worst first.

    python bench/sweep.py [--match REGEX] [--top N]

TensorFlow gets the advantage: it runs a traced function on its own tensors, while Runnel's time
includes taking and returning NumPy arrays. Only with strings, where that is most of the work, do
both convert.
"""

import argparse
import re
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import runnel
import tensorflow as tf
from sweep_cases import Case, all_cases

SIDES = {"small": 16, "large": 768}
ROUNDS = 3
ROUND_SECONDS = 0.004


@dataclass
class Row:
    name: str
    ours: float
    theirs: float

    @property
    def speedup(self) -> float:
        return self.theirs / self.ours


def median_seconds(call: Callable[[], Any]) -> float:
    times: list[float] = []
    while not times or (sum(times) < ROUND_SECONDS and len(times) < 15):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def check(ours: Any, theirs: Any) -> None:
    if theirs.dtype.kind in "fc":
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4 * np.abs(theirs).max())
    else:
        np.testing.assert_array_equal(ours, theirs)


def measure(case: Case, size: str) -> Row:
    arrays = [make(SIDES[size]) for make in case.makers]
    tensors = [tf.constant(array) for array in arrays]
    function = tf.function(lambda *inputs: tf.nest.flatten(case.function(*inputs)), autograph=False)
    traced = function.get_concrete_function(*tensors)
    inputs, outputs = ([tensor.name for tensor in side] for side in (traced.inputs, traced.outputs))
    graph = traced.graph.as_graph_def().SerializeToString()
    model = runnel.load(graph, inputs=inputs, outputs=outputs, threads=1)
    feeds = dict(zip(inputs, arrays, strict=True))
    results = model.run(feeds)
    for name, expected in zip(outputs, traced(*tensors), strict=True):
        check(results[name], np.asarray(expected.numpy()))
    has_strings = any(array.dtype == object for array in [*arrays, *results.values()])

    def call_tensorflow() -> Any:
        if has_strings:
            return [result.numpy() for result in traced(*map(tf.constant, arrays))]
        return traced(*tensors)

    rounds = [
        (median_seconds(lambda: model.run(feeds)), median_seconds(call_tensorflow))
        for _ in range(ROUNDS)
    ]
    return Row(f"{case.name}, {size}", *map(min, zip(*rounds, strict=True)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--match", default="", help="time only the rows that match this expression")
    parser.add_argument("--top", type=int, default=20, help="how many rows to list")
    options = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    rows, failures = [], 0
    for case in all_cases():
        for size in SIDES:
            if re.search(options.match, f"{case.name}, {size}"):
                try:
                    rows.append(measure(case, size))
                except (runnel.Error, AssertionError, tf.errors.OpError) as error:
                    failures += 1
                    print(f"FAILED {case.name}, {size}: {' '.join(str(error).split())[:200]}")
    rows.sort(key=lambda row: row.speedup)
    print("| Op | Runnel, µs | TensorFlow, µs | Speed-up |\n|---|--:|--:|--:|")
    for row in rows[: options.top]:
        print(f"| {row.name} | {row.ours * 1e6:.1f} | {row.theirs * 1e6:.1f} | {row.speedup:.2f} |")
    for size in SIDES:
        speedups = [row.speedup for row in rows if row.name.endswith(size)]
        if speedups:
            print(
                f"{size}: {len(speedups)} rows, {sum(s < 1 for s in speedups)} slower than "
                f"TensorFlow, geometric mean {statistics.geometric_mean(speedups):.2f}"
            )
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main())
