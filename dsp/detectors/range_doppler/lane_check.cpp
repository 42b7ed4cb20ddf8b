#include "dsp/detectors/range_doppler/lane_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "dsp/core/errors.hpp"
#include "dsp/cpu/fft.hpp"

namespace chirpd::dsp::radar {
namespace {

constexpr int kMostLaneChannels = 4;
constexpr int kMostLaneCells = 1 << 16;  ///< Of one channel's map.
constexpr int kLeastLaneSamples = 16;

/// Over the median. Noise in one channel passes it once in 3e7 cells, and in more far less often.
constexpr float kStrongLaneCell = 25;

/// What lies this far under an echo is no evidence. Four lanes that are read wrongly can cancel a
/// receiver's own mirror image, so there it is the strongest such image.
constexpr float kFaintestLaneGhost = 1e-4F;
constexpr float kStrongestOwnImage = 1e-2F;

int run_of_lanes(PulseLayout layout) {
  return layout == PulseLayout::dca1000_four_lane  ? 4
         : layout == PulseLayout::dca1000_two_lane ? 2
                                                   : 1;
}

std::optional<PulseLayout> layout_mistaken_for(PulseLayout layout, int receivers) {
  if (layout == PulseLayout::dca1000_two_lane) return PulseLayout::planar;
  if (layout == PulseLayout::dca1000_four_lane) return PulseLayout::interleaved;
  if (layout == PulseLayout::planar || receivers == 1) return PulseLayout::dca1000_two_lane;
  return receivers == 4 ? std::optional(PulseLayout::dca1000_four_lane) : std::nullopt;
}

/// The power of the first channels together, as [Doppler][range].
std::vector<float> lane_map(std::span<const std::byte> bytes, const PulseOrder& order, int channels,
                            int pulses) {
  const int samples = order.samples;
  const cpu::Fft along(samples);
  const cpu::Fft across(pulses);
  const std::vector<float> range_taps = window_taps(Window::hann, samples);
  const std::vector<float> pulse_taps =
      window_taps(pulses > 2 ? Window::hann : Window::rect, pulses);
  const cpu::Floats along_scratch(cpu::Fft::scratch_floats(samples));
  const cpu::Floats across_scratch(cpu::Fft::scratch_floats(pulses));
  const cpu::Floats rows(2 * cpu::padded(samples) * pulses);
  const cpu::Floats column_memory(2 * cpu::padded(pulses));
  const cpu::Planar column = cpu::Planar::at(column_memory.data(), pulses);
  const auto row = [&](int pulse) {
    return cpu::Planar::at(rows.data() + 2 * cpu::padded(samples) * pulse, samples);
  };
  std::vector<float> power(static_cast<std::size_t>(pulses) * samples);
  for (int channel = 0; channel < channels; ++channel) {
    for (int pulse = 0; pulse < pulses; ++pulse) {
      for (int n = 0; n < samples; ++n) {
        const Sample value =
            order.read<std::int16_t>(&bytes[pulse * order.bytes()], order.place(channel, n));
        row(pulse).re[n] = value.re * range_taps[n] * pulse_taps[pulse];
        row(pulse).im[n] = value.im * range_taps[n] * pulse_taps[pulse];
      }
      along.forward(row(pulse), {}, row(pulse), along_scratch.data());
    }
    for (int bin = 0; bin < samples; ++bin) {
      for (int pulse = 0; pulse < pulses; ++pulse) {
        column.re[pulse] = row(pulse).re[bin];
        column.im[pulse] = row(pulse).im[bin];
      }
      across.forward(column, {}, column, across_scratch.data());
      for (int k = 0; k < pulses; ++k)
        power[k * samples + bin] += column.re[k] * column.re[k] + column.im[k] * column.im[k];
    }
  }
  return power;
}

float lane_median(std::span<const float> of) {
  std::vector<float> values(of.begin(), of.end());
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// Above 1 if the second map is the right one, and under -1 if the first is.
///
/// Four cells hold the same power in both. With each cell's variance unknown, the logarithms of
/// their powers add up to the four's negative log-likelihood, as in Whittle's. Where the maps are
/// equally right, the difference scatters by about 1 for each four, so smaller ones are left out.
/// The rest must pass four times their scatter, and be large on average, as where echoes vanish.
double lane_evidence(const std::array<std::vector<float>, 2>& maps, const PulseOrder& order,
                     int channels) {
  const int samples = order.samples;
  const float faintest = order.side_by_side > 1 ? kStrongestOwnImage : kFaintestLaneGhost;
  const int pulses = static_cast<int>(maps[0].size()) / samples;
  std::vector<float> floors(pulses);  // Of each row, since what stands still can fill its own.
  for (int k = 0; k < pulses; ++k) {
    const auto of = [&](const std::vector<float>& map) {
      return lane_median(std::span(map).subspan(k * static_cast<std::size_t>(samples), samples));
    };
    floors[k] = std::min(of(maps[0]), of(maps[1]));
  }
  const float least_floor = lane_median(floors);
  double difference = 0;
  double fours = 0;
  for (int k = 0; k < pulses; ++k) {
    const int mirror = (pulses - k) % pulses;
    const float floor = std::max({floors[k], floors[mirror], least_floor});
    for (int bin = 0; bin <= samples / 4; ++bin) {
      const std::array cells{k * samples + bin, k * samples + bin + samples / 2,
                             mirror * samples + (samples - bin) % samples,
                             mirror * samples + samples / 2 - bin};
      float highest = 0;
      for (const int cell : cells) highest = std::max({highest, maps[0][cell], maps[1][cell]});
      if (highest <= kStrongLaneCell * floor) continue;
      const double base = floor / static_cast<float>(channels) + faintest * highest;
      double own = 0;
      for (const int cell : cells) own += std::log((maps[0][cell] + base) / (maps[1][cell] + base));
      if (std::abs(own) < 1) continue;
      difference += own;
      ++fours;
    }
  }
  return fours > 0 ? difference / std::max(4 * std::sqrt(fours), 1.5 * fours) : 0;
}

std::string lane_problem(PulseLayout found) {
  const bool two = found == PulseLayout::planar || found == PulseLayout::dca1000_two_lane;
  if (run_of_lanes(found) == 1) {
    return fmt::format(
        "does not fit the samples, and would give each target ghosts. They are in pairs of I and "
        "Q, as TI's recorder rewrites them with reorderEnable.\n  Set recorder-config to the "
        "recorder's file, or layout to {}.",
        two ? "planar" : "interleaved");
  }
  return fmt::format(
      "does not fit the samples, and would give each target ghosts. They are in a DCA1000's lanes, "
      "which no reorderEnable has rewritten.\n  Leave any recorder-config out, and set layout to "
      "dca1000-{}lane.",
      two ? 2 : 4);
}

}  // namespace

LaneCheck::LaneCheck(const Search& search) {
  const auto* radar = std::get_if<RangeDopplerSearch>(&search.detector);
  const Input& input = search.input;
  if (radar == nullptr || !radar->slope_hz_s ||
      input.format != SampleFormat{SampleFormat::Kind::signed_integer, 16} ||
      radar->pulse_samples % 2 != 0 || radar->pulse_samples < kLeastLaneSamples ||
      radar->pulse_samples > kMostLaneCells) {
    return;
  }
  receivers_ = input.channels / radar->transmitters;
  other_ = layout_mistaken_for(radar->layout, receivers_);
  const bool together =
      radar->layout == PulseLayout::interleaved || radar->layout == PulseLayout::dca1000_four_lane;
  order_ = {input.format, input.channels, radar->pulse_samples, together ? receivers_ : 1,
            run_of_lanes(radar->layout)};
  pulses_ = std::min(radar->pulses, kMostLaneCells / radar->pulse_samples);
  frame_bytes_ = order_.bytes() * static_cast<std::uint64_t>(radar->pulses);
}

void LaneCheck::take(std::uint64_t at, std::span<const std::byte> bytes) {
  const std::size_t wanted = order_.bytes() * static_cast<std::size_t>(pulses_);
  for (at %= frame_bytes_; other_ && !bytes.empty(); at = 0) {
    const auto piece = bytes.first(std::min<std::uint64_t>(bytes.size(), frame_bytes_ - at));
    bytes = bytes.subspan(piece.size());
    if (at == 0) ++frames_;
    if (at != gathered_.size()) gathered_.clear();
    if (frames_ <= next_frame_ || at != gathered_.size()) continue;
    const auto part = piece.first(std::min(piece.size(), wanted - gathered_.size()));
    gathered_.insert(gathered_.end(), part.begin(), part.end());
    if (gathered_.size() == wanted) judge();
  }
}

void LaneCheck::judge() {
  PulseOrder other = order_;
  other.run = run_of_lanes(*other_);
  const int channels = std::min(receivers_, kMostLaneChannels);
  const double evidence = lane_evidence({lane_map(gathered_, order_, channels, pulses_),
                                         lane_map(gathered_, other, channels, pulses_)},
                                        order_, channels);
  gathered_.clear();
  next_frame_ = frames_ + frames_ / 4;
  if (evidence > 1) throw SettingError("layout", lane_problem(*other_));
  if (evidence < -1) *this = {};
}

}  // namespace chirpd::dsp::radar
