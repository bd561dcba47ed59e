"""Builds a compiled model into a program that takes its calls from a pipe, and runs it."""

import dataclasses
import io
import os
import pathlib
import re
import subprocess
import urllib.parse

import numpy as np
import runnel
from support import SANITIZED, WARNINGS, assert_same_bits

# A call is its function, repeats, free sizes, then each tensor's bytes, with the data of inputs.
# The answer is its fault, its least nanoseconds of CPU time, the found sizes, and the outputs.
DRIVER = """
#include "net.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static size_t take(void) {
    int64_t number;
    return fread(&number, 8, 1, stdin) ? (size_t)number : (exit(0), 0);
}

static void give(int64_t number) {
    fwrite(&number, 8, 1, stdout);
}

static void *garbage(size_t bytes) {
    void *memory;
    return posix_memalign(&memory, 64, bytes + !bytes) ? NULL : memset(memory, 0xFF, bytes);
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static size_t n[64], m[64], bytes[256];
static void *t[256];
%s
int main(void) {
    void *workspace = garbage(NET_WORKSPACE_SIZE);
    net_init(workspace);
    for (;;) {
        size_t function = take(), repeats = take();
        const size_t *count = counts[function];
        for (size_t i = 0; i < count[2]; i++) {
            n[i] = take();
        }
        for (size_t i = 0; i < count[0] + count[1]; i++) {
            free(t[i]);
            bytes[i] = take() * (i < count[0] ? 1 : length(function, i - count[0]));
            t[i] = garbage(bytes[i]);
            if (i < count[0] && fread(t[i], 1, bytes[i], stdin) != bytes[i]) {
                return 1;
            }
        }
        int64_t fault = 0, least = INT64_MAX;
        while (repeats--) {
            int64_t start = now();
            fault = run(function, workspace);
            start = now() - start;
            least = start < least ? start : least;
        }
        give(fault);
        give(least);
        for (size_t i = 0; i < count[3]; i++) {
            give((int64_t)m[i]);
        }
        for (size_t i = count[0]; i < count[0] + count[1]; i++) {
            give((int64_t)bytes[i]);
            fwrite(t[i], 1, bytes[i], stdout);
        }
    }
}
"""


@dataclasses.dataclass
class Toolchain:
    compiler: str
    emulator: str | None = None
    order: str = "<"
    # A build folder whose kernels stand in for the printed ones, which saves seconds.
    kernels_from: pathlib.Path | None = None


CROSS = {
    "aarch64": Toolchain("aarch64-linux-gnu-gcc", "qemu-aarch64"),
    "arm": Toolchain("arm-linux-gnueabihf-gcc", "qemu-arm"),
    "riscv64": Toolchain("riscv64-linux-gnu-gcc", "qemu-riscv64"),
    "mips": Toolchain("mips-linux-gnu-gcc", "qemu-mips", ">"),
}


@dataclasses.dataclass
class Function:
    """A signature as the header documents it. Each tensor is (name, dtype, sizes)."""

    key: str
    suffix: str
    inputs: list
    outputs: list
    free: int
    found: int

    def arguments(self):
        tensors = [f"t[{i}]" for i in range(len(self.inputs) + len(self.outputs))]
        return tensors + self.sizes() + [f"&m[{i}]" for i in range(self.found)]

    def sizes(self):
        return [f"n[{i}]" for i in range(self.free)]


def read_header(text):
    functions = []
    pattern = r'Runs the signature "(.*?)"(.*?)int net_run(\w*)\((.*?)\);'
    for key, comment, suffix, parameters in re.findall(pattern, text, re.DOTALL):
        tensors = {"in": [], "out": []}
        for kind, name, dtype, sizes in re.findall(
            r'(in|out)\d+_\w*: "(.*)", (\w+)\[(.*?)\]', comment
        ):
            sizes = sizes.split(",") if sizes else []
            tensors[kind].append((urllib.parse.unquote(name), np.dtype(dtype), sizes))
        counts = parameters.count("size_t n"), parameters.count("size_t *")
        functions.append(Function(urllib.parse.unquote(key), suffix, *tensors.values(), *counts))
    return functions


def dispatch_source(functions):
    counts, runs, lengths = "", "", ""
    for i, f in enumerate(functions):
        counts += f"{{{len(f.inputs)}, {len(f.outputs)}, {f.free}, {f.found}}},"
        runs += f"f == {i} ? net_run{f.suffix}({','.join(['w', *f.arguments()])}) : "
        lengths += f"f == {i} ? net_output_length{f.suffix}({','.join(['i', *f.sizes()])}) : "
    return (
        f"static const size_t counts[][4] = {{{counts}}};\n"
        f"static int run(size_t f, void *w) {{ return {runs}0; }}\n"
        f"static size_t length(size_t f, size_t i) {{ return {lengths}0; }}\n"
    )


