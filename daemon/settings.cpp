#include "daemon/settings.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "config/mmwave_json.hpp"
#include "daemon/access.hpp"
#include "daemon/control/control_socket.hpp"
#include "daemon/log.hpp"
#include "daemon/stream/pipeline.hpp"
#include "daemon/web/server.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/journal/journal_writer.hpp"
#include "io/sinks/registry.hpp"
#include "io/snippets/snippet_store.hpp"
#include "io/sources/registry.hpp"

namespace chirpd::daemon {
namespace {

using config::StreamSettings;

const std::string& endpoint_of(const StreamSettings& stream) {
  return stream.get<io::SourceAddress>().endpoint;
}

/// The first setting in which two radars differ. With no silence between frames, each stream may
/// cut the pulses into frames of its own.
std::string_view difference(const dsp::Cadence& a, const dsp::Cadence& b) {
  const auto unbroken = [](const dsp::Cadence& t) {
    return t.frame_period_s == t.pulses * t.pulse_period_s;
  };
  if (a.pulse_samples != b.pulse_samples) return "pulse-samples";
  if (a.pulse_period_s != b.pulse_period_s) return "pulse-period";
  if (a == b || (unbroken(a) && unbroken(b))) return {};
  return a.pulses != b.pulses ? "pulses" : "frame-period";
}

void check_shared_source(const StreamSettings& first, const StreamSettings& second) {
  if (endpoint_of(first) != endpoint_of(second)) return;
  const dsp::Setting* differing = first_difference(
      settings_table(), first.values, second.values,
      [](const dsp::Setting& setting) { return setting.scope == dsp::Scope::source; });
  std::string_view name = differing != nullptr ? differing->name : "";
  if (name.empty() && first.samples().cadence && second.samples().cadence) {
    name = difference(*first.samples().cadence, *second.samples().cadence);
  }
  if (name.empty()) return;
  const config::Origins& origins =
      second.origins.by_name.contains(name) ? second.origins : first.origins;
  throw origins.locate(
      name, fmt::format("{} differs between streams {} and {}, which share the source {}.\n  Set "
                        "it above the first section, or give each stream an endpoint of its own.",
                        name, first.name, second.name, dsp::printable(endpoint_of(first))));
}

/// Sockets need endpoints of their own, and the streams of one source must agree on it.
void check_sockets(const config::Settings& settings) {
  using Named = std::pair<std::string_view, std::string>;
  std::vector<Named> bound;
  const auto check_apart = [&](const config::Origins& origins, const Named& one) {
    const auto other = std::ranges::find(bound, one.second, &Named::second);
    if (other == bound.end() || one.second.empty()) return;
    std::pair names{one.first, other->first};
    if (!origins.by_name.contains(names.first)) std::swap(names.first, names.second);
    throw origins.locate(
        names.first, fmt::format("{} and {} are both {}. Each needs its own endpoint.", names.first,
                                 names.second, dsp::printable(one.second)));
  };
  const auto add = [&](Named one) {
    check_apart(settings.origins, one);
    bound.push_back(std::move(one));
  };
  for (const io::SinkKind& sink : io::sink_kinds()) {
    if (sink.binds) add({sink.setting(), sink.address(settings.values)});
  }
  add({"control", settings.get<ControlSettings>().endpoint});
  for (auto stream = settings.streams.begin(); stream != settings.streams.end(); ++stream) {
    check_apart(stream->origins,
                {stream->get<io::SourceAddress>().setting(), endpoint_of(*stream)});
    for (auto earlier = settings.streams.begin(); earlier != stream; ++earlier)
      check_shared_source(*earlier, *stream);
  }
}

void check_sinks(const config::Settings& settings) {
  for (const io::SinkKind& sink : io::sink_kinds()) {
    if (sink.check != nullptr && !sink.address(settings.values).empty())
      located(settings.origins, [&] { sink.check(settings.values); });
  }
}

void settle_sources(std::vector<StreamSettings>& streams) {
  std::vector<const io::SourceKind*> in_use;
  in_use.reserve(streams.size());
  for (const StreamSettings& stream : streams) in_use.push_back(&io::source_kind(stream.values));
  for (StreamSettings& stream : streams) {
    located(stream.origins, [&] {
      io::check_source_settings(stream.values, in_use);
      io::settle_source(stream.values);
    });
    const io::Framing framing = stream.get<io::SourceSettings>().framing;
    if (io::source_kind(stream.values).binds && framing != io::Framing::bare)
      config::check_card_order(stream, endpoint_of(stream), framing == io::Framing::dca1000);
  }
}

/// A radar's samples were taken when they were, whatever else searches them.
void share_cadences(std::vector<StreamSettings>& streams) {
  for (StreamSettings& stream : streams) {
    for (const StreamSettings& other : streams) {
      if (stream.samples().cadence || endpoint_of(other) != endpoint_of(stream)) continue;
      stream.values.edit<dsp::SampleFacts>().cadence = other.samples().cadence;
    }
  }
}

}  // namespace

config::Table settings_table() {
  static const dsp::SettingList table = config::make_table(
      dsp::joined({access_settings(), io::source_settings(), io::sink_settings(),
                   control_settings(), io::journal_settings(), io::snippet_settings(),
                   web::http_settings(), log_settings(), spectrum_settings()}));
  return table;
}

config::Settings load_settings(const config::CommandLine& line,
                               const config::WaveformReader& read) {
  config::Settings settings = config::read_settings(line, read);
  if (line.opens_sources) {
    settle_sources(settings.streams);
    check_sockets(settings);
    check_sinks(settings);
  }
  share_cadences(settings.streams);
  return settings;
}

std::vector<const StreamSettings*> sources_of(const config::Settings& settings) {
  std::vector<const StreamSettings*> firsts;
  for (const StreamSettings& stream : settings.streams) {
    const auto same = [&](const StreamSettings* first) {
      return endpoint_of(*first) == endpoint_of(stream);
    };
    if (std::ranges::none_of(firsts, same)) firsts.push_back(&stream);
  }
  return firsts;
}

}  // namespace chirpd::daemon
