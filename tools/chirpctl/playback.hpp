#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "config/settings.hpp"
#include "dsp/core/backend.hpp"
#include "io/formats/recording.hpp"
#include "io/stream/header.hpp"
#include "io/stream/marks.hpp"
#include "tools/chirpctl/reading.hpp"

namespace chirpd::chirpctl {

/// The streams that `--stream` picks: the one named, or else all. They must agree on what the
/// samples are, since one recording serves them. Throws config::Error.
[[nodiscard]] std::vector<config::StreamSettings> pick_streams(const config::Settings& settings,
                                                               const config::CommandLine& line);

/// A recording as the messages that a sender would make of it, with the settings laid over what it
/// says of itself. Its faults are printed as warnings. Coarse channels follow one another, each
/// as a restart at its own frequency. For a DM search they are one band of power spectra.
class Playback {
 public:
  struct Block {
    io::Header header;
    std::span<const std::byte> bytes;  ///< Whole samples, valid until the next call. May be empty.
    bool ran_dry = false;              ///< A pipe was too slow to fill the block.
  };

  /// Those of a recording that is read again are known.
  enum class Faults : std::uint8_t { printed, known };

  /// Throws io::RecordingError, or config::Error if the format or the rate is unknown, or if the
  /// settings cannot be those of the file.
  Playback(std::string path, const config::StreamSettings& stream, Reading reading = {},
           Faults faults = Faults::printed);

  /// Throws config::Error if one of these streams needs the coarse channels read in another way.
  void check_serves(std::span<const config::StreamSettings> streams) const;

  /// About `bytes` of samples, and at least one sample unless a pipe runs dry; empty at the end.
  [[nodiscard]] std::optional<Block> next(std::size_t bytes);

  /// Makes room for blocks of this size, in memory that a back end of this kind reads fastest.
  void reserve(std::size_t bytes, dsp::BackendKind kind);

  /// At the first sample.
  [[nodiscard]] const dsp::SampleFacts& facts() const { return facts_; }
  [[nodiscard]] const dsp::Input& input() const { return input_; }
  [[nodiscard]] std::optional<io::Timestamp> start_time() const { return start_time_; }

  [[nodiscard]] const io::RecordingInfo& info() const { return recording_->info(); }

  /// Before any is read: the first index and the end of each stretch from the start or a retune to
  /// the next break. The last end is rough. Empty unless a part can be read without what is before.
  [[nodiscard]] std::vector<std::pair<std::int64_t, std::int64_t>> divisible_runs() const;

  /// Of the file that holds the samples.
  [[nodiscard]] const std::string& name() const { return recording_->name(); }

  /// Such as `a.wav: WAV, cu8 at 2.4 MS/s`, and then lines that say where each fact is from.
  [[nodiscard]] std::string describe() const;

  /// Given out so far: the samples of the current coarse channel, and the time of all.
  [[nodiscard]] std::int64_t samples() const { return sample_; }
  [[nodiscard]] double signal_s() const { return time_s(sample_) - left_out_s_; }

  /// When the last of those samples had been taken: for a radar, before any silence after it.
  [[nodiscard]] double taken_s() const {
    return sample_ == 0 ? time_s(0) : time_s(sample_ - 1) + 1 / pace_.rate_hz;
  }

  [[nodiscard]] std::optional<double> progress() const;

 private:
  /// The rate that holds from a sample on, and the signal's length up to there.
  struct Pace {
    std::int64_t sample = 0;
    double time_s = 0;
    double rate_hz = 0;
  };

  [[nodiscard]] double time_s(std::int64_t sample) const;
  [[nodiscard]] bool counts_evenly() const;
  void set_part();
  [[nodiscard]] Block read_block(std::size_t bytes);
  void trim_to_part(Block& block);
  [[nodiscard]] io::Header next_header();
  void open(std::size_t coarse_channel, std::optional<double> sample_rate_hz);
  [[nodiscard]] std::size_t coarse_channels() const {
    return reading_.coarse_channel ? 1 : info().coarse_channels;
  }
  void check_coarse_channels() const;
  /// False if a pipe ran dry.
  bool fill(std::size_t wanted);
  void warn_of_the_rest();
  void print_warnings();

  std::string path_;
  dsp::SampleFacts settings_;
  Reading reading_;
  std::optional<dsp::PulseSearch> whole_band_;
  std::size_t coarse_channel_ = 0;
  std::unique_ptr<io::Recording> recording_;
  dsp::SampleFacts facts_;
  dsp::Input input_;
  std::optional<io::Timestamp> start_time_;

  Faults faults_;
  std::set<std::string> told_;  ///< The faults of one coarse channel are often those of all.
  Pace pace_;
  std::optional<double> center_freq_hz_;
  std::string provenance_;
  std::size_t next_capture_ = 0;
  std::int64_t sample_ = 0;   ///< In the file.
  std::int64_t shift_ = 0;    ///< The current capture's.
  std::int64_t missing_ = 0;  ///< What the reader has found to be lost.
  std::int64_t first_ = 0;    ///< The indices of --start and --length.
  std::int64_t end_ = std::numeric_limits<std::int64_t>::max();
  std::optional<io::Anchor> owed_time_;  ///< The latest of the samples that were left out.
  double left_out_s_ = 0;
  dsp::SampleMemory buffer_{0, dsp::BackendKind::cpu};
  std::size_t filled_ = 0;
  std::size_t given_ = 0;  ///< Of `filled_`. The rest is the start of a sample.
  bool ended_ = false;
};

/// Says nothing for 0.
void warn_of_nonfinite(std::uint64_t samples);

}  // namespace chirpd::chirpctl
