#include "io/sources/radio/settings.hpp"

#include <fmt/core.h>

#include "dsp/core/errors.hpp"
#include "dsp/core/settings/codecs.hpp"

namespace chirpd::io {

dsp::SettingList radio_settings() {
  using namespace dsp::codecs;
  return under(
      dsp::Topic::source, dsp::Scope::source,
      {
          {"gain", "DB", "A radio's gain. auto turns its gain control on, if it has one.",
           stored_in(&RadioSettings::gain_db,
                     maybe(number({dsp::Unit::decibels, -100, 200}), "auto"))},
          {"ppm", "PPM", "The correction for a radio's oscillator, in parts per million.",
           stored_in(&RadioSettings::ppm, number({dsp::Unit::ratio, -1000, 1000}))},
          {"direct-sampling", "INPUT",
           "Bypass an RTL-SDR's tuner, to receive below 28.8 MHz on this input of its "
           "converter. Most dongles that can are wired to q.",
           stored_in(&RadioSettings::direct_sampling, choice<int>({"off", "i", "q"}))},
          {"bias-tee", "", "Put a radio's DC supply on its antenna port, to power an amplifier.",
           stored_in(&RadioSettings::bias_tee, on_off())},
      });
}

void check_radio(const dsp::Values& values) {
  // An RTL2832's converter runs at this rate, so higher frequencies only alias.
  constexpr double kMaxDirectSamplingHz = 28.8e6;
  const auto& facts = values.get<dsp::SampleFacts>();
  require_of_radio(facts.sample_rate_hz.has_value(), "input",
                   "is a radio, which must be told a rate. Set sample-rate.");
  require_of_radio(values.get<RadioSettings>().direct_sampling == 0 ||
                       (facts.center_freq_hz && *facts.center_freq_hz <= kMaxDirectSamplingHz),
                   "direct-sampling", "needs a center-freq of 28.8 MHz at most.");
}

void require_of_radio(bool holds, const char* setting, const std::string& problem) {
  if (!holds) throw dsp::SettingError(setting, problem);
}

std::string describe_radio(const dsp::Values& values) {
  const auto& radio = values.get<RadioSettings>();
  return fmt::format("the radio {}, gain {}, {} ppm",
                     dsp::printable(values.get<SourceAddress>().endpoint),
                     radio.gain_db ? fmt::format("{} dB", *radio.gain_db) : "automatic", radio.ppm);
}

}  // namespace chirpd::io
