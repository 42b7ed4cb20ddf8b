#include "dsp/chirp/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "dsp/band_mask.hpp"
#include "dsp/bank.hpp"
#include "dsp/statistics.hpp"
#include "dsp/window.hpp"

namespace chirpd::dsp::chirp {
namespace {

constexpr double kStepLossDb = 0.5;

/// Counts the cells that fire independently. Neighbouring cells are correlated, and when they
/// cross the threshold together they make one detection.
class IndependentCells {
 public:
  explicit IndependentCells(const Layout& layout)
      : cells_per_trial_s_((layout.rules.last_bin + 1.0) * layout.input.sample_rate_hz /
                           layout.hop),
        bin_correlation_(noise_correlation(layout.window, {.bins = 1})),
        frame_correlation_(
            noise_correlation(layout.window, {.frames = 1.0 * layout.hop / layout.bins})) {
    std::map<long, double> steps;  // By 1/16 octave, so that a long list stays quick.
    for (std::size_t i = 1; i < layout.rate_units.size(); ++i) {
      const double step = std::max(layout.rate_units[i] - layout.rate_units[i - 1], 1e-12);
      steps[std::lround(16 * std::log2(std::min(step, 1e3)))] += 1;
    }
    for (const auto& [key, count] : steps) {
      const double step = std::exp2(static_cast<double>(key) / 16);
      trials_.push_back({noise_correlation(layout.window, {.rate_units = step}), count});
    }
  }

  /// `steepness` is -d ln(pfa) / d ln(threshold).
  [[nodiscard]] double per_second(double steepness) const {
    // The chance that a cell over the threshold has a neighbour before it that is not.
    const auto fresh = [steepness](double correlation) {
      return std::erf(std::sqrt(steepness * std::max(1 - correlation, 0.0) / (1 + correlation)));
    };
    double trials = 1;
    for (const Trials& some : trials_) trials += some.count * fresh(some.correlation);
    return cells_per_trial_s_ * trials * fresh(bin_correlation_) * fresh(frame_correlation_);
  }

