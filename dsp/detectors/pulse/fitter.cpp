#include "dsp/detectors/pulse/fitter.hpp"

#include <algorithm>
#include <cmath>

namespace chirpd::dsp::pulse {
namespace {

constexpr int kRounds = 6;

}  // namespace

struct Fitter::Score {
  double slope;
  double cost;
  double patience;  ///< The score that a gap must lose to end the pulse.

  double width;  ///< Of the pulse that is expected.

  double operator()(float power) const { return slope * power - cost; }
};

template <class Visit>
void Fitter::walk(Span span, bool backwards, Visit visit) const {
  claims_.each_free(trial_, span.within(bounds_), backwards,
                    [&](Span part) { return series_.walk(trial_, part, backwards, visit); });
}

Fit Fitter::measure(Span span) const {
  Fit fit{span.within(bounds_)};
  claims_.each_free(trial_, fit.span, false, [&](Span part) {
    fit.samples += static_cast<double>(part.width());
    fit.sum += series_.sum(trial_, part);
    return true;
  });
  return fit;
}

template <class Gain>
Fit Fitter::best_part(Span span, Gain gain) const {
  Span best{span.start, span.start};
  double best_total = -HUGE_VAL;
  std::int64_t start = span.start;
  double total = 0;
  walk(span, false, [&](std::int64_t position, float power) {
    if (total <= 0) {
      total = 0;
      start = position;
    }
    total += gain(power);
    if (total > best_total) {
      best_total = total;
      best = {start, position + 1};
    }
    return true;
  });
  return measure(best);
}

Fitter::Score Fitter::score_for(double level, double width) const {
  const double off = std::max(background_, level / kOnOffRatio);
  const double ratio = std::max(level / off, 1.0001);
  // Channels have their own noise, but a strong pulse fades in all of them at once.
  const double channels = thresholds_.channels;
  const double terms =
      channels / (1 + (channels - 1) * std::pow(1 - 1 / ratio, 2)) / thresholds_.cluster;
  // The longer a pulse, the more chances it has of a deep fade.
  const double chances = std::max(1.0, width / thresholds_.cluster);
  return {(1 - 1 / ratio) / off, std::log(ratio), (7 + 1.3 * std::log(chances)) / terms, width};
}

Fit Fitter::extended(Fit fit, const Score& score, float loudest) const {
  // Each sample of a gap is a chance for noise to pass for the pulse's return.
  const double sure = score.patience + std::log1p(least_gap_);
  for (const bool backwards : {true, false}) {
    double total = 0;
    double sum = 0;
    int samples = 0;
    int gap = 0;  // The samples up to where the total was lowest.
    double lowest = 0;
    walk(backwards ? Span{bounds_.start, fit.span.start} : Span{fit.span.end, bounds_.end},
         backwards, [&](std::int64_t position, float power) {
           power = std::min(power, loudest);
           total += score(power);
           sum += power;
           ++samples;
           if (total <= lowest) {
             lowest = total;
             gap = samples;
           }
           if (total <= 0 && !(gap < least_gap_ && total - lowest > sure)) {
             // A strong pulse's fade is still well over the noise, unless it is very brief.
             const double part = samples / std::max(score.width, fit.samples);
             const bool fade = part < (sum > 4 * background_ * samples ? 1 / 16.0 : 1 / 256.0);
             return total > -score.patience || gap < least_gap_ || fade;
           }
           fit = {fit.span.joined({position, position + 1}), fit.samples + samples, fit.sum + sum};
           total = lowest = sum = samples = gap = 0;
           return true;
         });
  }
  return fit;
}

Fit Fitter::fit_in(Span window) const {
  Fit fit = measure(window);
  for (int round = 0; round < kRounds && fit.samples > 0; ++round) {
    const Score score = score_for(fit.level(), fit.samples);
    const Span before = fit.span;
    fit = extended(best_part(fit.span, score), score, INFINITY);
    if (fit.span == before && round > 0) break;
  }
  return fit;
}

/// Whether pulses of `level` with gaps between them explain a stretch better than its own mean
/// does.
bool Fitter::is_keyed(const Fit& fit, double level) const {
  const Score keyed = score_for(level, fit.samples);
  const double switching =
      std::max(keyed.patience, static_cast<double>(least_gap_) * keyed.cost) / 2;
  // The best totals so far that end with the pulse on, and off.
  double on = 0;
  double off = 0;
  walk(fit.span, false, [&](std::int64_t /*position*/, float power) {
    const double next_off = std::max(off, on - switching);
    on = std::max(on, off - switching) + keyed(power);
    off = next_off;
    return true;
  });
  // Both against the same noise. A pulse far over it has been scored against its own leakage.
  const auto against_noise = [&](double mean) {
    return fit.sum * (1 / background_ - 1 / mean) - fit.samples * std::log(mean / background_);
  };
  const double lifted = against_noise(std::max(background_, level / kOnOffRatio));
  return std::max(on, off) + lifted > against_noise(fit.level()) + 2 * keyed.patience;
}

Fit Fitter::widened(const Fit& fit, Span window) const {
  const Fit whole = measure(window.joined(fit.span));
  const Fit rest{{}, whole.samples - fit.samples, whole.sum - fit.sum};
  // The rest must be more than chance, and enough to make a difference.
  if (rest.samples < 1 || energy(rest) < 0.02 * energy(fit) ||
      energy(rest) <
          2 * background_ * std::sqrt(rest.samples * thresholds_.cluster / thresholds_.channels))
    return fit;
  // Single strong samples count for little, or a train of them would pass for one weak pulse.
  Fit wide = fit;
  double level = rest.level();
  double width = whole.samples;
  for (int round = 0; round < 3 && level > background_; ++round) {
    const Span before = wide.span;
    wide = extended(fit, score_for(level, width), static_cast<float>(7 * level));
    if (wide.span == before || wide.span == fit.span) break;
    level = (wide.sum - fit.sum) / (wide.samples - fit.samples);
    width = wide.samples;
  }
  if (margin(wide) <= margin(fit)) return fit;
  wide = measure(wide.span);
  return is_keyed(wide, fit.level()) ? fit : wide;
}

Fit Fitter::bridged(const Fit& fit, std::int64_t least_gap) const {
  Fitter patient = *this;
  patient.least_gap_ = std::max(least_gap_, least_gap);
  return patient.extended(fit, score_for(fit.level(), fit.samples), INFINITY);
}

Span Fitter::core_of(const Fit& fit) const {
  Fit core = fit;
  for (int round = 0; round < 3 && core.level() >= 8 * background_; ++round) {
    const auto top = static_cast<float>(core.level());
    const Score score = score_for(top, core.samples);
    const double edge = std::max(top / 4.0, score.cost / score.slope);
    const double before = core.samples;
    // The limit comes last, where it compiles to no branch: half of the samples are over it.
    const double most = top - edge;
    core = best_part(core.span, [=](float power) { return smaller(power - edge, most); });
    if (core.samples > 0.9 * before) break;
  }
  return core.span;
}

std::int64_t Fitter::peak_of(Span span) const {
  std::int64_t peak = span.start;
  float highest = -1;
  walk(span, false, [&](std::int64_t position, float power) {
    if (power > highest) peak = position;
    highest = std::max(highest, power);
    return true;
  });
  return peak;
}

}  // namespace chirpd::dsp::pulse
