/* The replay server on the console's UART. */
#include <zephyr/device.h>
#include <zephyr/drivers/uart.h>
#include <zephyr/kernel.h>

#include "tokmote/server.h"

extern const uint32_t tkv_vocab[]; /* in vocab.c */
extern const size_t tkv_vocab_size;

/* Holds a whole request, even if every byte is escaped. The host repeats one that loses a byte. */
K_MSGQ_DEFINE(received, 1, 1040, 1);

static void on_interrupt(const struct device *uart, void *unused) {
    ARG_UNUSED(unused);
    uart_irq_update(uart);
    if (uart_irq_rx_ready(uart) > 0) {
        for (uint8_t byte; uart_fifo_read(uart, &byte, 1) == 1;) {
            k_msgq_put(&received, &byte, K_NO_WAIT);
        }
    }
}

int main(void) {
    static tkm_server server;
    static uint32_t work[TKM_SERVER_DEFAULT_WORK_SIZE / 4];
    const struct device *uart = DEVICE_DT_GET(DT_CHOSEN(zephyr_console));
    if (!device_is_ready(uart) || uart_irq_callback_user_data_set(uart, on_interrupt, NULL) != 0) {
        printk("The console is not a UART with interrupts.\n");
        return 0;
    }
    tkm_server_config config = tkm_server_defaults(tkv_vocab, tkv_vocab_size);
    config.board = CONFIG_BOARD;
    tkm_status status = tkm_server_init(&server, &config, work, sizeof work);
    if (status != TKM_OK) {
        printk("The server did not start: %s\n", tkm_status_name(status));
        return 0;
    }

    uart_irq_rx_enable(uart);
    for (;;) {
        uint8_t byte;
        k_msgq_get(&received, &byte, K_FOREVER);
        tkm_server_receive(&server, &byte, 1);
        while (tkm_server_transmit(&server, &byte, 1) > 0) {
            uart_poll_out(uart, byte);
        }
    }
}
