"""What `cmake --install` leaves is enough to build and run programs, away from the checkout."""

import os
import subprocess

import pytest

PROGRAM = r"""
#include <runnel.h>
#include <stdio.h>

int main(void) {
    static const char graph[] = "node {name: 'x' op: 'Placeholder' "
        "attr {key: 'dtype' value {type: DT_FLOAT}}} node {name: 'y' op: 'Square' input: 'x'}";
    rn_model *model;
    rn_session *session;
    rn_tensor x = {RN_FLOAT32, 0, NULL, &(float){7}}, y;
    if (rn_model_load_memory(graph, sizeof graph - 1, NULL, &model) ||
        rn_session_create(model, &session) ||
        rn_session_run(session, rn_model_signature(model, 0), &x, &y)) {
        return 1;
    }
    printf("%g", *(const float *)y.data);
}
"""
PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(user C)
find_package(runnel 0.1 REQUIRED)
add_executable(user user.c)
target_link_libraries(user runnel::runnel)
"""


@pytest.fixture(scope="module")
def shell(build, tmp_path_factory):
    """Runs a command beside user.c, with Runnel installed under $PREFIX."""
    folder = tmp_path_factory.mktemp("install")
    (folder / "user.c").write_text(PROGRAM)
    (folder / "CMakeLists.txt").write_text(PROJECT)
    prefix = folder / "prefix"
    subprocess.run(["cmake", "--install", build, "--prefix", prefix], check=True)
    lib = next(prefix.rglob("librunnel.so")).parent
    paths = {"PREFIX": prefix, "LIB": lib, "PKG_CONFIG_PATH": lib / "pkgconfig"}

    def run(command):
        environment = os.environ | {name: str(path) for name, path in paths.items()}
        return subprocess.check_output(
            ["bash", "-ec", command], cwd=folder, env=environment
        ).decode()

    return run


def test_cmake_package(shell):
    shell('cmake -G Ninja -B b -DCMAKE_PREFIX_PATH="$PREFIX" && cmake --build b')
    assert shell("b/user") == "49"


def test_pkg_config(shell):
    shell("cc user.c $(pkg-config --cflags --libs runnel) -o shared")
    assert shell('LD_LIBRARY_PATH="$LIB" ./shared') == "49"


def test_static_library(shell):
    if "__asan" in shell('nm -u "$LIB/librunnel.a"'):
        pytest.skip("the library needs the sanitizers' runtimes")
    shell(
        "cc user.c $(pkg-config --cflags --libs --static runnel | sed s/-lrunnel/-l:librunnel.a/)"
    )
    assert shell("./a.out") == "49"


def test_shared_library_shows_its_interface_alone(shell):
    names = shell('nm -D --defined-only --format=just-symbols "$LIB/librunnel.so"').split()
    assert "rn_model_load" in names
    assert all(name.startswith("rn_") for name in names)
    assert "[librunnel.so.1]" in shell('readelf -d "$LIB/librunnel.so"')


def test_manual_and_completion(shell):
    assert ".B \\-\\-threads N" in shell('cat "$PREFIX/share/man/man1/runnel.1"')
    complete = """. "$PREFIX/share/bash-completion/completions/runnel"
        COMP_WORDS=(runnel {}) COMP_CWORD={}
        _runnel "$PREFIX/bin/runnel"; echo ${{COMPREPLY[*]}}"""
    assert shell(complete.format("ins", 1)) == "inspect\n"
    assert shell(complete.format("run --sig", 2)) == "--signature\n"
