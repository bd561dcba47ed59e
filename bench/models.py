"""The speed suite: sixteen models of the kinds that people deploy on CPUs.

    python models.py OUT_DIR [NAME...]        (needs tensorflow-cpu and tf-keras)

Writes one case folder per model (case.json, the SavedModel, an input and its output).
Weights are seeded and random. Batch-norm statistics are fitted to the input and the
outputs are logits, so that a wrong kernel shows in the result.
"""

import json
import pathlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers as L

Build = Callable[[], keras.Model]


def conv_bn(
    x: Any, filters: int, kernel: int | Sequence[int], stride: int = 1, relu: bool = True
) -> Any:
    x = L.Conv2D(filters, kernel, stride, "same", use_bias=False)(x)
    x = L.BatchNormalization()(x)
    return L.ReLU()(x) if relu else x


def mlp(batch: int | None, widths: Sequence[int] = (64, 256, 128, 8)) -> keras.Model:
    x = inp = L.Input((widths[0],), batch)
    for width in widths[1:-1]:
        x = L.ReLU()(L.BatchNormalization()(L.Dense(width)(x)))
    return keras.Model(inp, L.Dense(widths[-1])(x))


def recommender(batch: int = 64, fields: int = 26, rows: int = 5000, dim: int = 16) -> keras.Model:
    ids = L.Input((fields,), batch, dtype="int32")
    x0 = L.Concatenate()([L.Embedding(rows, dim)(ids[:, i]) for i in range(fields)])
    x = x0
    for _ in range(2):  # low-rank cross layers
        x = x0 * L.Dense(fields * dim)(L.Dense(32, use_bias=False)(x)) + x
    for width in (128, 64):
        x = L.Dense(width, "relu")(x)
    return keras.Model(ids, L.Dense(1)(x))


def lstm_forecast(steps: int = 100, features: int = 16, units: int = 128) -> keras.Model:
    inp = L.Input((steps, features), 1)
    x = L.LSTM(units)(L.LSTM(units, return_sequences=True)(inp))
    return keras.Model(inp, L.Dense(24)(x))


def bigru_tagger(batch: int = 4, steps: int = 48, units: int = 96) -> keras.Model:
    ids = L.Input((steps,), batch, dtype="int32")
    x = L.Embedding(5000, 64, mask_zero=True)(ids)
    x = L.Bidirectional(L.GRU(units, return_sequences=True))(x)
    return keras.Model(ids, L.Dense(17)(x))


def tcn(steps: int = 512, channels: int = 32, depth: int = 6) -> keras.Model:
    inp = L.Input((steps, 4), 1)
    x = L.Conv1D(channels, 1)(inp)
    for level in range(depth):
        gate, value = (
            L.Conv1D(channels, 3, padding="causal", dilation_rate=2**level, activation=act)(x)
            for act in ("sigmoid", "tanh")
        )
        x = x + L.Conv1D(channels, 1)(gate * value)
    return keras.Model(inp, L.Conv1D(1, 1)(x))


def keyword_dscnn(channels: int = 64) -> keras.Model:
    inp = L.Input((49, 10, 1), 1)
    x = conv_bn(inp, channels, (10, 4), 2)
    for _ in range(4):
        x = L.ReLU()(L.BatchNormalization()(L.DepthwiseConv2D(3, padding="same")(x)))
        x = conv_bn(x, channels, 1)
    return keras.Model(inp, L.Dense(12)(L.GlobalAveragePooling2D()(x)))


def resnet8(size: int = 32, widths: Sequence[int] = (16, 32, 64)) -> keras.Model:
    inp = L.Input((size, size, 3), 1)
    x = conv_bn(inp, widths[0], 3)
    for stage, width in enumerate(widths):
        stride = 2 if stage else 1
        y = conv_bn(conv_bn(x, width, 3, stride), width, 3, relu=False)
        x = L.ReLU()(y + (L.Conv2D(width, 1, stride)(x) if stage else x))
    return keras.Model(inp, L.Dense(10)(L.GlobalAveragePooling2D()(x)))


def unet(size: int = 128, widths: Sequence[int] = (16, 32, 64, 128)) -> keras.Model:
    x = inp = L.Input((size, size, 3), 1)
    skips = []
    for width in widths[:-1]:
        skips.append(conv_bn(conv_bn(x, width, 3), width, 3))
        x = L.MaxPool2D()(skips[-1])
    x = conv_bn(conv_bn(x, widths[-1], 3), widths[-1], 3)
    for width in reversed(widths[:-1]):
        x = L.Concatenate()([L.Conv2DTranspose(width, 2, 2)(x), skips.pop()])
        x = conv_bn(conv_bn(x, width, 3), width, 3)
    return keras.Model(inp, L.Conv2D(2, 1)(x))


