"""`runnel compile` where sizes depend on data, and for the numeric host ops."""

import numpy as np
import pytest
import runnel
import tensorflow as tf
from compiled import Program, Toolchain

RANDOM = np.random.default_rng(0)
WEIGHTS = tf.constant(RANDOM.normal(0, 0.5, [4, 4]), tf.float32)
MODELS = {}


def floats(*shape):
    return lambda: (RANDOM.normal(size=shape) + RANDOM.normal() * 1.5).astype(np.float32)


def shares(*shape):
    return lambda: RANDOM.random(shape, np.float32)


def integers(low, high, *shape):
    return lambda: RANDOM.integers(low, high + 1, shape, np.int32)


def model(max_size=0, **draws):
    """Registers a function, with what draws each input."""
    return lambda function: MODELS.setdefault(function.__name__, (function, draws, max_size))


def growing(*shapes):
    return {"shape_invariants": [tf.TensorShape(shape) for shape in shapes]}


@model(x=floats(3, 4, 2))
def where(x):
    return tf.where(x > 0), tf.where(x[0, 0, 0] > 0), tf.boolean_mask(x, x > 1)


@model(x=floats(20, 4))
def masked_rows(x):
    kept = tf.boolean_mask(x, x[:, 0] > 0)
    y = tf.nn.softmax(tf.tanh(kept @ WEIGHTS))
    padded = tf.pad(y, [[0, 20 - tf.shape(y)[0]], [0, 0]])
    return y, tf.reduce_mean(y, 0), tf.reduce_max(y), padded, tf.concat([x, y], 0), tf.size(y)


@model(x=floats(6, 4))
def two_masks(x):
    a, b = tf.boolean_mask(x, x[:, 0] > 0), tf.boolean_mask(x, x[:, 1] > 0)
    table = tf.matmul(a, b, transpose_b=True)
    return table, tf.reduce_sum(table, 0) + b[:, 0], tf.sort(tf.reshape(table, [-1]))


@model(x=floats(8), i=integers(-1, 5, 2))
def index_past_the_count(x, i):
    return tf.gather(tf.boolean_mask(x, x > 0), i)


@model(x=floats(8), n=integers(0, 6))
def slice_past_the_count(x, n):
    return tf.slice(tf.boolean_mask(x, x > 0), [0], [n])


@model(boxes=shares(40, 4), scores=shares(40, 3), least=shares())
def detector(boxes, scores, least):
    best = tf.reduce_max(scores, 1)
    boxes, scores, best = (tf.boolean_mask(x, best > least) for x in (boxes, scores, best))
    kept = tf.image.non_max_suppression(boxes, best, 9, 0.3)
    return tf.gather(boxes, kept), tf.gather(best, kept), tf.gather(tf.argmax(scores, 1), kept)


@model(boxes=shares(12, 4), scores=shares(12), limit=integers(0, 15), picture=floats(1, 6, 5, 2))
def soft_suppression_and_crops(boxes, scores, limit, picture):
    kept, scores = tf.image.non_max_suppression_with_scores(boxes, scores, limit, 0.5, 0.2, 0.4)
    return scores, tf.image.crop_and_resize(picture, tf.gather(boxes, kept), kept * 0, [3, 2])


@model(boxes=shares(2, 9, 1, 4), scores=shares(2, 9, 3))
def combined_suppression(boxes, scores):
    return tuple(tf.image.combined_non_max_suppression(boxes, scores, 3, 7, 0.4, 0.5))


@model(ids=integers(-2, 5, 9), x=floats(9, 2))
def unique_and_partitions(ids, x):
    found = tf.unique_with_counts(ids)
    sums = tf.math.unsorted_segment_sum(x, found.idx, tf.size(found.y))
    return *found, sums, tf.unique(tf.round(x[:, 0])).y, *tf.dynamic_partition(x, ids % 3, 3)


