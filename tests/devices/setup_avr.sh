#!/usr/bin/env bash
# The Arduino builder, the AVR compiler and emulator, and CMake, which test_library.py needs.
set -euo pipefail
packages=(arduino-builder arduino-core-avr gcc-avr avr-libc simavr libsimavr-dev libelf-dev cmake make unzip)
installed=$(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>/dev/null | grep -cx installed || true)
if [ "$installed" != "${#packages[@]}" ]; then
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    $sudo apt-get update -qq
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${packages[@]}"
fi
