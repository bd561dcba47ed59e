"""A model made of each built-in Keras layer, exported by Keras 2 and by Keras 3."""

import importlib
import itertools

import numpy as np
import pytest
import runnel
import tensorflow as tf
from support import assert_close, numbered

VECTOR, SEQUENCE, PICTURE, VOLUME = (6,), (8, 6), (8, 8, 3), (4, 6, 6, 2)
BY_RANK = {"1D": SEQUENCE, "2D": PICTURE, "3D": VOLUME}
IDS, WORDS = "ids", "words"
VOCABULARY = ["the", "cat", "sat", "down"]

# For each layer: its inputs, and its arguments or a function of `keras.layers` that makes it.
LAYERS = {}


def enter(names, inputs, *arguments, **options):
    for name in names.split():
        LAYERS[name] = (inputs, lambda layers, n=name: getattr(layers, n)(*arguments, **options))


def enter_made(name, inputs, make):
    LAYERS[name] = (inputs, make)


for rank, shape in BY_RANK.items():
    enter(f"Conv{rank} Conv{rank}Transpose", [shape], 4, 3, 2, "same", activation="relu")
    enter(f"AveragePooling{rank} MaxPooling{rank}", [shape], 3, 2, "same")
    enter(f"AdaptiveAveragePooling{rank} AdaptiveMaxPooling{rank}", [shape], 3)
    enter(f"GlobalAveragePooling{rank} GlobalMaxPooling{rank}", [shape])
    enter(f"UpSampling{rank} ZeroPadding{rank}", [shape], 2)
    enter(f"Cropping{rank}", [shape], 1)
    enter(f"SpatialDropout{rank}", [shape], 0.5)
    enter(f"ConvLSTM{rank}", [(3, *shape)], 2, 3, padding="same", return_sequences=True)
    if rank != "3D":
        enter(f"DepthwiseConv{rank}", [shape], 3, depth_multiplier=2, dilation_rate=2)
        enter(f"SeparableConv{rank} LocallyConnected{rank}", [shape], 4, 3)

enter("Add Average Concatenate Maximum Minimum Multiply Subtract", [SEQUENCE] * 2)
enter("Attention AdditiveAttention", [SEQUENCE] * 2, use_scale=True)
enter("Dot", [SEQUENCE] * 2, 2, normalize=True)
enter("MultiHeadAttention", [SEQUENCE] * 2, 2, 4)
enter("GroupQueryAttention", [SEQUENCE] * 2, 4, 4, 2)
enter("Activation", [VECTOR], "gelu")
enter("ActivityRegularization ELU Identity LeakyReLU PReLU Softmax ThresholdedReLU", [VECTOR])
enter("ReLU", [VECTOR], 1.5, 0.1, 0.2)
enter("Dense TernaryDense RepeatVector", [VECTOR], 5)
enter("EinsumDense", [SEQUENCE], "abc,cde->abde", (None, 2, 3), bias_axes="de")
enter("AlphaDropout Dropout GaussianDropout GaussianNoise", [VECTOR], 0.5)
enter("BatchNormalization LayerNormalization RMSNormalization UnitNormalization", [SEQUENCE])
enter("GroupNormalization", [SEQUENCE], 2)
enter("Normalization", [SEQUENCE], mean=0.5, variance=2.0)
enter("Flatten Masking", [SEQUENCE])
enter("Permute", [SEQUENCE], (2, 1))
enter("Reshape", [SEQUENCE], (4, -1))
enter("Lambda", [VECTOR], lambda x: x * x)
enter("GRU LSTM SimpleRNN", [SEQUENCE], 5, return_sequences=True, return_state=True)
enter("Embedding ReversibleEmbedding", [IDS], 10, 4)
enter("CategoryEncoding", [IDS], 10, "count")
enter("Discretization", [VECTOR], [-1.0, 0.0, 0.5])
enter("Hashing", [WORDS], 17)
enter("HashedCrossing", [WORDS, WORDS], 17)
enter("IntegerLookup", [IDS], vocabulary=[3, 7, 1], num_oov_indices=2)
enter("StringLookup", [WORDS], vocabulary=VOCABULARY, output_mode="multi_hot")
enter("TextVectorization", [WORDS], vocabulary=VOCABULARY, output_sequence_length=4)
enter("MelSpectrogram", [(256,)], 64, 32, num_mel_bins=8)
enter("STFTSpectrogram", [(256, 1)], "magnitude", 32)
enter("CenterCrop RandomCrop", [PICTURE], 5, 4)
enter("Resizing", [PICTURE], 5, 11, "bicubic")
enter("Rescaling", [PICTURE], 0.5, 1.0)
enter("AutoContrast Equalization", [PICTURE], value_range=(-4, 4))
enter("ContrastLimitedAdaptiveHistogramEqualization", [PICTURE], (-4, 4), tile_grid_size=(2, 2))
enter("AugMix CutMix MixUp Mosaic RandAugment RandomColorJitter RandomFlip", [PICTURE])
enter("RandomElasticTransform RandomErasing RandomGaussianBlur RandomGrayscale", [PICTURE])
enter("RandomInvert RandomPerspective RandomShear Solarization", [PICTURE])
enter("RandomBrightness RandomColorDegeneration RandomContrast RandomHeight", [PICTURE], 0.2)
enter("RandomHue RandomRotation RandomSaturation RandomSharpness RandomWidth", [PICTURE], 0.2)
enter("RandomTranslation RandomZoom", [PICTURE], 0.2, 0.2)
enter("RandomPosterization", [PICTURE], 4)
enter("MaxNumBoundingBoxes", [PICTURE], 4)
enter_made("Bidirectional", [SEQUENCE], lambda layers: layers.Bidirectional(layers.GRU(4)))
enter_made("TimeDistributed", [SEQUENCE], lambda layers: layers.TimeDistributed(layers.Dense(4)))
enter_made("Pipeline", [PICTURE], lambda layers: layers.Pipeline([layers.Rescaling(2.0)]))
enter_made("RNN", [SEQUENCE], lambda layers: layers.RNN(layers.LSTMCell(4), go_backwards=True))
enter_made(
    "SpectralNormalization", [VECTOR], lambda layers: layers.SpectralNormalization(layers.Dense(4))
)
enter_made(
    "StackedRNNCells",
    [SEQUENCE],
    lambda layers: layers.RNN([layers.GRUCell(4), layers.SimpleRNNCell(3)]),
)