@model(x=floats(7, 6), a=integers(-9, 9), b=integers(-9, 9), k=integers(0, 7))
def slices(x, a, b, k):
    return x[a:b], tf.reduce_sum(x[:a, b:] * 2), x[::-1][a::2], tf.math.top_k(x, k).values


@model(pictures=floats(2, 5, 4, 3), sizes=integers(1, 6, 2, 2))
def crop_each(pictures, sizes):
    def resize(pair):
        return tf.image.resize(pair[0][: pair[1][0], : pair[1][1]], [3, 3])

    return tf.map_fn(resize, (pictures, sizes), fn_output_signature=tf.float32)


@model(x=floats(6, 4))
def loop_over_kept_rows(x):
    return tf.scan(lambda h, row: tf.tanh(row + h[::-1]), tf.boolean_mask(x, x[:, 0] > 0), x[0])


@model(x=floats(6, 1, 4), length=integers(0, 6))
def loop_to_a_length(x, length):
    h, rows = tf.zeros([1, 4]), tf.TensorArray(tf.float32, 6, element_shape=[1, 4])
    for i in tf.range(length):
        h = tf.tanh(x[i] @ WEIGHTS + h)
        rows = rows.write(i, h)
    return h, rows.stack()


@model(x=floats(5))
def branches_of_two_shapes(x):
    y = tf.cond(x[0] > 0, lambda: tf.boolean_mask(x, x > 1), lambda: tf.concat([x, x], 0))
    return y * 2, tf.zeros([tf.cond(x[1] > 0, lambda: 2, lambda: 3)])


@model(x=floats(1, 4))
def counted_growth(x):
    def step(i, rows):
        return i + 1, tf.concat([rows, tf.reduce_sum(rows @ WEIGHTS, 0, True)], 0)

    return tf.while_loop(lambda i, _: i < 5, step, [0, x], **growing([], [None, 4]))[1]


@model(max_size=12, x=floats(1, 4), limit=integers(0, 10))
def decoder(x, limit):
    def goes_on(rows):
        return (tf.shape(rows)[0] < limit) & (rows[-1, 0] < 0.9)

    def step(rows):
        return [tf.concat([rows, tf.tanh(tf.reduce_mean(rows, 0, True) @ WEIGHTS)], 0)]

    return tf.while_loop(goes_on, step, [x], **growing([None, 4]))[0]


@model(max_size=7, x=floats(4), step=integers(1, 2))
def growing_list(x, step):
    rows = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[4])
    for i in tf.range(4):
        x = tf.tanh(x[::-1] * 2 + 0.3)
        rows = rows.write(i * step, x)
        if x[0] > 0.95:
            break
    return rows.stack()


@model(max_size=6, ids=integers(0, 5, 2, 6), x=floats(6))
def counts_and_stitches(ids, x):
    sparse = tf.sparse.from_dense(tf.nn.relu(x))
    return (
        tf.math.bincount(ids, minlength=4, maxlength=4, axis=-1),
        tf.math.bincount(ids[0], x),
        tf.dynamic_stitch([ids[0], ids[1, :2]], [x, x[:2] * 2]),
        tf.sparse.to_dense(sparse, -1.0, validate_indices=False),
    )


@model(x=floats(5, 4), cut=integers(0, 5))
def ragged_rows(x, cut):
    return tf.RaggedTensor.from_row_splits(x, [0, cut, 5]).to_tensor(-1.0)


@model(max_size=8, x=floats(5), cut=integers(1, 4), rows=integers(0, 1, 2))
def ragged_picks(x, cut, rows):
    picked = tf.gather(tf.RaggedTensor.from_row_splits(x, [0, cut, 5]), rows)
    return picked.values, picked.row_splits, tf.ragged.range(rows, cut).values


@model(max_size=9, ids=integers(0, 2, 3, 2))
def embedding_bags(ids):
    sparse = tf.sparse.from_dense(tf.cast(ids, tf.int64))
    return tf.nn.safe_embedding_lookup_sparse(WEIGHTS, sparse, combiner="sqrtn")


