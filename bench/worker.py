"""One engine on one model, in a process of its own. race.py drives it by lines of JSON."""

import json
import os
import pathlib
import sys
import time

from case import Case
from engines import ENGINES
from measuring import median_seconds, peak_megabytes

CALLS_FOR_MEMORY = 10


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
        call()  # another engine has had the caches
        print(json.dumps({"call_us": median_seconds(call, float(line)) * 1e6}), file=replies)


if __name__ == "__main__":
    main()
