#include "dsp/detectors/pulse/incoherent/noise.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "dsp/core/statistics.hpp"
#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::incoherent {
namespace {

constexpr double kTrimmedShare = 0.9939;  ///< Of a Gaussian's variance, within kTrim.

bool has(unsigned widths, int index) { return (widths >> index & 1U) != 0; }

std::span<const double> dms_of(const Tier& tier, int group) {
  const int first = group * kGroupTrials;
  return std::span(tier.dms).subspan(first, std::min(kGroupTrials, tier.trials() - first));
}

int group_near(const Tier& tier, double dm) {
  const auto trial = static_cast<int>(std::ranges::lower_bound(tier.dms, dm) - tier.dms.begin());
  return std::min(trial, tier.trials() - 1) / kGroupTrials;
}

/// The share of the cells over `sigma` that lead their cluster, along an axis where neighbours have
/// a correlation of 1 - `apart`. It is Siegmund's, for a random walk.
double leading_share(double sigma, double apart) {
  const double half = sigma * std::sqrt(std::clamp(apart, 1e-9, 1.0) / 2);
  const double inside = std::erf(half / std::numbers::sqrt2) / 2;
  const double density = std::exp(-half * half / 2) / std::sqrt(2 * std::numbers::pi);
  return 2 * half * inside / (half * (0.5 + inside) + density);
}

double alarms_per_s(const Design& design, double sigma) {
  const auto leaders = [&](double width, double step, bool alone) {
    // The next boxcar is about 1.4 times as wide.
    return leading_share(sigma, step / width) / step * (alone ? 1 : leading_share(sigma, 0.16));
  };
  double count = 0;
  for (const int width : design.zero_widths)
    count += leaders(width, stride_of(width), design.zero_widths.size() == 1);
  for (const Tier& tier : design.tiers) {
    const double scale = std::ldexp(1.0, -tier.shift);
    for (int group = 0; group < tier.groups(); ++group) {
      const auto dms = dms_of(tier, group);
      const auto others = static_cast<double>(dms.size() - 1);
      const double step =
          (dms.back() - dms.front()) * design.bands.sweep() * scale / std::max(others, 1.0);
      for (int i = 0; i < kWidths; ++i) {
        if (!has(tier.widths[group], i)) continue;
        const double width = boxcar_width(i);
        const double trials = 1 + others * leading_share(sigma, step / (4 * width));
        count += scale * trials * leaders(width, 1, design.zero_widths.size() == 1);
      }
    }
  }
  // The axes are not independent, and some leaders are one pulse: measured on noise.
  constexpr double kPulsesOfLeaders = 0.8;
  return kPulsesOfLeaders * count * design.bands.rate_hz * std::exp(log_tail_for_sigma(sigma));
}

}  // namespace

void set_thresholds(const Threshold& threshold, Design& design) {
  double sigma = threshold.value;
  const char* setting = "threshold-sigma";
  if (threshold.kind == Threshold::Kind::false_alarm_rate) {
    setting = "false-alarm-rate";
    double low = 0.99;
    sigma = 40;
    for (int i = 0; i < 20; ++i) {
      const double middle = (low + sigma) / 2;
      (alarms_per_s(design, middle) > threshold.value ? low : sigma) = middle;
    }
  } else if (threshold.kind == Threshold::Kind::pfa) {
    setting = "pfa";
    sigma = sigma_for_log_tail(std::log(threshold.value));
  } else if (threshold.kind == Threshold::Kind::snr_db) {
    setting = "threshold-db";
    sigma = sigma_for_log_tail(log_tail(std::pow(10, threshold.value / 10), design.terms(1)));
  }
  if (!(sigma >= 1)) {
    throw SettingError(setting, "is so low that most of the noise would pass: it is under 1 sigma");
  }
  Plan& plan = design.plan;
  plan.threshold_sigma = sigma;
  plan.pfa = std::exp(log_tail_for_sigma(sigma));
  plan.false_alarms_per_s = alarms_per_s(design, sigma);
  const auto decibels = [&](std::int64_t samples) {
    return 10 * std::log10(snr_for_log_tail(log_tail_for_sigma(sigma), design.terms(samples)));
  };
  plan.threshold_db = decibels(plan.pulses->min_width);
  plan.pulses->widest_threshold_db = decibels(plan.pulses->max_width);
}

Scatter scatter_of(std::span<const float> values) {
  std::vector<float> sizes(values.begin(), values.end());
  std::erase_if(sizes, [](float value) { return std::isnan(value); });
  if (sizes.empty()) return {};
  const float median = noise::ranked(sizes, sizes.size() / 2);
  for (float& size : sizes) size = std::abs(size - median);
  // Unlike their median, this quantile is not 0 for values of one or two bits.
  Scatter scatter{median, noise::ranked(sizes, sizes.size() * 3 / 4) / 1.15};
  for (int round = 0; round < 4 && scatter.deviation > 0; ++round) {
    double count = 0;
    double sum = 0;
    double squares = 0;
    for (const float value : values) {
      const double off = value - scatter.mean;
      if (!(std::abs(off) < kTrim * scatter.deviation)) continue;
      count += 1;
      sum += off;
      squares += off * off;
    }
    scatter = {scatter.mean + sum / count,
               std::sqrt(std::max(squares - sum * sum / count, 0.0) / count / kTrimmedShare)};
  }
  return scatter;
}

