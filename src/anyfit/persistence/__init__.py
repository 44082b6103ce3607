"""Model files that run no code when they are loaded."""

from anyfit.persistence.files import load, save

__all__ = ["load", "save"]
