#include "daemon/reload/reloader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "daemon/free_memory.hpp"

namespace chirpd::daemon {
namespace {

std::string summarise(const Changes& changes) {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view what, const std::vector<std::string>& names) {
    if (!names.empty()) parts.push_back(fmt::format("{} {}", what, fmt::join(names, ", ")));
  };
  add("added", changes.added);
  add("removed", changes.removed);
  add("changed", changes.changed);
  return parts.empty() ? "no stream has changed" : fmt::to_string(fmt::join(parts, "; "));
}

/// An error's advice stands on lines of its own.
std::string on_one_line(std::string text) {
  for (std::size_t at = 0; (at = text.find('\n', at)) != std::string::npos;) {
    text.replace(at, std::min(text.find_first_not_of("\n ", at), text.size()) - at, 1, ' ');
  }
  return text;
}

}  // namespace

Reloader::Reloader(RunPlan running, std::function<config::Settings()> read_settings,
                   StreamSet& streams, Stores& stores, Log& log)
    : running_(std::move(running)),
      read_settings_(std::move(read_settings)),
      streams_(streams),
      stores_(stores),
      log_(log) {}

Reloader::Result Reloader::reload() {
  Result result;
  RunPlan plan;
  try {
    if (!read_settings_) throw std::runtime_error("this daemon has no settings to read again");
    plan = plan_run(read_settings_(), running_);
    result.changes = streams_.apply(plan);
    adopt(std::move(plan));
    left_out_.reset();
    log_.write("reloaded: " + summarise(result.changes));
  } catch (const PartialReload& error) {
    result.error = error.what();
    adopt(std::move(plan));
    left_out_ = "the reload failed: " + on_one_line(error.what());
    log_.write(Log::Level::error, *left_out_);
  } catch (const std::exception& error) {
    result.error = error.what();
    log_.write(Log::Level::error, "the reload changed nothing: " + on_one_line(error.what()));
  }
  release_free_memory();
  result.left_out = left_out_;
  result.http_keys = running_.access.http_keys;
  return result;
}

void Reloader::adopt(RunPlan plan) {
  // The sockets hold the first keyring.
  if (running_.access.keys) running_.access.keys->allow_only(plan.access.keys->allowed());
  plan.access.keys = running_.access.keys;
  log_.set_level(plan.get<LogSettings>().level);
  for (const std::string& warning : plan.access.warnings) {
    if (std::ranges::count(running_.access.warnings, warning) == 0)
      log_.write(Log::Level::warning, warning);
  }
  stores_.set_limits(plan);
  running_ = std::move(plan);
}

}  // namespace chirpd::daemon
