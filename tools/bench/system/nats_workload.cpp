#include <fmt/core.h>
#include <nats/nats.h>

#include <algorithm>
#include <list>
#include <thread>
#include <utility>

#include "io/sinks/nats/link.hpp"
#include "tools/bench/system/bursts.hpp"
#include "tools/bench/system/traffic.hpp"
#include "tools/bench/workloads.hpp"
#include "tools/chirpctl/client/json_object.hpp"
#include "tools/chirpctl/process/interrupt.hpp"
#include "tools/chirpctl/process/private_daemon.hpp"

namespace chirpd::bench {
namespace {

/// Tries again for as long as servers may take to start and to elect a leader.
void until_it_holds(const std::function<bool()>& done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  for (std::string why = "events are missing";;) {
    try {
      if (done()) return;
    } catch (const io::nats::Failure& failure) {
      why = failure.what();
    }
    if (chirpctl::interrupted()) throw std::runtime_error("interrupted");
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("NATS: " + why);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

/// Real servers on loopback, with the stream made.
struct NatsServers {
  NatsServers(const chirpctl::PrivateFolder& folder, int count) {
    std::vector<std::string> routes(count);
    std::string all;
    for (std::string& route : routes)
      all += fmt::format("nats://{},", route = chirpctl::free_loopback_address());
    for (int i = 0; i < count; ++i) {
      const std::string name = fmt::format("nats{}", i);
      const std::string address = chirpctl::free_loopback_address();
      std::string text =
          fmt::format("server_name: {}\nlisten: {}\njetstream {{store_dir: \"{}\"}}\n", name,
                      address, folder.file(name));
      if (count > 1)
        text += fmt::format("cluster {{name: bench, listen: {}, routes: [{}]}}\n", routes[i], all);
      processes.emplace_back(std::vector<std::string>{chirpctl::find_program("nats-server"), "-c",
                                                      folder.write(name + ".conf", text)},
                             chirpctl::ChildProcess::Streams{});
      settings.address = "nats://" + address;
    }
    until_it_holds([this] {
      link.emplace(settings, "chirpctl bench");
      link->make_stream();
      return link->state().has_value();
    });
  }

  std::list<chirpctl::ChildProcess> processes;
  io::BrokerSettings settings;
  std::optional<io::nats::Link> link;
};

/// The library's own pipelined publishing, with an id on each message and no care for order.
void publish_bare(const std::string& url, const std::vector<Exchange::Detection>& events,
                  int pass) {
  natsConnection* connection = nullptr;
  jsCtx* context = nullptr;
  jsPubOptions options;
  jsPubOptions_Init(&options);
  natsStatus status = natsConnection_ConnectTo(&connection, url.c_str());
  if (status == NATS_OK) status = natsConnection_JetStream(&context, connection, nullptr);
  for (std::size_t i = 0; status == NATS_OK && i < events.size(); ++i) {
    const std::string id = fmt::format("bare.{}.{}", pass, i);
    options.MsgId = id.c_str();
    status = js_PublishAsync(context, "chirpd.bare.s.detection", events[i].json.data(),
                             static_cast<int>(events[i].json.size()), &options);
  }
  options.MaxWait = 60'000;
  if (status == NATS_OK) status = js_PublishAsyncComplete(context, &options);
  jsCtx_Destroy(context);
  natsConnection_Destroy(connection);
  if (status != NATS_OK) throw std::runtime_error(natsStatus_GetText(status));
}

/// Each numbered event of a pass should have become one message.
struct StoredTally {
  int detections = 0;

  [[nodiscard]] Score score(std::int64_t surplus) const {
    const int extra = static_cast<int>(surplus);
    return {detections, detections + std::min(extra, 0), std::max(extra, 0)};
  }
};

std::int64_t seq_in(std::string_view json) {
  return chirpctl::JsonObject::parse(json).value().integer("seq");
}

/// Waits for a node's `end` of this number, and gives the messages stored above the index `before`.
std::int64_t stored_through(io::nats::Link& link, std::string_view node, std::int64_t seq,
                            std::uint64_t before) {
  std::optional<io::nats::Stored> end;
  until_it_holds([&] {
    end = link.last(fmt::format("chirpd.{}.s.end", node));
    return end && seq_in(end->data) >= seq;
  });
  return static_cast<std::int64_t>(end->index - before);
}

}  // namespace

void measure_nats(const Trial& trial) {
  constexpr std::int64_t kPlays = 16;
  const Bursts bursts({512, 8, 64}, trial.backend.kind);
  const StoredTally tally{static_cast<int>(kPlays * bursts.tones())};
  for (const int count : {1, 3}) {
    const chirpctl::PrivateFolder folder;
    NatsServers servers(folder, count);
    io::nats::Link& link = *servers.link;
    const auto last_index = [&] { return link.state().value().last_index; };
    std::optional<chirpctl::PrivateDaemon> daemon;
    int starts = 0;
    // The server has nothing under a new name, so it is sent all of the journal.
    const auto start_daemon = [&] {
      std::string name = fmt::format("n{}", ++starts);
      std::vector<std::string> flags = trial.backend_flags();
      flags.insert(flags.end(), {"--node=" + name, "--journal=" + folder.file("journal.db"),
                                 "--publish-nats=" + servers.settings.address});
      daemon.emplace(folder,
                     std::vector<chirpctl::PrivateDaemon::Stream>{{"s", Bursts::search(1, 5e6)}},
                     flags);
      return name;
    };
    Exchange latest;
    int bare_passes = 0;
    const auto time = [&](const char* what, bool backlog, const auto& ours) {
      const auto bare = [&] {
        const std::uint64_t before = last_index();
        publish_bare(servers.settings.address, latest.detections, ++bare_passes);
        return static_cast<std::int64_t>(last_index() - before) - tally.detections;
      };
      trial.time({fmt::format("{}, {} server{}", what, count, count == 1 ? "" : "s"),
                  {{"servers", count}, {"backlog", backlog ? 1 : 0}},
                  kEventRate,
                  static_cast<double>(tally.detections),
                  {{"chirpd", &tally, ours}, {"libnats alone", &tally, bare}}});
    };

    std::string node = start_daemon();
    std::optional<TrafficClient> client;
    const auto join = [&] {
      client.emplace(std::vector{folder.endpoint("s")}, std::vector{folder.endpoint("publish")},
                     [&] { daemon->check(); });
    };
    std::int64_t seq = 0;
    const auto play = [&] {
      const std::uint64_t before = last_index();
      latest = client->play({bursts.bytes(), std::size_t{1} << 20, kPlays});
      const std::int64_t earlier = std::exchange(seq, seq_in(latest.end));
      return stored_through(link, node, seq, before) - (seq - earlier);
    };
    join();
    play();
    client.reset();
    time("from a restart with a backlog", true, [&] {
      daemon.reset();
      ++seq;  // Stopping publishes another `end`.
      const std::uint64_t before = last_index();
      node = start_daemon();
      return stored_through(link, node, seq, before) - seq;
    });
    join();
    time("from samples, with a journal", false, play);
  }
}

}  // namespace chirpd::bench
