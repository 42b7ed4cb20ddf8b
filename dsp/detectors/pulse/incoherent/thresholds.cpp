#include "dsp/detectors/pulse/incoherent/thresholds.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "dsp/core/statistics.hpp"
#include "dsp/detectors/pulse/thresholds.hpp"

namespace chirpd::dsp::incoherent {
namespace {

/// The most false alarms that the parts of the band give, for each one of the whole band.
constexpr double kPartsOverWhole = 1.0 / 3;

// The axes are not independent, and some leaders are one pulse: measured on noise.
constexpr double kPulsesOfLeaders = 0.8;
constexpr double kPulsesOfPartLeaders = 0.6;  ///< Parts overlap, too.

/// The share of the cells over `sigma` that lead their cluster, along an axis where neighbours have
/// a correlation of 1 - `apart`. It is Siegmund's, for a random walk.
double leading_share(double sigma, double apart) {
  const double half = sigma * std::sqrt(std::clamp(apart, 1e-9, 1.0) / 2);
  const double inside = std::erf(half / std::numbers::sqrt2) / 2;
  const double density = std::exp(-half * half / 2) / std::sqrt(2 * std::numbers::pi);
  return 2 * half * inside / (half * (0.5 + inside) + density);
}

/// Counts the cells of a spectrum that fire on their own.
class Leaders {
 public:
  Leaders(const Design& design, double sigma)
      : design_(design),
        sigma_(sigma),
        // The next boxcar is about 1.4 times as wide.
        among_widths_(design.zero_widths.size() == 1 ? 1 : leading_share(sigma, 0.16)) {
    for (int i = 0; i < kWidths; ++i) in_row_[i] = in_row(boxcar_width(i), 1);
  }

  [[nodiscard]] double in_whole_band() const {
    double count = in_groups(true);
    for (const int width : design_.zero_widths) count += in_row(width, stride_of(width));
    return kPulsesOfLeaders * count;
  }
  [[nodiscard]] double in_parts() const { return kPulsesOfPartLeaders * in_groups(false); }

 private:
  [[nodiscard]] double in_row(double width, double step) const {
    return leading_share(sigma_, step / width) / step * among_widths_;
  }

  [[nodiscard]] double in_groups(bool whole) const {
    double count = 0;
    for (const Tier& tier : design_.tiers) {
      for (const RowGroup& group : tier.layout.groups) {
        if ((group.channels.size() == design_.channels()) != whole) continue;
        const double others = group.rows - 1;
        const double step = group.sweep / std::max(others, 1.0);
        for (int i = 0; i < kWidths; ++i) {
          if (!has_boxcar(group.widths, i)) continue;
          const double rows = 1 + others * leading_share(sigma_, step / (4 * boxcar_width(i)));
          count += std::ldexp(rows * in_row_[i], -tier.shift);
        }
      }
    }
    return count;
  }

  const Design& design_;
  double sigma_;
  double among_widths_;
  std::array<double, kWidths> in_row_{};
};

/// In the whole band.
double alarms_per_s(const Design& design, double sigma) {
  return Leaders(design, sigma).in_whole_band() * design.bands.rate_hz *
         std::exp(log_tail_for_sigma(sigma));
}

double parts_over_whole(const Design& design, double sigma) {
  const Leaders leaders(design, sigma);
  return leaders.in_parts() / leaders.in_whole_band();
}

double sigma_for_rate(const Design& design, double per_s) {
  const auto in_whole_band = [&](double share) {
    double low = 0.99;
    double high = 40;
    for (int i = 0; i < 20; ++i) {
      const double middle = (low + high) / 2;
      (alarms_per_s(design, middle) > share * per_s ? low : high) = middle;
    }
    return high;
  };
  double sigma = in_whole_band(1 / (1 + kPartsOverWhole));
  if (const double parts = parts_over_whole(design, sigma); parts < kPartsOverWhole)
    sigma = in_whole_band(1 / (1 + parts));
  if (sigma >= pulse::kLeastSigma) return sigma;
  throw SettingError("false-alarm-rate",
                     "is so high that most of the noise would pass: it is under 1 sigma");
}

}  // namespace

void set_thresholds(const Threshold& threshold, Design& design) {
  const double sigma = threshold.kind == Threshold::Kind::false_alarm_rate
                           ? sigma_for_rate(design, threshold.value)
                           : pulse::sigma_given_by(threshold, design.terms(1));
  const double parts = parts_over_whole(design, sigma);
  design.part_sigma = sigma_for_log_tail(log_tail_for_sigma(sigma) -
                                         std::log(std::max(parts / kPartsOverWhole, 1.0)));
  Plan& plan = design.plan;
  plan.threshold_sigma = sigma;
  plan.pfa = std::exp(log_tail_for_sigma(sigma));
  plan.false_alarms_per_s = alarms_per_s(design, sigma) * (1 + std::min(parts, kPartsOverWhole));
  const auto decibels = [&](std::int64_t samples) {
    return 10 * std::log10(snr_for_log_tail(log_tail_for_sigma(sigma), design.terms(samples)));
  };
  plan.threshold_db = decibels(plan.pulses->min_width);
  plan.pulses->widest_threshold_db = decibels(plan.pulses->max_width);
}

}  // namespace chirpd::dsp::incoherent
