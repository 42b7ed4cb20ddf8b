#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <list>
#include <map>

#include "daemon/run_plan.hpp"
#include "tools/bench/system/bursts.hpp"
#include "tools/bench/system/traffic.hpp"
#include "tools/bench/whole_search.hpp"
#include "tools/bench/workloads.hpp"
#include "tools/chirpctl/client/json_object.hpp"
#include "tools/chirpctl/process/private_daemon.hpp"

namespace chirpd::bench {
namespace {

using namespace chirpctl;

constexpr Unit kDelay{"p99_s", "ms", 1e-3};
constexpr std::size_t kSmallMessage = std::size_t{32} << 10;
constexpr std::size_t kLargeMessage = std::size_t{1} << 20;
constexpr auto kCi16Bytes = static_cast<double>(synth::Ci16Recording::kFormat.bytes());
constexpr const char* kBareName = "a bare libzmq loop";

std::vector<std::string> numbered(const PrivateFolder& folder, std::string_view name, int count) {
  std::vector<std::string> endpoints(count);
  for (int i = 0; i < count; ++i) endpoints[i] = folder.endpoint(fmt::format("{}{}", name, i));
  return endpoints;
}

/// A daemon whose streams have a source each, with their senders and a subscriber.
struct DaemonRig {
  DaemonRig(const Trial& trial, const dsp::Search& search, int streams, bool journal = false)
      : daemon(folder, copies(search, streams), flags(trial, journal)),
        client(numbered(folder, "s", streams), {folder.endpoint("publish")},
               [this] { daemon.check(); }) {}

  static std::vector<PrivateDaemon::Stream> copies(const dsp::Search& search, int count) {
    std::vector<PrivateDaemon::Stream> streams(count);
    for (int i = 0; i < count; ++i) streams[i] = {fmt::format("s{}", i), search};
    return streams;
  }

  [[nodiscard]] std::vector<std::string> flags(const Trial& trial, bool journal) const {
    std::vector<std::string> words = trial.backend_flags();
    if (journal) words.push_back("--journal=" + folder.file("journal.db"));
    return words;
  }

  PrivateFolder folder;
  PrivateDaemon daemon;
  TrafficClient client;
};

/// The same with bare loops, whose rings are as large as the daemon's.
struct BareRig {
  BareRig(const Trial& trial, const dsp::Search& search, int streams,
          const BareLoop::Answer& answer = {}) {
    const std::size_t ring_bytes =
        daemon::default_buffer_bytes(dsp::plan_search(search, trial.backend).batch_bytes,
                                     search.input.sample_rate_hz * kCi16Bytes, trial.backend.kind);
    const auto sources = numbered(folder, "s", streams);
    const auto publishers = numbered(folder, "p", streams);
    for (int i = 0; i < streams; ++i) {
      loops.emplace_back(sources[i], publishers[i], ring_bytes, answer);
    }
    client = std::make_unique<TrafficClient>(sources, publishers, [] {});
  }

  PrivateFolder folder;
  std::list<BareLoop> loops;
  std::unique_ptr<TrafficClient> client;
};

Bursts::Found found_in(const Exchange& exchange, std::int64_t plays) {
  Bursts::Found found{plays};
  for (const Exchange::Detection& event : exchange.detections) {
    const auto object = JsonObject::parse(event.json);
    found.samples.push_back(object ? object->integer("sample") : 0);
  }
  return found;
}

/// Lets time_in_turns() score an exchange after its clock has stopped.
struct Referee {
  const Bursts& bursts;
  std::int64_t plays;  ///< By all senders together; 0 where nothing is searched.

  [[nodiscard]] Score score(const Exchange& exchange) const {
    return bursts.score(found_in(exchange, plays));
  }
};

Contender flat_out(const char* name, TrafficClient& client, const Playlist& playlist,
                   Referee referee) {
  return {name, std::make_shared<Referee>(referee),
          [&client, playlist] { return client.play(playlist); }};
}

/// Which message completes each burst's detections, found by searching after every message.
class Deadlines {
 public:
  Deadlines(const Bursts& bursts, const dsp::Search& search, const dsp::Backend& backend)
      : bursts_(bursts),
        messages_(static_cast<std::int64_t>(bursts.bytes().size() / kSmallMessage)) {
    const auto detector = dsp::make_detector(search, backend);
    dsp::Findings findings;
    detector->push(bursts.bytes(), findings);  // The daemon's is past its warm-up too.
    detector->finish(findings);
    detector->seek(0);
    for (std::int64_t message = 0; message < messages_; ++message) {
      findings.clear();
      detector->push(bursts.bytes().subspan(message * kSmallMessage, kSmallMessage), findings);
      detector->drain(findings);
      for (const dsp::Detection& found : detections_in(findings)) {
        message_of_burst_.emplace(bursts.burst_at(found.sample), message);
        sample_of_message_.emplace(message, found.sample);
      }
    }
  }

  [[nodiscard]] std::int64_t sample_completed_by(std::int64_t message) const {
    const auto found = sample_of_message_.find(message % messages_);
    if (found == sample_of_message_.end()) return BareLoop::kNoAnswer;
    return message / messages_ * bursts_.samples() + found->second;
  }

