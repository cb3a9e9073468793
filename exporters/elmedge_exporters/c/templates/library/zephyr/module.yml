name: elmedge_${name}
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
