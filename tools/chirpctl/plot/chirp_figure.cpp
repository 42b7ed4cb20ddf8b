// One chirp: before and after dechirping, and its SNR against the rate.
#include <algorithm>
#include <cmath>

#include "dsp/core/window.hpp"
#include "tools/chirpctl/plot/captions.hpp"
#include "tools/chirpctl/plot/excerpt.hpp"
#include "tools/chirpctl/plot/figures.hpp"

namespace chirpd::chirpctl::plot {
namespace {

/// The frames of the search's own length and window along a chirp.
class ChirpFrames {
 public:
  ChirpFrames(const Excerpt& excerpt, const dsp::Detection& event, const dsp::ChirpSearch& search)
      : excerpt_(excerpt),
        chirp_(std::get<dsp::ChirpEstimate>(event.estimate)),
        middle_(static_cast<double>(event.sample) + static_cast<double>(event.samples) / 2),
        bins_(search.fft_size),
        hop_(excerpt.survey.plan.hop_samples),
        sums_(search.sum_frames > 1),
        frames_(std::clamp<std::int64_t>((excerpt.core.size() - bins_) / hop_ + 1, 1,
                                         search.sum_frames)),
        window_(dsp::window_taps(search.window, bins_)),
        frame_(bins_) {}

  [[nodiscard]] double bin_hz() const { return rate_hz() / static_cast<double>(bins_); }
  /// The chirp's, at a position.
  [[nodiscard]] double offset_hz(double position) const {
    return chirp_.offset_hz + chirp_.rate_hz_s * (position - middle_) / rate_hz();
  }

  [[nodiscard]] std::int64_t frames() const { return frames_; }

  /// Of the frame at `position`, or the mean of those about it along the rate.
  [[nodiscard]] std::vector<float> spectrum(std::int64_t position, double rate_hz_s) {
    std::vector<float> mean(bins_);
    for (std::int64_t index = 0; index < frames_; ++index) {
      const std::int64_t later = (2 * index + 1 - frames_) * hop_ / 2;
      const auto turns = [&](double n) {
        return rate_hz_s / 2 *
               std::pow((n + static_cast<double>(2 * later - bins_) / 2) / rate_hz(), 2);
      };
      const std::vector<float> powers = excerpt_.spectrum(position + later, window_, turns, frame_);
      for (std::int64_t bin = 0; bin < bins_; ++bin)
        mean[bin] += powers[bin] / static_cast<float>(frames_);
    }
    return mean;
  }

  /// The highest power near the chirp's frequency in the middle of that frame.
  [[nodiscard]] float peak(std::int64_t position, double rate_hz_s) {
    const std::vector<float> powers = spectrum(position, rate_hz_s);
    const double middle = static_cast<double>(position) + static_cast<double>(bins_) / 2;
    const std::int64_t bin = std::llround(std::remainder(offset_hz(middle), rate_hz()) / bin_hz());
    float highest = 0;
    for (std::int64_t near = bin - 3; near <= bin + 3; ++near)
      highest = std::max(highest, powers[dsp::wrap_once(near, bins_)]);
    return highest;
  }

  [[nodiscard]] std::int64_t strongest() {
    const Span core = excerpt_.core;
    if (sums_) return core.first + (core.size() - bins_) / 2;
    const std::int64_t step = std::max(bins_ / 4, core.size() / 2000);
    std::pair<float, std::int64_t> best{-1, core.first};
    for (std::int64_t position = core.first; position + bins_ <= core.end; position += step)
      best = std::max(best, {peak(position, chirp_.rate_hz_s), position});
    return best.first < 0 ? core.first + (core.size() - bins_) / 2 : best.second;
  }

  [[nodiscard]] Channels dechirped() const {
    Channels channels = excerpt_.samples;
    for (std::int64_t n = 0; n < excerpt_.span.size(); ++n) {
      const double time_s = (static_cast<double>(excerpt_.span.first + n) - middle_) / rate_hz();
      const std::complex<float> factor = unturned(chirp_.rate_hz_s / 2 * time_s * time_s);
      for (auto& channel : channels) channel[n] *= factor;
    }
    return channels;
  }

 private:
  [[nodiscard]] double rate_hz() const { return excerpt_.input.sample_rate_hz; }

  const Excerpt& excerpt_;
  dsp::ChirpEstimate chirp_;
  double middle_;
  std::int64_t bins_;
  std::int64_t hop_;
  bool sums_;
  std::int64_t frames_;
  std::vector<float> window_;
  dsp::cpu::HostTransform frame_;
};

/// Relates power to SNR. That of one frame counts from zero, in units of the noise. That of a sum
/// counts from the noise's mean, in its deviations.
struct SnrScale {
  double zero = 0;
  double unit = 0;

  /// From the quantiles of the bins about `bin` that lie a deviation to either side.
  static SnrScale of_sum(const std::vector<float>& powers, double bin) {
    constexpr std::int64_t kReach = 256;
    constexpr std::size_t kTail = 81;
    const std::int64_t bins = std::ssize(powers);
    std::vector<float> around;
    for (std::int64_t step = -kReach; step < kReach; ++step)
      around.push_back(
          powers[dsp::wrap_once<std::int64_t>((std::llround(bin) + step) % bins, bins)]);
    std::ranges::sort(around);
    const double low = around[kTail];
    const double high = around[around.size() - 1 - kTail];
    return {(high + low) / 2, (high - low) / 2};
  }

