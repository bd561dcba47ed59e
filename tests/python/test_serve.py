"""`runnel serve`, through the clients that TensorFlow Serving has."""

import base64
import concurrent.futures
import gzip
import json
import shutil
import signal
import socket
import subprocess
import time

import grpc
import kubernetes_validate
import numpy as np
import pytest
import requests
import tensorflow as tf
import yaml
from serving import CHANNEL_OPTIONS, Server, predict_request, save_models, stub
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    inference_pb2,
    model_management_pb2,
    model_service_pb2_grpc,
    prediction_log_pb2,
    prediction_service_pb2_grpc,
    regression_pb2,
)

RULES = """
  rules { rule: "signature != 'serving_default' || inputs.x.shape[0] <= 8"
          messageExpression: "'at most 8 rows, not ' + string(inputs.x.shape[0])" }
  rules { rule: "inputs.all(name, inputs[name].elements != 14)" message: "unlucky" }
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return save_models(tmp_path_factory.mktemp("models"))


def config_text(name, path, more=""):
    return f'model_config_list {{ config {{ name: "{name}" base_path: "{path}" {more} }} }}'


@pytest.fixture(scope="module")
def server(build, models, tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "models.config"
    more = 'model_version_policy { all {} } version_labels { key: "old" value: 1 }'
    config.write_text(config_text("m", models, more + RULES))
    with Server(build, f"--model_config_file={config}", "--max_body_bytes=100000") as running:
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


def reload_config(server, **models):
    request = model_management_pb2.ReloadConfigRequest()
    for name, path in models.items():
        request.config.model_config_list.config.add(name=name, base_path=str(path))
    service = model_service_pb2_grpc.ModelServiceStub(server.channel)
    return service.HandleReloadConfigRequest(request, 60).status


def test_callers_replace_the_configuration_only_where_allowed(server, build, models, tmp_path):
    with pytest.raises(grpc.RpcError, match="--enable_reload_config"):
        reload_config(server, n=models)
    with Server(build, models, "--enable_reload_config") as other:
        with pytest.raises(grpc.RpcError, match="does not exist"):
            reload_config(other, n=tmp_path / "nothing")
        assert other.predict(instances=[[1, 2]]).ok
        assert reload_config(other, n=models / "1").error_code == 0
        assert other.predict("n", inputs=[[1, 2]]).json() == {"outputs": [[1, 2]]}
        assert other.predict(instances=[[1, 2]]).status_code == 404
        with pytest.raises(grpc.RpcError, match='"empty" has no version'):
            reload_config(other, empty=tmp_path)


def test_a_unix_socket_health_checks_and_tensor_content(build, models, tmp_path):
    path = tmp_path / "s"
    with socket.socket(socket.AF_UNIX) as left_over:
        left_over.bind(str(path))
    flags = f"--grpc_socket_path={path}", "--enable_serialization_as_tensor_content"
    with Server(build, models, *flags) as server:
        server.channel = grpc.insecure_channel(f"unix:{path}", CHANNEL_OPTIONS)
        reply = stub(server).Predict(predict_request(x=np.float32([[1, 2]])), 30)
        assert reply.outputs["y"].tensor_content == np.float32([2, 4]).tobytes()
        assert server.channel.unary_unary("/grpc.health.v1.Health/Check")(b"", 30) == b"\x08\x01"
    assert not path.exists()


def key_and_certificate(folder, name):
    files = folder / f"{name}.key", folder / f"{name}.crt"
    command = [
        "openssl",
        "req",
        "-x509",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
    ]
    command += ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        [*command, "-keyout", files[0], "-out", files[1]], check=True, capture_output=True
    )
    return tuple(file.read_bytes() for file in files)


def test_tls_admits_only_known_clients(build, models, tmp_path):
    own, known, unknown = (key_and_certificate(tmp_path, name) for name in ("own", "one", "two"))
    fields = {"server_key": own[0], "server_cert": own[1], "custom_ca": known[1]}
    config = [f"{name}: {json.dumps(text.decode())}" for name, text in fields.items()]
    (tmp_path / "tls").write_text("\n".join([*config, "client_verify: true"]))
    request = predict_request(x=np.ones([1 << 19, 2], "f"))
    with Server(build, models, f"--ssl_config_file={tmp_path / 'tls'}") as server:

        def call_as(*identity):
            credentials = grpc.ssl_channel_credentials(own[1], *identity)
            address = f"127.0.0.1:{server.port}"
            with grpc.secure_channel(address, credentials, CHANNEL_OPTIONS) as channel:
                reply = prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(
                    request, 60
                )
            return reply.outputs["y"].float_val

        for refused in (
            call_as,
            lambda: call_as(*unknown),
            lambda: stub(server).Predict(request, 60),
        ):
            with pytest.raises(grpc.RpcError, match="UNAVAILABLE"):
                refused()
        np.testing.assert_array_equal(call_as(*known), np.full(1 << 20, 2))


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


def test_deadlines_and_departures_free_the_replica(build, models):
    flags = "--replicas=1", "--rest_api_timeout_in_ms=2000"
    with Server(build, models, *flags) as server:
        with pytest.raises(grpc.RpcError) as caught:
            stub(server).Predict(predict_request("spin", count=2**31 - 1), timeout=0.2)
        assert caught.value.code() == grpc.StatusCode.DEADLINE_EXCEEDED
        server.wait_for(lambda: server.metric("runnel_replicas_busy") == 0)
        with server.spinning():
            pass
        server.wait_for(
            lambda: server.metric('runnel_requests_total{model_name="m",status="CANCELLED"}')
        )
        assert server.predict(signature_name="spin", inputs=2**31 - 1).status_code == 504
        assert server.predict(instances=[[1, 2]]).ok


def test_a_call_that_waits_for_the_state_holds_up_no_probe(build, models):
    with (
        Server(build, models, "--rest_api_num_threads=1", "--rest_api_timeout_in_ms=0") as server,
        concurrent.futures.ThreadPoolExecutor(1) as pool,
    ):
        for _ in range(40):  # so that calls are known to be short
            server.predict(instances=[[1, 2]])
        with server.spinning(b"spin_on_state"):
            reading = pool.submit(server.predict, signature_name="total", inputs=5)
            server.wait_for(lambda: server.metric("runnel_replicas_busy") == 2)
        assert reading.result().json() == {"outputs": 5}


def test_a_flood_does_not_crowd_out_a_quiet_caller(build, models):
    flags = "--replicas=1", "--caller_header=Caller", "--hand_size=2", "--queue_length_limit=5"
    with Server(build, models, *flags) as server, concurrent.futures.ThreadPoolExecutor(11) as pool:

        def count(caller):
            body = '{"signature_name": "count", "inputs": 1}'
            return server.post("m:predict", body, headers={"Caller": caller})

        with server.spinning():
            flood = [pool.submit(count, "flood") for _ in range(10)]
            server.wait_for(lambda: server.metric("runnel_requests_waiting") == 10)
            refused = count("flood")
            assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
            quiet = pool.submit(count, "quiet")
            server.wait_for(lambda: server.metric("runnel_requests_waiting") == 11)
        assert quiet.result().json()["outputs"] <= 3  # its place in the order of service
        assert all(call.result().ok for call in flood)


def test_a_flood_of_large_requests_leaves_room_for_others(build, models):
    flags = "--replicas=1", "--caller_header=Caller", "--max_buffered_bytes=100000"
    body = '{"inputs": [[1, 2]]}'.ljust(20000)
    with Server(build, models, *flags) as server, concurrent.futures.ThreadPoolExecutor(4) as pool:

        def post(caller):
            return server.post("m:predict", body, headers={"Caller": caller}).status_code

        calls = []
        with server.spinning():
            for caller in ("flood", "flood", "quiet"):
                calls.append(pool.submit(post, caller))
                server.wait_for(lambda: server.metric("runnel_requests_waiting") == len(calls))
                if len(calls) == 2:
                    assert post("flood") == 429
        assert [call.result() for call in calls] == [200] * 3


def test_idle_connections_and_long_headers_are_cut_off(build, models):
    with Server(build, models, "--idle_timeout_seconds=1") as server:
        assert server.request("GET", "/healthz", headers={"Token": "t" * 14000}).ok
        assert server.request("GET", "/healthz", headers={"Token": "t" * 17000}).status_code == 431
        ports = server.rest_port, server.port
        for connection in [socket.create_connection(("127.0.0.1", port), 60) for port in ports]:
            with connection:
                while connection.recv(1000):  # gRPC's settings and goodbye
                    pass


def test_batching(build, models):
    flags = "--replicas=1", "--enable_batching"
    with Server(build, models, *flags) as server, concurrent.futures.ThreadPoolExecutor(8) as pool:

        def together(signature, rows):
            with server.spinning():
                calls = [
                    pool.submit(server.predict, signature_name=signature, inputs=x) for x in rows
                ]
                server.wait_for(lambda: server.metric("runnel_requests_waiting") == len(rows))
            return [call.result().json().get("outputs") for call in calls]

        batched = 'runnel_batched_requests_total{model_name="m"}'
        assert together("pick", [[0], [2, 1], [1]]) == [[10], [30, 20], [20]]
        assert server.metric(batched) == 3
        assert together("pick", [[0], [7], [1]]) == [[10], None, [20]]
        assert together("centre", [[1, 3], [10, 30]]) == [[-1, 1], [-10, 10]]
        assert together("flip", [[1, 3], [10, 30]]) == [[3, 1], [30, 10]]
        assert server.metric(batched) == 3
        examples = tf.train.Example(), tf.train.Example()
        for x, example in enumerate(examples, 1):
            example.features.feature["x"].float_list.value.append(x)
        rows = [[{"b64": base64.b64encode(one.SerializeToString()).decode()}] for one in examples]
        assert together("regress", rows) == [[[2]], [[4]]]
        assert server.metric(batched) == 5


def swap_under_load(build, models, folder, swaps):
    """Returns the server's resident kilobytes after each swap."""
    shutil.copytree(models / "1", folder / "1")
    resident = []
    with Server(build, folder) as server, concurrent.futures.ThreadPoolExecutor(2) as pool:

        def call_until_done():
            statuses = set()
            deadline = time.monotonic() + 30 + swaps
            while len(resident) < swaps and time.monotonic() < deadline:
                statuses.add(server.predict(instances=[[1, 2]]).status_code)
            return statuses

        callers = [pool.submit(call_until_done) for _ in range(2)]
        for version in range(2, swaps + 2):
            (folder / str(version - 1)).rename(folder / str(version))
            server.process.send_signal(signal.SIGHUP)
            server.wait_for(lambda old=version - 1: server.states().get(old) == "END")
            resident.append(server.resident_kilobytes())
        assert [caller.result() for caller in callers] == [{200}, {200}]
    return resident


