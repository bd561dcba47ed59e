"""Running many rows in batches, as Keras's predict() does."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from runnel._arrays import Array
from runnel._runnel import Error

BAR_WIDTH = 30


def _draw(done: int, total: int) -> None:
    filled = BAR_WIDTH * done // total
    bar = "#" * filled + "." * (BAR_WIDTH - filled)
    end = "\n" if done == total else ""
    print(f"\r[{bar}] {done}/{total} rows", end=end, file=sys.stderr, flush=True)


def predict(
    run: Callable[[Any], dict[str, Array]], inputs: Mapping[str, Any], size: int, shows: bool
) -> dict[str, Array]:
    lengths = {len(rows) for rows in inputs.values()}
    if len(lengths) != 1 or size < 1:
        raise Error("predict() needs inputs with equally many rows, and a batch size above 0")
    (total,) = lengths
    parts = []
    percent = -1
    for start in range(0, max(total, 1), size):
        end = min(start + size, total)
        parts.append(run({name: rows[start:end] for name, rows in inputs.items()}))
        for name, output in parts[-1].items():
            if output.shape[:1] != (end - start,):
                raise Error(f'output "{name}" does not have one row for each input row')
        if shows and total and percent != (percent := 100 * end // total):
            _draw(end, total)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
