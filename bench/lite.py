"""Race Runnel against LiteRT with XNNPACK: speed, load to first answer, and peak memory.

    python bench/lite.py [--threads 1,2] [--peer-python PYTHON] MODEL...

A MODEL is a .tflite file, which gets random inputs, or a folder of cases with recorded ones. Each
engine runs in its own process, called from Python with copies of inputs and outputs included.
Rounds alternate, and an engine's figure is its lowest median. Each round also loads afresh, since
the engine that goes first may wait for the disk.
"""

import argparse
import os
import pathlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from case import Feeds, read_entries
from measuring import median_seconds, peak_megabytes

ROUND_SECONDS = 0.02


def model_file(path: pathlib.Path) -> pathlib.Path:
    is_case = path.is_dir()
    return path / read_entries(path)["model"] if is_case else path


def read_case(path: pathlib.Path) -> tuple[Feeds, str | None, bool]:
    """The inputs by name, the signature that they belong to, and whether they resize the model."""
    if path.is_dir():
        case = read_entries(path)
        feeds = {name: np.load(path / file) for name, file in case["inputs"].items()}
        return feeds, case["signature"], case.get("resize_inputs", False)
    return {}, None, False


def made_up(details: list[dict[str, Any]]) -> Feeds:
    random = np.random.default_rng(0)
    return {d["name"]: (random.random(d["shape"]) * 100).astype(d["dtype"]) for d in details}


def open_interpreter(load: Any, path: pathlib.Path, threads: int) -> Callable[[], Any]:
    feeds, signature, resizes = read_case(path)
    interpreter = load(model_path=str(model_file(path)), num_threads=threads)
    if signature:
        runner = interpreter.get_signature_runner(signature)
        return lambda: runner(**feeds)
    details = interpreter.get_input_details()
    feeds = feeds or made_up(details)
    inputs = [(detail["index"], feeds[detail["name"]]) for detail in details]
    for index, value in inputs if resizes else ():
        interpreter.resize_tensor_input(index, value.shape)
    interpreter.allocate_tensors()
    outputs = [detail["index"] for detail in interpreter.get_output_details()]

    def call() -> list[Any]:
        for index, value in inputs:
            interpreter.set_tensor(index, value)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return call


def open_runnel(load: Any, path: pathlib.Path, threads: int) -> Callable[[], Any]:
    feeds, signature, resizes = read_case(path)
    shapes = {name: value.shape for name, value in feeds.items()} if resizes else None
    names = list(feeds) if feeds and not signature else None
    model = load(model_file(path), signature, inputs=names, shapes=shapes, threads=threads)
    feeds = feeds or made_up(
        [
            {"name": name, "shape": [size or 1 for size in info.shape], "dtype": info.dtype}
            for name, info in model.inputs.items()
        ]
    )
    return lambda: model.run(feeds)


def work(engine: str, path: pathlib.Path, threads: int) -> None:
    """Print the load time and memory, then a round's median for each line of input."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    if engine == "litert":
        from ai_edge_litert.interpreter import Interpreter

        opener, entry = open_interpreter, Interpreter
    else:
        import runnel

        opener, entry = open_runnel, runnel.load
    read_case(path)  # these two import parts of NumPy, which are no part of a load
    made_up([])
    memory, start = peak_megabytes(), time.perf_counter()
    call = opener(entry, path, threads)
    call()
    first = time.perf_counter() - start
    for _ in range(9):
        call()
    print(first, peak_megabytes() - memory, flush=True)
    for _ in sys.stdin:
        print(median_seconds(call, ROUND_SECONDS), flush=True)


class Figures(NamedTuple):
    call: float
    first: float
    megabytes: float


class Worker:
    def __init__(self, python: str, engine: str, path: pathlib.Path, threads: int) -> None:
        command = [python, __file__, "--worker", engine, "--threads", str(threads), str(path)]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
        self.first, self.megabytes = self.answer()
        self.call = float("inf")

    def answer(self) -> list[float]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(self.process.communicate()[1].strip().rpartition("\n")[2])
        return [float(word) for word in line.split()]

    def run_round(self) -> None:
        print(file=self.process.stdin, flush=True)
        self.call = min(self.call, *self.answer())
        time.sleep(0.005)  # for its threads to stop spinning

    def finish(self) -> Figures:
        self.process.communicate()
        return Figures(self.call, self.first, self.megabytes)


def race(path: pathlib.Path, threads: int, peer_python: str, rounds: int) -> list[Figures]:
    engines = [(sys.executable, "runnel"), (peer_python, "litert")]
    workers = [Worker(*engine, path, threads) for engine in engines]
    for engine, worker in [*zip(engines, workers, strict=True)] * (rounds - 1):
        worker.first = min(worker.first, Worker(*engine, path, threads).finish().first)
    for worker in workers * rounds:
        worker.run_round()
    return [worker.finish() for worker in workers]


def is_integer(path: pathlib.Path) -> bool:
    kind = read_entries(path).get("quantization") if path.is_dir() else None
    return kind in ("int8", "uint8", "16x8")


def report(paths: list[pathlib.Path], threads: int, peer_python: str, rounds: int) -> None:
    print(f"| Model, {threads} thread(s) | Runnel µs | LiteRT µs | Ratio | First ms | Peak MB |")
    print("|---|--:|--:|--:|--:|--:|")
    ratios = {}
    for path in paths:
        try:
            ours, theirs = race(path, threads, peer_python, rounds)
        except RuntimeError as error:
            print(f"| {path.name} | failed: {error} |")
            continue
        ratios[path] = theirs.call / ours.call
        print(
            f"| {path.name} | {ours.call * 1e6:.1f} | {theirs.call * 1e6:.1f} | {ratios[path]:.2f} "
            f"| {ours.first * 1e3:.1f} / {theirs.first * 1e3:.1f} "
            f"| {ours.megabytes:.1f} / {theirs.megabytes:.1f} |",
            flush=True,
        )
    for title, chosen in (("all", list(ratios)), ("integer", list(filter(is_integer, ratios)))):
        if chosen:
            mean = statistics.geometric_mean(ratios[path] for path in chosen)
            print(f"\nGeometric mean over {len(chosen)} models ({title}): {mean:.2f}")
    if len(ratios) < len(paths):
        sys.exit(f"{len(paths) - len(ratios)} of {len(paths)} models failed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=pathlib.Path)
    parser.add_argument("--threads", default="1,2")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--peer-python", default=sys.executable, help="one with ai-edge-litert")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        work(options.worker, options.models[0], int(options.threads))
        return
    paths = [
        found
        for path in options.models
        for found in sorted(case.parent for case in path.rglob("case.json")) or [path]
    ]
    for threads in options.threads.split(","):
        report(paths, int(threads), options.peer_python, options.rounds)


if __name__ == "__main__":
    main()
