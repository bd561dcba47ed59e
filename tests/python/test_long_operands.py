"""Ops that take other paths on operands longer than the differential test draws."""

import numpy as np
import pytest
import runnel
import tensorflow as tf
from support import numbered


def both(function, *arrays):
    """Runnel's results, and TensorFlow's."""
    specs = [tf.TensorSpec(x.shape, tf.as_dtype(x.dtype), f"x{i}") for i, x in enumerate(arrays)]

    def named(*inputs):
        return numbered(function(*inputs), expand_composites=True)

    traced = tf.function(named, input_signature=specs, autograph=False)
    ours = runnel.load(traced).run({f"x{i}": x for i, x in enumerate(arrays)})
    theirs = named(*map(tf.constant, arrays))
    return [ours[name] for name in theirs], [y.numpy() for y in theirs.values()]


def assert_equal(function, *arrays):
    for ours, theirs in zip(*both(function, *arrays), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("side", [300, 2**20, 2**40])
def test_sparse_entries_are_ordered(random, side):
    indices = np.unique(random.integers(0, side, (5000, 2)), axis=0)
    shuffled = random.permutation(indices)

    def reorder(x):
        return tf.raw_ops.SparseReorder(
            input_indices=x, input_values=x[:, 0], input_shape=[side] * 2
        )

    spec = tf.TensorSpec([None, 2], tf.int64, "x")
    model = runnel.load(tf.function(lambda x: {"y": reorder(x)[0]}, input_signature=[spec]))
    np.testing.assert_array_equal(model(shuffled)["y"], indices)


def test_many_keys_are_numbered_in_order_of_arrival(random):
    numbers = random.integers(0, 20000, 30000) * 1_000_003
    for keys in (numbers, numbers.astype(np.float32), numbers.astype("S").astype(object)):
        assert_equal(lambda x: [tf.unique(x), tf.raw_ops.ListDiff(x=x, y=x[:15000])], keys)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("side", ["left", "right"])
def test_searches_in_long_rows(random, dtype, side):
    rows = random.integers(-40, 40, (4, 101)).astype(dtype)
    rows[:3].sort()
    values = random.integers(-50, 50, (4, 37)).astype(dtype)
    assert_equal(lambda a, b: tf.searchsorted(a, b, side), rows, values)


@pytest.mark.parametrize("depth", [16, 99, 300_000])
@pytest.mark.parametrize("values", [(1.5, -2.0), (np.int8(1), np.int8(0)), ("on", "")])
def test_one_hots_of_many_classes(random, depth, values):
    indices = np.int64([[0, depth - 1, depth], [-1, 2**32 + 1, random.integers(depth)]])
    assert_equal(lambda x: [tf.one_hot(x, depth, *values, axis) for axis in (-1, 1)], indices)


@pytest.mark.parametrize("depth", [0, 1, 40])
def test_one_hots_of_a_given_depth(depth):
    assert_equal(tf.one_hot, np.int32([[0, 39, 40], [-1, 1, 7]]), np.array(depth, np.int32))


def test_long_random_draws():
    def draws(seed):
        kinds = tf.random.stateless_normal, tf.random.stateless_truncated_normal
        return [kind([30001], seed) for kind in (*kinds, tf.random.stateless_uniform)]

    for ours, theirs in zip(*both(draws, np.int32([3, 4])), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    for dtype in (tf.int32, tf.int64):
        assert_equal(
            lambda s, t=dtype: tf.random.stateless_uniform([333], s, 5, 99, t), np.int32([1, 2])
        )


@pytest.mark.parametrize("pattern", [r"\s+", r"\d", r"[a-c ]+", r"\W+", r"[+]", r"\+"])
def test_a_pattern_of_one_class(pattern):
    texts = np.array([b"", b"  a \t\x0b bc  12+3+", "é  ,".encode()], object)
    assert_equal(lambda x: [tf.strings.regex_replace(x, pattern, new) for new in ("", "_")], texts)


def awkward_matrices(random, dtype, rows, columns):
    """A random one, a zero one, ones of low rank, with repeated values, graded, and huge."""
    parts = random.normal(size=(2, rows, columns))
    plain = parts[0] + 1j * parts[1] if dtype == np.complex128 else parts[0]
    hollow = plain * (np.arange(columns) % 3 > 0)
    low = plain[:, :2] @ plain[:2]
    graded = plain * 10.0 ** -np.arange(columns)
    shift = np.eye(rows, columns, 1)
    return np.array([plain, 0 * plain, hollow, low, shift, 1 + 0 * plain, graded, plain * 1e200])


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def assert_near(actual, expected):
    scale = np.abs(expected).max((-1, -2), keepdims=True) + 1e-300
    np.testing.assert_allclose(actual / scale, expected / scale, atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("shape", [(37, 37), (41, 19), (19, 41)])
def test_singular_values_of_awkward_matrices(random, dtype, shape):
    a = awkward_matrices(random, dtype, *shape)
    (s, u, v), _ = both(tf.linalg.svd, a)
    assert_near(s[:, None], np.linalg.svd(a, compute_uv=False)[:, None])
    assert_near(u * s[:, None] @ adjoint(v), a)
    for side in (u, v):
        assert_near(adjoint(side) @ side, np.eye(min(shape)) + 0 * s[:, None])


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_eigenvalues_of_awkward_matrices(random, dtype):
    a = awkward_matrices(random, dtype, 37, 37)
    a += adjoint(a)
    (values, vectors), _ = both(tf.linalg.eigh, a)
    assert_near(values[:, None], np.linalg.eigvalsh(a)[:, None])
    assert_near(vectors * values[:, None] @ adjoint(vectors), a)
    assert_near(adjoint(vectors) @ vectors, np.eye(37) + 0 * a)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_factorisations_of_larger_matrices(random, dtype):
    def factor(a):
        return tf.linalg.inv(a), tf.linalg.cholesky(a @ tf.linalg.adjoint(a))

    a = awkward_matrices(random, dtype, 37, 37)[0] + 9 * np.eye(37)
    for ours, theirs in zip(*both(factor, random.permutation(a)), strict=True):
        assert_near(ours, theirs)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("shape", [(37, 37), (70, 35), (19, 41)])
@pytest.mark.parametrize("full", [False, True])
def test_qr_of_awkward_matrices(random, dtype, shape, full):
    a = awkward_matrices(random, dtype, *shape)[:-1]  # the last has squares out of range
    (q, r), (_, theirs) = both(lambda x: tf.linalg.qr(x, full), a)
    assert_near(r[0], theirs[0])
    assert_near(q @ r, a)
    assert_near(adjoint(q) @ q, np.eye(q.shape[-1]) + 0 * q[:, :1])
    np.testing.assert_array_equal(r, np.triu(r))


def test_special_functions_over_a_wide_range(random):
    a, b = (10 ** random.uniform(-2, 3.5, 5000) for _ in range(2))
    x = np.clip(a / (a + b) + random.normal(size=5000) / np.sqrt(a + b + 4) / 2, 0, 1)
    for function, operands in ((tf.math.betainc, (a, b, x)), (tf.math.zeta, (1 + a % 40, b))):
        narrow = [np.float32(operand) for operand in operands]
        (ours,), _ = both(function, *narrow)
        (wide,), (theirs,) = both(function, *map(np.float64, narrow))
        np.testing.assert_allclose(wide, theirs, rtol=1e-8)  # TensorFlow is off by 3e-9
        in_range = theirs < 1e38
        np.testing.assert_allclose(ours[in_range], theirs[in_range], rtol=1e-6, atol=1e-37)


@pytest.mark.parametrize("counts", [(700, 301), (1, 500), (500, 2)])
def test_sparse_tensors_merge(random, counts):
    def add(first, second):
        parts = [tf.SparseTensor(x, x[:, 1] - 20, [40, 40]) for x in (first, second)]
        total = tf.sparse.add(*parts, threshold=9)
        return total.indices, total.values

    assert_equal(add, *(np.unique(random.integers(0, 40, (n, 2)), axis=0) for n in counts))


@pytest.mark.parametrize("name", ["i0", "i1e", "j0", "j1", "k0e", "k1", "y0", "y1"])
def test_bessel_functions_in_float32_follow_those_in_float64(name):
    function = getattr(tf.math.special, f"bessel_{name}")
    x = np.geomspace(1e-5, 82, 4000, dtype=np.float32)
    x = np.concatenate([x, -x]) if name[0] in "ij" else x
    (ours,), _ = both(function, x)
    floor = 2e-7 if name[0] in "jy" else 0  # these have zeros
    np.testing.assert_allclose(ours, function(x.astype(np.float64)), rtol=1e-6, atol=floor)


@pytest.mark.parametrize("precision", [-1, 0, 12, 13])
def test_floats_of_every_size_as_text(random, precision):
    def write(x):
        fields = [(-1, ""), *((11, fill) for fill in ("", " ", "0", "-", "+"))]
        return [tf.strings.as_string(x, precision, width=n, fill=fill) for n, fill in fields]

    sizes = np.ldexp(random.integers(-999, 999, 3000), random.integers(-40, 40, 3000))
    assert_equal(write, np.float32([*sizes, -0.0, 1 / 128, np.inf]))


def test_local_response_over_many_channels(random):
    x = random.normal(size=(2, 3, 2, 101)).astype(np.float32)
    (ours,), (theirs,) = both(lambda x: tf.nn.lrn(x, 2), x)
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)


def test_a_filter_that_meets_no_window_has_no_gradient(random):
    def gradient(x, y):
        return tf.compat.v1.nn.conv2d_backprop_filter(x, [3, 3, 4, 2], y, [1] * 4, "VALID")

    x = np.float32(random.normal(size=(2, 2, 8, 4)))
    (ours,), _ = both(
        gradient, x, np.zeros((2, 0, 6, 2), "f")
    )  # TensorFlow leaves its result unset
    np.testing.assert_array_equal(ours, np.zeros((3, 3, 4, 2)))
