"""Rows for shapes, filled tensors, reshaping, joining, slicing, padding and indexing."""

import numpy as np
import tensorflow as tf

from .drawing import EVERY_TYPE, INDICES, INTEGERS, Case, Const, Program, Sized, row


def anything(d, low=0, high=4, empty=True):
    return d.tensor(d.dtype(), d.shape(low, high, empty), special=True)


def index_type(d):
    return d.choice(*INDICES)


@row(
    *["Identity", "Snapshot", "DeepCopy", "StopGradient", "PreventGradient", "GuaranteeConst"],
    *["DebugGradientIdentity", "Rank"],
)
def identity(d):
    return d.inputs(anything(d))


@row("Const", "HostConst")
def constant(d):
    value = d.tensor(d.dtype("dtype"), d.shape(), special=True)
    arguments = {"value": tf.make_tensor_proto(value), "dtype": tf.as_dtype(value.dtype)}
    return Case(arguments, reference=lambda: [value])


@row("Placeholder")
def placeholder(d):
    return Program(tf.identity, d.tensor(tf.float32, d.shape()))


@row("PlaceholderWithDefault")
def placeholder_with_default(d):
    x = d.tensor(d.dtype("dtype"), d.shape())
    return d.inputs(x, shape=tf.TensorShape(None))


@row("IdentityN")
def identity_n(d):
    return d.inputs([d.tensor(d.choice(*INTEGERS, tf.string), d.shape()) for _ in range(3)])


@row("NoOp", "Assert", "PrintV2", "Print")
def effects(d):
    op = d.op

    def function(x, holds):
        effect = {
            "NoOp": tf.raw_ops.NoOp,
            "Assert": lambda: tf.raw_ops.Assert(condition=holds, data=[x]),
            "PrintV2": lambda: tf.raw_ops.PrintV2(input="", end=""),
            "Print": lambda: tf.raw_ops.Print(input=x, data=[x], first_n=0),
        }[op]()
        with tf.control_dependencies([] if effect is None else [effect]):
            return x + 1

    return Program(function, d.tensor(tf.float32, d.shape()), np.asarray(d.chance(0.7)))


@row("EnsureShape")
def ensure_shape(d):
    x = anything(d)
    return d.inputs(x, shape=tf.TensorShape([d.choice(size, None) for size in x.shape]))


@row("Shape", "Size")
def shape_of(d):
    return d.inputs(anything(d), out_type=index_type(d))


@row("ShapeN")
def shape_n(d):
    dtype = d.dtype()
    return d.inputs([d.tensor(dtype, d.shape()) for _ in range(3)], out_type=index_type(d))


@row("BroadcastArgs", "BroadcastGradientArgs")
def broadcast_args(d):
    shape, dtype = d.shape(), index_type(d)
    make = d.either if d.op == "BroadcastArgs" else d.const
    second = d.broadcastable(shape) if d.chance(0.9) else d.shape()
    return d.inputs(make(d.broadcastable(shape), dtype), make(second, dtype))


@row("ConcatOffset")
def concat_offset(d):
    shape = d.shape(1, 4)
    axis = d.axis(len(shape))
    return d.inputs(d.const(axis), [d.either(resized(shape, axis, d.size())) for _ in range(3)])


FORMATS = (("NHWC", "NCHW"), ("NCHW", "NHWC"), ("NHWC", "WHCN"), ("NDHWC", "NCDHW"))


@row("DataFormatDimMap")
def dim_map(d):
    source, target = d.choice(*FORMATS)
    return d.inputs(d.tensor(d.dtype(), d.shape(), -4, 3), src_format=source, dst_format=target)


@row("DataFormatVecPermute", spoil=False)
def vec_permute(d):
    source, target = d.choice(*FORMATS)
    shape = [len(source) - d.choice(0, 2), *d.choice([], [2])]
    return d.inputs(d.tensor(d.dtype(), shape), src_format=source, dst_format=target)


@row("Fill")
def fill(d):
    return d.inputs(d.either(d.shape(), index_type(d)), d.tensor(d.dtype(), []))


@row("Empty")
def empty(d):
    return d.inputs(d.either(d.shape()), dtype=d.dtype("dtype"), init=True)


