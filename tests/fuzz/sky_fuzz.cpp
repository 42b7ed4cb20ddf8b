// A filterbank, GUPPI raw or DADA file, or else VDIF. One of many coarse channels is also read at
// its last, and as one band.
#include "tests/fuzz/fresh_file.hpp"
#include "tests/fuzz/recording_checks.hpp"
#include "tests/fuzz/target.hpp"

namespace chirpd::fuzz {
namespace {

constexpr double kGrowth = 16;  ///< Two products of one bit become one float.
constexpr std::size_t kMostTunings = 64;

/// For a DM search, with what a user must tell of a VDIF file.
io::ReadOptions as_one_band(const io::RecordingInfo& info) {
  io::ReadOptions options{.whole_band = dsp::PulseSearch{.dm = dsp::BankRange{0, 100, {}}}};
  const std::size_t signals = info.coarse_channels * info.channels.value_or(1);
  if (info.kind != "VDIF" || signals > kMostTunings) return options;
  const double rate_hz = info.sample_rate_hz.value_or(64 * 100'800);  // It has many divisors.
  options.sample_rate_hz = rate_hz;
  for (std::size_t i = 0; i < signals; ++i)
    options.tunings.push_back({1.4e9 + rate_hz * static_cast<double>(i), i % 2 == 1});
  return options;
}

}  // namespace

bool try_input(std::string_view input) {
  static const test::ScratchFolder folder;
  const std::string path = fresh_file(folder, "a.vdif", input);
  if (!try_recording(path, kGrowth)) return false;
  const io::RecordingInfo info = io::open_recording(path)->info();
  if (info.coarse_channels > 1) try_recording(path, kGrowth, {info.coarse_channels - 1});
  if (info.coarse_channels > 1 || info.kind == "VDIF")
    try_recording(path, kGrowth, as_one_band(info));
  return true;
}

}  // namespace chirpd::fuzz
