"""Times a few kinds of data through each interface, on one row and on many, beside TensorFlow.

    python bench/interfaces.py BUILD

The models do next to nothing, so a figure is the cost of the interface: the least time of one call
on one thread, in microseconds. A command includes its start and the load; a request, the loopback
and the least that a Python client can do, with the body encoded beforehand.
"""

import contextlib
import http.client
import importlib
import json
import os
import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import runnel
import tensorflow as tf
from measuring import least_seconds

ROOT = pathlib.Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests/python"))
compiled, serving, support = map(importlib.import_module, ("compiled", "serving", "support"))

ROWS = (1, 4000)
SECONDS = 0.05
RANDOM = np.random.default_rng(0)
Times = Iterator[tuple[str, float]]


@dataclass
class Feature:
    name: str
    function: Callable[[Any], Any]
    make: Callable[[int], Any]


FEATURES = [
    Feature("floats", lambda x: x * 3, lambda n: RANDOM.random((n, 61), np.float32)),
    Feature("ids", lambda x: x + 1, lambda n: RANDOM.integers(0, 50_000, (n, 61))),
    Feature(
        "pixels",
        lambda x: tf.reduce_max(x, (1, 2)),
        lambda n: RANDOM.integers(0, 256, (n, 9, 9, 3), np.uint8),
    ),
    Feature(
        "text",
        tf.strings.lower,
        lambda n: np.array([b"Some Words, number %d" % i for i in range(n)], object),
    ),
]


def least(call: Callable[[], Any]) -> float:
    return least_seconds(call, SECONDS)


def as_lists(x: Any) -> Any:
    return (x.astype(str) if x.dtype == object else x).tolist()


def in_python(folder: pathlib.Path, traced: Any, x: Any) -> Times:
    model, lists = runnel.load(folder, threads=1), as_lists(x)
    np.testing.assert_array_equal(model(x)["y"], traced(tf.constant(x))["y"].numpy())
    yield "TensorFlow", least(lambda: traced(tf.constant(x))["y"].numpy())
    yield "Python", least(lambda: model(x))
    yield "Python, lists", least(lambda: model(lists))


def on_the_command_line(build: pathlib.Path, folder: pathlib.Path, x: Any) -> Times:
    def run(command: str, *words: str) -> bytes:
        start = [str(build / "runnel"), command, str(folder), "--threads", "1"]
        return subprocess.check_output([*start, *words], cwd=folder)

    (folder / "x.json").write_text(json.dumps({"x": as_lists(x)}))
    report = json.loads(run("bench", "-i", "x.json", "--json", "--seconds", str(SECONDS)))
    yield "C", report["min_us"] / 1e6
    yield "Command, JSON", least(lambda: run("run", "-i", "x.json", "-o", "y.json"))
    if x.dtype != object:
        np.save(folder / "x.npy", x)
        yield "Command, .npy", least(lambda: run("run", "-i", "x.npy", "-o", "y.npy"))


def over_the_network(server: Any, x: Any) -> Times:
    body = json.dumps({"instances": as_lists(x)}).encode()
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", server.rest_port)) as client:

        def post() -> None:
            client.request("POST", "/v1/models/m:predict", body)
            response = client.getresponse()
            answer = response.read()
            assert response.status == 200, answer

        yield "REST", least(post)
    predict = server.channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
    request = serving.predict_request(x=x).SerializeToString()
    yield "gRPC", least(lambda: predict(request))


def as_compiled_c(folder: pathlib.Path, x: Any) -> Times:
    if x.dtype != object:
        out = folder / "compiled"
        runnel.compile(folder, out, "net", shapes={"x": x.shape})
        program = compiled.Program(out, compiled.Toolchain("cc"))
        program.run([{"x": x}], repeats=50)
        yield "Compiled", program.seconds


def through_libtensorflow(build: pathlib.Path, folder: pathlib.Path, x: Any) -> Times:
    if x.dtype == np.float32:  # all that the client feeds
        client = folder / "client"
        support.build_on_libtensorflow("client", client)
        words = ["time", folder, "serving_default_x", "PartitionedCall", *map(str, x.shape)]
        environment = os.environ | {"LD_LIBRARY_PATH": str(build), "RUNNEL_THREADS": "1"}
        answer = subprocess.check_output([client, *map(str, words)], env=environment)
        yield "libtensorflow", float(answer.split()[1])


def measure(
    build: pathlib.Path, feature: Feature, base: pathlib.Path
) -> Iterator[dict[str, float]]:
    sample, folder = feature.make(1), base / "1"
    spec = tf.TensorSpec([None, *sample.shape[1:]], tf.as_dtype(sample.dtype), "x")
    function = tf.function(lambda x: {"y": feature.function(x)}, autograph=False)
    traced = function.get_concrete_function(spec)
    tf.saved_model.save(tf.Module(), str(folder), traced)
    with serving.Server(build, f"--model_base_path={base}", "--threads=1") as server:
        for x in map(feature.make, ROWS):
            yield {
                **dict(in_python(folder, traced, x)),
                **dict(on_the_command_line(build, folder, x)),
                **dict(over_the_network(server, x)),
                **dict(as_compiled_c(folder, x)),
                **dict(through_libtensorflow(build, folder, x)),
            }


def main() -> None:
    build = pathlib.Path(sys.argv[1]).resolve()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    columns = {}
    for feature in FEATURES:
        with tempfile.TemporaryDirectory() as base:
            for rows, times in zip(ROWS, measure(build, feature, pathlib.Path(base)), strict=True):
                columns[f"{feature.name}, {rows:,}"] = times
    print("| Interface |", " | ".join(columns), "|\n|---|" + "--:|" * len(columns))
    for name in next(iter(columns.values())):
        cells = [f"{c[name] * 1e6:,.1f}" if name in c else "" for c in columns.values()]
        print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
