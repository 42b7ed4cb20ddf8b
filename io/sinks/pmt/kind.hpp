#pragma once

#include <string>

#include "io/sinks/sink.hpp"

namespace chirpd::io {

struct PmtSettings {
  std::string endpoint{};  ///< Empty for none.
};

/// PMT dictionaries on a PUB socket, one to a frame, for GNU Radio.
[[nodiscard]] SinkKind pmt_sink_kind();

}  // namespace chirpd::io
