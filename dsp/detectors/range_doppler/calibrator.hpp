#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "dsp/detectors/range_doppler/cpu/engine.hpp"
#include "dsp/detectors/range_doppler/design.hpp"

namespace chirpd::dsp::radar {

/// Something that stands still at a known place, and is the strongest echo there.
struct Reflector {
  double range_m = 0;
  double azimuth_deg = 0;
  double elevation_deg = 0;
};

struct Corrections {
  std::vector<std::complex<double>> gains;  ///< The largest is 1. 0 for a channel with no echo.
  double range_bias_m = 0;
  std::int64_t frames = 0;  ///< That showed the reflector.
  /// How far the frames' channels scatter about their mean, as a phase, rms.
  double scatter_deg = 0;
};

/// Derives `calibration` and `range-bias` from a capture of one reflector, on the CPU.
class Calibrator {
 public:
  /// The search's own calibration, bias and clutter filter are set aside. Throws SettingError.
  Calibrator(Search search, const Reflector& reflector);
  Calibrator(const Calibrator&) = delete;
  Calibrator& operator=(const Calibrator&) = delete;

  /// Whole samples, from index `sample` on. A frame that a gap cuts is passed over.
  void push(std::int64_t sample, std::span<const std::byte> bytes);

  [[nodiscard]] std::int64_t whole_frames() const { return whole_frames_; }
  /// The reflector is looked for this far to either side of its range.
  [[nodiscard]] double reach_m() const;
  /// Empty if no frame showed it.
  [[nodiscard]] std::optional<Corrections> result() const;

 private:
  void add_frame();

  RadarDesign design_;
  Reflector reflector_;
  std::unique_ptr<cpu::HostRadarEngine> engine_;
  std::size_t held_ = 0;  ///< Bytes from the start of a frame.
  std::int64_t next_sample_ = 0;
  std::int64_t whole_frames_ = 0;
  std::int64_t seen_frames_ = 0;
  double range_sum_m_ = 0;
  std::vector<std::complex<double>>
      sums_;  ///< [element], of snapshots with a power of 1, in phase.
};

}  // namespace chirpd::dsp::radar
