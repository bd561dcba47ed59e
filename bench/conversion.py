"""Compare `runnel convert` with TensorFlow's converter, on case folders.

    python conversion.py [--runnel PROGRAM] [--race-converter] CASE...

It needs the peers' environment. Each .tflite is checked against the recorded outputs in LiteRT,
and timed beside the case's own model.tflite. --race-converter also times both converters, in
float32 and int8, and gives each one's int8 error on inputs that calibration did not see.
"""

import argparse
import importlib
import pathlib
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from case import Feeds, assert_close, has_strings, read_calls, read_entries
from measuring import processor_seconds

CALIBRATION_SAMPLES, HELD_OUT_SAMPLES = 100, 100
RACE_SECONDS = 0.3


def runner(file: bytes) -> Any:
    return Interpreter(model_content=file, num_threads=1).get_signature_runner()


def timed(convert: Callable[[], bytes]) -> tuple[bytes, float]:
    whose = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
    start = processor_seconds(*whose)
    return convert(), processor_seconds(*whose) - start


class Contest:
    def __init__(self, folder: pathlib.Path, program: str, scratch: pathlib.Path) -> None:
        self.folder, self.program, self.scratch = folder, program, scratch
        self.case = read_entries(folder)
        self.inputs, self.outputs = read_calls(folder, "inputs"), read_calls(folder, "outputs")
        self.model = str(folder / self.case["model"])

    def ours(self, samples: list[Feeds]) -> bytes:
        out, data = self.scratch / "out.tflite", self.scratch / "samples.npz"
        words = ["convert", self.model, "-o", str(out), "--signature", self.case["signature"]]
        if samples:
            words += ["--quantize", "int8", "--calibrate", str(data)]
        subprocess.run(
            [self.program, *words], check=True, capture_output=True, env={"RUNNEL_THREADS": "1"}
        )
        return out.read_bytes()

    def official(self, samples: list[Feeds]) -> bytes:
        lite = importlib.import_module("tensorflow").lite
        converter = lite.TFLiteConverter.from_saved_model(self.model, [self.case["signature"]])
        if samples:
            converter.optimizations = [lite.Optimize.DEFAULT]
            converter.representative_dataset = lambda: samples
        return bytes(converter.convert())

    def check(self, file: bytes) -> None:
        run = runner(file)
        for feeds, wanted in zip(self.inputs, self.outputs, strict=True):
            for name, found in run(**feeds).items():
                assert (found.dtype, found.shape) == (wanted[name].dtype, wanted[name].shape), name
                assert_close(found, wanted[name])

    def race_files(self, *files: bytes) -> list[float]:
        """The least CPU time of a call of each. They take turns, and are loaded in both orders."""
        least = [float("inf")] * len(files)
        feeds = self.inputs[0]
        for order in (1, -1):
            runs = [(i, runner(file)) for i, file in list(enumerate(files))[::order]]
            end, rounds = time.thread_time() + RACE_SECONDS / 2, 0
            while (rounds := rounds + 1) <= 3 or time.thread_time() < end:
                for i, run in runs:
                    start = time.thread_time()
                    run(**feeds)
                    least[i] = min(least[i], time.thread_time() - start)
        return least

    def draw(self, count: int, random: np.random.Generator) -> list[Feeds]:
        """Inputs with the mean and spread of the recorded ones, or their integers."""
        return [
            {
                name: random.normal(x.mean(), x.std(), x.shape).astype(x.dtype)
                if x.dtype.kind == "f"
                else random.permuted(x)
                for name, x in self.inputs[0].items()
            }
            for _ in range(count)
        ]

    def race_converters(self, exact: bytes) -> str:
        random = np.random.default_rng(0)
        samples, held_out = (self.draw(n, random) for n in (CALIBRATION_SAMPLES, HELD_OUT_SAMPLES))

        stacked = {name: np.stack([feeds[name] for feeds in samples]) for name in samples[0]}
        np.savez(self.scratch / "samples.npz", **stacked)

        def outputs(file: bytes) -> Any:
            run = runner(file)
            return np.concatenate(
                [y.ravel() for x in held_out for _, y in sorted(run(**x).items())]
            )

        (_, a), (_, b) = timed(lambda: self.ours([])), timed(lambda: self.official([]))
        (ours, c), (theirs, d) = (
            timed(lambda: self.ours(samples)),
            timed(lambda: self.official(samples)),
        )
        wanted = outputs(exact)
        errors = [np.sqrt(np.mean((outputs(file) - wanted) ** 2)) for file in (ours, theirs)]
        return (
            f"converts {b / a:.0f} times as fast, int8 {d / c:.0f} times;"
            f" int8 error {errors[0]:.4g} against {errors[1]:.4g}: {errors[0] / errors[1]:.2f}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runnel", default=str(pathlib.Path(__file__).parents[1] / "build/runnel"))
    parser.add_argument("--race-converter", action="store_true")
    parser.add_argument("cases", nargs="+", type=pathlib.Path)
    arguments = parser.parse_args()
    if arguments.race_converter:
        importlib.import_module("tensorflow")  # which is no part of its time
    for folder in arguments.cases:
        if has_strings(folder):
            print(f"{folder.name}: has strings", flush=True)
            continue
        with tempfile.TemporaryDirectory() as scratch:
            contest = Contest(folder, arguments.runnel, pathlib.Path(scratch))
            file = contest.ours([])
            contest.check(file)
            report = f"{folder.name}: right"
            if (folder / "model.tflite").exists():
                ours, theirs = contest.race_files(file, (folder / "model.tflite").read_bytes())
                report += f"; {ours * 1e6:.1f} us against {theirs * 1e6:.1f}: {ours / theirs:.2f}"
            if arguments.race_converter:
                report += f"; {contest.race_converters(file)}"
            print(report, flush=True)


if __name__ == "__main__":
    main()
