/* In place of the server: takes a question and an argument, and answers with one word. */
#include "runtime.h"

enum {
    COUNT_LOOP, /* the meter's reading for this many rounds of two instructions */
    PEEK        /* the word at this address, once the board is set up */
};

static uint32_t count_loop(uint32_t rounds) {
    board_meter_start();
#if defined(__riscv)
    __asm__ volatile("1: addi %0, %0, -1\n bnez %0, 1b" : "+r"(rounds));
#else
    __asm__ volatile(".syntax unified\n 1: subs %0, #1\n bne 1b" : "+l"(rounds) : : "cc");
#endif
    return board_meter_stop();
}

static uint32_t read_word(void) {
    uint32_t word = 0;
    for (uint32_t shift = 0; shift < 32; shift += 8) {
        word |= (uint32_t)link_poll() << shift;
    }
    return word;
}

int main(void) {
    board_init();
    link_open();
    cpu_ignore_uart(); /* whose interrupt would take the bytes from link_poll() */
    for (;;) {
        uint32_t question = read_word();
        uint32_t argument = read_word();
        uint32_t answer = question == PEEK ? REGISTER(argument) : count_loop(argument);
        link_write((const uint8_t *)&answer, sizeof answer);
    }
}
