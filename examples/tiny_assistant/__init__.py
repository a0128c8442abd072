"""An assistant whose model runs on the chip too. See docs/tiny-assistant.md."""
