MEMORY
{
    CODE   (rx) : ORIGIN = 0x10000000, LENGTH = 128K
    RAM    (rw) : ORIGIN = 0x20000000, LENGTH = 264K
    IMAGES (r)  : ORIGIN = 0x10020000, LENGTH = 1920K /* the rest of the 2 MiB */
}

/* The boot ROM runs the first 256 bytes of flash if they end in their checksum, which the build
 * computes. The vector table comes straight after them. */
SECTIONS
{
    .boot2 : {
        KEEP(*(.boot2))
        . = 252;
        LONG(BOARD_BOOT2_CHECKSUM)
    } > CODE
}

INCLUDE sections.ld
