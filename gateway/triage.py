"""From results to a worklist priority."""

from pydantic import BaseModel


class TriageRules(BaseModel, frozen=True, extra="forbid"):
    """Which outputs raise a study's priority."""
