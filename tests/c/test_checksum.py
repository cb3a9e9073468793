"""The C self-test covers every table, of whatever kind the model is."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from elmedge_exporters.c.check import find_compiler, split_command
from elmedge_exporters.c.source import write_source
from elmedge_exporters.lowering import lower
from tests.c.cases import CASES
from tests.test_kinds import MODELS

# Flips bits in the running program's own constants, and prints each table where the self-test missed one.
DAMAGER = """
#include <stdio.h>
#include <sys/mman.h>
#include "pump.c"
static int noticed(const void *table, size_t size, size_t byte)
{
    volatile unsigned char *at = (volatile unsigned char *)table + byte % size;
    int failures;
    if (mprotect((void *)((uintptr_t)at & ~(uintptr_t)4095), 4096, PROT_READ | PROT_WRITE | PROT_EXEC)) return 0;
    *at ^= 1;
    failures = pump_self_test();
    *at ^= 1;
    return failures;
}
int main(void) { CHECKS return pump_self_test(); }
"""
SOME = {**MODELS, "doubles-int8": replace(CASES["double-in-and-out"], precision="int8")}


@pytest.mark.skipif(sys.platform != "linux", reason="changes the program's own memory")
@pytest.mark.parametrize("name", SOME)
def test_the_lowest_bit_of_a_weight_in_any_table_is_noticed(name, tmp_path):
    code = write_source(lower(SOME[name]), "pump", "pump.h")
    tables = re.findall(r"^static const (?:FLASH )?(struct )?[\w ]+ (\w+)\[", code.source, re.M)
    rng = np.random.default_rng(0)
    # Of a struct, the first field that is a number: the rest may be padding, and a table of members has pointers.
    places = [
        (table, byte)
        for struct, table in tables
        if not table.startswith("probe_") and not table.endswith("_members")
        for byte in ([0] if struct else [0, 8 * int(rng.integers(1 << 20))])
    ]
    assert len(places) > 5
    checks = "".join(f'if (!noticed({table}, sizeof {table}, {byte})) puts("{table}");' for table, byte in places)
    for file, text in (("pump.h", code.header), ("pump.c", code.source), ("main.c", DAMAGER.replace("CHECKS", checks))):
        (tmp_path / file).write_text(text)
    subprocess.run(["gcc", "-O1", "main.c", "-lm", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.run(["./main"], cwd=tmp_path, capture_output=True, check=True).stdout == b""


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
