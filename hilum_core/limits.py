"""How much input Hilum takes. Each default is above what hospitals really send."""

from pydantic import BaseModel, PositiveInt


class Limits(BaseModel, frozen=True, extra="forbid"):
    """Past any of these, input is refused before the work is done."""

    upload_mb: PositiveInt = 4096
    files: PositiveInt = 10_000
    """In one upload or one zip."""
    frame_megapixels: PositiveInt = 64
    unzipped_mb: PositiveInt = 8192
    radiographs: PositiveInt = 32
    """In one study."""
