#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "dsp/core/settings/setting.hpp"
#include "io/system/warn.hpp"

namespace boost::asio {
class io_context;
}

namespace chirpd::daemon::web {

class Audience;

struct HttpSettings {
  std::string address{};  ///< `HOST:PORT`, or empty for none.
};

[[nodiscard]] dsp::SettingList http_settings();

struct Options {
  std::string address;              ///< `HOST:PORT`.
  std::vector<std::string> keys{};  ///< If there are any, a request must give one of them.
  std::string snippets{};           ///< The folder that snippets are served from; empty for none.
};

/// What the server asks of the daemon, on the loop's thread.
struct Hooks {
  std::function<std::string()> status;   ///< The reply to the `status` command.
  std::function<std::string()> metrics;  ///< In Prometheus's text format.
  /// What is wrong, a line for each thing; empty while all is well.
  std::function<std::vector<std::string>()> troubles;
  /// Called when a stream gains its first viewer, and when it loses its last.
  std::function<void(const std::string& stream, bool watched)> on_watch;
};

/// Serves `/healthz`, `/metrics` and the live page on the loop, and never makes that wait. All of
/// it is for the loop's thread.
class Server {
 public:
  /// Binds. It must be destroyed before `context`. Throws io::EndpointError.
  Server(boost::asio::io_context& context, Options options, Hooks hooks, io::Warn warn);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  [[nodiscard]] Audience& audience();

  /// For requests from now on. If they differ from the last, viewers must connect again.
  void set_keys(std::vector<std::string> keys);

 private:
  class Parts;
  std::shared_ptr<Parts> parts_;
};

}  // namespace chirpd::daemon::web
