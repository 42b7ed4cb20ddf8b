#include "dsp/detectors/pulse/incoherent/interference.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::incoherent {
namespace {

constexpr float kDeviationsInMad = 1.483F;

float median_among(std::span<float> values) {
  return values.empty() ? 0 : noise::ranked(values, values.size() / 2);
}

/// Whether loud stretches come more often than one in each run, and are too short to be sweeps.
bool are_dense(std::span<const Common> commons) {
  std::int64_t starts = 0;
  std::int64_t live = 0;
  for (std::size_t t = 1; t < commons.size(); ++t) {
    starts += commons[t].loud && !commons[t - 1].loud ? 1 : 0;
    live += commons[t].live > 0 ? 1 : 0;
  }
  return starts >= kStretchSlices && starts * kRun > live &&
         std::ranges::count(commons, true, &Common::loud) <= 4 * starts;
}

}  // namespace

/// Those that are 6 deviations over the median, and `least_excess` too.
template <class Value>
void BadChannels::leave_out(std::span<const Grade> grades, float least_excess, Value value) {
  values_.clear();
  for (std::size_t c = 0; c < grades.size(); ++c) {
    if (weights_[c] > 0 && grades[c].usual.spread > 0) values_.push_back(value(grades[c]));
  }
  const float median = median_among(values_);
  for (float& each : values_) each = std::abs(each - median);
  const float most = median + std::max(6 * kDeviationsInMad * median_among(values_), least_excess);
  for (std::size_t c = 0; c < grades.size(); ++c) {
    if (value(grades[c]) > most) weights_[c] = 0;
  }
}

void BadChannels::judge(std::span<const Grade> grades) {
  weights_ = design_.wanted;
  leave_out(grades, 0.5F, [](const Grade& grade) { return std::abs(grade.usual.skew); });
  leave_out(grades, 2, [](const Grade& grade) { return grade.usual.spikes; });
  leave_out(grades, 0.5F, [](const Grade& grade) { return grade.usual.unrest; });
  // One pulse lifts three slices at most.
  leave_out(grades, 6, [](const Grade& grade) { return grade.wander; });
  double skew = 0;
  double power = 0;
  int count = 0;
  for (std::size_t c = 0; c < grades.size(); ++c) {
    if (weights_[c] * grades[c].usual.spread == 0) continue;
    skew += grades[c].usual.skew;
    power += grades[c].usual.mean;
    ++count;
  }
  if (count == 0) return;
  skew = std::clamp(skew / count, 0.0, 2.0);
  // A gamma law's skew is about so much more than that of a slice without its highest values.
  skew_ = skew * (1 + 6.0 / design_.slice + 0.12 * skew * skew);
  mean_power_ = power / count;
}

bool BadChannels::find_suspects(std::span<const Grade> grades, std::span<Suspect> out) const {
  const auto stands_out = [&](int c) {
    return c >= 0 && c < design_.channels() && weights_[c] == 0 &&
           design_.wanted[c] * grades[c].usual.spread > 0;
  };
  bool any = false;
  for (int c = 0; c < design_.channels(); ++c) {
    out[c] = {};
    if (!stands_out(c)) continue;
    const std::array near{c - 2, c - 1, c + 1, c + 2};
    if (std::ranges::count_if(near, stands_out) < 2) continue;
    out[c].lag =
        static_cast<float>(design_.bands.delay(c + 0.25) - design_.bands.delay(c - 0.25)) * 2;
    any = true;
  }
  return any;
}

void BadChannels::acquit(std::span<const Suspect> suspects) {
  for (std::size_t c = 0; c < suspects.size(); ++c) {
    if (suspects[c].sweeps > 0) weights_[c] = 1;
  }
}

ZeroDm::ZeroDm(const Design& design, Noise& noise)
    : design_(design),
      noise_(noise),
      series_(design.widest + design.block()),
      totals_(series_.size() + 1),
      recent_(design.stretch()),
      cuts_(design.block()) {}

void ZeroDm::start_run() {
  std::ranges::fill(series_, 0.0F);
  std::ranges::fill(recent_, Common{});
}

/// The median size of sums of `width` spectra, without the loud ones.
float ZeroDm::typical(std::span<const Common> commons, float Common::*member, int width,
                      float offset) {
  values_.clear();
  for (std::size_t first = 0; first < commons.size(); first += width) {
    float sum = 0;
    for (const Common& common : commons.subspan(first, width))
      sum += common.loud || common.live == 0 ? 0 : common.*member - offset;
    if (sum != 0) values_.push_back(std::abs(sum));
  }
  return median_among(values_);
}

/// A train of pulses lifts the channels' means, and so lowers all that lies between. Returns that
/// part of Common::shared, or 0 if it may be chance.
float ZeroDm::offset_of(std::span<const Common> commons, double skew) {
  values_.clear();
  for (const Common& common : commons) {
    // A skewed sum's median lies under its mean.
    if (common.live > 0 && !common.loud)
      values_.push_back(common.shared + static_cast<float>(skew / 6) / std::sqrt(common.live));
  }
  const float median = median_among(values_);
  const float deviation = kDeviationsInMad * typical(commons, &Common::shared, 1, median);
  constexpr float kErrors = 6 * 1.25F;
  return -median * std::sqrt(static_cast<float>(values_.size())) > kErrors * deviation ? median : 0;
}

