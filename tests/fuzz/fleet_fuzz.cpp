// The messages that `chirpctl watch` reads from a fleet. Each is a subject, a Chirpd-Batch header
// and its data, parted by tabs, and ends with a semicolon and a line end.
#include <map>
#include <string>

#include "io/sinks/nats/answer.hpp"
#include "tests/fuzz/target.hpp"
#include "tools/chirpctl/client/fleet_order.hpp"

namespace chirpd::fuzz {
namespace {

std::string_view take_until(std::string_view& text, std::string_view end) {
  const std::string_view part = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), part.size() + end.size()));
  return part;
}

}  // namespace

bool try_input(std::string_view input) {
  chirpctl::FleetOrder order(require_readable);
  chirpctl::EventTable table;
  std::map<std::string, std::uint64_t> latest;
  for (std::uint64_t index = 1; !input.empty(); ++index) {
    std::string_view message = take_until(input, ";\n");
    const std::string subject(take_until(message, "\t"));
    const io::nats::Batch batch = io::nats::parse_batch(take_until(message, "\t"));
    // A daemon's own socket and journal reach the table with no order before it.
    if (const auto any = chirpctl::view_event(message)) require_readable(' ' + table.lines(*any));
    const auto event = order.take({index, subject, std::string(message), batch});
    if (!event) continue;
    require(event->json.find_first_of("\r\n") == std::string::npos, "an event is one line");
    const auto again = chirpctl::view_event(event->json);
    require(again && !again->json.text("node").empty() && !again->stream.empty(),
            "an event names its node and stream", event->json);
    std::uint64_t& seq = latest[event->node + '/' + event->view.stream + '/' + event->view.run];
    require(event->view.seq > seq, "a stream's events come once each, in order");
    seq = event->view.seq;
  }
  return !latest.empty();
}

}  // namespace chirpd::fuzz
