#include "dsp/detectors/pulse/incoherent/noise.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::incoherent {
namespace {

std::span<const double> dms_of(const Tier& tier, int group) {
  const int first = group * kGroupTrials;
  return std::span(tier.dms).subspan(first, std::min(kGroupTrials, tier.trials() - first));
}

int group_near(const Tier& tier, double dm) {
  const auto trial = static_cast<int>(std::ranges::lower_bound(tier.dms, dm) - tier.dms.begin());
  return std::min(trial, tier.trials() - 1) / kGroupTrials;
}

}  // namespace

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

Noise::Noise(const Design& design)
    : design_(design),
      groups_(design.groups),
      zero_(design.zero_widths.size()),
      before_(kChunkTrials / kGroupTrials),
      live_before_((design.reach + design.block()) / kRun + 3),
      live_for_(design.channels()),
      live_under_(design.channels() + 1) {}

void Noise::forget() {
  blocks_ = 0;
  std::ranges::fill(groups_, Group{});
  std::ranges::fill(zero_, Variance{});
}

void Noise::start_run() {
  runs_ = 0;
  live_before_[0] = 0;
  most_live_.clear();
  std::ranges::fill(live_for_, 0);
}

void Noise::add_block(std::span<const Common> commons, double skew, bool shared_cut) {
  skew_ = skew;
  shared_cut_ = shared_cut;
  ++blocks_;
  for (std::size_t first = 0; first < commons.size(); first += kRun) {
    double live = live_before_[runs_ % std::ssize(live_before_)];
    for (const Common& common : commons.subspan(first, kRun)) live += common.live;
    live_before_[++runs_ % std::ssize(live_before_)] = live;
  }
  most_live_.push_back(std::ranges::max(commons, {}, &Common::live).live);
  if (std::ssize(most_live_) > design_.held_blocks()) most_live_.pop_front();
  live_ = std::max(std::ranges::max(most_live_), 1.0F);
}

void Noise::add_channels(std::span<const float> weights, std::span<const Grade> grades) {
  for (std::size_t c = 0; c < weights.size(); ++c) {
    live_for_[c] = weights[c] * grades[c].usual.spread > 0 ? design_.held_blocks()
                                                           : std::max(live_for_[c] - 1, 0);
    live_under_[c + 1] = live_under_[c] + (live_for_[c] > 0 ? 1 : 0);
  }
}

double Noise::share_of(Channels channels) const {
  if (channels.size() == design_.channels()) return 1;
  return std::clamp<double>(live_under_[channels.end] - live_under_[channels.first], 1, live_) /
         live_;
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

void Noise::trims(const Tier& tier, int first, std::span<Gate> out) {
  for (int i = 0; i < std::ssize(out); ++i) {
    Group& group = groups_[tier.first_group + first + i];
    out[i] = {};
    for (int width = 0; width < kWidths; ++width) {
      if (!has_boxcar(tier.widths[first + i], width)) continue;
      if (!group[width].measured()) group[width].settle(prior_for(tier, first + i));
      out[i].scales[width] = static_cast<float>(
          1 / (kTrim * of(group[width].value(), boxcar_width(width) << tier.shift).deviation));
    }
  }
}

bool Noise::measure(const Tier& tier, int first, std::span<const Probe> probes, bool again) {
  const int cells = design_.block() >> tier.shift;
  const int units = divide_up(cells, kRowUnit);
  const double sweep_per_dm = std::ldexp(design_.bands.sweep(), -tier.shift);
  bool trimmed_well = true;
  for (int i = 0; i < std::ssize(probes) / units; ++i) {
    Group& group = groups_[tier.first_group + first + i];
    if (!again) before_[i] = group;
    const auto dms = dms_of(tier, first + i);
    const double live = live_along((dms.front() + dms.back()) / 2);
    const int probed = divide_up(static_cast<int>(dms.size()), kProbeTrials);
    const double apart = (dms.back() - dms.front()) * sweep_per_dm;
    double prior = prior_for(tier, first + i);
    for (int index = 0; index < kWidths; ++index) {
      if (!has_boxcar(tier.widths[first + i], index)) continue;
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
      const double independent =
          independent_among(count, width, probed, apart) * left * live / live_;
      group[index] = before_[i][index].with(squares * kTrim * kTrim * used,
                                            count * left * live / live_, independent);
      group[index].settle(prior, ceiling_for(tier, first + i, index));
      prior = group[index].value();
      trimmed_well = trimmed_well && prior < kBadTrim * used;
    }
  }
  return trimmed_well;
}

void Noise::gates(const Tier& tier, int first, std::span<Gate> out) const {
  for (int i = 0; i < std::ssize(out); ++i) {
    const Group& group = groups_[tier.first_group + first + i];
    out[i] = {};
    for (int width = 0; width < kWidths; ++width) {
      if (!has_boxcar(tier.widths[first + i], width)) continue;
      const SumNoise sum = of(group[width].value(), boxcar_width(width) << tier.shift);
      out[i].scales[width] = static_cast<float>(1 / sum.sum_at(design_.plan.threshold_sigma));
      out[i].variances[width] = static_cast<float>(group[width].value());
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
      if (!has_boxcar(tier.widths[group], index) || distance >= nearest) continue;
      nearest = distance;
      variance = groups_[tier.first_group + group][index].value();
    }
  }
  return variance;
}

}  // namespace chirpd::dsp::incoherent
