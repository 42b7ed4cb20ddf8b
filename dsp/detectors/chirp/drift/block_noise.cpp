#include "dsp/detectors/chirp/drift/block_noise.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "dsp/front/shared_noise.hpp"

namespace chirpd::dsp::drift {
namespace {

/// A known track is sought on about ten paths in each of tens of blocks, so noise lengthens one in
/// some hundreds.
constexpr double kLenientLogPfa = -5 * std::numbers::ln10;

/// What the channels of a block of spectra have in common, once they are standardised.
struct Distribution {
  double variance = 0;
  double skewness = 0;
  double correlation = 0;  ///< Of adjacent channels.
  double values = 0;       ///< Behind these.
};

double middle_of(std::vector<double>& values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// The median over the bands, so that those with interference do not count.
Distribution distribution_of(const std::vector<Moments>& moments, std::size_t bands) {
  std::vector<double> variances;
  std::vector<double> skewnesses;
  std::vector<double> correlations;
  double values = 0;
  for (std::size_t band = 0; band < bands; ++band) {
    Moments sum{};
    for (std::size_t at = band; at < moments.size(); at += bands) {
      sum = {sum.count + moments[at].count, sum.squares + moments[at].squares,
             sum.cubes + moments[at].cubes, sum.neighbours + moments[at].neighbours};
    }
    if (!(sum.squares > 0)) continue;
    variances.push_back(sum.squares / sum.count);
    skewnesses.push_back(sum.cubes / sum.count / std::pow(variances.back(), 1.5));
    correlations.push_back(sum.neighbours / sum.squares);
    values += sum.count;
  }
  if (variances.empty()) return {};
  return {middle_of(variances), std::max(middle_of(skewnesses), 0.0),
          std::max(middle_of(correlations), 0.0), values};
}

/// A boxcar of `smear` channels on each cell.
void set_taps(double smear, const Distribution& channels, PlaneNoise& plane) {
  const int reach = Smear::reach_for(smear);
  plane.taps.clear();
  plane.cell_skewness = 0;
  for (const double centre : {0.5, 0.0}) {
    std::vector<float> taps;
    double squares = 0;
    double cubes = 0;
    double neighbours = 0;
    for (int channel = -reach; channel <= reach; ++channel) {
      const double tap = std::clamp((smear + 1) / 2 - std::abs(channel - centre), 0.0, 1.0);
      squares += tap * tap;
      cubes += tap * tap * tap;
      neighbours += taps.empty() ? 0 : 2 * channels.correlation * tap * taps.back();
      taps.push_back(static_cast<float>(tap));
    }
    plane.gain = std::sqrt(channels.variance * (squares + neighbours));
    for (float& tap : taps) tap /= static_cast<float>(plane.gain);
    plane.taps.insert(plane.taps.begin(), taps.begin(), taps.end());
    // Correlated channels count as fewer.
    const double skewness =
        channels.skewness * cubes * std::sqrt(squares + neighbours) / (squares * squares);
    plane.cell_skewness = std::max(plane.cell_skewness, skewness);
  }
}

}  // namespace

BlockNoise::BlockNoise(const DriftDesign& design, Engine& engine)
    : design_(design),
      engine_(engine),
      planes_(design.planes.size()),
      frames_(static_cast<std::size_t>(design.grid.frame_ring) * design.grid.channels),
      rows_(design.sum_frames) {}

void BlockNoise::add_run(const noise::Run& run) {
  run_ = run;
  if (design_.spectra()) return;
  engine_.fetch(frames_.data(), engine_.frames(run).model.frames,
                frames_.size() * sizeof(noise::Frame));
}

void BlockNoise::keep(int frame, int slot) {
  if (design_.spectra()) return;
  kept_ = run_;
  kept_.frames = frame + 1;
  noise::Model model;
  model.grid = design_.grid;
  model.frames = frames_.data();
  Row& row = rows_[slot] = {};
  for (int channel = 0; channel < design_.grid.channels; ++channel) {
    const float level = frames_[model.frame_slot(run_.first + frame, channel)].level;
    row.live += level > 0 ? 1 : 0;
    row.level += level;
  }
  if (row.live > 1)
    row.correlation = noise::channel_correlation(model, run_.first + frame, run_.warm_frames);
}

bool BlockNoise::open(const Block& block) {
  units_.clear();
  return design_.spectra() ? open_spectra(block) : open_voltages(block);
}

bool BlockNoise::open_voltages(const Block& block) {
  int frames = 0;
  double level = 0;
  double squares = 0;
  double cubes = 0;
  for (int index = 0; index < block.frames; ++index) {
    const Row& row = rows_[block.slot(index)];
    if (row.live == 0) continue;
    // The eigenvalues of the channels' covariance: one large, and the others equal.
    const double others = row.live - 1;
    const double large = (1 + others * row.correlation) / row.live;
    const double small = (1.0 - row.correlation) / row.live;
    squares += large * large + others * small * small;
    cubes += large * large * large + others * small * small * small;
    level += row.level;
    ++frames;
  }
  if (frames == 0) return false;
  const double deviation = std::sqrt(squares / frames);
  const double channels = design_.input.channels;
  std::vector<RowScale> scales(block.frames);
  for (int index = 0; index < block.frames; ++index) {
    if (const int live = rows_[block.slot(index)].live; live > 0)
      scales[index] = {static_cast<float>(channels / live / deviation),
                       static_cast<float>(1 / deviation)};
  }
  engine_.open_voltages(block, scales);

  PlaneNoise plane;
  plane.cell_skewness = 2 * cubes / frames / std::pow(deviation, 3);
  // A real sine of full scale puts a quarter of 1 into its positive bin.
  plane.gain = deviation * level / frames / channels * (design_.input.format.complex ? 1 : 4);
  set_threshold(frames, plane);
  std::ranges::fill(planes_, plane);
  return true;
}

bool BlockNoise::open_spectra(const Block& block) {
  const std::vector<Moments> moments = engine_.open_spectra(block);
  Distribution channels = distribution_of(moments, moments.size() / block.frames);
  if (channels.values == 0) return false;
  // A relative error e in the variance multiplies the false alarms by exp(e · -log_pfa), and so on
  // average by what this allowance takes back.
  const double error = 1.57 * (2 + 1.5 * channels.skewness * channels.skewness) / channels.values;
  channels.variance *= 1 - design_.log_pfa * error / 2;
  for (std::size_t plane = 0; plane < planes_.size(); ++plane) {
    set_taps(design_.planes[plane].smear, channels, planes_[plane]);
    set_threshold(block.frames, planes_[plane]);
  }
  return true;
}

void BlockNoise::set_threshold(int frames, PlaneNoise& plane) const {
  plane.sum = SumNoise::of(design_, frames, plane.cell_skewness);
  const double snr = design_.least_snr > 0 ? design_.least_snr : plane.sum.snr_at(design_.log_pfa);
  plane.threshold = static_cast<float>(std::max(snr, 1e-3) * plane.sum.deviation);
  plane.lenient = std::min(
      plane.threshold, static_cast<float>(plane.sum.snr_at(kLenientLogPfa) * plane.sum.deviation));
  plane.knee = 9 + 2 * plane.threshold / static_cast<float>(frames);
}

void BlockNoise::fetch_units() {
  if (!units_.empty()) return;
  if (design_.spectra()) {
    units_.resize(design_.input.channels);
    engine_.fetch(units_.data(), engine_.deviations(), units_.size() * sizeof(float));
  } else {
    units_ = latest_bands(kept_).shape;
  }
}

double BlockNoise::unit_at(std::int64_t cell) const {
  const int bin = design_.layout.wrap(cell) / 2;
  if (design_.spectra()) return units_[bin];
  const noise::Grid& grid = design_.grid;
  double sum = 0;
  for (int channel = 0; channel < grid.channels; ++channel)
    sum += units_[channel * grid.band_stride + (bin >> grid.band_shift)];
  return sum / grid.channels;
}

front::LatestBands BlockNoise::latest_bands(const noise::Run& run) {
  return front::read_latest_bands(engine_.frames(run).model, run,
                                  [&](auto* to, const auto* from, std::size_t count) {
                                    engine_.fetch(to, from, count * sizeof *to);
                                  });
}

}  // namespace chirpd::dsp::drift
