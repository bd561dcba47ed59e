"""A second set of models, never tuned to: timed only to check that a gain is general.

python other_models.py OUT_DIR [NAME...]
"""

import models
import tf_keras as keras
from tf_keras import layers as L


def voxels() -> keras.Model:
    x = inp = L.Input((20, 24, 24, 2), 1)
    for width in (12, 28):
        x = L.MaxPool3D()(L.Conv3D(width, 3, padding="same", activation="relu")(x))
    return keras.Model(inp, L.Dense(5)(L.GlobalAveragePooling3D()(x)))


def waveform() -> keras.Model:
    x = inp = L.Input((4000, 1), 2)
    for width, taps, stride in ((22, 15, 4), (45, 7, 2), (70, 5, 2), (70, 3, 1)):
        x = L.Activation("swish")(L.BatchNormalization()(L.Conv1D(width, taps, stride)(x)))
    return keras.Model(inp, L.Dense(9)(L.GlobalMaxPooling1D()(x)))


OTHERS: dict[str, models.Build] = {
    "odd_mlp": lambda: models.mlp(37, (101, 333, 77, 5)),
    "odd_resnet": lambda: models.resnet8(45, (20, 44, 90)),
    "odd_unet": lambda: models.unet(72, (10, 22, 50)),
    "odd_lstm": lambda: models.lstm_forecast(61, 7, 50),
    "odd_encoder": lambda: models.encoder(50, 3, 120, 5),
    "voxels": voxels,
    "waveform": waveform,
    "mobilenet_v1": lambda: models.application("MobileNet", 160, alpha=0.75),
    "densenet121": lambda: models.application("DenseNet121", 128),
    "inception_v3": lambda: models.application("InceptionV3", 139),
}

if __name__ == "__main__":
    models.main(OTHERS)
