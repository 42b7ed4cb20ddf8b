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
/// Loud tiles that a thread takes at once: about as many as one read holds.
constexpr int kPartTiles = 48;

/// A ramp goes on a little past the fit.
Span with_ramps(Span extent) { return extent.padded(extent.width() / 8 + kSegment); }

}  // namespace

Blanker::Blanker(const PulseDesign& design, Engine& engine, std::deque<Series>& samples,
                 NoiseRecord& record, cpu::ThreadPool& pool)
    : design_(design), engine_(engine), record_(record), pool_(pool) {
  for (Series& own : samples) lanes_.emplace_back(design, own, record);
}

bool Blanker::is_loud(std::span<const TileNoise> channels) {
  // Compared within the tile, so one that a pulse fills shows only in the tiles at its ends.
  return std::ranges::any_of(channels, [](const TileNoise& tile) {
    return tile.samples > 0 &&
           std::ranges::max(tile.runs) > kLeastLevel / kRunSegments * tile.power;
  });
}

/// Returns the place of the first loud tile that it has not come to.
std::int64_t Blanker::read_ahead(Series& samples, Span loud, std::int64_t scaled) const {
  while (loud.width() > 0) {
    const std::int64_t tile = record_.loud_tiles[loud.start++];
    const Span near = Span{tile * kTile, (tile + 1) * kTile}.padded(kTile).within({0, scaled});
    if (near.width() == 0 || !samples.want(design_.zero_trial, near)) break;
  }
  samples.read_wanted();
  return loud.start;
}

/// At DM 0 a dispersed pulse is a long sweep, and any crest of that looks like a short line. But a
/// crest has neither sharp edges nor a steady envelope, and no silence on either side.
bool Blanker::is_lone_tone(Series& samples, const Pulse& pulse, Span bounds, double noise) const {
  const Span own = pulse.footprint.extent;
  const Span around = with_ramps(own);
  if (!pulse.reported || pulse.level < kLeastLevel * noise || around.within(bounds) != around)
    return false;
  const int trial = design_.zero_trial;
  for (const Span flank : {Span{around.start, own.start}, Span{own.end, around.end}}) {
    if (samples.sum(trial, flank) > 2 * noise * static_cast<double>(flank.width())) return false;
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
  samples.walk(trial, pulse.sighting.span, false, [&](std::int64_t /*position*/, double power) {
    squares += power * power;
    return true;
  });
  const double sum = samples.sum(trial, pulse.sighting.span);
  return squares * static_cast<double>(pulse.sighting.span.width()) <
         sum * sum * (1.05 + 3 * noise / pulse.level);
}

void Blanker::look_at(Lane& lane, std::int64_t tile, Span bounds, Part& part) const {
  Series& samples = lane.samples;
  const Thresholds& thresholds = record_.thresholds_at(tile * kTile);
  const int level = std::clamp(4, thresholds.min_level, thresholds.max_level);
  const Span own = Span{tile * kTile, (tile + 1) * kTile}.within(bounds);
  for (std::int64_t start = own.start; start + kSegment <= own.end; start += kSegment) {
    if (start < part.fitted_to) continue;
    const Chunk& chunk = samples.at(design_.zero_trial, start);
    if (chunk.segment_sums()[(start - chunk.span.start) / kSegment] <
        kLeastLevel * kSegment * thresholds.mean)
      continue;
    const Span window{start, start + width_of(level)};
    if (window.end > bounds.end) return;
    const Cell cell{window, level, design_.zero_trial,
                    static_cast<float>(samples.sum(design_.zero_trial, window)), &thresholds};
    lane.cell_test.begin(bounds);
    const auto residue = lane.cell_test.residue_of(cell);
    if (!residue) continue;
    const Pulse pulse = lane.cell_test.resolve_in_place(cell, *residue);
    const Span extent = pulse.footprint.extent;
    part.first_fit = std::min({part.first_fit, start, extent.start});
    const bool fresh = extent.start >= std::exchange(part.fitted_to, extent.end);
    if (fresh && is_lone_tone(samples, pulse, bounds, thresholds.mean)) part.tones.push_back(pulse);
  }
}

void Blanker::look_through(Lane& lane, Part& part, std::int64_t scaled) const {
  const std::int64_t slice = design_.slice_samples();
  for (std::int64_t place = part.loud.start, read_to = place; place < part.loud.end; ++place) {
    if (place >= read_to) read_to = read_ahead(lane.samples, {place, part.loud.end}, scaled);
    const std::int64_t tile = record_.loud_tiles[place];
    const std::int64_t start = tile * kTile / slice * slice;
    look_at(lane, tile, Span{start - slice, start + 2 * slice}.within({0, scaled}), part);
  }
}

/// The parts are looked through side by side, as if no pulse reached from one into the next. Where
/// one does, that is done again, so neither the parts nor the threads change anything.
void Blanker::find_tones(std::int64_t before, std::int64_t scaled) {
  auto& tiles = record_.loud_tiles;
  const auto end =
      std::ranges::partition_point(tiles, [&](std::int64_t tile) { return tile * kTile < before; });
  const std::int64_t count = end - tiles.begin();
  if (count == 0) return;
  const std::int64_t each = pool_.workers() > 1 ? kPartTiles : count;
  std::vector<Part> parts;
  for (std::int64_t first = 0; first < count; first += each)
    parts.push_back({{first, std::min(first + each, count)}, first == 0 ? fitted_to_ : 0});
  for (Lane& lane : lanes_) lane.samples.clear();
  pool_.run(std::ssize(parts), [&](std::int64_t index, int worker) {
    look_through(lanes_[worker], parts[index], scaled);
  });
  for (Part& part : parts) {
    if (part.loud.start > 0 && fitted_to_ > part.first_fit)
      look_through(lanes_.front(), part = {part.loud, fitted_to_}, scaled);
    if (part.first_fit != kMaxSampleIndex) fitted_to_ = part.fitted_to;
    for (const Pulse& tone : part.tones) {
      Footprint& footprint = pulses.emplace_back(tone).footprint;
      due_.push_back(with_ramps(footprint.extent));
      footprint.density = footprint.energy *= 2 * footprint.whitening->between(kSegment, kTile);
      footprint.extent = footprint.extent.padded(kTile / 2);
      footprint.blanked = true;
    }
  }
  tiles.erase(tiles.begin(), end);
}

std::int64_t Blanker::advance(std::int64_t scaled, bool last) {
  if (!design_.dispersed) return scaled;
  // A pulse is looked for from the slice before its own up to the one after.
  const std::int64_t slice = design_.slice_samples();
  const std::int64_t ready = last ? scaled : (scaled / slice - 1) * slice;
  find_tones(ready, scaled);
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