 private:
  struct Trials {
    double correlation;
    double count;
  };
  double cells_per_trial_s_;
  double bin_correlation_;
  double frame_correlation_;
  std::vector<Trials> trials_;
};

void set_threshold(const Threshold& wanted, Layout& layout) {
  const double channels = layout.input.channels;
  const auto steepness = [&](double snr) {
    return (log_tail(snr, channels) - log_tail(snr * 1.001, channels)) / 0.001;
  };
  const IndependentCells cells(layout);
  double snr = 0;
  switch (wanted.kind) {
    case Threshold::Kind::snr_db:
      snr = std::pow(10, wanted.value / 10);
      break;
    case Threshold::Kind::sigma:
      snr = snr_for_log_tail(log_tail_for_sigma(wanted.value), channels);
      break;
    case Threshold::Kind::pfa:
      snr = snr_for_log_tail(std::log(wanted.value), channels);
      break;
    case Threshold::Kind::false_alarm_rate:
      snr = snr_for_log_tail(-20, channels);
      for (int round = 0; round < 4; ++round) {
        const double log_pfa = std::log(wanted.value) - std::log(cells.per_second(steepness(snr)));
        snr = snr_for_log_tail(std::min(log_pfa, -1.0), channels);
      }
      break;
  }
  snr = std::clamp(snr, 1e-6, 1e24);
  layout.rules.threshold = static_cast<float>(snr);
  if (wanted.kind == Threshold::Kind::pfa || wanted.kind == Threshold::Kind::false_alarm_rate) {
    // A relative error e in the floor multiplies the rate by exp(steepness · e), and so on average
    // by exp(steepness² · variance / 2). Channels' errors average out.
    layout.rules.caution = static_cast<float>(steepness(snr) / (2 * channels));
  }
  Plan& plan = layout.plan;
  plan.threshold_db = 10 * std::log10(snr);
  plan.threshold_sigma = sigma_for_log_tail(log_tail(snr, channels));
  plan.pfa = std::exp(log_tail(snr, channels));
  plan.false_alarms_per_s = plan.pfa * cells.per_second(steepness(snr));
}

void set_rules(double rate_step, Layout& layout) {
  Rules& rules = layout.rules;
  rules.bins = layout.bins;
  rules.last_bin = layout.input.format.complex ? layout.bins - 1 : layout.bins / 2;
  rules.noise_median = static_cast<float>(snr_for_log_tail(std::log(0.5), layout.input.channels));
  rules.least_rise = static_cast<float>(1 + 0.6 / std::sqrt(layout.input.channels));
  rules.trials = static_cast<int>(layout.rate_units.size());
  // A strong signal leaves a candidate or two in every trial. No more than every other cell can be
  // one.
  const std::int64_t trials = rules.trials;
  rules.max_candidates = static_cast<int>(std::min(
      trials * divide_up(layout.bins, 2), 1024 + 8 * trials + std::min(layout.bins / 8, 16384)));
  rules.max_peaks = std::clamp(layout.bins / 8, 8, 2048);
  rules.tapered = layout.window != Window::rect;
  rules.lobe_bins = layout.window == Window::rect   ? 1.5F
                    : layout.window == Window::hann ? 3.0F
                                                    : 4.5F;
  rules.rate_curvature = static_cast<float>(-std::log(mismatch_gain(layout.window, rate_step)) /
                                            (rate_step * rate_step));
  rules.refine_reach = static_cast<float>(2.5 * rate_step);
}

/// Batches are as large as keeps the hardware busy, and never smaller than the warm-up.
void set_batches(const Backend& backend, Layout& layout) {
  const bool gpu = backend.kind == BackendKind::cuda;
  const std::int64_t values = std::int64_t{layout.bins} * layout.input.channels;
  const std::int64_t batch_values = gpu ? 1 << 22 : std::min(backend.threads, 8) << 17;
  const std::int64_t batch_cells = std::int64_t{1} << (gpu ? 32 : 28);
  const std::int64_t batch_candidates = gpu ? 1 << 22 : 1 << (backend.threads < 8 ? 19 : 20);
  const std::int64_t frames =
      std::min({batch_values / values, batch_cells / (values * layout.rules.trials),
                batch_candidates / layout.rules.max_candidates, std::int64_t{4096}});
  layout.warm_frames = noise::warm_up_frames(layout.bins);
  layout.batch_frames = std::max(static_cast<int>(frames), layout.warm_frames);
  layout.depth = gpu ? 2 : 1;
  // One more hop, because a stream's last frame may start that much before the next one would.
  layout.staging_samples = layout.depth * layout.span(layout.batch_frames) + layout.hop;
}

/// A chirp that sweeps twice the widest line in one frame cannot itself have become a line.
void set_slow_trials(Layout& layout) {
  const std::vector<double>& rates = layout.rate_units;
  const double most = layout.rules.slow_rate = 32 << layout.grid.band_shift;
  layout.rules.slow = {
      static_cast<int>(std::lower_bound(rates.begin(), rates.end(), -most) - rates.begin()),
      static_cast<int>(std::upper_bound(rates.begin(), rates.end(), most) - rates.begin())};
}

void set_plan(Layout& layout) {
  const double sample_rate_hz = layout.input.sample_rate_hz;
  const double unit_hz_s = layout.bin_hz() * layout.bin_hz();
  Plan& plan = layout.plan;
  plan.frame_samples = plan.least_samples = layout.bins;
  plan.hop_samples = layout.hop;
  plan.trials = layout.rules.trials;
  plan.trial_min = layout.rate_units.front() * unit_hz_s;
  plan.trial_max = layout.rate_units.back() * unit_hz_s;
  plan.resolution_hz = layout.bin_hz();
  plan.cells_per_s =
      1.0 * layout.bins * layout.rules.trials * layout.input.channels * sample_rate_hz / layout.hop;
  plan.warm_up_s = static_cast<double>(layout.span(layout.warm_frames)) / sample_rate_hz;
  plan.latency_s = ((kPatienceFrames + 1.0) * layout.bins + layout.hop) / sample_rate_hz;
  plan.batch_bytes = layout.input.sample_bytes() * layout.batch_frames * layout.hop;
}

}  // namespace

float Layout::whitening_scale() const {
  return static_cast<float>(1 / (bins * std::sqrt(input.channels)));
}

Layout make_layout(const Search& search, const Backend& backend) {
  const auto& chirp = std::get<ChirpSearch>(search.detector);
  if (chirp.fft_size < kMinFftSize || chirp.fft_size > kMaxFftSize) {
    throw SettingError("fft-size", fmt::format("{} is not from {} to {}", chirp.fft_size,
                                               kMinFftSize, kMaxFftSize));
  }
  if (!(chirp.overlap >= 0 && chirp.overlap <= kMaxOverlap)) {
    throw SettingError("overlap",
                       fmt::format("{} is not from 0 to {}", chirp.overlap, kMaxOverlap));
  }
  Layout layout;
  layout.input = search.input;
  layout.window = chirp.window;
  layout.bins = static_cast<int>(chirp.fft_size);
  layout.hop = std::max(1, static_cast<int>(std::lround(layout.bins * (1 - chirp.overlap))));

  const double unit_hz_s = layout.bin_hz() * layout.bin_hz();
  const double rate_step = rate_step_for_loss(chirp.window, kStepLossDb);
  // At this rate a chirp crosses the whole band from one sample to the next.
  const double fastest_hz_s = search.input.sample_rate_hz * search.input.sample_rate_hz;
  for (const double rate_hz_s :
       expand_bank(chirp.rates_hz_s, rate_step * unit_hz_s, "chirp-rates")) {
    if (std::abs(rate_hz_s) > fastest_hz_s) {
      throw SettingError("chirp-rates",
                         fmt::format("reaches {:g} Hz/s, but this sample rate shows at most {:g}",
                                     rate_hz_s, fastest_hz_s));
    }
    layout.rate_units.push_back(rate_hz_s / unit_hz_s);
    layout.phase_steps.push_back(phase_step(rate_hz_s, search.input.sample_rate_hz));
  }
  set_rules(rate_step, layout);
  set_threshold(search.threshold, layout);
  set_batches(backend, layout);
  set_plan(layout);
  layout.grid =
      noise::make_grid(search.input, chirp.window, layout.bins, layout.hop, layout.batch_frames);
  set_slow_trials(layout);
  return layout;
}

std::vector<float> make_mask(const Search& search, int bins) { return band_mask(search, bins); }

}  // namespace chirpd::dsp::chirp
