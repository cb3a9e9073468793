"""The C self-test: a few made-up rows with the results that they must give, and a checksum of every table."""

import zlib
from collections.abc import Sequence

import numpy as np

from elmedge_exporters.c.fusion import TEMPLATES
from elmedge_exporters.fronts.window import WindowEmitter
from elmedge_exporters.lowering import Lowered
from elmedge_exporters.parity import TOLERANCE
from elmedge_exporters.writing.c_tables import Numbers, Table, c_type
from elmedge_exporters.writing.c_template import CPiece
from elmedge_runtime.files.probes import choose_probes, make_probes

_CANDIDATE_WINDOWS = 16
_NUMBER_TYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "float32", "float64")


def self_test_piece(lowered: Lowered, tables: Sequence[Table]) -> CPiece:
    """`tables` are all the others in the file."""
    probes = _probe_tables(lowered)
    checked = [*tables, *probes]
    checksum = zlib.crc32(b"".join(table.checked_bytes() for table in checked)) ^ 0xFFFFFFFF
    fields = {
        "probes": len(probes[0].values),
        "tolerance": TOLERANCE,
        "checksum_lines": [line for table in checked for line in table.checksum_lines()],
        "checksum": f"{checksum:#010x}ul",
    }
    types = [(name, c_type(np.dtype(name)), 8 * np.dtype(name).itemsize) for name in _NUMBER_TYPES]
    needs = [CPiece(TEMPLATES / "checksum.c", {"number_types": types})]
    if isinstance(lowered.front, WindowEmitter):
        needs.append(lowered.front.c_made_up)
    return CPiece(TEMPLATES / "self_test.c", fields, probes, needs=needs)


def _probe_tables(lowered: Lowered) -> list[Numbers]:
    """A window is made up from a seed, sample by sample, so that it takes neither flash nor RAM."""
    model, front = lowered.reference, lowered.front
    if isinstance(front, WindowEmitter):
        seeds, results = choose_probes(model, front.made_up(np.arange(_CANDIDATE_WINDOWS)))
        tables = [Numbers("probe_seeds", seeds.astype(np.uint8))]
    else:
        probes = make_probes(model)
        rows, results = np.array(probes["features"], float), probes["outputs"]
        tables = [
            Numbers("probe_features", np.nan_to_num(rows).astype(front.input_type)),
            Numbers("probe_gaps", np.isnan(rows).astype(np.uint8)),
        ]
    return [*tables, Numbers("probe_results", np.array(results, lowered.head.output_type))]
