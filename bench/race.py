"""Race Runnel against its peers on the case folders that models.py and convert.py wrote.

Each engine has its own pinned process and is called from Python. Its output is checked before it
is timed. Rounds are interleaved, and an engine's time is its lowest median. Loads that come near
the fastest are repeated in new processes, and the lowest counts.
"""

import argparse
import contextlib
import json
import pathlib
import signal
import subprocess
import sys
import tempfile

import report
from engines import ENGINES, environment

NEAR_FASTEST_LOAD = 3  # times; noise does not reach further


class Worker:
    """An engine's process, which is stopped between turns so that its threads cannot spin."""

    def __init__(self, engine: str, folder: pathlib.Path, threads: int, avx2: bool) -> None:
        self.name = f"{folder.name}: {engine}"
        self.figures: dict[str, float] = {}
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115  close() closes it
        script = pathlib.Path(__file__).with_name("worker.py")
        self.process = subprocess.Popen(
            [sys.executable, script, engine, folder, str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=environment(avx2),
            text=True,
            bufsize=1,
        )

    def turn(self, request: object = None) -> None:
        """Send a request, and keep the lowest of each figure in the reply."""
        assert self.process.stdin and self.process.stdout
        if self.process.returncode is not None:
            return
        self.process.send_signal(signal.SIGCONT)
        if request is not None:
            print(request, file=self.process.stdin)
        reply = self.process.stdout.readline()
        if not reply:
            self.process.wait()
            self.log.seek(0)
            last_words = "".join(self.log.read().strip().splitlines()[-1:])
            print(f"{self.name} is left out: {last_words[:200]}", file=sys.stderr)
            self.figures.clear()
            return
        self.process.send_signal(signal.SIGSTOP)
        for key, value in json.loads(reply).items():
            self.figures[key] = min(value, self.figures.get(key, value))

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.log.close()


def race(folder: pathlib.Path, threads: int, options: argparse.Namespace) -> report.Row:
    with contextlib.ExitStack() as stack:
        workers = {
            name: stack.enter_context(
                contextlib.closing(Worker(name, folder, threads, options.avx2))
            )
            for name in options.engines
        }
        for request in (None, "load", *[options.seconds] * options.rounds):
            for worker in workers.values():
                worker.turn(request)
        return {name: worker.figures for name, worker in workers.items() if worker.figures}


def repeat_loads(folder: pathlib.Path, row: report.Row, options: argparse.Namespace) -> None:
    """A first load often waits for the disk, or for memory that the system has never used."""
    for _ in range(options.loads - 1):
        peers = [figures["load_ms"] for name, figures in row.items() if name != "Runnel"]
        for name, figures in row.items():
            if name == "Runnel" or figures["load_ms"] < NEAR_FASTEST_LOAD * min(peers):
                with contextlib.closing(Worker(name, folder, 1, options.avx2)) as worker:
                    worker.figures = {"load_ms": figures["load_ms"]}
                    worker.turn()
                    worker.turn("load")
                    figures["load_ms"] = worker.figures.get("load_ms", figures["load_ms"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=pathlib.Path)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--loads", type=int, default=5, help="on one thread")
    parser.add_argument("--seconds", type=float, default=0.1, help="of one engine's turn")
    parser.add_argument("--avx2", action="store_true", help="hold engines that allow it to AVX2")
    parser.add_argument("--json", type=pathlib.Path, help="writes every figure here")
    parser.add_argument("--chart", type=pathlib.Path, help="draws the ratios here")
    options = parser.parse_args()

    print(report.machine())
    results: dict[int, report.Table] = {}
    for threads in options.threads:
        results[threads] = {case.name: race(case, threads, options) for case in options.cases}
        for case in options.cases if threads == 1 else []:
            repeat_loads(case, results[threads][case.name], options)
        print(report.tables(threads, results[threads]), flush=True)
        if options.json:
            options.json.write_text(json.dumps(results, indent=1) + "\n")
    if options.chart:
        report.draw(results, options.chart)
    rows = [row for table in results.values() for row in table.values()]
    return int("Runnel" in options.engines and not all("Runnel" in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())
