"""Record TensorFlow's outputs for a model, so that `runnel verify --expect` can replay them.

Only this module needs TensorFlow.
"""

import argparse
import base64
import importlib
import json
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from runnel._arrays import Array, TensorInfo, convert
from runnel._origin import SAVED_MODEL_FILES
from runnel._runnel import Error

Tensors = dict[str, Array]
# The inputs of a model in TensorFlow, and a function that runs it.
Oracle = tuple[dict[str, TensorInfo], Callable[[Tensors], Mapping[str, Any]]]


def _tensorflow() -> Any:
    try:
        return importlib.import_module("tensorflow")
    except ImportError:
        raise Error("recording needs TensorFlow: pip install tensorflow-cpu") from None


def _infos(dtypes: Mapping[str, Any]) -> dict[str, TensorInfo]:
    return {name: TensorInfo(name, np.dtype(dtype), None) for name, dtype in dtypes.items()}


def _choose_signature(keys: Iterable[str], wanted: str | None) -> str:
    keys = sorted(key for key in keys if not key.startswith("__"))
    key = wanted or (keys[0] if len(keys) == 1 else "serving_default")
    if key not in keys:
        raise Error(f'there is no signature "{key}"; the model has {", ".join(keys) or "none"}')
    return key


def _find_model(path: Path) -> Path:
    """A SavedModel's folder, of the highest version where there are several; or a model file."""
    if not path.exists():
        raise Error(f"{path}: there is no such file or folder")
    if path.is_file():
        return path.parent if path.name in SAVED_MODEL_FILES else path
    versions = [entry for entry in path.iterdir() if entry.name.isdecimal()]
    for folder in path, *sorted(versions, key=lambda entry: -int(entry.name)):
        if any((folder / name).is_file() for name in SAVED_MODEL_FILES):
            return folder
    raise Error(f"{path}: the folder has no saved_model.pb, nor numbered versions with one")


def _open_session(model: Path, case: dict[str, Any]) -> Oracle:
    """Tensors by name, which only a Session can feed and fetch."""
    tf = _tensorflow().compat.v1
    session = tf.Session(graph=tf.Graph())
    with session.graph.as_default():
        if model.is_dir():
            tf.saved_model.load(session, case["tags"] or ["serve"], str(model))
        else:
            graph = tf.GraphDef()
            if model.suffix == ".pbtxt":
                text_format = importlib.import_module("google.protobuf.text_format")
                text_format.Parse(model.read_text(), graph)
            else:
                graph.ParseFromString(model.read_bytes())
            tf.import_graph_def(graph, name="")
    operations = session.graph.get_operations()
    used = {tensor.op for op in operations for tensor in op.inputs}
    feeds = case["feed"] or [op.outputs[0].name for op in operations if op.type == "Placeholder"]
    ends = [op for op in operations if op not in used and op.outputs and op.type != "Const"]
    fetches = case["fetch"] or [op.outputs[0].name for op in ends]

    def tensor(name: str) -> Any:
        return session.graph.get_tensor_by_name(name if ":" in name else f"{name}:0")

    def run(inputs: Tensors) -> Any:
        given = {tensor(name): value for name, value in inputs.items()}
        return session.run({name: tensor(name) for name in fetches}, given)

    return _infos({name: tensor(name).dtype.as_numpy_dtype for name in feeds}), run


def _open_saved_model(model: Path, case: dict[str, Any]) -> Oracle:
    tf = _tensorflow()
    loaded = tf.saved_model.load(str(model), case["tags"] or None)
    key = case["signature"] = _choose_signature(loaded.signatures, case["signature"])
    specs = loaded.signatures[key].structured_input_signature[1]

    def run(inputs: Tensors) -> Any:
        return loaded.signatures[key](**{name: tf.constant(x) for name, x in inputs.items()})

    return _infos({name: spec.dtype.as_numpy_dtype for name, spec in specs.items()}), run


def _open_tflite(model: Path, case: dict[str, Any]) -> Oracle:
    lite = _tensorflow().lite
    interpreter = lite.Interpreter(
        str(model), experimental_op_resolver_type=lite.experimental.OpResolverType.BUILTIN_REF
    )

    def dtypes(details: Mapping[str, Any]) -> dict[str, Any]:
        return {n: object if d["dtype"] is np.bytes_ else d["dtype"] for n, d in details.items()}

    if interpreter.get_signature_list():
        case["signature"] = _choose_signature(interpreter.get_signature_list(), case["signature"])
        runner = interpreter.get_signature_runner(case["signature"])
        return _infos(dtypes(runner.get_input_details())), lambda inputs: runner(**inputs)
    details = {detail["name"]: detail for detail in interpreter.get_input_details()}
    interpreter.allocate_tensors()

    def run(inputs: Tensors) -> Any:
        for name, x in inputs.items():
            interpreter.set_tensor(details[name]["index"], x)
        interpreter.invoke()
        outputs = interpreter.get_output_details()
        return {detail["name"]: interpreter.get_tensor(detail["index"]) for detail in outputs}

    return _infos(dtypes(details)), run


