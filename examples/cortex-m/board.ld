/* The MPS2 board with a Cortex-M4 (AN386). Nothing has an initial value in RAM. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 512K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 64K
}
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) } > FLASH
  .rodata : { *(.rodata*) } > FLASH
  .bss : { zeroed_start = .; *(.bss*) zeroed_end = .; } > RAM
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
