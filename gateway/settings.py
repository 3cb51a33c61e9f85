"""What an administrator can set, as `HILUM_*` variables. `__` reaches into a group."""

from pathlib import Path

from pydantic import (
    BaseModel,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from gateway.triage import TriageRules
from hilum_core.limits import Limits
from services.qc.rules import QcRules


class ServerRules(BaseModel, frozen=True, extra="forbid"):
    """What only `hilum serve` needs."""

    require_keys: bool = True
    """Without keys every caller is an admin, so the server listens on loopback only."""
    wait_s: NonNegativeFloat = 30
    """How long an upload's answer waits for the final report, unless the client says."""
    max_wait_s: NonNegativeFloat = 300
    waiting_studies: PositiveInt = 256
    """Being uploaded, queued or running."""
    stall_s: PositiveFloat = 30
    """How long an upload may take over its next 64 kB."""
    reserve_mb: NonNegativeInt = 256
    """Disk space that uploads leave free, so that accepted studies can finish."""
    attempts: PositiveInt = 3
    """How often a study is started before it is blamed for stopping the server."""


class Settings(BaseSettings):
    """Read once, then passed to whatever needs it."""

    model_config = SettingsConfigDict(env_prefix="HILUM_", env_nested_delimiter="__", frozen=True)

    data_dir: Path = Path("~/.local/share/hilum")
    """Holds all of the server's state."""
    models_dir: Path | None = None
    """A site's own models, which take the place of bundled ones of the same name."""
    threads: PositiveInt | None = None
    """For each model; by default, as many as there are cores, up to 8."""
    covix: bool = True
    """Whether to run the CovIx ensemble: classes, findings and the opacity map."""
    qc: QcRules = QcRules()
    triage: TriageRules = TriageRules()
    limits: Limits = Limits()
    server: ServerRules = ServerRules()

    @field_validator("data_dir")
    @classmethod
    def _anchor(cls, path: Path) -> Path:
        return path.expanduser().absolute()
