"""Classify pictures: python classify.py MODEL PICTURE..."""

import sys

import numpy as np
import runnel
from PIL import Image

model = runnel.load(sys.argv[1])
(wanted,) = model.inputs.values()
_, height, width, channels = wanted.shape
mode = "L" if channels == 1 else "RGB"
pictures = [Image.open(path).convert(mode).resize((width, height)) for path in sys.argv[2:]]
scores = model.predict(np.stack(pictures).reshape(-1, height, width, channels).astype(np.float32))
for path, row in zip(sys.argv[2:], scores, strict=True):
    print(f"{path}: class {row.argmax()}, with score {row.max():.3f}")
