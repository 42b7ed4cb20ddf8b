#pragma once

#include <array>
#include <vector>

#include "dsp/detectors/range_doppler/array.hpp"

namespace chirpd::dsp::radar {

struct RadarDesign;

/// Everything that follows from `antennas`. With none, `bare.size` is 0, and there is only the
/// gather.
struct ArrayDesign {
  Array bare;  ///< Without tables.
  std::vector<Element> elements;
  std::vector<Direction> directions;
  std::vector<float> beam_weights;
  std::vector<float> gather_weights;
  /// Along X and Z: directions this far apart give the same phases. Infinite where none do.
  std::array<double, 2> periods{};

  /// Whether the antennas differ along X (0) or Z (1).
  [[nodiscard]] bool spans(int axis) const { return bare.moments[axis == 0 ? 0 : 2] > 0; }

  /// `place(table)` gives the address of a vector in the back end's memory.
  template <class Place>
  [[nodiscard]] Array placed(Place place) const {
    Array made = bare;
    made.gather.weights = place(gather_weights);
    if (made.size == 0) return made;
    made.elements = place(elements);
    made.directions = place(directions);
    made.beam_weights = place(beam_weights);
    return made;
  }
};

/// For a design that has its axes and thresholds. Throws SettingError.
[[nodiscard]] ArrayDesign design_array(const RadarDesign& design);

}  // namespace chirpd::dsp::radar
