#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace chirpd::config {

/// A wrong setting or wrong usage, for which a program exits with status 2. what() is ready to
/// print: `site.conf:7: fft-size ...`.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Where a setting was written. With no file, it came from the command line.
struct Origin {
  std::string file;
  int line = 0;
};

/// `FILE:LINE: problem`, or the problem alone for the command line.
[[nodiscard]] Error error_at(const Origin& origin, std::string_view problem);

}  // namespace chirpd::config
