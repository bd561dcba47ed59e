"""Loops, branches, lists and their gradients, in both of TensorFlow's forms, against TensorFlow."""

import numpy as np
import pytest
import runnel
import tensorflow as tf
from support import assert_same_bits, control_flow

v1 = tf.compat.v1
PROGRAMS = {}


def program(function):
    """Enters a function of x: float32[steps, batch, 3], and n: an int32 from 0 to steps."""
    PROGRAMS[function.__name__] = function
    return function


def weights(*shape):
    return tf.constant(np.random.default_rng(shape).normal(0, 0.5, shape), tf.float32)


def repeat(count, body, *initial, **options):
    """Calls body(i, *values) `count` times."""

    def step(i, *values):
        return i + 1, *tf.nest.flatten(body(i, *values))

    return tf.while_loop(lambda i, *_: i < count, step, (0, *initial), **options)[1:]


def with_gradient(y, x):
    return y, tf.convert_to_tensor(tf.gradients(tf.reduce_sum(tf.sin(y)), x)[0])


def cell(h, row):
    return tf.tanh(tf.concat([row, h], 1) @ weights(7, 4) + weights(4))


def zero_state(x):
    return tf.zeros([tf.shape(x)[1], 4])


@program
def joint_product_cell(x, n):
    return tf.scan(cell, x, zero_state(x))


@program
def reversed_scan(x, n):
    return tf.scan(cell, x, zero_state(x), reverse=True)


@program
def states_that_trade_places(x, n):
    def step(state, row):
        a, b, c = state
        return tf.tanh(b + row), a * b, tf.reshape(tf.sin(c + a), tf.shape(c))

    return tf.scan(step, x, (x[0], x[0] * 2, x[0] + 1))


@program
def both_directions(x, n):
    forward = tf.sin(tf.scan(cell, x, zero_state(x)))
    return forward + tf.scan(cell, 2 * x, zero_state(x), reverse=True), forward


@program
def state_that_is_broadcast(x, n):
    def body(i, h, out):
        h = tf.tanh(h + x[i])
        return h, out.write(i, h)

    steps = tf.shape(x)[0]
    array = tf.TensorArray(tf.float32, steps)
    shapes = (tf.TensorShape([]), tf.TensorShape([None, 3]), tf.TensorShape(None))
    first = x[0, : tf.minimum(n + 1, 1)]
    return repeat(steps, body, first, array, shape_invariants=shapes)[1].stack()


@program
def some_trips(x, n):
    def body(i, h, out):
        h = cell(h, x[i])
        return h, out.write(i, h)

    array = tf.TensorArray(tf.float32, tf.shape(x)[0] + 1).write(n, zero_state(x))
    h, out = repeat(n, body, zero_state(x), array)
    return h, out.gather(tf.range(n + 1))


@program
def strided_counter(x, n):
    return tf.while_loop(
        lambda i, total: i >= 0, lambda i, total: (i - 2, total + x[i]), (n - 1, x[0])
    )


@program
def columns_by_index(x, n):
    return repeat(3, lambda i, total: total * 0.5 + x[:, :, i], x[:, :, 0])


@program
def invariant_that_fails_without_trips(x, n):
    return repeat(n, lambda i, total: total + x[:n][0], x[0])


@program
def sizes_that_fail_without_trips(x, n):
    def body(i, total):
        parts = tf.range(1, n), tf.fill([n - 1], 2), tf.reshape(tf.range(45), [n, -1])
        return total + sum(tf.reduce_sum(part * i) for part in parts)

    return repeat(n, body, 0)


@program
def stops_on_data(x, n):
    return tf.while_loop(lambda y: tf.reduce_sum(y * y) > 0.01, lambda y: [y * 0.7], [x])


@program
def growing_value(x, n):
    shapes = (tf.TensorShape([]), tf.TensorShape([None, None, 3]))
    return repeat(n, lambda i, y: tf.concat([y, x[i:]], 0), x[:0], shape_invariants=shapes)


@program
def growing_array(x, n):
    array = tf.TensorArray(tf.float32, 0, dynamic_size=True).write(0, x[0])
    return repeat(n, lambda i, out: out.write(i + 1, x[i] * 2), array)[0].stack()


@program
def ragged_array(x, n):
    array = tf.TensorArray(tf.float32, n + 1, infer_shape=False)
    return repeat(n + 1, lambda i, out: out.write(i, x[: i + 1]), array)[0].concat()