def _save_tensors(folder: Path, prefix: str, tensors: Mapping[str, Any]) -> dict[str, str]:
    files = {}
    for number, (name, value) in enumerate(sorted(tensors.items())):
        array = np.asarray(value, object if isinstance(value, bytes) else None)
        if array.dtype.kind in "OS":
            files[name] = f"{prefix}{number}.json"
            encoded = [base64.b64encode(item).decode() for item in array.ravel()]
            (folder / files[name]).write_text(json.dumps({"shape": array.shape, "b64": encoded}))
        else:
            files[name] = f"{prefix}{number}.npy"
            np.save(folder / files[name], array)
    return files


def _convert_call(call: Mapping[str, Any], infos: Mapping[str, TensorInfo]) -> Tensors:
    if list(call) == [""] and len(infos) == 1:
        call = dict.fromkeys(infos, call[""])
    if call.keys() != infos.keys():
        raise Error(f"the model's inputs are {sorted(infos)}, but a call gives {sorted(call)}")
    return {name: convert(call[name], info) for name, info in infos.items()}


def record(
    model: str | Path,
    folder: str | Path,
    calls: Iterable[Mapping[str, Any]],
    signature: str | None = None,
    tags: Sequence[str] = (),
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
) -> None:
    """Run the calls in order in TensorFlow, and save their inputs and outputs in a new folder."""
    model, folder = _find_model(Path(model)), Path(folder)
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise Error(f"{folder} is in the way; remove it, or name another folder")
    case: dict[str, Any] = {"signature": signature, "tags": tags, "feed": inputs, "fetch": outputs}
    if model.suffix == ".tflite":
        infos, run = _open_tflite(model, case)
    elif model.is_dir() and not outputs:
        infos, run = _open_saved_model(model, case)
    else:
        infos, run = _open_session(model, case)

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        staged = Path(temporary, "record")
        staged.mkdir()
        saved = []
        for number, call in enumerate(calls):
            given = _convert_call(call, infos)
            saved.append(
                {
                    "inputs": _save_tensors(staged, f"call{number}-input", given),
                    "outputs": _save_tensors(staged, f"call{number}-output", run(given)),
                }
            )
        if not saved:
            raise Error("there are no calls to record")
        summary = {"signature": case["signature"], "tensorflow": _tensorflow().__version__}
        (staged / "case.json").write_text(json.dumps(summary | {"calls": saved}, indent=1) + "\n")
        staged.replace(folder)


def _read_inputs(argument: str) -> dict[str, Any]:
    name, _, file = ("", "", argument) if Path(argument).exists() else argument.rpartition("=")
    if file.lower().endswith(".json"):
        content = json.loads(Path(file).read_text(encoding="utf-8-sig"))
    else:
        content = np.load(file)
    return dict(content) if isinstance(content, Mapping) and not name else {name: content}


def _read_calls(arguments: Iterable[str]) -> list[dict[str, Any]]:
    calls: list[dict[str, Any]] = [{}]
    for argument in arguments:
        tensors = _read_inputs(argument)
        if tensors.keys() & calls[-1].keys():
            calls.append({})
        calls[-1] |= tensors
    return calls


def main() -> None:
    parser = argparse.ArgumentParser("python -m runnel.record", description=__doc__)
    parser.add_argument("model", help="a SavedModel, GraphDef or .tflite file")
    parser.add_argument("-o", "--output", required=True, metavar="DIR", help="a new folder")
    parser.add_argument(
        "-i",
        "--input",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help=".npy, .npz or JSON; giving an input again starts the next call",
    )
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="all calls, N times")
    parser.add_argument("--signature", metavar="KEY")
    parser.add_argument("--tags", type=lambda text: text.split(","), default=[], metavar="A,B")
    parser.add_argument("--feed", action="append", default=[], metavar="TENSOR")
    parser.add_argument("--fetch", action="append", default=[], metavar="TENSOR")
    given = parser.parse_args()
    try:
        calls = _read_calls(given.input) * given.repeat
        record(
            given.model, given.output, calls, given.signature, given.tags, given.feed, given.fetch
        )
    except Exception as error:  # TensorFlow's errors share no narrower base class
        sys.exit(f"runnel.record: {error}")


if __name__ == "__main__":
    main()
