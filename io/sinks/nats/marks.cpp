#include "io/sinks/nats/marks.hpp"

#include <fmt/core.h>

#include "dsp/core/settings/text.hpp"
#include "io/sinks/nats/answer.hpp"
#include "io/sinks/node.hpp"

namespace chirpd::io::nats {

std::string marks_text(const Marks& marks) {
  std::string text;
  for (const auto& [stream, mark] : marks) {
    if (mark.seq > 0) text += fmt::format("{} {} {}\n", stream, mark.run, mark.seq);
  }
  return text;
}

Marks read_marks(std::istream& file) {
  Marks marks;
  for (std::string line; std::getline(file, line) && !file.eof();) {
    const auto words = dsp::split(dsp::trim(line), ' ');
    if (words.size() != 3 || !is_level_name(words[0]) || !is_level_name(words[1])) continue;
    const std::uint64_t seq = number_in(words[2]);
    if (seq > 0 && std::to_string(seq) == words[2])
      marks[std::string(words[0])] = {std::string(words[1]), seq};
  }
  return marks;
}

}  // namespace chirpd::io::nats
