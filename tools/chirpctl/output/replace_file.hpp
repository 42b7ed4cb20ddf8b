#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace chirpd::chirpctl {

/// Throws io::RecordingError unless replace_file() would be allowed to write this path.
void check_replaceable(const std::string& path);

/// The same for `path + suffix`, where `--KIND path` names a file of results. Throws config::Error
/// unless that ends in `.KIND`, and this is a plain file other than the recording.
void check_results_file(std::string_view kind, const std::string& path,
                        const std::string& recording, const std::string& suffix = "");

/// Puts what `make` returns, if anything, in the place of a file or of a link's target. A reader
/// sees the old file or the new one, whole, also after a crash. Callers take turns, so `make` may
/// read the old one. Throws std::system_error.
void replace_file(const std::string& path, const std::function<std::optional<std::string>()>& make);

}  // namespace chirpd::chirpctl
