/* Takes the RP2040 from its ring oscillator to the crystal, and from there to the PLL. */
#include "rp2040.h"

#define CLK_REF_CTRL      REGISTER(0x40008030u)
#define CLK_REF_DIV       REGISTER(0x40008034u)
#define CLK_REF_SELECTED  REGISTER(0x40008038u)
#define CLK_SYS_CTRL      REGISTER(0x4000803Cu)
#define CLK_SYS_DIV       REGISTER(0x40008040u)
#define CLK_SYS_SELECTED  REGISTER(0x40008044u)
#define CLK_PERI_CTRL     REGISTER(0x40008048u)
#define XOSC_CTRL         REGISTER(0x40024000u)
#define XOSC_STATUS       REGISTER(0x40024004u)
#define XOSC_STARTUP      REGISTER(0x4002400Cu)
#define PLL_SYS_CS        REGISTER(0x40028000u)
#define PLL_SYS_PWR       REGISTER(0x40028004u)
#define PLL_SYS_FBDIV_INT REGISTER(0x40028008u)
#define PLL_SYS_PRIM      REGISTER(0x4002800Cu)

#define CTRL_SRC           3u
#define REF_SRC_ROSC       0u
#define REF_SRC_XOSC       2u
#define SYS_SRC_REF        0u
#define SYS_SRC_AUX        1u
#define SYS_AUXSRC_PLL_SYS (0u << 5)
#define PERI_AUXSRC_SYS    (0u << 5)
#define PERI_ENABLE        (1u << 11)
#define DIV_BY_1           (1u << 8)
#define XOSC_1_15MHZ       0xAA0u
#define XOSC_ENABLE        (0xFABu << 12)
#define XOSC_STABLE        (1u << 31)
#define CS_LOCK            (1u << 31)
#define PWR_PD             (1u << 0)
#define PWR_POSTDIVPD      (1u << 3)
#define PWR_VCOPD          (1u << 5)

#define ROSC_HZ 6500000u /* typically; a given chip may be anywhere from 1.8 to 12 MHz */
#define XOSC_HZ 12000000u

/* 20 ms, in units of 256 periods. The Pico's crystal needs 1 ms, and those of its copies more. */
#define XOSC_DELAY (XOSC_HZ / 50u / 256u)

/* 12 MHz * 125 is 1,500 MHz, within the VCO's range of 750 to 1,600. */
#define PLL_FBDIV    125u
#define PLL_POSTDIV1 6u
#define PLL_POSTDIV2 2u

#if BOARD_CLOCK_HZ != XOSC_HZ * PLL_FBDIV / (PLL_POSTDIV1 * PLL_POSTDIV2)
#error "clock_hz in board.toml is not what the PLL gives: change the two together"
#endif

/* Switches a clock's glitchless multiplexer, which shows each source as one bit of `selected`. */
static bool select_source(volatile uint32_t *ctrl, const volatile uint32_t *selected,
                          uint32_t source) {
    *ctrl = (*ctrl & ~CTRL_SRC) | source;
    return settles(selected, UINT32_MAX, 1u << source);
}

static bool select_crystal(void) {
    XOSC_STARTUP = XOSC_DELAY;
    XOSC_CTRL = XOSC_ENABLE | XOSC_1_15MHZ;
    return settles(&XOSC_STATUS, XOSC_STABLE, XOSC_STABLE) &&
           select_source(&CLK_REF_CTRL, &CLK_REF_SELECTED, REF_SRC_XOSC);
}

static bool select_pll(void) {
    if (!restart(RESET_PLL_SYS)) {
        return false;
    }
    PLL_SYS_FBDIV_INT = PLL_FBDIV;
    PLL_SYS_PWR &= ~(PWR_PD | PWR_VCOPD);
    if (!settles(&PLL_SYS_CS, CS_LOCK, CS_LOCK)) {
        return false;
    }
    PLL_SYS_PRIM = PLL_POSTDIV1 << 16 | PLL_POSTDIV2 << 12;
    PLL_SYS_PWR &= ~PWR_POSTDIVPD;
    CLK_SYS_CTRL = SYS_AUXSRC_PLL_SYS | SYS_SRC_REF; /* AUXSRC glitches, so set it while unused */
    return select_source(&CLK_SYS_CTRL, &CLK_SYS_SELECTED, SYS_SRC_AUX);
}

static uint32_t start_system_clock(void) {
    /* After a debugger's reset the core may still run from the PLL that is about to be stopped. */
    select_source(&CLK_SYS_CTRL, &CLK_SYS_SELECTED, SYS_SRC_REF);
    select_source(&CLK_REF_CTRL, &CLK_REF_SELECTED, REF_SRC_ROSC);
    CLK_REF_DIV = DIV_BY_1;
    CLK_SYS_DIV = DIV_BY_1;
    if (!select_crystal()) {
        return ROSC_HZ;
    }
    return select_pll() ? BOARD_CLOCK_HZ : XOSC_HZ;
}

uint32_t rp2040_start_clocks(void) {
    CLK_PERI_CTRL &= ~PERI_ENABLE; /* it may change its source only while it is stopped */
    uint32_t clock_hz = start_system_clock();
    CLK_PERI_CTRL = PERI_AUXSRC_SYS;
    CLK_PERI_CTRL = PERI_AUXSRC_SYS | PERI_ENABLE;
    return clock_hz;
}
