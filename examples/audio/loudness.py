"""Streaming audio: a model that keeps state meters a sound, one frame at a time."""

import numpy as np
import runnel
import tensorflow as tf

RATE, FRAME = 16000, 400
level = tf.Variable(0.0)


@tf.function(input_signature=[tf.TensorSpec([FRAME], tf.float32, "frame")])
def meter(frame: tf.Tensor) -> dict[str, tf.Tensor]:
    spectrum = tf.abs(tf.signal.rfft(frame * tf.signal.hann_window(FRAME)))
    level.assign(0.5 * level + 0.5 * tf.sqrt(tf.reduce_mean(frame**2)))
    return {"level": level.read_value(), "hertz": tf.argmax(spectrum) * (RATE // FRAME)}


model = runnel.load(meter)
tone = np.sin(2 * np.pi * 440 * np.arange(RATE // 4) / RATE)
for samples in tone.reshape(-1, FRAME):
    reading = model(samples)
    print(f"{reading['hertz']} Hz, level {reading['level']:.2f}")
