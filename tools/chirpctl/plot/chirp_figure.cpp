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
        window_(dsp::window_taps(search.window, bins_)),
        frame_(bins_) {}

  [[nodiscard]] double bin_hz() const { return rate_hz() / static_cast<double>(bins_); }
  /// The chirp's, at a position.
  [[nodiscard]] double offset_hz(double position) const {
    return chirp_.offset_hz + chirp_.rate_hz_s * (position - middle_) / rate_hz();
  }

  [[nodiscard]] std::vector<float> spectrum(std::int64_t position, double rate_hz_s) {
    const auto turns = [&](double n) {
      return rate_hz_s / 2 * std::pow((n - static_cast<double>(bins_) / 2) / rate_hz(), 2);
    };
    return excerpt_.spectrum(position, window_, turns, frame_);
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
  std::vector<float> window_;
  dsp::cpu::HostTransform frame_;
};

/// The bank, and enough on both sides of the chirp's rate to show the peak's shape.
Interval rates_round(double rate_hz_s, const dsp::Plan& plan) {
  const double unit_hz_s = plan.resolution_hz * plan.resolution_hz;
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
  const double floor_dbfs = event.power_dbfs - event.snr_db;
  const Interval rates = rates_round(chirp.rate_hz_s, survey.plan);
  const auto steps = static_cast<int>(
      std::clamp<std::int64_t>((1 << 25) / (search.fft_size * excerpt.input.channels), 16, 400));
  std::vector<Point> snrs;
  for (int step = -1; step <= steps; ++step) {
    const double rate_hz_s = step < 0 ? chirp.rate_hz_s : rates.at(1.0 * step / steps);
    snrs.push_back({rate_hz_s, in_decibels(frames.peak(frame, rate_hz_s)) - floor_dbfs});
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
  Chart spectra(canvas, cells[3], "Strongest frame", view.frequencies(),
                {"Power", "dBFS", heights_of(line, event.snr_db + 12)});
  spectra.curve(curve_at(0), kBefore, "as received");
  spectra.curve(line, kAfter, "dechirped");
  spectra.guide_at_y(floor_dbfs + survey.plan.threshold_db, kGuide, "threshold");
}

}  // namespace chirpd::chirpctl::plot
