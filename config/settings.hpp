#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "config/command_line.hpp"
#include "config/error.hpp"
#include "dsp/core/backend.hpp"
#include "dsp/core/errors.hpp"
#include "dsp/core/search.hpp"

namespace chirpd::config {

inline constexpr std::size_t kMaxStreams = 256;
inline constexpr std::size_t kMaxStreamName = 64;
/// Of all streams together, since each holds its own copy.
inline constexpr std::size_t kMaxRecordedSamples = std::size_t{1} << 26;

enum class Socket : std::uint8_t { pull, sub };
enum class Framing : std::uint8_t { automatic, bare, gnuradio };
enum class Clock : std::uint8_t { automatic, sender, arrival };
enum class WhenFull : std::uint8_t { wait, drop };
enum class LogLevel : std::uint8_t { error, warning, info, debug };

/// What is known of some samples: from the settings, from a recording or from a sender.
struct SampleFacts {
  std::optional<dsp::SampleFormat> format{};
  std::optional<double> sample_rate_hz{};
  std::optional<double> center_freq_hz{};
  std::optional<int> channels{};

  /// These facts, with the unknown ones taken from `fallback`. Settings beat a recording, as in
  /// `source.samples.over(recording)`; a sender's header beats the settings.
  [[nodiscard]] SampleFacts over(const SampleFacts& fallback) const;

  /// With the defaults filled in. Throws dsp::SettingError if the format or the rate is unknown.
  [[nodiscard]] dsp::Input input() const;
  friend bool operator==(const SampleFacts&, const SampleFacts&) = default;
};

/// When a radar takes its samples.
struct RadarTiming {
  int pulses = 0;
  int pulse_samples = 0;
  double pulse_period_s = 0;
  double frame_period_s = 0;
  friend bool operator==(const RadarTiming&, const RadarTiming&) = default;
};

/// For a radio that chirpd tunes.
struct Tuning {
  std::optional<double> gain_db{};  ///< Empty for automatic.
  double ppm = 0;
  std::string antenna{};    ///< Empty leaves it to the driver.
  int direct_sampling = 0;  ///< 0 for off, 1 for the I input, 2 for Q.
  bool bias_tee = false;
  std::vector<std::pair<std::string, std::string>> driver_settings{};  ///< Keys and values.
  friend bool operator==(const Tuning&, const Tuning&) = default;
};

/// One endpoint or radio that samples come from. The streams that name it agree on all of this.
struct SourceSettings {
  std::string endpoint;
  bool bind = true;  ///< `listen`, or else `input`.
  Socket socket = Socket::pull;
  Framing framing = Framing::automatic;
  std::string key;  ///< Empty for none.
  Clock clock = Clock::automatic;
  SampleFacts samples;                      ///< A header may give what is missing.
  std::optional<std::size_t> buffer_bytes;  ///< Empty leaves the ring's size to the plans.
  std::size_t max_message_bytes = 0;
  WhenFull when_full = WhenFull::wait;
  double stall_timeout_s = 0;
  std::optional<RadarTiming> radar{};       ///< If any of those streams is range-doppler.
  std::optional<std::size_t> item_bytes{};  ///< Of GNU Radio's items. Empty for one sample.
  Tuning tuning{};
  std::string server_key{};  ///< The sender's certificate. Empty for none.
  friend bool operator==(const SourceSettings&, const SourceSettings&) = default;
};

/// Where each setting of a stream was written, the process-wide ones included.
struct Origins {
  std::map<std::string, Origin, std::less<>> by_name;
  std::string section;  ///< The stream's name, if it has a section.

  /// Puts the file and line of a setting in front of a problem, which should start with its name.
  [[nodiscard]] Error locate(std::string_view setting, std::string_view problem) const;
  [[nodiscard]] Error locate(const dsp::SettingError& error) const;
};

struct StreamSettings {
  std::string name;
  SourceSettings source;
  bool swap_iq = false;
  bool remove_dc = true;
  dsp::Threshold threshold;
  dsp::Reporting reporting;
  std::vector<dsp::Band> ignore;
  dsp::DetectorSearch detector;
  Origins origins;
  std::optional<int> device{};  ///< Empty for any GPU.
  std::optional<double> spectrum_interval_s{};
  std::size_t spectrum_points = 1024;

  /// The search of samples that are as `facts` says; `source.samples` is not consulted.
  /// Throws dsp::SettingError if the format or the sample rate is unknown.
  [[nodiscard]] dsp::Search search(const SampleFacts& facts) const;
};

/// An empty path or address turns its part off.
struct ServiceSettings {
  std::string journal;
  std::uint64_t journal_bytes = std::uint64_t{1} << 30;
  std::string snippets;
  std::uint64_t snippet_bytes = std::uint64_t{1} << 30;
  std::string http;  ///< `HOST:PORT`.
  LogLevel log_level = LogLevel::info;
};

/// Paths, each empty for none.
struct AccessSettings {
  std::string secret_key;
  std::string allowed_keys;
  std::string http_keys;
  bool insecure = false;
};

struct Settings {
  std::string publish;
  std::string control;
  dsp::BackendRequest backend;
  std::vector<StreamSettings> streams;  ///< At least one, in the file's order.
  Origins origins;                      ///< Of the process-wide settings.
  std::string publish_pmt{};            ///< Empty for none.
  ServiceSettings service{};
  AccessSettings access{};

  /// One entry for each distinct endpoint, in order of first use.
  [[nodiscard]] std::vector<SourceSettings> sources() const;
};

/// Reads `--config`, if given, and lays the command line over it. Each call reads the file anew.
/// A recorded `waveform` gets its path and no samples, which suits a command that does not search.
/// Throws Error.
[[nodiscard]] Settings load_settings(const CommandLine& command_line);

/// Reads a recording's file. Throws std::runtime_error, with the file's name in it.
using WaveformReader = std::function<dsp::RecordedWaveform(const std::string& path)>;

/// As above, and reads each recorded `waveform`, once however many streams name it.
[[nodiscard]] Settings load_settings(const CommandLine& command_line, const WaveformReader& read);

/// A search as settings' names and values, in text that reads back as the same search.
[[nodiscard]] std::vector<std::pair<std::string, std::string>> describe(const dsp::Search& search);

}  // namespace chirpd::config
