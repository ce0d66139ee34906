"""Validated, immutable problem statements."""
