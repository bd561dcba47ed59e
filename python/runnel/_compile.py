"""Compiling models to C."""

import os
from collections.abc import Iterable, Mapping, Sequence

from runnel import _runnel
from runnel._model import Path, load_arguments


def compile(
    path: Path,
    folder: Path,
    name: str,
    target: str = "native",
    *,
    signature: str | None = None,
    tags: str | Iterable[str] | None = None,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    shapes: Mapping[str, Sequence[int | range]] | None = None,
    composites: Path | Iterable[Path] = (),
    max_size: int = 0,
) -> dict[str, str]:
    """Write the model as NAME.h and NAME.c in `folder`.

    A `range` in `shapes` leaves that size free within it, and `max_size` bounds the sizes that
    depend on data. The others are as for load(). Returns the signatures that were left out, each
    with the reason.
    """
    bounds = []
    sizes: dict[str, list[int | None]] = {}
    for key, shape in (shapes or {}).items():
        sizes[key] = [None if isinstance(size, range) else size for size in shape]
        for axis, size in enumerate(shape):
            if isinstance(size, range):
                if size.step != 1:
                    raise _runnel.Error(f'input "{key}": a range of sizes must have a step of 1')
                bounds.append((key, axis, size.start, size.stop - 1))
    options = load_arguments(
        os.fsdecode(path), signature, tags, inputs, outputs, sizes, composites=composites
    )
    left_out: list[tuple[str, str]] = []
    _runnel.export_c(options, os.fsencode(folder), name, target, tuple(bounds), left_out, max_size)
    return dict(left_out)
