#include <fmt/core.h>
#include <nats/nats.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <list>
#include <thread>

#include "io/sinks/nats/link.hpp"
#include "io/system/descriptor.hpp"
#include "tools/bench/system/bursts.hpp"
#include "tools/bench/system/traffic.hpp"
#include "tools/bench/workloads.hpp"
#include "tools/chirpctl/process/interrupt.hpp"
#include "tools/chirpctl/process/private_daemon.hpp"

namespace chirpd::bench {
namespace {

std::string free_loopback_address() {
  const io::Descriptor probe(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  auto* const any = reinterpret_cast<sockaddr*>(&address);
  if (::bind(probe.get(), any, size) != 0 || ::getsockname(probe.get(), any, &size) != 0)
    throw std::runtime_error("no port is free");
  return fmt::format("127.0.0.1:{}", ntohs(address.sin_port));
}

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
      all += fmt::format("nats://{},", route = free_loopback_address());
    for (int i = 0; i < count; ++i) {
      const std::string name = fmt::format("nats{}", i);
      const std::string address = free_loopback_address();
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

/// Every event should have become one message.
struct StoredTally {
  int sent = 0;

  [[nodiscard]] Score score(std::uint64_t stored) const {
    const int count = static_cast<int>(stored);
    return {sent, std::min(count, sent), std::max(count - sent, 0)};
  }
};

}  // namespace

void measure_nats(const Trial& trial) {
  constexpr std::int64_t kPlays = 12;
  const Bursts bursts({512, 8, 64}, trial.backend.kind);
  const StoredTally tally{static_cast<int>(kPlays * bursts.tones())};
  for (const auto& [count, journal] : {std::pair{1, false}, {1, true}, {3, true}}) {
    const chirpctl::PrivateFolder folder;
    NatsServers servers(folder, count);
    const std::string& url = servers.settings.address;
    std::vector<std::string> flags = trial.backend_flags();
    flags.insert(flags.end(), {"--node=bench", "--publish-nats=" + url});
    if (journal) flags.push_back("--journal=" + folder.file("journal.db"));
    chirpctl::PrivateDaemon daemon(folder, {{"s", Bursts::search(1, 5.12e6)}}, flags);
    TrafficClient client({folder.endpoint("s")}, {folder.endpoint("publish")},
                         [&] { daemon.check(); });
    io::nats::Link& link = *servers.link;
    const auto last_of = [&](const char* type) {
      const auto last = link.last(fmt::format("chirpd.bench.s.{}", type));
      return last ? last->index : 0;
    };
    Exchange latest;
    const auto ours = [&] {
      const std::uint64_t before = link.state().value().last_index;
      latest = client.play({bursts.bytes(), std::size_t{1} << 20, kPlays});
      until_it_holds([&] { return last_of("end") > before; });
      return last_of("detection") - std::max(before, last_of("start"));
    };
    const auto bare = [&, pass = std::make_shared<int>()] {
      const std::uint64_t before = link.state().value().last_index;
      publish_bare(url, latest.detections, ++*pass);
      return link.state().value().last_index - before;
    };
    trial.time({fmt::format("samples to stored events, {} server{}, {} a journal", count,
                            count == 1 ? "" : "s", journal ? "with" : "without"),
                {{"servers", count}, {"journal", journal ? 1 : 0}},
                kEventRate,
                static_cast<double>(tally.sent),
                {{"chirpd", &tally, ours}, {"libnats, with no search", &tally, bare}}});
  }
}

}  // namespace chirpd::bench
