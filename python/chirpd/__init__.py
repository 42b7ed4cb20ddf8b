"""Feeds NumPy arrays to chirpd, reads its events, asks its status, and scans arrays."""

from .control import reload, status
from .errors import (
    ConnectionLost,
    Error,
    EventsLost,
    KeyRefused,
    NoAnswer,
    ScanError,
    ScanWarning,
    SettingsError,
)
from .events import Event
from .feeder import Feeder
from .fleet import FleetSubscriber
from .replay import events
from .scanner import scan
from .snippets import Snippet, read_snippet
from .subscriber import Subscriber

__all__ = [
    "ConnectionLost",
    "Error",
    "Event",
    "EventsLost",
    "Feeder",
    "FleetSubscriber",
    "KeyRefused",
    "NoAnswer",
    "ScanError",
    "ScanWarning",
    "SettingsError",
    "Snippet",
    "Subscriber",
    "events",
    "read_snippet",
    "reload",
    "scan",
    "status",
]
