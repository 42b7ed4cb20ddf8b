#include "dsp/detectors/range_doppler/array_design.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <set>
#include <utility>

#include "dsp/core/errors.hpp"
#include "dsp/cpu/planar.hpp"
#include "dsp/detectors/range_doppler/antennas.hpp"
#include "dsp/detectors/range_doppler/design.hpp"

namespace chirpd::dsp::radar {
namespace {

/// Places closer than this, in half wavelengths, are one.
constexpr double kSamePlace = 1e-3;
/// Beams times elements.
constexpr double kMostBeamWeights = 1 << 23;

/// The greatest step that all of the values lie a whole number of apart; 0 if they are the same.
double common_step(const std::vector<double>& values) {
  double step = 0;
  for (const double value : values) {
    for (double other = std::abs(value - values.front()); other > kSamePlace;)
      step = std::exchange(other, std::abs(std::remainder(step, other)));
  }
  return step;
}

void set_elements(const RangeDopplerSearch& radar, int channels, ArrayDesign& made) {
  const std::vector<ChannelAntenna> antennas = channel_antennas(radar, channels);
  std::array<std::vector<double>, 2> places;
  std::set<std::pair<long, long>> distinct;
  double power = 0;
  for (int channel = 0; channel < channels; ++channel) {
    const auto& [place, gain] = antennas[channel];
    if (gain == 0.0) continue;
    const int turn = channel / (channels / radar.transmitters);
    made.elements.push_back({channel, static_cast<float>(1.0 * turn / radar.transmitters), {}, {}});
    places[0].push_back(place.x);
    places[1].push_back(place.z);
    distinct.emplace(std::lround(place.x / kSamePlace), std::lround(place.z / kSamePlace));
    power += std::norm(gain);
  }
  Array& array = made.bare;
  array.size = static_cast<int>(made.elements.size());
  for (int axis = 0; axis < 2; ++axis) {
    const double step = common_step(places.at(axis));
    made.periods.at(axis) = step > 0 ? 2 / step : INFINITY;
    double centre = 0;
    for (const double place : places.at(axis)) centre += place / array.size;
    for (int i = 0; step > 0 && i < array.size; ++i)
      made.elements[i].place[axis] =
          static_cast<float>(std::numbers::pi * (places.at(axis)[i] - centre));
  }
  for (Element& element : made.elements) {
    const std::complex<float> gain(antennas[element.channel].gain / std::sqrt(power / array.size));
    element.gain = {gain.real(), gain.imag()};
    for (int m = 0; m < 3; ++m)
      array.moments[m] += element.place[m / 2] * element.place[(m + 1) / 2];
  }
  // Each echo takes an amplitude and its angles.
  const double taken = made.spans(0) && made.spans(1) ? 4 : 3;
  array.splits = static_cast<double>(distinct.size()) > taken;
  array.freedom = static_cast<float>(std::max(array.size - taken / 2 - 1, 1.0));
}

void check_extent(const ArrayDesign& made) {
  if (!made.spans(0) && !made.spans(1)) {
    throw SettingError(
        "antennas",
        "gives the channels in use one place at most, and an angle needs two. Set it to none");
  }
  const float* moments = made.bare.moments;
  if (moments[1] * moments[1] > 0.9999F * moments[0] * moments[2]) {
    throw SettingError("antennas",
                       "puts the channels in use on a slanting line, which cannot tell azimuth "
                       "from elevation. List them along X alone");
  }
}

/// A grid over the directions that can be seen and told apart. The first fit starts from its best
/// beam, so an echo between beams must lose less than a sidelobe does. A line can afford more.
void set_beams(ArrayDesign& made) {
  Array& array = made.bare;
  const double loss = made.spans(0) && made.spans(1) ? 0.02 : 0.002;
  std::array<double, 2> reach{};
  std::array<double, 2> counts{1, 1};
  for (int axis = 0; axis < 2; ++axis) {
    if (!made.spans(axis)) continue;
    reach.at(axis) = std::min(made.periods.at(axis) / 2, 1.0);
    const double variance = 1.0 * array.moments[axis == 0 ? 0 : 2] / array.size;
    counts.at(axis) = std::ceil(reach.at(axis) * std::sqrt(variance / loss));
  }
  if (counts[0] * counts[1] * array.size > kMostBeamWeights) {
    throw SettingError("antennas", fmt::format("is so wide that it has {:.0f} beams, and {} "
                                               "channels allow {:.0f}. Is it in half wavelengths?",
                                               counts[0] * counts[1], array.size,
                                               std::floor(kMostBeamWeights / array.size)));
  }
  for (int row = 0; row < counts[1]; ++row) {
    for (int column = 0; column < counts[0]; ++column) {
      const double x = (2 * column + 1 - counts[0]) * reach[0] / counts[0];
      const double z = (2 * row + 1 - counts[1]) * reach[1] / counts[1];
      if (std::hypot(std::max(std::abs(x) - reach[0] / counts[0], 0.0),
                     std::max(std::abs(z) - reach[1] / counts[1], 0.0)) < 1)
        made.directions.push_back({{static_cast<float>(x), static_cast<float>(z)}});
    }
  }
  const int beams = static_cast<int>(made.directions.size());
  array.beams = round_up(beams, Array::kBeamBlock);
  made.directions.resize(array.beams);
  made.beam_weights.reserve(std::size_t{2} * array.beams * array.size);
  for (int first = 0; first < array.beams; first += Array::kBeamBlock) {
    for (const Element& element : made.elements) {
      std::array<float, std::size_t{2} * Array::kBeamBlock> block{};
      for (int i = 0; i < std::min(Array::kBeamBlock, beams - first); ++i) {
        const Phasor phase = element.phase(made.directions[first + i]);
        block.at(i) = phase.re;
        block.at(Array::kBeamBlock + i) = -phase.im;
      }
      made.beam_weights.insert(made.beam_weights.end(), block.begin(), block.end());
    }
  }
}

/// The rows of beats carry their taper already, and a pulsed radar's is in its filter.
void set_gather(const RadarDesign& design, ArrayDesign& made) {
  Gather& gather = made.bare.gather;
  gather.beats = design.filter.empty();
  gather.samples = design.order.samples;
  gather.length = gather.beats ? gather.samples : static_cast<int>(design.filter.size());
  gather.pitch = static_cast<int>(cpu::padded(gather.length));
  gather.lead = design.lead;
  gather.lean = design.range.lean;
  const std::vector<float> taps =
      gather.beats ? design.range.taps : centred_taps(design.radar().taper, gather.length);
  const auto echo_power = [&](int n) -> double {
    return gather.beats ? 1 : std::norm(design.filter[n] / taps[n]);
  };
  std::array<double, 3> sums{};  // Of the echo's power, times the taper's first three powers.
  for (int n = 0; n < gather.length; ++n) {
    for (int m = 0; m < 3; ++m) sums.at(m) += echo_power(n) * std::pow(taps[n], m);
  }
  const double flat = sums[1] / sums[0];  // The even taper that gives an echo the same gain.
  gather.spare_noise = static_cast<float>(std::max(1 - flat * sums[1] / sums[2], 0.0));
  made.gather_weights.resize(std::size_t{4} * gather.pitch);
  for (int n = 0; n < gather.length; ++n) {
    const std::complex<float> cell = gather.beats ? 1 : std::conj(design.filter[n]);
    const std::complex<float> spare = cell * static_cast<float>(flat / taps[n] - 1);
    int at = n;
    for (const float part : {cell.real(), cell.imag(), spare.real(), spare.imag()})
      made.gather_weights[std::exchange(at, at + gather.pitch)] = part;
  }
}

}  // namespace

ArrayDesign design_array(const RadarDesign& design) {
  const RangeDopplerSearch& radar = design.radar();
  ArrayDesign made;
  set_gather(design, made);
  if (!radar.antennas) return made;
  set_elements(radar, design.order.channels, made);
  check_extent(made);
  set_beams(made);
  Array& array = made.bare;
  array.pulses = radar.pulses;
  array.folds = radar.unfold ? radar.transmitters : 1;
  array.mirrored = radar.slope_hz_s.value_or(0) < 0;
  array.usual_level = static_cast<float>(design.thresholds.usual_level);
  array.doppler_lean = design.doppler.lean;
  return made;
}

}  // namespace chirpd::dsp::radar
