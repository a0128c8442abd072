/* The replay server on the console's port, with the vocabulary mapped from its own partition. */
#include "esp_err.h"
#include "esp_partition.h"
#include "freertos/FreeRTOS.h"
#include "sdkconfig.h"
#include "tokmote/server.h"

/* Holds a whole request, even if every byte is escaped. The drivers are used directly because stdio
 * translates line endings. Reads block, which lets the idle task feed the watchdog. */
#define BUFFER_SIZE 2048

#ifdef CONFIG_ESP_CONSOLE_USB_SERIAL_JTAG
#include "driver/usb_serial_jtag.h"

static void port_open(void) {
    usb_serial_jtag_driver_config_t config = {.tx_buffer_size = BUFFER_SIZE,
                                              .rx_buffer_size = BUFFER_SIZE};
    ESP_ERROR_CHECK(usb_serial_jtag_driver_install(&config));
}

static bool port_read(uint8_t *byte) {
    return usb_serial_jtag_read_bytes(byte, 1, portMAX_DELAY) == 1;
}

static void port_write(const uint8_t *bytes, size_t count) {
    usb_serial_jtag_write_bytes(bytes, count, portMAX_DELAY);
}
#elif defined(CONFIG_ESP_CONSOLE_UART)
#include "driver/uart.h"

static void port_open(void) {
    const uart_config_t config = {.baud_rate = CONFIG_ESP_CONSOLE_UART_BAUDRATE,
                                  .data_bits = UART_DATA_8_BITS,
                                  .parity = UART_PARITY_DISABLE,
                                  .stop_bits = UART_STOP_BITS_1,
                                  .source_clk = UART_SCLK_DEFAULT};
    ESP_ERROR_CHECK(uart_driver_install(CONFIG_ESP_CONSOLE_UART_NUM, BUFFER_SIZE, 0, 0, NULL, 0));
    ESP_ERROR_CHECK(uart_param_config(CONFIG_ESP_CONSOLE_UART_NUM, &config));
}

static bool port_read(uint8_t *byte) {
    return uart_read_bytes(CONFIG_ESP_CONSOLE_UART_NUM, byte, 1, portMAX_DELAY) == 1;
}

static void port_write(const uint8_t *bytes, size_t count) {
    uart_write_bytes(CONFIG_ESP_CONSOLE_UART_NUM, bytes, count);
}
#else
#error "In menuconfig, set the console to a UART or to USB Serial/JTAG"
#endif

/* The mapping is never released, because the library reads the image in place. */
static tkm_server_image map_partition(const char *name) {
    const esp_partition_t *partition =
        esp_partition_find_first(ESP_PARTITION_TYPE_DATA, ESP_PARTITION_SUBTYPE_ANY, name);
    ESP_ERROR_CHECK(partition != NULL ? ESP_OK : ESP_ERR_NOT_FOUND);
    tkm_server_image image = {NULL, partition->size};
    esp_partition_mmap_handle_t handle;
    ESP_ERROR_CHECK(esp_partition_mmap(partition, 0, image.size, ESP_PARTITION_MMAP_DATA,
                                       &image.data, &handle));
    return image;
}

void app_main(void) {
    static tkm_server server;
    static uint32_t work[TKM_SERVER_DEFAULT_WORK_SIZE / 4];
    tkm_server_image vocab = map_partition("vocab");
    tkm_server_config config = tkm_server_defaults(vocab.data, vocab.size);
    config.board = CONFIG_IDF_TARGET;
    tkm_status status = tkm_server_init(&server, &config, work, sizeof work);
    ESP_ERROR_CHECK(status == TKM_OK ? ESP_OK : ESP_ERR_INVALID_ARG);

    port_open();
    for (;;) {
        uint8_t byte;
        if (port_read(&byte)) {
            tkm_server_receive(&server, &byte, 1);
        }
        uint8_t reply[64];
        for (size_t count; (count = tkm_server_transmit(&server, reply, sizeof reply)) > 0;) {
            port_write(reply, count);
        }
    }
}
