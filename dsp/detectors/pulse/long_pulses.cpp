#include "dsp/detectors/pulse/long_pulses.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/detectors/pulse/noise_summary.hpp"

namespace chirpd::dsp::pulse {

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

void LongPulses::rise(const FloorStep& step, std::int64_t known) {
  const bool swells =
      step.smooth || step.position - risen_ <= design_.ahead_slices * design_.slice_samples();
  risen_ = step.position;
  const TileNoise& under = swells && signals_.empty() && bare_.power > 0 ? bare_ : step.before;
  const double snr = step.after.power / under.power;
  const std::int64_t slice = design_.slice_samples();
  // Those of a block that ends before the rise.
  const Thresholds& thresholds = record_.thresholds_of(
      std::max<std::int64_t>((step.position - slice - design_.block) / design_.cells.hop, 0));
  const CoaddNoise& widest = thresholds.noise[thresholds.max_level];
  const bool stands_out =
      std::isfinite(snr) && snr * widest.mean() >= thresholds.gate.least[thresholds.max_level];
  const int lane = signals_.empty() ? 0 : signals_.back().piece.lane + 1;
  const auto rate = [&](Signal& signal) {
    Sighting& piece = signal.piece;
    signal.peak = step.after;
    piece.snr = step.after.power / signal.under.power;
    piece.sigma = widest.sigma(piece.snr * widest.mean());
    piece.power = step.after.power - signal.under.power;
  };
  const bool noise_like = alike(under, step.after);
  if (Signal* top = lane > 0 ? &signals_.back() : nullptr;
      top != nullptr && swells && (step.smooth || noise_like || snr < 2 || top->swells)) {
    top->swells = true;
    top->noise_like = top->noise_like && alike(top->under, step.after);
    if (step.after.power > top->peak.power) rate(*top);
    return;
  }
  if (!stands_out || lane == kLanes || (step.smooth && noise_like)) return;

  const float before = record_.input_at(step.position - slice).quiet;
  const float after = record_.input_at(std::min(step.position + 3 * slice, known - 1)).quiet;
  // A new whitening filter can lift the floor too.
  if (design_.filtered() && !(after - before > (snr - 1) / 2 * under.power)) return;
  const std::int64_t start = std::min(edge_of(step, known), known - 1);
  const Span first = Span{start, start + slice}.within({0, known});
  if (tone_finder_.is_splatter(record_.whitening_at(start).stops, series_, design_.zero_trial,
                               first, 1 / snr))
    return;
  const ToneFinder::Tone tone = tone_finder_(series_, design_.zero_trial, first, 1 / snr);
  Signal& signal =
      signals_.emplace_back(Signal{{.span = {start, start},
                                    .lane = lane,
                                    .trial = design_.zero_trial,
                                    .frequency = tone.frequency},
                                   under,
                                   {},
                                   noise_like,
                                   swells,
                                   noise_like || !design_.filtered() || after < 1.2F * before
                                       ? 0
                                       : std::sqrt(before) * std::sqrt(after)});
  rate(signal);
}

void LongPulses::fall(const FloorStep& step, std::int64_t known, std::vector<Sighting>& out) {
  while (!signals_.empty()) {
    Signal& signal = signals_.back();
    const double left = step.after.power / signal.under.power;
    if (signal.least_input > 0) return;
    // What is left may be a tail, as after a pulse.
    const bool low =
        left < (step.smooth ? 1.05 * FloorStep::kSmooth : 1.1) + (signal.piece.snr - 1) / 100;
    // A gain that sinks takes the signal with it, and changes nothing else.
    const bool gone = low && (!step.smooth || signal.noise_like || signal.piece.snr > 100 ||
                              !alike(signal.peak, step.after));
    if (!gone && (signal.noise_like || !alike(signal.under, step.after))) return;
    if (!signal.noise_like || (left > 0.9 && !step.smooth))
      report(signal, edge_of(step, known), false, out);
    signals_.pop_back();
    if (left > 0.9) return;
  }
}

/// Looks at the slices that start before `position`, and at the one after each.
void LongPulses::end_with_input(std::int64_t position, std::vector<Sighting>& out) {
  const std::int64_t slice = design_.slice_samples();
  for (; followed_ < position; followed_ += slice) {
    std::erase_if(signals_, [&](Signal& signal) {
      const bool ended = signal.least_input > 0 && followed_ > signal.piece.span.start &&
                         std::max(record_.input_at(followed_).quiet,
                                  record_.input_at(followed_ + slice).quiet) < signal.least_input;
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

void LongPulses::advance(std::int64_t known, bool last, std::vector<Sighting>& out) {
  const std::int64_t slice = design_.slice_samples();
  const std::int64_t wait = (design_.filtered() ? 4 : 2) * slice;  // For what follows a step.
  const std::int64_t sure =
      last ? known : known - wait - slice;  // No step can be waiting before it.
  for (auto& steps = record_.steps;
       !steps.empty() && (last || steps.front().position + wait <= known); steps.pop_front()) {
    const FloorStep& step = steps.front();
    end_with_input(std::min(step.position, known - slice), out);
    std::erase_if(signals_, [&](const Signal& signal) {
      return signal.noise_like && step.position - signal.piece.span.start >
                                      kLongestNoiseFrames * design_.plan.frame_samples;
    });
    if (step.after.power > step.before.power) {
      rise(step, known);
    } else if (step.after.power < step.before.power) {
      fall(step, known, out);
    }
    if (!signals_.empty()) continue;
    if (step.after.power < bare_.power || bare_.power == 0) {
      bare_ = step.after;
    } else if (alike(bare_, step.after)) {
      bare_.power = step.after.power;
    }
  }
  end_with_input(std::min(sure, known - slice), out);
  for (Signal& signal : signals_) {
    if (!signal.noise_like) report(signal, sure, !last, out);
  }
  if (!last) return;
  signals_.clear();
  followed_ = 0;
  risen_ = -kMaxSampleIndex;
}

}  // namespace chirpd::dsp::pulse
