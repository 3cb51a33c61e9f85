"""What an administrator can set, as `HILUM_*` variables. `__` reaches into a group."""

from pathlib import Path

from pydantic import PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from gateway.triage import TriageRules
from hilum_core.limits import Limits
from services.qc.rules import QcRules


class Settings(BaseSettings):
    """Read once, then passed to whatever needs it."""

    model_config = SettingsConfigDict(env_prefix="HILUM_", env_nested_delimiter="__", frozen=True)

    models_dir: Path | None = None
    """A site's own models, which take the place of bundled ones of the same name."""
    threads: PositiveInt | None = None
    """For each model; by default, as many as there are cores, up to 8."""
    covix: bool = True
    """Whether to run the CovIx ensemble: classes, findings and the opacity map."""
    qc: QcRules = QcRules()
    triage: TriageRules = TriageRules()
    limits: Limits = Limits()
