// A WAV or RF64 file, with its auxi chunk.
#include "tests/fuzz/fresh_file.hpp"
#include "tests/fuzz/recording_checks.hpp"
#include "tests/fuzz/target.hpp"

namespace chirpd::fuzz {

bool try_input(std::string_view input) {
  static const test::ScratchFolder folder;
  return try_recording(fresh_file(folder, "a.wav", input));
}

}  // namespace chirpd::fuzz
