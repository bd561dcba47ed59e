"""Rows for linear algebra and CTC."""

import numpy as np
import tensorflow as tf

from .drawing import COMPLEX, Program, row

FULL_PRECISION = (tf.float32, tf.float64, *COMPLEX)


def matrices(d, dtype, batch, rows, columns, diagonal=0):
    """Without ties, which leave pivots and signs open. A large diagonal conditions them well."""
    parts = d.random.uniform(-1, 1, [2, *batch, rows, columns])
    values = parts[0] + diagonal * np.eye(rows, columns)
    return (values + 1j * parts[1] if dtype.is_complex else values).astype(dtype.as_numpy_dtype)


def system(d):
    dtype, batch, size = d.dtype(among=FULL_PRECISION), d.shape(0, 2), d.integer(1, 7)
    return matrices(d, dtype, batch, size, size, 4), dtype, batch, size


@row("MatrixInverse", "MatrixDeterminant", "LogMatrixDeterminant", "Lu")
def of_one_matrix(d):
    a, _, _, size = system(d)
    a = a[..., d.random.permutation(size), :]
    if d.chance(0.1) and d.op != "LogMatrixDeterminant":
        a[..., 0] = 0
    return d.inputs(a, **d.attrs(adjoint=d.chance(), output_idx_type=d.choice(tf.int32, tf.int64)))


@row("MatrixSolve", "MatrixTriangularSolve")
def solve(d):
    a, dtype, batch, size = system(d)
    batch = d.broadcastable(batch) if "Triangular" in d.op else batch
    rhs = matrices(d, dtype, batch, size, d.integer(1, 4))
    return d.inputs(a, rhs, **d.attrs(adjoint=d.chance(), lower=d.chance()))


@row("TridiagonalMatMul")
def tridiagonal_product(d):
    dtype, batch, rows = d.dtype(), d.shape(0, 2), d.size(empty=False)
    diagonals = [d.tensor(dtype, [*batch, 1, rows]) for _ in range(3)]
    return d.inputs(*diagonals, d.tensor(dtype, [*batch, rows, d.size()]))


@row("Cholesky")
def cholesky(d):
    a = system(d)[0]
    return d.inputs(a @ a.conj().swapaxes(-1, -2))


def rectangles(d, diagonal=0):
    dtype, batch = d.dtype(among=FULL_PRECISION), d.shape(0, 2, empty=False)
    return matrices(d, dtype, batch, d.integer(1, 7), d.integer(1, 7), diagonal)


@row("Qr", slack=2, spoil=False)  # repeated rows or columns would leave Q undefined
def qr(d):
    return d.inputs(rectangles(d, 3), full_matrices=d.chance())


@row("MatrixSolveLs", slack=2, spoil=False)
def least_squares(d):
    a = rectangles(d, 4)
    rhs = matrices(d, tf.as_dtype(a.dtype), a.shape[:-2], a.shape[-2], 2)
    return d.inputs(a, rhs, d.either(d.choice(0, 0.5), tf.float64), fast=d.chance())


# The signs of singular vectors and eigenvectors are open, so these compare products of them.


@row("Svd", slack=2)
def svd(d):
    a, full = rectangles(d), d.chance()
    a[..., 0] *= d.chance(0.8)
    count = min(a.shape[-2:])

    def function(x):
        s, u, v = tf.raw_ops.Svd(input=x, full_matrices=full)
        again = tf.matmul(u[..., :count] * s[..., None, :], v[..., :count], adjoint_b=True)
        return s, again, tf.matmul(u, u, adjoint_a=True), tf.matmul(v, v, adjoint_a=True)

    return Program(function, a)


@row("SelfAdjointEigV2", slack=2)
def eigenvalues(d):
    def function(x):
        values, vectors = tf.raw_ops.SelfAdjointEigV2(input=x)
        return values, tf.matmul(vectors * values[..., None, :], vectors, adjoint_b=True)

    a = system(d)[0]
    return Program(function, a + a.conj().swapaxes(-1, -2))


@row("CTCGreedyDecoder", "CTCBeamSearchDecoder")
def ctc(d):
    steps, batch, classes = d.integer(3, 12), d.integer(1, 3), d.integer(3, 6)
    # TensorFlow's beam search adds probabilities in float32, whatever the type.
    dtype = tf.float32 if "Beam" in d.op else d.dtype()
    logits = d.random.normal(0, 2, [steps, batch, classes]).astype(dtype.as_numpy_dtype)
    attrs = d.attrs(
        merge_repeated=d.chance(),
        blank_index=d.choice(-1, 0, 1),
        beam_width=d.choice(2, 5, 30),
        top_paths=d.integer(1, 2),
    )
    return d.inputs(logits, d.tensor(tf.int32, [batch], 1, steps + d.chance(0.1)), **attrs)


@row("CTCLoss")
def ctc_loss(d):
    steps, batch, classes = d.integer(4, 12), d.integer(1, 3), d.integer(2, 6)
    logits = d.tensor(d.dtype(), [steps, batch, classes], -2, 2)
    indices = np.array([(i, j) for i in range(batch) for j in range(d.integer(1, 4))], np.int64)
    labels = d.tensor(tf.int32, [len(indices)], 0, classes - 2)
    if indices[-1, 1] and d.chance(0.3):
        labels[-1] = d.choice(-1, classes - 1, classes)
    lengths = d.tensor(tf.int32, [batch], d.choice(0, 4, 4), steps + d.chance(0.1))
    flags = "preprocess_collapse_repeated ctc_merge_repeated ignore_longer_outputs_than_inputs"
    attrs = {flag: d.chance() for flag in flags.split()}

    def function(*operands):
        # TensorFlow adds probabilities in float32, whatever the type.
        return [tf.cast(y, tf.float32) for y in tf.raw_ops.CTCLoss(**d.inputs(*operands, **attrs))]

    return Program(function, logits, indices, labels, lengths)
