// A NumPy file, a compressed one, or else a raw recording's name.
#include <string>

#include "io/formats/raw/file_name.hpp"
#include "tests/fuzz/fresh_file.hpp"
#include "tests/fuzz/recording_checks.hpp"
#include "tests/fuzz/target.hpp"

namespace chirpd::fuzz {

bool try_input(std::string_view input) {
  static const test::ScratchFolder folder;
  if (input.starts_with("\x93NUMPY")) return try_recording(fresh_file(folder, "a.npy", input));
  for (const char* magic : {"\x1f\x8b", "\xfd\x37zXZ", "\x28\xb5\x2f\xfd"}) {
    if (input.starts_with(magic)) return try_recording(fresh_file(folder, "a.cu8", input));
  }
  const std::string name(input);
  const io::RecordingInfo raw = io::read_file_name(name, true).info;
  const io::RecordingInfo wrapped = io::read_file_name(name, false).info;
  check_info(raw);
  check_info(wrapped);
  require(!wrapped.format && !wrapped.sample_rate_hz, "only a raw file's name gives its format");
  return raw.format || raw.sample_rate_hz || raw.captures[0].center_freq_hz ||
         wrapped.captures[0].center_freq_hz;
}

}  // namespace chirpd::fuzz
