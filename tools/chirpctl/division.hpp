#pragma once

#include <span>
#include <string>

#include "tools/chirpctl/playback.hpp"

namespace chirpd::chirpctl {

/// One line of JSON that says how a scan may be divided with --start and --length. Throws
/// config::Error for a search that is refused.
[[nodiscard]] std::string describe_division(Playback& playback,
                                            std::span<const config::StreamSettings> streams,
                                            const dsp::Backend& backend);

}  // namespace chirpd::chirpctl
