// One pulse: before and after its filter, and its SNR against the DM or the width.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "dsp/core/band_mask.hpp"
#include "dsp/core/fft_lengths.hpp"
#include "dsp/core/statistics.hpp"
#include "dsp/core/window.hpp"
#include "dsp/sideband.hpp"
#include "tools/chirpctl/plot/captions.hpp"
#include "tools/chirpctl/plot/excerpt.hpp"
#include "tools/chirpctl/plot/figures.hpp"
#include "tools/synth/signals.hpp"

namespace chirpd::chirpctl::plot {
namespace {

using Response = std::function<std::complex<float>(std::int64_t bin, double offset_hz)>;

float lower_share_of(std::vector<float> values, double share) {
  const auto chosen =
      values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size()));
  std::nth_element(values.begin(), chosen, values.end());
  return *chosen;
}

/// Filters the whole excerpt through one transform.
class PulseFilter {
 public:
  /// A filter may reach `reach` samples either way.
  PulseFilter(const Excerpt& excerpt, std::int64_t reach, bool flatten)
      : excerpt_(excerpt), values_(dsp::fast_length_at_least(excerpt.span.size() + reach)) {
    dsp::Search search = excerpt.survey.search;
    search.input = excerpt.input;
    weights_ = dsp::band_mask(dsp::as_upper_sideband(search), static_cast<int>(values_.size()));
    if (dsp::is_negated(search.input)) std::reverse(weights_.begin() + 1, weights_.end());
    if (flatten) turn_down_lines();
    for (const auto& channel : excerpt.samples) {
      std::complex<double> mean;
      for (const std::complex<double> x : channel) mean += x / static_cast<double>(channel.size());
      const std::complex<float> offset(excerpt.input.remove_dc ? mean : 0);
      spectra_.push_back(transform([&](std::int64_t n) {
        return n < std::ssize(channel) ? channel[n] - offset : std::complex<float>();
      }));
    }
  }

  template <class Value>
  [[nodiscard]] std::vector<std::complex<float>> transform(Value value) {
    values_.fill(value);
    values_.forward();
    return first_values(values_.size());
  }

  /// With `as_searched`, carriers and ignored bands are left out.
  [[nodiscard]] Channels through(const Response& response, bool as_searched) {
    Channels channels;
    const float scale = 1 / static_cast<float>(values_.size());
    for (const auto& spectrum : spectra_) {
      values_.fill([&](std::int64_t bin) {
        return spectrum[bin] * (scale * (as_searched ? weights_[bin] : 1)) *
               response(bin, values_.frequency(bin) * excerpt_.input.sample_rate_hz);
      });
      values_.inverse();
      channels.push_back(first_values(excerpt_.span.size()));
    }
    return channels;
  }

  /// Each sample's, over all channels.
  [[nodiscard]] std::vector<float> powers(const Response& response) {
    std::vector<float> sums(excerpt_.span.size());
    for (const auto& channel : through(response, true)) {
      for (std::size_t n = 0; n < sums.size(); ++n) sums[n] += std::norm(channel[n]);
    }
    return sums;
  }

 private:
  [[nodiscard]] std::vector<std::complex<float>> first_values(std::int64_t count) const {
    std::vector<std::complex<float>> values(count);
    for (std::int64_t i = 0; i < count; ++i) values[i] = values_[i];
    return values;
  }

  /// Bands that stay well above the typical one for most of the excerpt.
  void turn_down_lines() {
    constexpr int kBands = 128;
    const std::int64_t frames = std::min<std::int64_t>(excerpt_.span.size() / kBands, 256);
    if (frames < 16) return;
    const std::vector<float> window = dsp::window_taps(dsp::Window::blackman_harris, kBands);
    dsp::cpu::HostTransform frame(kBands);
    std::vector<std::vector<float>> history(kBands);
    for (std::int64_t i = 0; i < frames; ++i) {
      const std::int64_t position = excerpt_.span.first + i * excerpt_.span.size() / frames;
      const auto powers = excerpt_.spectrum(
          position, window, [](double) { return 0.0; }, frame);
      for (int band = 0; band < kBands; ++band) history[band].push_back(powers[band]);
    }
    std::vector<float> lasting(kBands);
    std::ranges::transform(history, lasting.begin(),
                           [](const auto& powers) { return lower_share_of(powers, 0.5); });
    const float raised = 3 * lower_share_of(lasting, 0.5);
    for (std::int64_t bin = 0; bin < values_.size(); ++bin) {
      const float level =
          lasting[dsp::wrap_once<long>(std::lround(values_.frequency(bin) * kBands), kBands)];
      if (level > raised && raised > 0) weights_[bin] *= raised / level / 2;
    }
  }

