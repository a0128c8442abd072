/* The Pico's LED, on GP25, which is output B of PWM slice 4. */
#include "rp2040.h"

#define PWM_CH4_CSR REGISTER(0x40050050u)
#define PWM_CH4_CC  REGISTER(0x4005005Cu)
#define PWM_CH4_TOP REGISTER(0x40050060u)

#define CSR_EN     (1u << 0)
#define CC_B_SHIFT 16u

#define LED_PIN            25u
#define CYCLES_PER_PERCENT 500u /* so the period is 0.4 ms, too short to flicker */

void board_set_led(uint32_t percent) {
    release_from_reset(RESET_PWM);
    PWM_CH4_TOP = 100 * CYCLES_PER_PERCENT - 1;
    PWM_CH4_CC = (percent * CYCLES_PER_PERCENT) << CC_B_SHIFT;
    PWM_CH4_CSR = CSR_EN;
    GPIO_CTRL(LED_PIN) = FUNCSEL_PWM;
}
