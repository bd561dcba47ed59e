"""How each engine loads and calls a model with one input and one output, at its best settings.

An engine is a function that imports its library and returns a loader. The loader takes a case
folder and returns a function from a NumPy array to a NumPy array that the caller owns.
"""

import os
import pathlib
from collections.abc import Callable
from typing import Any

Call = Callable[[Any], Any]
Loader = Callable[[pathlib.Path], Call]


def runnel_engine(threads: int) -> Loader:
    import runnel

    def load(folder: pathlib.Path) -> Call:
        run = runnel.load(folder / "model", threads=threads).run
        return lambda x: run({"x": x})["y"]

    return load


def _tensorflow(threads: int, compiles: bool) -> Loader:
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    def load(folder: pathlib.Path) -> Call:
        model = tf.saved_model.load(str(folder / "model"))
        if not compiles:
            return lambda x: model.signatures["serving_default"](x=tf.constant(x))["y"].numpy()
        function = model.signatures["serving_default"]
        frozen = convert_variables_to_constants_v2(function, lower_control_flow=False)
        compiled = tf.function(lambda x: frozen(x)[0], jit_compile=True)
        return lambda x: compiled(x).numpy()

    return load


def litert(threads: int) -> Loader:
    from ai_edge_litert.interpreter import Interpreter

    def load(folder: pathlib.Path) -> Call:
        lite = Interpreter(str(folder / "model.tflite"), num_threads=threads)
        lite.allocate_tensors()
        source, result = lite.get_input_details()[0]["index"], lite.get_output_details()[0]["index"]
        has_state = any(op["op_name"].endswith("LSTM") for op in lite._get_ops_details())

        def call(x: Any) -> Any:
            if has_state:  # the fused LSTM keeps its state from call to call
                lite.reset_all_variables()
            lite.set_tensor(source, x)
            lite.invoke()
            return lite.get_tensor(result)

        return call

    return load


def onnx_runtime(threads: int) -> Loader:
    import onnxruntime

    def load(folder: pathlib.Path) -> Call:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        session = onnxruntime.InferenceSession(str(folder / "model.onnx"), options)
        name = session.get_inputs()[0].name
        return lambda x: session.run(None, {name: x})[0]

    return load


def openvino_engine(threads: int) -> Loader:
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }

    def load(folder: pathlib.Path) -> Call:
        compiled = openvino.Core().compile_model(str(folder / "model.xml"), "CPU", settings)
        request = compiled.create_infer_request()
        source, result = request.get_input_tensor().data, request.get_output_tensor()
        infer = super(openvino.InferRequest, request).infer  # skips Python's dispatch on inputs

        def call(x: Any) -> Any:
            source[...] = x
            infer({}, True, False)
            return result.data.copy()

        return call

    return load


ENGINES: dict[str, Callable[[int], Loader]] = {
    "Runnel": runnel_engine,
    "TensorFlow": lambda threads: _tensorflow(threads, False),
    "XLA": lambda threads: _tensorflow(threads, True),
    "LiteRT": litert,
    "ONNX Runtime": onnx_runtime,
    "OpenVINO": openvino_engine,
}


def environment(hold_to_avx2: bool) -> dict[str, str]:
    """The environment of an engine's process."""
    variables = {k: v for k, v in os.environ.items() if not k.startswith(("OPENBLAS", "TF_"))}
    variables |= {"TF_CPP_MIN_LOG_LEVEL": "3", "OPENBLAS_NUM_THREADS": "1"}
    if hold_to_avx2:
        variables |= {
            "RUNNEL_ISA": "avx2",
            "ONEDNN_MAX_CPU_ISA": "AVX2",
            "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
        }
    return variables
