// One text, read in turn as a number, as a TI sensor's .cfg and as a settings file.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "config/mmwave.hpp"
#include "config/settings.hpp"
#include "config/settings_file.hpp"
#include "daemon/settings.hpp"
#include "dsp/core/settings/quantity.hpp"
#include "tests/fuzz/fresh_file.hpp"
#include "tests/fuzz/target.hpp"

namespace chirpd::fuzz {
namespace {

using config::Assignment;
using dsp::Unit;

config::Settings load(std::vector<Assignment> flags) {
  config::CommandLine line;
  line.table = daemon::settings_table();
  line.settings = std::move(flags);
  line.opens_sources = true;
  return daemon::load_settings(line);
}

bool try_number(std::string_view text, Unit unit) {
  double value = 0;
  try {
    value = dsp::parse_quantity(text, unit);
  } catch (const dsp::BadValue& refusal) {
    require_readable(refusal.what());
    return false;
  }
  require(std::isfinite(value), "a number is finite");
  const double size = std::abs(value);
  if (unit == Unit::count || size < 1e-100 || size > 1e100) return true;
  const std::string shown = dsp::format_quantity(value, unit);
  require(std::abs(dsp::parse_quantity(shown, unit) - value) <= 1e-8 * size,
          "a number reads back as it is shown, to nine digits", shown);
  return true;
}

/// What `start` publishes of a search must give that search again.
void check(const config::StreamSettings& stream) {
  const dsp::SampleFacts facts = stream.samples().over({dsp::SampleFormat{}, 1e6});
  const dsp::Search search = stream.search(facts);
  std::vector<Assignment> flags;
  std::string shown;
  for (const auto& [name, value] : dsp::describe(search)) {
    flags.push_back({name, value});
    shown.append(name).append(" = ").append(value).append("\n");
  }
  const config::StreamSettings again = load(flags).streams.at(0);
  require(again.search(again.samples()) == search, "a search reads back as itself", shown);
}

bool try_settings(const Assignment& file) {
  config::Settings settings;
  try {
    settings = load({file});
  } catch (const config::Error& refusal) {
    require_readable(refusal.what());
    return false;
  }
  require(!settings.streams.empty() && settings.streams.size() <= config::kMaxStreams,
          "there are from 1 to 256 streams");
  // Sections share most of their code, so one is enough.
  check(settings.streams.back());
  return true;
}

/// `radar-config` is read at once, and a fuzzer must not open whatever path it makes up.
bool names_a_file(const config::SettingsFile& file) {
  const auto names = [](const std::vector<Assignment>& settings) {
    return std::ranges::count(settings, "radar-config", &Assignment::name) > 0;
  };
  return names(file.inherited) ||
         std::ranges::any_of(file.sections, names, &config::Section::settings);
}

}  // namespace

bool try_input(std::string_view input) {
  static const test::ScratchFolder folder;
  bool accepted = false;
  if (input.size() <= 40) {
    for (int unit = 0; unit <= static_cast<int>(Unit::dispersion); ++unit) {
      accepted |= try_number(input, static_cast<Unit>(unit));
    }
  }
  bool is_sensor = false;
  try {
    is_sensor = !config::parse_mmwave_config(input, "sensor.cfg").empty();
  } catch (const config::Error& refusal) {
    require_readable(refusal.what());
  }
  if (is_sensor)
    accepted |= try_settings({"radar-config", fresh_file(folder, "sensor.cfg", input)});
  try {
    if (names_a_file(config::parse_settings_file(daemon::settings_table(), input, "site.conf")))
      return true;
  } catch (const config::Error& refusal) {
    require_readable(refusal.what());
    require(std::string_view(refusal.what()).starts_with("site.conf:"), "a refusal gives its line",
            refusal.what());
    return accepted;
  }
  return try_settings({"config", fresh_file(folder, "site.conf", input)}) || accepted;
}

}  // namespace chirpd::fuzz
