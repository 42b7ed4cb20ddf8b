#pragma once

#include <SoapySDR/Device.hpp>
#include <cstddef>

#include "io/sources/source.hpp"

// The settings that SoapySDR leaves to each driver. A driver passes over a key or a value that it
// does not know, so these check both against what it lists. Each throws RadioError.
namespace chirpd::io {

/// Writes `direct_sampling` and `driver_settings`, for the first `channels` channels.
void write_driver_settings(SoapySDR::Device& device, const dsp::Values& values,
                           std::size_t channels);

/// Turns it off unless it is asked for, since a radio keeps it on from one program to the next.
void switch_bias_tee(SoapySDR::Device& device, bool on);

}  // namespace chirpd::io
