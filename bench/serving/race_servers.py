"""Races `runnel serve` against ONNX Runtime behind uvicorn, under wrk on 127.0.0.1.

Each argument is a suite model's folder, with its model.onnx, as `make bench` leaves it.
"""

import argparse
import contextlib
import json
import os
import pathlib
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

HERE = pathlib.Path(__file__).parent


def command(server: str, folder: pathlib.Path, port: int, runnel: pathlib.Path) -> list[str]:
    if server == "runnel":
        return [str(runnel), "serve", str(folder / "model"), "--port=0", f"--rest_api_port={port}"]
    return [
        *(sys.executable, "-m", "uvicorn", "onnx_app:app", f"--app-dir={HERE}", f"--port={port}"),
        *("--loop=uvloop", "--http=httptools", "--lifespan=off", "--log-level=error"),
        f"--workers={len(os.sched_getaffinity(0))}",
    ]


def check_answer(url: str, body: bytes, expected: NDArray[Any]) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(600):
        with contextlib.suppress(urllib.error.URLError), opener.open(url, body, 60) as reply:
            got = json.load(reply)["outputs"]
            np.testing.assert_allclose(got, expected, rtol=0, atol=2e-4 * np.abs(expected).max())
            return
        time.sleep(0.1)
    raise TimeoutError(f"{url} does not answer")


@contextlib.contextmanager
def serving(server: str, folder: pathlib.Path, runnel: pathlib.Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = os.environ | {"ONNX_MODEL": str(folder / "model.onnx"), "MODEL_NAME": "m"}
    with subprocess.Popen(command(server, folder, port, runnel), env=environment) as process:
        try:
            yield f"http://127.0.0.1:{port}/v1/models/m:predict"
        finally:
            process.terminate()


def load(url: str, body: str, arguments: argparse.Namespace) -> dict[str, float]:
    wrk = ["wrk", "-t1", f"-c{arguments.connections}", f"-d{arguments.seconds}s", "--timeout=30s"]
    output = subprocess.check_output([*wrk, "-s", str(HERE / "post.lua"), url, "--", body])
    result: dict[str, float] = json.loads(output.splitlines()[-1])
    if result["errors"]:
        raise RuntimeError(f"{result['errors']} requests to {url} failed")
    return result


def race(folder: pathlib.Path, arguments: argparse.Namespace) -> None:
    body = json.dumps({"inputs": np.load(folder / "inputs/0.npy").tolist()}).encode()
    with contextlib.ExitStack() as stack:
        file = stack.enter_context(tempfile.NamedTemporaryFile(buffering=0))
        file.write(body)
        urls = [
            stack.enter_context(serving(s, folder, arguments.runnel)) for s in ("runnel", "onnx")
        ]
        for url in urls:
            check_answer(url, body, np.load(folder / "expected/0.npy"))
        rounds = [
            [load(url, file.name, arguments) for url in urls] for _ in range(arguments.rounds)
        ]
    ours, theirs = (max(runs, key=lambda run: run["rate"]) for runs in zip(*rounds, strict=True))
    print(
        f"| {folder.name} | {ours['rate']:,.0f} | {theirs['rate']:,.0f} "
        f"| {ours['rate'] / theirs['rate']:.1f} | {ours['p99_ms']:.2f} | {theirs['p99_ms']:.2f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=pathlib.Path)
    parser.add_argument("--runnel", type=pathlib.Path, default=HERE.parents[1] / "build/runnel")
    parser.add_argument("--connections", type=int, default=8)
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print("| Model | Runnel, requests/s | ONNX Runtime | Ratio | Runnel, p99 ms | ONNX Runtime |")
    print("|---|--:|--:|--:|--:|--:|")
    for folder in arguments.folders:
        race(folder, arguments)


if __name__ == "__main__":
    main()
