#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/core/picture_hold.hpp"
#include "dsp/detectors/range_doppler/array.hpp"
#include "dsp/detectors/range_doppler/rules.hpp"
#include "dsp/detectors/range_doppler/sharing.hpp"
#include "dsp/detectors/range_doppler/survey.hpp"
#include "dsp/front/intake.hpp"

namespace chirpd::dsp::radar {

/// Valid until the engine's next call.
struct BatchResult {
  std::span<Peak> peaks;                    ///< In any order.
  std::span<const Bearings> bearings;       ///< By Peak::entry. Empty without antennas.
  std::span<const ChannelSurvey> channels;  ///< [frame][channel].
  std::span<const EigenMoments> sharing;    ///< [frame]. Only set if Sharing compares channels.
  std::uint64_t nonfinite = 0;
  std::uint64_t blanked = 0;  ///< Values, of all channels.
};

/// All of the range-Doppler detector's work on samples and cells, which each back end does its own
/// way. The Doppler transform comes first: it treats every value of a pulse alike, whatever the
/// layout, and its clutter filter then works on the samples themselves, before anything is rounded.
/// Its buffer holds RadarDesign::staging_frames() frames.
class Engine : public front::Intake {
 public:
  [[nodiscard]] virtual const std::byte* staging() const = 0;
  /// Whether frames can be searched where they lie, without an upload. Like uploads, they
  /// stay as they are until await_uploads().
  [[nodiscard]] virtual bool reaches(const std::byte* frames) const = 0;

  /// At most RadarDesign::depth batches may be started and not collected.
  virtual void start(const std::byte* frames, int count) = 0;
  /// Waits for the oldest batch.
  virtual BatchResult collect() = 0;

  /// The maps of the last batch started, for pictures.
  [[nodiscard]] virtual picture::Maps latest_maps() = 0;
};

}  // namespace chirpd::dsp::radar
