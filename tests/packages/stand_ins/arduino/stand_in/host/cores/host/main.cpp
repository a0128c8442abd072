/* A stand-in for an Arduino core. */
#include "Arduino.h"

HardwareSerial Serial;

int main() {
    setup();
    for (;;) {
        loop();
    }
}
