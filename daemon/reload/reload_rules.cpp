#include "daemon/reload/reload_rules.hpp"

#include <fmt/core.h>

#include <tuple>

#include "io/sources/zmq/zmq_source.hpp"

namespace chirpd::daemon {
namespace {

std::string_view fixed_difference(const RunPlan& a, const RunPlan& b) {
  const auto own_keys = [](const RunPlan& plan) {
    return plan.access.keys ? plan.access.keys->own() : io::KeyPair{};
  };
  const auto guarded = [](const RunPlan& plan) {
    return plan.access.keys && plan.access.keys->guards();
  };
  if (a.publish != b.publish) return "publish";
  if (a.publish_pmt != b.publish_pmt) return "publish-pmt";
  if (a.control != b.control) return "control";
  if (a.service.http != b.service.http) return "http";
  if (a.service.journal != b.service.journal) return "journal";
  if (a.service.snippets != b.service.snippets) return "snippets";
  if (a.backend.kind != b.backend.kind) return "backend";
  if (own_keys(a) != own_keys(b)) return "secret-key";
  return guarded(a) != guarded(b) ? "allowed-keys" : "";
}

std::string_view port_of(std::string_view endpoint) {
  return endpoint.starts_with("tcp://") ? endpoint.substr(endpoint.rfind(':')) : endpoint;
}

}  // namespace

void check_reloadable(const RunPlan& running, const RunPlan& next) {
  const std::string_view name = fixed_difference(running, next);
  if (name.empty()) return;
  throw next.origins.locate(
      name,
      fmt::format("{} differs from the running daemon's, and only a restart changes it.", name));
}

bool same_settings(const config::StreamSettings& a, const config::StreamSettings& b) {
  const auto fields = [](const config::StreamSettings& s) {
    return std::tie(s.name, s.source, s.swap_iq, s.remove_dc, s.threshold, s.reporting, s.ignore,
                    s.detector, s.device, s.spectrum_interval_s, s.spectrum_points);
  };
  return fields(a) == fields(b);
}

bool can_become(const io::SourceOptions& opened, const io::SourceOptions& next) {
  // libzmq fixes a socket's limit on messages when it binds or connects.
  return opened.endpoint == next.endpoint && opened.bind == next.bind &&
         opened.subscribe == next.subscribe && opened.server_key == next.server_key &&
         (!next.subscribe || opened.key == next.key) &&
         next.max_message_bytes <= opened.max_message_bytes + io::kOversizeAllowance;
}

bool contend(const io::SourceOptions& a, const io::SourceOptions& b) {
  if (a.endpoint == b.endpoint || (a.radio && b.radio)) return true;
  return a.bind && b.bind && port_of(a.endpoint) == port_of(b.endpoint);
}

}  // namespace chirpd::daemon
