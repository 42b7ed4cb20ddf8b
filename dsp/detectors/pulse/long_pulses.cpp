#include "dsp/detectors/pulse/long_pulses.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/detectors/pulse/noise_summary.hpp"
#include "dsp/front/median.hpp"

namespace chirpd::dsp::pulse {
namespace {

/// A signal lasts while the power is so much higher than before it.
constexpr double kLeastLeft = 1.05 * FloorStep::kSmooth;

}  // namespace

/// The likeliest sample for the power to change at.
std::int64_t LongPulses::edge_of(const FloorStep& step, std::int64_t known) {
  if (step.smooth) return std::min(step.position, known);
  const double high = std::max(step.before.power, step.after.power);
  const double low = std::max<double>(std::min(step.before.power, step.after.power), 1e-12 * high);
  const double middle = std::max(high / 4, std::log(high / low) / (1 / low - 1 / high));
  const double sign = step.after.power > step.before.power ? 1 : -1;
  const std::int64_t slice = design_.slice_samples();
  const Span near = Span{step.position - slice, step.position + 2 * slice}.within({0, known});
  std::int64_t edge = near.start;
  double total = 0;
  series_.walk(design_.zero_trial, near, false, [&](std::int64_t position, float power) {
    total += sign * (std::min<double>(power * record_.floor_at(position), 2 * high) - middle);
    if (total < 0) {
      total = 0;
      edge = position + 1;
    }
    return true;
  });
  return edge;
}

/// Those of a block that ends before it.
const Thresholds& LongPulses::thresholds_before(std::int64_t position) const {
  return record_.thresholds_of(std::max<std::int64_t>(
      (position - design_.slice_samples() - design_.block) / design_.cells.hop, 0));
}

bool LongPulses::stands_out(double snr, std::int64_t position) const {
  const Thresholds& thresholds = thresholds_before(position);
  const int widest = thresholds.max_level;
  return snr * thresholds.noise[widest].mean() >= thresholds.gate.least[widest];
}

void LongPulses::rate(Signal& signal, double power, std::int64_t position) const {
  Sighting& piece = signal.piece;
  if (power <= piece.power) return;
  const CoaddNoise& widest = thresholds_before(position).noise[design_.cells.max_level];
  piece.snr = 1 + power / signal.under.power;
  piece.sigma = std::max(piece.sigma, widest.sigma(piece.snr * widest.mean()));
  piece.power = power;
}

void LongPulses::begin(Sighting piece, const TileNoise& under, const TileNoise& peak, double rest,
                       double top) {
  const bool noise_like = peak.samples > 0 && alike(under, peak);
  piece.lane = signals_.empty() ? 0 : signals_.back().piece.lane + 1;
  piece.trial = design_.zero_trial;
  if (piece.lane == kLanes) return;
  Signal& signal = signals_.emplace_back(Signal{piece, under, peak, noise_like, false, rest, top});
  signal.hidden = design_.filtered() && !noise_like && !signal.masked();
  rate(signal, peak.power - under.power, piece.span.start);
}

void LongPulses::rise(const FloorStep& step, std::int64_t known) {
  const TileNoise& under = step.swells && signals_.empty() && bare_.power > 0 ? bare_ : step.before;
  const double snr = step.after.power / under.power;
  const bool noise_like = alike(under, step.after);
  if (!std::isfinite(snr) || (signals_.empty() && step.swells && noise_like)) return;
  const std::int64_t slice = design_.slice_samples();
  const std::int64_t start = std::min(edge_of(step, known), known - 1);
  const Span first = Span{start, start + slice}.within({0, known});
  const ToneFinder::Tone tone = tone_finder_(series_, design_.zero_trial, first, 1 / snr);
  if (!signals_.empty()) {
    Signal& top = signals_.back();
    const bool in_tune =
        (tone.line || step.swells) && std::abs(tone.frequency - top.piece.frequency) < 0.01;
    // What has not doubled the power shows the frequency of what was there.
    if (step.smooth || (noise_like ? step.swells || in_tune : snr < 2 ? step.swells : in_tune)) {
      top.noise_like = top.noise_like && alike(top.under, step.after);
      top.hidden = top.hidden && (design_.filtered() || alike(top.under, step.after));
      if (step.after.power > top.peak.power) top.peak = step.after;
      rate(top, step.after.power - top.under.power, start);
      return;
    }
  } else if (step.swells && snr < 1 / kCarrierTail &&
             under.spectrum[band_of(tone.frequency)] > kNoiseBands / 8.0) {
    return;  // A carrier that has been the floor from the start.
  }
  // What a carrier has beyond its notch is part of it.
  if (!stands_out(snr, step.position) || std::abs(start - carrier_edge_) < 3 * slice) return;

  const double rest = !design_.filtered() ? under.power
                      : &under == &bare_  ? bare_level_ * under.power
                                          : record_.level_at(step.position - slice);
  const double top =
      std::max<double>(record_.level_at(step.position + 3 * slice), level_ahead(step.position));
  // A new whitening filter can lift the floor too, and so can the slope of a pulse.
  const double power = (snr - 1) * under.power;
  if (!(top - rest > power / 2)) return;
  if (tone_finder_.is_splatter(record_, series_, design_.zero_trial, first, {0, known}, 1 - 1 / snr,
                               1 / snr))
    return;
  begin({.span = {start, start}, .frequency = tone.frequency}, under, step.after, rest, top);
}

void LongPulses::fall(const FloorStep& step, std::int64_t known, std::vector<Sighting>& out) {
  while (!signals_.empty()) {
    Signal& signal = signals_.back();
    const double left = step.after.power / signal.under.power;
    // What was masked, or too weak to be told from noise, may have been blanked as a line.
    if (record_.whitening_at(step.position + design_.slice_samples()).new_line &&
        left < kLeastLeft && level_ahead(step.position) > least_level(signal, 0)) {
      signal.hidden = true;
      signal.noise_like = false;
    }
    if (signal.hidden) return;
    // What is left may be a tail, as after a pulse.
    const bool fades = !signal.noise_like && !breaks_off(signal, step.position);
    const bool low = left < (fades ? 3 : 1.1 + kCarrierTail * (signal.piece.snr - 1));
    // A gain that sinks takes the signal with it, and changes nothing else.
    const bool gone = low && (!fades || signal.piece.snr > 100 || !alike(signal.peak, step.after));
    const bool bare = !signal.noise_like && alike(signal.under, step.after);
    if (!gone && !bare) return;
    // The floor lags behind a fade, and does not know whether the signal comes back.
    signal.hidden =
        fades && (step.smooth || !bare || level_ahead(step.position) > 1.5 * step.after.power);
    if (signal.hidden) return;
    if (!signal.noise_like || (left > 0.9 && !step.smooth))
      report(signal, edge_of(step, known), false, out);
    signals_.pop_back();
    if (left > 0.9) return;
  }
}

/// The median of the far half of the look-ahead.
double LongPulses::level_ahead(std::int64_t position) const {
  return noise::median_of<float, true>(design_.ahead_slices / 2, [&](int i) {
    return record_.level_at(position + (design_.ahead_slices - i) * design_.slice_samples());
  });
}

/// Under this it is gone, but for a share of its power as a `tail`.
double LongPulses::least_level(const Signal& signal, double tail) {
  if (signal.masked()) return (signal.rest + signal.top) / 2;
  return signal.gain * std::min(kLeastLeft * signal.rest + tail * signal.top,
                                std::sqrt(signal.rest * signal.top));
}

/// Of a signal that is gone at `position`: whether it went at once, as no fade does.
bool LongPulses::breaks_off(const Signal& signal, std::int64_t position) const {
  const double before = record_.level_at(position - 2 * design_.slice_samples()) / signal.gain;
  return before > (signal.top + signal.rest) / 2;
}

/// Whether a hidden signal is gone by the slice that is being followed.
bool LongPulses::has_ended(const Signal& signal) const {
  if (!signal.hidden || followed_ <= signal.piece.span.start) return false;
  if (signal.masked() && !record_.whitening_at(followed_ + design_.slice_samples()).new_line)
    return true;
  const float level =
      std::max(record_.level_at(followed_), record_.level_at(followed_ + design_.slice_samples()));
  if (level >= least_level(signal, kCarrierTail)) return false;
  // A narrow band of noise has fades as quick as an end, and must stay away.
  if (20 * signal.flutter > signal.top - signal.rest) {
    int high = 0;
    for (int i = 2; i <= design_.ahead_slices; ++i)
      high += record_.level_at(followed_ + i * design_.slice_samples()) >
                      least_level(signal, kCarrierTail)
                  ? 1
                  : 0;
    return 4 * high < design_.ahead_slices;
  }
  return (!signal.masked() && breaks_off(signal, followed_)) ||
         std::max<double>(level, level_ahead(followed_)) < least_level(signal, 0);
}

/// A carrier that swells slowly is blanked before it can lift the floor.
void LongPulses::look_under_blanking() {
  const std::optional<double> line = record_.whitening_at(followed_).new_line;
  const double level = record_.level_at(followed_);
  const double floor = record_.floor_at(followed_);
  if (!signals_.empty() || !carriers_.empty() || !(floor > 0 && level > 0)) return;
  if (const double rest = bare_level_ * floor; !line || rest == 0) {
    bare_level_ = rest > 0 ? bare_level_ * (level > rest ? 1.01 : 0.99) : level / floor;
  } else if (std::min(level, level_ahead(followed_)) > 1.5 * rest) {
    begin({.span = {followed_, followed_}, .frequency = *line},
          gaussian_noise(static_cast<float>(floor), kTile), {}, rest, level);
  }
}

/// Looks at the slices that start before `position`, and at the one after each.
void LongPulses::follow_levels(std::int64_t position, std::vector<Sighting>& out) {
  const std::int64_t slice = design_.slice_samples();
  for (; followed_ < position; followed_ += slice) {
    if (design_.filtered()) look_under_blanking();
    if (signals_.empty()) continue;
    Signal& top = signals_.back();
    const double level = record_.level_at(followed_);
    if (level > top.gain * top.top)
      top.top = std::max(top.top, std::min(level, level_ahead(followed_)) / top.gain);
    if (top.hidden && design_.filtered()) rate(top, top.top - top.rest, followed_);
    // Of two changes the lesser, which is no edge.
    const double last = record_.level_at(followed_ - slice);
    const double change =
        std::min(std::abs(level - last), std::abs(last - record_.level_at(followed_ - 2 * slice)));
    top.flutter += (change / top.gain - top.flutter) / 16;
    std::erase_if(signals_, [&](Signal& signal) {
      const bool ended = has_ended(signal);
      if (ended) report(signal, followed_, false, out);
      return ended;
    });
  }
}

void LongPulses::report(Signal& signal, std::int64_t end, bool open, std::vector<Sighting>& out) {
  Sighting& piece = signal.piece;
  if (open && end <= piece.span.start) return;
  piece.span.end = std::max(end, piece.span.start);
  piece.open = open;
  out.push_back(piece);
  piece.span.start = piece.span.end;
  piece.continues = true;
}

void LongPulses::follow_carriers(std::int64_t known, bool last, std::vector<Sighting>& out) {
  for (auto& readings = record_.readings;
       !readings.empty() && (last || readings.front().position < known); readings.pop_front()) {
    const auto [position, lane, power, frequency] = readings.front();
    const auto [place, fresh] = carriers_.try_emplace(lane);
    Signal& own = place->second;
    if (fresh) {
      own.piece = {.span = {position, position}, .lane = lane, .trial = design_.zero_trial};
      own.under.power = record_.floor_at(position - 2 * design_.slice_samples());
      carrier_edge_ = position;
    }
    if (power == 0) {
      if (own.piece.power > 0) report(own, position, false, out);
      carriers_.erase(place);
    } else if (own.under.power > 0 && stands_out(1 + power / own.under.power, position)) {
      own.piece.frequency = frequency;
      rate(own, power, position);
    }
  }
}

void LongPulses::advance(std::int64_t known, bool last, std::vector<Sighting>& out) {
  const std::int64_t slice = design_.slice_samples();
  const std::int64_t wait = (design_.filtered() ? 4 : 2) * slice;  // For what follows a step.
  const std::int64_t sure =
      last ? known : known - wait - slice;  // No step can be waiting before it.
  follow_carriers(known, last, out);
  for (auto& steps = record_.steps;
       !steps.empty() && (last || steps.front().position + wait <= known); steps.pop_front()) {
    const FloorStep& step = steps.front();
    follow_levels(std::min(step.position, known - slice), out);
    std::erase_if(signals_, [&](const Signal& signal) {
      return signal.noise_like && step.position - signal.piece.span.start >
                                      kLongestNoiseFrames * design_.plan.frame_samples;
    });
    if (step.after.power > step.before.power) {
      rise(step, known);
    } else if (step.after.power < step.before.power) {
      fall(step, known, out);
    }
    for (Signal& signal : signals_) {
      if (signal.hidden && !signal.masked() && step.after.power > 0 &&
          alike(signal.under, step.after))
        signal.gain = step.after.power / signal.under.power;
    }
    if (!signals_.empty()) continue;
    if (step.after.power < bare_.power || bare_.power == 0) {
      bare_ = step.after;
    } else if (alike(bare_, step.after)) {
      bare_.power = step.after.power;
    }
  }
  follow_levels(std::min(sure, known - slice), out);
  for (Signal& signal : signals_) {
    if (!signal.noise_like) report(signal, sure, !last, out);
  }
  for (auto& [lane, carrier] : carriers_) {
    if (carrier.piece.power > 0) report(carrier, sure, !last, out);
  }
  if (!last) return;
  signals_.clear();
  carriers_.clear();
  carrier_edge_ = -kMaxSampleIndex;
  followed_ = 0;
}

}  // namespace chirpd::dsp::pulse
