// Stands in for the RP2040's boot ROM, which rp2040js does not include.

const FLASH_START = 0x10000000;
const RAM_END = 0x20042000;
const BLOCK_SIZE = 512;
const PAGE_SIZE = 256;
const BOOT2_SIZE = 256;

/** Programs the flash with the page in each block of a UF2 file. */
export function loadUf2(chip, uf2) {
  for (let block = 0; block < uf2.length; block += BLOCK_SIZE) {
    const address = uf2.readUInt32LE(block + 12);
    chip.flash.set(uf2.subarray(block + 32, block + 32 + PAGE_SIZE), address - FLASH_START);
  }
}

function crc32Mpeg2(bytes) {
  let crc = ~0;
  for (const byte of bytes) {
    crc ^= byte << 24;
    for (let bit = 0; bit < 8; bit++) {
      crc = (crc << 1) ^ (crc < 0 ? 0x04c11db7 : 0);
    }
  }
  return crc >>> 0;
}

/** Copies the second-stage boot to the top of RAM, checks it, and points the core at it. */
export function enterBoot2(chip) {
  const boot2 = chip.flash.subarray(0, BOOT2_SIZE);
  if (crc32Mpeg2(boot2.subarray(0, -4)) !== chip.flashView.getUint32(BOOT2_SIZE - 4, true)) {
    throw new Error("The second-stage boot has a wrong checksum, so a Pico would not start it.");
  }
  chip.sram.set(boot2, chip.sram.length - BOOT2_SIZE);
  chip.core.PC = chip.core.SP = RAM_END - BOOT2_SIZE;
  chip.core.LR = 0;
}
