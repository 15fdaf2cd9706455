"""Takes seeded steps with the real binary and with a model of the manual, and compares the two."""

from .steps import KINDS, run

__all__ = ["KINDS", "run"]
