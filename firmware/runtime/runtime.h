/* How the parts of the runtime reach one another. A board needs only board.h. */
#ifndef TKM_RUNTIME_H
#define TKM_RUNTIME_H

#include "board.h"

/* From sections.ld. */
extern const uint32_t board_images_start[], board_images_end[];
extern uint32_t image_stack_bottom[], image_stack_top[];

/* From the processor family's folder. */
void cpu_reset_handler(void);
void cpu_disable_interrupts(void);
void cpu_enable_interrupts(void);
void cpu_listen_to_uart(void);
void cpu_ignore_uart(void);
uintptr_t cpu_semihost(uintptr_t operation, const void *argument);

/* From start.c. Sets up RAM, and calls main(). */
void runtime_start(void) __attribute__((noreturn));

/* The most bytes of stack that have been in use since reset. */
uint32_t runtime_stack_used(void);

/* From fault.c. Reports a fault now, and in reply to every frame until the board is reset. */
#define FAULT_STACK_OVERFLOW 0xFFFFFFFFu
void fault_report(uint32_t pc, uint32_t return_address, uint32_t cause) __attribute__((noreturn));

/* From one link_*.c file. */
void link_open(void);
void link_write(const uint8_t *bytes, size_t count);
void link_interrupt(void);

/* Waits for at least one byte, and returns how many there are. *bytes lasts until the next call. */
size_t link_read(const uint8_t **bytes);

/* Whether bytes are waiting that could be lost if they are not read soon. */
bool link_has_input(void);

/* Waits for one byte by polling, for use where no interrupt can be taken. */
uint8_t link_poll(void);

int main(void);

#endif