/// Whether the channels share more than noise in most of a stretch. If the noise itself has
/// changed, its variances are measured anew.
bool ZeroDm::is_restless(std::span<const Common> commons, float offset) {
  // Four deviations of the ratio of two such medians.
  const auto chance = [&] {
    return 1.05 * std::exp(6.6 / std::sqrt(static_cast<double>(values_.size())));
  };
  bool restless = false;
  for (int width = 1; width * 32 <= design_.stretch(); width *= 4) {
    const float shared = typical(commons, &Common::shared, width, offset);
    const float other = typical(commons, &Common::other, width);
    if (other == 0) continue;
    // A train of pulses is in most wide sums, and to subtract it would leave a dip beside each.
    restless =
        restless || (offset < 0 ? width == 1 && shared > 3 * other : shared > other * chance());
    if (width > 1) continue;
    if (other > usual_ * chance() || usual_ > other * chance()) {
      noise_.forget();
      usual_ = other;
    }
    usual_ += (other - usual_) / 8;
  }
  // Fewer channels cannot outvote their own noise.
  return restless && design_.channels() >= kParts / 2;
}

/// The other spectra are raised to keep the noise of a sum.
void ZeroDm::blank_noisy(std::span<const Common> commons) {
  const auto live = std::ranges::count_if(commons, [](const Common& own) { return own.live > 0; });
  const auto kept =
      std::max<std::int64_t>(live - std::ranges::count(commons, true, &Common::noisy), 1);
  const float gain = std::sqrt(static_cast<float>(live) / static_cast<float>(kept));
  for (std::size_t t = 0; t < commons.size(); ++t) cuts_[t].gain = commons[t].noisy ? 0 : gain;
}

void ZeroDm::add_block(std::int64_t first, std::span<const Common> commons, double skew,
                       std::vector<Candidate>& out) {
  std::ranges::copy(commons, std::shift_left(recent_.begin(), recent_.end(), std::ssize(commons)));
  const float offset = offset_of(recent_, skew);
  const bool dense = are_dense(recent_);
  const bool restless = is_restless(recent_, offset) || dense;
  noise_.add_block(commons, skew, restless);
  // A median of the slices' means lies this far under the mean of a skewed pixel.
  const auto bias = static_cast<float>(skew / (6.3 * design_.slice));
  std::copy_n(series_.end() - design_.widest, design_.widest, series_.begin());
  for (std::size_t t = 0; t < commons.size(); ++t) {
    const float root = std::sqrt(commons[t].live);
    const float taken = restless ? commons[t].shared : offset < 0 ? offset : root * bias;
    cuts_[t] = {.always = root > 0 ? taken / root : 0};
    series_[design_.widest + t] = root * (commons[t].shared - taken);
  }
  if (dense) blank_noisy(commons);
  if (!restless) search(first, commons, out);
}

/// From the narrowest boxcar up. What one finds is taken out before the next.
void ZeroDm::search(std::int64_t first, std::span<const Common> commons,
                    std::vector<Candidate>& out) {
  const int lead = design_.widest;
  double live = 0;
  for (const Common& common : commons) live += common.live / static_cast<double>(commons.size());
  double prior = noise_.variance_near(0, 1);
  bool changed = true;
  for (std::size_t index = 0; index < design_.zero_widths.size(); ++index) {
    if (std::exchange(changed, false))
      std::inclusive_scan(series_.begin(), series_.end(), totals_.begin() + 1, std::plus(), 0.0);
    const int width = design_.zero_widths[index];
    const int stride = stride_of(width);
    const auto sum_before = [&](int end) { return totals_[end] - totals_[end - width]; };
    Variance& variance = noise_.at_dm_zero()[index];
    if (!variance.measured()) variance.settle(prior);
    const double trim = kTrim * noise_.of(variance.value(), width).deviation;
    double squares = 0;
    double count = 0;
    for (int end = lead + stride; end <= std::ssize(series_); end += stride) {
      const double sum = sum_before(end);
      squares += std::abs(sum) < trim ? sum * sum : 0;
      count += std::abs(sum) < trim ? 1 : 0;
    }
    variance = variance.with(squares, count * live * width, count * stride / width);
    variance.settle(prior);
    prior = variance.value();

    // To take out what noise often does would leave too little of it for the wider boxcars.
    const SumNoise own = noise_.of(prior, width);
    const double threshold =
        std::max(own.sum_at(design_.plan.threshold_sigma), kTrim * own.deviation);
    int taken = 0;
    for (int end = lead + stride; end <= std::ssize(series_); end += stride) {
      const double strength = sum_before(end) / threshold;
      if (std::abs(strength) <= 1) continue;
      const Candidate found{.end = first + end - lead,
                            .channels = {0, design_.channels()},
                            .width = width,
                            .variance = prior,
                            .threshold = threshold,
                            .strength = strength};
      const bool joins = !out.empty() && out.back().tier == nullptr && out.back().width == width &&
                         found.end - out.back().end < width;
      if (strength > 0 && !joins) out.push_back(found);
      if (joins && strength > out.back().strength) out.back() = found;
      for (int t = std::max(end - width, taken); t < end; ++t) {
        if (t >= lead && series_[t] != 0) {
          cuts_[t - lead].in_search = series_[t] / commons[t - lead].live;
          cuts_[t - lead].searched = !commons[t - lead].noisy;
          live -= commons[t - lead].live / static_cast<double>(commons.size());
        }
        series_[t] = 0;
      }
      taken = end;
      changed = true;
    }
  }
}

}  // namespace chirpd::dsp::incoherent
