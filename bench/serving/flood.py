"""Times a quiet caller of `runnel serve`, alone and while wrk floods the server, on 127.0.0.1.

The argument is a suite model's folder. The two callers differ by their address.
"""

import http.client
import json
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.parse

import numpy as np
from race_servers import HERE, check_answer, serving

CONNECTIONS = 300


def call_quietly(url: str, body: bytes, name: str) -> None:
    parts = urllib.parse.urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, source_address=("127.0.0.2", 0))
    waits, statuses = [], []
    for _ in range(100):
        time.sleep(0.01)
        start = time.perf_counter()
        connection.request("POST", parts.path, body)
        reply = connection.getresponse()
        reply.read()
        waits.append(1000 * (time.perf_counter() - start))
        statuses.append(reply.status)
    print(
        f"{name}: {statuses.count(200)} of {len(statuses)} answered, median "
        f"{statistics.median(waits):.1f} ms, 90th percentile {np.percentile(waits, 90):.1f} ms"
    )


def main() -> None:
    folder = pathlib.Path(sys.argv[1])
    body = json.dumps({"inputs": np.load(folder / "inputs/0.npy").tolist()}).encode()
    runnel = HERE.parents[1] / "build/runnel"
    with serving("runnel", folder, runnel) as url, tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(body)
        check_answer(url, body, np.load(folder / "expected/0.npy"))
        call_quietly(url, body, "alone")
        wrk = ["wrk", "-t1", f"-c{CONNECTIONS}", "-d600s", "-s", str(HERE / "post.lua"), url]
        with subprocess.Popen([*wrk, "--", file.name]) as flood:
            try:
                time.sleep(0.5)
                call_quietly(url, body, f"beside {CONNECTIONS} connections")
            finally:
                flood.terminate()


if __name__ == "__main__":
    main()
