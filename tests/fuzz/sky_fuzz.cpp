// A filterbank, GUPPI raw or DADA file, or else VDIF.
#include "tests/fuzz/fresh_file.hpp"
#include "tests/fuzz/recording_checks.hpp"
#include "tests/fuzz/target.hpp"

namespace chirpd::fuzz {

bool try_input(std::string_view input) {
  static const test::ScratchFolder folder;
  // Two products of one bit become one float.
  return try_recording(fresh_file(folder, "a.vdif", input), 16);
}

}  // namespace chirpd::fuzz
