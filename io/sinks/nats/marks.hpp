#pragma once

#include <cstdint>
#include <istream>
#include <map>
#include <string>

namespace chirpd::io::nats {

/// A stream's last event that is known to be stored in its place.
struct Mark {
  std::string run;
  std::uint64_t seq = 0;
  std::uint64_t index = 0;  ///< 0 if it is not known.
};

using Marks = std::map<std::string, Mark>;  ///< By stream.

/// The file `JOURNAL-nats`: a line `STREAM RUN SEQ` for each stream that has stored an event.
[[nodiscard]] std::string marks_text(const Marks& marks);

/// Leaves out a line that is damaged or cut short. The server then says where that stream ends.
[[nodiscard]] Marks read_marks(std::istream& file);

}  // namespace chirpd::io::nats
