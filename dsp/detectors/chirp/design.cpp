#include "dsp/detectors/chirp/design.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "dsp/core/bank.hpp"
#include "dsp/core/statistics.hpp"
#include "dsp/core/window.hpp"

namespace chirpd::dsp::chirp {
namespace {

constexpr double kStepLossDb = 0.5;

/// Counts the cells that fire independently. Neighbouring cells are correlated, and when they
/// cross the threshold together they make one detection.
class IndependentCells {
 public:
  explicit IndependentCells(const ChirpDesign& design)
      : cells_per_trial_s_((design.rules.last_bin + 1.0) * design.input.sample_rate_hz /
                           design.hop),
        bin_correlation_(noise_correlation(design.window, {.bins = 1})),
        frame_correlation_(
            noise_correlation(design.window, {.frames = 1.0 * design.hop / design.bins})) {
    std::map<long, double> steps;  // By 1/16 octave, so that a long list stays quick.
    for (std::size_t i = 1; i < design.rate_units.size(); ++i) {
      const double step = std::max(design.rate_units[i] - design.rate_units[i - 1], 1e-12);
      steps[std::lround(16 * std::log2(std::min(step, 1e3)))] += 1;
    }
    for (const auto& [key, count] : steps) {
      const double step = std::exp2(static_cast<double>(key) / 16);
      trials_.push_back({noise_correlation(design.window, {.rate_units = step}), count});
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

void set_threshold(const Threshold& wanted, ChirpDesign& design) {
  const double channels = design.input.channels;
  const auto steepness = [&](double snr) {
    return (log_tail(snr, channels) - log_tail(snr * 1.001, channels)) / 0.001;
  };
  const IndependentCells cells(design);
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
  design.rules.threshold = static_cast<float>(snr);
  if (wanted.kind == Threshold::Kind::pfa || wanted.kind == Threshold::Kind::false_alarm_rate) {
    // A relative error e in the floor multiplies the rate by exp(steepness · e), and so on average
    // by exp(steepness² · variance / 2). Channels' errors average out.
    design.rules.caution = static_cast<float>(steepness(snr) / (2 * channels));
  }
  if (wanted.kind != Threshold::Kind::snr_db && channels > 1) {
    for (int step = 1; step <= kCorrelationSteps; ++step) {
      const double shared = snr_for_shared_tail(log_tail(snr, channels), design.input.channels,
                                                1.0 * step / kCorrelationSteps);
      design.rules.sharing_rise[step] = static_cast<float>(std::max(shared / snr - 1, 0.0));
    }
  }
  Plan& plan = design.plan;
  plan.threshold_db = 10 * std::log10(snr);
  plan.threshold_sigma = sigma_for_log_tail(log_tail(snr, channels));
  plan.pfa = std::exp(log_tail(snr, channels));
  plan.false_alarms_per_s = plan.pfa * cells.per_second(steepness(snr));
}

void set_rules(double rate_step, ChirpDesign& design) {
  Rules& rules = design.rules;
  rules.bins = design.bins;
  rules.last_bin = design.input.format.complex ? design.bins - 1 : design.bins / 2;
  rules.noise_median = static_cast<float>(snr_for_log_tail(std::log(0.5), design.input.channels));
  rules.least_rise = static_cast<float>(1 + 0.6 / std::sqrt(design.input.channels));
  rules.trials = static_cast<int>(design.rate_units.size());
  // A strong signal leaves a candidate or two in every trial. No more than every other cell can be
  // one.
  const std::int64_t trials = rules.trials;
  rules.max_candidates = static_cast<int>(std::min(
      trials * divide_up(design.bins, 2), 1024 + 8 * trials + std::min(design.bins / 8, 16384)));
  rules.max_peaks = std::clamp(design.bins / 8, 8, 2048);
  rules.tapered = design.window != Window::rect;
  rules.lobe_bins = design.window == Window::rect   ? 1.5F
                    : design.window == Window::hann ? 3.0F
                                                    : 4.5F;
  rules.rate_curvature = static_cast<float>(-std::log(mismatch_gain(design.window, rate_step)) /
                                            (rate_step * rate_step));
  rules.refine_reach = static_cast<float>(2.5 * rate_step);
}

/// Batches are as large as keeps the hardware busy, and never smaller than the warm-up.
void set_batches(const Backend& backend, ChirpDesign& design) {
  const bool gpu = backend.kind == BackendKind::cuda;
  const std::int64_t values = std::int64_t{design.bins} * design.input.channels;
  const std::int64_t batch_values = gpu ? 1 << 22 : std::min(backend.threads, 8) << 17;
  const std::int64_t batch_cells = std::int64_t{1} << (gpu ? 32 : 28);
  const std::int64_t batch_candidates = gpu ? 1 << 22 : 1 << (backend.threads < 8 ? 19 : 20);
  const std::int64_t frames =
      std::min({batch_values / values, batch_cells / (values * design.rules.trials),
                batch_candidates / design.rules.max_candidates, std::int64_t{4096}});
  design.warm_frames = noise::warm_up_frames(design.bins);
  design.batch_frames = std::max(static_cast<int>(frames), design.warm_frames);
  design.depth = gpu ? 2 : 1;
  // One more hop, because a stream's last frame may start that much before the next one would.
  design.staging_samples = design.depth * design.span(design.batch_frames) + design.hop;
}

/// A chirp that sweeps twice the widest line in one frame cannot itself have become a line.
void set_slow_trials(ChirpDesign& design) {
  const std::vector<double>& rates = design.rate_units;
  const double most = design.rules.slow_rate = 32 << design.grid.band_shift;
  design.rules.slow = {
      static_cast<int>(std::lower_bound(rates.begin(), rates.end(), -most) - rates.begin()),
      static_cast<int>(std::upper_bound(rates.begin(), rates.end(), most) - rates.begin())};
}

void set_plan(ChirpDesign& design) {
  const double sample_rate_hz = design.input.sample_rate_hz;
  const double unit_hz_s = design.bin_hz() * design.bin_hz();
  Plan& plan = design.plan;
  plan.frame_samples = plan.least_samples = design.bins;
  plan.hop_samples = plan.filler_step = design.hop;
  plan.trials = design.rules.trials;
  plan.trial_min = design.rate_units.front() * unit_hz_s;
  plan.trial_max = design.rate_units.back() * unit_hz_s;
  plan.resolution_hz = design.bin_hz();
  plan.cells_per_s =
      1.0 * design.bins * design.rules.trials * design.input.channels * sample_rate_hz / design.hop;
  plan.warm_up_s = static_cast<double>(design.span(design.warm_frames)) / sample_rate_hz;
  plan.latency_s = (kFaintPatienceFrames + 1.0) * design.bins / sample_rate_hz;
  plan.grid_samples = design.noise_grid_samples();
  plan.memory_samples = design.noise_memory_samples();
  plan.batch_bytes = design.input.sample_bytes() * design.batch_frames * design.hop;
}

}  // namespace

ChirpDesign make_design(const Search& search, const Backend& backend) {
  const auto& chirp = std::get<ChirpSearch>(search.detector);
  ChirpDesign design;
  design.input = search.input;
  design.window = chirp.window;
  design.bins = static_cast<int>(chirp.fft_size);
  design.hop = std::max(1, static_cast<int>(std::lround(design.bins * (1 - chirp.overlap))));

  const double unit_hz_s = design.bin_hz() * design.bin_hz();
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
    design.rate_units.push_back(rate_hz_s / unit_hz_s);
    design.phase_steps.push_back(phase_step(rate_hz_s, search.input.sample_rate_hz));
  }
  set_rules(rate_step, design);
  set_threshold(search.threshold, design);
  set_batches(backend, design);
  set_plan(design);
  design.grid =
      noise::make_grid(search.input, chirp.window, design.bins, design.hop, design.batch_frames);
  set_slow_trials(design);
  return design;
}

}  // namespace chirpd::dsp::chirp
