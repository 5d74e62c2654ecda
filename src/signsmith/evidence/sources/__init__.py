"""Live literature services. Each module here that sets `SOURCE` is one that a study can name."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from signsmith.boundary.gateway import Gateway
    from signsmith.evidence.sources.live import LiveSources
    from signsmith.evidence.sources.settings import SourceSettings


def open_sources(settings: "SourceSettings", gateway: "Gateway") -> "LiveSources":
    """The clients load only here, so an offline run never imports them. Nothing is sent yet."""
    from signsmith.evidence.sources.live import LiveSources

    return LiveSources(settings, gateway)
