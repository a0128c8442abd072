/* The instruction counter: minstret, which is exact on silicon too. */
#include "registers.h"

static uint32_t started;

__attribute__((weak)) void board_meter_start(void) {
    CSR_READ(minstret, started);
}

__attribute__((weak)) uint32_t board_meter_stop(void) {
    uint32_t now = 0;
    CSR_READ(minstret, now);
    return now - started;
}
