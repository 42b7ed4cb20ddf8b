// One text, read in turn as a number, as a TI sensor's .cfg or .json, as its recorder's .json and
// as a settings file.
#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "config/mmwave.hpp"
#include "config/mmwave_json.hpp"
#include "config/settings.hpp"
#include "config/settings_file.hpp"
#include "daemon/settings.hpp"
#include "dsp/core/errors.hpp"
#include "dsp/core/settings/quantity.hpp"
#include "dsp/detectors/range_doppler/antennas.hpp"
#include "io/sinks/nats/kind.hpp"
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

void check_antennas(const dsp::RangeDopplerSearch& radar, int channels) {
  if (!radar.antennas || channels > dsp::kMaxChannels || channels % radar.transmitters != 0) return;
  try {
    require(std::ssize(dsp::radar::channel_antennas(radar, channels)) == channels,
            "each channel has an antenna");
  } catch (const dsp::SettingError& refusal) {
    require_readable(refusal.what());
  }
}

void check_servers(const io::BrokerSettings& broker) {
  if (broker.address.empty()) return;
  for (const io::BrokerServer& server : io::servers_of(broker)) {
    require(!server.host.empty() && server.port > 0 && server.port < 65536,
            "a server has a host and a port", broker.address);
  }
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
  const config::StreamSettings& stream = settings.streams.back();
  check(stream);
  check_antennas(stream.get<dsp::RangeDopplerSearch>(), stream.samples().channels.value_or(1));
  check_servers(settings.get<io::NatsSettings>());
  return true;
}

bool try_recorder(std::string_view text) {
  std::vector<Assignment> settings{{"layout", "dca1000-2lane"}};
  try {
    config::apply_recorder_config(text, "recorder.json", settings);
  } catch (const config::Error& refusal) {
    require_readable(refusal.what());
    return false;
  }
  require(settings.size() == 1, "a recorder's file replaces the layout");
  return true;
}

/// These are read at once, and a fuzzer must not open whatever path it makes up.
bool names_a_file(const config::SettingsFile& file) {
  const auto names = [](const std::vector<Assignment>& settings) {
    return std::ranges::any_of(settings, [](const Assignment& given) {
      const std::string& name = given.name;
      return name.ends_with("-config") || name.starts_with("nats-") || name.starts_with("mqtt-");
    });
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
  if (config::looks_like_json(input)) accepted |= try_recorder(input);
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
