#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "dsp/core/search.hpp"
#include "tools/bench/timing.hpp"
#include "tools/bench/workloads.hpp"

namespace chirpd::bench {

/// A target that was sent, or that a contender saw.
struct RadarMark {
  std::int64_t frame = 0;
  double cell = 0;  ///< Of range: a bin of the beat, or the sample at which an echo starts.
  double bin = 0;   ///< Of Doppler.
  std::optional<double> azimuth_deg{};
};

/// Frames of noise, each with a few moving targets. A recording repeats them as often as it likes.
class RadarWorkload {
 public:
  static constexpr double kThresholdDb = 9;

  [[nodiscard]] static dsp::Search fmcw_search();
  [[nodiscard]] static dsp::Search pulsed_search();

  /// The recording holds `frames`, of which `distinct` differ. Each target has a part of the map to
  /// itself, which is cut into `ranges` by `velocities`.
  RadarWorkload(dsp::Search search, int distinct, int frames, int ranges = 3, int velocities = 1);

  [[nodiscard]] const dsp::Search& search() const { return search_; }
  [[nodiscard]] const dsp::RangeDopplerSearch& radar() const {
    return std::get<dsp::RangeDopplerSearch>(search_.detector);
  }
  [[nodiscard]] int frames() const { return frames_; }
  [[nodiscard]] std::size_t frame_bytes() const;
  [[nodiscard]] std::span<const std::byte> distinct_frames() const { return bytes_; }

  [[nodiscard]] RadarMark mark_of(std::int64_t frame, double range_m, double velocity_m_s) const;

  /// A target is found if exactly one mark lies within a cell of it, and 3 degrees if it has an
  /// angle.
  [[nodiscard]] Score score(std::span<const RadarMark> marks) const;

 private:
  dsp::Search search_;
  int frames_;
  std::vector<std::vector<RadarMark>> sent_;  ///< By distinct frame.
  std::vector<std::byte> bytes_;
};

/// Beat signals, and on a GPU the cuFFT chain over the same frames.
void measure_fmcw(const Trial& trial);

/// Pulse compression, and on a GPU the cuFFT chain and the quoted speed of NVIDIA's MatX example.
void measure_pulsed(const Trial& trial);

/// 200 targets a frame from the host's memory, with their angles, beside the same without.
void measure_angles(const Trial& trial);

// These two are only in a build with CUDA.

/// The workload's whole recording, in the device's memory.
[[nodiscard]] std::shared_ptr<const std::byte> on_device(const RadarWorkload& workload, int device);

/// The plain chain of window kernel, two-dimensional cuFFT, power kernel and CFAR kernel, once for
/// each of several batch sizes. For echoes, a multiply kernel and an inverse cuFFT follow the
/// transform.
[[nodiscard]] std::vector<Contender> cufft_contenders(
    const std::shared_ptr<const RadarWorkload>& workload,
    const std::shared_ptr<const std::byte>& recording);

}  // namespace chirpd::bench