@program
def array_read_back(x, n):
    array = tf.TensorArray(tf.float32, n + 1, clear_after_read=False).write(0, x[0])
    return repeat(n, lambda i, out: out.write(i + 1, out.read(i) + x[i]), array)[0].stack()


@program
def array_split_and_gather(x, n):
    array = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [n, tf.shape(x)[0] - n])
    rows = tf.TensorArray(tf.float32, tf.shape(x)[0]).unstack(x)
    return array.read(1), array.size(), with_gradient(rows.gather([0]), x)


@program
def nested_maps(x, n):
    return tf.map_fn(lambda row: tf.map_fn(lambda y: tf.nn.softmax(y) + tf.reduce_max(row), row), x)


@program
def map_of_strings(x, n):
    return tf.map_fn(
        lambda row: tf.as_string(tf.argmax(row, 1)) + "!", x, fn_output_signature=tf.string
    )


@program
def branches_of_different_shapes(x, n):
    return tf.cond(n > 2, lambda: x[:n], lambda: tf.concat([x, x], 1))


@program
def branch_in_loop(x, n):
    def body(i, h):
        return tf.cond(i < n, lambda: cell(h, x[i]), lambda: h)

    return with_gradient(repeat(tf.shape(x)[0], body, zero_state(x))[0], x)


@program
def rows_in_nested_branches(x, n):
    def inner(i, h):
        return tf.cond(i > 1, lambda: cell(h, x[i] * x[i - 1]), lambda: cell(h, x[0]))

    def body(i, h):
        h = tf.cond(i < n, lambda: inner(i, h), lambda: cell(h, tf.reduce_mean(x, 0)))
        return cell(tf.cond(i % 2 > 0, lambda: cell(h, x[i]), lambda: h), x[-1])

    return with_gradient(repeat(tf.shape(x)[0], body, zero_state(x))[0], x)


@program
def switch_case(x, n):
    return tf.switch_case(n, [lambda: x, lambda: -x, lambda: x * x])


@program
def gradient_of_branch(x, n):
    return with_gradient(tf.cond(n > 2, lambda: tf.tanh(x) * x, lambda: tf.exp(x)), x)


@program
def gradient_of_unlike_branches(x, n):
    y = tf.cond(n > 2, lambda: cell(zero_state(x), x[-1]), lambda: tf.exp(x[0] @ weights(3, 4))[:n])
    return with_gradient(y, x)


@program
def gradient_of_nested_branches(x, n):
    def inner():
        y = tf.sin(x)
        return tf.cond(n > 4, lambda: y * tf.exp(y), lambda: tf.tanh(y)) * y

    first = tf.cond(n > 2, inner, lambda: tf.exp(x))
    return with_gradient(tf.cond(n > 0, lambda: tf.sigmoid(first), lambda: first * x), x)


@program
def gradient_of_scan(x, n):
    return with_gradient(tf.scan(cell, x, zero_state(x)), x)


@program
def gradient_of_indexing(x, n):
    return with_gradient(repeat(n, lambda i, h: cell(h, x[i]), zero_state(x))[0], x)


