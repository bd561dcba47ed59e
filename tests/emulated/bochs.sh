#!/bin/sh
# Runs a static x86-64 program on Bochs's model of an Ice Lake processor, which has AVX-512 and VNNI.
# Usage: bochs.sh PROGRAM. The program sees the RUNNEL_ variables. Needs bochs, bochs-term, bochsbios
# and vgabios.
set -eu
here=$(dirname "$(realpath "$0")")
program=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cd "$work"

cc -O1 -ffreestanding -nostdlib -static -fno-pic -fno-stack-protector -mgeneral-regs-only \
    -Wl,--section-start=.boot=0x7c00,-Ttext=0x100000,-e,boot,--build-id=none,-z,noexecstack \
    "$here/boot.S" "$here/monitor.c" -o monitor
objcopy -O binary -j .boot monitor floppy
objcopy -O binary -j .text -j .rodata -j .data -j .bss --set-section-flags .bss=alloc,load,contents \
    monitor monitor.bin
truncate -s 1440K floppy
cp "$program" disk
truncate -s %516096 disk # whole cylinders
# The allocator keeps to its heap, which the monitor need not clear again and again.
{
    env | grep '^RUNNEL_' || true
    printf 'GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=1073741824\n\n'
} | tr '\n' '\0' > environment

cat > bochsrc <<END
cpu: model=corei7_icelake_u, ips=1000000, reset_on_triple_fault=0
memory: guest=1024, host=1024
romimage: file=/usr/share/bochs/BIOS-bochs-legacy, options=fastboot
floppya: 1_44=floppy, status=inserted
boot: floppy
optramimage1: file=monitor.bin, address=0x100000
optramimage2: file=environment, address=0x200000
ata0-master: type=disk, path=disk, mode=flat
display_library: term
speaker: enabled=0
sound: driver=dummy
port_e9_hack: enabled=1
panic: action=fatal
log: log
END
printf 'continue\nquit\n' > commands
TERM=vt100 bochs -q -f bochsrc -rc commands < /dev/null > console 2>&1 || true
grep -a -E '^(passed|seed|FAILED|exit:)' console || true
grep -aq '^exit: success' console || { tail -n 20 log; exit 1; }
