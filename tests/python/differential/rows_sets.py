"""Rows for sets and sequences, the choice of a device, and the state of a random generator."""

import numpy as np
import tensorflow as tf

from .drawing import Program, Sized, row


def members(d, dtype, groups, sparse):
    dense = d.tensor(dtype, [*groups, d.integer(1, 5)])
    if not sparse:
        return [dense]
    kept = d.tensor(tf.bool, dense.shape)
    return [np.argwhere(kept), dense[kept], Sized(np.int64(dense.shape))]


@row(
    "DenseToDenseSetOperation",
    "DenseToSparseSetOperation",
    "SparseToSparseSetOperation",
    spoil=False,
)
def operation(d):
    dtype, groups = d.dtype(), d.shape(1, 2, empty=False)
    first = members(d, dtype, groups, d.op.startswith("Sparse"))
    second = members(d, dtype, groups, "ToSparse" in d.op)
    return d.inputs(*first, *second, set_operation=d.choice("a-b", "b-a", "intersection", "union"))


@row("SetSize", spoil=False)
def size(d):
    return d.inputs(*members(d, d.dtype(), d.shape(1, 2, empty=False), True))


@row("EditDistance", spoil=False)
def edit_distance(d):
    dtype, rank = d.dtype(), d.integer(1, 2)
    first, second = (members(d, dtype, d.shape(rank, rank, empty=False), True) for _ in range(2))
    return d.inputs(*first, *second, normalize=d.choice(True, False))


@row("DeviceIndex")
def device_index(d):
    return d.inputs(device_names=d.choice(["GPU", "CPU"], ["CPU"], ["TPU", "GPU"]))


@row("RngReadAndSkip")
def read_and_skip(d):
    def twice(state):
        handle = tf.raw_ops.VarHandleOp(dtype=tf.int64, shape=[3], shared_name="generator")
        tf.raw_ops.AssignVariableOp(resource=handle, value=state)
        delta = tf.constant(5, tf.uint64)
        return [tf.raw_ops.RngReadAndSkip(resource=handle, alg=1, delta=delta) for _ in range(2)]

    return Program(twice, np.int64([d.choice(-3, 7), d.integer(0, 9), d.integer(0, 9)]))
