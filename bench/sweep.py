"""Times single ops against TensorFlow on one thread, small and large, and lists the worst first.

    python bench/sweep.py [--match REGEX] [--top N]

TensorFlow gets the advantage: it runs a traced function on its own tensors, while Runnel's time
includes taking and returning NumPy arrays. Both convert where that is most of the work: with
strings, where TensorFlow's result is a view of its input, and in graphs that need a Session.
"""

import argparse
import math
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import runnel
import tensorflow as tf
from sweep_cases import Case, all_cases
from sweep_draws import all_draws

SIDES = {"small": 16, "large": 768}
# A row that is lost or close gets more rounds, since noise could decide it.
ROUNDS, MOST_ROUNDS, CLOSE = 2, 7, 1.3
ROUND_SECONDS = 0.002


@dataclass
class Subject:
    name: str
    size: str
    graph: Any  # a GraphDef
    feeds: dict[str, Any]
    fetches: list[str]
    needs_session: bool = False


@dataclass
class Row:
    name: str
    ours: float
    theirs: float

    @property
    def speedup(self) -> float:
        return self.theirs / self.ours


def traced_case(case: Case, size: str) -> Subject:
    arrays = [make(SIDES[size]) for make in case.makers]
    function = tf.function(lambda *inputs: tf.nest.flatten(case.function(*inputs)), autograph=False)
    traced = function.get_concrete_function(*map(tf.constant, arrays))
    inputs, outputs = ([tensor.name for tensor in side] for side in (traced.inputs, traced.outputs))
    feeds = dict(zip(inputs, arrays, strict=True))
    return Subject(case.name, size, traced.graph.as_graph_def(), feeds, outputs)


def all_subjects(pattern: re.Pattern[str]) -> Iterator[Subject]:
    for case in all_cases():
        if pattern.search(case.name):
            yield from (traced_case(case, size) for size in SIDES)
    for name, size, drawn in all_draws(pattern):
        graph = drawn.graph
        yield Subject(name, size, graph.definition, graph.feeds, graph.fetches, drawn.needs_session)


def tensorflow_call(subject: Subject) -> tuple[Callable[[], Any], list[Any]]:
    """What to time, and the results of its first call."""
    arrays = list(subject.feeds.values())
    if subject.needs_session:
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(subject.graph, name="")
        run = tf.compat.v1.Session(graph=graph).make_callable(subject.fetches, list(subject.feeds))
        return lambda: run(*arrays), run(*arrays)

    def imported(*inputs: Any) -> Any:
        feeds = dict(zip(subject.feeds, inputs, strict=True))
        return tf.import_graph_def(subject.graph, feeds, subject.fetches)

    tensors = [tf.constant(array) for array in arrays]
    function = tf.function(imported, autograph=False).get_concrete_function(*tensors)
    results = function(*tensors)
    if any(tensor.dtype == tf.string for tensor in [*tensors, *results]):
        return lambda: [y.numpy() for y in function(*map(tf.constant, arrays))], results
    if any(np.may_share_memory(x._numpy(), y._numpy()) for x in tensors for y in results):
        return lambda: [y.numpy() for y in function(*tensors)], results
    return lambda: function(*tensors), results


def least_seconds(call: Callable[[], Any]) -> float:
    times: list[float] = []
    while not times or (sum(times) < ROUND_SECONDS and len(times) < 9):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def check(ours: Any, theirs: Any) -> None:
    theirs = np.asarray(theirs, ours.dtype)
    if theirs.dtype.kind in "fc":
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4 * scale)
    else:
        np.testing.assert_array_equal(ours, theirs)


def measure(subject: Subject) -> Row:
    theirs, expected = tensorflow_call(subject)
    feeds, graph = subject.feeds, subject.graph.SerializeToString()
    model = runnel.load(graph, inputs=list(feeds), outputs=subject.fetches, threads=1)
    results = model.run(feeds)
    for name, wanted in zip(subject.fetches, expected, strict=True):
        check(results.pop(name), wanted)
    row = Row(f"{subject.name}, {subject.size}", math.inf, math.inf)
    for done in range(1, MOST_ROUNDS + 1):
        row.ours = min(row.ours, least_seconds(lambda: model.run(feeds)))
        row.theirs = min(row.theirs, least_seconds(theirs))
        if done >= ROUNDS and row.speedup > CLOSE:
            break
    return row


def report(rows: list[Row], top: int) -> None:
    print("| Op | Runnel, µs | TensorFlow, µs | Speed-up |\n|---|--:|--:|--:|")
    for row in sorted(rows, key=lambda row: row.speedup)[:top]:
        print(f"| {row.name} | {row.ours * 1e6:.1f} | {row.theirs * 1e6:.1f} | {row.speedup:.2f} |")
    for size in SIDES:
        speedups = [row.speedup for row in rows if row.name.endswith(size)]
        if speedups:
            print(
                f"{size}: {len(speedups)} rows, {sum(s < 1 for s in speedups)} slower than "
                f"TensorFlow, geometric mean {statistics.geometric_mean(speedups):.2f}"
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--match", default="", help="time only the ops that match this expression")
    parser.add_argument("--top", type=int, default=20, help="how many rows to list")
    options = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    # Its rewrite of a ConjugateTranspose of integers fails.
    tf.config.optimizer.set_experimental_options({"arithmetic_optimization": False})
    rows, failures = [], 0
    for subject in all_subjects(re.compile(options.match)):
        try:
            rows.append(measure(subject))
            print(rows[-1], file=sys.stderr, flush=True)  # a crash then loses nothing
        except (runnel.Error, AssertionError, tf.errors.OpError) as error:
            failures += 1
            print(f"FAILED {subject.name}, {subject.size}: {' '.join(str(error).split())[:200]}")
    report(rows, options.top)
    return 1 if failures else 0


if __name__ == "__main__":
    raise SystemExit(main())
