"""Running many rows in batches, as Keras's predict() does."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from runnel._arrays import Array, TensorInfo
from runnel._runnel import Error

BAR_WIDTH = 30

Batch = dict[str, Array]


def is_batches(given: Any) -> bool:
    """Whether this is a generator or a tf.data.Dataset, which brings its own batches."""
    return isinstance(given, Iterator) or hasattr(given, "as_numpy_iterator")


def count_rows(inputs: Mapping[str, Any]) -> int:
    lengths = {len(rows) if np.ndim(rows) else -1 for rows in inputs.values()}
    if len(lengths) != 1 or -1 in lengths:
        raise Error("predict() needs inputs with equally many rows")
    return lengths.pop()


def _draw(done: int, total: int | None) -> None:
    if not total:
        print(f"\r{done} rows", end="", file=sys.stderr, flush=True)
        return
    filled = BAR_WIDTH * done // total
    bar = "#" * filled + "." * (BAR_WIDTH - filled)
    print(f"\r[{bar}] {done}/{total} rows", end="", file=sys.stderr, flush=True)


def _fit(rows: Array, info: TensorInfo, size: int) -> Array:
    """Gives a column its last axis, and fills up a short batch with copies of its last row."""
    if info.shape and len(info.shape) == rows.ndim + 1 and info.shape[-1] == 1:
        rows = rows[..., None]
    return rows[np.minimum(np.arange(size), len(rows) - 1)] if 0 < len(rows) < size else rows


def _join(name: str, batches: list[Array]) -> Array:
    for batch in batches:
        if batch.shape[1:] != batches[0].shape[1:]:
            raise Error(
                f'output "{name}" has rows of shapes {list(batches[0].shape[1:])} and '
                f"{list(batch.shape[1:])} in two batches; run() takes all rows as one"
            )
    return np.concatenate(batches)


def predict(
    run: Callable[[Batch], Batch],
    infos: Mapping[str, TensorInfo],
    pieces: Iterable[Mapping[str, Any]],
    size: int | None,
    total: int | None,
    shows: bool,
) -> Batch:
    """Cuts each piece into batches of `size`, or of the size that the model fixes."""
    fixed = max((info.shape[0] or 0 for info in infos.values() if info.shape), default=0)
    parts = []
    done, mark = 0, -1
    for inputs in pieces:
        count = count_rows(inputs)
        step = fixed or size or max(count, 1)
        for start in range(0, max(count, 1), step):
            rows = min(step, count - start)
            batch = {name: x[start : start + rows] for name, x in inputs.items()}
            outputs = run({name: _fit(x, infos[name], fixed) for name, x in batch.items()})
            for name, output in outputs.items():
                if output.shape[:1] != (fixed or rows,):
                    raise Error(f'output "{name}" does not have one row for each input row')
            parts.append({name: output[:rows] for name, output in outputs.items()})
            done += rows
            if shows and mark != (mark := 100 * done // total if total else done):
                _draw(done, total)
    if shows:
        print(file=sys.stderr)
    if not parts:
        raise Error("predict() was given no batches")
    return {name: _join(name, [part[name] for part in parts]) for name in parts[0]}