@row("Range")
def ranges(d):
    dtype = d.dtype("Tidx")
    start, limit, delta = (d.tensor(dtype, [], -9, 9) for _ in range(3))
    if d.chance(0.8) and (limit < start) != (delta < 0):
        start, limit = limit, start
    return d.inputs(*(d.either(each, dtype) for each in (start, limit, delta)))


@row("LinSpace")
def lin_space(d):
    dtype = d.dtype()
    return d.inputs(d.tensor(dtype, []), d.tensor(dtype, []), d.either(d.size(), index_type(d)))


@row("OneHot")
def one_hot(d):
    dtype, shape = d.dtype(), d.shape(0, 3)
    indices = d.tensor(d.dtype("TI"), shape, -1, 5)
    values = [d.tensor(dtype, []) for _ in range(2)]
    return d.inputs(indices, d.either(d.size()), *values, axis=d.integer(-1, len(shape)))


def resized(shape, axis, size):
    shape = list(shape)
    shape[axis] = size
    return shape


@row("Reshape")
def reshape(d):
    x = anything(d)
    shape = [int(size) for size in d.random.permutation([*x.shape, 1])]
    if len(shape) > 1 and d.chance():
        shape[:2] = [shape[0] * shape[1]]
    if d.chance():
        shape[d.axis(len(shape))] = -1
    return d.inputs(x, d.either(shape, index_type(d)))


@row("ExpandDims")
def expand_dims(d):
    x = anything(d)
    return d.inputs(x, d.const(d.axis(x.ndim + 1), index_type(d)))


@row("Squeeze")
def squeeze(d):
    shape = d.broadcastable(d.shape(0, 5))
    axes = [axis for axis in d.axes(len(shape)) if shape[axis] == 1 or d.chance(0.1)]
    return d.inputs(d.tensor(d.dtype(), shape), squeeze_dims=axes)


@row("Transpose", "ConjugateTranspose")
def transpose(d):
    x = anything(d, 0, 5)
    return d.inputs(x, d.const(d.random.permutation(x.ndim), index_type(d)))


@row("InvertPermutation")
def invert_permutation(d):
    return d.inputs(d.random.permutation(d.size()).astype(d.dtype().as_numpy_dtype))


@row("BroadcastTo")
def broadcast_to(d):
    shape = d.shape()
    return d.inputs(d.tensor(d.dtype(), d.broadcastable(shape)), d.either(shape, index_type(d)))


@row("Tile")
def tile(d):
    x = anything(d, 0, 3)
    return d.inputs(x, d.either([d.choice(1, 1, 2, 3, 0) for _ in x.shape], index_type(d)))


@row("TileGrad", spoil=False)
def tile_grad(d):
    shape = d.shape(1, 3, empty=False)
    times = [d.integer(1, 3) for _ in shape]
    x = d.tensor(tf.float32, np.multiply(shape, times))
    tiles = tf.reshape(x, np.ravel([times, shape], "F"))
    return Case(d.inputs(x, d.either(times)), lambda: tf.reduce_sum(tiles, range(0, 2 * x.ndim, 2)))


@row("Concat", "ConcatV2")
def concat(d):
    dtype, shape = d.dtype(), d.shape(1, 4)
    axis = d.axis(len(shape))
    parts = [d.tensor(dtype, resized(shape, axis, d.size())) for _ in range(d.integer(2, 4))]
    return {"values": parts, "concat_dim" if d.op == "Concat" else "axis": d.const(axis)}


@row("ParallelConcat")
def parallel_concat(d):
    shape = d.shape(0, 3)
    parts = [d.tensor(tf.float32, [1, *shape]) for _ in range(3)]
    arguments = d.inputs(parts, shape=tf.TensorShape([3, *shape]))
    return Case(arguments, reference=lambda: tf.concat(parts, 0))


@row("AccumulateNV2")
def accumulate(d):
    shape = d.shape(0, 3)
    parts = [d.tensor(tf.float32, shape) for _ in range(3)]
    return Case(d.inputs(parts, shape=tf.TensorShape(shape)), reference=lambda: tf.add_n(parts))


