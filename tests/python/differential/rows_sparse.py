"""Rows for selection by value, counting, and sparse and ragged tensors."""

import numpy as np
import tensorflow as tf

from .drawing import EVERY_TYPE, INDICES, Program, Sized, row
from .rows_text import splits, text


@row("Where")
def where(d):
    return d.inputs(d.tensor(d.dtype(), d.shape(1, 4), -1, 1, special=True))


@row("Unique", "UniqueWithCounts", "UniqueV2", "UniqueWithCountsV2")
def unique(d):
    has_axis = d.op.endswith("V2")
    x = d.tensor(d.dtype(), d.shape(1, 3 if has_axis else 1, empty=not has_axis), 0, 2)
    axis = [d.const([] if x.ndim == 1 and d.chance() else [d.axis(x.ndim)])] * has_axis
    return d.inputs(x, *axis, out_idx=d.choice(*INDICES))


@row("ListDiff")
def list_diff(d):
    dtype = d.dtype()
    return d.inputs(*(d.tensor(dtype, [d.size()]) for _ in range(2)), out_idx=d.choice(*INDICES))


@row("DynamicPartition")
def dynamic_partition(d):
    x = d.tensor(d.dtype(), d.shape(1, 3, empty=False))
    return d.inputs(x, d.indices(x.shape[: d.integer(0, x.ndim)], 3, tf.int32), num_partitions=3)


@row("DynamicStitch", "ParallelDynamicStitch", spoil=False)
def dynamic_stitch(d):
    dtype, inner, order = d.dtype(), d.shape(0, 2), d.random.permutation(d.integer(1, 8))
    indices = np.split(order.astype(np.int32), [d.integer(0, len(order))])
    return d.inputs(indices, [d.tensor(dtype, [len(each), *inner]) for each in indices])


@row("LowerBound", "UpperBound")
def search_sorted(d):
    dtype, batch = d.dtype(), d.size(empty=False)
    rows = np.sort(d.tensor(dtype, [batch, d.size()]).astype(np.float64)).astype(
        dtype.as_numpy_dtype
    )
    return d.inputs(rows, d.tensor(dtype, [batch, d.size()]), out_type=d.choice(*INDICES))


@row("Bucketize")
def bucketize(d):
    boundaries = sorted(d.tensor(tf.float32, [d.size()]).tolist())
    return d.inputs(d.tensor(d.dtype(), d.shape(), special=True), boundaries=boundaries)


@row("HistogramFixedWidth")
def histogram(d):
    dtype = d.dtype(among=(tf.float32, tf.float64, *INDICES))
    bounds = np.array([-3, d.integer(-3, 5)], dtype.as_numpy_dtype)
    return d.inputs(
        d.tensor(dtype, d.shape()), bounds, d.either(d.size()), dtype=d.choice(*INDICES)
    )


def sparse(d, dtype, shape):
    """The indices, values and shape of a sparse tensor, in order."""
    indices = np.argwhere(d.random.random(shape) < d.choice(0, 0.3, 0.3, 0.8))
    values = text(d, [len(indices)]) if dtype == tf.string else d.tensor(dtype, [len(indices)])
    return indices, values, Sized(np.array(shape, np.int64))


@row("Bincount", "DenseBincount", "SparseBincount", "RaggedBincount", spoil=False)
def bincount(d):
    index = tf.int32 if d.op == "Bincount" else d.dtype("Tidx")
    shape = d.shape(1, 2, empty=False)
    before, after = [], []
    if d.op == "SparseBincount":
        indices, _, dense_shape = sparse(d, index, shape)
        before, after, shape = [indices], [dense_shape], [len(indices)]
    elif d.op == "RaggedBincount":
        before, shape = [splits(d, shape[0])], shape[:1]
    attrs = d.attrs(binary_output=d.chance(0.3))
    weights = d.tensor(d.dtype(), [0] if attrs.get("binary_output") or d.chance() else shape)
    values = d.tensor(index, shape, 0, 6)
    return d.inputs(*before, values, *after, d.either(d.integer(1, 8), index), weights, **attrs)


@row("SparseToDense", spoil=False)
def sparse_to_dense(d):
    dtype = d.dtype()
    indices, values, shape = sparse(d, dtype, d.shape(1, 3))
    indices = indices[::-1] if d.chance(0.2) else indices
    values = d.choice(values, values, d.tensor(dtype, []))
    return d.inputs(indices, shape, values, d.tensor(dtype, []), validate_indices=d.chance())


@row("SparseReshape", spoil=False)
def sparse_reshape(d):
    indices, _, shape = sparse(d, tf.float32, d.shape(1, 3, empty=False))
    target = d.choice([-1], [shape.value[-1], -1], shape.value[::-1], [-1, 2])
    return d.inputs(indices, shape, d.either(target, tf.int64))


