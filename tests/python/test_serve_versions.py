"""How `runnel serve` follows its folders and its configuration."""

import concurrent.futures
import shutil
import threading

import grpc
import pytest
import tensorflow as tf
from serving import Server, predict_request, write_config
from tensorflow_serving.apis import (
    model_management_pb2,
    model_service_pb2_grpc,
    prediction_log_pb2,
)


def swap_under_load(build, served, folder, swaps):
    """The statuses that each caller saw, and the resident kilobytes after each swap."""
    shutil.copytree(served / "1", folder / "1")
    resident, done = [], threading.Event()
    with Server(build, folder) as server, concurrent.futures.ThreadPoolExecutor(2) as pool:

        def call_until_done():
            statuses = set()
            while not done.is_set():
                statuses.add(server.predict(instances=[[1, 2]]).status_code)
            return statuses

        callers = [pool.submit(call_until_done) for _ in range(2)]
        try:
            for version in range(2, swaps + 2):
                (folder / str(version - 1)).rename(folder / str(version))
                server.poll()
                server.wait_for(lambda old=version - 1: server.states().get(old) == "END")
                resident.append(server.resident_kilobytes())
        finally:
            done.set()
    return [caller.result() for caller in callers], resident


def test_swaps_lose_no_request(build, served, tmp_path):
    statuses, _ = swap_under_load(build, served, tmp_path, 10)
    assert statuses == [{200}, {200}]


@pytest.mark.slow
def test_a_thousand_swaps_leave_memory_flat(build, served, tmp_path):
    statuses, resident = swap_under_load(build, served, tmp_path, 1000)
    assert statuses == [{200}, {200}]
    print(f"resident kB: {max(resident[50:100])} early, {max(resident[-50:])} late")
    assert max(resident[-50:]) < max(resident[50:100]) + 2048


def test_an_endless_call_holds_up_neither_swaps_nor_the_end(build, served, tmp_path):
    shutil.copytree(served / "1", tmp_path / "1")
    flags = "--rest_api_timeout_in_ms=0", "--drain_timeout_seconds=0"
    with Server(build, tmp_path, *flags) as server, server.spinning() as connection:

        def swap_to(version):
            server.poll()
            server.wait_for(
                lambda: server.predict(inputs=[[1, 0]]).json() == {"outputs": [[version, 0]]}
            )

        shutil.copytree(served / "2", tmp_path / "2")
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


def test_a_signal_ends_an_endless_warm_up(build, served, tmp_path):
    shutil.copytree(served / "1", tmp_path / "1")
    shutil.copytree(served / "2", tmp_path / "new")
    write_warmup(tmp_path / "new", predict_request("spin", count=2**31 - 1))
    with Server(build, tmp_path) as server:
        (tmp_path / "new").rename(tmp_path / "2")
        server.wait_for(lambda: server.states().get(2) == "LOADING")
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert "version 2 did not load" in server.log()


def test_a_broken_version_leaves_the_old_one_and_is_tried_again(build, served, tmp_path):
    shutil.copytree(served / "1", tmp_path / "1")
    with Server(build, tmp_path) as server:

        def fails_with(cause):
            server.poll()
            server.wait_for(lambda: cause in server.get("/v1/models/m/versions/2").text)
            assert server.predict(instances=[[1, 2]]).json() == {"predictions": [[1, 2]]}

        shutil.copytree(served / "2", tmp_path / "2", ignore=shutil.ignore_patterns("*.data-*"))
        fails_with("variables")
        write_warmup(tmp_path / "2", predict_request("pick", ids=[7]))
        shutil.copytree(served / "2", tmp_path / "2", dirs_exist_ok=True)
        fails_with("warm-up request 0")
        write_warmup(tmp_path / "2", predict_request("pick", ids=[1]))
        server.wait_for(lambda: server.states() == {2: "AVAILABLE", 1: "END"})
        assert server.predict(instances=[[1, 2]]).json() == {"predictions": [[2, 4]]}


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