  /// A paced run's 99th percentile, with more in its notes.
  [[nodiscard]] Result time(const char* name, TrafficClient& client, double sample_rate_hz,
                            double seconds) const {
    const auto plays = static_cast<std::int64_t>(
        std::ceil(seconds * sample_rate_hz / static_cast<double>(bursts_.samples())));
    const Exchange exchange =
        client.play({bursts_.bytes(), kSmallMessage, plays, sample_rate_hz * kCi16Bytes});
    const Bursts::Found found = found_in(exchange, plays);
    std::vector<double> delays_s;
    for (std::size_t i = 0; i < found.samples.size(); ++i) {
      const std::int64_t play =
          found.samples[i] / bursts_.samples() - found.samples[0] / bursts_.samples();
      const auto due =
          message_of_burst_.find(bursts_.burst_at(found.samples[i] % bursts_.samples()));
      if (due == message_of_burst_.end() || play < 0 || play >= plays) continue;
      const Exchange::Time sent = exchange.sent.at(play * messages_ + due->second);
      delays_s.push_back(
          std::chrono::duration<double>(exchange.detections[i].received - sent).count());
    }
    return {name,
            quantile(delays_s, 0.99),
            bursts_.score(found),
            {{"median_s", quantile(delays_s, 0.5)}, {"worst_s", quantile(delays_s, 1)}}};
  }

 private:
  const Bursts& bursts_;
  std::int64_t messages_;  ///< In a play.
  std::map<std::int64_t, std::int64_t> message_of_burst_;
  std::map<std::int64_t, std::int64_t> sample_of_message_;
};

}  // namespace

void measure_ingest(const Trial& trial) {
  const Bursts bursts({trial.on_gpu() ? 4096 : 512, 256}, dsp::BackendKind::cpu);
  const std::int64_t plays = trial.on_gpu() ? 12 : 1;
  const dsp::Search search = Bursts::search(1, 1e9);
  for (const int streams : {1, 4}) {
    DaemonRig ours(trial, search, streams);
    const BareRig bare(trial, search, streams);
    for (const std::size_t message_bytes : {kLargeMessage, kSmallMessage}) {
      const Playlist playlist{bursts.bytes(), message_bytes, plays};
      trial.time({fmt::format("{} stream{}, messages of {} KiB", streams, streams == 1 ? "" : "s",
                              message_bytes >> 10U),
                  {{"streams", streams}, {"message_bytes", message_bytes}},
                  kByteRate,
                  static_cast<double>(streams * plays * std::ssize(bursts.bytes())),
                  {flat_out("chirpd", ours.client, playlist, {bursts, streams * plays}),
                   flat_out(kBareName, *bare.client, playlist, {bursts, 0})}});
    }
  }
}

void measure_latency(const Trial& trial) {
  constexpr int kRates = 256;
  constexpr double kSeconds = 1.5;
  const Bursts bursts({trial.on_gpu() ? 4096 : 128, 16}, trial.backend.kind);

  const WholeSearch alone(Bursts::search(kRates, 1e9), trial.backend);
  const auto pass = [&] {
    static_cast<void>(alone(bursts.bytes()));
    return Bursts::Found{0};
  };
  const Benchmark full{
      "", {}, kSamples, static_cast<double>(bursts.samples()), {Contender("", &bursts, pass)}};
  const double sample_rate_hz = std::round(time_in_turns(full, 3).front().per_s / 10);

  const dsp::Search search = Bursts::search(kRates, sample_rate_hz);
  const Deadlines deadlines(bursts, search, trial.backend);
  const auto time = [&](const char* name, TrafficClient& client) {
    static_cast<void>(client.play({bursts.bytes(), kSmallMessage}));
    return deadlines.time(name, client, sample_rate_hz, kSeconds);
  };
  DaemonRig rig(trial, search, 1);
  const Result ours = time("chirpd", rig.client);
  const BareRig bare(trial, search, 1,
                     [&](std::int64_t message) { return deadlines.sample_completed_by(message); });
  trial.show({fmt::format("the 99th percentile, with {} rates at {:.3g} MS/s", kRates,
                          sample_rate_hz / 1e6),
              {{"rates", kRates}, {"sample_rate", std::llround(sample_rate_hz)}},
              kDelay,
              0,
              {}},
             {ours, time(kBareName, *bare.client)});
}

void measure_events(const Trial& trial) {
  constexpr double kUsualPerS = 10'000;
  constexpr std::int64_t kPlays = 8;
  const Bursts bursts({512, 8, 64}, trial.backend.kind);
  const double sample_rate_hz =
      kUsualPerS * static_cast<double>(bursts.samples()) / static_cast<double>(bursts.tones());
  const dsp::Search search = Bursts::search(1, sample_rate_hz);
  const Deadlines deadlines(bursts, search, trial.backend);
  for (const bool journal : {false, true}) {
    DaemonRig rig(trial, search, 1, journal);
    const Benchmark benchmark{
        fmt::format("the most, {} a journal; the delay is at 10,000 a second",
                    journal ? "with" : "without"),
        {{"journal", journal ? 1 : 0}},
        kEventRate,
        static_cast<double>(kPlays * bursts.tones()),
        {flat_out("chirpd", rig.client, {bursts.bytes(), kLargeMessage, kPlays},
                  {bursts, kPlays})}};
    Result most = time_in_turns(benchmark, trial.options.passes).front();
    const Result paced = deadlines.time("chirpd", rig.client, sample_rate_hz, 0.8);
    most.notes = paced.notes;
    most.notes.emplace_back(kDelay.key, paced.per_s);
    if (!paced.score.perfect()) most.score = paced.score;
    trial.show(benchmark, {most});
  }
}

}  // namespace chirpd::bench
