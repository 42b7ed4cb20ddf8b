#include "tools/chirpctl/scene.hpp"

#include <gtest/gtest.h>

#include <complex>
#include <cstring>
#include <numbers>

namespace chirpd::chirpctl {
namespace {

template <typename Value>
std::vector<Value> render(const Scene& scene, std::size_t block = 1000) {
  SceneRenderer renderer(scene);
  std::vector<std::byte> bytes;
  while (renderer.samples() < scene.samples) {
    const auto next = renderer.next(block);
    bytes.insert(bytes.end(), next.begin(), next.end());
  }
  std::vector<Value> values(bytes.size() / sizeof(Value));
  std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
  return values;
}

dsp::Input input(const char* format) { return {dsp::parse_sample_format(format).value(), 1000}; }

TEST(Scene, AChirpHasItsSpanLevelAndFrequency) {
  const auto x =
      render<std::complex<double>>({input("cf64"), 400, -200, 1, {{100, 200, 50, 300, 180}}});
  ASSERT_EQ(x.size(), 400U);
  EXPECT_LT(std::abs(x[99]) + std::abs(x[300]), 1e-8);
  for (std::size_t n = 100; n < 299; ++n) {
    EXPECT_NEAR(std::abs(x[n]), 0.1, 1e-8);
    const double hz = std::arg(x[n + 1] / x[n]) / (2 * std::numbers::pi) * 1000;
    EXPECT_NEAR(hz, 50 + 300 * (static_cast<double>(n) + 0.5 - 200) / 1000, 1e-4);
  }
}

TEST(Scene, NoiseHasThePowerAskedForInComplexAndRealFormats) {
  constexpr int kSamples = 40'000;
  for (const char* format : {"cf32", "rf32"}) {
    double energy = 0;
    for (const float value : render<float>({input(format), kSamples, -20})) energy += value * value;
    EXPECT_NEAR(energy / kSamples, 0.01, 0.0003) << format;
  }
}

TEST(Scene, IntegersAreScaledOrderedAndClipped) {
  // One sample of 0.5 - 0j, and one of 10 + 0j.
  const auto scene = [](const char* format) {
    return Scene{input(format), 2, -200, 1, {{0, 1, 0, 0, 193.9794}, {1, 1, 0, 0, 220}}};
  };
  using Bytes = std::vector<std::uint8_t>;
  EXPECT_EQ(render<std::uint8_t>(scene("ci16_le")), (Bytes{0, 0x40, 0, 0, 0xff, 0x7f, 0, 0}));
  EXPECT_EQ(render<std::uint8_t>(scene("ci16_be")), (Bytes{0x40, 0, 0, 0, 0x7f, 0xff, 0, 0}));
  const Bytes unsigned_bytes = render<std::uint8_t>(scene("cu8"));
  EXPECT_NEAR(unsigned_bytes[0], 191.5, 0.5);
  EXPECT_NEAR(unsigned_bytes[1], 127.5, 0.5);
  EXPECT_EQ(unsigned_bytes[2], 255);
}

TEST(Scene, TheSeedDecidesTheBytesAndTheBlocksDoNot) {
  Scene scene{input("ci16"), 500, -20, 7, {{10, 400, 50, 300, 0}}};
  scene.input.channels = 3;
  const auto first = render<std::int16_t>(scene, 500);
  EXPECT_EQ(first.size(), 500U * 3 * 2);
  EXPECT_EQ(render<std::int16_t>(scene, 7), first);
  scene.seed = 8;
  EXPECT_NE(render<std::int16_t>(scene, 500), first);
}

}  // namespace
}  // namespace chirpd::chirpctl
