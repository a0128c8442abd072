/* A board's own layout, with the weights where it has the most flash. */
INCLUDE memory.ld

SECTIONS
{
    .weights : { *(.weights) } > IMAGES
}
