"""The calls that `runnel serve` answers, through the clients that TensorFlow Serving has."""

import base64
import concurrent.futures
import gzip
import json
import socket

import grpc
import numpy as np
import pytest
from serving import Server, predict_request, stub, write_config
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    model_service_pb2_grpc,
    regression_pb2,
)

RULES = """
  rules { rule: "signature != 'serving_default' || inputs.x.shape[0] <= 8"
          messageExpression: "'at most 8 rows, not ' + string(inputs.x.shape[0])" }
  rules { rule: "inputs.all(name, inputs[name].elements != 14)" message: "unlucky" }
"""


@pytest.fixture(scope="module")
def server(build, served, tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "models.config"
    more = 'model_version_policy { all {} } version_labels { key: "old" value: 1 }'
    flag = write_config(config, "m", served, more + RULES)
    with Server(build, flag, "--max_body_bytes=100000") as running:
        yield running


def test_rows_columns_versions_and_labels(server):
    assert server.predict(instances=[[1, 2.5]]).json() == {"predictions": [[2, 5]]}
    assert server.predict(inputs={"x": [[1, 2]], "other": [{}]}).json() == {"outputs": [[2, 4]]}
    for route in ("m/versions/1", "%6d/labels/old"):
        assert server.predict(route, instances=[{"x": [1, 2]}]).json() == {"predictions": [[1, 2]]}


def test_floats_read_back_exactly(server):
    random = np.random.default_rng(0)
    values = (random.normal(size=16) * 10.0 ** random.integers(-30, 30, 16)).astype("f")
    values[:4] = np.nan, -np.inf, 0.1, 12345.678
    reply = server.predict("m/versions/1", inputs=values.reshape(8, 2).tolist())
    np.testing.assert_array_equal(np.float32(json.loads(reply.text)["outputs"]).ravel(), values)
    assert "0.1," in reply.text


def test_strings_and_gzip(server):
    rows = ['é"\n', {"b64": base64.b64encode(b"\xff").decode()}]
    body = json.dumps({"instances": rows, "signature_name": "text"}).encode()
    reply = server.post("m:predict", gzip.compress(body), headers={"Content-Encoding": "gzip"})
    assert reply.json()["predictions"] == [
        {"copy_bytes": {"b64": "w6kiCg=="}, "size": 4},
        {"copy_bytes": {"b64": "/w=="}, "size": 1},
    ]


@pytest.mark.parametrize(
    "route, body, status, cause",
    [
        ("none:predict", "{}", 404, "Latest(none)"),
        ("m/versions/9:predict", "{}", 404, "Specific(m, 9)"),
        ("m/labels/new:predict", "{}", 400, "label: new"),
        ("m:guess", "{}", 400, "Malformed request"),
        ("m:predict", "", 400, "expected '{'"),
        ("m:predict", "{}", 400, "Missing 'inputs' or 'instances'"),
        ("m:predict", '{"inputs": [[1, 2]], "instances": [[1, 2]]}', 400, "only one"),
        ("m:predict", '{"inputs": [[1, 2], [3]]}', 400, "differ in length"),
        ("m:predict", '{"inputs": [[1, 2], 3]}', 400, "differ in depth"),
        ("m:predict", '{"inputs": [[1, 2, 3]]}', 400, "wants float32[?,2]"),
        ("m:predict", '{"inputs": [["a", 2]]}', 400, 'expected a number for "x"'),
        ("m:predict", '{"inputs": [[1, 2]', 400, "expected ','"),
        ("m:predict", '{"inputs": ' + "[" * 999, 400, "axes"),
        ("m:predict", '{"other": ' + "[" * 999, 400, "nest"),
        ("m:predict", '{"signature_name": "no", "inputs": 1}', 400, '"no"'),
        ("m:predict", '{"signature_name": "spin", "inputs": 1.5}', 400, "expected an integer"),
        ("m:predict", '{"signature_name": "spin", "inputs": 2147483648}', 400, "fit int32"),
        ("m:predict", json.dumps({"inputs": [[1, 2]] * 9}), 400, "at most 8 rows, not 9"),
        ("m:predict", json.dumps({"inputs": [[1, 2]] * 7}), 400, "unlucky"),
        ("m:classify", '{"examples": [{"x": 1.0}]}', 400, "not one to classify"),
        ("m:regress", '{"signature_name": "regress", "examples": [{"x": 1}]}', 400, "row 0"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_requests_name_their_cause(server, route, body, status, cause):
    reply = server.post(route, body)
    assert reply.status_code == status
    assert cause in reply.json()["error"]


def test_size_limits(server):
    zipped = server.post(
        "m:predict", gzip.compress(b" " * 10**6), headers={"Content-Encoding": "gzip"}
    )
    assert zipped.status_code == 413
    with socket.create_connection(("127.0.0.1", server.rest_port)) as connection:
        connection.sendall(
            b"POST /v1/models/m:predict HTTP/1.1\r\nHost: x\r\nContent-Length: 100001\r\n\r\n"
        )
        assert b" 413 " in connection.recv(1000)
    with pytest.raises(grpc.RpcError, match="larger than the limit"):
        stub(server).Predict(predict_request(x=np.zeros([20000, 2], "f")), timeout=30)


def test_classify_and_regress(server):
    body = {"signature_name": "classify", "context": {"x": 0.25}, "examples": [{}, {"x": 1.0}]}
    assert server.post("m:classify", json.dumps(body)).json() == {
        "results": [[["a", 0.25], ["b", 0.75]], [["a", 1], ["b", 0]]]
    }
    body["signature_name"] = "regress"
    assert server.post("m:regress", json.dumps(body)).json() == {"results": [0.5, 2]}
    calls = classification_pb2.ClassificationRequest(), regression_pb2.RegressionRequest()
    for call, signature in zip(calls, ("classify", "regress"), strict=True):
        call.model_spec.name = "m"
        call.model_spec.signature_name = signature
        call.input.example_list.examples.add().features.feature["x"].float_list.value.append(0.25)
    classes = stub(server).Classify(calls[0], timeout=30).result.classifications[0].classes
    assert [(one.label, one.score) for one in classes] == [("a", 0.25), ("b", 0.75)]
    assert stub(server).Regress(calls[1], timeout=30).result.regressions[0].value == 0.5


def test_multi_inference(server):
    request = inference_pb2.MultiInferenceRequest()
    request.input.example_list.examples.add().features.feature["x"].float_list.value.append(0.25)

    def add_task(signature, method):
        spec = {"name": "m", "signature_name": signature}
        request.tasks.add(model_spec=spec, method_name=f"tensorflow/serving/{method}")

    add_task("regress", "regress")
    add_task("classify", "classify")
    first, second = stub(server).MultiInference(request, 30).results
    assert first.regression_result.regressions[0].value == 0.5
    assert second.classification_result.classifications[0].classes[1].score == 0.75
    assert (second.model_spec.signature_name, second.model_spec.version.value) == ("classify", 2)
    add_task("pick", "regress")
    with pytest.raises(grpc.RpcError, match="not one to regress"):
        stub(server).MultiInference(request, 30)


def test_grpc_predict(server):
    request = predict_request(x=np.float32([[1, 2]]))
    reply = stub(server).Predict(request, timeout=30, compression=grpc.Compression.Gzip)
    assert reply.outputs["y"].float_val == [2, 4]
    assert reply.model_spec.version.value == 2
    request = predict_request("text", words=[b"w" * 90000])
    request.output_filter.append("copy_bytes")
    outputs = stub(server).Predict(request, timeout=30).outputs
    assert {name: value.string_val for name, value in outputs.items()} == {
        "copy_bytes": [b"w" * 90000]
    }
    with pytest.raises(grpc.RpcError, match="wants float32") as caught:
        stub(server).Predict(predict_request(x=np.int32([[1, 2]])), timeout=30)
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_status_metadata_and_metrics(server):
    status = server.get("/v1/models/m").json()["model_version_status"]
    assert [(one["version"], one["state"]) for one in status] == [
        ("2", "AVAILABLE"),
        ("1", "AVAILABLE"),
    ]
    assert status[0]["replicas"] == {"wanted": 2, "ready": 2}
    request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "m"})
    reply = model_service_pb2_grpc.ModelServiceStub(server.channel).GetModelStatus(request, 30)
    assert [(one.version, one.state) for one in reply.model_version_status] == [(2, 30), (1, 30)]

    metadata = server.get("/v1/models/m/metadata").json()["metadata"]
    x = metadata["signature_def"]["signature_def"]["serving_default"]["inputs"]["x"]
    assert [dim["size"] for dim in x["tensor_shape"]["dim"]] == ["-1", "2"]
    request = get_model_metadata_pb2.GetModelMetadataRequest(
        model_spec={"name": "m"}, metadata_field=["signature_def"]
    )
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert stub(server).GetModelMetadata(request, 30).metadata["signature_def"].Unpack(signatures)
    assert signatures.signature_def["serving_default"].inputs["x"].name == x["name"]

    server.predict(instances=[[1, 2]])
    assert server.metric('runnel_requests_total{model_name="m",status="OK"}') > 0
    assert server.get("/healthz").ok and server.get("/readyz").ok


def test_replicas_share_one_state(server):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda _: server.predict(signature_name="count", inputs=1), range(40))
        assert sorted(reply.json()["outputs"] for reply in replies) == list(range(1, 41))


def test_mutated_requests_get_answers(server):
    random = np.random.default_rng(0)

    def mutations(body):
        for _ in range(150):
            changed = bytearray(body)
            at = random.integers(len(body))
            changed[at : at + random.integers(3)] = bytes(
                random.choice(list(body), random.integers(3)).tolist()
            )
            yield bytes(changed)

    text = b'{"signature_name": "text", "instances": [{"words": "\\u00e9"}, {"b64": "AA=="}]}'
    for body in (b'{"inputs": {"x": [[-1.25e3, 0.123456789012]], "y": [null, true]}}', text):
        assert {server.post("m:predict", one).status_code for one in mutations(body)} == {200, 400}
    predict = server.channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
    body = predict_request(x=np.float32([[1, 2]])).SerializeToString()
    codes = {predict.future(one, timeout=30).code().name for one in mutations(body)}
    assert (
        {"OK", "INVALID_ARGUMENT"}
        <= codes
        <= {"OK", "INVALID_ARGUMENT", "NOT_FOUND", "UNIMPLEMENTED"}
    )
