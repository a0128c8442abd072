/* The RP2040's resets and pins, which every peripheral needs. Names are those of its datasheet. */
#ifndef TKM_RP2040_H
#define TKM_RP2040_H

#include "board.h"

#define RESETS_RESET      REGISTER(0x4000C000u)
#define RESETS_RESET_DONE REGISTER(0x4000C008u)
#define GPIO_CTRL(pin)    REGISTER(0x40014004u + 8u * (pin))
#define PADS_GPIO(pin)    REGISTER(0x4001C004u + 4u * (pin))

#define RESET_IO_BANK0   (1u << 5)
#define RESET_PADS_BANK0 (1u << 8)
#define RESET_PLL_SYS    (1u << 12)
#define RESET_PWM        (1u << 14)
#define RESET_UART0      (1u << 22)
#define FUNCSEL_UART     2u
#define FUNCSEL_PWM      4u
#define PAD_SCHMITT      (1u << 1)
#define PAD_PUE          (1u << 3)
#define PAD_IE           (1u << 6)

/* Lets these peripherals out of reset. One whose clock is stopped never comes out. */
static inline bool release_from_reset(uint32_t peripherals) {
    RESETS_RESET &= ~peripherals;
    return settles(&RESETS_RESET_DONE, peripherals, peripherals);
}

/* Puts these peripherals in their power-on state, which a debugger's reset does not. */
static inline bool restart(uint32_t peripherals) {
    RESETS_RESET |= peripherals;
    return release_from_reset(peripherals);
}

/* From clocks.c. Runs the core and the UART from the best clock that starts, and returns its Hz. */
uint32_t rp2040_start_clocks(void);

#endif