def gelu(x: Any) -> Any:
    """Spelled with erf, which every peer's converter reads (tf.nn.gelu emits Erfc)."""
    return 0.5 * x * (1.0 + tf.math.erf(x * 0.7071067811865476))


def encoder(steps: int, depth: int, width: int, heads: int) -> keras.Model:
    ids = L.Input((steps,), 1, dtype="int32")
    x = L.LayerNormalization()(L.Embedding(5000, width)(ids))
    for _ in range(depth):
        x = L.LayerNormalization()(x + L.MultiHeadAttention(heads, width // heads)(x, x))
        x = L.LayerNormalization()(x + L.Dense(width)(L.Dense(4 * width, gelu)(x)))
    return keras.Model(ids, L.GlobalAveragePooling1D()(x))


def application(name: str, size: int = 224, **options: Any) -> keras.Model:
    inp = L.Input((size, size, 3), 1)
    build = getattr(keras.applications, name)
    return build(input_tensor=inp, weights=None, classifier_activation=None, **options)


SUITE: dict[str, Build] = {
    "mlp_b1": lambda: mlp(1),
    "mlp_b256": lambda: mlp(256),
    "recommender": recommender,
    "lstm_forecast": lstm_forecast,
    "bigru_tagger": bigru_tagger,
    "tcn": tcn,
    "keyword_dscnn": keyword_dscnn,
    "resnet8": resnet8,
    "unet": unet,
    "mobilenet_v2": lambda: application("MobileNetV2"),
    "mobilenet_v3s": lambda: application("MobileNetV3Small", include_preprocessing=False),
    "efficientnet_b0": lambda: application("EfficientNetB0"),
    "resnet50": lambda: application("ResNet50"),
    "encoder_tiny": lambda: encoder(32, 2, 128, 2),
    "encoder_minilm": lambda: encoder(128, 6, 384, 12),
    "unet_wide": lambda: unet(96, (64, 128, 256)),
}


def sample(spec: tf.TensorSpec, rng: np.random.Generator) -> Any:
    if spec.dtype.is_integer:
        ids = rng.integers(1, 5000, spec.shape).astype(np.int32)
        ids[1:, -5:] = 0  # padding, for the models that mask it
        return ids
    return rng.standard_normal(spec.shape).astype(np.float32)


def fit_batch_norm(model: keras.Model, spec: tf.TensorSpec, rng: np.random.Generator) -> None:
    """Set every batch norm's moving statistics from one batch of eight samples."""
    norms = [m for m in model.submodules if isinstance(m, L.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
        norm.beta.assign(rng.normal(0, 0.2, norm.beta.shape))
    if norms:
        model(tf.constant(np.concatenate([sample(spec, rng) for _ in range(8)])), training=True)


def input_spec(model: keras.Model) -> tf.TensorSpec:
    return tf.TensorSpec(model.input.shape, model.input.dtype, "x")


def save(folder: pathlib.Path, model: keras.Model) -> Any:
    """Gives the function that it saves."""
    spec = input_spec(model)
    module = tf.Module()
    module.weights = model.variables
    module.serve = tf.function(lambda x: {"y": model(x, training=False)}, input_signature=[spec])
    tf.saved_model.save(module, str(folder), {"serving_default": module.serve})
    return module.serve


def write_case(folder: pathlib.Path, build: Build) -> None:
    keras.utils.set_random_seed(0)
    rng = np.random.default_rng(0)
    model = build()
    spec = input_spec(model)
    fit_batch_norm(model, spec, rng)

    serve = save(folder / "model", model)

    x = sample(spec, rng)
    y, other = (serve(value)["y"].numpy() for value in (x, sample(spec, rng)))
    assert np.abs(y - other).max() > 0.01 * np.abs(y).max(), "the model ignores its input"
    for name, value in (("inputs", x), ("expected", y)):
        (folder / name).mkdir(exist_ok=True)
        np.save(folder / name / "0.npy", value)
    case = {
        "model": "model",
        "signature": "serving_default",
        "inputs": {"x": "inputs/0.npy"},
        "outputs": {"y": "expected/0.npy"},
    }
    (folder / "case.json").write_text(json.dumps(case, indent=1) + "\n")


def main(suite: dict[str, Build]) -> None:
    out, *names = sys.argv[1:]
    for name in names or suite:
        write_case(pathlib.Path(out, name), suite[name])
        print(f"{name}: written", flush=True)


if __name__ == "__main__":
    main(SUITE)
