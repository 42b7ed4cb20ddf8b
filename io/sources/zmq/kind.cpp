#include "io/sources/zmq/kind.hpp"

#include <fmt/core.h>

#include "dsp/core/errors.hpp"
#include "dsp/core/settings/codecs.hpp"
#include "io/sources/zmq/zmq_source.hpp"
#include "io/zmq/endpoint.hpp"

namespace chirpd::io {
namespace {

dsp::SettingList zmq_settings() {
  using namespace dsp::codecs;
  constexpr double kGiB = 1 << 30;
  const dsp::SettingList socket = {
      {.name = "socket",
       .value_name = "TYPE",
       .help = "The ZeroMQ socket: pull for a PUSH sender, sub for a PUB sender.",
       .value = stored_in(&ZmqSettings::subscribe, choice<bool>({"pull", "sub"})),
       .reload = dsp::Reload::reopen},
      {.name = "item-size",
       .value_name = "SIZE",
       .help = "The bytes in one of GNU Radio's items, which its offsets count. Set it for a sink "
               "of vectors, or of interleaved I and Q.",
       .value = stored_in(&ZmqSettings::item_bytes,
                          maybe(number<std::size_t>({dsp::Unit::bytes, 1, kGiB}))),
       .unset = "one sample"},
      {"key", "TEXT", "A first frame equal to this is removed from each message.",
       stored_in(&ZmqSettings::key, text_up_to(255))},
      {"max-message", "SIZE", "The largest message accepted. It may be larger than buffer.",
       stored_in(&ZmqSettings::max_message_bytes,
                 number<std::size_t>({dsp::Unit::bytes, 1024, 16 * kGiB}))},
  };
  const dsp::SettingList access = {
      {"server-key", "FILE",
       "The public certificate of what is connected to: of the sender at input, or for "
       "chirpctl, of the daemon. It needs secret-key.",
       stored_in(&ZmqSettings::server_key, path_or_off())},
  };
  return dsp::joined({under(dsp::Topic::source, dsp::Scope::source, socket),
                      under(dsp::Topic::access, dsp::Scope::source, access)});
}

void settle_socket(dsp::Values& values) {
  const Framing framing = values.get<SourceSettings>().framing;
  if (framing == Framing::dca1000 || framing == Framing::vita49)
    throw dsp::SettingError("framing", "is one of UDP. Set input to udp://HOST:PORT.");
}

std::string describe_socket(const dsp::Values& values) {
  const auto& address = values.get<SourceAddress>();
  return fmt::format("{} socket {} {}", values.get<ZmqSettings>().subscribe ? "SUB" : "PULL",
                     address.bind ? "listening on" : "connecting to",
                     dsp::printable(address.endpoint));
}

/// libzmq fixes a socket's subscription, and its limit on messages, when it binds or connects.
bool socket_must_reopen(const dsp::Values& opened, const dsp::Values& next) {
  const auto& before = opened.get<ZmqSettings>();
  const auto& after = next.get<ZmqSettings>();
  return (after.subscribe && before.key != after.key) ||
         after.max_message_bytes > before.max_message_bytes + kOversizeAllowance;
}

}  // namespace

SourceKind zmq_source_kind() {
  return {.forms = {"tcp://HOST:PORT", "ipc://PATH"},
          .what = "a ZeroMQ sender",
          .settings = zmq_settings(),
          .parse = [](std::string_view endpoint) { return parse_endpoint(endpoint, false); },
          .is_lossy = [](const dsp::Values& values) { return values.get<ZmqSettings>().subscribe; },
          .describe = describe_socket,
          .open = open_zmq_source,
          .settle = settle_socket,
          .must_reopen = socket_must_reopen};
}

}  // namespace chirpd::io
