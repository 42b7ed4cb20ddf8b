#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/core/picture_hold.hpp"
#include "dsp/detectors/range_doppler/rules.hpp"
#include "dsp/detectors/range_doppler/sharing.hpp"
#include "dsp/detectors/range_doppler/survey.hpp"

namespace chirpd::dsp::radar {

/// Valid until the engine's next call.
struct BatchResult {
  std::span<Peak> peaks;                    ///< In any order.
  std::span<const ChannelSurvey> channels;  ///< [frame][channel].
  std::span<const EigenMoments> sharing;    ///< [frame]. Only set if Sharing compares channels.
  std::uint64_t nonfinite = 0;
  std::uint64_t blanked = 0;  ///< Values, of all channels.
};

/// All of the range-Doppler detector's work on samples and cells, which each back end does its own
/// way. The Doppler transform comes first: it treats every value of a pulse alike, whatever the
/// layout, and its clutter filter then works on the samples themselves, before anything is rounded.
class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  /// Copies samples to byte `offset` of the RadarDesign::staging_frames() frames that the engine
  /// keeps.
  virtual void upload(std::size_t offset, std::span<const std::byte> bytes) = 0;
  [[nodiscard]] virtual const std::byte* staging() const = 0;
  /// Whether frames can be searched where they lie, without an upload.
  [[nodiscard]] virtual bool reaches(const std::byte* frames) const = 0;
  /// Waits until nothing reads the caller's memory any more.
  virtual void release_input() = 0;

  /// At most RadarDesign::depth batches may be started and not collected.
  virtual void start(const std::byte* frames, int count) = 0;
  /// Waits for the oldest batch.
  virtual BatchResult collect() = 0;

  /// The maps of the last batch started, for pictures.
  [[nodiscard]] virtual picture::Maps latest_maps() = 0;
};

}  // namespace chirpd::dsp::radar