@program
def gradient_of_gather(x, n):
    last = repeat(tf.shape(x)[0], lambda i, h: cell(h, tf.gather(x, i // 2)), zero_state(x))[0]
    return with_gradient(last, x)


@program
def segments_added_in_loop(x, n):
    def body(i, total):
        ids = tf.range(tf.shape(x)[0]) - i
        return total + tf.math.unsorted_segment_sum(x, ids, tf.shape(x)[0])

    return repeat(n, body, x)


@program
def gradient_of_open_loop(x, n):
    y = tf.while_loop(lambda y: tf.reduce_max(y) > 0.2, lambda y: [tf.sin(y) * 0.7], [x])[0]
    return with_gradient(y, x)


@program
def gradient_of_nested_loops(x, n):
    def outer(i, y):
        return repeat(i + 1, lambda j, z: tf.sin(z) * x, y)

    return with_gradient(repeat(n, outer, x)[0], x)


def compare(function, shape, calls):
    x = v1.placeholder(tf.float32, shape, "x")
    n = v1.placeholder(tf.int32, [], "n")
    names = [tf.identity(y).name for y in tf.nest.flatten(function(x, n))]
    definition = x.graph.as_graph_def().SerializeToString()
    model = runnel.load(definition, inputs=["x:0", "n:0"], outputs=names)
    with v1.Session() as session:
        for steps, batch, count in calls:
            values = np.random.default_rng(steps).normal(size=[steps, batch, 3])
            feeds = {"x:0": values.astype(np.float32), "n:0": np.int32(count)}
            actual = model.run(feeds)
            for name, expected in zip(names, session.run(names, feeds), strict=True):
                assert actual[name].shape == np.shape(expected)
                if actual[name].dtype == object:
                    assert actual[name].tolist() == expected.tolist()
                else:
                    np.testing.assert_allclose(actual[name], expected, rtol=1e-4, atol=1e-5)


FORMS = [(name, version) for name in PROGRAMS for version in (1, 2)]


@pytest.mark.parametrize(("name", "version"), FORMS)
def test_with_free_sizes(name, version):
    with control_flow(version):
        compare(PROGRAMS[name], [None, None, 3], [(5, 2, 3), (1, 4, 0), (9, 1, 9), (5, 2, 1)])


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_with_fixed_sizes(name):
    with control_flow(2):
        compare(PROGRAMS[name], [5, 2, 3], [(5, 2, 3), (5, 2, 0), (5, 2, 5)])


@pytest.mark.slow
def test_second_derivative_adds_nested_variants():
    def second(x, n):
        first = gradient_of_nested_loops(gradient_of_branch(tf.sin(x) / 2, n)[0] / 2, n)[1]
        return tf.gradients(tf.reduce_sum(first * first), x)

    with control_flow(2):
        compare(second, [None, 2, 3], [(3, 2, 2), (4, 2, 3)])


def test_scans_side_by_side_give_the_bits_of_one_thread():
    def towers(x, ids):
        def step(h, row):
            return tf.tanh(h @ weights(64, 64) + row[0] + tf.gather(weights(5, 64), row[1]))

        return [tf.scan(step, (x, ids[i]), x[0], reverse=i == 1) for i in range(2)]

    with control_flow(2):
        x = v1.placeholder(tf.float32, [None, 8, 64], "x")
        names = [tf.identity(y).name for y in towers(x, v1.placeholder(tf.int32, [2, None], "ids"))]
        definition = x.graph.as_graph_def().SerializeToString()
    one, two = (
        runnel.load(definition, inputs=["x:0", "ids:0"], outputs=names, threads=n) for n in (1, 2)
    )
    random = np.random.default_rng(0)
    ids = random.integers(0, 5, [2, 4000], np.int32)
    feeds = {"x:0": random.standard_normal([4000, 8, 64], np.float32), "ids:0": ids}
    for tower in range(2):
        assert_same_bits(two.run(feeds)[names[tower]], one.run(feeds)[names[tower]])
        spoiled = ids.copy()
        spoiled[tower:, 1500] = 7
        with pytest.raises(runnel.Error, match="index 7 is out of range"):
            two.run(feeds | {"ids:0": spoiled})


@pytest.mark.parametrize("declared", [None, 2000])
def test_map_fn_never_holds_the_distances_of_all_pairs(declared):
    with control_flow(2):
        x = v1.placeholder(tf.float32, [None, 3], "x")
        points = v1.placeholder(tf.float32, [declared, 3], "points")
        tf.identity(tf.map_fn(lambda q: tf.reduce_min(tf.norm(points - q, axis=1)), x), "y")
        definition = x.graph.as_graph_def().SerializeToString()
    model = runnel.load(definition, inputs=["x", "points"], outputs=["y"], max_memory=20_000_000)
    grid = np.float32(np.arange(2000)[:, None] * [1, 0, 0])
    assert (model(x=grid + np.float32([0, 3, 4]), points=grid)["y"] == 5).all()


def test_index_past_a_list_is_an_error():
    def past(x, n):
        return repeat(n, lambda i, y: y + x[i], x[0])

    with control_flow(2), pytest.raises(runnel.Error, match="4 elements are out of range"):
        compare(past, [None, 2, 3], [(3, 2, 4)])


def test_gradient_never_draws_a_branchs_random_numbers_again():
    def noisy(x, n):
        return with_gradient(tf.cond(n > 2, lambda: x * tf.random.uniform([3]), lambda: x), x)

    with control_flow(1), pytest.raises(runnel.Error, match="stateful"):
        compare(noisy, [3, 2, 3], [(3, 2, 4)])
