#include "dsp/detectors/pulse/reporter.hpp"

#include <algorithm>
#include <cmath>

namespace chirpd::dsp::pulse {
namespace {

double decibels(double power) { return 10 * std::log10(std::max(power, 1e-37)); }

}  // namespace

void Reporter::report(Track& track, bool final, Span searched, std::int64_t origin,
                      std::vector<Detection>& out) {
  const Sighting& sighting = track.unreported;
  Span span = sighting.span.within(searched);
  if (span.width() == 0 && track.id == 0) return;
  // An echo is as long as its waveform.
  if (final && !design_.waveform.empty()) span.end += std::ssize(design_.waveform) - 1;
  span = span.within(searched);

  const double sample_rate_hz = design_.input.sample_rate_hz;
  const Reporting& limits = search_.reporting;
  const double duration_s = static_cast<double>(span.end - track.start) / sample_rate_hz;
  if (duration_s < limits.min_duration_s.value_or(0)) return;
  if (limits.max_duration_s && (!final || duration_s > *limits.max_duration_s)) return;

  if (track.id == 0) track.id = next_track_++;
  const double offset_hz = sighting.frequency * sample_rate_hz;
  out.push_back(
      {.track = track.id,
       .final = final,
       .sample = origin + span.start,
       .samples = span.width(),
       .snr_db = decibels(sighting.snr),
       .sigma = sighting.sigma,
       .power_dbfs = decibels(sighting.power * (design_.input.format.complex ? 1 : 4)),
       .estimate = PulseEstimate{
           offset_hz, search_.input.center_freq_hz + offset_hz,
           design_.dispersed ? std::optional(design_.dms[sighting.trial]) : std::nullopt}});
  track.unreported.span.start = span.end;
}

void Reporter::add(std::span<const Sighting> sightings, bool patient, Span searched,
                   std::int64_t origin, std::vector<Detection>& out) {
  const auto close = [&](std::optional<Track>& open) {
    if (open) report(*open, true, searched, origin, out);
    open.reset();
  };
  if (!patient && std::ranges::none_of(sightings, &Sighting::continues)) close(open_[0]);
  const double interval = std::max(search_.reporting.interval_s * design_.input.sample_rate_hz,
                                   static_cast<double>(design_.plan.frame_samples));
  for (const Sighting& sighting : sightings) {
    std::optional<Track>& open = open_.at(sighting.lane);
    if (sighting.continues && open) {
      Sighting& unreported = open->unreported;
      const Span so_far = unreported.span;
      // Only once more follows, so that the final report is never empty.
      if (static_cast<double>(so_far.width()) >= interval && sighting.span.end > so_far.end)
        report(*open, false, searched, origin, out);
      const Span span{unreported.span.start, std::max(so_far.end, sighting.span.end)};
      if (unreported.span.width() == 0 || sighting.sigma > unreported.sigma) unreported = sighting;
      unreported.span = span;
      if (!sighting.open) close(open);
    } else if (sighting.open) {
      close(open);
      open = Track{.start = sighting.span.start, .unreported = sighting};
    } else {
      Track track{.start = sighting.span.start, .unreported = sighting};
      report(track, true, searched, origin, out);
    }
  }
}

}  // namespace chirpd::dsp::pulse
