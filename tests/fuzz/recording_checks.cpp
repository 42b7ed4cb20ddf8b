#include "tests/fuzz/recording_checks.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include "dsp/core/search.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/scratch_folder.hpp"

namespace chirpd::fuzz {
namespace {

/// Of samples that may be any number of times as long as their file.
constexpr std::size_t kMostRead = 32 << 10;

struct Reading {
  std::string samples;
  bool truncated = false;
  std::int64_t missing = 0;
  friend bool operator==(const Reading&, const Reading&) = default;
};

/// Empty for a refusal.
std::optional<Reading> read_all(const std::string& path, std::size_t step, double growth,
                                const io::ReadOptions& options) {
  try {
    const auto recording = io::open_recording(path, options);
    check_info(recording->info());
    // A compressed file, zeros for lost packets, and zeros between coarse channels.
    const bool unbounded =
        !recording->bytes_left() || recording->info().card_packets || options.whole_band;
    const auto size = static_cast<double>(std::filesystem::file_size(recording->name()) + 2);
    const auto most = static_cast<std::size_t>(size * growth);
    Reading reading;
    std::vector<char> buffer(step);
    double before = 0;
    while (const std::size_t count = recording->read(std::as_writable_bytes(std::span(buffer)))) {
      require(count <= step, "a read fits its buffer");
      reading.samples.append(buffer.data(), count);
      if (unbounded && reading.samples.size() >= kMostRead)
        return Reading{reading.samples.substr(0, kMostRead)};
      require(unbounded || reading.samples.size() <= most,
              "there are no more samples than the file holds");
      const std::int64_t missing = std::exchange(reading.missing, recording->missing());
      require(reading.missing >= missing && reading.missing <= dsp::kMaxSampleIndex,
              "gaps only go forwards");
      const double progress = recording->progress().value();
      require(progress >= before && progress <= 1, "progress rises to 1 at most");
      before = progress;
    }
    reading.truncated = recording->truncated();
    require(!reading.truncated || !recording->take_warnings().empty(), "truncation is warned of");
    return reading;
  } catch (const io::RecordingError& refusal) {
    require(std::string_view(refusal.what()).find(": ") != std::string_view::npos,
            "a refusal names the file and the cause", refusal.what());
    return std::nullopt;
  }
}

void check_extents(const std::string& path, const std::string& samples) {
  const auto recording = io::open_recording(path);
  const std::string stored = test::read_file(recording->name());
  std::vector<io::Extent> extents;
  try {
    extents = recording->find_extents(stored.size() + 1);
  } catch (const io::RecordingError&) {
    return;  // The samples are converted as they are read.
  }
  std::string joined;
  for (const io::Extent& extent : extents) {
    joined += stored.substr(std::min<std::size_t>(extent.offset, stored.size()), extent.bytes);
  }
  require(joined == samples, "the extents hold what is read");
}

}  // namespace

void check_info(const io::RecordingInfo& info) {
  const double rate_hz = info.sample_rate_hz.value_or(1);
  const int channels = info.channels.value_or(1);
  require(rate_hz >= dsp::kMinSampleRateHz && rate_hz <= dsp::kMaxSampleRateHz,
          "the rate is in range");
  const int most = info.channel_hz ? dsp::kMaxSpectrumChannels : dsp::kMaxChannels;
  require(channels >= 1 && channels <= most, "the channels are in range");
  require(!info.format || dsp::parse_sample_format(dsp::to_string(*info.format)) == info.format,
          "the format is a known one");
  require(!info.captures.empty() && info.captures[0].sample == 0, "a capture starts the file");
  std::int64_t earliest = 0;
  for (const io::Capture& capture : info.captures) {
    require(capture.sample >= earliest && capture.sample <= dsp::kMaxSampleIndex,
            "captures are in order");
    earliest = capture.sample + 1;
    require(
        capture.shift >= -capture.sample && capture.shift <= dsp::kMaxSampleIndex - capture.sample,
        "a capture's index is in range");
    require(std::abs(capture.center_freq_hz.value_or(0)) <= dsp::kMaxFrequencyHz,
            "a frequency is in range");
    require(!capture.time || io::parse_timestamp(io::to_string(*capture.time)) == capture.time,
            "a time can be written and read");
  }
}

bool try_recording(const std::string& path, double growth, const io::ReadOptions& options) {
  const auto reading = read_all(path, 4096, growth, options);
  if (!reading) return false;
  require(read_all(path, 61, growth, options) == reading, "the size of the reads does not matter");
  if (!options.whole_band) check_extents(path, reading->samples);
  return true;
}

}  // namespace chirpd::fuzz
