#pragma once

#include <string>

#include "io/events/event.hpp"

namespace chirpd::chirpctl {

/// The same for every detector, with its line end. New columns only ever go at the end.
[[nodiscard]] std::string csv_header();

/// A detection's row, with its line end. Empty for any other event.
[[nodiscard]] std::string csv_row(const io::Event& event);

}  // namespace chirpd::chirpctl
