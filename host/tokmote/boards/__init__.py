"""Board descriptions, the emulator and flashing."""
