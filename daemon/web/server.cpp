#include "daemon/web/server.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "daemon/web/page_files.hpp"
#include "dsp/core/settings/text.hpp"
#include "dsp/detectors/kind.hpp"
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

/// Takes a time that depends on the offer's length alone.
bool is_same_key(std::string_view offer, std::string_view key) {
  if (key.empty()) return false;
  volatile std::size_t difference = offer.size() ^ key.size();
  for (std::size_t i = 0; i < offer.size(); ++i) {
    difference = difference | static_cast<unsigned char>(offer[i] ^ key[i % key.size()]);
  }
  return difference == 0;
}

/// Whether no one else's DNS can answer for this host.
bool names_this_machine(const std::string& host) {
  in_addr four{};
  in6_addr six{};
  if (::inet_pton(AF_INET, host.c_str(), &four) == 1) {
    return four.s_addr == INADDR_ANY || ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  if (::inet_pton(AF_INET6, host.c_str(), &six) == 1) return IN6_IS_ADDR_LOOPBACK(&six);
  return host == "localhost" || host.ends_with(".localhost");
}

std::string_view media_type(std::string_view name) {
  if (name.ends_with(".html")) return "text/html; charset=utf-8";
  if (name.ends_with(".css")) return "text/css; charset=utf-8";
  return name.ends_with(".js") ? "text/javascript; charset=utf-8" : "image/svg+xml";
}

/// `/detectors.js`, from which the page learns what each detector reports.
std::string detector_module() {
  nlohmann::ordered_json kinds;
  for (const dsp::DetectorKind& kind : dsp::detector_kinds()) {
    auto fields = nlohmann::ordered_json::array();
    for (const dsp::Field& field : kind.fields) {
      if (field.label.empty()) continue;
      fields.push_back(
          {{"key", field.key}, {"label", field.label}, {"unit", dsp::symbol_of(field.unit)}});
    }
    kinds[kind.name] = {{"noun", kind.noun}, {"span", kind.span_label}, {"fields", fields}};
  }
  return "export default " + kinds.dump() + ";\n";
}

Response page_file(std::string_view name) {
  if (name.empty()) name = "index.html";
  if (name == "detectors.js") return {.body = detector_module(), .type = media_type(name)};
  for (const PageFile& file : page_files()) {
    if (file.name == name) return {.body = std::string(file.text), .type = media_type(name)};
  }
  return text_response(Code::not_found, "There is no such page. Try /, /healthz or /metrics.");
}

}  // namespace

Server::Server(boost::asio::io_context& context, Options options, Hooks hooks, io::Warn warn)
    : options_(std::move(options)),
      hooks_(std::move(hooks)),
      warn_(std::move(warn)),
      listener_(open_listener(
          context, options_.address,
          [this](const Request& request, const Respond& respond) { handle(request, respond); },
          warn_)),
      downloads_(options_.snippets, listener_->poster()) {}

void Server::set_keys(std::vector<std::string> keys) {
  if (keys == options_.keys) return;
  options_.keys = std::move(keys);
  audience_.dismiss();
}

void Server::handle(const Request& request, const Respond& respond) {
  constexpr std::string_view kSnippets = "/snippets/";
  try {
    if (std::optional<Response> refused = refusal(request)) {
      respond(std::move(*refused));
    } else if (request.path.starts_with(kSnippets)) {
      downloads_.serve(std::string_view(request.path).substr(kSnippets.size()), respond);
    } else {
      respond(answer(request));
    }
  } catch (const std::exception& error) {
    warn_(fmt::format("{} failed: {}", dsp::quote(request.path), error.what()));
    respond(text_response(Code::internal_server_error, "The request failed. The log says why."));
  }
}

std::optional<Response> Server::refusal(const Request& request) const {
  if (!options_.keys.empty()) {
    const auto fits = [&](const std::string& key) { return is_same_key(*request.key, key); };
    if (request.key && std::ranges::count_if(options_.keys, fits) > 0) return std::nullopt;
    if (request.key) warn_("refused a request with a wrong key");
    return text_response(
        Code::unauthorized, "Give a key from http-keys, as a bearer token or as the password.",
        HeaderField{"WWW-Authenticate", "Basic realm=\"chirpd\", charset=\"UTF-8\""});
  }
  // Any web site can point a name of its own at loopback, and its scripts may then read from it.
  if (!listener_->on_loopback() || !request.host || names_this_machine(*request.host) ||
      dsp::lower(options_.address).starts_with(*request.host + ':')) {
    return std::nullopt;
  }
  warn_("refused a request for the host " + dsp::quote(*request.host));
  return text_response(Code::forbidden,
                       "The Host is not this machine. Ask for localhost, or set http-keys.");
}

Response Server::answer(const Request& request) {
  if (request.path == "/healthz") {
    const std::string lines = troubles(hooks_.status());
    return lines.empty() ? text_response(Code::ok, "ok")
                         : Response{Code::service_unavailable, lines};
  }
  if (request.path == "/metrics") {
    return {.body = metrics_text(hooks_.status()),
            .type = "text/plain; version=0.0.4; charset=utf-8"};
  }
  if (request.path == "/status") {
    return {.body = status_reply(hooks_.status()) + '\n', .type = "application/json"};
  }
  if (request.path == "/live") return join(request.query);
  return page_file(std::string_view(request.path).substr(1));
}

Response Server::join(std::string_view query) {
  constexpr std::string_view kStream = "stream=";
  if (!query.empty() && !query.starts_with(kStream)) {
    return text_response(Code::bad_request, "The only query is stream=NAME.");
  }
  auto viewer = audience_.join(std::string(query.substr(std::min(query.size(), kStream.size()))));
  if (!viewer) {
    return text_response(Code::service_unavailable,
                         fmt::format("All {} places for viewers are taken.", kMaxViewers),
                         HeaderField{"Retry-After", "5"});
  }
  if (!std::exchange(ticking_, true)) tick_soon();
  return {.type = "application/octet-stream",
          .field = HeaderField{"X-Accel-Buffering", "no"},
          .flow = std::move(viewer)};
}

void Server::tick_soon() {
  listener_->after(kViewerTick, [this] {
    ticking_ = audience_.tick();
    if (ticking_) tick_soon();
  });
}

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
