"""Seeds for the targets whose inputs are not models."""

import gzip
import io
import json
import struct

import numpy as np
import tensorflow as tf
from differential import picture_files
from differential.drawing import Draw

MANY = {"b": [True], "h": [0.5], "i": [[1, -2]], "s": [{"b64": "/wA="}], "u": [255]}
EXAMPLES = {
    "signature_name": "examples",
    "context": {"c": "é\n"},
    "examples": [{"a": [1.5, 2e3], "b": 3, "c": {"b64": "AA=="}}, {}],
}
RULES = [
    "signature != 'many' || inputs.i.shape[0] * 2 - 1 <= 8 % 3 / 1",
    "inputs.all(name, inputs[name].elements != 14 && !(name in ['a', \"b\\n\"]))",
    "inputs.i.shape.exists(n, n > -1) ? inputs.s.dtype == 'string' : size(inputs) in [1, 5]",
    "'rows: ' + string(inputs['u'].shape.size()) + string(9223372036854775807)",
]
TABLES = [
    'a,b\r\n1,"x ""y""\n"\r\n\r\n-2.5e3,true,,\n',
    "\ufeffsep=;\ntitle\n1,5;1.234,5; NaN ;=1\n",
    "1\t0x10\tinf\n18446744073709551615|-0\r",
]


def field(number, *parts):
    """A protobuf field of bytes, under 16 KB."""
    data = b"".join(parts)
    return bytes([number << 3 | 2, len(data) & 127 | 128, len(data) >> 7]) + data


def frame(kind, flags, stream, payload):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def grpc_call(method, message, stream=1, zipped=False):
    headers = {":method": "POST", ":scheme": "http", ":authority": "a"}
    headers |= {":path": f"/tensorflow.serving.{method}", "grpc-timeout": "9H"}
    block = b"".join(
        b"\0" + b"".join(bytes([len(text)]) + text.encode() for text in pair)
        for pair in headers.items()
    )
    message = gzip.compress(message, mtime=0) if zipped else message
    data = struct.pack(">BI", zipped, len(message)) + message
    return frame(1, 4, stream, block) + frame(0, 1, stream, data)


def example():
    message = tf.train.Example()
    message.features.feature["a"].bytes_list.value.extend([b"x", b"yz"])
    message.features.feature["b"].int64_list.value.extend([-1, 2])
    message.features.feature["c"].float_list.value.extend([0.5])
    return message.SerializeToString()


def grpc_calls():
    def spec(signature):
        return field(1, field(1, b"m"), field(2, b"\x08\x01"), field(3, signature))

    def feed(name, value, dtype):
        tensor = tf.make_tensor_proto(value, dtype).SerializeToString()
        return field(2, field(1, name.encode()), field(2, tensor))

    dtypes = [tf.bool, tf.float16, tf.int64, tf.string, tf.uint8]
    feeds = b"".join(map(feed, MANY, (MANY | {"s": [b"a", b""]}).values(), dtypes))
    one = field(1, field(1, b"m")) + feed("x", [[1.0, 2.0]], tf.float32) + field(3, b"y")
    predict = "PredictionService/Predict"
    yield grpc_call(predict, one) + grpc_call(predict, one, 3) + frame(3, 0, 3, bytes(4))
    yield grpc_call(predict, one, zipped=True)
    yield grpc_call(predict, spec(b"many") + feeds)
    for kind, method in enumerate(["Classify", "Regress"], 1):
        examples = field(2, field(kind, field(1, example()), field(2, example())))
        yield grpc_call(f"PredictionService/{method}", spec(b"examples") + examples)
    yield grpc_call("PredictionService/GetModelMetadata", spec(b"") + field(2, b"signature_def"))
    yield grpc_call("ModelService/GetModelStatus", spec(b""))


def json_requests():
    """Each begins with its method's number."""
    row = {name: value[0] for name, value in MANY.items()}
    for method, body in [
        (0, {"instances": [[1, float("nan")], [-2.5e-3, float("inf")]]}),
        (0, {"inputs": MANY, "signature_name": "many"}),
        (0, {"signature_name": "many", "instances": [row, row | {"s": "\U0001f600\\"}]}),
        (1, EXAMPLES),
        (2, EXAMPLES),
        (3, {}),
        (4, {}),
    ]:
        yield bytes([method]) + json.dumps(body).encode()
    yield b"\0" + gzip.compress(b'{"inputs": {"x": [[1, 2]]}}', mtime=0)


def arrays():
    for array in (np.eye(2, order="F"), np.array(["é", "ab"]), np.arange(3, dtype=">i2")):
        np.save(file := io.BytesIO(), array)
        yield file.getvalue()


def pictures():
    pixels = np.arange(60, dtype=np.uint8).reshape(4, 5, 3)
    yield from (tf.io.encode_jpeg(pixels).numpy(), picture_files.bitmap(pixels))
    for seed, form in enumerate([(0, 1), (2, 16), (3, 4), (6, 8)]):
        yield picture_files.png(Draw("", seed), form)
        yield picture_files.gif(Draw("", seed))


def seeds():
    return {
        "csv": [text.encode() for text in TABLES] + ["a\tb\n1\t2\n".encode("utf-16")],
        "example": [example()],
        "grpc": grpc_calls(),
        "json": json_requests(),
        "npy": arrays(),
        "picture": pictures(),
        "rules": [rule.encode() for rule in RULES],
        "wav": [tf.audio.encode_wav(tf.zeros([9, 2]), 8000).numpy()],
    }
