#include "tools/chirpctl/plot/spectrogram.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "dsp/core/window.hpp"
#include "dsp/cpu/decode_channel.hpp"
#include "dsp/front/decode.hpp"
#include "dsp/sideband.hpp"

namespace chirpd::chirpctl::plot {
namespace {

/// Of all channels together.
constexpr double kMostFrameValues = 1 << 24;

int bins_for(const dsp::Input& input, Span span, Interval band_hz, Box area,
             std::optional<int> asked) {
  const auto samples = static_cast<double>(span.size());
  if (asked && (*asked > samples || 1.0 * *asked * input.channels > kMostFrameValues)) {
    throw config::Error(
        fmt::format("bins is {}, and here it may be {} at most.", *asked,
                    std::floor(std::min(samples, kMostFrameValues / input.channels))));
  }
  const double one_a_pixel = area.height * input.sample_rate_hz / band_hz.size();
  const double most =
      std::min({4 * one_a_pixel, samples / 4, kMostFrameValues / input.channels, 0x1p20});
  const double even = 1.5 * std::sqrt(samples * one_a_pixel / area.width);
  return asked.value_or(
      std::max(16, 1 << std::lround(std::log2(std::max(std::min(even, most), 1.0)))));
}

}  // namespace

Channels decode(const dsp::Input& input, std::span<const std::byte> bytes) {
  const auto count = static_cast<std::int64_t>(bytes.size() / input.sample_bytes());
  const dsp::cpu::Floats memory(2 * dsp::cpu::padded(count));
  const auto values = dsp::cpu::Planar::at(memory.data(), count);
  Channels channels(input.channels, std::vector<std::complex<float>>(count));
  dsp::Input upright = input;
  upright.swap_iq = dsp::exchanges_iq(input);
  for (int channel = 0; channel < input.channels; ++channel) {
    dsp::cpu::decode_channel(upright, bytes.data(), channel, values, count);
    for (std::int64_t n = 0; n < count; ++n) {
      const dsp::Sample x = dsp::Sample{values.re[n], values.im[n]}.or_zero();
      channels[channel][n] = {x.re, x.im};
    }
  }
  return channels;
}

Interval whole_band(const dsp::Input& input) {
  if (input.holds_spectra())
    return {input.channel_offset_hz(-0.5), input.channel_offset_hz(input.channels - 0.5)};
  // Real samples hold each signal at both signs, and the negative one is a lower sideband's.
  if (dsp::is_negated(input)) return {-input.sample_rate_hz / 2, 0};
  return {input.format.complex ? -input.sample_rate_hz / 2 : 0, input.sample_rate_hz / 2};
}

float full_scale_gain(const dsp::Input& input) {
  return (input.format.complex ? 1.0F : 4.0F) / static_cast<float>(input.channels);
}

double in_decibels(double power) { return 10 * std::log10(std::clamp(power, 1e-37, 1e37)); }

Spectrogram::Spectrogram(const dsp::Input& input, Span span, Interval band_hz, Box area,
                         std::optional<int> bins)
    : span_(span),
      bins_(bins_for(input, span, band_hz, area, bins)),
      hop_(std::clamp<std::int64_t>(span.size() / area.width, std::max(1, bins_ / 16), bins_ / 2)),
      gain_(full_scale_gain(input)),
      window_(dsp::window_taps(dsp::Window::hann, bins_)),
      frame_(bins_),
      waiting_(input.channels) {
  const double bin_hz = input.sample_rate_hz / bins_;
  lowest_bin_ = std::llround(band_hz.low / bin_hz);
  const auto shown = static_cast<int>(std::llround(band_hz.high / bin_hz) - lowest_bin_ + 1);
  row_bins_ = std::max(1, shown / area.height);
  grid_.rows = dsp::divide_up(shown, row_bins_);
  grid_.columns = static_cast<int>(std::min<std::int64_t>(area.width, span.size()));
  grid_.x = {static_cast<double>(span.first), static_cast<double>(span.end)};
  const double low_hz = (static_cast<double>(lowest_bin_) - 0.5) * bin_hz;
  grid_.y = {low_hz, low_hz + bin_hz * grid_.rows * row_bins_};
  grid_.dbfs.assign(static_cast<std::size_t>(grid_.rows) * grid_.columns, -1);
  powers_.resize(static_cast<std::size_t>(grid_.rows) * row_bins_);
}

void Spectrogram::add(std::int64_t position, const Channels& samples) {
  if (position != waiting_first_ + std::ssize(waiting_.front())) end_run();
  if (waiting_.front().empty()) waiting_first_ = painted_to_ = position;
  for (std::size_t channel = 0; channel < samples.size(); ++channel)
    waiting_[channel].insert(waiting_[channel].end(), samples[channel].begin(),
                             samples[channel].end());
  std::int64_t first = 0;
  for (; first + bins_ <= std::ssize(waiting_.front()); first += hop_) {
    transform(first);
    const std::int64_t end = waiting_first_ + first + (bins_ + hop_) / 2;
    paint(std::exchange(painted_to_, end), end);
  }
  for (auto& channel : waiting_) channel.erase(channel.begin(), channel.begin() + first);
  waiting_first_ += first;
}

void Spectrogram::end_run() {
  const std::int64_t end = waiting_first_ + std::ssize(waiting_.front());
  if (!has_frame_ && !waiting_.front().empty()) {
    // A run that is shorter than a frame sits in the middle of one.
    for (auto& channel : waiting_) {
      channel.insert(channel.begin(), (bins_ - channel.size()) / 2, 0);
      channel.resize(bins_);
    }
    transform(0);
  }
  if (has_frame_) paint(painted_to_, end);
  has_frame_ = false;
  for (auto& channel : waiting_) channel.clear();
}

void Spectrogram::transform(std::size_t first) {
  std::ranges::fill(powers_, 0.0F);
  for (const auto& channel : waiting_) {
    frame_.fill([&](std::int64_t n) { return channel[first + n] * window_[n]; });
    frame_.forward();
    std::int64_t bin = lowest_bin_;
    for (float& power : powers_) power += std::norm(frame_[bin++]);
  }
  has_frame_ = true;
}

/// The cells are [column][row] here, so that a frame's lie together.
void Spectrogram::paint(std::int64_t first, std::int64_t end) {
  if (end <= span_.first || first >= span_.end) return;
  const auto column_at = [&](std::int64_t position) {
    return std::clamp(grid_.x.share_of(static_cast<double>(position)), 0.0, 1.0) * grid_.columns;
  };
  const auto left = std::min<std::ptrdiff_t>(std::lround(column_at(first)), grid_.columns - 1);
  const auto right = std::max<std::ptrdiff_t>(std::lround(column_at(end)), left + 1);
  for (std::ptrdiff_t column = left; column < right; ++column) {
    float* cells = &grid_.dbfs[column * grid_.rows];
    const float* power = powers_.data();
    for (int row = 0; row < grid_.rows; ++row) {
      for (int i = 0; i < row_bins_; ++i) cells[row] = std::max(cells[row], *power++);
    }
  }
}

Grid Spectrogram::finish() {
  end_run();
  Grid levels = grid_;
  for (std::ptrdiff_t column = 0; column < grid_.columns; ++column) {
    for (std::ptrdiff_t row = 0; row < grid_.rows; ++row) {
      const float power = grid_.dbfs[column * grid_.rows + row];
      levels.dbfs[row * grid_.columns + column] =
          power < 0 ? NAN : static_cast<float>(in_decibels(power * gain_));
    }
  }
  return levels;
}

}  // namespace chirpd::chirpctl::plot
