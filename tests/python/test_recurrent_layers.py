"""Recurrent layers of Keras 2 and Keras 3, with a free batch and length, against TensorFlow."""

import keras
import numpy as np
import pytest
import runnel
import tensorflow as tf
import tf_keras


def masked(layers):
    return [layers.Masking(), layers.Bidirectional(layers.LSTM(5, return_sequences=True))]


def pictures(layers):
    return [layers.Reshape((-1, 3, 2, 1)), layers.ConvLSTM2D(2, 2, padding="same")]


STACKS = {
    "lstm": lambda layers: [layers.LSTM(19, return_sequences=True), layers.LSTM(4)],
    "gru": lambda layers: [layers.Masking(), layers.GRU(7, go_backwards=True)],
    "old_gru": lambda layers: [layers.GRU(7, reset_after=False, return_sequences=True)],
    "simple": lambda layers: [layers.SimpleRNN(3, "relu", return_sequences=True)],
    "bidirectional": masked,
    "conv_lstm": pictures,
}


# Keras 2 takes seconds to save an LSTM or a GRU, as it traces their cuDNN forms and gradients.
CASES = [
    pytest.param(
        name,
        package,
        id=f"{name}-{package.__name__}",
        marks=[pytest.mark.slow]
        if package is tf_keras and name not in ("simple", "old_gru")
        else [],
    )
    for name in STACKS
    for package in (keras, tf_keras)
]


@pytest.mark.parametrize(("name", "package"), CASES)
def test_layers_match_tensorflow(name, package, tmp_path):
    package.utils.set_random_seed(1)
    network = package.Sequential([package.Input((None, 6)), *STACKS[name](package.layers)])
    traced = tf.function(network, autograph=False).get_concrete_function(
        tf.TensorSpec([None, None, 6], name="x")
    )
    module = tf.Module()
    module.weights = list(traced.variables)
    tf.saved_model.save(module, tmp_path, signatures=traced)
    model = runnel.load(tmp_path)
    for batch, steps in [(1, 1), (3, 7), (9, 4)]:
        x = np.random.default_rng(steps).normal(size=[batch, steps, 6]).astype(np.float32)
        x[1::2, steps // 2 :] = 0
        (actual,) = model(x=x).values()
        np.testing.assert_allclose(actual, traced(x).numpy(), rtol=1e-4, atol=1e-5)
