#include "io/sources/udp/kind.hpp"

#include <fmt/core.h>
#include <net/if.h>

#include "dsp/core/errors.hpp"
#include "dsp/core/settings/codecs.hpp"
#include "io/sources/udp/udp_socket.hpp"
#include "io/sources/udp/udp_source.hpp"
#include "io/zmq/endpoint.hpp"

namespace chirpd::io {
namespace {

constexpr std::string_view kUdpScheme = "udp://";

dsp::SettingList udp_settings() {
  using namespace dsp::codecs;
  return under(
      dsp::Topic::source, dsp::Scope::source,
      {
          {.name = "socket-buffer",
           .value_name = "SIZE",
           .help = "The room for UDP packets that wait in the kernel, which grants no more than "
                   "its net.core.rmem_max.",
           .value = stored_in(&UdpSettings::socket_bytes,
                              number<std::size_t>({dsp::Unit::bytes, 4096, 1 << 29})),
           .reload = dsp::Reload::reopen},
          {.name = "multicast-interface",
           .value_name = "NAME",
           .help = "The network interface on which a UDP input joins its multicast group.",
           .value = stored_in(&UdpSettings::multicast_interface, text_up_to(IF_NAMESIZE - 1)),
           .unset = "the one that the group is routed to",
           .reload = dsp::Reload::reopen},
          {"vita-stream", "ID",
           "The stream ID of VITA 49 to take. auto is the first that is heard.",
           stored_in(&UdpSettings::vita_stream,
                     maybe(number<std::uint32_t>({dsp::Unit::count, 0, UINT32_MAX}), "auto"))},
      });
}

std::string parse_udp(std::string_view endpoint) {
  const std::size_t mark = endpoint.find("://");
  if (mark == std::string_view::npos) throw dsp::BadValue("names no transport");
  const std::string address = parse_tcp_address(endpoint.substr(mark + 3), true);
  static_cast<void>(UdpAddress(address));
  return std::string(kUdpScheme) + address;
}

UdpAddress udp_address_in(const dsp::Values& values) {
  return UdpAddress(values.get<SourceAddress>().endpoint.substr(kUdpScheme.size()));
}

void settle_udp(dsp::Values& values) {
  const Framing framing = values.get<SourceSettings>().framing;
  auto& facts = values.edit<dsp::SampleFacts>();
  if (framing == Framing::gnuradio) {
    throw dsp::SettingError("framing",
                            "gnuradio is for ZeroMQ. GNU Radio's UDP sink is read as bare.");
  }
  if (framing == Framing::dca1000 && !facts.format) facts.format = dsp::parse_sample_format("ci16");
  if ((framing == Framing::bare || framing == Framing::dca1000) &&
      !(facts.format && facts.sample_rate_hz)) {
    throw dsp::SettingError("framing",
                            fmt::format("has packets that do not describe their samples. Set {}.",
                                        facts.format ? "sample-rate" : "format and sample-rate"));
  }
  if (!values.get<UdpSettings>().multicast_interface.empty() &&
      !udp_address_in(values).is_multicast()) {
    throw dsp::SettingError("multicast-interface", "needs a multicast group as input's host.");
  }
}

std::string describe_udp(const dsp::Values& values) {
  return fmt::format("UDP socket {} {}",
                     udp_address_in(values).is_multicast() ? "in the group" : "listening on",
                     values.get<SourceAddress>().endpoint);
}

}  // namespace

SourceKind udp_source_kind() {
  return {.forms = {"udp://HOST:PORT"},
          .what = "UDP packets to this address or multicast group",
          .settings = udp_settings(),
          .parse = parse_udp,
          .is_lossy = [](const dsp::Values& /*values*/) { return true; },
          .describe = describe_udp,
          .open =
              [](const SourceOptions& options, const Warn& warn) {
                return open_udp_source(udp_address_in(options.values), options, warn);
              },
          .settle = settle_udp,
          .binds = true};
}

}  // namespace chirpd::io