def test_swaps_lose_no_request(build, models, tmp_path):
    swap_under_load(build, models, tmp_path, 10)


@pytest.mark.slow
def test_a_thousand_swaps_leave_memory_flat(build, models, tmp_path):
    resident = swap_under_load(build, models, tmp_path, 1000)
    print(f"resident kB: {max(resident[50:100])} early, {max(resident[-50:])} late")
    assert max(resident[-50:]) < max(resident[50:100]) + 2048


def test_an_endless_call_holds_up_neither_swaps_nor_the_end(build, models, tmp_path):
    shutil.copytree(models / "1", tmp_path / "1")
    flags = "--rest_api_timeout_in_ms=0", "--drain_timeout_seconds=0"
    with Server(build, tmp_path, *flags) as server, server.spinning() as connection:

        def swap_to(version):
            server.process.send_signal(signal.SIGHUP)
            server.wait_for(
                lambda: server.predict(inputs=[[1, 0]]).json() == {"outputs": [[version, 0]]}
            )

        shutil.copytree(models / "2", tmp_path / "2")
        swap_to(2)
        server.wait_for(lambda: server.states()[1] == "UNLOADING")
        (tmp_path / "2").rename(tmp_path / "withdrawn")
        swap_to(1)
        server.wait_for(lambda: server.states()[2] == "END")
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert connection.recv(12) in (b"HTTP/1.1 503", b"")


