#include "daemon/web/settings.hpp"

#include "dsp/core/settings/text.hpp"
#include "io/zmq/endpoint.hpp"

namespace chirpd::daemon::web {
namespace {

std::string parse_http_address(std::string_view text) {
  text = dsp::trim(text);
  const std::string word = dsp::lower(text);
  if (word == "off" || word == "none") return "";
  if (word.starts_with("http://")) text.remove_prefix(7);
  if (text.ends_with('/')) text.remove_suffix(1);
  return io::parse_tcp_address(text, true);
}

}  // namespace

dsp::SettingList http_settings() {
  const dsp::Codec<std::string> address{
      "HOST:PORT, such as 127.0.0.1:8080, or off", parse_http_address,
      [](const std::string& set) { return set.empty() ? "off" : set; }};
  return under(dsp::Topic::service, dsp::Scope::process,
               {
                   {.name = "http",
                    .value_name = "HOST:PORT",
                    .help = "Where to serve the live page, /healthz and /metrics.",
                    .value = stored_in(&HttpSettings::address, address),
                    .reload = dsp::Reload::restart},
               });
}

}  // namespace chirpd::daemon::web
