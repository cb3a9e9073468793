"""The version of both distributions. Raise it with every release."""

__version__ = "0.4.0"
