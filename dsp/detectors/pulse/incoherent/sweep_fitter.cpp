#include "dsp/detectors/pulse/incoherent/sweep_fitter.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <tuple>

namespace chirpd::dsp::incoherent {
namespace {

constexpr double kClearGain = 16;  ///< In S/N squared, of one fit over another: 4 deviations.

}  // namespace

SweepFitter::SweepFitter(const Design& design, const Noise& noise, Residuals& residuals)
    : design_(design), noise_(noise), residuals_(residuals), delays_(design.channels()) {
  for (int channel = 0; channel < design.channels(); ++channel)
    delays_[channel] = design.bands.delay(channel);
  whole_ = band_of(0, design.channels());
  for (int width = 1; width <= 2 * design.slice; width += 1 + width / 8) widths_.push_back(width);
  deviations_.resize(widths_.size());
}

Band SweepFitter::band_of(int first, int end) const {
  return {{first, end},
          std::accumulate(delays_.begin() + first, delays_.begin() + end, 0.0) / (end - first)};
}

Fit SweepFitter::cell_of(const Candidate& candidate) const {
  const Channels channels = candidate.channels;
  Fit fit{channels.size() == whole_.size() ? whole_ : band_of(channels.first, channels.end),
          candidate.dm(), static_cast<double>(candidate.end - candidate.width), candidate.width};
  if (const Tier* tier = candidate.tier; tier != nullptr)
    fit.start -=
        (kLead << tier->shift) + design_.bands.last_delay(fit.dm) - fit.dm * fit.band.delay;
  return fit;
}

std::int64_t SweepFitter::start_in(const Fit& fit, int channel) const {
  const double start = fit.start + fit.dm * (delays_[channel] - fit.band.delay) + 0.5;
  const auto whole = static_cast<std::int64_t>(start);
  return whole - (start < static_cast<double>(whole) ? 1 : 0);
}

std::vector<std::int64_t> SweepFitter::starts_of(const Fit& fit) const {
  std::vector<std::int64_t> starts(fit.band.size());
  for (int i = 0; i < fit.band.size(); ++i) starts[i] = start_in(fit, fit.band.first + i);
  return starts;
}

double SweepFitter::sum_of(const Fit& fit) {
  double sum = 0;
  for (int channel = fit.band.first; channel < fit.band.end; ++channel)
    sum += residuals_.sum(channel, start_in(fit, channel), fit.width);
  return sum;
}

/// The boxcar of highest S/N inside a wider one.
Fit SweepFitter::best_within(Fit frame) {
  profile_.assign(frame.width, 0);
  for (int channel = frame.band.first; channel < frame.band.end; ++channel) {
    residuals_.each(
        channel, start_in(frame, channel), frame.width,
        [sums = profile_.data()](std::int64_t i, Residual pixel) { sums[i] += value_of(pixel); });
  }
  totals_.assign(profile_.size() + 1, 0);
  std::inclusive_scan(profile_.begin(), profile_.end(), totals_.begin() + 1, std::plus(), 0.0);
  const double share = std::sqrt(noise_.share_of(frame.band));
  Fit best{frame.band, frame.dm, frame.start, 1, 0, 0};
  for (std::size_t index = 0; index < widths_.size() && widths_[index] <= frame.width; ++index) {
    const int width = widths_[index];
    const double deviation = deviations_[index] * share;
    for (int first = 0; first + width <= frame.width; first += 1 + width / 32) {
      const double sum = totals_[first + width] - totals_[first];
      if (sum > best.snr * deviation)
        best = {frame.band, frame.dm, frame.start + first, width, sum, sum / deviation};
    }
  }
  return best;
}

/// By steps that grow while they gain and shrink when they do not.
Fit SweepFitter::climb(Fit fit) {
  constexpr int kMostSteps = 48;
  const auto gains = [&](double dm, double later, double room) {
    const int margin = fit.width + 2 + static_cast<int>(room);
    const Fit other =
        best_within({fit.band, dm, fit.start + later - margin, fit.width + 2 * margin});
    const bool better = other.snr > fit.snr;
    if (better) fit = other;
    return better;
  };
  fit.snr = -1;
  gains(fit.dm, 0, 0);
  const double sweep = std::abs(delays_[fit.band.first] - delays_[fit.band.end - 1]);
  const auto gains_by = [&](double change) {
    if (sweep == 0) return false;
    const double dm = std::clamp(fit.dm + change / sweep, design_.lowest_dm, design_.highest_dm);
    return dm != fit.dm && gains(dm, 0, std::abs(change) / 2);
  };
  double step = std::max(fit.width, 2);  // Of the sweep, with its sign.
  for (int i = 0; i < kMostSteps; ++i) {
    step *= gains_by(step) ? 2 : gains_by(-step) ? -1 : 0.5;
    if (std::abs(step) < std::max(0.5, fit.width / 16.0)) break;
  }
  // A narrow pulse's place within a spectrum counts too, and moves its best DM.
  for (int i = 0; i < kMostSteps && fit.width < kSpan; ++i) {
    if (!gains(fit.dm, 1 / 3.0, 0) && !gains(fit.dm, -1 / 3.0, 0)) break;
    if (!gains_by(0.5) && !gains_by(-0.5)) break;
  }
  return fit;
}

/// Each band knows the DM well enough for the next.
Fit SweepFitter::grow(Fit fit) {
  const Band seed = fit.band;
  Fit best = fit;
  for (int reach = divide_up(seed.size(), 2); reach < 2 * whole_.size() && fit.snr > 0.6 * best.snr;
       reach *= 2) {
    fit = climb(fit.within(
        band_of(std::max(seed.first - reach, 0), std::min(seed.end + reach, whole_.end))));
    if (fit.snr > best.snr) best = fit;
  }
  return best;
}

/// The channels in which a boxcar has its highest S/N, if that is more than chance would gain.
/// They have some of its own, since what else lies on its sweep is another signal.
Band SweepFitter::brightest_band(const Fit& fit) {
  totals_.assign(1, 0);
  for (int channel = 0; channel < whole_.end; ++channel)
    totals_.push_back(totals_.back() + residuals_.sum(channel, start_in(fit, channel), fit.width));
  int first = 0;
  int end = whole_.end;
  const auto merit = [&](int from, int to) {
    const double sum = totals_[to] - totals_[from];
    return sum * std::abs(sum) / (to - from);
  };
  double best = merit(first, end);
  const auto consider = [&](int from, int to) {
    if (merit(from, to) > best && from < fit.band.end && to > fit.band.first)
      std::tie(best, first, end) = std::tuple(merit(from, to), from, to);
  };
  for (int size = 1; size < whole_.end; size *= 2) {
    for (int from = 0; from < whole_.end; from += std::max(size / 4, 1))
      consider(from, std::min(from + size, whole_.end));
  }
  for (int from = 0; from < end; ++from) consider(from, end);
  for (int to = first + 1; to <= whole_.end; ++to) consider(first, to);
  const double variance = std::pow(fit.sum / fit.snr, 2) / fit.band.size();  // Of a channel.
  return best - merit(0, whole_.end) > kBandGain * variance ? band_of(first, end) : whole_;
}

/// A wrong DM leaves a narrow pulse's outer channels out of its band, which then cannot mend the
/// DM.
Fit SweepFitter::in_own_band(Fit fit) {
  const auto narrowed = [&](const Fit& own) {
    const Band band = brightest_band(own);
    return band.first == own.band.first && band.end == own.band.end ? own : climb(own.within(band));
  };
  fit = narrowed(fit);
  while (fit.dm != 0 && 4 * fit.band.size() < whole_.size()) {
    const int more = 1 + fit.band.size() / 2;
    const Fit other = narrowed(climb(fit.within(
        band_of(std::max(fit.band.first - more, 0), std::min(fit.band.end + more, whole_.end)))));
    if (other.snr <= 1.01 * fit.snr) return other.snr > fit.snr ? other : fit;
    fit = other;
  }
  return fit;
}

Fit SweepFitter::at_dm_zero(const Fit& fit) {
  const auto [early, late] =
      std::minmax({start_in(fit, fit.band.first), start_in(fit, fit.band.end - 1)});
  return best_within({fit.band, 0, static_cast<double>(early - fit.width),
                      static_cast<int>(late - early) + 3 * fit.width});
}

bool SweepFitter::has_empty_middle(const Fit& fit) {
  const Band& band = fit.band;
  const Band middle = band_of(band.first + band.size() / 3, band.end - band.size() / 3);
  return sum_of(fit.within(middle)) * band.size() < fit.sum * middle.size() / 2;
}

/// Its two ends lie apart, and fit clearly better at DM 0 than along its sweep.
bool SweepFitter::is_two_blips(const Fit& fit) {
  if (!has_empty_middle(fit)) return false;
  const int cut = (fit.band.first + fit.band.end) / 2;
  double gain = 0;
  for (const Band& half : {band_of(fit.band.first, cut), band_of(cut, fit.band.end)}) {
    const Fit own = fit.within(half);
    const Fit swept = best_within({half, own.dm, own.start - own.width, 3 * own.width});
    gain += std::pow(at_dm_zero(own).snr, 2) - swept.snr * swept.snr;
  }
  return gain > kClearGain;
}

/// Two that lie apart leave its middle empty. Two that adjoin fit as well at DM 0, each by itself.
bool SweepFitter::may_be_two_blips(const Fit& fit) {
  if (has_empty_middle(fit)) return true;
  const Band& band = fit.band;
  for (int cut = band.first + 1; cut < band.end; cut += 1 + band.size() / 16) {
    if (std::hypot(at_dm_zero(fit.within(band_of(band.first, cut))).snr,
                   at_dm_zero(fit.within(band_of(cut, band.end))).snr) > fit.snr) {
      return true;
    }
  }
  return false;
}

bool SweepFitter::explains(const Fit& rival, const Fit& fit) {
  const double share = noise_.share_of(fit.band);
  // A strong signal has noise of its own, as uneven as that of a sum is skewed. In few channels,
  // two separate blips may lie on one sweep and gain √2 by it.
  const double by_chance = (1.05 + noise_.of(1, fit.width, fit.band).skew / 4) * rival.snr;
  const double by_two = by_chance + 0.75 * (1 - share) * (1 - share) * rival.snr;
  if (fit.snr * fit.snr > rival.snr * rival.snr + kClearGain && fit.snr > by_chance &&
      !(fit.snr > by_two ? is_two_blips(fit) : may_be_two_blips(fit))) {
    return false;
  }
  const std::int64_t first = start_in(rival, rival.band.first);
  double shared = 0;
  for (int channel = fit.band.first; channel < fit.band.end; ++channel) {
    const std::int64_t own = start_in(fit, channel);
    const std::int64_t start = std::max(own, first);
    shared +=
        residuals_.sum(channel, start, std::min(own + fit.width, first + rival.width) - start);
  }
  return shared > std::min(fit.sum, rival.sum) / 2;
}

void SweepFitter::clear(Fit fit, const Band& band, bool for_good) {
  const int longest = design_.stretch();
  const double faint = 2 * fit.sum / fit.snr;
  const Fit core = fit;
  for (const int side : {-1, 1}) {
    Fit beside = core;
    for (beside.start += side * core.width; fit.width < longest && sum_of(beside) > faint;
         beside.start += side * core.width) {
      fit.start = std::min(fit.start, beside.start);
      fit.width += core.width;
    }
  }
  for (int channel = band.first; channel < band.end; ++channel) {
    const int margin =
        1 + core.width / 4 + static_cast<int>(std::abs(fit.dm) * design_.bands.smear(channel) / 2);
    std::int64_t start = start_in(fit, channel) - margin;
    std::int64_t end = start + fit.width + std::int64_t{2} * margin;
    while (end - start < longest && residuals_.sum(channel, start - 1, 1) > 3) --start;
    while (end - start < longest && residuals_.sum(channel, end, 1) > 3) ++end;
    residuals_.clear(channel, start, end - start, for_good);
  }
}

}  // namespace chirpd::dsp::incoherent
