#pragma once

#include <complex>
#include <cstddef>
#include <vector>

#include "dsp/detector.hpp"
#include "dsp/detectors/range_doppler/array_design.hpp"
#include "dsp/detectors/range_doppler/axis.hpp"
#include "dsp/detectors/range_doppler/blanking.hpp"
#include "dsp/detectors/range_doppler/pulse_order.hpp"
#include "dsp/detectors/range_doppler/rules.hpp"
#include "dsp/detectors/range_doppler/sharing.hpp"
#include "dsp/detectors/range_doppler/survey.hpp"
#include "dsp/detectors/range_doppler/thresholds.hpp"

namespace chirpd::dsp::radar {

/// Everything that follows from a search's settings.
struct RadarDesign {
  Search search;  ///< With `cfar` and `train` chosen.
  PulseOrder order;
  Blanking blanking;
  Axis range;
  Axis doppler;
  std::vector<std::complex<float>> filter;  ///< As in Compression; empty for beat signals.
  int lead = 0;                             ///< The cell of range 0.
  Thresholds thresholds;
  Rules bare_rules;  ///< Without tables.
  Survey bare_survey;
  Sharing sharing;
  ArrayDesign array;
  double cell_m = 0;
  double bin_m_s = 0;  ///< The velocity of Doppler bin 1, with its sign.
  int batch_frames = 1;
  int depth = 1;  ///< Batches that may be running at once.
  Plan plan;

  [[nodiscard]] const RangeDopplerSearch& radar() const {
    return std::get<RangeDopplerSearch>(search.detector);
  }
  [[nodiscard]] std::size_t frame_bytes() const { return order.bytes() * doppler.size; }
  /// The back end keeps this many frames of samples, in a circle.
  [[nodiscard]] int staging_frames() const { return depth * batch_frames; }
  /// No two summits are neighbours, so a batch's list of peaks is never full.
  [[nodiscard]] std::int64_t most_peaks() const;

  /// `place(table)` gives the address of a vector of floats in the back end's memory.
  template <class Place>
  [[nodiscard]] Rules rules(Place place) const {
    const auto with_tables = [&](const Axis& axis, const std::vector<float>& threshold) {
      const bool cut = !axis.cut_scale.empty();
      return AxisRules{static_cast<const AxisShape&>(axis),
                       place(axis.weight),
                       place(threshold),
                       place(axis.leak),
                       cut ? place(axis.cut_leak) : nullptr,
                       cut ? place(axis.cut_scale) : nullptr};
    };
    Rules made = bare_rules;
    made.range = with_tables(range, thresholds.range);
    made.doppler = with_tables(doppler, thresholds.doppler);
    return made;
  }

  /// Throws SettingError, and then changes nothing.
  void tune(double center_freq_hz);
};

/// Where samples come from. A GPU's own memory is ten times as fast as its bus, and it takes larger
/// batches to keep up with.
enum class Feed : std::uint8_t { host, device };

/// Throws SettingError. Leaves the plan's memory to the back end.
[[nodiscard]] RadarDesign make_design(const Search& search, const Backend& backend, Feed feed);

}  // namespace chirpd::dsp::radar
