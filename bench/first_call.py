"""Time the first call with a new batch size or length against a repeated call.

    python bench/first_call.py [--runnel build/runnel] MODEL...

free_models.py writes models with free sizes. After one call at the largest size has grown the
workspace, every free size takes each smaller value in turn. A first call may take 1.5 times a
repeated call and 2 microseconds a step; a loop's steps count once. Each time is the best of several
sessions, and the table has the size that comes nearest to its allowance.
"""

import argparse
import pathlib
import sys
import time

import numpy as np
import runnel
from case import Feeds
from profiles import profile

SIZES = (1, 2, 3, 5, 8, 13, 21, 34)
LARGEST = 40
SESSIONS = 5
REPEATS = 3
ALLOWED_RATIO, ALLOWED_STEP_MICROSECONDS = 1.5, 2


def feeds_for(model: runnel.Model, size: int) -> Feeds:
    return {
        name: np.ones([size if n is None else n for n in info.shape or ()], info.dtype)
        for name, info in model.inputs.items()
    }


def microseconds(model: runnel.Model, feeds: Feeds) -> float:
    start = time.perf_counter_ns()
    model.run(feeds)
    return (time.perf_counter_ns() - start) / 1000


def measure(path: pathlib.Path, command: str) -> bool:
    model = runnel.load(path, threads=1)
    feeds = [feeds_for(model, size) for size in SIZES]
    first, repeated = np.full((2, len(SIZES)), np.inf)
    for _ in range(SESSIONS):
        session = model.session()
        session.run(feeds_for(model, LARGEST))
        for i, feed in enumerate(feeds):
            first[i] = min(first[i], microseconds(session, feed))
            repeated[i] = min(repeated[i], *(microseconds(session, feed) for _ in range(REPEATS)))
    steps = len(profile(command, path, feeds[len(SIZES) // 2])["steps"])
    allowed = ALLOWED_RATIO * repeated + ALLOWED_STEP_MICROSECONDS * steps
    i = int(np.argmax(first / allowed))
    print(
        f"| {path.name} | {SIZES[i]} | {steps} | {first[i]:.1f} | {repeated[i]:.1f} "
        f"| {allowed[i]:.1f} | {first[i] / allowed[i]:.2f} |",
        flush=True,
    )
    return bool(first[i] <= allowed[i])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=pathlib.Path)
    parser.add_argument("--runnel", default="build/runnel")
    options = parser.parse_args()
    print("| Model | Size | Steps | First, µs | Repeated, µs | Allowed, µs | Share |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    missed = [path.name for path in options.models if not measure(path, options.runnel)]
    if missed:
        sys.exit(f"past the allowance: {', '.join(missed)}")


if __name__ == "__main__":
    main()
