#include "io/sinks/node.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>

#include "dsp/core/settings/quantity.hpp"
#include "dsp/core/settings/text.hpp"

namespace chirpd::io {
namespace {

constexpr std::size_t kMaxNodeName = 64;

bool is_foreign_to_names(char c) {
  return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '_' &&
         c != '-';
}

}  // namespace

bool is_level_name(std::string_view name) {
  return !name.empty() && name.size() <= kMaxNodeName &&
         std::ranges::none_of(name, is_foreign_to_names);
}

dsp::Codec<std::string> node_codec() {
  return {fmt::format("up to {} letters, digits, _ and -", kMaxNodeName),
          [](std::string_view text) {
            text = dsp::trim(text);
            if (!is_level_name(text)) throw dsp::BadValue("is no name");
            return std::string(text);
          },
          std::identity{}};
}

dsp::Setting node_setting() {
  return {"node", "NAME",
          "This daemon's name, in its events and in the subjects of NATS and MQTT. Daemons that "
          "share a server each need their own.",
          stored_in(&NodeSettings::name, node_codec()), "the host's name"};
}

std::string node_name(const dsp::Values& values) {
  std::string name = values.get<NodeSettings>().name;
  if (utsname host{}; name.empty() && ::uname(&host) == 0) name = host.nodename;
  std::ranges::replace_if(name, is_foreign_to_names, '-');
  return name.empty() ? "chirpd" : name;
}

}  // namespace chirpd::io
