#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dsp/core/sample_format.hpp"
#include "dsp/detectors/pulse/search.hpp"
#include "io/formats/input_file.hpp"
#include "io/stream/timestamp.hpp"

namespace chirpd::io {

/// What holds from one sample of a recording until the next capture.
struct Capture {
  std::int64_t sample = 0;  ///< Counted from the first sample in the file.
  std::optional<double> center_freq_hz{};
  std::optional<Timestamp> time{};
  /// Added to a sample's place in the file, it gives the index in the stream. It rises by the
  /// samples that the recorder lost, and falls where the recorder's count started again.
  std::int64_t shift = 0;
  std::optional<double> sample_rate_hz{};  ///< If empty, the rate before it holds.
};

/// Where each fact was found, as a phrase such as `the WAV header`.
struct Provenance {
  std::string format{};
  std::string sample_rate{};
  std::string channels{};
  std::string center_freq{};
  std::string time{};
};

/// A run of bytes within a file.
struct Extent {
  /// As a length: whatever the file holds.
  static constexpr std::uint64_t kRest = ~std::uint64_t{0};

  std::uint64_t offset = 0;
  std::uint64_t bytes = kRest;
  friend bool operator==(const Extent&, const Extent&) = default;
};

/// Where a telescope pointed, in its header's words. Each is empty if it is not given.
struct SkyTarget {
  std::string name{};
  std::string right_ascension{};  ///< Such as `17:10:03.98`.
  std::string declination{};
};

/// Where one of a file's signals lies on the sky.
struct Tuning {
  double center_freq_hz = 0;
  bool lower_sideband = false;
  friend bool operator==(const Tuning&, const Tuning&) = default;
};

/// What a recording says of itself. A raw one has only its name to say it with.
struct RecordingInfo {
  std::string_view kind = "raw";  ///< Or the format's name for people, such as `WAV`.
  std::optional<dsp::SampleFormat> format{};
  std::optional<double> sample_rate_hz{};  ///< At the first sample.
  std::optional<int> channels{};
  std::optional<double> channel_hz{};  ///< Of power spectra, as in dsp::Input.
  std::optional<bool> lower_sideband{};
  std::vector<Capture> captures{Capture{}};  ///< In rising order. The first is at sample 0.
  Provenance from{};
  std::string meta_path{};          ///< Of a SigMF recording, unless it is in an archive.
  std::int64_t meta_origin = 0;     ///< The index that the metadata gives the file's first sample.
  bool card_packets = false;        ///< Its samples are as a DCA1000 sent them.
  std::size_t coarse_channels = 1;  ///< In the file. A Recording gives one of them.
  SkyTarget target{};
  bool falling_channels = false;  ///< In a file of spectra. A Recording gives them rising.
  /// Of each channel of the voltages, where those of all coarse channels make the spectra.
  std::vector<Tuning> tunings{};

  [[nodiscard]] bool changes_rate() const;
};

/// A recording's sample bytes, read once from the start in constant memory.
class Recording {
 public:
  Recording(InputFile file, RecordingInfo info) : file_(std::move(file)), info_(std::move(info)) {}
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  virtual ~Recording() = default;

  /// The next bytes, which may end inside a sample; 0 only at the end. Throws std::system_error.
  [[nodiscard]] std::size_t read(std::span<std::byte> buffer);

  /// The samples that have been lost before the next that read() gives, besides those that the
  /// captures tell of. No read spans such a gap. It may wait and throw as read() does.
  [[nodiscard]] virtual std::int64_t missing() { return 0; }

  /// False if a pipe has given nothing after this long, or if a signal came.
  [[nodiscard]] virtual bool wait(std::chrono::milliseconds limit) const {
    return file_.wait(limit);
  }

  /// The part read so far, from 0 to 1; empty for a pipe.
  [[nodiscard]] std::optional<double> progress() const { return file_.progress(); }

  /// Still unread in the file, perhaps with some of a container's own bytes; empty for a pipe or a
  /// compressed file.
  [[nodiscard]] virtual std::optional<std::uint64_t> bytes_left() const;

  /// How many of the bytes that read() would give next can be passed over at no cost.
  [[nodiscard]] virtual std::uint64_t passable_bytes() const { return 0; }

  /// No more than that.
  virtual void pass(std::uint64_t /*bytes*/) {}

  /// Where a file's samples lie, in order. It takes the place of reading them. Throws
  /// RecordingError if they are not stored in info().format, or lie in more than `most` runs.
  [[nodiscard]] std::vector<Extent> find_extents(std::size_t most);

  /// Takes from `other` what is still unknown, of the frequency and time only the first capture's.
  void complete_from(const RecordingInfo& other);

  [[nodiscard]] const RecordingInfo& info() const { return info_; }

  /// The file that holds the samples, as messages name it.
  [[nodiscard]] const std::string& name() const { return file_.name(); }

  [[noreturn]] void refuse(std::string_view problem) const {
    throw RecordingError(name(), problem);
  }

  /// Notes a fault that does not stop the reading.
  void warn(std::string_view problem);

  /// The faults noted since the last call, each ready to print.
  [[nodiscard]] std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

  /// Whether the samples have ended before the length that the container states.
  [[nodiscard]] bool truncated() const { return truncated_; }

 protected:
  virtual std::size_t read_samples(std::span<std::byte> buffer) = 0;
  virtual std::vector<Extent> locate_samples(std::size_t most) = 0;

  bool truncated_ = false;
  InputFile file_;
  RecordingInfo info_;

 private:
  std::vector<std::string> warnings_;
  bool checked_ = false;
};

/// A recording whose samples lie in extents that are known at the start.
class SlicedRecording final : public Recording {
 public:
  /// The extents are in rising order, from the file's position on. If `last_in_file`, bytes that
  /// follow them get a warning.
  SlicedRecording(InputFile file, RecordingInfo info, std::vector<Extent> extents,
                  bool last_in_file = false)
      : Recording(std::move(file), std::move(info)),
        extents_(std::move(extents)),
        last_in_file_(last_in_file) {}

  [[nodiscard]] std::optional<std::uint64_t> bytes_left() const override;
  [[nodiscard]] std::uint64_t passable_bytes() const override { return bytes_left().value_or(0); }
  void pass(std::uint64_t bytes) override;

 private:
  std::size_t read_samples(std::span<std::byte> buffer) override;
  std::vector<Extent> locate_samples(std::size_t /*most*/) override { return extents_; }

  std::vector<Extent> extents_;  ///< What is left of each.
  std::size_t next_ = 0;
  bool last_in_file_;
};

/// What a reader may have to be told.
struct ReadOptions {
  std::size_t coarse_channel = 0;
  std::optional<double> sample_rate_hz{};  ///< For frames that are numbered within their second.
  std::vector<Tuning> tunings{};           ///< Of each signal, in a file that does not state them.
  /// For this search, coarse channels whose frequencies are known become one band of power spectra.
  std::optional<dsp::PulseSearch> whole_band{};
  int threads = 1;  ///< That make them.
};

/// In lower case, with its dot.
[[nodiscard]] std::string extension_of(const std::string& path);

/// In the first of recording_formats() that claims it, compressed or not. `-` is standard input.
/// Throws RecordingError.
[[nodiscard]] std::unique_ptr<Recording> open_recording(const std::string& path,
                                                        const ReadOptions& options = {});

}  // namespace chirpd::io
