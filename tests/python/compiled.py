"""Builds a compiled model into a program that reads its inputs from a pipe, and runs it."""

import dataclasses
import subprocess

import numpy as np

WARNINGS = ["-Wall", "-Wextra", "-Werror"]

# Each argument is a number: the calls, the bytes of each tensor, then the free sizes.
DRIVER = """
#include "net.h"
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    void *workspace = aligned_alloc(64, NET_WORKSPACE_SIZE + 64 - NET_WORKSPACE_SIZE % 64);
    size_t n[64];
    void *t[64];
    for (int i = 2; i < argc; i++) {
        t[i - 2] = malloc(1 + (n[i - 2] = (size_t)atol(argv[i])));
    }
    net_init(workspace);
    for (int call = 0; call < atoi(argv[1]); call++) {
        for (int i = 0; i < INPUTS; i++) {
            if (fread(t[i], 1, n[i], stdin) != n[i]) {
                return 99;
            }
        }
        int fault = net_run(workspace, ARGUMENTS);
        if (fault) {
            return fault;
        }
        for (int i = INPUTS; i < TENSORS; i++) {
            fwrite(t[i], 1, n[i], stdout);
        }
    }
    return 0;
}
"""


@dataclasses.dataclass
class Toolchain:
    compiler: str
    emulator: str | None = None
    order: str = "<"


class Program:
    def __init__(self, folder, toolchain, inputs, outputs, sizes=0):
        """Compiles net.c in `folder`, whose function has this many parameters of each kind."""
        self.toolchain, self.path = toolchain, folder / "program"
        tensors = inputs + outputs
        arguments = [f"{'t' if i < tensors else 'n'}[{i}]" for i in range(tensors + sizes)]
        (folder / "driver.c").write_text(DRIVER)
        defines = [
            f"-DINPUTS={inputs}",
            f"-DTENSORS={tensors}",
            f"-DARGUMENTS={','.join(arguments)}",
        ]
        link = ["-static"] if toolchain.emulator else []
        for words in (
            ["-O2", *WARNINGS, "-c", "net.c"],
            [*defines, "driver.c", "net.o", *link, "-lm", "-o", self.path],
        ):
            subprocess.run([toolchain.compiler, *words], cwd=folder, check=True)

    def run(self, calls, like, sizes=()):
        """The outputs of consecutive calls, each a dict like `like`. Raises where a call fails."""
        order = self.toolchain.order
        fed = [np.asarray(feeds[name]) for feeds in calls for name in sorted(feeds)]
        lengths = [x.nbytes for x in fed[: len(calls[0])]] + [like[k].nbytes for k in sorted(like)]
        data = subprocess.run(
            [*filter(None, [self.toolchain.emulator]), self.path]
            + [str(number) for number in (len(calls), *lengths, *sizes)],
            input=b"".join(x.astype(x.dtype.newbyteorder(order)).tobytes() for x in fed),
            capture_output=True,
            check=True,
        ).stdout
        results = [{} for _ in calls]
        for result in results:
            for name, x in sorted(like.items()):
                result[name] = np.frombuffer(data, x.dtype.newbyteorder(order), x.size).reshape(
                    x.shape
                )
                data = data[x.nbytes :]
        return results
