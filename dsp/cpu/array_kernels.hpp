#pragma once

#include <cstdint>

#include "dsp/cpu/planar.hpp"
#include "dsp/front/noise_model.hpp"

// One vector pass over padded arrays each. An output may be an input.
namespace chirpd::dsp::cpu {

void multiply(Planar a, Planar b, Planar out, std::int64_t size);

/// Writes |x|², or adds it to what `power` holds. Returns the highest result.
float square_magnitudes(Planar x, bool add, float* power, std::int64_t size);

/// Turns non-finite samples into zeros, and sums the frame.
[[nodiscard]] noise::SliceSums clean_and_sum(Planar x, const float* window, std::int64_t size);

/// Takes the offset from the samples, and applies the window.
void centre_and_window(Planar x, Sample offset, bool zeros_too, const float* window,
                       std::int64_t size);

/// x · scale · mask / sqrt(shape).
void whiten(Planar x, float scale, const float* mask, const float* shape, Planar out,
            std::int64_t size);

}  // namespace chirpd::dsp::cpu
