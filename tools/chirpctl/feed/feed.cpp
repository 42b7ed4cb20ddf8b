#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <tuple>

#include "daemon/control/control_socket.hpp"
#include "daemon/settings.hpp"
#include "io/sources/zmq/kind.hpp"
#include "io/zmq/endpoint.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/feed/delivery.hpp"
#include "tools/chirpctl/feed/sender.hpp"
#include "tools/chirpctl/output/console.hpp"
#include "tools/chirpctl/playback.hpp"
#include "tools/chirpctl/process/interrupt.hpp"

namespace chirpd::chirpctl {
namespace {

using dsp::Topic;
using dsp::Unit;
using Seconds = std::chrono::duration<double>;

constexpr std::size_t kMaxMessageBytes = std::size_t{1} << 20;
constexpr double kMessageS = 0.02;  ///< Of signal in a message, in real time.
constexpr std::chrono::seconds kCheckInterval(2);
constexpr double kPresumedTimeoutS = 2;

/// The detectors whose settings say when the samples were taken.
std::vector<std::string_view> radars() {
  std::vector<std::string_view> names;
  for (const dsp::DetectorKind& kind : dsp::detector_kinds()) {
    if (kind.cadence != nullptr) names.push_back(kind.name);
  }
  return names;
}

config::Command command() {
  return {
      "chirpctl feed",
      "FILE [--to ENDPOINT] [settings]",
      "Sends a recording to a daemon, with headers that give its format, rate, frequency and "
      "time, and then end. FILE is as for chirpctl scan. It asks the daemon at --control, and "
      "exits once "
      "that has searched every sample, or with 1 if it rejects any. With --to naming another "
      "endpoint than listen, it asks only if --control is given. A radar's recording is paced "
      "by its frame-period, so give feed the "
      "radar's settings too.\n\n"
      "  chirpctl feed lora.wav --to tcp://127.0.0.1:5555",
      with_reading_options(
          {{"to", "ENDPOINT",
            "Where the daemon listens. Default: listen, from --config or its "
            "own default."},
           {"stream", "NAME", "Take the endpoint and the settings from this stream of --config."},
           {"fast", "", "Send as fast as the daemon takes it, not in real time."},
           {"timeout", "TIME", "How long to wait for a daemon to connect to. Default: 10s."}}),
      {Topic::file, Topic::samples},
      {"detector", "control", "secret-key", "server-key"},
      1,
      radars()};
}

std::string destination(const config::CommandLine& line,
                        const std::vector<config::StreamSettings>& streams) {
  const auto parse = [](std::string_view text) { return io::parse_endpoint(text, /*bind=*/true); };
  if (const auto to = config::parsed_option(line, "to", io::kEndpointHelp, parse)) return *to;
  const auto& source = streams.front().get<io::SourceAddress>();
  for (const config::StreamSettings& stream : streams) {
    if (stream.get<io::SourceAddress>().endpoint != source.endpoint) {
      throw config::Error("the streams have several endpoints. Pick one with --stream or --to.");
    }
  }
  if (!source.bind || streams.front().get<io::ZmqSettings>().subscribe) {
    throw config::Error(fmt::format("stream {} cannot be fed: it needs listen and socket = pull.",
                                    streams.front().name));
  }
  return source.endpoint;
}

/// Empty if there is no daemon to ask. One that was only presumed need not answer.
std::optional<Delivery> watch_delivery(const config::CommandLine& line,
                                       const config::Settings& settings,
                                       const std::string& endpoint, double timeout_s,
                                       const Credentials& credentials, const Sender& sender) {
  const bool named = line.sets("control");
  const auto is_fed = [&](const config::StreamSettings& stream) {
    return stream.get<io::SourceAddress>().endpoint == endpoint;
  };
  if (!named && std::ranges::none_of(settings.streams, is_fed)) return std::nullopt;
  const std::string& control = settings.get<daemon::ControlSettings>().endpoint;
  try {
    if (!named) std::ignore = Control{control, kPresumedTimeoutS, credentials}.ask("status");
  } catch (const NoAnswer&) {
    return std::nullopt;
  }
  return Delivery({control, timeout_s, credentials}, sender);
}

/// Of the next message, in real time. None holds a radar's frame back until the next has begun.
std::size_t paced_samples(const Playback& playback, const std::optional<dsp::Cadence>& cadence) {
  if (!cadence) return static_cast<std::size_t>(kMessageS * playback.input().sample_rate_hz);
  const double frames =
      std::clamp<double>(kMessageS / cadence->frame_period_s, 1, kMaxMessageBytes);
  const std::int64_t samples = static_cast<std::int64_t>(frames) * cadence->frame_samples();
  return static_cast<std::size_t>(samples - playback.samples() % samples);
}

void sleep_until(std::chrono::steady_clock::time_point start, Seconds offset) {
  while (!interrupted()) {
    const Seconds left = offset - (std::chrono::steady_clock::now() - start);
    if (left.count() <= 0) return;
    std::this_thread::sleep_for(std::min(left, Seconds(0.1)));
  }
}

}  // namespace

int run_feed(std::span<const std::string> args) {
  const config::CommandLine line = read_command_line(command(), args);
  const config::Settings settings = daemon::load_settings(line);
  const auto streams = pick_streams(settings, line);
  const Credentials credentials = read_credentials(line, settings);
  const std::string endpoint = destination(line, streams);
  const double timeout_s =
      config::number_option(line, "timeout", {Unit::seconds, 1e-3, 1e6}).value_or(10);
  const bool fast = line.has("fast");

  const auto cadence = streams.front().samples().cadence;
  Reading reading(line);
  reading.threads = dsp::choose_backend({.kind = dsp::BackendKind::cpu}).threads;
  Playback playback(line.operands[0], streams.front(), reading);
  playback.check_serves(streams);
  const dsp::Input& input = playback.input();
  note(playback.describe());
  const std::size_t most =
      std::min(kMaxMessageBytes, streams.front().get<io::ZmqSettings>().max_message_bytes);
  const auto message_bytes = [&] {
    return fast ? most
                : std::min(most,
                           std::min(most, paced_samples(playback, cadence)) * input.sample_bytes());
  };

  catch_interrupts();
  Sender sender(endpoint, timeout_s, credentials);
  const std::optional<Delivery> delivery =
      watch_delivery(line, settings, endpoint, timeout_s, credentials, sender);
  const auto start = std::chrono::steady_clock::now();
  auto check_due = start + kCheckInterval;
  bool whole = true;
  while (const auto block = playback.next(message_bytes())) {
    // As from a radio, a message leaves when its last sample has been taken.
    if (!fast) sleep_until(start, Seconds(playback.taken_s()));
    // One spectrum may be longer than a message, and then goes on in those that follow.
    const std::size_t size = block->bytes.size();
    for (std::size_t at = 0; at < size || (at == 0 && block->header.time); at += most) {
      sender.send(at == 0 ? block->header : io::Header{},
                  block->bytes.subspan(at, std::min(most, size - at)));
    }
    show_progress(playback.progress(), playback.signal_s());
    if (delivery && !interrupted() && std::chrono::steady_clock::now() > check_due) {
      delivery->check();
      check_due = std::chrono::steady_clock::now() + kCheckInterval;
    }
    whole = !interrupted();
    if (!whole) break;
  }
  sender.finish();
  if (delivery && !interrupted()) delivery->confirm();
  note(fmt::format("{}sent {} of signal to {}{}", whole ? "" : "interrupted: ",
                   dsp::format_quantity(playback.signal_s(), Unit::seconds, 4), endpoint,
                   delivery ? "" : ". Whether it was accepted is not known; --control would tell"));
  // An interrupt is how a live pipe ends, but it leaves a file half sent.
  return whole || !playback.progress() ? 0 : 1;
}

}  // namespace chirpd::chirpctl
