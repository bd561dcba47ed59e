"""Setting `runnel serve` up: its flags, its sockets, TLS, and the files under deploy/."""

import json
import shutil
import socket
import subprocess

import grpc
import kubernetes_validate
import numpy as np
import pytest
import yaml
from serving import CHANNEL_OPTIONS, Server, predict_request, stub
from tensorflow_serving.apis import (
    prediction_service_pb2_grpc,
)


def test_start_up_refuses_what_it_cannot_honour(cli, served, tmp_path):
    assert "no flag --colour" in cli("serve", served, "--colour=red", status=2).stderr
    assert "proxy" in cli("serve", served, "--use_alts_credentials", status=2).stderr
    (tmp_path / "tls").write_text('server_key: "key.pem" server_cert: "cert.pem"')
    assert "PEM" in cli("serve", served, f"--ssl_config_file={tmp_path / 'tls'}", status=1).stderr
    remote = cli(
        "serve", "--model_base_path=s3://bucket/m", "--num_load_threads=2", status=1
    ).stderr
    assert "local folder" in remote and "--num_load_threads has no effect" in remote


def test_a_unix_socket_health_checks_and_tensor_content(build, served, tmp_path):
    path = tmp_path / "s"
    with socket.socket(socket.AF_UNIX) as left_over:
        left_over.bind(str(path))
    flags = f"--grpc_socket_path={path}", "--enable_serialization_as_tensor_content"
    with Server(build, served, *flags) as server:
        server.channel = grpc.insecure_channel(f"unix:{path}", CHANNEL_OPTIONS)
        reply = stub(server).Predict(predict_request(x=np.float32([[1, 2]])), 30)
        assert reply.outputs["y"].tensor_content == np.float32([2, 4]).tobytes()
        assert server.channel.unary_unary("/grpc.health.v1.Health/Check")(b"", 30) == b"\x08\x01"
    assert not path.exists()


def test_idle_connections_and_long_headers_are_cut_off(build, served):
    with Server(build, served, "--idle_timeout_seconds=1") as server:
        assert server.request("GET", "/healthz", headers={"Token": "t" * 14000}).ok
        assert server.request("GET", "/healthz", headers={"Token": "t" * 17000}).status_code == 431
        ports = server.rest_port, server.port
        for connection in [socket.create_connection(("127.0.0.1", port), 60) for port in ports]:
            with connection:
                while connection.recv(1000):  # gRPC's settings and goodbye
                    pass


def key_and_certificate(folder, name):
    files = folder / f"{name}.key", folder / f"{name}.crt"
    command = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec"]
    command += ["-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        [*command, "-keyout", files[0], "-out", files[1]], check=True, capture_output=True
    )
    return tuple(file.read_bytes() for file in files)


def test_tls_admits_only_known_clients(build, served, tmp_path):
    own, known, unknown = (key_and_certificate(tmp_path, name) for name in ("own", "one", "two"))
    fields = {"server_key": own[0], "server_cert": own[1], "custom_ca": known[1]}
    config = [f"{name}: {json.dumps(text.decode())}" for name, text in fields.items()]
    (tmp_path / "tls").write_text("\n".join([*config, "client_verify: true"]))
    request = predict_request(x=np.ones([1 << 19, 2], "f"))
    with Server(build, served, f"--ssl_config_file={tmp_path / 'tls'}") as server:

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


def test_the_manifests_fit_the_schema(root):
    resources = list(yaml.safe_load_all((root / "deploy/kubernetes.yaml").read_text()))
    assert [one["kind"] for one in resources] == [
        "Deployment",
        "Service",
        "HorizontalPodAutoscaler",
    ]
    for resource in resources:
        kubernetes_validate.validate(resource, kubernetes_validate.latest_version(), strict=True)


def test_the_files_of_the_image_serve_in_a_chroot(root, build, served, tmp_path):
    if subprocess.run(["chroot", "/", "true"], capture_output=True).returncode:
        pytest.skip("this user may not chroot")
    if b"san.so" in subprocess.check_output(["ldd", build / "runnel-serve"]):
        pytest.skip("sanitizers need /proc")
    subprocess.run([root / "deploy/image-files", build / "runnel-serve", tmp_path], check=True)
    shutil.copytree(served, tmp_path / "models/m")
    server = Server(build, "--model_base_path=/models/m")
    server.command[:2] = "chroot", tmp_path, "/usr/bin/tensorflow_model_server"
    with server:
        assert server.predict(instances=[[1, 2]]).json() == {"predictions": [[2, 4]]}