  [[nodiscard]] double snr_db(float power) const {
    return in_decibels(static_cast<float>(std::max(0.1, (power - zero) / unit)));
  }
  [[nodiscard]] double dbfs(double at_snr_db) const {
    return in_decibels(static_cast<float>(zero + unit * std::pow(10, at_snr_db / 10)));
  }
};

/// The bank, and enough on both sides of the chirp's rate to show the peak's shape.
Interval rates_round(double rate_hz_s, const dsp::Plan& plan, std::int64_t frames) {
  const double unit_hz_s = plan.resolution_hz * plan.resolution_hz / static_cast<double>(frames);
  const double least = 20 * unit_hz_s;
  const double most = 400 * unit_hz_s;
  return {std::clamp(plan.trial_min, rate_hz_s - most, rate_hz_s - least),
          std::clamp(plan.trial_max, rate_hz_s + least, rate_hz_s + most)};
}

}  // namespace

void draw_event(const Survey& survey, const dsp::Detection& event, const dsp::ChirpEstimate& chirp,
                Canvas& canvas) {
  // Power cannot be dechirped.
  if (survey.input().holds_spectra()) return draw_event(survey, event, event.estimate, canvas);
  const auto& search = std::get<dsp::ChirpSearch>(survey.search.detector);
  const std::int64_t margin =
      std::max(search.fft_size,
               std::min(event.samples, Excerpt::kUsualValues / survey.input().channels) / 4);
  const Excerpt excerpt(survey, event, {event.sample, event.sample + event.samples}, margin);
  ChirpFrames frames(excerpt, event, search);
  const Interval whole = whole_band(excerpt.input);
  const double reach_hz =
      std::abs(chirp.rate_hz_s) * survey.seconds(excerpt.span.size()) / 2 + 48 * frames.bin_hz();
  const Interval near{std::max(chirp.offset_hz - reach_hz, whole.low),
                      std::min(chirp.offset_hz + reach_hz, whole.high)};
  const double center_hz = excerpt.input.center_freq_hz;
  const View view{excerpt.span, band_asked_for(survey, center_hz, near.size() > 0 ? near : whole),
                  center_hz, event.sample};
  const auto cells = lay_out(canvas, title_of(survey, event), summary_of(survey, event), 2, 2);

  const Box area = Chart::area_in(canvas, cells[0]);
  const Grid after = excerpt.spectrogram(frames.dechirped(), view, area);
  const Interval levels = survey.request.levels_dbfs.value_or(levels_of(after));
  SignalChart received(canvas, cells[0], "As received", survey, view);
  received.picture(excerpt.spectrogram(excerpt.samples, view, area), levels);
  received.mark_ignored();
  received.mark(event);
  SignalChart(canvas, cells[1], "Dechirped", survey, view).picture(after, levels);

  const std::int64_t frame = frames.strongest();
  const bool sums = search.sum_frames > 1;
  const SnrScale scale = sums ? SnrScale::of_sum(frames.spectrum(frame, chirp.rate_hz_s),
                                                 chirp.offset_hz / frames.bin_hz())
                              : SnrScale{0, std::pow(10, (event.power_dbfs - event.snr_db) / 10)};
  const Interval rates = rates_round(chirp.rate_hz_s, survey.plan, frames.frames());
  const auto steps = static_cast<int>(std::clamp<std::int64_t>(
      (1 << 25) / (search.fft_size * excerpt.input.channels * frames.frames()), 16, 400));
  std::vector<Point> snrs;
  for (int step = -1; step <= steps; ++step) {
    const double rate_hz_s = step < 0 ? chirp.rate_hz_s : rates.at(1.0 * step / steps);
    snrs.push_back({rate_hz_s, scale.snr_db(frames.peak(frame, rate_hz_s))});
  }
  std::ranges::sort(snrs, {}, &Point::x);
  Chart by_rate(canvas, cells[2], "SNR against rate", {"Chirp rate", "Hz/s", rates},
                {"SNR", "dB", heights_of(snrs, 40)});
  by_rate.curve(snrs, kAfter, "");
  by_rate.guide_at_x(chirp.rate_hz_s, kFound, "detection");
  by_rate.guide_at_y(survey.plan.threshold_db, kGuide, "threshold");

  const auto curve_at = [&](double rate_hz_s) {
    return curve_of(frames.spectrum(frame, rate_hz_s), view, excerpt.input.sample_rate_hz);
  };
  const std::vector<Point> line = curve_at(chirp.rate_hz_s);
  Chart spectra(canvas, cells[3], sums ? "Mean of the frames" : "Strongest frame",
                view.frequencies(), {"Power", "dBFS", heights_of(line, event.snr_db + 12)});
  spectra.curve(curve_at(0), kBefore, "as received");
  spectra.curve(line, kAfter, "dechirped");
  spectra.guide_at_y(scale.dbfs(survey.plan.threshold_db), kGuide, "threshold");
}

}  // namespace chirpd::chirpctl::plot
