#pragma once

#include <cstddef>
#include <optional>

#include "dsp/core/arena.hpp"
#include "dsp/cuda/cufft_plan.hpp"
#include "dsp/detectors/range_doppler/cuda/kernels.hpp"
#include "dsp/detectors/range_doppler/design.hpp"

namespace chirpd::dsp::cuda {

/// How a frame is transformed along each axis: by a fused kernel where its shape allows, and else
/// with cuFFT.
struct RadarRoute {
  /// Throws SettingError if cuFFT is needed, and is missing or declines.
  explicit RadarRoute(const radar::RadarDesign& design);

  bool fused_doppler;
  bool fused_range;
  int length;          ///< Of the range transform.
  RadarRows rows;      ///< Without values.
  RadarFilter filter;  ///< Its length is 0 for beat signals. The spectrum is the owner's to set.
  std::size_t work_bytes = 0;
  std::size_t hidden_bytes = 0;  ///< What cuFFT may allocate by itself, for each batch in flight.
  RadarRelay relay{};            ///< Only its shape.
};

/// The transforms of one batch in flight.
class RadarTransforms {
 public:
  /// Takes its memory from the arena, and keeps the references.
  RadarTransforms(const radar::RadarDesign& design, const RadarRoute& route, Arena& arena);

  /// Makes the plans, once the arena's memory is real.
  void attach(cudaStream_t stream);

  /// What the range transform started from. Kept only for a search with antennas.
  [[nodiscard]] const RadarRows& doppler_rows() const { return kept_rows_; }
  [[nodiscard]] RadarChannels channels(const radar::SentPulses& sent) const {
    return {rows_, !route_.fused_range, sent};
  }
  void doppler(const RadarFrames& frames) const;
  void range(const RadarMaps& maps) const;
  /// Both, with the survey and the measure of shared noise between them.
  void make_maps(const RadarFrames& frames, const radar::Survey& survey,
                 radar::ChannelSurvey* surveys, radar::EigenMoments* sharing,
                 const RadarMaps& maps) const;

 private:
  const radar::RadarDesign& design_;
  const RadarRoute& route_;
  RadarRows rows_;
  RadarRows kept_rows_;  ///< The same, or a copy where cuFFT overwrites those.
  float2* columns_ = nullptr;
  unsigned* relay_counts_ = nullptr;
  Sample* products_ = nullptr;
  std::byte* work_area_;
  cudaStream_t stream_ = nullptr;
  std::optional<CufftPlan> doppler_plan_;
  std::optional<CufftPlan> range_plan_;
};

}  // namespace chirpd::dsp::cuda
