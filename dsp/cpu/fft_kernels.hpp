#pragma once

#include "dsp/cpu/fft.hpp"

// The vector code behind Fft. `work` holds 2 · rows · lanes floats, aligned.
namespace chirpd::dsp::cpu {

void direct_forward(const Fft::Direct& plan, Planar in, Planar factor, Planar out, float* work);
float direct_power(const Fft::Direct& plan, Planar in, Planar factor, bool add, float* power,
                   float* work);

}  // namespace chirpd::dsp::cpu
