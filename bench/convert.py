"""Convert case folders for LiteRT, ONNX Runtime and OpenVINO, where their converters can.

python convert.py CASE...
"""

import pathlib
import sys
from typing import Any

import openvino
import tensorflow as tf
import tf2onnx
from case import Case
from tf2onnx import tf_loader


def with_input_shapes(case: Case) -> Any:
    """The frozen graph, whose placeholders may have said nothing of their shapes."""
    graph = tf.compat.v1.GraphDef.FromString(case.model.read_bytes())
    for node in graph.node:
        if (x := case.inputs.get(f"{node.name}:0")) is not None:
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(x.shape).as_proto())
    return graph


def to_litert(case: Case, out: pathlib.Path) -> None:
    if case.signature:
        converter = tf.lite.TFLiteConverter.from_saved_model(str(case.model), [case.signature])
    else:
        shapes = {name.removesuffix(":0"): x.shape for name, x in case.inputs.items()}
        outputs = [name.removesuffix(":0") for name in case.outputs]
        converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(
            str(case.model), list(shapes), outputs, shapes
        )
    out.write_bytes(converter.convert())


def to_onnx(case: Case, out: pathlib.Path) -> None:
    model = str(case.model)
    if case.model.suffix == ".tflite":
        tf2onnx.convert.from_tflite(model, opset=17, output_path=str(out))
        return
    if case.signature:
        graph, inputs, outputs = tf_loader.from_saved_model(
            model, None, None, None, [case.signature]
        )
    else:
        graph, inputs, outputs = with_input_shapes(case), list(case.inputs), list(case.outputs)
    tf2onnx.convert.from_graph_def(graph, None, inputs, outputs, 17, output_path=str(out))


def to_openvino(case: Case, out: pathlib.Path) -> None:
    if case.model.suffix == ".pb":
        model = openvino.convert_model(with_input_shapes(case), output=list(case.outputs))
    else:
        model = openvino.convert_model(str(case.model))
    model.reshape({port: list(case.input_for(port.any_name).shape) for port in model.inputs})
    openvino.save_model(model, str(out), compress_to_fp16=False)


CONVERTERS = {"model.tflite": to_litert, "model.onnx": to_onnx, "model.xml": to_openvino}


def main() -> None:
    for folder in map(pathlib.Path, sys.argv[1:]):
        for name, convert in CONVERTERS.items():
            try:
                if not (folder / name).exists():
                    convert(Case(folder), folder / name)
            except Exception as error:  # the converters' errors share no narrower base class
                print(f"{folder.name}: no {name}: {str(error)[:200]}", flush=True)


if __name__ == "__main__":
    main()
