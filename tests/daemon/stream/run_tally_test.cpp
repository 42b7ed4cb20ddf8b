#include "daemon/stream/run_tally.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "tests/io/recorded_stream.hpp"

namespace chirpd::daemon {
namespace {

constexpr std::size_t kSampleBytes = 6;

/// Searched, constant and too short, with the bytes cut at random.
std::array<std::uint64_t, 3> tally(const dsp::Plan& plan, std::span<const std::byte> bytes,
                                   unsigned seed, std::int64_t skip = 0) {
  std::mt19937 random(seed);
  std::array<std::uint64_t, 3> sums{};
  const auto add = [&](const RunTally::Counts& counts) {
    sums = {sums[0] + counts.searched, sums[1] + counts.constant, sums[2] + counts.too_short};
  };
  RunTally run;
  run.begin(plan, kSampleBytes, skip);
  while (!bytes.empty()) {
    const std::size_t size = std::min<std::size_t>(bytes.size(), 1 + random() % (4U << seed));
    add(run.take(bytes.first(size)));
    bytes = bytes.subspan(size);
  }
  add(run.end());
  return sums;
}

/// Live samples, with those from `first` up to `end` all alike.
std::vector<std::byte> muted(std::size_t samples, std::size_t first, std::size_t end) {
  std::vector<std::byte> bytes = io::pattern(samples * kSampleBytes);
  for (std::size_t i = first * kSampleBytes; i < end * kSampleBytes; ++i) {
    bytes[i] = static_cast<std::byte>(i % kSampleBytes);
  }
  return bytes;
}

TEST(RunTally, EverySampleIsCountedOnceHoweverTheBytesAreCut) {
  using Sums = std::array<std::uint64_t, 3>;
  const dsp::Plan chirp{.frame_samples = 256, .least_samples = 256};
  const dsp::Plan radar{.frame_samples = 100, .least_samples = 100, .cadence = dsp::Cadence{}};
  for (unsigned seed = 0; seed < 16; ++seed) {
    EXPECT_EQ(tally(chirp, muted(10'000, 0, 0), seed), (Sums{10'000, 0, 0}));
    EXPECT_EQ(tally(chirp, muted(10'000, 0, 10'000), seed), (Sums{0, 10'000, 0}));
    EXPECT_EQ(tally(chirp, muted(10'000, 4000, 9000), seed), (Sums{5904, 4096, 0}));
    EXPECT_EQ(tally(chirp, muted(8194, 8190, 8194), seed), (Sums{8194, 0, 0}));
    EXPECT_EQ(tally(chirp, muted(255, 0, 0), seed), (Sums{0, 0, 255}));
    EXPECT_EQ(tally(radar, muted(480, 100, 290), seed, 30), (Sums{300, 100, 0}));
  }
}

}  // namespace
}  // namespace chirpd::daemon
