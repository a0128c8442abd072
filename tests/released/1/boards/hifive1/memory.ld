MEMORY
{
    CODE   (rx) : ORIGIN = 0x20400000, LENGTH = 128K   /* where the boot loader jumps */
    RAM    (rw) : ORIGIN = 0x80000000, LENGTH = 16K    /* DTIM */
    IMAGES (r)  : ORIGIN = 0x20420000, LENGTH = 12160K /* the rest of the flash */
}

INCLUDE sections.ld
