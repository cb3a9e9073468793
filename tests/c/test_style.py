"""What a firmware reviewer would send back: dead lines, lower-case macros and bodies without braces."""

import re

import pytest

from elmedge_exporters.c.source import write_source
from elmedge_exporters.lowering import lower_for_c
from elmedge_runtime.version import __version__
from tests.c.test_checksum import EXPORTS


@pytest.mark.parametrize("name", EXPORTS)
def test_the_source_holds_only_what_the_model_uses_and_is_plainly_laid_out(name):
    model, arithmetic = EXPORTS[name]
    code = write_source(lower_for_c(model, arithmetic=arithmetic), "pump", "pump.h")
    assert f"elmedge {__version__}" in code.source.partition("\n")[0]
    text = re.sub(r"/\*.*?\*/", "", code.source, flags=re.S).replace("\\\n", "")

    # A condition may ask about the compiler or the header, and never about the model.
    about_the_build = r"defined|_[A-Z_]\w+|ESP\w+|ARDUINO\w+|ELMEDGE\w+|PUMP_\w+_ID|FAST_MATH|WIDE_TABLES|PARTS"
    about_the_build += "|ARM_ASSEMBLY"
    for condition in re.findall(r"^#(?:el)?if(?:n?def)? (.*)", text, re.M):
        names = re.findall(r"(?<!')\b[A-Za-z_]\w*", condition)
        assert names, condition
        assert all(re.fullmatch(about_the_build, name) for name in names), condition

    macros = set(re.findall(r"^#define (\w+)", text, re.M))
    assert [macro for macro in macros if not macro.isupper()] == []
    functions = re.findall(r"^(?:INLINE|NOINLINE|static) [^=(\n]*?(\w+)\(", text, re.M)
    assert [function for function in functions if len(re.findall(rf"\b{function}\b", text)) < 2] == []

    while (simpler := re.sub(r"\([^()]*\)", "@", text)) != text:
        text = simpler
    statements = re.sub(r"^#.*|\} while @;", "", text, flags=re.M)
    assert re.findall(r"\b(?:(?:if|for|while) @|else(?! if)|do)\s+[^\s{].*", statements) == []
