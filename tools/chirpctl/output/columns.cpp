#include "tools/chirpctl/output/columns.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "dsp/core/settings/text.hpp"

namespace chirpd::chirpctl {

std::string columns(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += i == 0 ? fmt::format("{:<{}}", row[i], widths[i])
                     : fmt::format("  {:>{}}", row[i], widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text.append(dsp::printable(line)).append("\n");
  }
  return text;
}

}  // namespace chirpd::chirpctl
