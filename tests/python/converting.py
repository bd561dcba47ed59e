"""Small models to convert, and LiteRT to run what is written."""

import numpy as np
import tensorflow as tf
from support import assert_close, normal_draws, numbered

RANDOM = np.random.default_rng(0)


normal = normal_draws(RANDOM)


def restart_draws():
    """So that a test's inputs do not depend on which tests ran before."""
    RANDOM.bit_generator.state = np.random.PCG64(1).state


def save(folder, function, *shapes, module=None):
    """Saves a function of float inputs x0, x1, ... with outputs y0, y1, ..."""
    module = module or tf.Module()
    specs = [tf.TensorSpec(shape, tf.float32, f"x{i}") for i, shape in enumerate(shapes)]

    def named(*inputs):
        return numbered(function(*inputs))

    module.serve = tf.function(named, input_signature=specs, autograph=False)
    tf.saved_model.save(module, str(folder), module.serve)
    return module.serve


def lite_runner(path, key=None):
    return tf.lite.Interpreter(str(path)).get_signature_runner(key)


def assert_outputs(found, expected, tolerance=2e-5):
    assert found.keys() == expected.keys()
    for name, tensor in expected.items():
        assert_close(found[name], tensor, tolerance, name)


W = {
    "conv": normal(3, 3, 4, 32, scale=0.2),
    "depthwise": normal(3, 3, 32, 1, scale=0.3),
    "dense": normal(32, 400, scale=0.2),
    "bias": normal(32),
    "cell": normal(6, 6, scale=0.4),
}


def classifier(x):
    x = tf.nn.relu6(tf.nn.conv2d(x, W["conv"], 2, "SAME") + W["bias"])
    x = x + tf.nn.relu(tf.nn.depthwise_conv2d(x, W["depthwise"], [1] * 4, "SAME"))
    return tf.reduce_mean(tf.nn.max_pool2d(x, 2, 2, "VALID"), [1, 2]) @ W["dense"]
