"""Rows for the ops between floats and quantised integers."""

import numpy as np
import tensorflow as tf

from .drawing import Const, Program, row

STORAGE = {
    tf.quint8: tf.uint8,
    tf.qint8: tf.int8,
    tf.quint16: tf.uint16,
    tf.qint16: tf.int16,
    tf.qint32: tf.int32,
}


def scheme(d, shape):
    """The bounds of the ranges, and the attributes."""
    mode = d.choice("MIN_COMBINED", "MIN_FIRST", "SCALED")
    axis = -1 if mode == "MIN_FIRST" else d.integer(-1, len(shape) - 1)
    sizes = [shape[axis]] if axis >= 0 else []
    low = d.tensor(tf.float32, sizes, -4, 1)
    high = np.asarray(low + d.tensor(tf.float32, sizes, 0, d.choice(0, 6, 6, 6)))
    bounds = [Const(low), Const(high)] if d.chance() else [low, high]
    return bounds, {"mode": mode, "axis": axis, "narrow_range": d.chance()}


@row("QuantizeV2")
def quantize(d):
    # With 32 bits, the top of the range overflows in TensorFlow.
    shape, dtype = d.shape(0, 3, empty=False), d.choice(*list(STORAGE)[:-1])
    bounds, attrs = scheme(d, shape)
    attrs["ensure_minimum_range"] = d.choice(0.01, 0.5)
    if attrs["mode"] == "SCALED" and d.chance():
        attrs["round_mode"] = "HALF_TO_EVEN"

    def function(*operands):
        levels, low, high = tf.raw_ops.QuantizeV2(**d.inputs(*operands, T=dtype, **attrs))
        return tf.bitcast(levels, STORAGE[dtype]), low, high

    return Program(function, d.tensor(tf.float32, shape), *bounds)


@row("Dequantize")
def dequantize(d):
    shape, dtype = d.shape(0, 3, empty=False), d.choice(*STORAGE)
    bounds, attrs = scheme(d, shape)
    if attrs["mode"] == "MIN_COMBINED" and d.chance(0.3):
        attrs["dtype"] = tf.bfloat16
    values, frozen = d.tensor(STORAGE[dtype], shape, -(2**31), 2**31), d.chance()

    def function(fed, *bounds):
        levels = tf.constant(values, dtype) if frozen else tf.bitcast(fed, dtype)
        return tf.raw_ops.Dequantize(**d.inputs(levels, *bounds, **attrs))

    return Program(function, values, *bounds)
