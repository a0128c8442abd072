/* With no BIOS, QEMU loads the program into RAM and starts at the first byte of that. */
ENTRY(_start)

SECTIONS
{
    . = 0x80000000;
    .text : { KEEP(*(.text.reset)) *(.text*) *(.rodata* .srodata*) }

    . = ALIGN(4K);
    .data : { *(.data* .sdata*) }
    .bss : {
        bss_start = .;
        *(.bss* .sbss* COMMON)
        bss_end = .;
    }
    stack_top = ALIGN(16) + 4K;
}
