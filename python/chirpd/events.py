"""The type of an event."""

from typing import TypedDict


class _Envelope(TypedDict):
    type: str
    v: int
    stream: str
    segment: int
    seq: int


class Event(_Envelope, total=False):
    """One event, as a plain dict. Its `type` says which keys it has, and it may have more."""

    node: str
    run: str
    wall_time: str
    sample: int
    samples: int | None
    time: str | None
    time_source: str | None
    cause: str

    detector: str
    track: int
    final: bool
    duration_s: float
    snr_db: float
    sigma: float
    power_dbfs: float
    offset_hz: float
    freq_hz: float
    chirp_rate_hz_s: float
    dm: float
    boxcar_snr: float
    frame: int
    range_m: float
    velocity_m_s: float
    azimuth_deg: float
    elevation_deg: float
    x_m: float
    y_m: float
    z_m: float
    bandwidth_hz: float
    clipped: bool
    truncated: bool
    snippet: str

    train: int
    count: int
    intervals_s: list[float]
    period_s: float
    jitter_s: float
    width_s: float
    packet: int
    spreading_factor: int
    symbols: int
    object: int
    first_sample: int
    points: int
    vx_m_s: float
    vy_m_s: float
    vz_m_s: float
    length_m: float
    width_m: float
    height_m: float
    axis_deg: float

    format: str
    sample_rate: float
    center_freq: float
    settings: dict[str, str]
    step_s: float
    suppressed: int
    message: str

    # In a spectrum or an occupancy, `power_dbfs` is a list too.
    low_hz: float | None
    high_hz: float | None
    floor_dbfs: list[float]
    duty: list[float]
    threshold_dbfs: list[float]
    near_m: float
    far_m: float

    samples_received: int
    samples_processed: int
    samples_dropped: int
    samples_unsearched: int
    samples_missing: int
    samples_overdue: int
    samples_nonfinite: int
    samples_blanked: int
    messages_rejected: int
    packets_reordered: int
    packets_repeated: int
    packets_short: int
    packets_foreign: int
    packets_overflowed: int
    detections: int
    detections_suppressed: int
    held_back_s: float
    clock_offset_s: float | None
    buffer_fill: float
    snippets_saved: int
    snippets_lost: int
    busy_s: float
    load: float | None
    latency_s: float | None
    noise_dbfs: float | None
    clipped_share: float | None
    journal: str