@row("SparseReorder", spoil=False)
def sparse_reorder(d):
    indices, values, shape = sparse(d, d.dtype(), d.shape(1, 3, empty=False))
    return d.inputs(d.random.permutation(indices), values, shape)


@row("SparseFillEmptyRows", spoil=False)
def fill_empty_rows(d):
    dtype = d.dtype()
    return d.inputs(*sparse(d, dtype, d.shape(1, 3)), d.tensor(dtype, []))


@row("SparseConcat", spoil=False)
def sparse_concat(d):
    dtype, shape = d.dtype(), d.shape(1, 3, empty=False)
    parts = [sparse(d, dtype, shape) for _ in range(d.integer(2, 3))]
    return d.inputs(*zip(*parts, strict=True), concat_dim=d.axis(len(shape)))


@row("SparseSplit", spoil=False)
def sparse_split(d):
    shape = d.shape(1, 3, empty=False)
    axis = d.axis(len(shape))
    operands = d.const(axis, tf.int64), *sparse(d, d.dtype(), shape)
    return d.inputs(*operands, num_split=d.integer(1, min(shape[axis], 4)))


@row("SparseSlice", spoil=False)
def sparse_slice(d):
    shape = d.shape(1, 3, empty=False)
    bounds = [d.either([d.integer(0, size) for size in shape], tf.int64) for _ in range(2)]
    return d.inputs(*sparse(d, d.dtype(), shape), *bounds)


@row("SparseAdd", "SparseSparseMaximum", "SparseSparseMinimum", spoil=False)
def sparse_pair(d):
    dtype, shape = d.dtype(), d.shape(1, 3, empty=False)
    threshold = [d.tensor(dtype.real_dtype, [], 0, 2)] * (d.op == "SparseAdd")
    return d.inputs(*sparse(d, dtype, shape), *sparse(d, dtype, shape), *threshold)


@row(
    *(f"SparseDenseCwise{op}" for op in ("Add", "Mul", "Div")), "SparseTensorDenseAdd", spoil=False
)
def sparse_with_dense(d):
    dtype, shape = d.dtype(), d.shape(1, 3, empty=False)
    dense = d.tensor(dtype, d.broadcastable(shape) if "Cwise" in d.op else shape, 1, 4)
    return d.inputs(*sparse(d, dtype, shape), dense)


@row(*(f"SparseReduce{op}{form}" for op in ("Sum", "Max") for form in ("", "Sparse")), spoil=False)
def sparse_reduce(d):
    shape = d.shape(2, 3, empty=False)
    axes = d.const(d.axes(len(shape))[:1] or [0])
    return d.inputs(*sparse(d, d.dtype(), shape), axes, keep_dims=d.chance())


@row("SparseSoftmax", spoil=False)
def sparse_softmax(d):
    return d.inputs(*sparse(d, d.dtype(), d.shape(2, 3, empty=False)))


@row("SparseTensorDenseMatMul", spoil=False)
def sparse_mat_mul(d):
    dtype, (rows, inner, columns) = d.dtype(), d.shape(3, 3, empty=False)
    flips = d.chance(), d.chance()
    left = sparse(d, dtype, [inner, rows] if flips[0] else [rows, inner])
    right = d.tensor(dtype, [columns, inner] if flips[1] else [inner, columns])
    return d.inputs(*left, right, adjoint_a=flips[0], adjoint_b=flips[1])


@row(
    *(
        f"SparseSegment{op}{form}"
        for op in ("Sum", "Mean", "SqrtN")
        for form in ("", "WithNumSegments")
    )
)
def sparse_segment(d):
    x, count = d.tensor(d.dtype(), d.shape(1, 3, empty=False)), d.size()
    ids = np.sort(d.tensor(d.choice(*INDICES), [count], 0, 4))
    total = [d.either(d.integer(4, 7))] * ("With" in d.op)
    return d.inputs(x, d.indices([count], x.shape[0]), ids, *total)


@row("SparseCrossHashed", spoil=False)
def sparse_cross_hashed(d):
    batch, strong = d.size(empty=False), d.chance()
    filled = np.argwhere(np.ones([batch, 2])), d.tensor(tf.int64, [2 * batch], -(2**40), 2**40)
    parts = [sparse(d, tf.string, [batch, 3]), (*filled, np.int64([batch, 2]))]
    # With the strong hash, TensorFlow crashes on dense integers.
    dense = d.tensor(tf.string if strong else d.choice(tf.string, tf.int64), [batch, 2])
    buckets, salt = d.const(d.choice(0, 50), tf.int64), d.const([d.integer(0, 99), 7], tf.int64)
    return d.inputs(*zip(*parts, strict=True), [dense], buckets, d.const(strong, tf.bool), salt)


