#include "dsp/detectors/pulse/incoherent/sifter.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <tuple>
#include <utility>

#include "dsp/detectors/pulse/incoherent/off_pulse.hpp"

namespace chirpd::dsp::incoherent {
namespace {

/// A cell on the threshold may be this far under it in the residuals, which are rounded.
constexpr double kLeastStrength = 0.998;

/// From this strength on, a pulse shows whether it fills the band.
constexpr double kPlainStrength = 2;

}  // namespace

Sifter::Sifter(const Design& design, const Noise& noise, Residuals& residuals)
    : design_(design), noise_(noise), residuals_(residuals), delays_(design.channels()) {
  for (int channel = 0; channel < design.channels(); ++channel)
    delays_[channel] = design.bands.delay(channel);
  whole_ = band_of(0, design.channels());
  for (int width = 1; width <= 2 * design.slice; width += 1 + width / 8) widths_.push_back(width);
  deviations_.resize(widths_.size());
}

Sifter::Band Sifter::band_of(int first, int end) const {
  return {first, end,
          std::accumulate(delays_.begin() + first, delays_.begin() + end, 0.0) / (end - first)};
}

std::int64_t Sifter::start_in(const Fit& fit, int channel) const {
  const double start = fit.start + fit.dm * (delays_[channel] - fit.band.delay) + 0.5;
  const auto whole = static_cast<std::int64_t>(start);
  return whole - (start < static_cast<double>(whole) ? 1 : 0);
}

double Sifter::sum_of(const Fit& fit) {
  double sum = 0;
  for (int channel = fit.band.first; channel < fit.band.end; ++channel)
    sum += residuals_.sum(channel, start_in(fit, channel), fit.width);
  return sum;
}

/// From the very pixels that the tree added up.
double Sifter::strength_of(const Candidate& candidate) {
  const Tier* tier = candidate.tier;
  const int last = candidate.channel.value_or(whole_.end - 1);
  double sum = 0;
  for (int channel = candidate.channel.value_or(0); channel <= last; ++channel) {
    const int lag = tier != nullptr ? tier->tree.lag(candidate.trial, channel) << tier->shift : 0;
    sum += residuals_.sum(channel, candidate.end - candidate.width - lag, candidate.width);
  }
  return sum / candidate.threshold;
}

/// The boxcar of highest S/N inside a wider one.
Sifter::Fit Sifter::best_within(Fit frame) {
  profile_.assign(frame.width, 0);
  for (int channel = frame.band.first; channel < frame.band.end; ++channel) {
    residuals_.each(
        channel, start_in(frame, channel), frame.width,
        [sums = profile_.data()](std::int64_t i, Residual pixel) { sums[i] += value_of(pixel); });
  }
  totals_.assign(profile_.size() + 1, 0);
  std::inclusive_scan(profile_.begin(), profile_.end(), totals_.begin() + 1, std::plus(), 0.0);
  const double share = std::sqrt(static_cast<double>(frame.band.size()) / whole_.size());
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

/// Uphill in DM, by steps that grow while they gain and shrink when they do not.
Sifter::Fit Sifter::climb(Fit fit) {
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
  double step = std::max(fit.width, 2);  // Of the sweep, with its sign.
  for (int i = 0; i < kMostSteps && sweep > 0; ++i) {
    const auto gains_by = [&](double change) {
      const double dm = std::clamp(fit.dm + change / sweep, design_.lowest_dm, design_.highest_dm);
      return dm != fit.dm && gains(dm, 0, std::abs(change) / 2);
    };
    step *= gains_by(step) ? 2 : gains_by(-step) ? -1 : 0.5;
    if (std::abs(step) < std::max(0.5, fit.width / 16.0)) break;
  }
  if (fit.width < kSpan && !gains(fit.dm, 1 / 3.0, 0)) gains(fit.dm, -1 / 3.0, 0);
  return fit;
}

/// From one channel to ever more round it. Each band knows the DM well enough for the next.
Sifter::Fit Sifter::grow(Fit fit) {
  const int channel = fit.band.first;
  Fit best = fit;
  for (int reach = 1; reach < 2 * whole_.size() && fit.snr > 0.6 * best.snr; reach *= 2) {
    fit = climb(fit.within(
        band_of(std::max(channel - reach, 0), std::min(channel + reach + 1, whole_.end))));
    if (fit.snr > best.snr) best = fit;
  }
  return best;
}

/// The channels in which a boxcar has its highest S/N, if that is more than chance would gain.
Sifter::Band Sifter::brightest_band(const Fit& fit) {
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
    if (merit(from, to) > best) std::tie(best, first, end) = std::tuple(merit(from, to), from, to);
  };
  for (int size = 1; size < whole_.end; size *= 2) {
    for (int from = 0; from < whole_.end; from += std::max(size / 4, 1))
      consider(from, std::min(from + size, whole_.end));
  }
  for (int from = 0; from < end; ++from) consider(from, end);
  for (int to = first + 1; to <= whole_.end; ++to) consider(first, to);
  const double variance = std::pow(fit.sum / fit.snr, 2) / fit.band.size();  // Of a channel.
  return best - merit(0, whole_.end) > 25 * variance ? band_of(first, end) : whole_;
}

/// A wrong DM leaves a narrow pulse's outer channels out of its band, which then cannot mend the
/// DM.
Sifter::Fit Sifter::in_own_band(Fit fit) {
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

/// The best boxcar at DM 0, in the channels and the time of a sweep.
Sifter::Fit Sifter::at_dm_zero(const Fit& fit) {
  const auto [early, late] =
      std::minmax({start_in(fit, fit.band.first), start_in(fit, fit.band.end - 1)});
  return best_within({fit.band, 0, static_cast<double>(early - fit.width),
                      static_cast<int>(late - early) + 3 * fit.width});
}

/// Two that lie apart leave its middle empty. Two that adjoin fit as well at DM 0, each by itself.
bool Sifter::may_be_two_blips(const Fit& fit) {
  const Band& band = fit.band;
  const Band middle = band_of(band.first + band.size() / 3, band.end - band.size() / 3);
  if (sum_of(fit.within(middle)) * band.size() < fit.sum * middle.size() / 2) return true;
  for (int cut = band.first + 1; cut < band.end; cut += 1 + band.size() / 16) {
    if (std::hypot(at_dm_zero(fit.within(band_of(band.first, cut))).snr,
                   at_dm_zero(fit.within(band_of(cut, band.end))).snr) > fit.snr) {
      return true;
    }
  }
  return false;
}

/// Whether a boxcar at DM 0 is about as good, and has most of the same power.
bool Sifter::explains(const Fit& rival, const Fit& fit) {
  const double share = 1.0 * fit.band.size() / whole_.size();
  // A strong signal has noise of its own, as uneven as that of a sum is skewed. In few channels,
  // two separate blips may lie on one sweep and gain √2 by it.
  const double by_chance = (1.05 + noise_.skew_of(1, fit.width * share) / 4) * rival.snr;
  const double by_two = by_chance + 0.75 * (1 - share) * (1 - share) * rival.snr;
  if (fit.snr * fit.snr > rival.snr * rival.snr + 16 && fit.snr > by_chance &&
      (fit.snr > by_two || !may_be_two_blips(fit))) {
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

/// With its tails, its smear, and whatever else stands out beside it in each channel.
void Sifter::clear(Fit fit, const Band& band, bool for_good) {
  const int longest = kBlockSlices * design_.slice;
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

void Sifter::requote(const Fit& fit, double deviation, Pulse& pulse) {
  std::vector<std::int64_t> starts(whole_.size());
  for (int channel = 0; channel < whole_.end; ++channel) starts[channel] = start_in(fit, channel);
  const Boxcar best = against_off_pulse(residuals_, starts, design_.reach + design_.block(),
                                        {0, fit.width, pulse.snr}, deviation);
  pulse.snr = best.snr;
  if (fit.band.size() < whole_.size()) return;  // Its own channels tell its span better.
  pulse.start += best.first;
  pulse.width = best.width;
}

bool Sifter::sift(const Candidate& candidate, std::int64_t end, std::vector<Pulse>& out) {
  const Tier* tier = candidate.tier;
  const std::optional<int> blip = candidate.channel;
  Fit fit{blip ? band_of(*blip, *blip + 1) : whole_,
          tier != nullptr ? tier->dms[candidate.trial] : 0,
          static_cast<double>(candidate.end - candidate.width), candidate.width};
  if (tier != nullptr)
    fit.start -= (kLead << tier->shift) + design_.bands.last_delay(fit.dm) - fit.dm * whole_.delay;
  // What the channels share adds to the noise at DM 0 alone.
  const auto variance_at = [&](double dm, int width) {
    return std::max(noise_.variance_near(dm, width),
                    tier == nullptr && dm == 0 ? candidate.variance : 0);
  };
  for (std::size_t i = 0; i < widths_.size(); ++i)
    deviations_[i] = noise_.deviation(variance_at(fit.dm, widths_[i]), widths_[i]);
  fit = climb(fit);
  fit = in_own_band(blip ? grow(fit) : fit);
  const Band band = fit.band;
  const bool broad = band.size() == whole_.size();

  if (fit.dm != 0) {
    if (const Fit rival = at_dm_zero(fit); explains(rival, fit)) fit = rival;
  }
  // A longer sweep that is still coming could only cross a part of the band.
  const std::int64_t last = std::max(start_in(fit, 0), start_in(fit, whole_.end - 1));
  const bool for_good = candidate.end + design_.reach <= end ||
                        (candidate.strength >= kPlainStrength && 2 * band.size() > whole_.size() &&
                         last + std::int64_t{kSpan} * fit.width + kRun <= end);
  if (!(fit.snr > 0)) return for_good;

  const double sum = sum_of(fit.within(whole_));
  const double variance = variance_at(fit.dm, fit.width);
  const double deviation = noise_.deviation(variance, fit.width);
  const double sigma = noise_.sigma(sum, variance, fit.width);
  const double in_band =
      noise_.sigma(fit.sum, variance, 1.0 * fit.width * band.size() / whole_.size());
  // Narrow interference must pass in the whole band, and a change of level is no pulse. A blip with
  // a DM was picked from far more cells than the threshold allows for.
  const double least = design_.plan.threshold_sigma;
  const bool interference = fit.dm == 0 && !broad;
  const bool passes = sigma >= least || (!interference && (!blip || in_band >= 1.5 * least));
  if (for_good && passes &&
      (fit.dm != 0 || fit.width <= std::max(design_.widest, design_.slice / 2))) {
    Pulse& pulse =
        out.emplace_back(Pulse{.start = fit.start - fit.dm * band.delay,
                               .width = fit.width,
                               .dm = fit.dm,
                               .channel = (band.first + band.end - 1) / 2.0,
                               .snr = sum / deviation,
                               .sigma = interference ? sigma : std::max(sigma, in_band)});
    if (!interference && !blip) {
      const double cell = candidate.strength * candidate.threshold;
      pulse.snr = std::max(pulse.snr, cell / noise_.deviation(candidate.variance, candidate.width));
      pulse.sigma = std::max(pulse.sigma, noise_.sigma(cell, candidate.variance, candidate.width));
    }
    if (!interference) requote(fit, deviation, pulse);
  }
  // Interference in a few channels that is long or common must not take a crossing pulse along.
  clear(fit, (fit.dm == 0 && fit.width > kSpan) || (blip && !passes) ? band : whole_, for_good);
  return for_good;
}

/// Those that are due and that no pulse has cleared, from the strongest on.
void Sifter::sift_blips(std::int64_t end, std::vector<Pulse>& out) {
  const auto due = std::ranges::stable_partition(
      blips_, [&](const Candidate& blip) { return blip.end + design_.reach > end; });
  std::ranges::stable_sort(due, std::greater(), &Candidate::strength);
  // The last call settles many blocks.
  std::int64_t room =
      std::int64_t{design_.block()} / kRun * (end == kMaxSampleIndex ? design_.held_blocks() : 1);
  for (const Candidate& blip : due) {
    if (strength_of(blip) >= kLeastStrength && room-- > 0) sift(blip, end, out);
  }
  blips_.erase(due.begin(), due.end());
}

void Sifter::add(std::span<const Candidate> candidates) {
  waiting_.insert(waiting_.end(), candidates.begin(), candidates.end());
}

void Sifter::settle(std::int64_t end, std::vector<Pulse>& out) {
  const auto is_due = [&](const Candidate& each) { return each.end + design_.reach <= end; };
  auto due = std::ranges::count_if(waiting_, is_due);
  queue_.clear();
  for (std::size_t i = 0; i < waiting_.size(); ++i) {
    // The bank's sums are limited, so those at DM 0 must be too.
    const double most = waiting_[i].tier != nullptr ? HUGE_VAL : kLeastShare / 2;
    queue_.emplace_back(std::min(waiting_[i].strength, most), i);
  }
  std::ranges::make_heap(queue_);
  bool settled = true;  // All that has been cleared.
  while (!queue_.empty() && (due > 0 || queue_.front().first >= kPlainStrength)) {
    std::ranges::pop_heap(queue_);
    auto& [strength, place] = queue_.back();
    Candidate now = waiting_[place];
    now.strength = strength_of(now);
    bool stays = now.strength >= kLeastStrength;
    if (std::exchange(strength, now.strength) * 0.9 <= now.strength && stays) {
      settled = sift(now, end, out) && settled;
      // It may have led to interference that crossed it.
      strength = strength_of(now);
      stays = strength >= kLeastStrength && strength < now.strength;
    }
    if (stays) {
      std::ranges::push_heap(queue_);
      continue;
    }
    due -= is_due(now) ? 1 : 0;
    if (settled || is_due(now)) waiting_[place].strength = 0;
    queue_.pop_back();
  }
  sift_blips(end, out);
  residuals_.restore();
  std::erase_if(waiting_, [](const Candidate& each) { return each.strength == 0; });
}

}  // namespace chirpd::dsp::incoherent
