"""Text: a Keras model with its vocabulary inside takes plain strings."""

import runnel
import tf_keras as keras

words = keras.layers.TextVectorization(vocabulary=["run", "without", "models"])
model = runnel.load(keras.Sequential([keras.Input((1,), dtype="string"), words]))
print(model.predict([["Run models, without TensorFlow!"], ["Models run."]]).tolist())