def borrow_kernels(folder, build):
    """Flags that leave the kernels out of net.c, and the objects that hold them."""
    text = (folder / "net.c").read_text()
    isa = re.search(r"#define KERNEL_ISA (\w+)", text)[1]
    files = re.findall(r"#ifndef (SOURCE_\w+) // (kernels/\S+\.c)\n", text)
    names = re.findall(r"^    KERNEL_NAME\((\w+)\),$", text, re.MULTILINE)
    table = "static Kernel *const net_kernels"
    declared = "".join(f"Kernel KERNEL_NAME({name});\n" for name in names)
    (folder / "net.c").write_text(text.replace(table, declared + table))
    objects = [build / f"CMakeFiles/kernels_{isa}.dir/src/{file}.o" for _, file in files]
    if SANITIZED:
        objects.append("-fsanitize=address,undefined")
    return ["-O0", *(f"-D{guard}" for guard, _ in files)], objects


class Program:
    def __init__(self, folder, toolchain):
        """Builds net.c in `folder`."""
        self.toolchain, self.path = toolchain, folder / "program"
        self.functions = read_header((folder / "net.h").read_text())
        self.seconds = 0.0  # of the last call, at its quickest
        (folder / "driver.c").write_text(DRIVER % dispatch_source(self.functions))
        flags, link = ["-O2"], ["-static"] if toolchain.emulator else []
        if toolchain.kernels_from:
            flags, link = borrow_kernels(folder, toolchain.kernels_from)
        for words in (
            [*flags, *WARNINGS, "-c", "net.c"],
            ["driver.c", "net.o", *link, "-lm", "-o", self.path],
        ):
            subprocess.run([toolchain.compiler, *words], cwd=folder, check=True)

    def _request(self, function, feeds, repeats):
        order, sizes, data = self.toolchain.order, {}, b""
        for name, dtype, shape in function.inputs:
            x = np.asarray(feeds[name], dtype.newbyteorder(order))
            sizes |= {a: b for a, b in zip(shape, x.shape, strict=True) if a.startswith("n")}
            data += np.array(x.nbytes, f"{order}i8").tobytes() + x.tobytes()
        head = [self.functions.index(function), repeats]
        head += [sizes[f"n{i}"] for i in range(function.free)]
        tail = [dtype.itemsize for _, dtype, _ in function.outputs]
        return (
            np.array(head, f"{order}i8").tobytes() + data + np.array(tail, f"{order}i8").tobytes()
        )

    def _answer(self, function, stream):
        def take(count):
            return np.frombuffer(stream.read(8 * count), f"{self.toolchain.order}i8").tolist()

        fault, nanoseconds, *found = take(2 + function.found)
        self.seconds, outputs = nanoseconds / 1e9, {}
        for name, dtype, shape in function.outputs:
            data = np.frombuffer(stream.read(*take(1)), dtype.newbyteorder(self.toolchain.order))
            sizes = [
                found.pop(0) if size.startswith("m") else int(size) if size.isdigit() else -1
                for size in shape
            ]
            outputs[name] = data.astype(dtype), sizes
        return fault or outputs

    def run(self, calls, repeats=1):
        """Makes consecutive calls, each the feeds or (signature, feeds). Gives for each its fault,
        or for each output its elements and sizes, with -1 for those that follow the free ones."""
        by_key = {function.key: function for function in self.functions}
        calls = [
            (by_key[call[0]], call[1]) if isinstance(call, tuple) else (self.functions[0], call)
            for call in calls
        ]
        done = subprocess.run(
            [*filter(None, [self.toolchain.emulator]), self.path],
            input=b"".join(self._request(*call, repeats) for call in calls),
            capture_output=True,
            env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"},
            timeout=600,
        )
        assert done.returncode == 0, (done.returncode, done.stderr)
        stream = io.BytesIO(done.stdout)
        return [self._answer(function, stream) for function, _ in calls]

    def assert_same_bits(self, model, calls):
        """The calls give what the library gives, and fail where it fails."""
        model.reset()
        for call, actual in zip(calls, self.run(calls), strict=True):
            signature, feeds = (
                (model.signatures[call[0]], call[1]) if isinstance(call, tuple) else (model, call)
            )
            try:
                expected = signature.run(feeds)
            except runnel.Error as error:
                assert isinstance(actual, int), f"the library fails: {error}"
                continue
            assert not isinstance(actual, int), f"fault {actual}"
            for name, wanted in expected.items():
                data, sizes = actual[name]
                assert all(a in (-1, b) for a, b in zip(sizes, wanted.shape, strict=True)), name
                assert_same_bits(data[: wanted.size], wanted.ravel(), name)
