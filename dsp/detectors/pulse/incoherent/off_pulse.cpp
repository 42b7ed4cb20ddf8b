#include "dsp/detectors/pulse/incoherent/off_pulse.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>
#include <vector>

#include "dsp/detectors/pulse/incoherent/noise.hpp"

namespace chirpd::dsp::incoherent {
namespace {

/// The sums along a sweep, at each time from `lead` before a pulse to as long after it.
class DedispersedSeries {
 public:
  /// `counts` has the pixels of each sum.
  DedispersedSeries(std::span<const float> sums, std::span<const float> counts, int lead, int width)
      : lead_(lead), width_(width), totals_(totals_of(sums)), pixels_(totals_of(counts)) {}

  /// The boxcars that have about as many pixels as the pulse. Others are lost, cleared or yet to
  /// come. Empty if they are too few to tell the noise.
  [[nodiscard]] std::vector<float> boxcars(int width) const {
    constexpr std::size_t kFewest = 32;
    const double usual = (pixels_[lead_ + width_] - pixels_[lead_]) / width_ * width;
    std::vector<float> sums;
    for (int first = 0; first + width < std::ssize(totals_); first += width) {
      if (std::abs(pixels_[first + width] - pixels_[first] - usual) < usual / 10)
        sums.push_back(static_cast<float>(totals_[first + width] - totals_[first]));
    }
    if (sums.size() < kFewest) sums.clear();
    return sums;
  }

  /// Of those that touch the pulse. `noise` is that of its own width.
  [[nodiscard]] Boxcar best(const Scatter& noise) const {
    Boxcar best;
    if (noise.deviation == 0) return best;
    for (int width = 1; width <= std::min(2 * width_ + 2, lead_); width += 1 + width / 16) {
      const double scale = 1.0 * width / width_;
      for (int first = 1 - width; first < width_; ++first) {
        const double sum = totals_[lead_ + first + width] - totals_[lead_ + first];
        const double snr = (sum - noise.mean * scale) / (noise.deviation * std::sqrt(scale));
        if (snr > best.snr) best = {first, width, snr};
      }
    }
    const double own = best.width > 0 ? scatter_of(boxcars(best.width)).deviation : 0;
    if (own > 0) best.snr *= noise.deviation * std::sqrt(1.0 * best.width / width_) / own;
    return best;
  }

 private:
  static std::vector<double> totals_of(std::span<const float> values) {
    std::vector<double> totals(values.size() + 1);
    std::inclusive_scan(values.begin(), values.end(), totals.begin() + 1, std::plus(), 0.0);
    return totals;
  }

  int lead_;
  int width_;
  std::vector<double> totals_;
  std::vector<double> pixels_;
};

}  // namespace

Boxcar against_off_pulse(Residuals& residuals, std::span<const std::int64_t> starts, int reach,
                         Boxcar found, double deviation) {
  const int width = found.width;
  // Some hundred boxcars, or some tens where the channels are so many that they would cost more
  // than the fit.
  const auto affordable = std::max<std::int64_t>((1 << 22) / std::ssize(starts), 32LL * width);
  const auto lead =
      static_cast<int>(std::min<std::int64_t>({256 + 128LL * width, affordable, reach}));
  const int length = 2 * lead + width;
  std::vector<float> sums(length);
  std::vector<float> counts(length);
  for (int channel = 0; channel < std::ssize(starts); ++channel) {
    residuals.each(channel, starts[channel] - lead, length,
                   [sum = sums.data(), count = counts.data()](std::int64_t i, Residual pixel) {
                     sum[i] += value_of(pixel);
                     count[i] += pixel != 0 ? 1.0F : 0.0F;
                   });
  }
  const DedispersedSeries series(sums, counts, lead, width);
  const std::vector<float> boxcars = series.boxcars(width);
  const Scatter noise = scatter_of(boxcars);
  const double errors =
      std::hypot(noise.mean, std::numbers::sqrt2 * (noise.deviation - deviation)) *
      std::sqrt(boxcars.size());
  if (errors > 4 * noise.deviation) {
    if (const Boxcar own = series.best(noise); own.snr > 0) found = own;
  }

  const auto [early, late] = std::ranges::minmax(starts);
  const std::vector<float> shared = residuals.shared(early - lead, late - early + length);
  if (shared.empty()) return found;
  for (int channel = 0; channel < std::ssize(starts); ++channel) {
    residuals.each(channel, starts[channel] - lead, length,
                   [sum = sums.data(), taken = &shared[starts[channel] - early]](
                       std::int64_t i, Residual pixel) { sum[i] += pixel != 0 ? taken[i] : 0; });
  }
  const DedispersedSeries whole(sums, counts, lead, width);
  return std::ranges::max(found, whole.best(scatter_of(whole.boxcars(width))), {}, &Boxcar::snr);
}

double deviation_beside(Residuals& residuals, int channel, std::span<const std::int64_t> starts,
                        int width, double expected) {
  constexpr std::int64_t kBoxcars = 64;
  const double clearly = 1 + 4 / std::sqrt(2.0 * kBoxcars);
  // A few channels that are far noisier show by themselves before they do in the sum.
  const double usual = expected * expected / static_cast<double>(starts.size());
  double most = expected;
  std::vector<float> own(kBoxcars * width);
  for (const std::int64_t first : {-kBoxcars - 1, std::int64_t{2}}) {
    std::vector<float> boxcars(kBoxcars);
    double added = 0;
    for (int i = 0; i < std::ssize(starts); ++i) {
      std::ranges::fill(own, 0);
      residuals.each(
          channel + i, starts[i] + first * width, std::ssize(own),
          [value = own.data()](std::int64_t t, Residual pixel) { value[t] = value_of(pixel); });
      double variance = 0;
      for (std::int64_t n = 0; n < kBoxcars; ++n) {
        const float sum = std::reduce(&own[n * width], &own[n * width] + width);
        boxcars[n] += sum;
        variance += std::min(double{sum} * sum, 16 * usual) / kBoxcars;
      }
      added += variance > 2.5 * usual ? variance - usual : 0;
    }
    const double together = scatter_of(boxcars).deviation;
    most = std::max({most, together > clearly * expected ? together : 0,
                     added > 0 ? std::sqrt(expected * expected + added) : 0});
  }
  return most;
}

}  // namespace chirpd::dsp::incoherent