def write_warmup(version, request):
    (version / "assets.extra").mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(version / "assets.extra/tf_serving_warmup_requests")) as writer:
        writer.write(
            prediction_log_pb2.PredictionLog(predict_log={"request": request}).SerializeToString()
        )


def test_a_signal_ends_an_endless_warm_up(build, models, tmp_path):
    shutil.copytree(models / "1", tmp_path / "1")
    shutil.copytree(models / "2", tmp_path / "new")
    write_warmup(tmp_path / "new", predict_request("spin", count=2**31 - 1))
    with Server(build, tmp_path) as server:
        (tmp_path / "new").rename(tmp_path / "2")
        server.wait_for(lambda: server.states().get(2) == "LOADING")


def test_a_broken_version_leaves_the_old_one_and_is_tried_again(build, models, tmp_path):
    shutil.copytree(models / "1", tmp_path / "1")
    with Server(build, tmp_path) as server:

        def fails_with(cause):
            server.process.send_signal(signal.SIGHUP)
            server.wait_for(lambda: cause in server.get("/v1/models/m/versions/2").text)
            assert server.predict(instances=[[1, 2]]).json() == {"predictions": [[1, 2]]}

        shutil.copytree(models / "2", tmp_path / "2", ignore=shutil.ignore_patterns("*.data-*"))
        fails_with("variables")
        write_warmup(tmp_path / "2", predict_request("pick", ids=[7]))
        shutil.copytree(models / "2", tmp_path / "2", dirs_exist_ok=True)
        fails_with("warm-up request 0")
        write_warmup(tmp_path / "2", predict_request("pick", ids=[1]))
        server.wait_for(lambda: server.states() == {2: "AVAILABLE", 1: "END"})
        assert server.predict(instances=[[1, 2]]).json() == {"predictions": [[2, 4]]}


