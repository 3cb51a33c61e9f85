"""CovIx's inclusion criteria."""

from typing import Literal

from pydantic import BaseModel


class QcRules(BaseModel, frozen=True, extra="forbid"):
    """Which criteria apply."""

    profile: Literal["default", "covix"] = "default"
