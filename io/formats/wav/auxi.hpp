#pragma once

#include <cstddef>
#include <string_view>

#include "io/formats/recording.hpp"

namespace chirpd::io {

/// No more of a chunk is looked at.
inline constexpr std::size_t kMaxAuxiBytes = std::size_t{64} << 10;

/// The centre frequency and start time in a WAV file's `auxi` chunk, as far as it has them: in
/// SpectraVue's binary form, which most recorders write, or in SDR Console's XML.
[[nodiscard]] RecordingInfo read_auxi(std::string_view body);

}  // namespace chirpd::io
