#include "tools/chirpctl/client/fleet_reader.hpp"

#include <fmt/core.h>

#include <thread>
#include <utility>

#include "tools/chirpctl/output/console.hpp"

namespace chirpd::chirpctl {
namespace {

constexpr std::chrono::milliseconds kFleetStep(100);

}  // namespace

FleetReader::FleetReader(io::BrokerSettings settings, const std::string& node,
                         const std::string& stream, std::optional<io::Timestamp> since)
    : settings_(std::move(settings)),
      subject_(fmt::format("chirpd.{}.{}.*", node, stream)),
      next_time_(since.value_or(io::wall_clock_now())),
      order_(warn) {
  try {
    start(!since);
  } catch (const io::nats::Failure& failure) {
    throw std::runtime_error(fmt::format("{}: {}.", settings_.address, failure.what()));
  }
  note(fmt::format("watching {} on {}{}", subject_, settings_.address,
                   reading_ ? "" : ", where no daemon has been yet"));
}

void FleetReader::start(bool at_end) {
  if (!link_) {
    link_.emplace(settings_, "chirpctl watch", peers_);
    link_->learn_peers(peers_);
  }
  const std::optional<io::nats::StreamState> state = link_->state();
  const std::uint64_t end = state ? state->last_index + 1 : 1;
  if (at_end) order_.start_at(next_index_ = end);
  if (!state) return;
  // The stream has been made anew, or a new leader has yet to catch up.
  if (next_index_ > end) next_index_ = 0;
  link_->start_reading(subject_, next_index_, next_time_);
  reading_ = true;
}

std::optional<FleetEvent> FleetReader::next() {
  try {
    if (!reading_) {
      std::this_thread::sleep_for(2 * kFleetStep);
      start();
      if (std::exchange(failing_, false)) note("the server answers again");
    }
    std::optional<io::nats::Stored> stored = reading_ ? link_->read(kFleetStep) : std::nullopt;
    if (!stored) return std::nullopt;
    next_index_ = stored->index + 1;
    next_time_ = io::advance(stored->time, 1, 1e9).value_or(stored->time);
    return order_.take(std::move(*stored));
  } catch (const io::nats::Failure& failure) {
    if (!std::exchange(failing_, true)) warn(fmt::format("{}; trying again", failure.what()));
    link_.reset();
    reading_ = false;
    return std::nullopt;
  }
}

}  // namespace chirpd::chirpctl
