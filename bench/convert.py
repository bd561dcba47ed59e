"""Convert case folders for ONNX Runtime and OpenVINO, where their converters can.

python convert.py CASE...
"""

import json
import pathlib
import sys

import openvino
import tf2onnx
from tf2onnx import tf_loader


def to_onnx(model: pathlib.Path, signature: str, out: pathlib.Path) -> None:
    graph, inputs, outputs = tf_loader.from_saved_model(str(model), None, None, None, [signature])
    tf2onnx.convert.from_graph_def(graph, None, inputs, outputs, 17, output_path=str(out))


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
