#pragma once

#include "dsp/core/search.hpp"

namespace chirpd::dsp::radar {

/// Throws SettingError for whatever can be told from the settings alone.
void check_settings(const Search& search);

/// A velocity is a Doppler shift over the carrier, so there must be one.
void check_carrier(double center_freq_hz);

}  // namespace chirpd::dsp::radar
