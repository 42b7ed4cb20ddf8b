#include "io/sources/registry.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "dsp/core/errors.hpp"
#include "dsp/core/settings/codecs.hpp"
#include "io/sources/rtl_tcp/kind.hpp"
#include "io/sources/soapy/kind.hpp"
#include "io/sources/udp/kind.hpp"
#include "io/sources/zmq/kind.hpp"
#include "io/zmq/endpoint.hpp"

namespace chirpd::io {

std::span<const SourceKind> source_kinds() {
  static const std::vector kinds{zmq_source_kind(), rtl_tcp_source_kind(), soapy_source_kind(),
                                 udp_source_kind()};
  return kinds;
}

namespace {

using namespace dsp::codecs;
using dsp::Unit;

constexpr double kKiB = 1024;

/// In lower case, and with `_` for `-`.
std::string scheme_of(std::string_view endpoint) {
  std::string scheme = dsp::lower(endpoint.substr(0, endpoint.find(':')));
  std::ranges::replace(scheme, '-', '_');
  return scheme;
}

const SourceKind& kind_at(std::string_view endpoint) {
  for (const SourceKind& kind : source_kinds()) {
    if (std::ranges::count(kind.forms, scheme_of(endpoint), scheme_of) > 0) return kind;
  }
  return source_kinds().front();
}

bool has_setting(const SourceKind& kind, std::string_view name) {
  return std::ranges::count(kind.settings, name, &dsp::Setting::name) > 0;
}

dsp::Binding address_binding(bool bind, std::string allowed) {
  return dsp::stored_whole<SourceAddress>(
      {std::move(allowed),
       [bind](std::string_view text) {
         text = dsp::trim(text);
         return SourceAddress{bind ? parse_endpoint(text, true) : kind_at(text).parse(text), bind};
       },
       [bind](const SourceAddress& address) {
         return address.bind == bind ? address.endpoint : "";
       }});
}

dsp::SettingList address_settings() {
  std::vector<std::string_view> forms;
  std::vector<std::string_view> whats;
  for (const SourceKind& kind : source_kinds()) {
    forms.insert(forms.end(), kind.forms.begin(), kind.forms.end());
    whats.push_back(kind.what);
  }
  return {
      {.name = "listen",
       .value_name = "ENDPOINT",
       .help = "Bind here for samples. A host of * means every interface.",
       .value = address_binding(true, std::string(kEndpointHelp)),
       .group = "endpoint",
       .reload = dsp::Reload::reopen},
      {.name = "input",
       .value_name = "ENDPOINT",
       .help = "Take samples from " + dsp::alternatives(whats) + ".",
       .value = address_binding(false, dsp::alternatives(forms)),
       .group = "endpoint",
       .reload = dsp::Reload::reopen},
  };
}

dsp::SettingList shared_settings() {
  return {
      {"framing", "KIND",
       "What a message or a UDP packet holds. auto decides on a sender's first ones and keeps to "
       "it. bare takes a lone frame as samples, whatever it looks like, and a packet too, less "
       "any sequence number of GNU Radio's UDP sink. gnuradio is for its ZeroMQ sinks with "
       "pass_tags on. dca1000 and vita49 are for UDP.",
       stored_in(&SourceSettings::framing,
                 choice<Framing>({"auto", "bare", "gnuradio", "dca1000", "vita49"}))},
      {"clock", "SOURCE",
       "Where events get their time. auto takes the sender's, unless it is missing or "
       "before the year 2000, and else the time of arrival.",
       stored_in(&SourceSettings::clock, choice<ClockMode>({"auto", "sender", "arrival"}))},
      {"buffer", "SIZE",
       "The ring that holds samples until they are searched. auto sizes it from the search.",
       stored_in(
           &SourceSettings::buffer_bytes,
           maybe(number<std::size_t>({Unit::bytes, 4 * kKiB, 256 * kKiB * kKiB * kKiB}), "auto"))},
      {"when-full", "ACTION",
       "When the ring is full, wait holds the sender back, and drop discards samples in "
       "long runs, each a gap event. auto is wait for pull and drop for sub, UDP and "
       "a radio.",
       stored_in(&SourceSettings::when_full, maybe(choice<WhenFull>({"wait", "drop"}), "auto"))},
      {"stall-timeout", "TIME", "The silence after which a stream is reported as stalled.",
       stored_in(&SourceSettings::stall_timeout_s, number({Unit::seconds, 1e-3, 1e7}))},
  };
}

}  // namespace

const SourceKind& source_kind(const dsp::Values& values) {
  return kind_at(values.get<SourceAddress>().endpoint);
}

dsp::SettingList source_settings() {
  dsp::SettingList all = under(dsp::Topic::source, dsp::Scope::source,
                               dsp::joined({address_settings(), shared_settings()}));
  for (const SourceKind& kind : source_kinds()) {
    for (const dsp::Setting& setting : kind.settings) {
      if (std::ranges::count(all, setting.name, &dsp::Setting::name) == 0) all.push_back(setting);
    }
  }
  return all;
}

void settle_source(dsp::Values& values) {
  const SourceKind& kind = source_kind(values);
  if (kind.settle != nullptr) kind.settle(values);
  std::optional<WhenFull>& when_full = values.edit<SourceSettings>().when_full;
  if (!when_full) when_full = kind.is_lossy(values) ? WhenFull::drop : WhenFull::wait;
}

void check_source_settings(const dsp::Values& values, std::span<const SourceKind* const> in_use) {
  for (const SourceKind& kind : source_kinds().subspan(1)) {
    for (const dsp::Setting& setting : kind.settings) {
      const auto has_it = [&](const SourceKind* other) {
        return has_setting(*other, setting.name);
      };
      if (setting.is_default(values) || std::ranges::any_of(in_use, has_it)) continue;
      std::vector<std::string_view> forms;
      for (const SourceKind& owner : source_kinds()) {
        if (has_it(&owner)) forms.insert(forms.end(), owner.forms.begin(), owner.forms.end());
      }
      throw dsp::SettingError(std::string(setting.name),
                              fmt::format("is for an input of {}.", dsp::alternatives(forms)));
    }
  }
}

}  // namespace chirpd::io
