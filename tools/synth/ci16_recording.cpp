#include "tools/synth/ci16_recording.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "dsp/core/host_device.hpp"
#include "dsp/cpu/thread_pool.hpp"

namespace chirpd::synth {

Ci16Recording::Ci16Recording(std::int64_t samples, dsp::BackendKind kind)
    : memory_(samples * kFormat.bytes(), kind) {
  // Each part has a seed of its own, so the noise does not depend on the number of cores.
  constexpr std::int64_t kPart = 1 << 20;
  dsp::cpu::ThreadPool pool(dsp::choose_backend({.kind = dsp::BackendKind::cpu}).threads);
  pool.run(dsp::divide_up(samples, kPart), [&](std::int64_t part, int /*worker*/) {
    std::mt19937_64 random(2 + part);
    std::normal_distribution<float> noise(0,
                                          static_cast<float>(kNoiseCounts / std::numbers::sqrt2));
    std::generate_n(values() + 2 * kPart * part, 2 * std::min(kPart, samples - kPart * part),
                    [&] { return static_cast<std::int16_t>(std::lrint(noise(random))); });
  });
}

void Ci16Recording::add(std::int64_t sample, std::complex<double> value) {
  std::int16_t* pair = values() + 2 * sample;
  pair[0] = static_cast<std::int16_t>(pair[0] + std::lrint(value.real() * kNoiseCounts));
  pair[1] = static_cast<std::int16_t>(pair[1] + std::lrint(value.imag() * kNoiseCounts));
}

std::int16_t* Ci16Recording::values() const {
  return reinterpret_cast<std::int16_t*>(memory_.bytes().data());
}

}  // namespace chirpd::synth
