#include "dsp/detectors/range_doppler/targets.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "dsp/core/statistics.hpp"
#include "dsp/detectors/range_doppler/cfar.hpp"

namespace chirpd::dsp::radar {
namespace {

/// Single precision leaves spurs this far below the strongest thing in a frame.
constexpr double kDynamicRange = 1e-13;
constexpr double kChannelStepsAnOctave = 3;

/// Removing a mean changes a target's shape near cell 0, so there the shape itself is fitted.
double offset_near_null(const Axis& axis, int cell, double below, double above) {
  if (2 * cell > axis.size) cell -= axis.size;
  double best = 0;
  double least = 1e300;
  for (int step = -47; step <= 24; ++step) {
    const double offset = (cell < 0 ? -step : step) / 48.0;
    const auto at = [&](int other) { return axis.near_null(other, cell + offset); };
    const double peak = at(cell);
    const double misfit = std::hypot(at(cell - 1) / peak - below, at(cell + 1) / peak - above);
    if (misfit < least) {
      least = misfit;
      best = offset;
    }
  }
  return best;
}

double position_of(const Axis& axis, int cell, bool has_null, const float (&beside)[2],
                   double power, double noise) {
  noise = std::min(noise, power / 2);
  const auto amplitude = [&](double other) {
    return std::sqrt(std::max(other - noise, 0.0) / (power - noise));
  };
  const double below = amplitude(beside[0]);
  const double above = amplitude(beside[1]);
  const bool near_null = has_null && axis.null_reach >= 0 && axis.size > 2 &&
                         axis.from_zero(cell) <= axis.null_reach + 1;
  return cell + (near_null
                     ? offset_near_null(axis, cell, below, above)
                     : axis.lean.offset(static_cast<float>(below), static_cast<float>(above)));
}

/// Real samples give a map whose cell (r, d) equals (-r, -d). A peak in the first or last range has
/// a twin among the searched cells, and the one that leans outwards is the image.
bool is_image(const RadarDesign& design, const Peak& peak) {
  if (design.order.format.complex) return false;
  const int size = design.range.size;
  if (peak.range != 0 && 2 * peak.range != size) return false;
  const float inwards = peak.beside[0][peak.range == 0 ? 1 : 0];
  const float outwards = peak.beside[0][peak.range == 0 ? 0 : 1];
  if (std::abs(inwards - outwards) > 1e-4F * peak.power) return outwards > inwards;
  return 2 * peak.doppler > design.doppler.size;
}

/// A cell that is correlated with its own image has more of its noise along one phase, which gives
/// it the tail of a noise that is this much stronger.
double image_factor(const RadarDesign& design, const Peak& peak) {
  if (design.order.format.complex) return 1;
  const auto with_image = [](const Axis& axis, int cell) {
    return axis.correlation(cell, wrap_once(-cell, axis.size));
  };
  return 1 + with_image(design.range, peak.range) * with_image(design.doppler, peak.doppler);
}

/// An offset that drifts, or stops where samples were lost, is not constant. What its removal
/// leaves of it lies at range 0, and falls off with Doppler as a step's spectrum does.
bool is_left_by_offset(const RadarDesign& design, const Peak& peak, double offset_power) {
  const double bins = design.doppler.from_zero(peak.doppler);
  return design.range.circular && peak.range == 0 && peak.power * bins * bins < 4 * offset_power;
}

bool is_within(const std::optional<TargetGate>& gate, double value) {
  return !gate || (value >= gate->min && value <= gate->max);
}

/// Of directions that give the same phases, it takes the one nearest to straight ahead.
TargetEstimate placed(TargetEstimate target, const ArrayDesign& array, const Direction& from) {
  constexpr double kDegrees = 180 / std::numbers::pi;
  const auto along = [&](int axis) -> double {
    const double period = array.periods.at(axis);
    return 2 * std::abs(from.along[axis]) > period ? std::remainder(from.along[axis], period)
                                                   : from.along[axis];
  };
  double x = along(0);
  double z = along(1);
  if (const double square = x * x + z * z; square > 1) {
    x /= std::sqrt(square);
    z /= std::sqrt(square);
  }
  if (array.spans(0)) {
    const double y = std::sqrt(std::max(1 - x * x - z * z, 0.0));
    target.azimuth_deg = std::atan2(x, y) * kDegrees;
    target.x_m = target.range_m * x;
    target.y_m = target.range_m * y;
  }
  if (array.spans(1)) {
    target.elevation_deg = std::asin(std::clamp(z, -1.0, 1.0)) * kDegrees;
    target.z_m = target.range_m * z;
  }
  return target;
}

}  // namespace

const Thresholds& Targets::thresholds_for(double terms) {
  const double count = design_.order.channels;
  const long step = std::lround(kChannelStepsAnOctave * std::log2(count / terms));
  if (step <= 0) return design_.thresholds;
  auto found = for_fewer_channels_.find(step);
  if (found == for_fewer_channels_.end()) {
    const double fewer = count * std::exp2(-static_cast<double>(step) / kChannelStepsAnOctave);
    found =
        for_fewer_channels_
            .emplace(step, make_thresholds(design_.search.threshold, design_.radar(), design_.range,
                                           design_.doppler, std::max(fewer, 1.0)))
            .first;
  }
  return found->second;
}

/// Channels that share noise, or of which some are weak, vary like fewer equal ones. That gives the
/// spread of the CFAR's level. A cell's own tail is longer still, and the scale allows for it.
Targets::FrameNoise Targets::noise_of(const EigenMoments& moments) {
  const Sharing& sharing = design_.sharing;
  // Three deviations of what equal and independent channels measure.
  if (sharing.compared == 0 || !std::isfinite(moments.third) ||
      !(moments.second * static_cast<float>(sharing.samples) > 0.7F * sharing.stands_for(1))) {
    return {design_.thresholds, design_.thresholds.usual_level};
  }
  const SharedNoise shared(moments, sharing.channels);
  const Thresholds& thresholds = thresholds_for(shared.terms());
  const double level = shared.usual_level(design_.bare_rules.cfar);
  double scale = thresholds.usual_level / level;
  if (design_.search.threshold.kind != Threshold::Kind::snr_db) {
    scale *= shared.snr_for_log_tail(thresholds.log_ideal_tail) / thresholds.ideal_snr;
  }
  return {thresholds, level, scale, shared};
}

void Targets::report(FrameId frame, const Peak& peak, const Bearings* bearings,
                     const FrameNoise& frame_noise, double least) {
  const Thresholds& thresholds = frame_noise.thresholds;
  const Axis& range = design_.range;
  const Axis& doppler = design_.doppler;
  const double weight = 1.0 * range.weight[peak.range] * doppler.weight[peak.doppler];
  const double power = peak.power * weight;
  // The CFAR's level is the better measure, until sidelobes or neighbours have lifted it.
  const double trained = peak.level / frame_noise.usual_level;
  const double apart = peak.median / thresholds.usual_median;
  const bool lifted = apart > 0 && trained > apart * (1 + 0.5 / std::sqrt(thresholds.channels));
  const double noise = std::max(lifted ? apart : trained, power * kDynamicRange);

  const bool offset_removed = doppler.from_zero(peak.doppler) <= design_.bare_rules.offset_reach;
  double cells =
      position_of(range, peak.range, offset_removed, peak.beside[0], peak.power, noise / weight) -
      design_.lead;
  // Just below 0 is a target at no distance. Further below, it is one at the far end.
  if (range.circular && design_.order.format.complex && cells < -0.25) cells += range.size;
  double bins = std::remainder(
      position_of(doppler, peak.doppler, true, peak.beside[1], peak.power, noise / weight),
      doppler.size);
  if (bearings != nullptr)
    bins += doppler.size * std::round((bearings->bins - bins) / doppler.size);

  const double range_m =
      std::max(std::clamp(cells * design_.cell_m, 0.0, design_.plan.radar->max_range_m) -
                   design_.radar().range_bias_m,
               0.0);
  const TargetEstimate target{frame.number, range_m, bins * design_.bin_m_s + 0.0};
  if (!is_within(design_.radar().ranges_m, target.range_m) ||
      !is_within(design_.radar().velocities_m_s, target.velocity_m_s)) {
    return;
  }

  const double full_scale = range.target_gain * doppler.target_gain * design_.order.channels;
  const auto report_share = [&](double share, const TargetEstimate& estimate) {
    const double snr = share * power / noise;
    stages_.report(
        {.final = true,
         .sample = frame.sample,
         .samples = design_.plan.frame_samples,
         .snr_db = 10 * std::log10(snr),
         .sigma = sigma_for_log_tail(frame_noise.shared ? frame_noise.shared->log_tail(snr)
                                                        : log_tail(snr, thresholds.channels)),
         .power_dbfs = 10 * std::log10(share * power / full_scale),
         .estimate = estimate});
  };
  if (bearings == nullptr) return report_share(1, target);
  // A second echo must pass as any peak does: clear of the sidelobes, and over the threshold.
  const double leak = std::sqrt(power) - std::sqrt(peak.clear);
  if (std::sqrt(bearings->gain * power) - leak <= std::sqrt(least))
    return report_share(1, placed(target, design_.array, bearings->one));
  const int first = bearings->two[0].along[0] <= bearings->two[1].along[0] ? 0 : 1;
  for (const int k : {first, 1 - first})
    report_share(bearings->shares[k], placed(target, design_.array, bearings->two[k]));
}

void Targets::add_frame(FrameId frame, std::span<const Peak> peaks,
                        std::span<const Bearings> bearings, std::span<const ChannelSurvey> channels,
                        const EigenMoments& sharing) {
  if (peaks.empty()) return;
  double offset = 0;  // The power that it would have had in cell (0, 0).
  if (design_.bare_survey.offset_rows > 0) {
    for (const ChannelSurvey& channel : channels) offset += channel.offset_power;
    offset *= design_.range.target_gain * (design_.order.format.complex ? 1 : 4);
  }
  double strongest = offset;
  for (const Peak& peak : peaks) strongest = std::max<double>(strongest, peak.power);

  const FrameNoise noise = noise_of(sharing);
  for (const Peak& peak : peaks) {
    const double least = noise.scale * peak.level * noise.thresholds.range[peak.range] *
                         noise.thresholds.doppler[peak.doppler] * image_factor(design_, peak);
    if (peak.power > strongest * kDynamicRange && !is_image(design_, peak) &&
        !is_left_by_offset(design_, peak, offset) && peak.clear > least) {
      report(frame, peak, bearings.empty() ? nullptr : &bearings[peak.entry], noise, least);
    }
  }
}

}  // namespace chirpd::dsp::radar
