#include "tools/chirpctl/client/fleet_order.hpp"

#include <fmt/core.h>

#include "dsp/core/settings/text.hpp"
#include "io/sinks/node.hpp"

namespace chirpd::chirpctl {
namespace {

/// As a daemon writes it: one object on one line, named as its subject is.
bool is_daemons_event(const EventView& event, std::string_view text,
                      std::span<const std::string_view> levels) {
  return levels.size() == 4 && io::is_level_name(levels[1]) && event.stream == levels[2] &&
         io::is_level_name(event.stream) && event.json.integer("seq") > 0 &&
         text.starts_with('{') &&
         std::ranges::none_of(text, [](unsigned char c) { return c < ' '; });
}

}  // namespace

std::optional<FleetEvent> FleetOrder::take(io::nats::Stored stored) {
  start_at(stored.index);
  const std::optional<EventView> event = view_event(stored.data);
  const auto levels = dsp::split(stored.subject, '.');
  if (!event || !is_daemons_event(*event, stored.data, levels)) return std::nullopt;
  const std::string node(levels[1]);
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
    warn_(fmt::format("events {} to {} of stream {}/{} are not on the server", seq + 1,
                      event->seq - 1, node, event->stream));
  }
  seq = event->seq;
  // A journal may hold events from before daemons had names.
  if (event->json.text("node").empty())
    stored.data.insert(stored.data.rfind('}'), fmt::format(R"(,"node":"{}")", node));
  return FleetEvent{node, *event, std::move(stored.data)};
}

}  // namespace chirpd::chirpctl
