/* A stand-in for the header that ESP-IDF generates. */
#define CONFIG_IDF_TARGET "stand-in"

#ifndef CONFIG_ESP_CONSOLE_USB_SERIAL_JTAG
#define CONFIG_ESP_CONSOLE_UART          1
#define CONFIG_ESP_CONSOLE_UART_NUM      0
#define CONFIG_ESP_CONSOLE_UART_BAUDRATE 115200
#endif
