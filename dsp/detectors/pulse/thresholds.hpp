#pragma once

#include <array>
#include <bitset>
#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/cpu/host_transform.hpp"
#include "dsp/detectors/pulse/coadd_noise.hpp"
#include "dsp/detectors/pulse/design.hpp"
#include "dsp/detectors/pulse/filters.hpp"

namespace chirpd::dsp::pulse {

inline constexpr double kLeastSigma = 1;

/// Of a threshold that is no false-alarm rate. One in dB holds for the mean of `terms` powers.
/// Throws SettingError under kLeastSigma.
[[nodiscard]] double sigma_given_by(const Threshold& wanted, double terms);

/// What noise does at each level, and what it takes to stand out of it. Sums are of scaled powers.
struct Thresholds {
  std::array<CoaddNoise, kLevels> noise{};
  Gate gate{};
  int min_level = 0;
  int max_level = 0;
  double channels = 1;  ///< Those that share their noise count as one.
  double mean = 1;      ///< Of one sample's power.
  double cluster = 1;   ///< Neighbouring samples that together count as one.
  double sigma = 0;
  double false_alarms_per_s = 0;
  double severity = 0;  ///< Of two sets, the one with more has the higher thresholds.
  std::bitset<kNoiseBands> carriers{};  ///< The bands in which the floor is mostly a signal.

  /// Takes over each level at which `other` asks for more.
  void raise_to(const Thresholds& other);

  /// A pulse's energy above the noise, over what a threshold of about its width asks for. Unlike
  /// sigma it prefers a strong pulse's sharpest form to one that gathers a little more.
  [[nodiscard]] double margin(double energy, double width) const;
};

/// How the channels' powers hang together.
struct Sharing {
  Correlation instant{};
  double segment_cluster = 0;  ///< That of their sums over a segment, where it is clearly more.
};

/// The noise as measured, over all live channels.
struct NoiseState {
  TileNoise character{};  ///< With no samples, the noise is taken to be white and Gaussian.
  int channels = 1;
  double floor_samples = 1e18;  ///< Behind one channel's floor.
  double slice_cluster = 1;
  double cluster_slices = 0;
  Sharing sharing{};
  double step_power = 0;  ///< Of one step of the converter, over the floor.
  bool drifts = false;    ///< So its scatter may since have grown to that of Gaussian noise.
};

/// Turns the threshold asked for into one for each level, for noise as it is measured. The spectrum
/// gives each level's distribution if the noise is Gaussian, and the measured scatter corrects that
/// where it is not: coarse converters, carriers, a wandering gain.
class ThresholdModel {
 public:
  /// Keeps the reference to `design`. Throws SettingError for a threshold that noise is over most
  /// of the time.
  ThresholdModel(const PulseDesign& design, const ResponseTraits& response, Threshold wanted);

  [[nodiscard]] Thresholds operator()(const NoiseState& state);

 private:
  using Correlations = std::array<Correlation, kLevels>;
  struct TrialSteps {
    double smear;
    double count;
  };

  bool find_lags(const TileNoise& character);
  [[nodiscard]] Correlations through_response(double& mean);
  [[nodiscard]] double independent_cells(const Thresholds& thresholds,
                                         const Correlations& correlations, double sigma) const;
  void set_sigma(Thresholds& result, const Correlations& correlations) const;

  const PulseDesign& design_;
  Threshold wanted_;
  cpu::HostTransform transform_;
  std::vector<float> bands_;  ///< The response's power.
  Correlations exact_;        ///< Of white noise through the response.
  Correlations coarse_;       ///< The same, as far as the bands show it.
  std::vector<std::complex<float>> lags_;
  std::vector<TrialSteps> steps_;
  Thresholds latest_;              ///< In steady noise, its gate need not be solved for again,
  Correlations latest_effective_;  ///< nor its sigma, which follows from these.
};

}  // namespace chirpd::dsp::pulse
