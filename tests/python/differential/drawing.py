"""The table of rows, and the random draws that rows are written with.

A row is a function from a `Draw` to the keyword arguments of `tf.raw_ops.<op>`, to a `Case`, or to
a `Program`. Arrays are fed to the model, unless `Const` wraps them. Modules named `rows_*.py` are
found by name.
"""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf
from tensorflow.python.framework import kernels, op_def_registry

FLOATS = (tf.float16, tf.bfloat16, tf.float32, tf.float64)
COMPLEX = (tf.complex64, tf.complex128)
INDICES = (tf.int32, tf.int64)
INTEGERS = (tf.int8, tf.int16, *INDICES, tf.uint8, tf.uint16, tf.uint32, tf.uint64)
EVERY_TYPE = (tf.bool, *INTEGERS, *FLOATS, *COMPLEX, tf.string)


@dataclasses.dataclass
class Const:
    """An operand that is a constant of the graph."""

    value: object


@dataclasses.dataclass
class Sized:
    """A fed operand whose sizes are always declared."""

    value: object


@dataclasses.dataclass
class Case:
    """One op's arguments, with more to say about how it is judged."""

    arguments: dict
    # For what TensorFlow has no CPU kernel for: computes the outputs with its other ops.
    reference: Callable | None = None
    # The outputs that TensorFlow defines, where it leaves others uninitialised.
    outputs: tuple | None = None


class Program:
    """A function of several ops, for those that cannot run alone. It is traced on `inputs`."""

    def __init__(self, function, *inputs, eager=True, producer=None):
        self.eager = eager  # else it is built as a TensorFlow 1 graph, and run in a new Session
        self.producer = producer  # that graph's version, for deprecated ops
        self.function = function
        self.inputs = inputs


@dataclasses.dataclass
class Row:
    draw: Callable
    # Multiplies the tolerance, for ops that TensorFlow itself computes less exactly.
    slack: float
    # Whether operands may be given a wrong shape, to compare errors.
    spoil: bool


ROWS = {}


def row(*ops, slack=1, spoil=True):
    """Enters the function as the row of each op. It reads the op's name from `draw.op`."""

    def enter(function):
        for op in ops:
            assert op not in ROWS, f"{op} has two rows"
            ROWS[op] = Row(function, slack, spoil)
        return function

    return enter


@functools.cache
def kernel_types(op, attr):
    """The types that TensorFlow's CPU kernels take for a type attribute."""
    declared = next(a for a in op_def_registry.get(op).attr if a.name == attr)
    every = [dtype.as_datatype_enum for dtype in EVERY_TYPE]
    found = set()
    for kernel in kernels.get_registered_kernels_for_op(op).kernel:
        if kernel.device_type in ("CPU", "DEFAULT") and not kernel.label:
            constraints = {c.name: c.allowed_values.list.type for c in kernel.constraint}
            found.update(constraints.get(attr, every))
    allowed = set(declared.allowed_values.list.type or every)
    return [dtype for dtype in EVERY_TYPE if dtype.as_datatype_enum in found & allowed]


class Draw:
    def __init__(self, op, seed):
        self.op = op
        self.random = np.random.default_rng([seed, *op.encode()])
        self.definition = op_def_registry.get(op)

    def integer(self, low, high):
        """From `low` to `high`, both included."""
        return int(self.random.integers(low, high + 1))

    def chance(self, probability=0.5):
        return bool(self.random.random() < probability)

    def choice(self, *options):
        return options[self.integer(0, len(options) - 1)]

    def dtype(self, attr="T", among=EVERY_TYPE):
        """A type that the op has a kernel for; float32 more often than the others."""
        types = [dtype for dtype in kernel_types(self.op, attr) if dtype in among]
        return tf.float32 if tf.float32 in types and self.chance(0.35) else self.choice(*types)

    def size(self, empty=True):
        if empty and self.chance(0.04):
            return 0
        return self.integer(6, 37) if self.chance(0.08) else self.integer(1, 5)

    def shape(self, low=0, high=4, empty=True):
        shape = [self.size(empty) for _ in range(self.integer(low, high))]
        return shape if np.prod(shape) < 4000 else self.shape(low, high, empty)

    def broadcastable(self, shape):
        """A shape that broadcasts to `shape`."""
        kept = shape[self.integer(0, len(shape)) :] if self.chance(0.4) else shape
        return [1 if self.chance(0.2) else size for size in kept]

    def axis(self, rank):
        return self.integer(-rank, rank - 1)

    def axes(self, rank):
        chosen = self.random.permutation(rank)[: self.integer(0, rank)]
        return [int(axis) - rank * self.chance() for axis in chosen]

    def tensor(self, dtype, shape, low=-4, high=4, special=False):
        """Values within the bounds, often with ties; `special` adds NaN, infinities and zeros."""
        if dtype == tf.string:
            words = np.array([b"", b"a", b"bc", b"\xc3\xa9", b"a longer one"], object)
            return np.asarray(words[self.random.integers(0, len(words), shape)], object)
        if dtype == tf.bool:
            return np.asarray(self.random.random(shape) < 0.5)
        if dtype.is_integer:
            low = max(int(np.ceil(low)), dtype.min)
            values = self.random.integers(low, min(int(high), dtype.max) + 1, shape)
            return np.asarray(values).astype(dtype.as_numpy_dtype)
        values = np.asarray(self.random.uniform(low, high, shape))
        if dtype.is_complex:
            values = values + 1j * self.random.uniform(low, high, shape)
        elif self.chance(0.3):
            values = np.clip(np.round(values * 2) / 2, low, high)
        if special and dtype.is_floating and self.chance(0.4):
            odd = self.random.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], shape)
            values = np.where(self.random.random(shape) < 0.2, odd, values)
        return np.asarray(values).astype(dtype.as_numpy_dtype)

    def indices(self, shape, count, dtype=None):
        """Indices below `count`; now and then one is out of range."""
        dtype = dtype or self.choice(*INDICES)
        values = self.tensor(dtype, shape, 0, max(count - 1, 0))
        if values.size and self.chance(0.06):
            values.flat[self.integer(0, values.size - 1)] = self.choice(-1, count)
        return values

    def either(self, value, dtype=tf.int32):
        """A shape or the like, as a constant or as a fed tensor."""
        array = np.asarray(value, dtype.as_numpy_dtype)
        return Const(array) if self.chance() else Sized(array)

    def const(self, value, dtype=tf.int32):
        return Const(np.asarray(value, dtype.as_numpy_dtype))

    def weights(self, dtype, shape):
        """Mostly a constant, as in a trained model."""
        values = self.tensor(dtype, shape, -1, 1)
        return Const(values) if self.chance(0.7) else Sized(values)

    def inputs(self, *values, **attrs):
        """Arguments with the operands given by position."""
        names = [argument.name for argument in self.definition.input_arg]
        return dict(zip(names, values, strict=True)) | attrs

    def attrs(self, **attrs):
        """Those of the attributes that this version of the op has."""
        known = {attr.name for attr in self.definition.attr}
        return {name: value for name, value in attrs.items() if name in known}