@model(logits=floats(4, 2, 3), lengths=integers(0, 5, 2))
def greedy_labels(logits, lengths):
    (labels,), cost = tf.nn.ctc_greedy_decoder(logits, lengths)
    return tf.sparse.to_dense(labels, -1), cost


@model(x=floats(9))
def shrinking(x):
    def step(left, total):
        return tf.boolean_mask(left[1:], left[1:] > left[0] - 1), total + left[0]

    return tf.while_loop(lambda left, _: tf.size(left) > 2, step, [x, 0.0], **growing([None], []))


@model(max_size=8, lengths=integers(0, 8, 3))
def sequence_mask(lengths):
    return tf.sequence_mask(lengths), tf.repeat([1.0, 2.0], lengths[:2] // 2)


@model(x=floats(7), seed=integers(0, 99, 2))
def random_numbers(x, seed):
    return (
        tf.nn.dropout(x, 0.5, seed=3),
        tf.random.normal([5]),
        tf.random.stateless_truncated_normal([6], seed, dtype=tf.float64),
        tf.random.stateless_uniform([4], seed, -3, 9, tf.int64),
    )


@model(x=floats(300, 2), edges=floats(1, 9))
def cepstra_and_buckets(x, edges):
    power = tf.raw_ops.AudioSpectrogram(input=x, window_size=50, stride=40, magnitude_squared=True)
    cepstra = tf.raw_ops.Mfcc(spectrogram=power, sample_rate=16000, filterbank_channel_count=15)
    return power, cepstra, tf.searchsorted(tf.sort(edges), x[None, :9, 0], "right")


@model(x=floats(3, 4))
def float64(x):
    x = tf.cast(x, tf.float64) @ tf.cast(WEIGHTS, tf.float64)
    return tf.nn.softmax(tf.tanh(x)), tf.nn.log_softmax(tf.sigmoid(x)), tf.sqrt(tf.nn.softplus(x))


@pytest.fixture(autouse=True)
def same_draws_in_any_order():
    RANDOM.bit_generator.state = np.random.PCG64(1).state


def save(name, folder):
    function, draws, _ = MODELS[name]
    specs = {key: tf.TensorSpec.from_tensor(tf.constant(draw())) for key, draw in draws.items()}
    tf.saved_model.save(tf.Module(), folder, tf.function(function).get_concrete_function(**specs))


def draw_calls(name):
    return [{key: draw() for key, draw in MODELS[name][1].items()} for _ in range(40)]


@pytest.mark.parametrize("name", MODELS)
def test_the_librarys_bits(name, build, tmp_path):
    save(name, tmp_path)
    runnel.compile(tmp_path, tmp_path, "net", max_size=MODELS[name][2])
    program = Program(tmp_path, Toolchain("cc", kernels_from=build))
    calls = draw_calls(name)
    program.assert_same_bits(runnel.load(tmp_path), calls)
    assert any(isinstance(answer, dict) for answer in program.run(calls))
    if name in ("counted_growth", "crop_each"):  # their outputs have sizes that are known
        assert program.functions[0].found == 0


@pytest.mark.parametrize("name", ["decoder", "sequence_mask"])
def test_a_size_without_a_bound_needs_one(name, build, tmp_path, cli):
    save(name, tmp_path)
    words = ["compile", tmp_path, "-o", tmp_path, "--name", "net"]
    assert "--max-size" in cli(*words, status=1).stderr
    cli(*words, "--max-size", 5)
    model, calls = runnel.load(tmp_path), draw_calls(name)
    answers = Program(tmp_path, Toolchain("cc", kernels_from=build)).run(calls)
    too_large = [max(max(y.shape) for y in model.run(call).values()) > 5 for call in calls]
    assert any(too_large) and not all(too_large)
    assert [answer == 100 for answer in answers] == too_large
