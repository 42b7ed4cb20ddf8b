#include "dsp/detectors/pulse/incoherent/whole_band.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "dsp/core/errors.hpp"
#include "dsp/detectors/pulse/incoherent/sub_bands.hpp"
#include "dsp/front/decode.hpp"

namespace chirpd::dsp::incoherent {
namespace {

constexpr int kFewestFine = 16;
constexpr double kUsualWidthS = 1e-3;  ///< For a min-width that counts spectra.
constexpr double kLongestWidthS = 1;
constexpr std::size_t kBalancedSamples = 4096;

double coarse_hz(const Input& signal) {
  return signal.sample_rate_hz / (signal.format.complex ? 1 : 2);
}

double lower_edge_hz(const Input& signal) {
  const double share = signal.format.complex ? 0.5 : signal.lower_sideband ? 1 : 0;
  return signal.center_freq_hz - share * coarse_hz(signal);
}

}  // namespace

WholeBand::WholeBand(std::span<const Input> signals, const PulseSearch& search, int threads)
    : voltages_(signals.front()), pool_(threads) {
  voltages_.channels = static_cast<int>(signals.size());
  const double each_hz = coarse_hz(voltages_);
  const double low_hz = lower_edge_hz(std::ranges::min(signals, {}, lower_edge_hz));
  const double span_hz =
      lower_edge_hz(std::ranges::max(signals, {}, lower_edge_hz)) + each_hz - low_hz;
  const double widths = std::ceil(span_hz / each_hz - 1e-3);
  if (!(widths * kFewestFine <= kMostChannels)) {
    throw SettingError("dm", fmt::format("is searched in a band of up to {} coarse channels, and "
                                         "this one is as wide as {:g}",
                                         kMostChannels / kFewestFine, widths));
  }

  // The sub-bands of one complex signal as wide as them all have the same sizes.
  const auto coarse = static_cast<int>(widths);
  const Input wide{
      .format = {}, .sample_rate_hz = widths * each_hz, .center_freq_hz = low_hz + span_hz / 2};
  const double width_s =
      search.min_width.in_seconds ? std::min(search.min_width.value, kLongestWidthS) : kUsualWidthS;
  const SubBands bands =
      choose_sub_bands(wide, width_s * wide.sample_rate_hz, farthest_of(search.dm.value()),
                       coarse * kFewestFine, kMostChannels);
  fine_ = bands.channels / coarse;
  length_ = voltages_.format.complex ? fine_ : 2 * fine_;
  hop_ = bands.hop / bands.overlap() * (length_ / 2);
  const auto channel_at = [&](double above_hz) {
    return static_cast<int>(std::lround(above_hz / bands.channel_hz)) - 1;
  };
  for (const Input& signal : signals)
    places_.push_back({channel_at(lower_edge_hz(signal) - low_hz), signal.lower_sideband});
  const int channels = std::ranges::max(places_, {}, &Place::edge).edge + fine_;
  spectra_ = {.format = {.complex = false},
              .sample_rate_hz = voltages_.sample_rate_hz / static_cast<double>(hop_),
              .center_freq_hz = low_hz + (channels + 1) / 2.0 * bands.channel_hz,
              .channels = channels,
              .channel_hz = bands.channel_hz};

  fft_ = cpu::LaneFft(length_);
  for (int i = 0; i < length_; ++i) window_.push_back(sine_tap(i, length_));
  while (std::ssize(scratch_) < threads)
    scratch_.emplace_back(std::int64_t{5} * length_ * cpu::vector_lanes());
}

/// One signal in each vector lane, from `first` on.
void WholeBand::add_signals(const std::byte* samples, int first, float* scratch,
                            float* powers) const {
  const std::int64_t lanes = cpu::vector_lanes();
  const auto count = std::min<std::int64_t>(lanes, voltages_.channels - first);
  const int half = length_ / 2;
  // The first two are [sample][re, im][lane].
  float* points = scratch;
  float* frame = points + 2 * lanes * length_;
  float* sums = frame + 2 * lanes * length_;
  const SampleFormat format = voltages_.format;
  const auto load = [&](std::int64_t start) {
    std::copy_n(frame + lanes * length_, lanes * length_, frame);
    with_component_type(format, [&](auto type) {
      for (int i = 0; i < half; ++i) {
        const std::byte* raw =
            samples + ((start + i) * voltages_.channels + first) * format.bytes();
        float* to = frame + 2 * lanes * (half + i);
        for (std::int64_t lane = 0; lane < count; ++lane, raw += format.bytes()) {
          const Sample sample =
              decode_as<decltype(type)>(raw, format.complex, format.big_endian).or_zero();
          to[lane] = sample.re;
          to[lanes + lane] = sample.im;
        }
      }
    });
  };
  std::fill_n(sums, lanes * length_, 0.0F);
  load(0);
  for (std::int64_t start = half; start <= hop_; start += half) {
    load(start);
    for (int i = 0; i < length_; ++i) {
      std::transform(frame + 2 * lanes * i, frame + 2 * lanes * (i + 1), points + 2 * lanes * i,
                     [tap = window_[i]](float value) { return value * tap; });
    }
    fft_.forward(points);
    for (int i = 0; i < length_; ++i) {
      const float* re = points + 2 * lanes * i;
      for (std::int64_t lane = 0; lane < lanes; ++lane)
        sums[lanes * i + lane] += re[lane] * re[lane] + re[lanes + lane] * re[lanes + lane];
    }
  }
  for (std::int64_t lane = 0; lane < count; ++lane) {
    const Place& place = places_[first + lane];
    for (int channel = 1; channel < fine_; ++channel) {
      const int sampled = place.falls ? fine_ - channel : channel;
      const int bin = (sampled + (format.complex ? half : 0)) & (length_ - 1);
      powers[place.edge + channel] += gains_[first + lane] * sums[lanes * fft_.place[bin] + lane];
    }
  }
}

std::span<const std::byte> WholeBand::take(std::span<const std::byte> samples,
                                           std::int64_t missing) {
  const auto sample_bytes = static_cast<std::int64_t>(voltages_.sample_bytes());
  if (held_from_ + std::ssize(held_) / sample_bytes != received_ + missing) {
    held_.clear();
    held_from_ = received_ + missing;
  }
  held_.insert(held_.end(), samples.begin(), samples.end());
  received_ += std::ssize(samples) / sample_bytes;
  const std::int64_t first = divide_up(held_from_, hop_);
  const std::int64_t count = (received_ + missing - length_ / 2) / hop_ - first;
  if (count <= 0) return {};
  if (gains_.empty()) {
    gains_ = balance(
        voltages_, std::span(held_).first(std::min(held_.size(), kBalancedSamples * sample_bytes)));
    // So that a channel of white noise has the power of a sample.
    for (float& gain : gains_) gain /= static_cast<float>(hop_);
  }
  powers_.assign(count * spectra_.channels, 0);
  pool_.run(count, [&](std::int64_t i, int worker) {
    for (int signal = 0; signal < voltages_.channels; signal += cpu::vector_lanes()) {
      add_signals(&held_[((first + i) * hop_ - held_from_) * sample_bytes], signal,
                  scratch_[worker].data(), &powers_[i * spectra_.channels]);
    }
  });
  held_.erase(held_.begin(), held_.begin() + ((first + count) * hop_ - held_from_) * sample_bytes);
  held_from_ = (first + count) * hop_;
  missing_ = first - given_;
  given_ += count;
  return std::as_bytes(std::span(powers_));
}

}  // namespace chirpd::dsp::incoherent