@row("Pack")
def pack(d):
    dtype, shape = d.dtype(), d.shape()
    parts = [d.tensor(dtype, shape) for _ in range(d.integer(1, 4))]
    return d.inputs(parts, axis=d.axis(len(shape) + 1))


@row("Unpack")
def unpack(d):
    x = anything(d, 1, 4, empty=False)
    axis = d.axis(x.ndim)
    return d.inputs(x, axis=axis, num=x.shape[axis])


@row("Split")
def split(d):
    shape, count = d.shape(1, 4), d.integer(1, 3)
    axis = d.axis(len(shape))
    shape[axis] *= count if d.chance(0.9) else 1
    return d.inputs(d.const(axis), d.tensor(d.dtype(), shape), num_split=count)


@row("SplitV")
def split_v(d):
    shape, sizes = d.shape(1, 3), d.shape(1, 4)
    axis = d.axis(len(shape))
    x = d.tensor(d.dtype(), resized(shape, axis, sum(sizes)))
    if len(sizes) > 1 and d.chance():
        sizes[d.axis(len(sizes))] = -1
    return d.inputs(x, d.either(sizes, index_type(d)), d.const(axis), num_split=len(sizes))


def paddings(d, limits):
    pairs = [[d.integer(0, limit), d.integer(0, limit)] for limit in limits]
    return np.reshape(np.asarray(pairs, int), [-1, 2])


@row("Pad", "PadV2")
def pad(d):
    x = anything(d)
    value = [d.tensor(tf.as_dtype(x.dtype), [])] if d.op == "PadV2" else []
    return d.inputs(x, d.either(paddings(d, [2] * x.ndim), index_type(d)), *value)


@row("MirrorPad", "MirrorPadGrad", spoil=False)
def mirror_pad(d):
    shape, mode = d.shape(1, 3, empty=False), d.choice("REFLECT", "SYMMETRIC")
    margins = paddings(d, [min(size, 4) - (mode == "REFLECT" and d.chance(0.9)) for size in shape])
    if d.op == "MirrorPadGrad":
        shape = shape + margins.sum(1)
    return d.inputs(d.tensor(d.dtype(), shape), d.either(margins), mode=mode)


@row("ReverseV2")
def reverse_v2(d):
    x = anything(d, 1)
    return d.inputs(x, d.const(d.axes(x.ndim), index_type(d)))


@row("Reverse")
def reverse(d):
    x = anything(d, 1, empty=False)
    return d.inputs(x, Const(d.tensor(tf.bool, [x.ndim])))


@row("ReverseSequence")
def reverse_sequence(d):
    x = anything(d, 2)
    batch, time = (int(axis) for axis in d.random.permutation(x.ndim)[:2])
    lengths = d.indices([x.shape[batch]], x.shape[time] + 1)
    return d.inputs(x, lengths, batch_dim=batch, seq_dim=time)


@row("Roll")
def roll(d):
    x = anything(d, 1)
    axes = [d.axis(x.ndim) for _ in range(d.integer(1, 3))]
    return d.inputs(x, d.either([d.integer(-9, 9) for _ in axes], index_type(d)), d.const(axes))


def block_within(d, shape):
    starts = [d.integer(0, size) for size in shape]
    return starts, [d.integer(0, size - start) for size, start in zip(shape, starts, strict=True)]


@row("Slice")
def slices(d):
    x, dtype = anything(d), index_type(d)
    starts, sizes = block_within(d, x.shape)
    sizes = [d.choice(size, size, -1) + d.chance(0.03) for size in sizes]
    return d.inputs(x, d.either(starts, dtype), d.either(sizes, dtype))


@row("XlaDynamicSlice", "XlaDynamicUpdateSlice")
def xla_slice(d):
    x = d.tensor(tf.float32, d.shape(1, 3))
    sizes = block_within(d, x.shape)[1]
    starts = [d.integer(-1, 6) for _ in sizes]
    clamped = np.clip(starts, 0, np.subtract(x.shape, sizes))
    block = tuple(slice(start, start + size) for start, size in zip(clamped, sizes, strict=True))
    if d.op == "XlaDynamicSlice":
        return Case(d.inputs(x, d.either(starts), d.either(sizes)), lambda: tf.constant(x)[block])
    update, updated = d.tensor(tf.float32, sizes), x.copy()
    updated[block] = update
    return Case(d.inputs(x, update, d.either(starts)), lambda: [updated])


