"""The exported C under GCC and Clang, as C and C++, from -O0 to -Ofast, on ARM, RISC-V and Xtensa.

Each build has no warning, and then passes its self-tests in an emulator that runs it as a Linux process.
"""

import platform
import re
import subprocess
from typing import NamedTuple

import pytest

from elmedge_exporters.c.source import write_source
from elmedge_exporters.lowering import lower_for_c
from tests.builders import random_model
from tests.c.cases import CASES, INTEGER_CASES, STRICT
from tests.c.loose_flags import EXPORTS, assert_right_under
from tests.c.test_export import call
from tests.signals.models import window_model
from tests.teaching.motions import classifier, motions
from tests.test_kinds import MODELS

pytestmark = pytest.mark.devices
BUILT = {
    "dense": (CASES["choquet-float16"],),
    "wide": (random_model(numeric=520, nodes=(6, 4), activations=("relu", "tanh")), "int8", "integer"),
    "rules": (INTEGER_CASES["rules"], "int8", "integer"),
    "interval": (MODELS["clip-and-interval"],),
    "window": (MODELS["window-classes"], "int8"),
    "counts": (window_model(channels=1, length=210), "int8", "integer", "int16"),
    "detector": (MODELS["mixtures-rows"],),
    "taught": (classifier(motions, teachable=2).model_,),
    "sound": (MODELS["sound-classes"], "int8", "float", "int16"),
}
START = """
%s
void _start(void)
{
    const int failures = %s;
#if defined(__arm__)
    __asm__ volatile("mov r0, %%0; movs r7, #1; svc 0" : : "r"(failures) : "r0");
#else
    __asm__ volatile("mv a0, %%0; li a7, 93; ecall" : : "r"(failures) : "a0");
#endif
}
"""
LAYOUT = "SECTIONS { . = 0x10000; .text : { *(.text* .irom.* .iram.* .*rodata*) } .data : { *(.*data* .*bss*) } }"


class Core(NamedTuple):
    prefix: str
    flags: str
    emulator: str | None
    clang: str | None
    """Its own flags, which name the target and the C library's headers."""
    linking: str = ""


def arm(flags):
    clang = "--target=arm-none-eabi -fshort-enums -isystem /usr/lib/arm-none-eabi/include"
    return Core("arm-none-eabi-", f"-mthumb {flags}", "qemu-arm-static -cpu max", clang)


CORES = {
    "M0": arm("-mcpu=cortex-m0 -mfloat-abi=soft"),
    "M4": arm("-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16"),
    "M4-soft": arm("-mcpu=cortex-m4 -mfloat-abi=soft"),
    "M7": arm("-mcpu=cortex-m7 -mfloat-abi=hard -mfpu=fpv5-d16"),
    "M33": arm("-mcpu=cortex-m33 -mfloat-abi=hard -mfpu=fpv5-sp-d16"),
    "RISC-V": Core(
        "riscv64-unknown-elf-",
        "-march=rv32imac -mabi=ilp32",
        "qemu-riscv32-static",
        "--target=riscv32-unknown-elf -mno-relax -isystem /usr/lib/picolibc/riscv64-unknown-elf/include",
        "--specs=picolibc.specs -Tflat.ld -Wl,--no-relax",
    ),
    # Debian's Clang has no Xtensa. Nor can it be linked here, since its floating-point routines are in the chip's ROM.
    "ESP8266": Core(
        "xtensa-lx106-elf-", "-DESP8266 -mlongcalls", None, None, "--specs=/usr/lib/xtensa-lx106-elf/picolibc.specs"
    ),
}
# So its wider tables are run on another core.
CORES["ESP8266-tables"] = CORES["RISC-V"]._replace(flags=f"{CORES['RISC-V'].flags} -DESP8266", clang=None)
LEVELS = ("-O0", "-Og", "-O1", "-O2", "-Os", "-O3", "-Ofast")
LANGUAGES = ("-std=c99", "-std=gnu17", "-xc++ -std=c++11", "-xc++ -std=c++20")
# Every level on the M4, and elsewhere three in turn, so that each compiler meets each core, level and language.
BUILDS = [
    (compiler, core, level, LANGUAGES[(place + turn + (compiler == "clang")) % len(LANGUAGES)])
    for compiler in ("gcc", "clang")
    for place, core in enumerate(CORES)
    for turn, level in enumerate(LEVELS)
    if (core == "M4" or (turn + place) % 7 in (0, 2, 4) or (core, level) == ("M7", "-Og"))
    and (compiler == "gcc" or CORES[core].clang)
]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    for name, (model, *options) in BUILT.items():
        code = write_source(lower_for_c(model, *options), name, f"{name}.h")
        (folder / f"{name}.h").write_text(code.header)
        (folder / f"{name}.c").write_text(code.source)
    declarations = "".join(f'#include "{name}.h"\n' for name in BUILT) + "static sound_stream stream;"
    failures = "".join(f"{name}_self_test() ? {place} : " for place, name in enumerate(BUILT, 1)) + "0"
    failures = failures.replace("sound_self_test()", "sound_self_test(&stream)")
    (folder / "start.c").write_text(START % (declarations, failures))
    return folder


