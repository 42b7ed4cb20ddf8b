#include "tools/synth/scene.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

#include "dsp/core/memory.hpp"
#include "tools/synth/signals.hpp"

namespace chirpd::synth {
namespace {

using Complex = std::complex<double>;
using Kind = dsp::SampleFormat::Kind;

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

void add(const Echo& echo, const Scene& scene, std::int64_t first, std::span<Complex> block) {
  const std::int64_t end =
      std::min(echo.sample + std::ssize(scene.waveform), first + std::ssize(block));
  for (std::int64_t n = std::max(echo.sample, first); n < end; ++n) {
    const double turns =
        echo.offset_hz * static_cast<double>(n - echo.sample) / scene.input.sample_rate_hz;
    block[static_cast<std::size_t>(n - first)] +=
        Complex(scene.waveform[static_cast<std::size_t>(n - echo.sample)]) *
        std::polar(amplitude(echo.snr_db), kTurn * (turns - std::floor(turns)));
  }
}

}  // namespace

double Scene::seconds(std::int64_t count) const {
  if (!radar) return static_cast<double>(count) / input.sample_rate_hz;
  return static_cast<double>(count) / static_cast<double>(radar->radar.frame_samples()) *
         radar->radar.frame_s();
}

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

SceneRenderer::SceneRenderer(Scene scene)
    : scene_(std::move(scene)),
      // The real part alone has half the power.
      level_(amplitude(scene_.noise_dbfs) *
             (scene_.input.format.complex ? 1 : std::numbers::sqrt2)),
      random_(scene_.seed) {
  if (scene_.radar) radar_.emplace(*scene_.radar, scene_.input);
  std::ranges::stable_sort(scene_.dispersed, {}, [this](const DispersedPulse& pulse) {
    return first_sample(pulse, scene_.input);
  });
}

std::span<const std::byte> SceneRenderer::next(std::size_t max_samples) {
  const std::size_t count =
      std::min(max_samples, static_cast<std::size_t>(scene_.samples - sample_));
  const bool complex = scene_.input.format.complex;
  bytes_.clear();
  if (radar_) {
    for (std::size_t n = 0; n < count; ++n) {
      const auto parts = radar_->components(sample_ + static_cast<std::int64_t>(n));
      for (std::size_t i = 0; i < parts.size(); i += complex ? 2 : 1)
        put_with_noise({parts[i], complex ? parts[i + 1] : 0});
    }
  } else {
    for (Complex clean : signals(count)) {
      if (complex && scene_.input.swap_iq) clean = {clean.imag(), clean.real()};
      for (int channel = 0; channel < scene_.input.channels; ++channel) put_with_noise(clean);
    }
  }
  sample_ += static_cast<std::int64_t>(count);
  return bytes_;
}

std::vector<Complex> SceneRenderer::signals(std::size_t count) {
  std::vector<Complex> block(count);
  for (const Chirp& chirp : scene_.chirps) add(chirp, scene_.input.sample_rate_hz, sample_, block);
  for (const Echo& echo : scene_.echoes) add(echo, scene_, sample_, block);
  for (; dispersed_done_ < scene_.dispersed.size(); ++dispersed_done_) {
    const DispersedPulse& pulse = scene_.dispersed[dispersed_done_];
    const std::int64_t at = first_sample(pulse, scene_.input) - sample_;
    if (at >= std::ssize(block)) break;
    dsp::allocating_for("dispersed", [&] { add_ahead(at, disperse(pulse, scene_.input)); });
  }
  for (; transmissions_done_ < scene_.transmissions.size(); ++transmissions_done_) {
    const Transmission& sent = scene_.transmissions[transmissions_done_];
    if (sent.sample - sample_ >= std::ssize(block)) break;
    add_ahead(sent.sample - sample_, transmit(sent, scene_.input));
  }
  for (std::size_t n = 0; n < count && !ahead_.empty(); ++n) {
    block[n] += ahead_.front();
    ahead_.pop_front();
  }
  return block;
}

void SceneRenderer::add_ahead(std::int64_t at, std::span<const std::complex<float>> samples) {
  ahead_.resize(static_cast<std::size_t>(std::max(std::ssize(ahead_), at + std::ssize(samples))));
  for (const std::complex<float> sample : samples) {
    if (at >= 0) ahead_[static_cast<std::size_t>(at)] += sample;
    ++at;
  }
}

void SceneRenderer::put_with_noise(Complex clean) {
  const Complex value = level_ * (clean + gaussian(random_));
  put(value.real());
  if (scene_.input.format.complex) put(value.imag());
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

}  // namespace chirpd::synth
