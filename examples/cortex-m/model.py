"""Writes a keyword network (a DS-CNN) with untrained weights, as an int8 .tflite file."""

import pathlib
import sys

import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
features = keras.Input((49, 10, 1), 1)
x = keras.layers.Conv2D(64, (10, 4), 2, "same", activation="relu")(features)
for _ in range(4):
    x = keras.layers.DepthwiseConv2D(3, 1, "same", activation="relu")(x)
    x = keras.layers.Conv2D(64, 1, activation="relu")(x)
scores = keras.layers.Dense(12)(keras.layers.GlobalAveragePooling2D()(x))

samples = np.random.default_rng(0).normal(size=[16, 1, 1, 49, 10, 1]).astype(np.float32)
converter = tf.lite.TFLiteConverter.from_keras_model(keras.Model(features, scores))
converter.optimizations = [tf.lite.Optimize.DEFAULT]
converter.representative_dataset = lambda: map(list, samples)
converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
converter.inference_input_type = converter.inference_output_type = tf.int8
pathlib.Path(sys.argv[1]).write_bytes(converter.convert())
