"""The C self-test covers every table, of whatever kind the model is."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from elmedge_exporters.c.check import find_compiler, split_command
from elmedge_exporters.c.source import write_source
from elmedge_exporters.lowering import lower_for_c
from tests.c.cases import CASES, INTEGER_CASES
from tests.c.test_export import call
from tests.test_kinds import MODELS

# Flips one bit at a time in the running program's own constants, and prints each place where the self-test missed it.
# A damaged index may crash, which is noticed too.
DAMAGER = """
#include <stdio.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include "pump.h"
#ifdef PUMP_RATE
static pump_stream stream;
#define pump_self_test() pump_self_test(&stream)
#endif
int main(void)
{
    unsigned long address;
    while (scanf("%lu", &address) == 1) {
        int status;
        if (!fork()) {
            alarm(5);
            if (mprotect((void *)(address & ~4095ul), 4096, PROT_READ | PROT_WRITE | PROT_EXEC)) _exit(0);
            *(volatile unsigned char *)address ^= 1;
            _exit(pump_self_test() != 0);
        }
        wait(&status);
        if (status == 0) printf("%lu\\n", address);
    }
    return pump_self_test();
}
"""
EXPORTS = {
    **{name: (model, "float") for name, model in MODELS.items()},
    "doubles-int8": (replace(CASES["double-in-and-out"], precision="int8"), "float"),
    "float16": (CASES["choquet-float16"], "float"),
    **{f"{name}-integer": (INTEGER_CASES[name], "integer") for name in ("sparse", "rules", "window")},
}


def symbols(file, folder):
    """The address and size of each of a binary's constants, as the linker knows them."""
    lines = (line.split() for line in call("nm", "-S", file, cwd=folder).decode().splitlines())
    return {line[3]: (int(line[0], 16), int(line[1], 16)) for line in lines if len(line) == 4 and line[2] in "rRdD"}


@pytest.mark.skipif(sys.platform != "linux", reason="changes the program's own memory")
@pytest.mark.parametrize("name", EXPORTS)
def test_a_flipped_bit_in_any_constant_of_the_compiled_object_is_noticed(name, tmp_path):
    model, arithmetic = EXPORTS[name]
    code = write_source(lower_for_c(model, arithmetic=arithmetic), "pump", "pump.h")
    for file, text in (("pump.h", code.header), ("pump.c", code.source), ("main.c", DAMAGER)):
        (tmp_path / file).write_text(text)
    call("gcc", "-Og", "-fno-pie", "-c", "pump.c", cwd=tmp_path)
    call("gcc", "-no-pie", "main.c", "pump.o", "-lm", "-o", "main", cwd=tmp_path)
    call("objcopy", "-O", "binary", "-j", ".rodata", "pump.o", "constants", cwd=tmp_path)
    constants, linked = np.fromfile(tmp_path / "constants", np.uint8), symbols("main", tmp_path)
    rng, places = np.random.default_rng(0), {}
    for symbol, (offset, size) in symbols("pump.o", tmp_path).items():
        # Before linking, padding and pointers are zeros. The first hundred bytes reach every field of a struct.
        filled = np.flatnonzero(constants[offset : offset + size])
        fields = np.unique(filled[filled < 100] // 4, return_index=True)[1][:: 1 if size <= 100 else 2]
        for byte in {*filled[fields], *filled[-1:], *rng.choice(filled, min(2, len(filled)))}:
            places[linked[symbol][0] + int(byte)] = f"{symbol}+{byte}"
    assert len(places) > 30
    done = subprocess.run(["./main"], input=" ".join(map(str, places)), cwd=tmp_path, capture_output=True, text=True)
    assert [places[int(address)] for address in done.stdout.split()] == []
    assert done.returncode == 0


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (r"C:\tools\gcc.exe -m64", [r"C:\tools\gcc.exe", "-m64"]),
        (r'"C:\Program Files\LLVM\clang.exe" -O1', [r"C:\Program Files\LLVM\clang.exe", "-O1"]),
    ],
)
def test_cc_keeps_its_backslashes_on_windows(command, words, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert split_command(command) == words


@pytest.mark.skipif(sys.platform == "win32", reason="uses a shell script")
def test_cc_may_be_a_path_with_spaces(tmp_path, monkeypatch):
    compiler = tmp_path / "my compiler"
    compiler.write_text('#!/bin/sh\nexec gcc "$@"\n')
    compiler.chmod(0o755)
    monkeypatch.setenv("CC", str(compiler))
    assert find_compiler() == [str(compiler)]
