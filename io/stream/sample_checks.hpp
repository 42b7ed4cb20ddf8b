#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "dsp/core/sample_format.hpp"

// Signs that samples are not what the settings say. They are for the log, and change nothing.
namespace chirpd::io {

inline constexpr double kHeavyClipping = 0.05;

/// The little-endian format that the bytes plainly have, if that is not `presumed`. It takes some
/// thousands, from a multiple of four bytes into the stream. Bytes cannot show whether samples are
/// complex, so that is left as presumed.
[[nodiscard]] std::optional<dsp::SampleFormat> likelier_format(std::span<const std::byte> bytes,
                                                               dsp::SampleFormat presumed);

/// The share of values that sit at full scale: the format's, or that of a converter of 12 or 14
/// bits within 16. It is 0 for floats that pass full scale, or have nothing below it.
[[nodiscard]] double clipped_share(std::span<const std::byte> bytes, dsp::SampleFormat format);

/// Whether Q is no signal of its own: it is I or its negative, or one of the two stands still. The
/// values go as `lanes` of I and then as many of Q.
[[nodiscard]] bool lacks_quadrature(std::span<const std::byte> bytes, dsp::SampleFormat format,
                                    std::size_t lanes);

struct Diagnosis {
  enum class Fault : std::uint8_t { format, quadrature, clipping };
  Fault fault;
  std::string advice;  ///< A line for the log.
};

/// What looks wrong and what to do about it. A `radar`'s values may lie as a DCA1000 orders them.
[[nodiscard]] std::optional<Diagnosis> diagnose(std::span<const std::byte> bytes,
                                                dsp::SampleFormat format, bool radar = false);

}  // namespace chirpd::io
