"""Converting models to other formats."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from runnel import _runnel
from runnel._model import Path, load_arguments


class OutputError(NamedTuple):
    """How far an output of the quantised model strays from the float model's."""

    signature: str
    output: str
    max_error: float
    rms_error: float
    largest: float  # the float output's largest magnitude


class Conversion(NamedTuple):
    """The size of the file, its size without quantisation, and what quantisation changed."""

    bytes: int
    float_bytes: int
    errors: tuple[OutputError, ...]


def _calibration(data: Any) -> tuple[tuple[str, str, Any], ...]:
    if data is None:
        return ()
    try:
        loaded = np.load(data) if isinstance(data, (str, os.PathLike)) else data
        named = loaded if isinstance(loaded, Mapping) else {"": loaded}
        arrays = {name: np.asarray(value) for name, value in named.items()}
    except (OSError, ValueError, EOFError) as error:
        raise _runnel.Error(f"the calibration data cannot be read: {error}") from None
    if not arrays:
        raise _runnel.Error("the calibration data is empty")
    return tuple(
        (name, array.dtype.name, np.require(array, array.dtype.newbyteorder("="), ("C", "A")))
        for name, array in arrays.items()
    )


def convert(
    path: Path,
    output: Path,
    quantize: str | None = None,
    calibrate: Any = None,
    *,
    signature: str | None = None,
    tags: str | Iterable[str] | None = None,
    inputs: Iterable[str] | None = None,
    outputs: Iterable[str] | None = None,
    shapes: Mapping[str, Sequence[int | None]] | None = None,
    composites: Path | Iterable[Path] = (),
    progress: Callable[[str, int, int], None] | None = None,
) -> Conversion:
    """Write the model as the .tflite, .pb, .pbtxt or .mlir file that `output` names.

    `quantize` is "float16", "dynamic" or "int8". `calibrate` holds sample inputs along the first
    axis: an array, arrays by input name, or a .npy or .npz file. The others are as for load().
    """
    options = load_arguments(
        os.fsdecode(path), signature, tags, inputs, outputs, shapes, composites=composites
    )
    errors: list[tuple[str, str, float, float, float]] = []
    sizes = _runnel.convert(
        options, os.fsencode(output), quantize, _calibration(calibrate), (errors, progress)
    )
    return Conversion(*sizes, tuple(OutputError(*error) for error in errors))
