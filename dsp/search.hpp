#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "dsp/sample_format.hpp"

namespace chirpd::dsp {

inline constexpr std::int64_t kMinFftSize = 16;
inline constexpr std::int64_t kMaxFftSize = std::int64_t{1} << 28;
/// The noise floor remembers 256 frames, and they must span more than a signal does.
inline constexpr double kMaxOverlap = 0.99;
inline constexpr std::int64_t kMaxTrials = std::int64_t{1} << 20;  ///< In one bank.
inline constexpr int kMaxChannels = 1024;
inline constexpr int kMaxThreads = 1024;
inline constexpr std::size_t kMaxIgnoredBands = 1024;
inline constexpr double kMinSampleRateHz = 1e-3;
inline constexpr double kMaxSampleRateHz = 1e12;
inline constexpr double kMaxFrequencyHz = 1e15;  ///< Either sign.
inline constexpr std::int64_t kMaxSampleIndex = std::int64_t{1} << 62;

/// What the samples are.
struct Input {
  SampleFormat format;
  double sample_rate_hz = 0;
  double center_freq_hz = 0;
  int channels = 1;  ///< Interleaved sample by sample.
  bool swap_iq = false;
  bool remove_dc = true;

  /// Bytes of one instant: every channel's value.
  [[nodiscard]] std::size_t sample_bytes() const {
    return format.bytes() * static_cast<std::size_t>(channels);
  }
  friend bool operator==(const Input&, const Input&) = default;
};

struct Threshold {
  enum class Kind : std::uint8_t {
    false_alarm_rate,  ///< False detections per second of signal, over the whole search.
    pfa,               ///< Probability per cell.
    sigma,
    snr_db,
  };
  Kind kind = Kind::false_alarm_rate;
  double value = 1.0 / 3600;
  friend bool operator==(const Threshold&, const Threshold&) = default;
};

/// Trials from `min` to `max`. With no step, the plan picks one that loses at most 0.5 dB.
struct BankRange {
  double min = 0;
  double max = 0;
  std::optional<double> step;
  friend bool operator==(const BankRange&, const BankRange&) = default;
};
using Bank = std::variant<std::vector<double>, BankRange>;

/// Absolute frequencies, as in Detection::freq_hz.
struct Band {
  double low_hz = 0;
  double high_hz = 0;
  friend bool operator==(const Band&, const Band&) = default;
};

enum class Window : std::uint8_t { hann, rect, blackman_harris };

struct ChirpSearch {
  std::int64_t fft_size = 4096;
  double overlap = 0.5;
  Window window = Window::hann;
  Bank rates_hz_s = std::vector<double>{0.0};
  friend bool operator==(const ChirpSearch&, const ChirpSearch&) = default;
};

/// Which tracks become detections, and how often.
struct Reporting {
  double interval_s = 1;
  double max_events_per_s = 10000;
  std::optional<double> min_duration_s;
  std::optional<double> max_duration_s;
  std::optional<double> min_chirp_rate_hz_s;  ///< Compared with the rate's magnitude.
  friend bool operator==(const Reporting&, const Reporting&) = default;
};

/// Everything that decides which detections a stream of samples gives.
struct Search {
  Input input;
  Threshold threshold;
  Reporting reporting;
  std::vector<Band> ignore;
  std::variant<ChirpSearch> detector;
  friend bool operator==(const Search&, const Search&) = default;
};

}  // namespace chirpd::dsp
