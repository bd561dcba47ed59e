"""One engine on one model, in a process of its own. race.py drives it by lines of JSON."""

import json
import os
import pathlib
import re
import statistics
import sys
import time

from case import Case
from engines import ENGINES, Call

CALLS_FOR_MEMORY = 10


def peak_megabytes() -> float:
    status = pathlib.Path("/proc/self/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def median_microseconds(call: Call, seconds: float) -> float:
    call()
    times: list[int] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter_ns()
        call()
        times.append(time.perf_counter_ns() - start)
    return statistics.median(times) / 1000


def main() -> None:
    engine, folder, threads = sys.argv[1], pathlib.Path(sys.argv[2]), int(sys.argv[3])
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # engines print
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
    load = ENGINES[engine](threads)
    case = Case(folder)
    print("{}", file=replies)
    input()

    before, start = peak_megabytes(), time.perf_counter()
    call = load(case)
    call()
    load_ms = (time.perf_counter() - start) * 1000
    for _ in range(CALLS_FOR_MEMORY - 1):
        got = call()
    memory_mb = peak_megabytes() - before
    case.check(got.values() if isinstance(got, dict) else got)
    print(json.dumps({"load_ms": load_ms, "memory_mb": memory_mb}), file=replies)
    for line in sys.stdin:
        print(json.dumps({"call_us": median_microseconds(call, float(line))}), file=replies)


if __name__ == "__main__":
    main()
