"""How the benchmarks read time and memory."""

import pathlib
import re
import resource
import statistics
import time
from collections.abc import Callable

LEAST_CALLS = 3


def call_seconds(call: Callable[[], object], seconds: float) -> list[float]:
    """The time of each call, of as many as fill `seconds`."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < LEAST_CALLS or time.perf_counter() < end:
        start = time.perf_counter_ns()
        call()
        times.append((time.perf_counter_ns() - start) / 1e9)
    return times


def least_seconds(call: Callable[[], object], seconds: float = 0) -> float:
    return min(call_seconds(call, seconds))


def median_seconds(call: Callable[[], object], seconds: float) -> float:
    return statistics.median(call_seconds(call, seconds))


def processor_seconds(*whose: int) -> float:
    """So far, of `resource.RUSAGE_SELF`, `resource.RUSAGE_CHILDREN` or both."""
    return sum(usage.ru_utime + usage.ru_stime for usage in map(resource.getrusage, whose))


def megabytes() -> dict[str, float]:
    """This process's sizes, by their names in /proc."""
    status = pathlib.Path("/proc/self/status").read_text()
    return {key: int(size) / 1024 for key, size in re.findall(r"(\w+):\s*(\d+) kB", status)}


def peak_megabytes() -> float:
    return megabytes()["VmHWM"]
