// A WAV or RF64 file, with its auxi chunk.
#include "io/formats/wav/wav.hpp"
#include "tests/fuzz/fresh_file.hpp"
#include "tests/fuzz/recording_checks.hpp"
#include "tests/fuzz/target.hpp"

namespace chirpd::fuzz {

bool try_input(std::string_view input) {
  static const test::ScratchFolder folder;
  return io::starts_as_wav(input.substr(0, 12)) &&
         try_recording(fresh_file(folder, "a.wav", input));
}

}  // namespace chirpd::fuzz
