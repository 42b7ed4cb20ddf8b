// A DCA1000's packets, in a pcap file or as its recorder stores them, or the card's reply.
#include "io/formats/dca1000/command.hpp"
#include "io/formats/dca1000/dca1000.hpp"
#include "tests/fuzz/fresh_file.hpp"
#include "tests/fuzz/recording_checks.hpp"
#include "tests/fuzz/target.hpp"

namespace chirpd::fuzz {

bool try_input(std::string_view input) {
  constexpr std::uint16_t kStart = 0x05;
  if (const auto status = io::card_status(input, kStart)) {
    require(input == io::card_words({io::kCardHead, kStart, *status, io::kCardTail}),
            "a reply reads back as itself");
    return true;
  }
  static const test::ScratchFolder folder;
  const std::string path = fresh_file(folder, "a.bin", input);
  try {
    io::Candidate candidate(path);
    if (!io::is_dca1000(candidate)) return false;
  } catch (const io::RecordingError&) {
    return false;  // It starts like a compressed file.
  }
  return try_recording(path);
}

}  // namespace chirpd::fuzz
