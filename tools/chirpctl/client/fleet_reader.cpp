#include "tools/chirpctl/client/fleet_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "dsp/core/settings/text.hpp"
#include "tools/chirpctl/output/console.hpp"

namespace chirpd::chirpctl {
namespace {

constexpr std::chrono::milliseconds kFleetStep(100);

}  // namespace

FleetReader::FleetReader(io::BrokerSettings settings, const std::string& node,
                         const std::string& stream, std::optional<io::Timestamp> since)
    : settings_(std::move(settings)),
      subject_(fmt::format("chirpd.{}.{}.*", node, stream)),
      next_time_(since.value_or(io::wall_clock_now())) {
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
  if (at_end) first_index_ = next_index_ = end;
  if (!state) return;
  // The stream has been made anew, or a new leader has yet to catch up.
  if (next_index_ > end) next_index_ = 0;
  link_->start_reading(subject_, next_index_, next_time_);
  reading_ = true;
}

std::optional<FleetReader::Event> FleetReader::next() {
  try {
    if (!reading_) {
      std::this_thread::sleep_for(2 * kFleetStep);
      start();
      if (std::exchange(failing_, false)) note("the server answers again");
    }
    std::optional<io::nats::Stored> stored = reading_ ? link_->read(kFleetStep) : std::nullopt;
    return stored ? accept(std::move(*stored)) : std::nullopt;
  } catch (const io::nats::Failure& failure) {
    if (!std::exchange(failing_, true)) warn(fmt::format("{}; trying again", failure.what()));
    link_.reset();
    reading_ = false;
    return std::nullopt;
  }
}

std::optional<FleetReader::Event> FleetReader::accept(io::nats::Stored stored) {
  next_index_ = stored.index + 1;
  first_index_ = std::min(first_index_, stored.index);
  next_time_ = io::advance(stored.time, 1, 1e9).value_or(stored.time);
  const std::optional<EventView> event = view_event(stored.data);
  if (!event) return std::nullopt;
  const std::string node(dsp::split(stored.subject, '.').at(1));
  const io::nats::Batch& batch = stored.batch;
  const auto [place, is_new] =
      places_.try_emplace(fmt::format("{}/{}/{}", node, event->stream, event->run));
  std::uint64_t& seq = place->second;
  if (is_new) {  // It starts with its batch, unless the reader joined in the middle of that.
    const bool whole = batch.first_seq != 0 && batch.floor + 1 >= first_index_;
    seq = (whole ? batch.first_seq : event->seq) - 1;
  }
  // Behind a hole in its own batch, it is a stray that its daemon will erase and send again.
  const bool stray = event->seq > seq + 1 && batch.first_seq != 0 && event->seq != batch.first_seq;
  if (stray || event->seq <= seq) return std::nullopt;
  if (event->seq > seq + 1) {
    warn(fmt::format("events {} to {} of stream {}/{} are not on the server", seq + 1,
                     event->seq - 1, node, event->stream));
  }
  seq = event->seq;
  // A journal may hold events from before daemons had names.
  if (!event->json.has("node"))
    stored.data.insert(stored.data.find('{') + 1,
                       fmt::format(R"("node":{},)", JsonObject::quote(node)));
  return Event{node, *event, std::move(stored.data)};
}

}  // namespace chirpd::chirpctl
