/* The path from reset to main(), once there is a stack. */
#include "../core/base/base.h"
#include "runtime.h"

/* Fills the unused stack, so that the lowest word that differs is its high-water mark. */
#define STACK_PAINT 0x5AC3A53Cu

/* Bytes left unpainted below a local variable, for the rest of its frame. */
#define PAINT_CLEARANCE 64u

/* From sections.ld. */
extern uint8_t image_data_start[], image_data_end[], image_bss_start[], image_bss_end[];
extern const uint8_t image_data_source[];

static void paint_stack(void) {
    const volatile uint8_t here = 0;
    uintptr_t end = (uintptr_t)&here - PAINT_CLEARANCE;
    for (volatile uint32_t *word = image_stack_bottom; (uintptr_t)word < end; word++) {
        *word = STACK_PAINT;
    }
}

uint32_t runtime_stack_used(void) {
    const volatile uint32_t *word = image_stack_bottom;
    while (*word == STACK_PAINT) {
        word++;
    }
    return (uint32_t)((uintptr_t)image_stack_top - (uintptr_t)word);
}

void runtime_start(void) {
    memcpy(image_data_start, image_data_source,
           (uintptr_t)image_data_end - (uintptr_t)image_data_start);
    memset(image_bss_start, 0, (uintptr_t)image_bss_end - (uintptr_t)image_bss_start);
    paint_stack();
    main();
    for (;;) {
        board_sleep();
    }
}
