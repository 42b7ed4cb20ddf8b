#include "tools/bench/range_doppler/radar_workload.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <utility>

#include "tools/synth/ci16_recording.hpp"
#include "tools/synth/signals.hpp"

namespace chirpd::bench {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr double kLightMS = 299'792'458;
constexpr int kTargets = 3;       ///< In each frame.
constexpr double kTargetDb = 24;  ///< In each channel, after an ideal matched filter.

dsp::Search search_of(const dsp::Input& input, dsp::RangeDopplerSearch radar) {
  dsp::Search search;
  search.input = input;
  search.threshold = {dsp::Threshold::Kind::snr_db, RadarWorkload::kThresholdDb};
  search.detector = std::move(radar);
  return search;
}

/// One pulse of a target, with an energy of 1, and the sample at which it starts.
std::pair<int, synth::Signal> echo_of(const dsp::Search& search, double cell) {
  const auto& radar = std::get<dsp::RangeDopplerSearch>(search.detector);
  if (radar.slope_hz_s)
    return {0, synth::sweep(radar.pulse_samples, cell / radar.pulse_samples, 0, 0)};
  const auto& lfm = std::get<dsp::Lfm>(*radar.waveform);
  const double rate_hz = search.input.sample_rate_hz;
  return {static_cast<int>(std::ceil(cell)),
          synth::sweep(std::llround(lfm.duration_s * rate_hz), 0, lfm.bandwidth_hz / rate_hz,
                       std::ceil(cell) - cell)};
}

/// As [pulse][sample][channel].
synth::Signal frame_of(const dsp::Search& search, std::span<const RadarMark> targets,
                       std::mt19937_64& random) {
  const auto& radar = std::get<dsp::RangeDopplerSearch>(search.detector);
  const std::int64_t channels = search.input.channels;
  const double amplitude = std::sqrt(std::pow(10, kTargetDb / 10) / radar.pulses);
  synth::Signal frame = synth::noise(radar.frame_samples() * channels, random);
  for (const RadarMark& target : targets) {
    const auto [start, echo] = echo_of(search, target.cell);
    for (int channel = 0; channel < channels; ++channel) {
      const double turns = std::uniform_real_distribution<double>()(random);
      for (std::int64_t pulse = 0; pulse < radar.pulses; ++pulse) {
        const std::complex<float> phasor(std::polar(
            amplitude, kTurn * (turns + target.bin * static_cast<double>(pulse) / radar.pulses)));
        std::complex<float>* to =
            &frame[(pulse * radar.pulse_samples + start) * channels + channel];
        for (std::size_t n = 0; n < echo.size(); ++n) to[n * channels] += echo[n] * phasor;
      }
    }
  }
  return frame;
}

void encode(const synth::Signal& frame, dsp::SampleFormat format, std::byte* to) {
  if (format != synth::Ci16Recording::kFormat) {
    std::memcpy(to, frame.data(), frame.size() * sizeof frame[0]);
    return;
  }
  for (const std::complex<float> value : frame) {
    for (const float part : {value.real(), value.imag()}) {
      const auto counts =
          static_cast<std::int16_t>(std::lrint(part * synth::Ci16Recording::kNoiseCounts));
      to = static_cast<std::byte*>(std::memcpy(to, &counts, sizeof counts)) + sizeof counts;
    }
  }
}

}  // namespace

dsp::Search RadarWorkload::fmcw_search() {
  return search_of(
      {.format = synth::Ci16Recording::kFormat,
       .sample_rate_hz = 10e6,
       .center_freq_hz = 77e9,
       .channels = 8},
      {.pulses = 128, .pulse_samples = 512, .pulse_period_s = 60e-6, .slope_hz_s = 20e12});
}

dsp::Search RadarWorkload::pulsed_search() {
  return search_of({.format = {}, .sample_rate_hz = 10e6, .center_freq_hz = 3e9, .channels = 16},
                   {.pulses = 128,
                    .pulse_samples = 9000,
                    .pulse_period_s = 1e-3,
                    .waveform = dsp::Lfm{8e6, 100e-6},
                    .taper = dsp::Window::hann,
                    .clutter = dsp::Clutter::mti3});
}

RadarWorkload::RadarWorkload(dsp::Search search, int distinct, int frames)
    : search_(std::move(search)),
      frames_(frames),
      sent_(distinct),
      bytes_(distinct * frame_bytes()) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> inside(0.1, 0.9);
  for (int frame = 0; frame < distinct; ++frame) {
    // Each has a part of the ranges to itself, and every echo ends within its pulse.
    for (int i = 0; i < kTargets; ++i) {
      sent_[frame].push_back({frame, (i + inside(random)) / kTargets * 0.88 * radar().pulse_samples,
                              inside(random) * radar().pulses});
    }
    encode(frame_of(search_, sent_[frame], random), search_.input.format,
           &bytes_[frame * frame_bytes()]);
  }
}

std::size_t RadarWorkload::frame_bytes() const {
  return radar().frame_samples() * search_.input.sample_bytes();
}

RadarMark RadarWorkload::mark_of(std::int64_t frame, double range_m, double velocity_m_s) const {
  const dsp::RangeDopplerSearch& shape = radar();
  const double delay_s = 2 * range_m / kLightMS;
  const double rate_hz = search_.input.sample_rate_hz;
  const double bin = 2 * velocity_m_s * search_.input.center_freq_hz / kLightMS *
                     shape.pulse_period_s * shape.pulses;
  if (!shape.slope_hz_s) return {frame, delay_s * rate_hz, -bin};
  return {frame, *shape.slope_hz_s * delay_s / rate_hz * shape.pulse_samples, bin};
}

Score RadarWorkload::score(std::span<const RadarMark> marks) const {
  Score score{frames_ * kTargets, 0, 0};
  std::vector<int> seen(score.sent);
  for (const RadarMark& mark : marks) {
    const std::vector<RadarMark>& sent = sent_[mark.frame % std::ssize(sent_)];
    const auto target = std::ranges::find_if(sent, [&](const RadarMark& other) {
      return std::abs(mark.cell - other.cell) < 1 &&
             std::abs(std::remainder(mark.bin - other.bin, radar().pulses)) < 1;
    });
    const bool first =
        target != sent.end() && seen.at(mark.frame * kTargets + (target - sent.begin()))++ == 0;
    ++(first ? score.found : score.strays);
  }
  return score;
}

}  // namespace chirpd::bench
