#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "dsp/cuda/fused_transform.hpp"
#include "dsp/detectors/range_doppler/array.hpp"
#include "dsp/detectors/range_doppler/blanking.hpp"
#include "dsp/detectors/range_doppler/pulse_order.hpp"
#include "dsp/detectors/range_doppler/removed_echo.hpp"
#include "dsp/detectors/range_doppler/rules.hpp"
#include "dsp/detectors/range_doppler/sharing.hpp"
#include "dsp/detectors/range_doppler/survey.hpp"

// The range-Doppler detector's kernels, in the order in which a batch meets them.
namespace chirpd::dsp::cuda {

/// What lies between the two transforms: [frame][Doppler bin][channel][pitch].
struct RadarRows {
  float2* values = nullptr;
  int pulses = 0;
  int channels = 0;
  int samples = 0;
  int pitch = 0;

  /// `bin` counts the Doppler bins of all the batch's frames.
  [[nodiscard]] CHIRPD_HOST_DEVICE float2* row(std::int64_t bin, int channel) const {
    return values + (bin * channels + channel) * pitch;
  }
};

/// One row, as radar::Survey takes it.
struct DeviceRow {
  float2* values;
  [[nodiscard]] CHIRPD_HOST_DEVICE Sample get(int n) const { return {values[n].x, values[n].y}; }
  CHIRPD_HOST_DEVICE void set(int n, Sample value) const { values[n] = {value.re, value.im}; }
};

struct RadarCounts {
  unsigned long long nonfinite;
  unsigned long long blanked;
  unsigned candidates;
  unsigned peaks;
  unsigned blocks_done;
  unsigned listed;  ///< The peaks, once all are found. It is not cleared.
};

/// A batch of frames as they were sent, and what is done to them ahead of the Doppler transform.
struct RadarFrames {
  const std::byte* bytes = nullptr;
  int count = 0;
  radar::PulseOrder order;
  radar::Blanking blanking;
  Clutter clutter = Clutter::none;
  const float* pulse_taps = nullptr;
  const float* sample_taps = nullptr;
  RadarCounts* counts = nullptr;
};

[[nodiscard]] bool has_fused_doppler(const radar::PulseOrder& order, int pulses);
/// Conversion, blanking, clutter filter, both windows and the transform across pulses.
void launch_fused_doppler(const RadarFrames& frames, const RadarRows& rows, cudaStream_t stream);
/// The same in two halves, for cuFFT to go between. `columns` is [frame][channel][sample][pulse].
void launch_gather_columns(const RadarFrames& frames, const RadarRows& rows, float2* columns,
                           cudaStream_t stream);
void launch_scatter_columns(const float2* columns, int frames, const RadarRows& rows,
                            cudaStream_t stream);

/// `out` is [frame][channel].
void launch_survey(const radar::Survey& survey, const RadarRows& rows, int frames,
                   radar::ChannelSurvey* out, cudaStream_t stream);

/// `products` is scratch, of [frame][piece][compared][compared], and `out` is [frame]. Does nothing
/// if no channels are compared.
void launch_sharing(const radar::Sharing& sharing, const RadarRows& rows, int frames,
                    Sample* products, radar::EigenMoments* out, cudaStream_t stream);

/// The maps of a batch, as [frame][Doppler bin][pitch].
struct RadarMaps {
  float* powers = nullptr;
  int frames = 0;
  int cells = 0;
  int pitch = 0;
};

/// Both transforms of beats, and the survey between them, in one launch. Its blocks take turns: the
/// Doppler transform of a frame, then the range transform of the frame `lag` before, whose rows are
/// still in the second-level cache.
struct RadarRelay {
  /// From `taken` to `done`, so that the blocks that wait do not hold up those that start.
  static constexpr int kApart = 64;

  int lag = 0;                ///< 0 if there is no relay.
  int way_shift = 0;          ///< A range block takes 2^way_shift channels side by side.
  int range_blocks = 0;       ///< For each frame.
  unsigned* taken = nullptr;  ///< Jobs that blocks have taken.
  unsigned* done = nullptr;   ///< [frame]: its Doppler blocks that have ended.
  radar::Survey survey;
  radar::ChannelSurvey* surveys = nullptr;
  RadarMaps maps;
};

/// The relay's shape on the current GPU. None if the rows would not stay in that GPU's cache.
[[nodiscard]] RadarRelay plan_relay(const radar::PulseOrder& order, int pulses);
void launch_relay(const RadarFrames& frames, const RadarRows& rows, const RadarRelay& relay,
                  cudaStream_t stream);

/// A waveform's filter, for overlap-save in blocks of `length`.
struct RadarFilter {
  const float2* spectrum = nullptr;  ///< From radar::filter_spectrum.
  int length = 0;
  int hop = 0;
  int lead = 0;  ///< Cell 0 is the echo that starts this many samples before the pulse.
};

inline constexpr int kMostFusedRange = 4096;
[[nodiscard]] constexpr bool has_fused_range(int length) {
  return is_fused_length(length) && length <= kMostFusedRange;
}
/// The range transform of beat signals, or the compression of echoes, and the sum of their powers.
void launch_fused_beats(const RadarRows& rows, const RadarMaps& maps, cudaStream_t stream);
void launch_fused_compression(const RadarRows& rows, const RadarFilter& filter,
                              const RadarMaps& maps, cudaStream_t stream);
/// For cuFFT to go round. The first turns each row's spectrum X into j · conj(X) · `spectrum`.
void launch_apply_filter(const RadarRows& rows, int frames, const float2* spectrum,
                         cudaStream_t stream);
void launch_sum_powers(const RadarRows& rows, const RadarMaps& maps, cudaStream_t stream);

inline constexpr unsigned kPinnedPeaks = 16384;

/// A value for each peak. The first kPinnedPeaks also go straight to pinned memory.
template <class T>
struct Listed {
  T* pinned = nullptr;
  T* on_device = nullptr;

  CHIRPD_HOST_DEVICE void set(unsigned entry, const T& value) const {
    on_device[entry] = value;
    if (entry < kPinnedPeaks) pinned[entry] = value;
  }
};

struct PeakList {
  unsigned* candidates = nullptr;  ///< Cells that passed the screen. It has room for all.
  Listed<radar::Peak> peaks;
  Listed<radar::Bearings> bearings;
  RadarCounts* counts = nullptr;  ///< On the device. Zero between batches.
  RadarCounts* totals = nullptr;  ///< Pinned.
};

/// Where each channel's value in a cell comes from, once the maps are made.
struct RadarChannels {
  RadarRows rows;
  bool transformed = false;  ///< cuFFT has left the cells in the rows. Else they are gathered.
  radar::SentPulses sent;
};

void launch_find_peaks(const radar::Rules& rules, const RadarMaps& maps,
                       const RadarChannels& channels, const PeakList& list, cudaStream_t stream);
/// Gathers each peak's channels from the rows, and finds its directions.
void launch_find_bearings(const radar::Rules& rules, const radar::Array& array,
                          const RadarRows& rows, const PeakList& list, cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