def test_the_configuration_is_reloaded_unless_it_is_broken(build, models, tmp_path):
    config = tmp_path / "models.config"
    config.write_text(config_text("m", models))
    with Server(build, f"--model_config_file={config}") as server:
        config.write_text("model_config_list { confg {} }")
        server.process.send_signal(signal.SIGHUP)
        server.wait_for(lambda: "stays as it was" in server.log())
        assert server.predict(instances=[[1, 2]]).ok
        config.write_text(config_text("n", models, "model_version_policy {specific {versions: 1}}"))
        server.process.send_signal(signal.SIGHUP)
        server.wait_for(
            lambda: server.predict("n", inputs=[[1, 2]]).json() == {"outputs": [[1, 2]]}
        )
        assert server.predict(instances=[[1, 2]]).status_code == 404


def test_labels_and_paths_move_only_to_what_can_serve(build, models, tmp_path):
    config = tmp_path / "models.config"

    def configure(folder, version):
        policy = f"model_version_policy {{specific {{versions: {version}}}}}"
        label = f'version_labels {{key: "stable" value: {version}}}'
        (tmp_path / "new").write_text(config_text("m", tmp_path / folder, policy + label))
        (tmp_path / "new").replace(config)

    shutil.copytree(models / "1", tmp_path / "a/1")
    shutil.copytree(models / "2", tmp_path / "b/1")
    (tmp_path / "a/2").mkdir()
    configure("a", 1)
    with Server(build, f"--model_config_file={config}") as server:

        def factor():
            return server.predict("m/labels/stable", inputs=[[1, 0]]).json()["outputs"][0][0]

        configure("a", 2)
        server.process.send_signal(signal.SIGHUP)
        server.wait_for(lambda: server.states().get(2) == "END")
        assert factor() == 1
        configure("b", 1)
        server.process.send_signal(signal.SIGHUP)
        server.wait_for(lambda: factor() == 2 and server.states()[1] == "AVAILABLE")