  const Excerpt& excerpt_;
  dsp::cpu::HostTransform values_;
  std::vector<float> weights_;
  Channels spectra_;
};

Response dedispersion(double dm, const dsp::Input& input) {
  return [=](std::int64_t /*bin*/, double f) {
    // A real signal's negative frequencies are never shown, and may lie below 0 Hz.
    if (input.center_freq_hz + f <= 0) return std::complex<float>();
    return unturned(synth::plasma_turns(input, dm, f));
  };
}

/// Means of powers over windows, relative to the noise's.
class CoAdds {
 public:
  CoAdds(const Excerpt& excerpt, std::span<const float> powers, double noise)
      : span_(excerpt.span), noise_(noise), sums_(powers.size() + 1) {
    std::inclusive_scan(powers.begin(), powers.end(), sums_.begin() + 1, std::plus(), 0.0);
  }

  [[nodiscard]] double snr(std::int64_t position, std::int64_t width) const {
    const auto sum = [&](std::int64_t end) {
      return sums_[std::clamp(end, span_.first, span_.end) - span_.first];
    };
    return (sum(position + width) - sum(position)) / static_cast<double>(width) / noise_;
  }
  /// Of the windows that touch `near`.
  [[nodiscard]] double best(Span near, std::int64_t width) const {
    double highest = 0;
    for (std::int64_t position = near.first - width + 1; position < near.end; ++position)
      highest = std::max(highest, snr(position, width));
    return highest;
  }
  [[nodiscard]] std::vector<Point> curve(const Survey& survey, const View& view,
                                         std::int64_t width) const {
    std::vector<Point> points;
    for (std::int64_t position = view.span.first; position < view.span.end; ++position) {
      points.push_back({view.seconds(survey, static_cast<double>(position) + 0.5),
                        in_decibels(snr(position - width / 2, width))});
    }
    return points;
  }

 private:
  Span span_;
  double noise_;
  std::vector<double> sums_;
};

/// From the lowest quarter of the powers, which a train of pulses leaves alone. A filter's outputs
/// fade within its `reach` of the ends.
double noise_among(const std::vector<float>& powers, std::int64_t reach, int channels) {
  reach = std::min(reach, std::ssize(powers) / 4);
  const double quartile = lower_share_of({powers.begin() + reach, powers.end() - reach}, 0.25);
  return std::max({quartile / dsp::snr_for_log_tail(std::log(0.75), channels),
                   1e-10 * std::ranges::max(powers), 1e-37});
}

class PulseFigure {
 public:
  PulseFigure(const Survey& survey, const dsp::Detection& event, Canvas& canvas)
      : survey_(survey),
        event_(event),
        canvas_(canvas),
        search_(std::get<dsp::PulseSearch>(survey.search.detector)),
        dm_(std::get<dsp::PulseEstimate>(event.estimate).dm),
        length_(survey.plan.pulses->filter_samples),
        width_(std::max<std::int64_t>(event.samples - (search_.waveform ? length_ - 1 : 0), 1)),
        excerpt_(survey, event, {event.sample, event.sample + width_},
                 std::max<std::int64_t>(length_ * 5 / 2 + spare(), 4096)),
        filter_(excerpt_, length_ + 256, dm_ || search_.waveform) {}

  void draw() {
    const auto cells =
        lay_out(canvas_, title_of(survey_, event_), summary_of(survey_, event_), 2, 2);
    const View view = make_view();
    const Grid received =
        excerpt_.spectrogram(excerpt_.samples, view, Chart::area_in(canvas_, cells[0]));
    if (dm_ || search_.waveform) return draw_filtered(cells, view, received);

    draw_received(cells[0], view, received, levels_of(received));
    draw_spectrum(cells[1], view);
    // The detector's own floor: a train leaves too little noise in the excerpt.
    const double noise = std::pow(10, (event_.power_dbfs - event_.snr_db) / 10);
    const CoAdds powers(excerpt_, filter_.powers(unfiltered),
                        noise / full_scale_gain(excerpt_.input));
    draw_widths(cells[2], powers);
    draw_profile(cells[3], "Profile", view, {powers, 1, "each sample"},
                 {powers, std::max<std::int64_t>(width_ / 8, 1), "smoothed"});
  }

