"""tf.data pipelines inside a model, against TensorFlow."""

import numpy as np
import runnel
import tensorflow as tf


def pipelines(x):
    data = tf.data.Dataset
    count = tf.shape(x, out_type=tf.int64)[0]
    rows = data.from_tensor_slices((x, x[:, 0]))
    yield data.range(count, -3, -2).map(lambda i: tf.cast(i, tf.float32))
    yield rows.filter(lambda row, first: first > 0).map(lambda row, first: row * first + x[0])
    yield rows.map(lambda row, first: row).take(5).batch(2)
    yield data.range(10**12).batch(3).take(count).map(lambda i: tf.cast(i, tf.float32)).prefetch(1)
    yield data.from_tensor_slices(x).batch(2, drop_remainder=True).take(-1)


def test_reduce_dataset(tmp_path):
    def fold(state, element):  # depends on the order and on how elements are grouped
        return state[0] * 0.5 + tf.reduce_sum(element), state[1] + 1

    @tf.function(input_signature=[tf.TensorSpec([None, 2])], autograph=False)
    def function(x):
        return [part for data in pipelines(x) for part in data.reduce((0.0, 0), fold)]

    text = tf.mlir.experimental.convert_function(function.get_concrete_function(), "symbol-dce")
    tf.saved_model.save(tf.Module(), tmp_path, signatures=function)
    for model in (runnel.load(text.encode()), runnel.load(tmp_path)):
        for rows in (1, 4, 7):
            x = np.random.default_rng(rows).normal(size=(rows, 2)).astype(np.float32)
            actual = model(x)
            names = sorted(actual, key=lambda name: (len(name), name))
            for name, expected in zip(names, function(x), strict=True):
                np.testing.assert_allclose(actual[name], expected, 1e-5, 1e-6, err_msg=name)