Variance Variance::with(double squares, double expected, double independent) const {
  constexpr double kEnough = 40'000;  // That leaves a threshold 0.02 sigma out.
  if (!(expected > 0 && squares > 0)) return *this;
  const double kept = std::clamp(1 - independent / kEnough, 0.0, 63.0 / 64);
  Variance next = *this;
  next.squares_ = kept * squares_ + squares / kTrimmedShare;
  next.expected_ = kept * expected_ + expected;
  next.independent_ = kept * independent_ + independent;
  return next;
}

void Variance::settle(double prior, double ceiling) {
  value_ = prior > 0 ? prior : 1;
  if (!measured()) return;
  const double own = squares_ / expected_;
  const double error = std::sqrt(2 / independent_);
  value_ = prior > 0 ? std::clamp(prior, own / (1 + 2 * error), own * (1 + 2 * error)) : own;
  value_ = std::min(value_, ceiling);
}

double Variance::ceiling() const {
  return measured() ? squares_ / expected_ * (1.05 + 3 * std::sqrt(2 / independent_)) : HUGE_VAL;
}

Noise::Noise(const Design& design)
    : design_(design),
      groups_(design.groups),
      zero_(design.zero_widths.size()),
      before_(kChunkTrials / kGroupTrials),
      live_before_((design.reach + design.block()) / kRun + 3) {}

void Noise::forget() {
  std::ranges::fill(groups_, Group{});
  std::ranges::fill(zero_, Variance{});
}

void Noise::start_run() {
  runs_ = 0;
  live_before_[0] = 0;
  most_live_.clear();
}

void Noise::add_block(std::span<const Common> commons, double skew, bool shared_cut) {
  skew_ = skew;
  shared_cut_ = shared_cut;
  for (std::size_t first = 0; first < commons.size(); first += kRun) {
    double live = live_before_[runs_ % std::ssize(live_before_)];
    for (const Common& common : commons.subspan(first, kRun)) live += common.live;
    live_before_[++runs_ % std::ssize(live_before_)] = live;
  }
  most_live_.push_back(std::ranges::max(commons, {}, &Common::live).live);
  if (std::ssize(most_live_) > design_.held_blocks()) most_live_.pop_front();
  live_ = std::max(std::ranges::max(most_live_), 1.0F);
}

/// The channels that count, on average over the sweeps that end in the latest block.
double Noise::live_along(double dm) const {
  constexpr int kPlaces = 16;
  const SubBands& bands = design_.bands;
  const auto before = [&](std::int64_t run) {
    return run <= 0 ? 0 : live_before_[run % std::ssize(live_before_)];
  };
  double live = 0;
  for (int place = 0; place < kPlaces; ++place) {
    const double delay = bands.delay((place + 0.5) * bands.channels / kPlaces - 0.5);
    const std::int64_t end =
        std::min(runs_, runs_ - std::lround((bands.last_delay(dm) - dm * delay) / kRun));
    live += before(end) - before(end - design_.block() / kRun);
  }
  return live / kPlaces / design_.block();
}

/// The widest boxcar of the tier before, or else the narrowest of the group before. 0 for neither.
double Noise::prior_for(const Tier& tier, int group) const {
  if (tier.first_group > 0) {
    const Tier* finer = &tier - 1;
    while (finer->dms.empty()) --finer;
    const int near = group_near(*finer, dms_of(tier, group).back());
    return groups_[finer->first_group + near][std::bit_width(finer->widths[near]) - 1].value();
  }
  return group > 0 ? groups_[group - 1][std::countr_zero(tier.widths[group - 1])].value() : 0;
}

/// No sweep lines up more of the noise than DM 0 does, or much more than a shorter sweep. What does
/// is a signal, such as a pulsar.
double Noise::ceiling_for(const Tier& tier, int group, int index) const {
  const int width = boxcar_width(index) << tier.shift;
  const auto zero = std::ranges::find(design_.zero_widths, width) - design_.zero_widths.begin();
  double ceiling = shared_cut_ || zero == std::ssize(zero_) ? HUGE_VAL : zero_[zero].ceiling();
  for (int back = 1; back <= group; back *= 2) {
    if (dms_of(tier, group - back).front() * design_.bands.sweep() < width) break;
    ceiling = std::min(ceiling, 1.5 * groups_[tier.first_group + group - back][index].ceiling());
  }
  return ceiling;
}

