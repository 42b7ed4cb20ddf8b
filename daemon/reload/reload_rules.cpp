#include "daemon/reload/reload_rules.hpp"
#include "daemon/settings.hpp"
#include "io/sources/registry.hpp"

#include <fmt/core.h>

namespace chirpd::daemon {
namespace {

/// The first setting with this rule in which the two differ, or null.
const dsp::Setting* needing(dsp::Reload rule, const dsp::Values& a, const dsp::Values& b) {
  return first_difference(settings_table(), a, b,
                          [rule](const dsp::Setting& setting) { return setting.reload == rule; });
}

/// The back end and the keys count as they came out, not as they were written.
std::string_view fixed_difference(const RunPlan& a, const RunPlan& b) {
  const auto own_keys = [](const RunPlan& plan) {
    return plan.access.keys ? plan.access.keys->own() : io::KeyPair{};
  };
  const auto guarded = [](const RunPlan& plan) {
    return plan.access.keys && plan.access.keys->guards();
  };
  if (const dsp::Setting* fixed = needing(dsp::Reload::restart, a.values, b.values))
    return fixed->name;
  if (a.backend.kind != b.backend.kind) return "backend";
  if (own_keys(a) != own_keys(b)) return "secret-key";
  return guarded(a) != guarded(b) ? "allowed-keys" : "";
}

std::string_view port_of(std::string_view endpoint) {
  return endpoint.starts_with("ipc://") ? endpoint : endpoint.substr(endpoint.rfind(':'));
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
  const auto of_stream = [](const dsp::Setting& setting) {
    return setting.scope != dsp::Scope::process;
  };
  return a.name == b.name && a.samples() == b.samples() &&
         first_difference(settings_table(), a.values, b.values, of_stream) == nullptr;
}

bool can_become(const io::SourceOptions& opened, const io::SourceOptions& next) {
  if (needing(dsp::Reload::reopen, opened.values, next.values) != nullptr ||
      opened.server_key != next.server_key)
    return false;
  const auto must_reopen = io::source_kind(next.values).must_reopen;
  return must_reopen == nullptr || !must_reopen(opened.values, next.values);
}

bool contend(const io::SourceOptions& a, const io::SourceOptions& b) {
  const io::SourceAddress& one = a.address();
  const io::SourceAddress& other = b.address();
  const io::SourceKind& one_kind = io::source_kind(a.values);
  const io::SourceKind& other_kind = io::source_kind(b.values);
  const bool both_bind = (one.bind && other.bind) || (one_kind.binds && other_kind.binds);
  return one.endpoint == other.endpoint || (one_kind.exclusive && other_kind.exclusive) ||
         (both_bind && port_of(one.endpoint) == port_of(other.endpoint));
}

}  // namespace chirpd::daemon