# Base classes, wrappers of other frameworks' models or of feature columns, and the cells above.
NOT_ALONE = {"AbstractRNNCell", "Layer", "Wrapper", "InputLayer"}
NOT_ALONE |= {"FlaxLayer", "JaxLayer", "TFSMLayer", "TorchModuleWrapper", "DenseFeatures"}
NOT_ALONE |= {"GRUCell", "LSTMCell", "SimpleRNNCell"}
PACKAGES = {name: importlib.import_module(name) for name in ("tf_keras", "keras")}
# Every layer takes a third of a second to export, so only these run by default.
QUICK = {"Conv2DTranspose", "LayerNormalization", "MultiHeadAttention"}


# What Keras itself cannot export.
BROKEN = {
    ("tf_keras", "SpectralNormalization"): "building it fails where Keras 3 is installed",
    ("keras", "Equalization"): "a functional model of it has a cycle",
    ("keras", "AugMix"): "exporting it takes minutes",
}


def sample(kind, batch, random):
    if kind == IDS:
        return random.integers(0, 10, (batch, 5))
    if kind == WORDS:
        return random.choice([*VOCABULARY, "The cat, sat!", "dog"], (batch, 1)).astype(object)
    return random.standard_normal((batch, *kind)).astype(np.float32)


def export(keras, name, folder, random):
    kinds, make = LAYERS[name]
    examples = [sample(kind, 1, random) for kind in kinds]
    specs = [
        tf.TensorSpec([None, *x.shape[1:]], tf.as_dtype(x.dtype), f"x{i}")
        for i, x in enumerate(examples)
    ]
    inputs = [keras.Input(tuple(spec.shape[1:]), dtype=spec.dtype.name) for spec in specs]
    layer = make(keras.layers)
    if name in ("MultiHeadAttention", "GroupQueryAttention"):
        outputs = layer(*inputs, use_causal_mask=True)
    else:
        outputs = layer(inputs if len(inputs) > 1 else inputs[0])
    model = keras.Model(inputs, outputs)
    for weight in model.trainable_weights:
        weight.assign(random.normal(0, 0.4, weight.shape))

    def serve(*tensors):
        return numbered(model(list(tensors), training=False))

    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", serve, specs)
    archive.write_out(str(folder))
    return serve


@pytest.mark.parametrize(
    ("package", "name"),
    [
        pytest.param(package, name, marks=() if name in QUICK else pytest.mark.slow)
        for package, name in itertools.product(PACKAGES, sorted(LAYERS))
        if hasattr(PACKAGES[package].layers, name)
    ],
)
def test_layer_matches_tensorflow(package, name, tmp_path):
    if (package, name) in BROKEN:
        pytest.skip(BROKEN[package, name])
    random = np.random.default_rng(0)
    serve = export(PACKAGES[package], name, tmp_path, random)
    model = runnel.load(tmp_path, signature="serve")
    for batch in (1, 3):
        inputs = {f"x{i}": sample(kind, batch, random) for i, kind in enumerate(LAYERS[name][0])}
        outputs = model.run(inputs)
        for key, tensor in serve(*map(tf.constant, inputs.values())).items():
            assert_close(outputs[key], tensor, 2e-5, key)


@pytest.mark.parametrize("package", PACKAGES)
def test_every_layer_is_covered(package):
    layers = PACKAGES[package].layers
    classes = {each for each in vars(layers).values() if isinstance(each, type)}
    covered = {getattr(layers, name, None) for name in LAYERS.keys() | NOT_ALONE}
    assert not {each for each in classes - covered if issubclass(each, layers.Layer)}
