#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <string>

#include "io/system/descriptor.hpp"
#include "tests/scratch_folder.hpp"

namespace chirpd::conformance {

/// Places of the test's own, at which nobody answers.
class Places {
 public:
  Places() {
    // A port that is bound and not listened on stays ours, and refuses every connection.
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* const any = reinterpret_cast<sockaddr*>(&address);
    if (::bind(port_.get(), any, size) != 0 || ::getsockname(port_.get(), any, &size) != 0)
      throw std::runtime_error("no port is free");
    host_port_ = "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  }

  /// A form such as `ipc://PATH`, with its capitals filled in.
  [[nodiscard]] std::string fill(std::string_view form) const {
    std::string text(form);
    for (const auto& [name, value] : {std::pair<std::string, std::string>{"HOST:PORT", host_port_},
                                      {"PATH", folder_.path("place")},
                                      {"ARGS", "driver=none-such"}}) {
      if (text.ends_with(name)) text.replace(text.size() - name.size(), name.size(), value);
    }
    return text;
  }

 private:
  test::ScratchFolder folder_;
  io::Descriptor port_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket"};
  std::string host_port_;
};

}  // namespace chirpd::conformance