void Noise::trims(const Tier& tier, int first, std::span<Scales> scales) {
  for (int i = 0; i < std::ssize(scales); ++i) {
    Group& group = groups_[tier.first_group + first + i];
    scales[i] = {};
    for (int width = 0; width < kWidths; ++width) {
      if (!has(tier.widths[first + i], width)) continue;
      if (!group[width].measured()) group[width].settle(prior_for(tier, first + i));
      scales[i].of[width] = static_cast<float>(
          1 / (kTrim * deviation(group[width].value(), boxcar_width(width) << tier.shift)));
    }
  }
}

bool Noise::measure(const Tier& tier, int first, std::span<const Probe> probes, bool again) {
  const int cells = design_.block() >> tier.shift;
  const int units = cells / kRowUnit;
  const double sweep_per_dm = std::ldexp(design_.bands.sweep(), -tier.shift);
  bool trimmed_well = true;
  for (int i = 0; i < std::ssize(probes) / units; ++i) {
    Group& group = groups_[tier.first_group + first + i];
    if (!again) before_[i] = group;
    const auto dms = dms_of(tier, first + i);
    const double live = live_along((dms.front() + dms.back()) / 2);
    const int probed = divide_up(static_cast<int>(dms.size()), kProbeTrials);
    const double apart = (dms.back() - dms.front()) * sweep_per_dm / 2;
    double prior = prior_for(tier, first + i);
    for (int index = 0; index < kWidths; ++index) {
      if (!has(tier.widths[first + i], index)) continue;
      double squares = 0;
      double count = 0;
      for (const Probe& probe : probes.subspan(static_cast<std::size_t>(i) * units, units)) {
        squares += probe.squares[index];
        count += probe.count[index];
      }
      const double width = boxcar_width(index);
      // What the channels share is that much of a short sweep's noise.
      double left = 1;
      for (int probe = 0; shared_cut_ && probe < probed; ++probe) {
        const double sweep = std::abs(dms[dms.size() - 1 - probe * kProbeTrials]) * sweep_per_dm;
        const auto [shorter, longer] = std::minmax(sweep, width);
        left -= width / longer * (1 - shorter / longer / 3) / probed;
      }
      const double used = group[index].value();
      const double alike = 1 + (probed - 1) * std::min(1.5 * width / apart, 1.0);
      const double independent = count / std::max(width / 1.5, 1.0) / alike * left * live / live_;
      group[index] = before_[i][index].with(squares * kTrim * kTrim * used,
                                            count * left * live / live_, independent);
      group[index].settle(prior, ceiling_for(tier, first + i, index));
      prior = group[index].value();
      trimmed_well = trimmed_well && prior < 1.3 * used;
    }
  }
  return trimmed_well;
}

void Noise::gates(const Tier& tier, int first, std::span<Scales> scales) const {
  for (int i = 0; i < std::ssize(scales); ++i) {
    const Group& group = groups_[tier.first_group + first + i];
    for (int width = 0; width < kWidths; ++width) {
      const int spectra = boxcar_width(width) << tier.shift;
      scales[i].of[width] = has(tier.widths[first + i], width)
                                ? static_cast<float>(1 / threshold(group[width].value(), spectra))
                                : 0;
    }
  }
}

double Noise::variance_near(double dm, int width) const {
  double nearest = HUGE_VAL;
  double variance = 1;
  for (const Tier& tier : design_.tiers) {
    if (tier.dms.empty()) continue;
    const int group = group_near(tier, dm);
    const double sweep =
        std::abs(dm - std::clamp(dm, tier.dms.front(), tier.dms.back())) * design_.bands.sweep();
    for (int index = 0; index < kWidths; ++index) {
      const double distance = std::abs((boxcar_width(index) << tier.shift) - width) + sweep;
      if (!has(tier.widths[group], index) || distance >= nearest) continue;
      nearest = distance;
      variance = groups_[tier.first_group + group][index].value();
    }
  }
  return variance;
}

double Noise::deviation(double variance, double width) const {
  return std::sqrt(variance * live_ * width);
}

double Noise::skew_of(double variance, double width) const {
  return std::clamp(skew_ * std::sqrt(variance / (live_ * width)), 1e-5, 2.0);
}

// A sum of powers follows a gamma law, whose cube root is Gaussian (Wilson and Hilferty).

double Noise::threshold(double variance, int width) const {
  const double skew = skew_of(variance, width);
  const double root = 1 - skew * skew / 36 + design_.plan.threshold_sigma * skew / 6;
  return deviation(variance, width) * 2 / skew * (root * root * root - 1);
}

double Noise::sigma(double sum, double variance, double width) const {
  const double skew = skew_of(variance, width);
  return 6 / skew *
         (std::cbrt(1 + sum / deviation(variance, width) * skew / 2) - 1 + skew * skew / 36);
}

}  // namespace chirpd::dsp::incoherent
