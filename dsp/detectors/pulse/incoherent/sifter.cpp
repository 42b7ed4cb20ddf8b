#include "dsp/detectors/pulse/incoherent/sifter.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <utility>

#include "dsp/detectors/pulse/clean.hpp"
#include "dsp/detectors/pulse/engine.hpp"
#include "dsp/detectors/pulse/incoherent/off_pulse.hpp"
#include "dsp/detectors/pulse/incoherent/patch.hpp"

namespace chirpd::dsp::incoherent {
namespace {

/// A cell on the threshold may be this far under it in the residuals, which are rounded.
constexpr double kLeastStrength = 0.998;

/// From this strength on, a pulse shows whether it fills the band.
constexpr double kPlainStrength = 2;

/// From this one on, it is not worth the work of measuring the noise beside it.
constexpr double kSureStrength = 4;

/// A fit climbs to the top by itself, so the order need not be exact.
constexpr double kSlack = 0.9;

/// The times of its pixels.
pulse::Span span_of(const Candidate& candidate) {
  const auto [early, late] = std::minmax({candidate.start_in(candidate.channels.first),
                                          candidate.start_in(candidate.channels.end - 1)});
  return {early, late + candidate.width};
}

/// Whether a sweep in a part of the band shares pixels with one in all of it.
bool crosses(const Candidate& part, const Candidate& whole) {
  const auto later = [&](int channel) { return part.start_in(channel) - whole.start_in(channel); };
  const auto [least, most] =
      std::minmax({later(part.channels.first), later(part.channels.end - 1)});
  return least < whole.width && most > -part.width;
}

bool is_spent(const Candidate& candidate) { return candidate.strength < kLeastStrength; }

}  // namespace

Sifter::Sifter(const Design& design, const Noise& noise, Residuals& residuals)
    : design_(design), noise_(noise), residuals_(residuals), fitter_(design, noise, residuals) {}

/// Whether all the cells that share a pixel with it have come.
bool Sifter::is_due(const Candidate& candidate) const {
  return (is_narrow(candidate) ? span_of(candidate).end : candidate.end) + design_.reach <= end_;
}

/// From the very pixels that the tree added up.
double Sifter::strength_of(const Candidate& candidate) {
  lags_.assign(candidate.channels.size(), 0);
  if (const Tier* tier = candidate.tier; tier != nullptr)
    tier->tree.lags(candidate.trial, candidate.channels, tier->shift, lags_);
  return residuals_.sum_along(candidate.channels.first, lags_, candidate.end - candidate.width,
                              candidate.width) /
         candidate.threshold;
}

Sifter::Verdict Sifter::fit_from(const Candidate& candidate) {
  const bool narrow = is_narrow(candidate);
  // What the channels share adds to the noise at DM 0 alone.
  const auto variance_at = [&](double dm, int width) {
    return std::max(noise_.variance_near(dm, width),
                    !narrow && candidate.tier == nullptr && dm == 0 ? candidate.variance : 0);
  };
  const double dm = candidate.dm();
  const double excess =
      narrow ? std::max(candidate.variance / variance_at(dm, candidate.width), 1.0) : 1;
  fitter_.expect([&](int width) { return excess * variance_at(dm, width); });
  Fit fit = fitter_.climb(fitter_.cell_of(candidate));
  if (narrow) fit = fitter_.grow(fit);
  // A weak pulse is taken to fill the band, but not one that only a part of it shows.
  if (const Fit own = fitter_.in_own_band(fit); !narrow || own.snr > std::sqrt(0.5) * fit.snr)
    fit = own;
  if (fit.dm != 0) {
    if (const Fit rival = fitter_.at_dm_zero(fit); fitter_.explains(rival, fit)) fit = rival;
  }
  return {fit, fit.band.size() == design_.channels(), variance_at(fit.dm, fit.width), excess};
}

/// How many times the deviation that `variance` gives it has.
double Sifter::noise_beside(const Fit& fit, double variance) {
  const double expected = noise_.of(variance, fit.width, fit.band).deviation;
  return deviation_beside(residuals_, fit.band.first, fitter_.starts_of(fit), fit.width, expected) /
         expected;
}

/// Empty if it does not pass.
std::optional<Pulse> Sifter::pulse_of(const Candidate& candidate, const Verdict& verdict) {
  const Fit& fit = verdict.fit;
  const double sum = fitter_.sum_of(fit.within(fitter_.whole()));
  const SumNoise whole = noise_.of(verdict.variance, fit.width);
  Pulse pulse{.start = fit.start - fit.dm * fit.band.delay,
              .width = fit.width,
              .dm = fit.dm,
              .channel = (fit.band.first + fit.band.end - 1) / 2.0,
              .snr = sum / whole.deviation,
              .sigma = whole.sigma(sum)};
  const double least = design_.plan.threshold_sigma;
  // Narrow interference must pass in the whole band.
  if (verdict.is_interference() || (fit.dm == 0 && is_narrow(candidate)))
    return pulse.sigma >= least ? std::optional(pulse) : std::nullopt;

  const SumNoise usual = noise_.of(verdict.excess * verdict.variance, fit.width, fit.band);
  const double in_band = usual.sigma(fit.sum);
  // A blip with a DM was picked from far more cells than the threshold allows for.
  const double needed = candidate.is_blip() ? 1.5 * least : least;
  if (candidate.is_blip() && pulse.sigma < least && in_band < needed) return std::nullopt;
  // The noise may be up for a shorter time than any threshold follows.
  if (fit.dm != 0 && in_band < kSureStrength * least) {
    double noisier = noise_beside(fit, verdict.excess * verdict.variance);
    if (is_narrow(candidate) && !candidate.is_blip())
      noisier = std::max(noisier, noise_beside(fitter_.cell_of(candidate), candidate.variance));
    if (noisier > 1) {
      pulse.sigma = usual.sigma(fit.sum / noisier);
      return pulse.sigma >= needed ? std::optional(pulse) : std::nullopt;
    }
  }
  pulse.sigma = std::max(pulse.sigma, in_band);
  if (candidate.is_blip()) return pulse;
  const double cell = candidate.strength * candidate.threshold;
  const SumNoise own = noise_.of(candidate.variance, candidate.width, candidate.channels);
  pulse.sigma = std::max(pulse.sigma, own.sigma(cell));
  if (!is_narrow(candidate)) pulse.snr = std::max(pulse.snr, cell / own.deviation);
  return pulse;
}

void Sifter::requote(const Verdict& verdict, Pulse& pulse) {
  const Fit& fit = verdict.fit;
  const std::vector<std::int64_t> starts = fitter_.starts_of(fit.within(fitter_.whole()));
  const Boxcar best = against_off_pulse(residuals_, starts, design_.reach + design_.stretch(),
                                        {0, fit.width, pulse.snr},
                                        noise_.of(verdict.variance, fit.width).deviation);
  pulse.snr = best.snr;
  if (!verdict.broad) return;  // Its own channels tell its span better.
  pulse.start += best.first;
  pulse.width = best.width;
}

bool Sifter::sift(const Candidate& candidate, std::vector<Pulse>& out) {
  const Verdict verdict = fit_from(candidate);
  const Fit& fit = verdict.fit;
  const Band& whole = fitter_.whole();
  // A longer sweep that is still coming could only cross a part of the band.
  const std::int64_t last =
      std::max(fitter_.start_in(fit, 0), fitter_.start_in(fit, whole.end - 1));
  const bool for_good =
      is_due(candidate) ||
      (candidate.strength >= kPlainStrength && 2 * fit.band.size() > whole.size() &&
       last + std::int64_t{kSpan} * fit.width + kRun <= end_);
  if (!(fit.snr > 0)) return for_good;

  const std::optional<Pulse> pulse = pulse_of(candidate, verdict);
  // A change of level is no pulse.
  if (for_good && pulse &&
      (fit.dm != 0 || fit.width <= std::max(design_.widest, design_.slice / 2))) {
    out.push_back(*pulse);
    if (!verdict.is_interference()) requote(verdict, out.back());
  }
  // Interference in a few channels that is long or common must not take a crossing pulse along.
  const bool spares_others = (fit.dm == 0 && fit.width > kSpan) || (is_narrow(candidate) && !pulse);
  fitter_.clear(fit, spares_others ? fit.band : whole, for_good);
  return for_good;
}

/// Clears a blip that is plainly interference, and too weak for the whole band, without a fit.
bool Sifter::dismiss_blip(const Candidate& blip) {
  constexpr double kLeastTilt = 1.5;
  const Patch patch = patch_of(blip, residuals_);
  // A fitted boxcar may hold a third more than the blip's.
  if (!patch.whole ||
      noise_.of(1, blip.width).sigma(1.4 * patch.sum) >= design_.plan.threshold_sigma)
    return false;
  const double later = tilt_of(blip, patch.channels, residuals_);
  const double tilt = design_.bands.delay(0) > design_.bands.delay(1) ? later : -later;
  if ((design_.highest_dm > 0 && tilt > kLeastTilt) ||
      (design_.lowest_dm < 0 && tilt < -kLeastTilt))
    return false;
  Fit fit = fitter_.cell_of(blip);
  fit.band = fitter_.band_of(patch.channels.first, patch.channels.end);
  fit.sum = patch.sum;
  fit.snr = patch.sum / noise_.of(1, blip.width, fit.band).deviation;
  fitter_.clear(fit, fit.band, is_due(blip));
  return true;
}

/// The candidate in a part of the band that shows a weak one's pixels best, if that is clearly
/// better. A fit from the whole band, which is mostly noise then, might not find those channels.
std::optional<Candidate> Sifter::better_part(const Candidate& whole) {
  if (whole.strength >= kPlainStrength) return std::nullopt;
  const auto snr_of = [&](const Candidate& own) {
    return own.strength * own.threshold /
           noise_.of(own.variance, own.width, own.channels).deviation;
  };
  double most = std::sqrt(std::pow(snr_of(whole), 2) + kBandGain);
  std::optional<Candidate> best;
  for (Candidate part : narrow_) {
    if (part.is_blip() || snr_of(part) <= most || !crosses(part, whole)) continue;
    part.strength = strength_of(part);
    if (is_spent(part) || snr_of(part) <= most) continue;
    most = snr_of(part);
    best = part;
  }
  return best;
}

/// Weak ones wait until they or others are due, or `all` are wanted.
void Sifter::sift_broad(bool all, std::vector<Pulse>& out) {
  auto due = std::ranges::count_if(broad_, [&](const Candidate& each) { return is_due(each); });
  for (Candidate& each : broad_) {
    // The bank's sums are limited, so those at DM 0 must be too.
    queue_.push_back(
        {std::min(each.strength, each.tier != nullptr ? HUGE_VAL : kLeastShare / 2), &each});
  }
  bool settled = true;  // All that has been cleared.
  const auto leave = [&](Candidate& own) {
    due -= is_due(own) ? 1 : 0;
    if (settled || is_due(own)) own.strength = 0;
    return false;
  };
  const auto weigh = [&](Queued& own) {
    if (!all && due == 0 && own.rank < kPlainStrength) return false;
    own.rank = strength_of(*own.candidate);
    return own.rank >= kLeastStrength || leave(*own.candidate);
  };
  pulse::clean(queue_, kSlack, weigh, [&](Queued& own) {
    Candidate now = *own.candidate;
    now.strength = own.rank;
    if (const std::optional<Candidate> part = better_part(now)) {
      settled = sift(*part, out) && settled;
      if (strength_of(*part) < part->strength) return true;
    }
    settled = sift(now, out) && settled;
    // It may have led to interference that crossed it.
    own.rank = strength_of(now);
    return (own.rank >= kLeastStrength && own.rank < now.strength) || leave(*own.candidate);
  });
  std::erase_if(broad_, is_spent);
}

/// Its rank is in deviations, and a blip's is that of its patch.
bool Sifter::weigh_narrow(Queued& queued) {
  Candidate& own = *queued.candidate;
  const double strength = strength_of(own);
  if (strength < kLeastStrength) {
    // What has been cleared for now may yet prove to be nothing.
    if (residuals_.is_settled()) own.strength = 0;
    return false;
  }
  own.strength = strength;
  const Patch patch =
      own.is_blip() ? patch_of(own, residuals_) : Patch{own.channels, strength * own.threshold};
  queued.rank = patch.sum / noise_.of(own.variance, own.width, patch.channels).deviation;
  return true;
}

std::uint64_t Sifter::sift_narrow(std::vector<Pulse>& out) {
  // The last call settles many blocks.
  std::int64_t room =
      std::int64_t{design_.block()} / 4 * (end_ == kMaxSampleIndex ? design_.held_blocks() : 1);
  std::uint64_t passed_over = 0;
  const auto weigh = [&](Queued& own) { return weigh_narrow(own); };
  pulse::clean(queue_, 1, weigh, [&](const Queued& own) {
    Candidate& now = *own.candidate;
    if (!(now.is_blip() && dismiss_blip(now))) {
      if (room-- > 0) {
        sift(now, out);
        if (const double left = strength_of(now); left >= kLeastStrength && left < now.strength)
          return true;
      } else {
        passed_over += is_due(now) ? 1 : 0;
      }
    }
    if (is_due(now)) now.strength = 0;
    return false;
  });
  return passed_over;
}

std::uint64_t Sifter::add(std::span<Candidate> candidates) {
  // The work of weighing one goes with its channels.
  const auto most =
      static_cast<std::int64_t>(pulse::most_fits(design_.block())) * design_.channels();
  std::array room{most, most};
  std::ranges::stable_sort(candidates, std::greater(), &Candidate::strength);
  std::uint64_t lost = 0;
  for (const Candidate& each : candidates) {
    std::int64_t& left = room[is_narrow(each) ? 1 : 0];
    left -= each.channels.size();
    if (left < 0) {
      ++lost;
    } else {
      (is_narrow(each) ? narrow_ : broad_).push_back(each);
    }
  }
  return lost;
}

std::uint64_t Sifter::settle(std::int64_t end, std::vector<Pulse>& out) {
  end_ = end;
  // Other narrow ones share no pixel with one that is due.
  const auto ripe = std::ranges::stable_partition(
      narrow_, [&](const Candidate& each) { return span_of(each).start + design_.reach > end; });
  for (Candidate& each : ripe) each.strength = strength_of(each);
  const bool any_due = std::ranges::any_of(
      ripe, [&](const Candidate& each) { return !is_spent(each) && is_due(each); });
  sift_broad(any_due, out);
  for (Candidate& each : ripe) {
    if (Queued own{0, &each}; any_due && !is_spent(each) && weigh_narrow(own))
      queue_.push_back(own);
  }
  const std::uint64_t passed_over = sift_narrow(out);
  residuals_.restore();
  std::erase_if(narrow_, is_spent);
  return passed_over;
}

}  // namespace chirpd::dsp::incoherent
