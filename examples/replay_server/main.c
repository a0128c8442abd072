/* The replay server on QEMU's RISC-V `virt` machine. For your chip, replace the UART functions. */
#include "tokmote/images.h"
#include "tokmote/server.h"

#define UART_DATA   (*(volatile uint8_t *)0x10000000u) /* a 16550 */
#define UART_FIFOS  (*(volatile uint8_t *)0x10000002u)
#define UART_STATUS (*(volatile uint8_t *)0x10000005u)
#define HAS_BYTE    0x01u
#define HAS_ROOM    0x20u

static uint8_t uart_read(void) {
    while (!(UART_STATUS & HAS_BYTE)) {
    }
    return UART_DATA;
}

static void uart_write(uint8_t byte) {
    while (!(UART_STATUS & HAS_ROOM)) {
    }
    UART_DATA = byte;
}

int main(void) {
    static tkm_server server;
    static uint32_t work[TKM_SERVER_DEFAULT_WORK_SIZE / 4];
    tkm_server_config config = tkm_server_defaults(tokmote_vocab, sizeof tokmote_vocab);
    UART_FIFOS = 0xC1; /* on, at their full depth */
    (void)UART_DATA;   /* or QEMU stops delivering input, if some came before now */
    if (tkm_server_init(&server, &config, work, sizeof work) != TKM_OK) {
        return 1;
    }
    for (;;) {
        uint8_t byte = uart_read();
        tkm_server_receive(&server, &byte, 1);
        while (tkm_server_transmit(&server, &byte, 1) > 0) {
            uart_write(byte);
        }
    }
}
