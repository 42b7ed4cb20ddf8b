#include "tools/chirpctl/scene.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

namespace chirpd::chirpctl {
namespace {

using Complex = std::complex<double>;
using Kind = dsp::SampleFormat::Kind;

constexpr double kTurn = 2 * std::numbers::pi;

double amplitude(double power_db) { return std::pow(10, power_db / 20); }

/// Unit power, by Box and Muller's method. The standard's own distributions differ between
/// libraries, and a seed should name one recording.
Complex gaussian(std::mt19937_64& random) {
  const auto uniform = [&] { return std::ldexp(static_cast<double>(random() >> 11U), -53); };
  const double radius = std::sqrt(-std::log(1 - uniform()));
  return std::polar(radius, kTurn * uniform());
}

/// Adds the part of a chirp that falls within `block`, which starts at sample `first`.
void add(const Chirp& chirp, double sample_rate_hz, std::int64_t first, std::span<Complex> block) {
  const double level = amplitude(chirp.snr_db);
  const std::int64_t end = std::min(chirp.sample + chirp.samples, first + std::ssize(block));
  for (std::int64_t n = std::max(chirp.sample, first); n < end; ++n) {
    const double from_middle =
        static_cast<double>(n - chirp.sample) - static_cast<double>(chirp.samples) / 2;
    const double t = from_middle / sample_rate_hz;
    const double turns = (chirp.offset_hz + chirp.rate_hz_s * t / 2) * t;
    block[static_cast<std::size_t>(n - first)] +=
        std::polar(level, kTurn * (turns - std::floor(turns)));
  }
}

}  // namespace

Scene built_in_scene(const dsp::Input& input) {
  Scene scene{input, 1'000'000};
  scene.chirps = {{150'000, 40'000, -200e3, 2.5e6, -10},
                  {300'000, 60'000, 150e3, -1.2e6, -13},
                  {500'000, 50'000, 320e3, 0, -12},
                  {700'000, 30'000, -50e3, 1.8e6, 6},
                  {705'000, 30'000, 240e3, -2.6e6, -12}};
  const double scale = input.sample_rate_hz / 1e6;
  for (Chirp& chirp : scene.chirps) {
    chirp.offset_hz = scale * (input.format.complex ? chirp.offset_hz : std::abs(chirp.offset_hz));
    chirp.rate_hz_s *= scale * scale;
  }
  return scene;
}

SceneRenderer::SceneRenderer(Scene scene) : scene_(std::move(scene)), random_(scene_.seed) {}

std::span<const std::byte> SceneRenderer::next(std::size_t max_samples) {
  std::vector<Complex> signal(
      std::min(max_samples, static_cast<std::size_t>(scene_.samples - sample_)));
  for (const Chirp& chirp : scene_.chirps) add(chirp, scene_.input.sample_rate_hz, sample_, signal);
  sample_ += std::ssize(signal);

  // The real part alone has half the power.
  const bool complex = scene_.input.format.complex;
  const double level = amplitude(scene_.noise_dbfs) * (complex ? 1 : std::numbers::sqrt2);
  bytes_.clear();
  for (const Complex clean : signal) {
    for (int channel = 0; channel < scene_.input.channels; ++channel) {
      const Complex value = level * (clean + gaussian(random_));
      put(value.real());
      if (complex) put(value.imag());
    }
  }
  return bytes_;
}

void SceneRenderer::put(double value) {
  const dsp::SampleFormat format = scene_.input.format;
  std::uint64_t word = 0;
  if (format.kind == Kind::floating) {
    word = format.bits == 32 ? std::bit_cast<std::uint32_t>(static_cast<float>(value))
                             : std::bit_cast<std::uint64_t>(value);
  } else {
    const bool is_signed = format.kind == Kind::signed_integer;
    const double full = std::ldexp(1, format.bits - 1);
    const double code = std::floor(value * full + (is_signed ? 0.5 : 0));
    const double held = std::clamp(code, -full, full - 1);
    if (held != code) ++clipped_;
    word = static_cast<std::uint64_t>(static_cast<std::int64_t>(is_signed ? held : held + full));
  }
  for (unsigned bit = 0; bit < format.bits; bit += 8) {
    bytes_.push_back(
        static_cast<std::byte>(word >> (format.big_endian ? format.bits - 8 - bit : bit)));
  }
}

}  // namespace chirpd::chirpctl
