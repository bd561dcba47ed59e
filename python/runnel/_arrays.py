"""Describing tensors, and turning what callers pass into arrays of exactly the wanted type."""

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from runnel._runnel import Error

Array = npt.NDArray[Any]


def numpy_dtype(name: str) -> np.dtype[Any]:
    """NumPy's type for one of Runnel's; object where it is a string or not yet known."""
    if name != "bfloat16":
        return np.dtype(object if name in ("string", "") else name)
    try:
        import ml_dtypes
    except ImportError:
        raise Error("NumPy has no bfloat16 of its own: pip install ml-dtypes") from None
    return np.dtype(ml_dtypes.bfloat16)


def _type_name(dtype: np.dtype[Any]) -> str:
    return "string" if dtype.kind in "OSUT" else dtype.name


def _describe(dtype: np.dtype[Any], shape: tuple[int | None, ...] | None) -> str:
    sizes = "..." if shape is None else ",".join("?" if n is None else str(n) for n in shape)
    return f"{_type_name(dtype)}[{sizes}]"


class TensorInfo(NamedTuple):
    """An input or output. None stands for a free size, or for a shape of unknown rank.

    A quantised tensor has scales and zero points: one of each, or one a slice of `axis`.
    """

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None
    scales: tuple[float, ...] = ()
    zero_points: tuple[int, ...] = ()
    axis: int = 0

    def __repr__(self) -> str:
        return f"{self.name}: {_describe(self.dtype, self.shape)}"


def _as_array(value: Any, wanted: np.dtype[Any]) -> Array:
    if isinstance(value, np.ndarray):
        return value
    if wanted.kind == "O":  # NumPy's own string types would drop trailing zero bytes
        return np.asarray(value, object)
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        return np.from_dlpack(value)
    return np.asarray(value)


def _can_cast(array: Array, wanted: np.dtype[Any], is_literal: bool) -> bool:
    def kind(dtype: np.dtype[Any]) -> str:
        return "f" if dtype.name == "bfloat16" else dtype.kind.replace("u", "i")

    given, target = kind(array.dtype), kind(wanted)
    # Python's own numbers have no type to keep: [1, 2] serves as floats, and [] as anything.
    widens = given + target in ("if", "ic", "fc") or array.size == 0
    return given == target or (is_literal and widens)


def _overflows(array: Array, cast: Array) -> bool:
    if np.can_cast(array.dtype, cast.dtype) or array.size == 0:
        return False
    if cast.dtype.kind in "iu":
        limits = np.iinfo(cast.dtype)
        return int(array.min()) < limits.min or int(array.max()) > limits.max
    return bool(np.any(np.isinf(cast) & np.isfinite(array)))


def _to_strings(array: Array, info: TensorInfo) -> Array:
    strings = np.empty(array.shape, object)
    flat = strings.reshape(-1)
    items = array.reshape(-1).tolist()
    kinds = set(map(type, items))
    if kinds in ({bytes}, {str}):
        flat[:] = items if bytes in kinds else list(map(str.encode, items))
        return strings
    for index, item in enumerate(items):
        if not isinstance(item, (str, bytes, bytearray, memoryview)):
            kind = type(item).__name__
            raise Error(f'input "{info.name}" wants strings, but element {index} is of type {kind}')
        flat[index] = item.encode() if isinstance(item, str) else bytes(item)
    return strings


def convert(value: Any, info: TensorInfo) -> Array:
    """The value as a dense array of the input's type. Refuses to change kind or to overflow."""
    try:
        array = _as_array(value, info.dtype)
        if info.dtype.kind == "O" and (array.dtype.kind in "OSUT" or array.size == 0):
            return _to_strings(array, info)
    except (ValueError, TypeError, BufferError) as error:
        raise Error(f'input "{info.name}" cannot be read as an array: {error}') from None
    is_literal = isinstance(value, (list, tuple, int, float))
    if not _can_cast(array, info.dtype, is_literal):
        wanted = _describe(info.dtype, info.shape)
        if info.scales:
            wanted += f" with scale {info.scales[0]:.9g} and zero point {info.zero_points[0]}"
        given = _describe(array.dtype, array.shape)
        raise Error(f'input "{info.name}" wants {wanted}, but was given {given}')
    with np.errstate(over="ignore"):
        cast = np.require(np.asarray(array), info.dtype, ["C", "A"])
    if _overflows(array, cast):
        raise Error(f'input "{info.name}" holds a value that overflows {info.dtype.name}')
    return cast
