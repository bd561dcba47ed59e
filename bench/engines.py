"""How each engine loads and calls a model, at its best settings.

An engine is a function that imports its library and returns a loader. The loader takes a case and
returns a function that runs it, from NumPy arrays to a list or dict of arrays that the caller owns.
"""

import os
from collections.abc import Callable
from typing import Any

from case import Case

Call = Callable[[], Any]
Loader = Callable[[Case], Call]


def runnel_engine(threads: int) -> Loader:
    import runnel

    def load(case: Case) -> Call:
        names: dict[str, Any] = {"inputs": list(case.inputs), "outputs": list(case.outputs)}
        options = {"signature": case.signature} if case.signature else names
        run, inputs = runnel.load(case.model, threads=threads, **options).run, case.inputs
        return lambda: run(inputs)

    return load


def _tensorflow(threads: int, compiles: bool) -> Loader:
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    tf.config.threading.set_inter_op_parallelism_threads(1)

    def import_graph(case: Case) -> Any:
        graph = tf.compat.v1.GraphDef.FromString(case.model.read_bytes())
        whole = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(graph, name=""), [])
        return whole.prune(list(case.inputs), list(case.outputs))

    def load(case: Case) -> Call:
        if case.signature:
            model = tf.saved_model.load(str(case.model))
            function = model.signatures[case.signature]
            inputs = dict(sorted(case.inputs.items()))
        else:
            function, inputs = import_graph(case), case.inputs
        if compiles:
            frozen = convert_variables_to_constants_v2(function, lower_control_flow=False)
            compiled = tf.function(lambda *xs: frozen(*xs), jit_compile=True)
            return lambda: [y.numpy() for y in compiled(*inputs.values())]
        if not case.signature:
            return lambda: [y.numpy() for y in function(*map(tf.constant, inputs.values()))]

        def call() -> Any:
            tensors = {name: tf.constant(x) for name, x in inputs.items()}
            return [y.numpy() for y in model.signatures[case.signature](**tensors).values()]

        return call

    return load


def litert(threads: int) -> Loader:
    from ai_edge_litert.interpreter import Interpreter

    def load(case: Case) -> Call:
        lite = Interpreter(str(case.folder / "model.tflite"), num_threads=threads)
        if len(lite.get_signature_list()) > 1:
            runner = lite.get_signature_runner(case.signature)
            return lambda: runner(**case.inputs)
        sources = [(d["index"], case.input_for(d["name"])) for d in lite.get_input_details()]
        for index, x in sources:
            lite.resize_tensor_input(index, x.shape)
        lite.allocate_tensors()
        results = [detail["index"] for detail in lite.get_output_details()]
        has_state = any(op["op_name"].endswith("LSTM") for op in lite._get_ops_details())
        put, invoke, get = lite.set_tensor, lite.invoke, lite.get_tensor

        def call() -> Any:
            if has_state:  # the fused LSTM keeps its state from call to call
                lite.reset_all_variables()
            for index, x in sources:
                put(index, x)
            invoke()
            return [*map(get, results)]

        return call

    return load


def onnx_runtime(threads: int) -> Loader:
    import onnxruntime

    def load(case: Case) -> Call:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        session = onnxruntime.InferenceSession(str(case.folder / "model.onnx"), options)
        inputs = {port.name: case.input_for(port.name) for port in session.get_inputs()}
        return lambda: session.run(None, inputs)

    return load


def openvino_engine(threads: int) -> Loader:
    import openvino

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }

    def load(case: Case) -> Call:
        compiled = openvino.Core().compile_model(str(case.folder / "model.xml"), "CPU", settings)
        request = compiled.create_infer_request()
        sources = [
            (request.get_tensor(p).data, case.input_for(p.any_name)) for p in compiled.inputs
        ]
        results = [request.get_tensor(port) for port in compiled.outputs]
        infer = super(openvino.InferRequest, request).infer  # skips Python's dispatch on inputs

        def call() -> Any:
            for source, x in sources:
                source[...] = x
            infer({}, True, False)
            return [result.data.copy() for result in results]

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
