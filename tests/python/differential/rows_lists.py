"""Rows for lists, optionals and the fused recurrent cells."""

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import list_ops

from .drawing import Case, Program, row

raw = tf.raw_ops


def rows(d, *more_types):
    """A tensor of one to six rows. TensorFlow aborts on stacking a string that is not set."""
    dtype = d.choice(tf.float32, tf.float32, tf.float64, tf.int32, tf.int64, tf.bool, *more_types)
    return d.tensor(dtype, [d.integer(1, 6), *d.shape(0, 2, empty=False)])


def as_list(x):
    return list_ops.tensor_list_from_tensor(x, tf.shape(x)[1:])


def stacked(items, like):
    return list_ops.tensor_list_stack(items, like.dtype)


def places(d, count):
    return d.random.permutation(count + 2)[:count].astype(np.int32)


@row("TensorListFromTensor", "TensorListStack", "TensorListLength", "TensorListElementShape")
def list_summary(d):
    def program(x):
        items = as_list(x)
        shape = list_ops.tensor_list_element_shape(items, tf.int64)
        return stacked(items, x), list_ops.tensor_list_length(items), shape

    return Program(program, rows(d))


@row("TensorListGetItem", "TensorListGather")
def list_reads(d):
    def program(x, index, indices):
        items = as_list(x)
        one = list_ops.tensor_list_get_item(items, index, x.dtype)
        return one, list_ops.tensor_list_gather(items, indices, x.dtype)

    x = rows(d, tf.string)
    indices = d.tensor(tf.int32, [d.integer(1, 4)], 0, len(x) - 1)
    return Program(program, x, d.either(d.integer(0, len(x))), indices)


@row("TensorListReserve", "TensorListSetItem")
def list_writes(d):
    grows = d.chance()

    def program(x, length, index):
        items = list_ops.tensor_list_reserve(None, length, x.dtype)
        return stacked(list_ops.tensor_list_set_item(items, index, x, grows), x)

    return Program(program, rows(d), d.either(d.integer(1, 5)), d.either(d.integer(0, 3)))


@row("EmptyTensorList", "TensorListPushBack", "TensorListPopBack")
def list_as_stack(d):
    def program(x):
        items = list_ops.empty_tensor_list(None, x.dtype)
        for item in (x, x[::-1], x[:1]):
            items = list_ops.tensor_list_push_back(items, item)
        items, last = list_ops.tensor_list_pop_back(items, x.dtype)
        return last, list_ops.tensor_list_concat(items, x.dtype)

    return Program(program, rows(d))


@row("TensorListResize")
def list_resize(d):
    def program(x, first, second):
        items = raw.TensorListResize(input_handle=as_list(x), size=first)
        return stacked(raw.TensorListResize(input_handle=items, size=second), x)

    return Program(program, rows(d), d.either(d.integer(0, 12)), d.either(d.integer(1, 70)))


@row("TensorListScatter", "TensorListScatterV2")
def list_scatter(d):
    more = {"num_elements": d.choice(-1, 9)} if d.op.endswith("V2") else {}

    def program(x, indices):
        shape = tf.shape(x)[1:]
        return stacked(
            getattr(raw, d.op)(tensor=x, indices=indices, element_shape=shape, **more), x
        )

    x = rows(d)
    return Program(program, x, d.either(places(d, len(x))))


@row("TensorListScatterIntoExistingList")
def list_scatter_into(d):
    def program(x, indices):
        return stacked(list_ops.tensor_list_scatter(x, indices, input_handle=as_list(x)), x)

    x = rows(d)
    return Program(program, x, d.either(d.random.permutation(len(x))))


@row("TensorListSplit", "TensorListConcat", "TensorListConcatV2")
def list_split(d):
    def program(x, lengths):
        items = list_ops.tensor_list_split(x, None, lengths)
        joined = raw.TensorListConcat(input_handle=items, element_dtype=x.dtype)
        return list(joined), list_ops.tensor_list_concat(items, x.dtype)

    x = rows(d)
    first = d.integer(0, len(x))
    return Program(program, x, d.either([first, len(x) - first + d.chance(0.1)], tf.int64))


@row("OptionalFromValue", "OptionalNone", "OptionalHasValue", "OptionalGetValue")
def optional(d):
    def program(x, present):
        maybe = tf.cond(present, lambda: raw.OptionalFromValue(components=[x]), raw.OptionalNone)
        has = raw.OptionalHasValue(optional=maybe)
        types = {"output_types": [x.dtype], "output_shapes": [None]}
        return has, raw.OptionalGetValue(optional=maybe, **types)

    return Program(program, rows(d), np.asarray(d.chance(0.8)))


@row("ToBool")
def to_bool(d):
    return d.inputs(d.tensor(d.choice(tf.float32, tf.int32, tf.bool, tf.string), d.shape(0, 1)))


@row("LSTMBlockCell", "BlockLSTM", "BlockLSTMV2", spoil=False)
def lstm(d):
    steps, batch, features, units = (d.integer(1, 5) for _ in range(4))
    block = [] if d.op == "LSTMBlockCell" else [steps]
    shapes = [[features + units, 4 * units], [units], [units], [units], [4 * units]]
    length = d.choice(steps, d.integer(1, steps))
    arguments = d.inputs(
        *[d.either(length, tf.int64) for _ in block],
        d.tensor(tf.float32, [*block, batch, features]),
        *[d.tensor(tf.float32, [batch, units]) for _ in range(2)],
        *[d.weights(tf.float32, shape) for shape in shapes],
        **d.attrs(forget_bias=d.choice(1.0, 0.0), cell_clip=d.choice(-1.0, 0.5, 3.0)),
        use_peephole=d.chance(),
    )
    # Past the length, TensorFlow clears only the state and the output.
    return Case(arguments, outputs=(1, 6) if length < steps else None)


@row("GRUBlockCell", spoil=False)
def gru(d):
    batch, features, units = (d.integer(1, 5) for _ in range(3))
    shapes = [[features + units, 2 * units], [features + units, units], [2 * units], [units]]
    return d.inputs(
        d.tensor(tf.float32, [batch, features]),
        d.tensor(tf.float32, [batch, units]),
        *[d.weights(tf.float32, shape) for shape in shapes],
    )
