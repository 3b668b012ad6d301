"""The `[journal]` section."""

from pydantic import Field

from flotdose.settings.section import Section
from flotdose_adapters.paths import ConfigPath


class JournalSection(Section):
    """What the service keeps on disk."""

    directory: ConfigPath | None = None
    """The state directory. Unset, that of /etc/flotdose/NAME.toml is /var/lib/flotdose/NAME,
    and that of any other NAME.toml is NAME.state beside it."""
    retention_days: float = Field(default=365, gt=0, le=36500)
    """How many days of recording to keep. The learning window and its manual rows outlast it."""
