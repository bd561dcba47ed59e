"""One model of each family in keras.applications, exported by Keras 2 and by Keras 3.

Exports are kept in pytest's cache, since making one takes far longer than running it.
"""

import importlib

import numpy as np
import pytest
import runnel

# The smallest member of each family, on a small picture.
FAMILIES = {
    "ConvNeXtTiny": 64,
    "DenseNet121": 64,
    "EfficientNetB0": 64,
    "EfficientNetV2B0": 96,
    "InceptionResNetV2": 107,
    "InceptionV3": 107,
    "MobileNet": 64,
    "MobileNetV2": 64,
    "MobileNetV3Small": 64,
    "NASNetMobile": 64,
    "ResNet50": 64,
    "ResNet50V2": 64,
    "VGG16": 32,
    "Xception": 71,
}
ONLY_IN_KERAS_2 = {"RegNetX002": 64, "RegNetY002": 64, "ResNetRS50": 64}
MODELS = [
    *((package, name) for name in FAMILIES for package in ("tf_keras", "keras")),
    *(("tf_keras", name) for name in ONLY_IN_KERAS_2),
]
BATCH_SIZES = (1, 3)


def pictures(random, count, size):
    """Noise over blocks of colour, so that pictures still differ after pooling."""
    blocks = random.uniform(0, 200, (count, 2, 2, 3)).repeat(size // 2 + 1, 1)
    blocks = blocks.repeat(size // 2 + 1, 2)[:, :size, :size]
    return (blocks + random.uniform(0, 55, blocks.shape)).astype(np.float32)


def bring_to_life(keras, model, random, size):
    """Makes random weights pass the input on: fits batch norms, and opens ConvNeXt's blocks."""
    norms = []
    for layer in model._flatten_layers():
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
            layer.beta.assign(random.normal(0, 0.2, layer.beta.shape))
            norms.append(layer)
        elif type(layer).__name__ == "LayerScale":
            layer.gamma.assign(random.normal(0, 0.5, layer.gamma.shape))
    if norms:
        model(pictures(random, 8, size), training=True)


def export(package, name, folder):
    keras = importlib.import_module(package)
    keras.utils.set_random_seed(0)
    random = np.random.default_rng(0)
    size = (FAMILIES | ONLY_IN_KERAS_2)[name]
    build = getattr(keras.applications, name)
    model = build(weights=None, input_shape=(size, size, 3), classifier_activation=None)
    bring_to_life(keras, model, random, size)
    model.export(str(folder / "model"))
    x = pictures(random, sum(BATCH_SIZES), size)
    np.savez(folder / "record.npz", x=x, y=np.asarray(model(x, training=False)))


@pytest.mark.slow
@pytest.mark.parametrize(("package", "name"), MODELS)
def test_application_matches_tensorflow(package, name, cache):
    folder = cache.mkdir(f"{package}-{name}")
    if not (folder / "record.npz").exists():
        export(package, name, folder)
    record = np.load(folder / "record.npz")
    x, y = record["x"], record["y"]
    largest = np.abs(y).max()
    assert np.abs(y[0] - y[1]).max() > 0.05 * largest, "the model ignores its input"

    model = runnel.load(folder / "model", signature="serving_default")
    (input_name,) = model.inputs
    for rows in np.split(np.arange(len(x)), np.cumsum(BATCH_SIZES)[:-1]):
        (logits,) = model.run({input_name: x[rows]}).values()
        np.testing.assert_allclose(logits, y[rows], rtol=0, atol=2e-4 * largest)