def strided(d, shape):
    """The begin, end and strides of a slice, and its masks."""
    count, dtype = d.integer(0, len(shape)) + d.chance(0.2), index_type(d)
    masks = {
        name: sum(d.chance(probability) << i for i in range(count))
        for name, probability in {
            "begin_mask": 0.4,
            "end_mask": 0.4,
            "new_axis_mask": 0.15,
            "shrink_axis_mask": 0.2,
        }.items()
    }
    masks["ellipsis_mask"] = d.chance(0.3) << d.integer(0, max(count - 1, 0))
    shrunk = [masks["shrink_axis_mask"] >> i & 1 for i in range(count)]
    begin = [d.integer(-2, 1) if single else d.integer(-6, 3) for single in shrunk]
    end = [d.integer(-3, 7) for _ in shrunk]
    strides = [1 if single else d.choice(1, 1, 1, 2, -1, -2, 3) for single in shrunk]
    return [d.either(each, dtype) for each in (begin, end, strides)], masks


@row("StridedSlice")
def strided_slice(d):
    x = anything(d)
    bounds, masks = strided(d, x.shape)
    return d.inputs(x, *bounds, **masks)


@row("StridedSliceGrad", "TensorStridedSliceUpdate", spoil=False)
def strided_update(d):
    x = anything(d, 1)
    bounds, masks = strided(d, x.shape)
    try:
        shape = tf.strided_slice(np.zeros(x.shape), *(b.value for b in bounds), **masks).shape
    except tf.errors.InvalidArgumentError:
        shape = []
    shape = list(shape)
    update = d.tensor(tf.as_dtype(x.dtype), shape)
    if d.op == "StridedSliceGrad":
        x = (d.either if shape else d.const)(x.shape, tf.as_dtype(bounds[0].value.dtype))
    return d.inputs(x, *bounds, update, **masks)


@row("SpaceToBatch", "SpaceToBatchND", "BatchToSpace", "BatchToSpaceND")
def space_and_batch(d):
    general = d.op.endswith("ND")
    block = [d.integer(1, 3) for _ in range(d.integer(1, 3))] if general else [d.integer(2, 3)] * 2
    outer = [d.integer(2, 4) for _ in block]
    margins = paddings(d, [1] * len(block))
    rest = d.shape(0, 2) if general else [d.size()]
    if d.op.startswith("Space"):
        shape = [d.size(), *(np.multiply(outer, block) - margins.sum(1)), *rest]
    else:
        shape = [d.integer(0, 2) * np.prod(block), *outer, *rest]
    x = d.tensor(d.dtype(), shape)
    if general:
        return d.inputs(x, d.const(block), d.either(margins))
    return d.inputs(x, d.either(margins), block_size=block[0])


@row("SpaceToDepth", "DepthToSpace")
def space_and_depth(d):
    block = d.integer(2, 3)
    factors = [1, block, block, 1] if d.op == "SpaceToDepth" else [1, 1, 1, block * block]
    x = d.tensor(d.dtype(), np.multiply(d.shape(4, 4, empty=False), factors))
    if d.chance(0.7):
        return d.inputs(x, block_size=block)
    op = getattr(tf.raw_ops, d.op)
    return Case(
        d.inputs(x.transpose(0, 3, 1, 2), block_size=block, data_format="NCHW"),
        lambda: op(input=x, block_size=block).numpy().transpose(0, 3, 1, 2),
    )


@row("Gather")
def gather(d):
    x = d.tensor(d.dtype("Tparams"), d.shape(1, 3, empty=False))
    return d.inputs(x, d.indices(d.shape(0, 2), x.shape[0]))


@row("GatherV2")
def gather_v2(d):
    x = d.tensor(d.dtype("Tparams"), d.shape(1, 4, empty=False))
    axis = d.integer(0, x.ndim - 1)
    batch = d.choice(0, d.integer(0, axis))
    indices = d.indices([*x.shape[:batch], *d.shape(0, 2)], x.shape[axis], d.dtype("Tindices"))
    return d.inputs(x, indices, d.const(axis - x.ndim * d.chance()), batch_dims=batch)


