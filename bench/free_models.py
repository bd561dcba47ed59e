"""Models of the suite with free batch sizes, lengths and picture sizes, for first_call.py.

python free_models.py OUT_DIR
"""

import pathlib
import sys
from typing import Any

import models

FREE: Any = None
BUILDS: dict[str, models.Build] = {
    "mlp": lambda: models.mlp(FREE),
    "recommender": lambda: models.recommender(FREE),
    "lstm": lambda: models.lstm_forecast(FREE),
    "bigru": lambda: models.bigru_tagger(FREE, FREE),
    "tcn": lambda: models.tcn(FREE),
    "resnet8": lambda: models.resnet8(FREE),
    "encoder": lambda: models.encoder(FREE, 2, 128, 2),
    "mobilenet_v3s": lambda: models.application(
        "MobileNetV3Small", FREE, include_preprocessing=False
    ),
}


if __name__ == "__main__":
    for name, build in BUILDS.items():
        models.save(pathlib.Path(sys.argv[1], name), build())
