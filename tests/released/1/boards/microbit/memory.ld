MEMORY
{
    CODE   (rx) : ORIGIN = 0x00000000, LENGTH = 80K
    RAM    (rw) : ORIGIN = 0x20000000, LENGTH = 16K
    IMAGES (r)  : ORIGIN = 0x00014000, LENGTH = 176K /* the rest of the flash */
}

INCLUDE sections.ld
