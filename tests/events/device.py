"""A model's C listener, built for this machine and called through ctypes."""

import ctypes
import subprocess

import numpy as np

from elmedge_exporters.c.file import export_c
from tests.c.cases import STRICT

NO_EVENT = -101


class Device:
    def __init__(self, model, folder, **options):
        export_c(model, folder / "m.c", **options)
        (folder / "size.c").write_text('#include "m.h"\nconst int listener_bytes = (int)sizeof(m_listener);\n')
        command = ["gcc", "-O0", *STRICT, "-shared", "-fPIC", "m.c", "size.c", "-lm", "-o", "m.so"]
        subprocess.run(command, cwd=folder, check=True)
        self.library = ctypes.CDLL(str(folder / "m.so"))
        self.listener = np.full(ctypes.c_int.in_dll(self.library, "listener_bytes").value, 0xA5, np.uint8)
        self.confidence, self.state = np.zeros(1, np.float32), np.zeros(100_000, np.uint8)
        self.call("listener_init", self.listener)

    def call(self, function, *arguments):
        passed = [given.ctypes if isinstance(given, np.ndarray) else given for given in arguments]
        return getattr(self.library, f"m_{function}")(*passed)

    def events(self, samples, function="listen", dtype=np.float32):
        """Each event's class, row from 1, and confidence."""
        state, events = [] if function == "listen" else [self.state], []
        for row, sample in enumerate(np.ascontiguousarray(samples, dtype), 1):
            if (code := self.call(function, *state, self.listener, sample, self.confidence)) != NO_EVENT:
                events.append((code, row, float(self.confidence[0])))
        return events
