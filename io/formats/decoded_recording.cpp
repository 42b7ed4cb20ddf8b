#include "io/formats/decoded_recording.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "dsp/core/errors.hpp"

namespace chirpd::io {

bool DecodedRecording::wait(std::chrono::milliseconds limit) const {
  return !unread_.empty() || Recording::wait(limit);
}

std::span<std::byte> DecodedRecording::fetch(std::size_t bytes) {
  constexpr std::size_t kLeastRoom = 4096;
  std::size_t filled = 0;
  while (filled < bytes) {
    if (filled == stored_.size()) stored_.resize(std::min(bytes, 2 * filled + kLeastRoom));
    const std::size_t count =
        file_.read(std::span(stored_).first(std::min(bytes, stored_.size())).subspan(filled));
    if (count == 0) break;
    filled += count;
  }
  return std::span(stored_).first(filled);
}

void DecodedRecording::note_truncation(std::string_view part) {
  if (std::exchange(truncated_, true)) return;
  warn(
      fmt::format("the file is truncated: it ends within {}, at byte {}.", part, file_.position()));
}

void DecodedRecording::join_coarse_channels(const ReadOptions& options) {
  try {
    const dsp::SampleFacts facts{
        info_.format, options.sample_rate_hz ? options.sample_rate_hz : info_.sample_rate_hz};
    std::vector<dsp::Input> signals;
    for (const Tuning& tuning : info_.tunings) {
      dsp::Input& signal = signals.emplace_back(facts.input());
      signal.center_freq_hz = tuning.center_freq_hz;
      signal.lower_sideband = tuning.lower_sideband;
    }
    whole_band_ = std::make_unique<dsp::incoherent::WholeBand>(signals, options.whole_band.value(),
                                                               options.threads);
    if (auto& time = info_.captures.front().time)
      time = advance(*time, whole_band_->lead(), signals.front().sample_rate_hz);
  } catch (const dsp::SettingError& error) {
    refuse(error.what());
  }
  const dsp::Input& spectra = whole_band_->spectra();
  info_.format = spectra.format;
  info_.sample_rate_hz = spectra.sample_rate_hz;
  info_.channels = spectra.channels;
  info_.channel_hz = spectra.channel_hz;
  info_.lower_sideband.reset();
  info_.captures.front().center_freq_hz = spectra.center_freq_hz;
  info_.coarse_channels = 1;
  stride_ = {};
}

void DecodedRecording::load() {
  while (unread_.empty() && !ended_) {
    unread_ = decode_next();
    ended_ = unread_.empty();
    if (whole_band_) unread_ = whole_band_->take(unread_, missing_);
  }
}

std::int64_t DecodedRecording::missing() {
  load();
  return whole_band_ ? whole_band_->missing() : missing_;
}

std::uint64_t DecodedRecording::passable_bytes() const {
  return unread_.empty() ? bytes_left().value_or(0) / stride_.stored * stride_.given : 0;
}

void DecodedRecording::pass(std::uint64_t bytes) {
  if (bytes == 0) return;
  file_.skip(bytes / stride_.given * stride_.stored);
  if (bytes % stride_.given == 0) return;
  load();
  unread_ = unread_.subspan(std::min<std::size_t>(bytes % stride_.given, unread_.size()));
}

std::size_t DecodedRecording::read_samples(std::span<std::byte> buffer) {
  load();
  const std::size_t count = std::min(buffer.size(), unread_.size());
  std::copy_n(unread_.data(), count, buffer.data());
  unread_ = unread_.subspan(count);
  return count;
}

std::vector<Extent> DecodedRecording::locate_samples(std::size_t /*most*/) {
  refuse(fmt::format("SigMF cannot describe the samples of a {} file.", info_.kind));
}

}  // namespace chirpd::io
