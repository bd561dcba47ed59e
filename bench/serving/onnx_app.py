"""ONNX Runtime behind a bare ASGI application, answering the columnar form of predict."""

import os
from collections.abc import Awaitable, Callable
from typing import Any

import numpy as np
import onnxruntime
import orjson

Message = dict[str, Any]

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
session = onnxruntime.InferenceSession(os.environ["ONNX_MODEL"], options)
NAME = session.get_inputs()[0].name


async def app(
    _scope: Message,
    receive: Callable[[], Awaitable[Message]],
    send: Callable[[Message], Awaitable[None]],
) -> None:
    pieces = [await receive()]
    while pieces[-1].get("more_body"):
        pieces.append(await receive())
    if pieces[-1]["type"] == "http.disconnect":
        return
    inputs = orjson.loads(b"".join(piece["body"] for piece in pieces))["inputs"]
    (outputs,) = session.run(None, {NAME: np.asarray(inputs, np.float32)})
    body = orjson.dumps({"outputs": outputs}, option=orjson.OPT_SERIALIZE_NUMPY)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body})
