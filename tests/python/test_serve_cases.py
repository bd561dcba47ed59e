"""Published SavedModels give their recorded outputs through each client of `runnel serve`."""

import base64
import json

import numpy as np
import pytest
import tensorflow as tf
from serving import Server, predict_request, stub
from support import assert_close, run_program, unsanitized


def case_array(path):
    if path.suffix == ".npy":
        return np.load(path)
    strings = json.loads(path.read_text())
    return np.array([base64.b64decode(one) for one in strings["b64"]], object).reshape(
        strings["shape"]
    )


def to_json(value):
    return {"b64": base64.b64encode(value).decode()}


def from_json(value):
    return base64.b64decode(value["b64"]) if isinstance(value, dict) else value.encode()


def rest_body(signature, inputs):
    lists = {
        name: np.asarray(x, getattr(x, "dtype", object)).tolist() for name, x in inputs.items()
    }
    return json.dumps({"signature_name": signature, "inputs": lists}, default=to_json).encode()


def by_requests(server, signature, inputs):
    return json.loads(server.post("m:predict", rest_body(signature, inputs)).text)["outputs"]


def by_curl(server, signature, inputs):
    url = f"http://127.0.0.1:{server.rest_port}/v1/models/m:predict"
    curl = "curl", "-sS", "--noproxy", "*", "--data-binary", "@-", url
    body = rest_body(signature, inputs).decode()
    answer = run_program(*curl, input=body, env=unsanitized()).stdout  # or curl hangs at its start
    return json.loads(answer)["outputs"]


def by_grpc(server, signature, inputs):
    outputs = stub(server).Predict(predict_request(signature, **inputs), 60).outputs
    arrays = {name: tf.make_ndarray(value) for name, value in outputs.items()}
    return arrays if len(arrays) > 1 else next(iter(arrays.values()))  # as REST has it


def compare(got, expected):
    got = np.array(got, expected.dtype)
    assert got.shape == expected.shape
    if expected.dtype.kind == "f":
        assert_close(got, expected, 2e-4)
    else:
        decoded = [from_json(x) if isinstance(x, str | dict) else x for x in got.flat]
        assert decoded == list(expected.flat)


def check_case(build, folder):
    case = json.loads((folder / "case.json").read_text())
    recorded = case.get("sequence", case)
    inputs, outputs = (
        {name: case_array(folder / path) for name, path in recorded[side].items()}
        for side in ("inputs", "outputs")
    )
    steps = range(recorded["steps"]) if "sequence" in case else [...]
    for client in (by_requests, by_curl, by_grpc):
        with Server(build, folder / case["model"]) as server:  # each with fresh state
            for step in steps:
                answer = client(server, case["signature"], {n: x[step] for n, x in inputs.items()})
                for name, expected in outputs.items():
                    compare(answer[name] if len(outputs) > 1 else answer, expected[step])


def test_a_published_estimator(build, shared):
    check_case(build, shared / "cases/full/tfx-taxi")


@pytest.mark.slow
def test_every_published_saved_model(build, shared):
    folders = [path.parents[1] for path in sorted(shared.glob("cases/*/*/model/saved_model.pb*"))]
    assert folders
    for folder in folders:
        check_case(build, folder)
