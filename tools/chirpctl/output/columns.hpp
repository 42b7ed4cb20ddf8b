#pragma once

#include <string>
#include <vector>

namespace chirpd::chirpctl {

using Row = std::vector<std::string>;

/// Lines of columns, each as wide as its widest cell. The first is set left and the rest right.
[[nodiscard]] std::string columns(const std::vector<Row>& rows);

}  // namespace chirpd::chirpctl
