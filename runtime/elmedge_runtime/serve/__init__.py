"""Answering rows on a device."""
