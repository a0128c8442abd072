// A SysTick for the firmware's meter. That of rp2040js interrupts as soon as it is cleared, and
// loses a tick each time that it wraps.

const CSR = 0x10;
const RVR = 0x14;
const CVR = 0x18;
const ENABLE = 1 << 0;
const TICKINT = 1 << 1;

export class SysTick {
  control = 0;
  period = 1 << 24;
  ticksToZero = this.period;

  /** Takes over the timer's registers in `chip`. */
  constructor({ core, ppb }) {
    this.core = core;
    const readers = {
      [CSR]: () => this.control,
      [RVR]: () => this.period - 1,
      [CVR]: () => Math.round(this.ticksToZero) % this.period,
    };
    const writers = {
      [CSR]: (value) => (this.control = value),
      [RVR]: (value) => (this.period = value + 1),
      [CVR]: () => (this.ticksToZero = this.period),
    };
    const [read, write] = [ppb.readUint32.bind(ppb), ppb.writeUint32.bind(ppb)];
    ppb.readUint32 = (offset) => (offset in readers ? readers[offset]() : read(offset));
    ppb.writeUint32 = (offset, value) =>
      offset in writers ? writers[offset](value) : write(offset, value);
  }

  advance(ticks) {
    if (this.control & ENABLE && (this.ticksToZero -= ticks) <= 0) {
      this.ticksToZero += this.period;
      if (this.control & TICKINT) {
        this.core.pendingSystick = this.core.interruptsUpdated = true;
      }
    }
  }
}
