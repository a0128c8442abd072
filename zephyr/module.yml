name: tokmote
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
