#include "dsp/detectors/pulse/reporter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace chirpd::dsp::pulse {
namespace {

double decibels(double power) { return 10 * std::log10(std::max(power, 1e-37)); }

/// The mean of n powers is x with a sigma² of about 2n(x - 1 - ln x), and deviates by 1 / √n.
double boxcar_snr(const Sighting& sighting) {
  const double excess = std::max(sighting.snr - 1, 1e-6);
  return sighting.sigma * excess / std::sqrt(2 * (excess - std::log1p(excess)));
}

std::pair<std::int64_t, std::uint64_t> order_of(const Finding& finding) {
  if (const auto* detection = std::get_if<Detection>(&finding))
    return {detection->sample, detection->track};
  if (const auto* group = std::get_if<Group>(&finding)) return {kMaxSampleIndex - 1, group->name};
  return {kMaxSampleIndex, static_cast<std::uint64_t>(std::get<Overflow>(finding).cause)};
}

}  // namespace

void sort_by_time(std::span<Finding> findings) { std::ranges::sort(findings, {}, order_of); }

void Reporter::report(Track& track, bool final, Span searched, std::int64_t origin) {
  const Sighting& sighting = track.unreported;
  Span span = sighting.span.within(searched);
  if (span.width() == 0 && track.id == 0) return;
  // An echo is as long as its waveform. A carrier was measured before the filter.
  if (final && !design_.waveform.empty() && sighting.lane < kLanes)
    span.end += std::ssize(design_.waveform) - 1;
  span = span.within(searched);

  const double sample_rate_hz = design_.input.sample_rate_hz;
  const double offset_hz = sighting.frequency * sample_rate_hz;
  const bool taken = stages_.report(
      track.id, origin + track.start,
      {.final = final,
       .sample = origin + span.start,
       .samples = span.width(),
       .snr_db = decibels(sighting.snr),
       .sigma = sighting.sigma,
       .power_dbfs = decibels(sighting.power * (design_.input.format.complex ? 1 : 4)),
       .estimate = PulseEstimate{
           offset_hz, search_.input.center_freq_hz + offset_hz,
           design_.dispersed ? std::optional(design_.dms[sighting.trial]) : std::nullopt,
           design_.dispersed ? std::optional(boxcar_snr(sighting)) : std::nullopt}});
  if (taken) track.unreported.span.start = span.end;
}

void Reporter::add(std::span<const Sighting> sightings, bool patient, Span searched,
                   std::int64_t origin) {
  const auto close = [&](std::optional<Track>& open) {
    if (open) report(*open, true, searched, origin);
    open.reset();
  };
  if (!patient && std::ranges::none_of(sightings, &Sighting::continues)) close(open_[0]);
  for (const Sighting& sighting : sightings) {
    std::optional<Track>& open = open_.at(sighting.lane);
    if (sighting.continues && open) {
      Sighting& unreported = open->unreported;
      const Span so_far = unreported.span;
      // Only once more follows, so that the final report is never empty.
      if (stages_.is_due(so_far.width(), design_.plan.frame_samples) &&
          sighting.span.end > so_far.end)
        report(*open, false, searched, origin);
      const Span span{unreported.span.start, std::max(so_far.end, sighting.span.end)};
      const int trial = unreported.trial;  // Only an edge shows the DM.
      if (unreported.span.width() == 0 || sighting.sigma > unreported.sigma) unreported = sighting;
      unreported.span = span;
      unreported.trial = trial;
      // A splinter at the seam may come before the piece that goes on.
      const auto goes_on = [&](const Sighting& later) {
        return later.continues && later.lane == sighting.lane;
      };
      const auto rest = sightings.subspan(&sighting - sightings.data() + 1);
      if (!sighting.open && (patient || std::ranges::none_of(rest, goes_on))) close(open);
    } else if (sighting.open) {
      close(open);
      open = Track{.start = sighting.span.start, .unreported = sighting};
    } else {
      Track track{.start = sighting.span.start, .unreported = sighting};
      report(track, true, searched, origin);
    }
  }
}

}  // namespace chirpd::dsp::pulse
