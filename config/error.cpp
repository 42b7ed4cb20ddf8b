#include "config/error.hpp"

#include <fmt/core.h>

#include "dsp/core/settings/text.hpp"

namespace chirpd::config {

Error error_at(const Origin& origin, std::string_view problem) {
  if (origin.file.empty()) return Error{std::string(problem)};
  if (origin.line == 0) return Error{fmt::format("{}: {}", dsp::printable(origin.file), problem)};
  return Error{fmt::format("{}:{}: {}", dsp::printable(origin.file), origin.line, problem)};
}

}  // namespace chirpd::config
