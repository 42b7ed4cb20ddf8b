#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/web/audience.hpp"
#include "daemon/web/downloads.hpp"
#include "daemon/web/listener.hpp"
#include "dsp/core/settings/setting.hpp"

namespace chirpd::daemon::web {

struct HttpSettings {
  std::string address{};  ///< `HOST:PORT`, or empty for none.
};

[[nodiscard]] dsp::SettingList http_settings();

struct Options {
  std::string address;              ///< `HOST:PORT`.
  std::vector<std::string> keys{};  ///< If there are any, a request must give one of them.
  std::string snippets{};           ///< The folder that snippets are served from; empty for none.
};

/// Serves `/healthz`, `/metrics` and the live page on the loop, and never makes that wait. All of
/// it is for the loop's thread.
class Server {
 public:
  /// Binds. It must be destroyed before `context`. Throws io::EndpointError.
  Server(boost::asio::io_context& context, Options options, Hooks hooks, io::Warn warn);

  [[nodiscard]] Audience& audience() { return audience_; }

  /// For requests from now on. If they differ from the last, viewers must connect again.
  void set_keys(std::vector<std::string> keys);

 private:
  void handle(const Request& request, const Respond& respond);
  [[nodiscard]] std::optional<Response> refusal(const Request& request) const;
  [[nodiscard]] Response answer(const Request& request);
  [[nodiscard]] Response join(std::string_view query);
  void tick_soon();

  Options options_;
  Hooks hooks_;
  io::Warn warn_;
  Audience audience_{hooks_};
  std::shared_ptr<Listener> listener_;
  Downloads downloads_;
  bool ticking_ = false;
};

}  // namespace chirpd::daemon::web