 private:
  struct Profile {
    const CoAdds& powers;
    std::int64_t width;
    const char* label;
  };

  static std::complex<float> unfiltered(std::int64_t /*bin*/, double /*offset_hz*/) { return 1; }

  void draw_received(Box cell, const View& view, const Grid& grid, Interval levels) {
    SignalChart chart(canvas_, cell, "As received", survey_, view);
    chart.picture(grid, survey_.request.levels_dbfs.value_or(levels));
    chart.mark_ignored();
    chart.mark(event_);
  }

  void draw_filtered(std::span<const Box> cells, const View& view, const Grid& received) {
    const Response response = dm_ ? dedispersion(*dm_, excerpt_.input) : matched_filter();
    const Grid filtered = excerpt_.spectrogram(filter_.through(response, false), view,
                                               Chart::area_in(canvas_, cells[1]));
    Interval levels = levels_of(received);
    levels.high = std::max(levels.high, levels_of(filtered).high);
    draw_received(cells[0], view, received, levels);
    SignalChart(canvas_, cells[1], dm_ ? "Dedispersed" : "After the matched filter", survey_, view)
        .picture(filtered, survey_.request.levels_dbfs.value_or(levels));

    const int channels = excerpt_.input.channels;
    const std::vector<float> plain = filter_.powers(unfiltered);
    const std::vector<float> powers = filter_.powers(response);
    const double noise = noise_among(powers, length_, channels);
    const CoAdds before(excerpt_, plain, noise_among(plain, 0, channels));
    const CoAdds after(excerpt_, powers, noise);
    const Profile raw{before, width_, "as received"};
    const Profile sharp{after, width_, dm_ ? "dedispersed" : "filtered"};
    draw_profile(cells[3], "Profile", view, raw, sharp);
    if (dm_) return draw_dms(cells[2], noise);
    View close = view;
    close.span = {std::max(excerpt_.core.first - spare(), view.span.first),
                  std::min(excerpt_.core.end + spare(), view.span.end)};
    draw_profile(cells[2], "Compressed pulse", close, {before, 1, raw.label},
                 {after, 1, sharp.label});
  }

  /// What is shown on both sides of the pulse.
  [[nodiscard]] std::int64_t spare() const {
    return std::min(width_, Excerpt::kUsualValues / survey_.input().channels) + 96;
  }

  [[nodiscard]] double smear(double dm) const {
    const Interval band = whole_band(excerpt_.input);
    return synth::plasma_delay_samples(excerpt_.input, dm, band.low) -
           synth::plasma_delay_samples(excerpt_.input, dm, band.high);
  }

  [[nodiscard]] View make_view() const {
    const Interval band = whole_band(excerpt_.input);
    const auto [early, late] =
        dm_ ? std::minmax({synth::plasma_delay_samples(excerpt_.input, *dm_, band.low),
                           synth::plasma_delay_samples(excerpt_.input, *dm_, band.high)})
            : std::pair(0.0, static_cast<double>(length_));
    const std::int64_t room = spare() + std::llround((late - early) / 4);
    const Span span{std::max(excerpt_.core.first + std::lround(early) - room, excerpt_.span.first),
                    std::min(excerpt_.core.end + std::lround(late) + room, excerpt_.span.end)};
    const double center_hz = excerpt_.input.center_freq_hz;
    return {span, band_asked_for(survey_, center_hz, band), center_hz, event_.sample};
  }

  [[nodiscard]] Response matched_filter() {
    const auto waveform = dsp::waveform_samples(*search_.waveform, excerpt_.input.sample_rate_hz);
    return [spectrum = filter_.transform([&](std::int64_t n) {
      return n < std::ssize(waveform) ? waveform[n] : std::complex<float>();
    })](std::int64_t bin, double /*offset_hz*/) { return std::conj(spectrum[bin]); };
  }