def test_a_label_keeps_its_version_and_replicas_follow_the_configuration(build, models, tmp_path):
    config = tmp_path / "models.config"

    def configure(labelled, replicas):
        more = f"model_version_policy {{specific {{versions: [1, {labelled}]}}}}"
        more += f'version_labels {{key: "new" value: {labelled}}} replicas: {replicas}'
        config.write_text(config_text("m", tmp_path / "m", more))

    shutil.copytree(models, tmp_path / "m")
    (tmp_path / "m/3").mkdir()
    configure(2, 1)
    with Server(build, f"--model_config_file={config}") as server:

        def replicas():
            return server.get("/v1/models/m/versions/1").json()["model_version_status"][0][
                "replicas"
            ]

        assert replicas() == {"wanted": 1, "ready": 1}
        configure(3, 2)
        server.process.send_signal(signal.SIGHUP)
        server.wait_for(lambda: replicas() == {"wanted": 2, "ready": 2})
        with server.spinning():
            assert server.predict("m/labels/new", inputs=[[1, 0]]).json() == {"outputs": [[2, 0]]}
        shutil.copytree(models / "1", tmp_path / "m/3", dirs_exist_ok=True)
        server.wait_for(lambda: server.states() == {3: "AVAILABLE", 2: "END", 1: "AVAILABLE"})


@pytest.mark.parametrize("attempt", range(3))  # a reset would race with the reply
def test_a_drain_delivers_a_large_grpc_reply(build, models, attempt):
    with Server(build, models, "--replicas=1") as server:
        with server.spinning():
            waiting = stub(server).Predict.future(predict_request(x=np.ones([1 << 21, 2], "f")), 60)
            server.wait_for(lambda: server.metric("runnel_requests_waiting") == 1)
            server.process.terminate()
            server.wait_for(lambda: server.get("/readyz").status_code == 503)
        assert len(waiting.result().outputs["y"].float_val) == 1 << 22


def test_a_drain_finishes_open_calls(build, models):
    with (
        Server(build, models, "--replicas=1") as server,
        concurrent.futures.ThreadPoolExecutor() as pool,
    ):
        with server.spinning():
            waiting = pool.submit(server.predict, instances=[[1, 2]])
            server.wait_for(lambda: server.metric("runnel_requests_waiting") == 1)
            server.process.terminate()
            server.wait_for(lambda: server.get("/readyz").status_code == 503)
        assert waiting.result().json() == {"predictions": [[2, 4]]}
        assert server.process.wait(30) == 0
        with pytest.raises(requests.ConnectionError):
            server.get("/healthz")


def test_start_up_refuses_what_it_cannot_honour(cli, models, tmp_path):
    assert "no flag --colour" in cli("serve", models, "--colour=red", status=2).stderr
    assert "proxy" in cli("serve", models, "--use_alts_credentials", status=2).stderr
    (tmp_path / "tls").write_text('server_key: "key.pem" server_cert: "cert.pem"')
    assert "PEM" in cli("serve", models, f"--ssl_config_file={tmp_path / 'tls'}", status=1).stderr
    remote = cli(
        "serve", "--model_base_path=s3://bucket/m", "--num_load_threads=2", status=1
    ).stderr
    assert "local folder" in remote and "--num_load_threads has no effect" in remote
    for rule, cause in (
        ("inputs.x.shape[0]", "expected bool"),
        ("input.x", "unknown"),
        ("1 <", "column 4"),
    ):
        (tmp_path / "c").write_text(config_text("m", models, f'rules {{ rule: "{rule}" }}'))
        assert cause in cli("serve", f"--model_config_file={tmp_path / 'c'}", status=1).stderr


def test_the_manifests_fit_the_schema(root):
    resources = list(yaml.safe_load_all((root / "deploy/kubernetes.yaml").read_text()))
    assert [one["kind"] for one in resources] == [
        "Deployment",
        "Service",
        "HorizontalPodAutoscaler",
    ]
    for resource in resources:
        kubernetes_validate.validate(resource, kubernetes_validate.latest_version(), strict=True)


def test_the_files_of_the_image_serve_in_a_chroot(root, build, models, tmp_path):
    if subprocess.run(["chroot", "/", "true"], capture_output=True).returncode:
        pytest.skip("this user may not chroot")
    if b"san.so" in subprocess.check_output(["ldd", build / "runnel-serve"]):
        pytest.skip("sanitizers need /proc")
    subprocess.run([root / "deploy/image-files", build / "runnel-serve", tmp_path], check=True)
    shutil.copytree(models, tmp_path / "models/m")
    server = Server(build, "--model_base_path=/models/m")
    server.command[:2] = "chroot", tmp_path, "/usr/bin/tensorflow_model_server"
    with server:
        assert server.predict(instances=[[1, 2]]).json() == {"predictions": [[2, 4]]}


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


