#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "dsp/core/sample_format.hpp"
#include "dsp/core/waveform.hpp"

namespace chirpd::dsp {

inline constexpr std::int64_t kMinFftSize = 16;
inline constexpr std::int64_t kMaxFftSize = std::int64_t{1} << 28;
/// The noise floor remembers 256 frames, and they must span more than a signal does.
inline constexpr double kMaxOverlap = 0.99;
inline constexpr std::int64_t kMaxTrials = std::int64_t{1} << 20;      ///< In one bank.
inline constexpr std::int64_t kMaxPulseWidth = std::int64_t{1} << 24;  ///< In samples.
inline constexpr std::int64_t kMinBlockSize = 4096;
inline constexpr std::int64_t kMaxBlockSize = std::int64_t{1} << 28;
inline constexpr double kMaxDm = 1e6;       ///< Either sign.
inline constexpr int kMaxPulses = 1 << 16;  ///< In a radar's frame.
inline constexpr int kMaxPulseSamples = 1 << 22;
inline constexpr int kMaxCfarCells = 64;  ///< Guard or training cells a side.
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

/// A length in samples, or a time that the stream's rate turns into one.
struct Width {
  double value = 1;
  bool in_seconds = false;
  friend bool operator==(const Width&, const Width&) = default;
};

/// With neither `dm` nor `waveform`, the envelope is searched. They exclude each other.
struct PulseSearch {
  std::optional<Bank> dm{};  ///< In pc/cm³.
  std::optional<Waveform> waveform{};
  Width min_width{1};
  Width max_width{1024};
  std::optional<std::int64_t> block_size{};  ///< A power of two. Empty leaves it to the plan.
  friend bool operator==(const PulseSearch&, const PulseSearch&) = default;
};

enum class Cfar : std::uint8_t { ca, go, so, os };
enum class Clutter : std::uint8_t { none, mean, mti2, mti3 };

/// How the values of one pulse are stored. A DCA1000 pulse is each transmitter's chirp in turn.
enum class PulseLayout : std::uint8_t {
  interleaved,        ///< Sample, then channel.
  planar,             ///< Channel, then sample.
  dca1000_two_lane,   ///< Receiver, then sample; complex samples go in pairs, as I I Q Q.
  dca1000_four_lane,  ///< Sample, then four lanes of I and four of Q; a receiver is a lane.
};

struct CfarCells {
  int range = 0;
  int doppler = 0;
  friend bool operator==(const CfarCells&, const CfarCells&) = default;
};

/// Has exactly one of `slope_hz_s` and `waveform`.
struct RangeDopplerSearch {
  int pulses = 0;
  int pulse_samples = 0;
  double pulse_period_s = 0;               ///< Between one transmitter's pulses.
  std::optional<double> frame_period_s{};  ///< Empty is pulses times pulse_period_s.
  std::optional<double> slope_hz_s{};      ///< FMCW beat signals.
  std::optional<Waveform> waveform{};      ///< Pulsed.
  Window window = Window::hann;            ///< Across pulses, and for FMCW along each one too.
  Window taper = Window::rect;             ///< On a pulsed radar's waveform.
  PulseLayout layout = PulseLayout::interleaved;
  int transmitters = 1;  ///< That take turns. Input::channels counts every pair with a receiver.
  Cfar cfar = Cfar::ca;
  CfarCells guard{2, 2};
  CfarCells train{6, 6};
  Clutter clutter = Clutter::none;

  [[nodiscard]] std::int64_t frame_samples() const { return std::int64_t{pulses} * pulse_samples; }
  [[nodiscard]] double frame_s() const { return frame_period_s.value_or(pulses * pulse_period_s); }
  friend bool operator==(const RangeDopplerSearch&, const RangeDopplerSearch&) = default;
};

using DetectorSearch = std::variant<ChirpSearch, PulseSearch, RangeDopplerSearch>;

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
  DetectorSearch detector;
  friend bool operator==(const Search&, const Search&) = default;
};

}  // namespace chirpd::dsp
