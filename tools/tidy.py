"""Run clang-tidy on each of the project's sources that a build folder compiles, once."""

import json
import os
import pathlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor


def main() -> int:
    build = pathlib.Path(sys.argv[1]).resolve()
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        # A kernel is compiled for each instruction set, and the first is the portable one.
        if not pathlib.Path(entry["file"]).is_relative_to(build):
            commands.setdefault(entry["file"], entry)
    folder = build / "tidy"
    folder.mkdir(exist_ok=True)
    (folder / "compile_commands.json").write_text(json.dumps(list(commands.values())))

    def passes(file: str) -> bool:
        command = ["clang-tidy", "--quiet", "-p", str(folder), file]
        command.append("--extra-arg=-Wno-ignored-optimization-argument")  # they are GCC's
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            print(done.stdout + done.stderr, flush=True)
        return done.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(passes, commands)).count(False)
    print(f"clang-tidy: {failures} of {len(commands)} files have findings")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
