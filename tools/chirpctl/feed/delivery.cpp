#include "tools/chirpctl/feed/delivery.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "tools/chirpctl/output/console.hpp"
#include "tools/chirpctl/process/interrupt.hpp"

namespace chirpd::chirpctl {
namespace {

constexpr std::chrono::milliseconds kAskInterval(20);

std::int64_t lost(const JsonObject& counters) {
  return counters.integer("samples_dropped") + counters.integer("samples_unsearched");
}

void refuse_error(const std::string& stream, const JsonObject& counters) {
  if (!counters.has("error")) return;
  throw std::runtime_error(
      fmt::format("stream {} refuses the samples: {}", stream, counters.text("error")));
}

}  // namespace

Delivery::Delivery(Control control, const Sender& sender)
    : control_(std::move(control)), sender_(sender) {
  for (const auto& [stream, counters] : control_.ask("status").members("streams")) {
    lost_before_[stream] = lost(counters);
  }
}

std::vector<Delivery::Reader> Delivery::readers() const {
  std::vector<Reader> found;
  for (const auto& [stream, counters] : control_.ask("status").members("streams")) {
    for (const auto& [name, receipt] : counters.members("senders")) {
      if (name != sender_.name()) continue;
      if (const std::int64_t rejected = receipt.integer("rejected"); rejected > 0) {
        throw std::runtime_error(fmt::format("the daemon has rejected {} of {} messages: {}.",
                                             rejected, sender_.messages(), receipt.text("reason")));
      }
      found.push_back({stream, counters, receipt});
    }
  }
  return found;
}

void Delivery::check() const {
  for (const Reader& reader : readers()) {
    // An error may be an earlier sender's, until the stream has read all that came.
    if (reader.counters.number("buffer_fill") == 0) refuse_error(reader.stream, reader.counters);
  }
}

void Delivery::confirm() const {
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::duration<double>(control_.timeout_s);
  std::map<std::string, std::int64_t> ends;  // Each stream's samples, up to the sender's last.
  const auto is_done = [&](const Reader& reader) {
    if (reader.receipt.integer("taken") < sender_.messages()) return false;
    const JsonObject& counters = reader.counters;
    const std::int64_t received = counters.integer("samples_received");
    const std::int64_t end = ends.try_emplace(reader.stream, received).first->second;
    const std::int64_t read = counters.integer("samples_processed") + lost(counters);
    return read > end || (read == end && counters.text("state") != "running");
  };
  for (;; std::this_thread::sleep_for(kAskInterval)) {
    const std::vector<Reader> streams = readers();
    if (streams.empty() && std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error(fmt::format(
          "the daemon at {} has not heard from this sender. Is it the one that was fed?",
          control_.endpoint));
    }
    if (interrupted()) return;
    if (streams.empty() || std::ranges::count_if(streams, is_done) < std::ssize(streams)) continue;
    for (const auto& [stream, counters, receipt] : streams) {
      refuse_error(stream, counters);
      const auto before = lost_before_.find(stream);
      const std::int64_t count =
          lost(counters) - (before == lost_before_.end() ? 0 : before->second);
      if (count > 0) {
        warn(
            fmt::format("stream {} has not searched {} samples. Its log says why.", stream, count));
      }
    }
    return;
  }
}

}  // namespace chirpd::chirpctl
