// Just enough of Linux to run one static program on Bochs's bare processor: memory, output and
// exit. bochs.sh puts the program on the first disk, and its environment in memory.
#include <elf.h>
#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

enum {
    ENVIRONMENT = 0x200000, // strings, ending with an empty one
    STACK_TOP = 0x3000000,
    PROGRAM = 0x3000000,
    HEAP = 0x4000000,
    MAPPINGS = 0x20000000,
    MEMORY_END = 0x3f000000,
    PAGE = 4096,
    CONSOLE_PORT = 0xe9,
    SHUTDOWN_PORT = 0x8900,
};

uint64_t monitor_entry;
static uint64_t heap_end = HEAP, mappings_end = MAPPINGS, mapped_bytes;

static void send(uint16_t port, const char *data, size_t size) {
    __asm__ volatile("rep outsb" : "+S"(data), "+c"(size) : "d"(port) : "memory");
}

static void clear(uint64_t address, size_t size) {
    __asm__ volatile("rep stosb" : "+D"(address), "+c"(size) : "a"(0) : "memory");
}

static void send_byte(uint16_t port, uint8_t byte) {
    __asm__ volatile("outb %0, %1" : : "a"(byte), "d"(port));
}

// Copies the disk to PROGRAM, sector by sector, until it refuses one.
static void read_disk(void) {
    enum { DATA = 0x1f0, COMMAND = 0x1f7, READ = 0x20, BUSY = 0x80, FAULT = 1, SECTOR = 512 };
    for (uint64_t sector = 0, to = PROGRAM; to < HEAP; sector++) {
        const uint8_t request[] = {1, sector, sector >> 8, 0, 0xe0, READ};
        for (size_t i = 0; i < sizeof request; i++) {
            send_byte(DATA + 2 + i, request[i]);
        }
        uint8_t status = BUSY;
        while (status & BUSY) {
            __asm__ volatile("inb %1, %0" : "=a"(status) : "d"((uint16_t)COMMAND));
        }
        if (status & FAULT) {
            return;
        }
        size_t words = SECTOR / 2;
        __asm__ volatile("rep insw" : "+D"(to), "+c"(words) : "d"((uint16_t)DATA) : "memory");
    }
}

// Loads the program, and returns the stack that it starts with.
uint64_t *monitor_load(void) {
    read_disk();
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)PROGRAM;
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(PROGRAM + header->e_phoff);
    for (const Elf64_Phdr *part = segments; part < segments + header->e_phnum; part++) {
        if (part->p_type == PT_LOAD) {
            uint64_t to = part->p_vaddr, from = PROGRAM + part->p_offset, size = part->p_filesz;
            clear(to, part->p_memsz);
            __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
        }
    }
    monitor_entry = header->e_entry;
    uint64_t *stack = (uint64_t *)(STACK_TOP - PAGE), *next = stack;
    *next++ = 1;
    *next++ = (uint64_t) "test";
    *next++ = 0;
    for (const char *text = (const char *)ENVIRONMENT; *text; text++) {
        *next++ = (uint64_t)text;
        while (*text) {
            text++;
        }
    }
    const uint64_t rest[] = {0,         AT_PHDR, (uint64_t)segments, AT_PHNUM, header->e_phnum,
                             AT_PAGESZ, PAGE,    AT_RANDOM,          PROGRAM,  AT_NULL};
    for (size_t i = 0; i < sizeof rest / sizeof *rest; i++) {
        next[i] = rest[i];
    }
    return stack;
}

// Mappings are handed out in order, and start afresh whenever none is left.
static int64_t map(uint64_t size) {
    uint64_t start = mapped_bytes ? mappings_end : MAPPINGS;
    if (size > MEMORY_END - start) {
        return -ENOMEM;
    }
    clear(start, size);
    mappings_end = start + size;
    mapped_bytes += size;
    return (int64_t)start;
}

int64_t monitor_call(uint64_t first, uint64_t second, uint64_t third, uint64_t number) {
    uint64_t whole_pages = (second + PAGE - 1) / PAGE * PAGE;
    switch (number) {
    case SYS_write:
        send(CONSOLE_PORT, (const char *)second, third);
        return (int64_t)third;
    case SYS_brk:
        if (first >= HEAP && first <= MAPPINGS) {
            clear(heap_end, first > heap_end ? first - heap_end : 0);
            heap_end = first;
        }
        return (int64_t)heap_end;
    case SYS_mmap:
        return map(whole_pages);
    case SYS_munmap:
        mapped_bytes -= whole_pages;
        return 0;
    case SYS_sysinfo:
        ((struct sysinfo *)first)->totalram = MEMORY_END;
        ((struct sysinfo *)first)->totalswap = 0;
        ((struct sysinfo *)first)->mem_unit = 1;
        return 0;
    case SYS_mprotect:
        return 0;
    case SYS_arch_prctl: // sets FS, for thread-local storage
        if (first != 0x1002) {
            return -EINVAL;
        }
        __asm__ volatile("wrmsr" : : "c"(0xc0000100), "a"(second), "d"(second >> 32));
        return 0;
    case SYS_exit_group:
        send(CONSOLE_PORT, first ? "exit: failure\n" : "exit: success\n", 14);
        send(SHUTDOWN_PORT, "Shutdown", 8);
        return 0;
    default:
        return -ENOSYS;
    }
}
