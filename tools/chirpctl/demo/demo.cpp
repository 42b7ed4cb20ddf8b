#include <fmt/core.h>

#include <thread>

#include "config/settings.hpp"
#include "daemon/settings.hpp"
#include "daemon/web/server.hpp"
#include "dsp/core/settings/quantity.hpp"
#include "tools/chirpctl/client/client.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/demo/demo_loop.hpp"
#include "tools/chirpctl/demo/demo_scenes.hpp"
#include "tools/chirpctl/feed/sender.hpp"
#include "tools/chirpctl/output/columns.hpp"
#include "tools/chirpctl/output/console.hpp"
#include "tools/chirpctl/process/interrupt.hpp"
#include "tools/chirpctl/process/private_daemon.hpp"

namespace chirpd::chirpctl {
namespace {

using namespace std::chrono_literals;
using dsp::format_quantity;
using dsp::Unit;
using DemoStreams = std::vector<PrivateDaemon::Stream>;

constexpr double kTimeoutS = 120;

config::Command command() {
  return {
      "chirpctl demo",
      "[--serve] [settings]",
      "Starts a real chirpd on private endpoints, sends it five chirps, a busy band, a dispersed "
      "pulse and a "
      "radar's moving target "
      "in noise over ZeroMQ, subscribes to its events, and shows what was found beside what was "
      "sent. It exits with 1 if a signal is missed. chirpd is looked for beside chirpctl, then "
      "on PATH.",
      {{"serve", "",
        "Play a longer scene in real time until Ctrl-C, and print the address of its live page. "
        "That is a free port on loopback, unless http is set."}},
      {dsp::Topic::backend},
      {"http", "http-keys", "insecure"}};
}

/// A daemon of our own, and the three ways in which any client talks to one.
class Session {
 public:
  Session(const DemoStreams& streams, const config::CommandLine& line)
      : daemon_(folder_, streams, flags_of(line)),
        subscriber_(zmq::socket_type::sub, folder_.endpoint("publish")) {
    // A subscriber misses what is published before it has joined.
    collect_until("health");
  }

  [[nodiscard]] std::string backend() const {
    return backend_text(Control{folder_.endpoint("control"), kTimeoutS}.ask("status"));
  }

  std::vector<Found> search(const std::string& stream, const synth::Scene& scene) {
    Sender sender(folder_.endpoint(stream), kTimeoutS);
    synth::SceneRenderer renderer(scene);
    while (renderer.samples() < scene.samples && !interrupted()) {
      const io::Header header{.sample = renderer.samples()};
      sender.send(header, renderer.next(1 << 15));
    }
    sender.finish();
    return collect_until("end");
  }

  /// Until an interrupt.
  void play(const std::vector<LoopedScene>& scenes) {
    std::vector<std::string> endpoints;
    endpoints.reserve(scenes.size());
    for (const LoopedScene& loop : scenes) endpoints.push_back(folder_.endpoint(loop.stream));
    try {
      play_loops(scenes, endpoints, [this] {
        while (subscriber_.next(0ms)) continue;
        daemon_.check();
        return !interrupted();
      });
    } catch (const std::runtime_error&) {
      if (interrupted()) return;
      std::this_thread::sleep_for(1s);  // If it is dying, its log says more than a sender can.
      daemon_.check();
      throw;
    }
  }

 private:
  [[nodiscard]] std::vector<std::string> flags_of(const config::CommandLine& line) const {
    std::vector<std::string> flags;
    if (line.has("serve")) {
      flags = {"--snippets=" + folder_.file("snippets"), "--snippet-limit=256MiB"};
    }
    flags.reserve(flags.size() + line.settings.size());
    for (const config::Assignment& setting : line.settings) {
      flags.push_back(fmt::format("--{}={}", setting.name, setting.value));
    }
    return flags;
  }

  std::vector<Found> collect_until(std::string_view type) {
    const auto deadline = std::chrono::steady_clock::now() + kTimeoutS * 1s;
    std::vector<Found> found;
    while (std::chrono::steady_clock::now() < deadline) {
      if (interrupted()) throw std::runtime_error("interrupted");
      const auto event = view_event(subscriber_.next(50ms).value_or(""));
      if (!event) {
        daemon_.check();
      } else if (event->type == type) {
        return found;
      } else if (event->type == "detection") {
        const JsonObject& e = event->json;
        found.push_back({e.integer("sample"), e.integer("samples"), e.number("offset_hz"),
                         e.number("chirp_rate_hz_s"), e.number("snr_db"), e.number("dm"),
                         e.integer("frame"), e.number("range_m"), e.number("velocity_m_s"),
                         e.number("bandwidth_hz")});
      }
    }
    throw std::runtime_error(fmt::format("chirpd gave no {} event in {} s.", type, kTimeoutS));
  }

  PrivateFolder folder_;
  PrivateDaemon daemon_;
  Connection subscriber_;
};

void print(const DemoScene& demo, const Comparison& result) {
  print_result(fmt::format("\n{}\n\n{}Found {} of {} {}, and {} else.\n", demo.title,
                           columns(result.rows), result.sent - result.missed, result.sent,
                           demo.signals,
                           result.extra == 0 ? "nothing" : std::to_string(result.extra)));
}

/// `http` is the setting as it was loaded.
int serve_demo(config::CommandLine line, std::string http) {
  if (http.empty()) {
    http = free_loopback_address();
    std::erase_if(line.settings, [](const auto& setting) { return setting.name == "http"; });
    line.settings.push_back({"http", http});
  }
  if (http.starts_with("*:")) http.replace(0, 1, "127.0.0.1");
  const std::vector<LoopedScene> scenes = looped_scenes();
  DemoStreams streams;
  streams.reserve(scenes.size());
  for (const LoopedScene& loop : scenes) streams.push_back({loop.stream, loop.search});
  Session session(streams, line);
  note(fmt::format(
      "playing sweeps, a pulsar, a radar and a busy band on back end {}; Ctrl-C stops it",
      session.backend()));
  print_result(fmt::format("http://{}/\n", http));
  flush_results();
  session.play(scenes);
  return 0;
}

}  // namespace

int run_demo(std::span<const std::string> args) {
  const config::CommandLine line = read_command_line(command(), args);
  const config::Settings settings = daemon::load_settings(line);  // Before a daemon starts.
  catch_interrupts();
  if (line.has("serve")) return serve_demo(line, settings.get<daemon::web::HttpSettings>().address);

  const std::vector<DemoScene> scenes = demo_scenes();
  DemoStreams streams;
  streams.reserve(scenes.size());
  for (const DemoScene& demo : scenes) {
    streams.push_back({demo.stream, {demo.scene.input, {}, {}, {}, demo.search}});
  }
  std::vector<Comparison> results;
  {
    Session session(streams, line);
    note(fmt::format("started chirpd with a stream for each detector, on back end {}",
                     session.backend()));
    for (const DemoScene& demo : scenes) {
      note(fmt::format("sending {} samples at {} over ZeroMQ", demo.scene.samples,
                       format_quantity(demo.scene.input.sample_rate_hz, Unit::sample_rate)));
      results.push_back(demo.compare(demo.scene, session.search(demo.stream, demo.scene)));
    }
  }
  std::size_t missed = 0;
  for (std::size_t i = 0; i < scenes.size(); ++i) {
    print(scenes[i], results[i]);
    missed += results[i].missed;
  }
  return missed == 0 ? 0 : 1;
}

}  // namespace chirpd::chirpctl
