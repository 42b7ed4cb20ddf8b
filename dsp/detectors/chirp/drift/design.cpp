#include "dsp/detectors/chirp/drift/design.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include "dsp/core/bank.hpp"
#include "dsp/detectors/chirp/drift/planes.hpp"
#include "dsp/detectors/chirp/drift/thresholds.hpp"

namespace chirpd::dsp::drift {
namespace {

/// What a rate at the edge of its plane's may lose. The tree takes most of the rest of 1 dB.
constexpr double kPlaneLossDb = 0.2;
/// Between the smears of two planes, which loses about as much.
constexpr double kSmearRatio = 1.25;
constexpr int kMinSpectrumChannels = 64;
constexpr double kMaxSmear = 1024;
constexpr std::size_t kMaxPaths = std::size_t{1} << 24;

std::int64_t floor_divide(double value, double step) {
  return static_cast<std::int64_t>(std::floor(value / step));
}

void set_frames(const ChirpSearch& chirp, const Backend& backend, DriftDesign& design) {
  const Input& input = design.input;
  const std::int64_t batch_values = backend.kind == BackendKind::cuda ? 1 << 22 : 1 << 19;
  if (design.spectra()) {
    if (input.channels < kMinSpectrumChannels) {
      throw SettingError("channels", fmt::format("is {}, and a search for drifts needs {} or more",
                                                 input.channels, kMinSpectrumChannels));
    }
    design.bins = design.hop = design.warm_frames = 1;
    design.cell_hz = input.channel_hz / 2;
    design.layout.cells = 2 * input.channels;
    design.lobe_cells = 3;
  } else {
    design.window = chirp.window;
    design.bins = static_cast<int>(chirp.fft_size);
    design.hop = std::max(1, static_cast<int>(std::lround(design.bins * (1 - chirp.overlap))));
    design.warm_frames = noise::warm_up_frames(design.bins);
    design.cell_hz = design.bin_hz() / 2;
    design.layout.cells = input.format.complex ? 2 * design.bins : design.bins;
    design.lobe_cells = static_cast<int>(std::ceil(3 * noise_bins(design.window)));
  }
  const std::int64_t frames = batch_values / (std::int64_t{design.bins} * input.channels);
  design.batch_frames = std::max(
      static_cast<int>(std::min<std::int64_t>(frames, design.sum_frames)), design.warm_frames);
  // One more hop, because a stream's last frame may start that much before the next one would.
  design.staging_samples = design.span(design.batch_frames) + design.hop;
  if (design.spectra()) return;
  design.grid = noise::make_grid(input, design.window, design.bins, design.hop, design.batch_frames,
                                 noise::Skirts::left_out);
  for (int lag = 1; lag * std::int64_t{design.hop} < design.bins; ++lag) {
    design.frame_correlation.push_back(
        noise_correlation(design.window, {.frames = 1.0 * lag * design.hop / design.bins}));
  }
}

/// The bank as the trees have it: each rate as its drift in cells over all rows, ascending.
std::vector<std::int64_t> drifts_of(const Bank& bank, const DriftDesign& design) {
  const double step_hz_s = design.rate_hz_s(1.0 / (design.layout.rows - 1));
  const double fastest_hz_s =
      design.rate_hz_s(design.spectra() ? std::min(design.layout.cells / 4.0, 2 * kMaxSmear)
                                        : design.layout.cells / 2.0);
  std::vector<std::int64_t> drifts;
  for (const double rate_hz_s : expand_bank(bank, step_hz_s, "chirp-rates")) {
    if (std::abs(rate_hz_s) > fastest_hz_s + step_hz_s) {
      throw SettingError("chirp-rates",
                         fmt::format("reaches {:g} Hz/s, but these frames can be summed along at "
                                     "most {:g}",
                                     rate_hz_s, fastest_hz_s));
    }
    const std::int64_t drift = std::llround(rate_hz_s / step_hz_s);
    if (drifts.empty() || drifts.back() != drift) drifts.push_back(drift);
  }
  return drifts;
}

/// The drifts that share each plane. A plane takes whole trees where it is wide enough for one.
std::map<std::int64_t, std::vector<std::int64_t>> deal(const std::vector<std::int64_t>& drifts,
                                                       const DriftDesign& design) {
  const double per_tree = design.layout.rows - 1;
  const double trees = 2 * rate_step_for_loss(design.window, kPlaneLossDb) / design.sweep_cells(1);
  const double width = per_tree * (trees >= 1 ? std::floor(trees) : 1 / std::ceil(1 / trees));
  const double centring = per_tree * std::floor(trees / 2);
  std::map<std::int64_t, std::vector<std::int64_t>> dealt;
  for (const std::int64_t drift : drifts) {
    const auto at = static_cast<double>(drift);
    const double channels = std::abs(std::floor(at / per_tree) + 0.5) / 2;
    dealt[design.spectra() ? std::lround(std::log(std::max(channels, 1.0)) / std::log(kSmearRatio))
                           : floor_divide(at + centring, width)]
        .push_back(drift);
  }
  return dealt;
}

void set_planes(const std::vector<std::int64_t>& bank, DriftDesign& design) {
  const int rows = design.layout.rows;
  for (const std::int64_t drift : bank)
    design.rates.push_back(static_cast<double>(drift) / (rows - 1));
  for (const auto& [index, drifts] : deal(bank, design)) {
    Plane& plane = design.planes.emplace_back();
    if (design.spectra()) {
      plane.smear = std::pow(kSmearRatio, index);
    } else {
      plane.rate = static_cast<double>(drifts.front() + drifts.back()) / (2 * (rows - 1));
      plane.phase_step =
          chirp::phase_step(design.rate_hz_s(plane.rate), design.input.sample_rate_hz);
    }
    plane.first_tree = plane.end_tree = static_cast<int>(design.shears.size());
    for (const std::int64_t drift : drifts) {
      const std::int64_t shear = floor_divide(static_cast<double>(drift), rows - 1);
      if (plane.end_tree == plane.first_tree || design.shears.back() != shear) {
        design.shears.push_back(static_cast<int>(shear));
        design.wanted.resize(design.shears.size() * rows);
        ++plane.end_tree;
      }
      if (design.wanted.size() > kMaxPaths) {
        throw SettingError("chirp-rates",
                           fmt::format("needs more than {} trees of {} paths. Use a narrower range",
                                       kMaxPaths / rows, rows));
      }
      design.wanted[design.wanted.size() - rows + drift - shear * (rows - 1)] = 1;
    }
  }
}

void set_room(const Backend& backend, DriftDesign& design) {
  const std::int64_t plane_floats = std::int64_t{1}
                                    << (backend.kind == BackendKind::cuda ? 28 : 26);
  design.kept_planes = static_cast<int>(std::clamp<std::int64_t>(
      plane_floats / design.layout.floats(), 1, std::ssize(design.planes)));
  design.most_lines = std::clamp(design.layout.cells / 8, 64, 65536);
  design.strips_at_once =
      std::min((1 << 22) / (design.sum_frames * kStripColumns), design.most_lines);
}

void set_plan(DriftDesign& design) {
  const double sample_rate_hz = design.input.sample_rate_hz;
  const auto seconds = [&](int frames) {
    return static_cast<double>(design.span(frames)) / sample_rate_hz;
  };
  Plan& plan = design.plan;
  plan.frame_samples = plan.least_samples = design.bins;
  plan.hop_samples = plan.filler_step = design.hop;
  plan.trials = std::ssize(design.rates);
  plan.trial_min = design.rate_hz_s(design.rates.front());
  plan.trial_max = design.rate_hz_s(design.rates.back());
  plan.resolution_hz = 2 * design.cell_hz;
  plan.cells_per_s = static_cast<double>(plan.trials) * design.layout.cells /
                     (design.step_frames * design.frame_s());
  plan.warm_up_s = seconds(std::max(design.warm_frames, design.sum_frames + design.step_frames));
  plan.latency_s = seconds(design.sum_frames + design.patience_frames + design.step_frames);
  plan.grid_samples = std::int64_t{design.step_frames} * design.hop;
  if (!design.spectra()) {
    plan.grid_samples = std::lcm(plan.grid_samples, design.noise_grid_samples());
    plan.memory_samples = design.noise_memory_samples();
  }
  plan.batch_bytes = design.input.sample_bytes() * design.batch_frames * design.hop;
}

}  // namespace

double DriftDesign::offset_hz(double cell) const {
  if (!spectra() && input.format.complex) return apart(cell) * cell_hz;
  const double middle = (layout.cells - 1) / 2.0;
  const double within = std::max(middle + apart(cell - middle), 0.0);
  return spectra() ? input.channel_offset_hz(within / 2) : within * cell_hz;
}

DriftDesign make_design(const Search& search, const Backend& backend) {
  const auto& chirp = std::get<ChirpSearch>(search.detector);
  if (chirp.sum_frames < 2) {
    throw SettingError("sum-frames",
                       "must be 2 or more to search power spectra for drifting carriers.\n  For "
                       "bursts, set detector to pulse.");
  }
  if (search.reporting.groups.lora)
    throw SettingError("group", "lora is made of single frames' chirps. Leave sum-frames at 1");
  DriftDesign design;
  design.input = search.input;
  design.sum_frames = chirp.sum_frames;
  design.step_frames = std::max(chirp.sum_frames / 4, 1);
  design.patience_frames = std::max(2 * chirp.sum_frames, 64);
  design.layout.rows = static_cast<int>(std::bit_ceil(static_cast<unsigned>(chirp.sum_frames)));
  set_frames(chirp, backend, design);
  set_planes(drifts_of(chirp.rates_hz_s, design), design);
  set_room(backend, design);
  set_plan(design);
  set_threshold(search.threshold, design);
  return design;
}

}  // namespace chirpd::dsp::drift
