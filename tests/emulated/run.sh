#!/bin/sh
# Checks the kernels of an instruction set that this processor lacks, on an emulator.
# Usage: run.sh neon|avx512 [BUILD_FOLDER]. RUNNEL_TRIALS=50 runs half of the trials.
set -eu
root=$(dirname "$(realpath "$0")")/../..
export RUNNEL_ISA="${1:-}"
build=${2:-$root/build/$RUNNEL_ISA}
case $RUNNEL_ISA in
neon)
    # The target has no protobuf-c, which some lowerings name but no kernel test calls.
    set -- -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
        -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DPROTOBUF_C=OFF \
        -DCMAKE_EXE_LINKER_FLAGS=-Wl,--unresolved-symbols=ignore-all
    emulate() { qemu-aarch64 "$1"; }
    ;;
avx512)
    set -- -DPROTOBUF_C=protobuf-c # by name, so that the linker takes the static library
    emulate() { "$root/tests/emulated/bochs.sh" "$1"; }
    ;;
*)
    echo "usage: $0 neon|avx512 [BUILD_FOLDER]" >&2
    exit 2
    ;;
esac
cmake -S "$root" -B "$build" -G Ninja "$@" -DRUNNEL_ISAS="$RUNNEL_ISA" -DRUNNEL_MINIMAL=ON \
    -DRUNNEL_APPS=OFF -DRUNNEL_TESTS=ON -DRUNNEL_EMULATED=ON -DRUNNEL_WERROR=ON > /dev/null
cmake --build "$build" --target unit_tests -- --quiet
for program in "$build"/tests/test_kernels_*; do
    echo "$RUNNEL_ISA: $(basename "$program")"
    emulate "$program"
done
