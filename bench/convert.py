"""Convert case folders for ONNX Runtime and OpenVINO, where their converters can.

python convert.py CASE...
"""

import json
import pathlib
import sys

import openvino
import tensorflow as tf
import tf2onnx


def to_onnx(model: pathlib.Path, signature: str, out: pathlib.Path) -> None:
    loaded = tf.saved_model.load(str(model))
    function = loaded.signatures[signature]
    specs = function.structured_input_signature[1]
    call = tf.function(lambda *values: function(**dict(zip(specs, values, strict=True))))
    tf2onnx.convert.from_function(call, list(specs.values()), opset=17, output_path=str(out))


def to_openvino(model: pathlib.Path, _signature: str, out: pathlib.Path) -> None:
    openvino.save_model(openvino.convert_model(str(model)), str(out), compress_to_fp16=False)


def main() -> None:
    for folder in map(pathlib.Path, sys.argv[1:]):
        case = json.loads((folder / "case.json").read_text())
        for name, convert in (("model.onnx", to_onnx), ("model.xml", to_openvino)):
            try:
                if not (folder / name).exists():
                    convert(folder / case["model"], case["signature"], folder / name)
            except Exception as error:  # the converters' errors share no narrower base class
                print(f"{folder.name}: no {name}: {str(error)[:200]}", flush=True)


if __name__ == "__main__":
    main()
