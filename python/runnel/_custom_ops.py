"""Ops that users define: as Python functions, or as TensorFlow functions written to a file."""

import inspect
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from runnel._arrays import Array
from runnel._runnel import Error


@dataclass(frozen=True)
class CustomOp:
    """A function that computes an op, and the type and shape of each output (None is any size).

    The function takes the inputs as arrays, and by keyword the attributes that it names. Without
    `outputs`, they are what the model declares, or else have the first input's type and rank.
    """

    function: Callable[..., Any]
    outputs: Sequence[tuple[npt.DTypeLike, Sequence[int | None]]] = ()


def _keyword_test(function: Callable[..., Any]) -> Callable[[str], bool]:
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # a builtin, such as a NumPy ufunc
        return lambda name: False
    takes_all = any(x.kind is x.VAR_KEYWORD for x in parameters.values())
    return lambda name: takes_all or name in parameters


def _as_output(value: Any) -> Array:
    array = np.asarray(value)
    dtype = object if array.dtype.kind in "SU" else array.dtype.newbyteorder("=")
    return np.require(array, dtype, ["C", "A"])


def _adapt(name: str, function: Callable[..., Any]) -> Callable[..., tuple[Array, ...]]:
    takes = _keyword_test(function)

    def call(inputs: Sequence[Array], attributes: Sequence[tuple[str, Array]]) -> tuple[Array, ...]:
        keywords = {key: x if x.ndim else x.item() for key, x in attributes if takes(key)}
        try:
            result = function(*inputs, **keywords)
            return tuple(map(_as_output, result if isinstance(result, tuple) else (result,)))
        except Exception as error:
            raise Error(f"the callback for {name} raised {error!r}") from error

    return call


def custom_op_arguments(ops: Mapping[str, Callable[..., Any] | CustomOp]) -> tuple[Any, ...]:
    """The ops as the extension reads them."""
    arguments = []
    for name, given in ops.items():
        op = given if isinstance(given, CustomOp) else CustomOp(given)
        outputs = tuple(
            (
                "string" if np.dtype(dtype).kind in "OSU" else np.dtype(dtype).name,
                tuple(-1 if size is None else size for size in shape),
            )
            for dtype, shape in op.outputs
        )
        arguments.append((name, _adapt(name, op.function), outputs))
    return tuple(arguments)


def _quoted(text: str | bytes) -> str:
    data = text.encode() if isinstance(text, str) else text
    plain = set(range(32, 127)) - set(b'"\\')
    return '"' + "".join(chr(byte) if byte in plain else f"\\{byte:02X}" for byte in data) + '"'


def _attribute_text(value: Any) -> str:
    if isinstance(value, (str, bytes)):
        return _quoted(value)
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(_attribute_text, value))}]"
    if isinstance(value, float):
        return f"0x{np.float64(value).view(np.uint64):016X} : f64"
    return str(value).lower()


def write_composite(
    path: str | os.PathLike[str],
    name: str,
    function: Any,
    inputs: Sequence[Any] | None = None,
    attributes: Mapping[str, Any] | None = None,
) -> None:
    """Write a file for `composites` that defines the op `name` as a tf.function. Needs TensorFlow.

    `inputs` are tf.TensorSpecs, by default the function's input signature. `attributes` maps the
    op's attributes to their defaults; the function gets each as a tensor, by keyword.
    """
    import tensorflow as tf  # type: ignore[import-untyped, import-not-found, unused-ignore]

    specs = list(function.input_signature if inputs is None else inputs)
    defaults = {key: np.asarray(value).tolist() for key, value in (attributes or {}).items()}
    for default in map(tf.constant, defaults.values()):
        specs.append(tf.TensorSpec([None] * default.shape.rank, default.dtype))
    first = len(specs) - len(defaults)
    python_function = getattr(function, "python_function", function)

    def composite(*arguments: Any) -> Any:
        keywords = dict(zip(defaults, arguments[first:], strict=True))
        return tf.function(python_function)(*arguments[:first], **keywords)

    concrete = tf.function(composite, autograph=False).get_concrete_function(*specs)
    if concrete.captured_inputs:
        raise Error(f"{name} uses variables or tensors from outside; make them NumPy constants")
    text = tf.mlir.experimental.convert_function(concrete, pass_pipeline="symbol-dce")
    # The entry is the first function, and has an attribute list for itself and for each argument.
    head = re.search(r"func\.func @.*", text)
    if head is None:
        raise Error(f"TensorFlow printed no function for {name}")
    line = head[0]
    for index, key in enumerate(defaults, first):
        start = line.index("{", line.index(f"%arg{index}:")) + 1
        line = f"{line[:start]}rn.attr = {_quoted(key)}, {line[start:]}"
    entries = ", ".join(f"{_quoted(key)} = {_attribute_text(x)}" for key, x in defaults.items())
    marks = f" attributes {{rn.composite = {_quoted(name)}, rn.defaults = {{{entries}}}, "
    text = text[: head.start()] + line.replace(" attributes {", marks, 1) + text[head.end() :]
    partial = Path(f"{os.fspath(path)}.{os.getpid()}.partial")
    try:
        partial.write_text(text)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
