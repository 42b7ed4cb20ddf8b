#pragma once

#include "io/sources/source.hpp"

namespace chirpd::io {

[[nodiscard]] SourceKind rtl_tcp_source_kind();

}  // namespace chirpd::io