def gcc_for(core):
    specs = [word for word in core.linking.split() if word.startswith("--specs")]
    return [f"{core.prefix}gcc", *core.flags.split(), *specs]


@pytest.mark.parametrize(("compiler", "core", "level", "language"), BUILDS)
def test_it_builds_cleanly_and_passes_its_self_test(compiler, core, level, language, sources, tmp_path):
    core = CORES[core]
    command = gcc_for(core) if compiler == "gcc" else ["clang", *core.flags.split(), *core.clang.split()]
    files = [sources / f"{name}.c" for name in BUILT]
    call(*command, level, *language.split(), *STRICT, "-fno-exceptions", "-c", *files, cwd=tmp_path)
    if core.emulator is None:
        return
    (tmp_path / "flat.ld").write_text(LAYOUT)
    objects = [f"{name}.o" for name in BUILT]
    linker = [f"{core.prefix}gcc", *core.flags.split(), *core.linking.split(), "-O1", "-nostartfiles", "-Wl,-e,_start"]
    call(*linker, sources / "start.c", *objects, "-lm", "-o", "program", cwd=tmp_path)
    done = subprocess.run([*core.emulator.split(), "./program"], cwd=tmp_path, capture_output=True, timeout=300)
    # The status is the number of the first model whose self-test fails.
    assert done.returncode == 0, (list(BUILT), done.stderr)


@pytest.mark.parametrize("name", BUILT)
def test_on_an_esp8266_the_tables_are_in_flash_and_read_in_words(name, sources, tmp_path):
    call(*gcc_for(CORES["ESP8266"]), "-Os", "-c", sources / f"{name}.c", "-o", "model.o", cwd=tmp_path)
    symbols = call("xtensa-lx106-elf-objdump", "-t", "model.o", cwd=tmp_path).decode()
    found = re.findall(r" O (\S+)\s+(\w+) (\w+)$", symbols, re.M)
    assert {symbol for section, _, symbol in found if section != ".irom.text.elmedge"} <= {"class_names"}
    # With nothing narrower than 32 bits, a table has at least four bytes for each number in its text.
    text = re.sub(r"/\*.*?\*/", "", (sources / f"{name}.c").read_text(), flags=re.S)
    for section, size, symbol in found:
        if section == ".irom.text.elmedge":
            body = re.search(rf" {symbol}\[\d+\] = {{(.*?)\n}};", text, re.S)[1]
            assert int(size, 16) >= 4 * len(re.findall(r"[^\s,{}]+", body)), symbol


@pytest.mark.parametrize("core", ["M4", "ESP8266"])
def test_storing_a_sample_needs_neither_an_fpu_nor_a_library(core, sources, tmp_path):
    call(*gcc_for(CORES[core]), "-O2", "-ffunction-sections", "-c", sources / "window.c", cwd=tmp_path)
    listing = call(f"{CORES[core].prefix}objdump", "--disassemble=window_store", "window.o", cwd=tmp_path).decode()
    operations = set(re.findall(r"^\s*\w+:\t[^\t]+\t(\S+)", listing, re.M))
    assert len(operations) > 5
    assert not {operation for operation in operations if re.match(r"v|blx?$|call", operation)}


LOOSE = [
    ("gcc", "-ffast-math"),
    ("gcc", "-funsafe-math-optimizations"),
    ("gcc", "-ffast-math -fno-finite-math-only"),
    ("clang", "-ffast-math"),
    ("clang", "-funsafe-math-optimizations"),
]
if platform.machine() == "x86_64":
    LOOSE += [("gcc", "-mfpmath=387 -fexcess-precision=fast"), ("gcc", "-mfpmath=387 -ffast-math")]


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize(("compiler", "flags"), LOOSE)
def test_loose_floating_point_changes_no_answer_and_hides_no_error(compiler, flags, export):
    assert_right_under([compiler, *flags.split()], export)


def test_a_compiler_with_no_extensions_needs_none(sources, tmp_path):
    """As MSVC's C is by default: without `restrict`, attributes or inline assembly."""
    forbidden = ["-Drestrict=@", "-D__attribute__(x)=@", "-D__asm__=@", "-D__builtin_fmaf=@", "-D_Pragma(x)=@"]
    (tmp_path / "math.h").write_text(
        "float fabsf(float), logf(float), expf(float), sqrtf(float), copysignf(float, float);\n"
    )
    types = "".join(
        f"typedef __{t.upper()}_TYPE__ {t}_t;\n" for n in (8, 16, 32, 64, "ptr") for t in (f"int{n}", f"uint{n}")
    )
    (tmp_path / "stdint.h").write_text(f"#pragma once\n{types}")
    (tmp_path / "stddef.h").write_text("#pragma once\ntypedef __SIZE_TYPE__ size_t;\n")
    msvc = ["-U__GNUC__", "-U__clang__", "-U__ATOMIC_SEQ_CST", "-D_MSC_VER=1930", "-nostdinc", "-I.", "-w"]
    call("gcc", *msvc, *forbidden, "-fsyntax-only", *(sources / f"{name}.c" for name in BUILT), cwd=tmp_path)