def coordinates(d, shape, outer):
    """Indices into the first axes of `shape`, and the shape of what each selects."""
    depth, dtype = d.integer(1, len(shape)), d.choice(*INDICES)
    columns = [d.indices(outer, size, dtype) for size in shape[:depth]]
    return Sized(np.stack(columns, -1)), shape[depth:]


@row("GatherNd")
def gather_nd(d):
    shape = d.shape(1, 4, empty=False)
    indices = coordinates(d, shape, d.shape(0, 2))[0]
    policy = d.choice("", "IGNORE")
    return d.inputs(d.tensor(d.dtype("Tparams"), shape), indices, bad_indices_policy=policy)


@row(
    *["ScatterNd", "ScatterNdNonAliasingAdd", "TensorScatterUpdate", "TensorScatterAdd"],
    *["TensorScatterSub", "TensorScatterMin", "TensorScatterMax"],
)
def scatter(d):
    dtype = d.dtype()
    shape, outer = d.shape(1, 3, empty=False), d.shape(1, 2)
    indices, inner = coordinates(d, shape, outer)
    updates = d.tensor(dtype, [*outer, *inner])
    attrs = d.attrs(bad_indices_policy=d.choice("", "", "IGNORE"))
    if d.op == "ScatterNd":
        target = d.either(shape, tf.as_dtype(indices.value.dtype))
        return d.inputs(indices, updates, target, **attrs)
    return d.inputs(d.tensor(dtype, shape), indices, updates, **attrs)


@row("UnravelIndex")
def unravel_index(d):
    shape, dtype = d.shape(1, 3, empty=False), index_type(d)
    indices = d.tensor(dtype, d.shape(0, 1, empty=False), 0, np.prod(shape) - d.chance(0.9))
    return d.inputs(indices, d.either(shape, dtype))


@row("Diag")
def diag(d):
    return d.inputs(d.tensor(d.dtype(), d.shape(1, 2)))


@row("DiagPart")
def diag_part(d):
    return d.inputs(d.tensor(d.dtype(), d.shape(1, 2) * 2))


@row(
    *(f"Matrix{op}{v}" for op in ("Diag", "DiagPart", "SetDiag") for v in ("", "V2", "V3")),
    spoil=False,
)
def matrix_diagonals(d):
    dtype, batch = d.dtype(), d.shape(0, 2)
    rows, columns = d.shape(2, 2, empty=False)
    first = not d.op.endswith(("V2", "V3"))
    low, high = [0, 0] if first else sorted(d.integer(1 - rows, columns - 1) for _ in range(2))
    width = min(rows + min(high, 0), columns - max(low, 0))
    band = d.tensor(dtype, [*batch, *[high - low + 1] * (low < high), width])
    matrix = d.tensor(dtype, [*batch, rows, columns])
    k = d.const(low if low == high and d.chance() else [low, high])
    attrs = d.attrs(align=d.choice("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"))
    if "Part" in d.op:
        given, extra = [matrix], [k, d.tensor(dtype, [])]
    elif "Set" in d.op:
        given, extra = [matrix, band], [k]
    else:
        sizes = [d.either(d.choice(size, -1)) for size in (rows, columns)]
        given, extra = [band], [k, *sizes, d.tensor(dtype, [])]
    return d.inputs(*given, *([] if first else extra), **attrs)


@row("MatrixBandPart")
def band_part(d):
    x, dtype = anything(d, 2, empty=False), index_type(d)
    return d.inputs(x, *(d.either(d.integer(-1, size), dtype) for size in x.shape[-2:]))


@row("InplaceUpdate", "InplaceAdd", "InplaceSub")
def inplace(d):
    dtype = d.dtype(among=EVERY_TYPE if "Update" in d.op else EVERY_TYPE[1:-1])
    shape, count = d.shape(1, 3, empty=False), d.size()
    rows = d.tensor(tf.int32, [count], -6, 6)
    return d.inputs(d.tensor(dtype, shape), rows, d.tensor(dtype, [count, *shape[1:]]))
