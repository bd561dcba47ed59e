"""Train the demo's digit classifier, and write model/ and seven.png beside this file.

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin and
C. Kaynak (1998), from the UCI Machine Learning Repository (CC BY 4.0). seven.png is one of its
pictures that the training never sees.
"""

import pathlib

import numpy as np
import tensorflow as tf
import tf_keras as keras
from PIL import Image
from sklearn.datasets import load_digits

HERE = pathlib.Path(__file__).parent
HELD_OUT = 300


def main() -> None:
    digits = load_digits()
    pixels = np.round(digits.images[..., None] * (255 / 16)).astype(np.float32)
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.layers.Rescaling(1 / 255, input_shape=(8, 8, 1)),
            keras.layers.Conv2D(16, 3, padding="same", activation="relu"),
            keras.layers.MaxPool2D(),
            keras.layers.Conv2D(24, 3, padding="same", activation="relu"),
            keras.layers.Flatten(),
            keras.layers.Dropout(0.3),
            keras.layers.Dense(10, "softmax"),
        ]
    )
    model.compile("adam", "sparse_categorical_crossentropy", ["accuracy"])
    model.fit(pixels[:-HELD_OUT], digits.target[:-HELD_OUT], epochs=40, verbose=0)
    held_pixels, held_labels = pixels[-HELD_OUT:], digits.target[-HELD_OUT:]
    print(f"held-out accuracy: {model.evaluate(held_pixels, held_labels, verbose=0)[1]:.3f}")

    spec = tf.TensorSpec([None, 8, 8, 1], tf.float32, "image")
    module = tf.Module()
    module.weights = model.variables
    module.serve = tf.function(lambda image: {"digit": model(image)}, input_signature=[spec])
    tf.saved_model.save(module, str(HERE / "model"), module.serve)
    seven = held_pixels[list(held_labels).index(7), :, :, 0]
    Image.fromarray(seven.astype(np.uint8)).save(HERE / "seven.png")


if __name__ == "__main__":
    main()
