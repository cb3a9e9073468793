"""Integer arithmetic: each kind's C, beside the NumPy that it must match bit for bit."""