@row("SparseCross", "SparseCrossV2", spoil=False)
def sparse_cross(d):
    batch = d.size(empty=False)
    parts = [sparse(d, dtype, [batch, 3]) for dtype in (tf.string, d.choice(tf.string, tf.int64))]
    columns = [*zip(*parts, strict=True), [d.tensor(d.choice(tf.string, tf.int64), [batch, 2])]]
    if d.op == "SparseCrossV2":
        return d.inputs(*columns, d.const("_X_", tf.string))
    dtype = d.choice(tf.string, tf.int64)
    inner = tf.string if parts[1][1].dtype == columns[3][0].dtype == object else tf.int64
    attrs = {"hashed_output": dtype == tf.int64, "out_type": dtype, "internal_type": inner}
    return d.inputs(*columns, num_buckets=d.choice(0, 50), hash_key=956888297470, **attrs)


# ---- Ragged tensors ----


def ragged(d, dtype, levels, inner=()):
    """The values, and the row splits from the outermost in."""
    count = d.size()
    values, nested = d.tensor(dtype, [count, *inner]), []
    for _ in range(levels):
        nested.insert(0, splits(d, count))
        count = len(nested[0]) - 1
    return values, nested


@row("RaggedRange", spoil=False)
def ragged_range(d):
    dtype, count = d.dtype(), d.size(empty=False)
    starts, limits = (d.tensor(dtype, d.choice([], [count])) for _ in range(2))
    return d.inputs(starts, limits, np.asarray(d.choice(1, 2, -1, 0), dtype.as_numpy_dtype))


@row("RaggedGather", spoil=False)
def ragged_gather(d):
    values, nested = ragged(d, d.dtype("Tvalues"), d.integer(1, 2), d.shape(0, 1, empty=False))
    indices = d.indices(d.shape(1, 2), len(nested[0]) - 1)
    return d.inputs(nested, values, indices, OUTPUT_RAGGED_RANK=len(nested) + indices.ndim - 1)


@row("RaggedTensorToSparse", spoil=False)
def ragged_to_sparse(d):
    values, nested = ragged(d, d.dtype(), d.integer(1, 2), d.shape(0, 1, empty=False))
    return d.inputs(nested, values)


@row("RaggedTensorToTensor", spoil=False)
def ragged_to_tensor(d):
    dtype = d.dtype()
    values, nested = ragged(d, dtype, d.integer(1, 2), d.shape(0, 1, empty=False))
    shape = [d.choice(-1, -1, 2, 6) for _ in range(len(nested) + values.ndim)]
    kinds = ["ROW_SPLITS"] * len(nested)
    if d.chance():
        rows = len(nested[0]) - 1
        nested[:1] = [np.asarray(rows), np.repeat(np.arange(rows), np.diff(nested[0]))]
        kinds[:1] = ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]
    target = d.const(d.choice(-1, shape), tf.int64)
    return d.inputs(target, values, d.tensor(dtype, []), nested, row_partition_types=kinds)


@row("RaggedFillEmptyRows", spoil=False)
def ragged_fill_empty_rows(d):
    dtype, count = d.dtype(), d.size()
    rows = np.sort(d.tensor(tf.int64, [count], 0, 5))
    return d.inputs(rows, d.tensor(dtype, [count]), d.either(6, tf.int64), d.tensor(dtype, []))


@row("RaggedCross")
def ragged_cross(d):
    values, (cuts,) = ragged(d, tf.string, 1)
    hashed = d.chance()

    def function(values, cuts, dense):
        parts = [tf.RaggedTensor.from_row_splits(values, cuts, validate=False), dense]
        crossed = tf.ragged.cross_hashed(parts, 50) if hashed else tf.ragged.cross(parts)
        return crossed.values, crossed.row_splits

    return Program(function, values, cuts, d.tensor(tf.int64, [len(cuts) - 1, 2]))


@row("RaggedTensorToVariant", "RaggedTensorFromVariant")
def ragged_variant(d):
    dtype, batched = d.choice(*EVERY_TYPE[3:5], tf.float32, tf.string), d.chance()
    values, nested = ragged(d, dtype, d.integer(1, 2))

    def function(values, *nested):
        encoded = tf.raw_ops.RaggedTensorToVariant(
            rt_nested_splits=nested, rt_dense_values=values, batched_input=batched
        )
        decoded = tf.raw_ops.RaggedTensorFromVariant(
            encoded_ragged=encoded[::-1] if batched else encoded,
            input_ragged_rank=len(nested) - batched,
            output_ragged_rank=len(nested),
            Tvalues=dtype,
        )
        if tf.is_symbolic_tensor(values):
            decoded[1].set_shape([None])
        return decoded

    return Program(function, values, *nested)
