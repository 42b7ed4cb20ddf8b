#include <fmt/core.h>

#include "dsp/core/settings/text.hpp"
#include "io/keys/certificate.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/output/console.hpp"

namespace chirpd::chirpctl {

int run_keygen(std::span<const std::string> args) {
  const config::CommandLine line = read_command_line(
      {.name = "chirpctl keygen",
       .usage = "NAME",
       .about = "Makes a pair of CURVE keys, as ZeroMQ certificates: NAME.key to hand out, and "
                "NAME.key_secret, which only you can read. NAME may have a folder in front. It "
                "prints the public key, and never overwrites a file.\n\n"
                "  chirpctl keygen ~/.curve/laptop",
       .operands = 1},
      args);
  std::string stem = line.operands[0];
  if (stem.ends_with(".key") || stem.ends_with(".key_secret")) stem.resize(stem.rfind('.'));
  // A folder of allowed keys passes over hidden files.
  if (const std::string name = stem.substr(stem.rfind('/') + 1);
      name.empty() || name.starts_with('.') || name == "-") {
    throw config::Error(
        fmt::format("{} is no name for a key. Give one such as laptop, or keys/laptop.",
                    dsp::quote(line.operands[0])));
  }
  const io::KeyPair keys = io::generate_keys();
  try {
    io::write_certificates(stem, keys);
  } catch (const io::CertificateError& problem) {
    throw config::Error(fmt::format("{}.", problem.what()));
  }
  note(fmt::format("wrote {0}.key, to hand out, and {0}.key_secret, to keep", stem));
  return reply(keys.public_key + '\n');
}

}  // namespace chirpd::chirpctl