  void draw_dms(Box cell, double noise) {
    // The bank, and enough round the pulse's DM for it to be smeared to many times its width.
    const double width = static_cast<double>(width_ + 1) / smear(1);
    const double least = std::min(12 * width, static_cast<double>(spare()) / smear(1));
    const double most = std::max(least, 100 * width);
    const Interval dms{std::clamp(survey_.plan.trial_min, *dm_ - most, *dm_ - least),
                       std::clamp(survey_.plan.trial_max, *dm_ + least, *dm_ + most)};
    const auto steps = static_cast<int>(std::clamp<std::int64_t>(
        (1 << 25) / (excerpt_.span.size() * excerpt_.input.channels), 12, 400));
    std::vector<Point> snrs;
    for (int step = -1; step <= steps; ++step) {
      const double dm = step < 0 ? *dm_ : dms.at(1.0 * step / steps);
      const CoAdds trial(excerpt_, filter_.powers(dedispersion(dm, excerpt_.input)), noise);
      const Span near{excerpt_.core.first - 2, excerpt_.core.end + 2};
      snrs.push_back({dm, in_decibels(trial.best(near, width_))});
    }
    std::ranges::sort(snrs, {}, &Point::x);
    Chart chart(canvas_, cell, "SNR against DM", {"DM", "pc/cm³", dms},
                {"SNR", "dB", heights_of(snrs, 30)});
    chart.curve(snrs, kAfter, "");
    chart.guide_at_x(*dm_, kFound, "detection");
  }

  /// Of windows round the pulse's middle.
  void draw_widths(Box cell, const CoAdds& powers) {
    const std::int64_t middle = (excerpt_.core.first + excerpt_.core.end) / 2;
    const std::int64_t widest = excerpt_.core.size() * 3 + 16;
    std::vector<Point> snrs;
    for (std::int64_t width = 1; width <= widest; width += 1 + width / 100)
      snrs.push_back({survey_.seconds(width), in_decibels(powers.snr(middle - width / 2, width))});
    Chart chart(canvas_, cell, "SNR against width",
                {"Width of the co-add", "s", {0, survey_.seconds(widest)}},
                {"SNR", "dB", heights_of(snrs, 30)});
    chart.curve(snrs, kAfter, "");
    chart.guide_at_x(survey_.seconds(width_), kFound, "detection");
  }

  void draw_profile(Box cell, const char* title, const View& view, const Profile& before,
                    const Profile& after) {
    const std::vector<Point> curve = after.powers.curve(survey_, view, after.width);
    const double highest = std::ranges::max(curve, {}, &Point::y).y;
    Chart chart(canvas_, cell, title, view.times(survey_),
                {"Power over noise", "dB", {-5, std::max(highest, 5.0) * 1.1 + 2}});
    chart.curve(before.powers.curve(survey_, view, before.width), kBefore, before.label);
    chart.curve(curve, kAfter, after.label);
    if (dm_ || search_.waveform) return;
    chart.guide_at_x(0, kFound, "detection");
    chart.guide_at_x(survey_.seconds(width_), kFound, "detection");
  }

  void draw_spectrum(Box cell, const View& view) {
    const std::int64_t length = std::max<std::int64_t>(excerpt_.core.size(), 2);
    std::vector<float> window =
        dsp::window_taps(length < 32 ? dsp::Window::rect : dsp::Window::hann, length);
    window.resize(std::bit_ceil(std::max<std::size_t>(2 * window.size(), 512)));
    dsp::cpu::HostTransform frame(std::ssize(window));
    const auto powers = excerpt_.spectrum(
        excerpt_.core.first, window, [](double) { return 0.0; }, frame);
    const std::vector<Point> curve = curve_of(powers, view, excerpt_.input.sample_rate_hz);
    Chart chart(canvas_, cell, "Spectrum of the pulse", view.frequencies(),
                {"Power", "dBFS", heights_of(curve, 70)});
    chart.guide_at_x(std::get<dsp::PulseEstimate>(event_.estimate).freq_hz, kFound, "detection");
    chart.curve(curve, kAfter, "");
  }

  const Survey& survey_;
  const dsp::Detection& event_;
  Canvas& canvas_;
  const dsp::PulseSearch& search_;
  std::optional<double> dm_;
  std::int64_t length_;  ///< Of the waveform, or of the bank's longest smear.
  std::int64_t width_;   ///< Of the pulse, after its filter.
  Excerpt excerpt_;
  PulseFilter filter_;
};

}  // namespace

void draw_event(const Survey& survey, const dsp::Detection& event, const dsp::PulseEstimate& pulse,
                Canvas& canvas) {
  constexpr std::int64_t kWide = 1024;  // A few of the shortest frames.
  if (survey.plan.pulses.value().sub_bands || (pulse.dm.value_or(0) != 0 && event.samples >= kWide))
    return draw_dispersed(survey, event, canvas);
  PulseFigure(survey, event, canvas).draw();
}

}  // namespace chirpd::chirpctl::plot