ROW_WISE = {
    "dense": lambda x: tf.nn.softmax(tf.reshape(x, [-1, 12]) @ tf.ones([12, 5]) * 0.1),
    "conv": lambda x: tf.reduce_max(tf.nn.conv1d(x, tf.ones([2, 4, 3]), 1, "SAME"), 1),
    "attention": lambda x: tf.nn.softmax(tf.matmul(x, x, transpose_b=True)) @ x,
    "moved": lambda x: tf.transpose(tf.cumsum(tf.transpose(x, [1, 0, 2]))[1:], [1, 0, 2]),
}
ROW_MIXING = {
    "softmax": lambda x: tf.nn.softmax(x, 0),
    "running": lambda x: tf.cumsum(x),
    "first": lambda x: x - x[:1],
    "count": lambda x: x * tf.cast(tf.shape(x)[0], tf.float32),
    "place": lambda x: x[:, 0, 0] + tf.cast(tf.range(tf.shape(x)[0]), tf.float32),
    "pairs": lambda x: tf.reduce_sum(tf.matmul(x[:, 0], x[:, 1], transpose_b=True), 1),
    "refolded": lambda x: tf.reshape(tf.transpose(x, [1, 0, 2]), [-1, 3, 4]),
    "rolled": lambda x: tf.roll(x, 1, 0),
    "shifted": lambda x: tf.pad(x, [[1, 0], [0, 0], [0, 0]])[:-1],
    "sorted": lambda x: tf.sort(x, 0),
    "largest": lambda x: x / tf.reduce_max(x),
}


def test_only_independent_rows_are_batched(build, tmp_path):
    spec = tf.TensorSpec([None, 3, 4])
    functions = {
        name: tf.function(f, [spec], autograph=False) for name, f in (ROW_WISE | ROW_MIXING).items()
    }
    padded = {"x": tf.io.FixedLenSequenceFeature([], tf.float32, allow_missing=True)}
    functions["padded"] = tf.function(
        lambda x: tf.io.parse_example(x, padded), [tf.TensorSpec([None], tf.string)]
    )
    tf.saved_model.save(tf.Module(), str(tmp_path), functions)
    with Server(build, tmp_path, "--enable_batching") as server:
        unbatched = {name for name in functions if f'"{name}" runs unbatched' in server.log()}
        assert unbatched == {*ROW_MIXING, "padded"}


def test_a_batch_waits_for_its_last_row(build, models, tmp_path):
    (tmp_path / "b").write_text(
        "max_batch_size { value: 3 } batch_timeout_micros { value: 20000000 }"
    )
    flags = "--enable_batching", f"--batching_parameters_file={tmp_path / 'b'}"
    with Server(build, models, *flags) as server, concurrent.futures.ThreadPoolExecutor(3) as pool:
        calls = []
        for i in range(3):
            calls.append(pool.submit(server.predict, instances=[[i, 1]]))
            if i == 0:
                server.wait_for(lambda: server.metric("runnel_replicas_busy") == 1)
        assert [call.result().json()["predictions"] for call in calls] == [
            [[2 * i, 2]] for i in range(3)
        ]
        assert server.metric('runnel_batched_requests_total{model_name="m"}') == 3


def test_a_version_may_be_a_tflite_file(build, tmp_path):
    function = tf.function(lambda x: x + 1, autograph=False).get_concrete_function(
        tf.TensorSpec([1, 2])
    )
    (tmp_path / "5").mkdir()
    (tmp_path / "5/model.tflite").write_bytes(
        tf.lite.TFLiteConverter.from_concrete_functions([function]).convert()
    )
    never = "--file_system_poll_wait_seconds=2147483647"
    with Server(build, f"--model_base_path=file://{tmp_path}", never) as server:
        assert server.predict(signature_name="serving_default", instances=[[1, 2]]).json() == {
            "predictions": [[2, 3]]
        }
        metadata = server.get("/v1/models/m/metadata").json()
        assert metadata["model_spec"]["version"] == "5"
        assert list(metadata["metadata"]["signature_def"]["signature_def"]) == ["serving_default"]
