#pragma once

#include <functional>
#include <string_view>

namespace chirpd::io {

/// Takes one line for the user, with no newline. It must not wait.
using Warn = std::function<void(std::string_view)>;

}  // namespace chirpd::io
