"""Posts rows to the real binary while things break around it, then looks for any broken promise."""

from .checker import check
from .run import Plan, strike
from .stage import STORES, Stage

__all__ = ["STORES", "Plan", "Stage", "check", "strike"]
