#include "dsp/detectors/pulse/blanker.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace chirpd::dsp::pulse {
namespace {

/// Over the noise. A weaker pulse's envelope is too rough to tell it from a crest of a sweep.
constexpr float kLeastLevel = 32;
/// And that at which its edges show to within a sample.
constexpr float kSharpLevel = 100;

/// A ramp goes on a little past the fit.
Span with_ramps(Span extent) { return extent.padded(extent.width() / 8 + kSegment); }

}  // namespace

Blanker::Blanker(const PulseDesign& design, Engine& engine, Series& samples, NoiseRecord& record)
    : design_(design),
      engine_(engine),
      samples_(samples),
      record_(record),
      cell_test_(design, {}, samples, record, no_cells_) {}

bool Blanker::is_loud(std::span<const TileNoise> channels) {
  // Compared within the tile, so one that a pulse fills shows only in the tiles at its ends.
  return std::ranges::any_of(channels, [](const TileNoise& tile) {
    return tile.samples > 0 &&
           std::ranges::max(tile.runs) > kLeastLevel / kRunSegments * tile.power;
  });
}

void Blanker::read_ahead(std::int64_t scaled) {
  for (const std::int64_t tile : record_.loud_tiles) {
    const Span near = Span{tile * kTile, (tile + 1) * kTile}.padded(kTile).within({0, scaled});
    read_to_ = tile + 1;
    if (near.width() == 0 || !samples_.want(design_.zero_trial, near)) break;
  }
  samples_.read_wanted();
}

/// At DM 0 a dispersed pulse is a long sweep, and any crest of that looks like a short line. But a
/// crest has neither sharp edges nor a steady envelope, and no silence on either side.
bool Blanker::is_lone_tone(const Pulse& pulse, Span bounds, double noise) const {
  const Span own = pulse.footprint.extent;
  const Span around = with_ramps(own);
  if (!pulse.reported || pulse.level < kLeastLevel * noise || around.within(bounds) != around)
    return false;
  const int trial = design_.zero_trial;
  for (const Span flank : {Span{around.start, own.start}, Span{own.end, around.end}}) {
    if (samples_.sum(trial, flank) > 2 * noise * static_cast<double>(flank.width())) return false;
  }
  // Two tones that touch have up to four times the product of width and bandwidth that one has.
  const auto width = static_cast<double>(own.width());
  const bool sharp = pulse.level > kSharpLevel * noise &&
                     own.width() - pulse.sighting.span.width() <= 2 + own.width() / 64;
  if (sharp && own.width() >= kSegment && std::isfinite(pulse.footprint.density) &&
      width * pulse.footprint.energy < 4.5 * pulse.footprint.density)
    return true;
  if (!pulse.line) return false;
  double squares = 0;
  samples_.walk(trial, pulse.sighting.span, false, [&](std::int64_t /*position*/, double power) {
    squares += power * power;
    return true;
  });
  const double sum = samples_.sum(trial, pulse.sighting.span);
  return squares * static_cast<double>(pulse.sighting.span.width()) <
         sum * sum * (1.05 + 3 * noise / pulse.level);
}

void Blanker::look_at(std::int64_t tile, Span bounds) {
  const Thresholds& thresholds = record_.thresholds_at(tile * kTile);
  const int level = std::clamp(4, thresholds.min_level, thresholds.max_level);
  const Span own = Span{tile * kTile, (tile + 1) * kTile}.within(bounds);
  for (std::int64_t start = own.start; start + kSegment <= own.end; start += kSegment) {
    if (start < fitted_to_) continue;
    const Chunk& chunk = samples_.at(design_.zero_trial, start);
    if (chunk.segment_sums()[(start - chunk.span.start) / kSegment] <
        kLeastLevel * kSegment * thresholds.mean)
      continue;
    const Span window{start, start + width_of(level)};
    if (window.end > bounds.end) return;
    const Cell cell{window, level, design_.zero_trial,
                    static_cast<float>(samples_.sum(design_.zero_trial, window)), &thresholds};
    cell_test_.begin(bounds);
    const auto residue = cell_test_.residue_of(cell);
    if (!residue) continue;
    Pulse pulse = cell_test_.resolve_in_place(cell, *residue);
    Footprint& footprint = pulse.footprint;
    const bool fresh = footprint.extent.start >= std::exchange(fitted_to_, footprint.extent.end);
    if (!fresh || !is_lone_tone(pulse, bounds, thresholds.mean)) continue;
    due_.push_back(with_ramps(footprint.extent));
    footprint.density = footprint.energy *= 2 * footprint.whitening->between(kSegment, kTile);
    footprint.extent = footprint.extent.padded(kTile / 2);
    footprint.blanked = true;
    pulses.push_back(pulse);
  }
}

std::int64_t Blanker::advance(std::int64_t scaled, bool last) {
  if (!design_.dispersed) return scaled;
  // A pulse is looked for from the slice before its own up to the one after.
  const std::int64_t slice = design_.slice_samples();
  const std::int64_t ready = last ? scaled : (scaled / slice - 1) * slice;
  samples_.clear();
  read_to_ = 0;
  for (auto& tiles = record_.loud_tiles; !tiles.empty() && tiles.front() * kTile < ready;
       tiles.pop_front()) {
    if (tiles.front() >= read_to_) read_ahead(scaled);
    const std::int64_t start = tiles.front() * kTile / slice * slice;
    look_at(tiles.front(), Span{start - slice, start + 2 * slice}.within({0, scaled}));
  }
  const std::int64_t released = last ? scaled : std::max<std::int64_t>(ready - slice, 0);
  spans_.clear();
  for (Span& span : due_) {
    const Span part = span.within({0, released});
    if (part.width() == 0) continue;
    spans_.push_back(part);
    span.start = part.end;
    for (std::int64_t i = part.start / slice; i * slice < part.end; ++i)
      record_.mark(i, NoiseRecord::Flaw::raised_floor);
  }
  std::erase_if(due_, [](Span span) { return span.width() == 0; });
  if (!spans_.empty()) engine_.blank(spans_);
  if (last) fitted_to_ = 0;
  return released;
}

}  // namespace chirpd::dsp::pulse
