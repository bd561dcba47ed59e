"""A server on 127.0.0.1 for a test's own use, and a model to serve."""

import contextlib
import json
import pathlib
import signal
import socket
import subprocess
import tempfile
import time

import grpc
import requests
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

CHANNEL_OPTIONS = ("grpc.enable_http_proxy", 0), ("grpc.max_receive_message_length", -1)


class Model(tf.Module):
    def __init__(self, factor):
        self.factor = tf.Variable(float(factor))
        self.total = tf.Variable(0)

    def signatures(self):
        def traced(function, shape, dtype=tf.float32):
            return tf.function(function, autograph=False).get_concrete_function(
                tf.TensorSpec(shape, dtype)
            )

        def feature(inputs):
            return tf.io.parse_example(inputs, {"x": tf.io.FixedLenFeature([1], tf.float32)})["x"]

        def classify(inputs):
            x = feature(inputs)
            return {
                "classes": tf.tile([["a", "b"]], tf.shape(x)),
                "scores": tf.concat([x, 1 - x], 1),
            }

        def spin(count):
            return tf.while_loop(
                lambda i, x: i < count, lambda i, x: (i + 1, tf.sin(x + 1)), (0, tf.range(999.0))
            )[1][0]

        def text(words):
            return {"copy_bytes": words, "size": tf.strings.length(words)}

        return {
            "serving_default": traced(lambda x: {"y": x * self.factor}, [None, 2]),
            "classify": traced(classify, [None], tf.string),
            "regress": traced(lambda inputs: {"outputs": feature(inputs) * 2}, [None], tf.string),
            "text": traced(text, [None], tf.string),
            "spin": traced(spin, [], tf.int32),
            "spin_on_state": traced(
                lambda count: spin(count + 0 * self.total.assign_add(0)), [], tf.int32
            ),
            "total": traced(lambda more: self.total + more, [], tf.int32),
            "count": traced(lambda step: self.total.assign_add(step), [], tf.int32),
            "pick": traced(lambda ids: tf.gather([10.0, 20.0, 30.0], ids), [None], tf.int32),
            "centre": traced(lambda x: x - tf.reduce_mean(x), [None]),
            "flip": traced(lambda x: x[::-1], [None]),
        }


def save_models(folder):
    """Version n multiplies by n."""
    for version in (1, 2):
        model = Model(version)
        tf.saved_model.save(model, str(folder / str(version)), model.signatures())
    return folder


def write_config(file, name, path, more=""):
    """Whole or not at all, since a server may be reading it. Gives the flag that names it."""
    entry = f'name: "{name}" base_path: "{path}" {more}'
    file.with_suffix(".new").write_text(f"model_config_list {{ config {{ {entry} }} }}")
    file.with_suffix(".new").replace(file)
    return f"--model_config_file={file}"


def free_ports():
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        return one.getsockname()[1], two.getsockname()[1]


class Server:
    """Serves as "m". Leaving the block checks that the server ends cleanly."""

    def __init__(self, build, *flags):
        self.rest_port, self.port = free_ports()
        ports = f"--rest_api_port={self.rest_port}", f"--port={self.port}"
        self.command = [build / "runnel", "serve", "--model_name=m", "--replicas=2", *ports, *flags]
        self.channel = grpc.insecure_channel(f"127.0.0.1:{self.port}", CHANNEL_OPTIONS)

    def __enter__(self):
        self.errors = tempfile.NamedTemporaryFile()
        self.process = subprocess.Popen(self.command, stderr=self.errors)
        try:
            self.wait_for(lambda: "gRPC on" in self.log())
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *fault):
        self.channel.close()
        self.process.terminate()
        try:
            assert self.process.wait(60) == 0, self.log()
        finally:
            self.process.kill()
            self.errors.close()

    def log(self):
        return pathlib.Path(self.errors.name).read_text()

    def poll(self):
        """Has it read the configuration and the folders now."""
        self.process.send_signal(signal.SIGHUP)

    def wait_for(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline and self.process.poll() is None, self.log()
            time.sleep(0.01)

    def request(self, method, path, **options):
        with requests.Session() as session:
            session.trust_env = False  # no proxy
            return session.request(
                method, f"http://127.0.0.1:{self.rest_port}{path}", timeout=60, **options
            )

    def get(self, path):
        return self.request("GET", path)

    def post(self, route, body, **options):
        return self.request("POST", f"/v1/models/{route}", data=body, **options)

    def predict(self, route="m", **body):
        return self.post(f"{route}:predict", json.dumps(body))

    def metric(self, name):
        lines = self.get("/monitoring/prometheus/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name + " "))

    def states(self):
        versions = self.get("/v1/models/m").json()["model_version_status"]
        return {int(one["version"]): one["state"] for one in versions}

    def resident_kilobytes(self):
        status = pathlib.Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0])

    @contextlib.contextmanager
    def spinning(self, signature=b"spin"):
        """Keeps a replica busy, by a call whose caller leaves with the block."""
        body = b'{"signature_name": "%s", "inputs": 2147483647}' % signature
        head = b"POST /v1/models/m:predict HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n"
        with socket.create_connection(("127.0.0.1", self.rest_port)) as connection:
            connection.sendall(head % len(body) + body)
            self.wait_for(lambda: self.metric("runnel_replicas_busy") == 1)
            yield connection


def predict_request(signature="", **inputs):
    request = predict_pb2.PredictRequest()
    request.model_spec.name = "m"
    request.model_spec.signature_name = signature
    for name, value in inputs.items():
        request.inputs[name].CopyFrom(tf.make_tensor_proto(value))
    return request


def stub(server):
    return prediction_service_pb2_grpc.PredictionServiceStub(server.channel)
