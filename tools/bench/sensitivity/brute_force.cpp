#include "tools/bench/sensitivity/brute_force.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "dsp/detectors/pulse/incoherent/sub_bands.hpp"
#include "tools/bench/whole_search.hpp"
#include "tools/synth/modulations.hpp"

namespace chirpd::bench {
namespace {

using dsp::incoherent::SubBands;

constexpr int kSubBands = 128;
constexpr int kWidestBoxcar = 32;
constexpr int kSceneSpectra = 1 << 17;
constexpr double kBruteSigma = 10;
constexpr double kWeakestDb = -1.5;  ///< From that.
constexpr double kSpreadDb = 4;

/// 128 MHz at 1.4 GHz, every 0.5 ms.
dsp::Search sub_band_search(double dm) {
  return {
      {.format = {.complex = false},
       .sample_rate_hz = 2000,
       .center_freq_hz = 1400e6,
       .channels = kSubBands,
       .channel_hz = 1e6},
      {dsp::Threshold::Kind::sigma, kBruteSigma},
      {},
      {},
      dsp::PulseSearch{.dm = dsp::BankRange{0.8 * dm, 1.2 * dm, {}}, .max_width{kWidestBoxcar}}};
}

/// Noise of deviation 1, and pulses.
struct PulsedSpectra {
  PulsedSpectra(const SubBands& its_bands, std::int64_t spectra, std::mt19937_64& random)
      : bands(its_bands), powers(spectra * kSubBands) {
    std::normal_distribution<float> gaussian;
    for (float& power : powers) power = gaussian(random);
  }

  /// A boxcar that is smeared in each channel. A filter matched to its middle channel gives `snr`.
  void add(double start, int width, double dm, double snr) {
    constexpr int kSlivers = 16;
    const auto [shorter, longer] = std::minmax<double>({1.0 * width, dm * bands.mean_smear()});
    const double fluence = snr * std::sqrt(longer / (1 - shorter / longer / 3) / kSubBands);
    for (int channel = 0; channel < kSubBands; ++channel) {
      for (int sliver = 0; sliver < kSlivers; ++sliver) {
        const double from = start + dm * bands.delay(channel - 0.5 + (sliver + 0.5) / kSlivers);
        for (auto t = static_cast<std::int64_t>(from); static_cast<double>(t) < from + width; ++t) {
          const auto time = static_cast<double>(t);
          const double share = std::min(time + 1, from + width) - std::max(time, from);
          powers[t * kSubBands + channel] += static_cast<float>(fluence * share / width / kSlivers);
        }
      }
    }
  }

  /// Of the cells whose sweep lies within `reach` spectra of this one. Trials are a spectrum apart.
  [[nodiscard]] double best_snr(double middle, double dm, int reach) const {
    double best = 0;
    for (int trial = -reach; trial <= reach; ++trial) {
      const double own = (std::round(dm * bands.sweep()) + trial) / bands.sweep();
      std::vector<double> totals(4 * reach + 2);
      for (int channel = 0; channel < kSubBands; ++channel) {
        const auto first =
            std::llround(middle) + std::llround(own * bands.delay(channel)) - 2LL * reach;
        for (int i = 1; i < std::ssize(totals); ++i)
          totals[i] += powers[(first + i - 1) * kSubBands + channel];
      }
      std::partial_sum(totals.begin(), totals.end(), totals.begin());
      for (int width = 1; width <= kWidestBoxcar; width *= 2) {
        for (int end = width; end < std::ssize(totals); ++end)
          best = std::max(best, (totals[end] - totals[end - width]) / std::sqrt(width * kSubBands));
      }
    }
    return best;
  }

  SubBands bands;
  std::vector<float> powers;
};

}  // namespace

double SubBandScore::loss_db() const { return kSpreadDb * (by_brute_force - found) / sent; }

SubBandScore compare_with_brute_force(const SubBandCase& trial, const dsp::Backend& backend,
                                      int signals, std::uint64_t seed) {
  // So sparse that they leave the levels as they are.
  const int spacing = std::max(1024, 256 * trial.width);
  const dsp::Search settings = sub_band_search(trial.dm);
  const WholeSearch search(settings, backend);
  const SubBands bands = SubBands::given_by(settings.input);
  SubBandScore score{.smear = trial.dm * bands.mean_smear()};
  const int reach = 2 + static_cast<int>(std::max<double>(trial.width, score.smear));
  std::mt19937_64 random(seed);
  const PulsedSpectra noise(bands, kSceneSpectra, random);
  while (score.sent < signals) {
    const int count = std::min(signals - score.sent, kSceneSpectra / spacing - 1);
    PulsedSpectra scene = noise;
    std::vector<double> middles;
    for (int i = 1; i <= count; ++i) {
      const double start = (i + synth::uniform(random, -0.25, 0.25)) * spacing;
      const double dm = trial.dm * synth::uniform(random, 0.9, 1.1);
      const double db = kWeakestDb + kSpreadDb * synth::uniform(random, 0, 1);
      scene.add(start, trial.width, dm, kBruteSigma * std::pow(10, db / 10));
      middles.push_back(start + trial.width / 2.0);
      score.by_brute_force += scene.best_snr(middles.back(), dm, reach) >= kBruteSigma ? 1 : 0;
    }
    const auto detections = search(std::as_bytes(std::span(scene.powers)));
    for (const double middle : middles) {
      const auto is_near = [&](const dsp::Detection& found) {
        return std::abs(static_cast<double>(2 * found.sample + found.samples) / 2 - middle) < reach;
      };
      score.found += std::ranges::any_of(detections, is_near) ? 1 : 0;
    }
    score.sent += count;
  }
  return score;
}

std::string describe_score(const SubBandCase& trial, const SubBandScore& score, bool as_json) {
  return fmt::format(
      fmt::runtime(
          as_json ? "{{\"case\":\"sub-bands\",\"width\":{},\"smear\":{:.1f},\"signals\":{},"
                    "\"found\":{},\"found_by_brute_force\":{},\"loss_db\":{:.2f}}}\n"
                  : "sub-bands: width {:2}, smear {:.1f}: of {} pulses chirpd finds {} and brute "
                    "force {}, a loss of {:.2f} dB\n"),
      trial.width, score.smear, score.sent, score.found, score.by_brute_force, score.loss_db());
}

}  // namespace chirpd::bench
