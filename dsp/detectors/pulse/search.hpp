#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "dsp/core/bank.hpp"
#include "dsp/core/waveform.hpp"

namespace chirpd::dsp {

struct DetectorKind;

inline constexpr std::int64_t kMaxPulseWidth = std::int64_t{1} << 24;  ///< In samples.
inline constexpr std::int64_t kMinBlockSize = 4096;
inline constexpr std::int64_t kMaxBlockSize = std::int64_t{1} << 28;
inline constexpr double kMaxDm = 1e6;  ///< Either sign.

struct PulseEstimate {
  double offset_hz = 0;
  double freq_hz = 0;
  std::optional<double> dm;  ///< Where it was searched.
  /// With a `dm`: the excess of the best boxcar, in deviations of its noise.
  std::optional<double> boxcar_snr{};
  friend bool operator==(const PulseEstimate&, const PulseEstimate&) = default;
};

/// A length in samples, or a time that the stream's rate turns into one.
struct Width {
  double value = 1;
  bool in_seconds = false;
  /// Samples, or a time if it has a unit. Throws std::invalid_argument.
  [[nodiscard]] static Width parse(std::string_view text);

  friend bool operator==(const Width&, const Width&) = default;
};

enum class Dedispersion : std::uint8_t { automatic, coherent, incoherent };

/// With neither `dm` nor `waveform`, the envelope is searched. They exclude each other.
struct PulseSearch {
  std::optional<Bank> dm{};  ///< In pc/cm³.
  std::optional<Waveform> waveform{};
  Width min_width{1};
  Width max_width{1024};
  std::optional<std::int64_t> block_size{};  ///< A power of two. Empty leaves it to the plan.
  Dedispersion dedispersion = Dedispersion::automatic;

  using Estimate = PulseEstimate;
  [[nodiscard]] static DetectorKind kind();

  friend bool operator==(const PulseSearch&, const PulseSearch&) = default;
};

}  // namespace chirpd::dsp