def test_the_configuration_is_reloaded_unless_it_is_broken(build, served, tmp_path):
    config = tmp_path / "models.config"
    write_config(config, "m", served)
    with Server(build, f"--model_config_file={config}") as server:
        config.write_text("model_config_list { confg {} }")
        server.poll()
        server.wait_for(lambda: "stays as it was" in server.log())
        assert server.predict(instances=[[1, 2]]).ok
        write_config(config, "n", served, "model_version_policy {specific {versions: 1}}")
        server.poll()
        server.wait_for(
            lambda: server.predict("n", inputs=[[1, 2]]).json() == {"outputs": [[1, 2]]}
        )
        assert server.predict(instances=[[1, 2]]).status_code == 404


def reload_config(server, **paths):
    request = model_management_pb2.ReloadConfigRequest()
    for name, path in paths.items():
        request.config.model_config_list.config.add(name=name, base_path=str(path))
    service = model_service_pb2_grpc.ModelServiceStub(server.channel)
    return service.HandleReloadConfigRequest(request, 60).status


def test_callers_replace_the_configuration_only_where_allowed(build, served, tmp_path):
    with (
        Server(build, served) as server,
        pytest.raises(grpc.RpcError, match="--enable_reload_config"),
    ):
        reload_config(server, n=served)
    with Server(build, served, "--enable_reload_config") as other:
        with pytest.raises(grpc.RpcError, match="does not exist"):
            reload_config(other, n=tmp_path / "nothing")
        assert other.predict(instances=[[1, 2]]).ok
        assert reload_config(other, n=served / "1").error_code == 0
        assert other.predict("n", inputs=[[1, 2]]).json() == {"outputs": [[1, 2]]}
        assert other.predict(instances=[[1, 2]]).status_code == 404
        with pytest.raises(grpc.RpcError, match='"empty" has no version'):
            reload_config(other, empty=tmp_path)


def test_labels_and_paths_move_only_to_what_can_serve(build, served, tmp_path):
    config = tmp_path / "models.config"

    def configure(folder, version):
        policy = f"model_version_policy {{specific {{versions: {version}}}}}"
        label = f'version_labels {{key: "stable" value: {version}}}'
        write_config(config, "m", tmp_path / folder, policy + label)

    shutil.copytree(served / "1", tmp_path / "a/1")
    shutil.copytree(served / "2", tmp_path / "b/1")
    (tmp_path / "a/2").mkdir()
    configure("a", 1)
    with Server(build, f"--model_config_file={config}") as server:

        def factor():
            return server.predict("m/labels/stable", inputs=[[1, 0]]).json()["outputs"][0][0]

        configure("a", 2)
        server.poll()
        server.wait_for(lambda: server.states().get(2) == "END")
        assert factor() == 1
        configure("b", 1)
        server.poll()
        server.wait_for(lambda: factor() == 2 and server.states()[1] == "AVAILABLE")


def test_a_label_keeps_its_version_and_replicas_follow_the_configuration(build, served, tmp_path):
    config = tmp_path / "models.config"

    def configure(labelled, replicas):
        more = f"model_version_policy {{specific {{versions: [1, {labelled}]}}}}"
        more += f'version_labels {{key: "new" value: {labelled}}} replicas: {replicas}'
        write_config(config, "m", tmp_path / "m", more)

    shutil.copytree(served, tmp_path / "m")
    (tmp_path / "m/3").mkdir()
    configure(2, 1)
    with Server(build, f"--model_config_file={config}") as server:

        def replicas():
            (status,) = server.get("/v1/models/m/versions/1").json()["model_version_status"]
            return status["replicas"]

        assert replicas() == {"wanted": 1, "ready": 1}
        configure(3, 2)
        server.poll()
        server.wait_for(lambda: replicas() == {"wanted": 2, "ready": 2})
        with server.spinning():
            assert server.predict("m/labels/new", inputs=[[1, 0]]).json() == {"outputs": [[2, 0]]}
        shutil.copytree(served / "1", tmp_path / "m/3", dirs_exist_ok=True)
        server.wait_for(lambda: server.states() == {3: "AVAILABLE", 2: "END", 1: "AVAILABLE"})
