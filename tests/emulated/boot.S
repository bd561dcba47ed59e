// A boot sector that enters 64-bit mode with all vector state enabled, and the way into and out of
// monitor.c. Everything runs in ring 0, with the first GiB of memory mapped to itself.
#define TABLES 0x10000

    .section .boot, "ax"
    .code16
    .globl boot
boot:
    cli
    cld
    xor %ax, %ax
    mov %ax, %ds
    mov $2, %al                 // open the A20 gate
    out %al, $0x92
    mov $(TABLES >> 4), %ax
    mov %ax, %es
    xor %di, %di
    xor %eax, %eax
    mov $(3 * 1024), %cx
    rep stosl
    movl $(TABLES + 0x1003), %es:0
    movl $(TABLES + 0x2003), %es:0x1000
    mov $0x2000, %di
    mov $0x83, %eax             // present, writable, 2 MiB
1:  mov %eax, %es:(%di)
    add $0x200000, %eax
    add $8, %di
    cmp $0x3000, %di
    jne 1b
    mov $TABLES, %eax
    mov %eax, %cr3
    mov $0x40620, %eax          // PAE, OSFXSR, OSXMMEXCPT, OSXSAVE
    mov %eax, %cr4
    mov $0xc0000080, %ecx       // EFER: long mode and SYSCALL
    rdmsr
    or $0x101, %eax
    wrmsr
    lgdt descriptors
    mov $0x80000023, %eax       // paging and protection
    mov %eax, %cr0
    ljmp $8, $2f

    .code64
2:  lidt no_interrupts          // so that any exception ends the run
    xor %ecx, %ecx
    xor %edx, %edx
    mov $0xe7, %eax             // x87, SSE, AVX and the three parts of AVX-512
    xsetbv
    fninit
    mov $0xc0000082, %ecx       // LSTAR
    mov $system_call, %eax
    wrmsr
    dec %ecx                    // STAR
    mov $8, %edx
    wrmsr
    mov $0x90000, %rsp
    call monitor_load
    mov %rax, %rsp
    mov monitor_entry, %rax
    xor %edx, %edx
    jmp *%rax

// Linux keeps every register but rax, rcx and r11, and leaves the red zone alone.
system_call:
    lea -128(%rsp), %rsp
    .irp register, rcx, rdi, rsi, rdx, r8, r9, r10
    push %\register
    .endr
    mov %rax, %rcx
    call monitor_call
    .irp register, r10, r9, r8, rdx, rsi, rdi, rcx
    pop %\register
    .endr
    lea 128(%rsp), %rsp
    jmp *%rcx

    .balign 8
table:
    .quad 0, 0x00209a0000000000, 0x0000920000000000
descriptors:
    .word 23
    .long table
no_interrupts:
    .word 0
    .quad 0
    .org 510
    .word 0xaa55
