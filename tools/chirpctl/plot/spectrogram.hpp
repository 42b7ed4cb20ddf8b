#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "dsp/cpu/host_transform.hpp"
#include "tools/chirpctl/plot/survey.hpp"

namespace chirpd::chirpctl::plot {

/// [channel][sample]
using Channels = std::vector<std::vector<std::complex<float>>>;

/// Whole samples, with swap-iq and the sideband applied, and zeros for those that are not finite.
[[nodiscard]] Channels decode(const dsp::Input& input, std::span<const std::byte> bytes);

/// As offsets from the centre frequency.
[[nodiscard]] Interval whole_band(const dsp::Input& input);

/// What turns the channels' summed power into a share of full scale.
[[nodiscard]] float full_scale_gain(const dsp::Input& input);

[[nodiscard]] double in_decibels(double power);

/// The peaks of overlapping Hann frames, in no more cells than a chart has pixels.
class Spectrogram {
 public:
  /// `band_hz` is of offsets from the centre frequency. With no `bins`, a cell covers about as many
  /// pixels of time as of frequency.
  Spectrogram(const dsp::Input& input, Span span, Interval band_hz, Box area,
              std::optional<int> bins);

  [[nodiscard]] int bins() const { return bins_; }

  /// In order of position. They may lie outside the span, and no frame spans a jump.
  void add(std::int64_t position, const Channels& samples);
  /// Says that the next samples do not go on from the last.
  void end_run();

  /// Positions along x, and offsets along y.
  [[nodiscard]] Grid finish();

 private:
  void transform(std::size_t first);
  void paint(std::int64_t first, std::int64_t end);

  Span span_;
  int bins_;
  std::int64_t hop_;
  std::int64_t lowest_bin_;
  int row_bins_;
  float gain_;
  Grid grid_;  ///< With powers until it is finished.
  std::vector<float> window_;
  dsp::cpu::HostTransform frame_;
  std::vector<float> powers_;  ///< The latest frame's, from the lowest bin shown.
  Channels waiting_;
  std::int64_t waiting_first_ = 0;
  std::int64_t painted_to_ = 0;
  bool has_frame_ = false;  ///< In this run.
};

}  // namespace chirpd::chirpctl::plot
