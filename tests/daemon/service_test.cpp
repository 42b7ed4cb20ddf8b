// A daemon in the test's own process, so that the sanitizers see its threads through reloads.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>
#include <future>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>

#include "daemon/daemon.hpp"
#include "daemon/placement.hpp"
#include "daemon/stream/stream.hpp"
#include "io/journal/journal_writer.hpp"
#include "io/system/descriptor.hpp"
#include "tests/daemon/fake_detector.hpp"
#include "tests/daemon/recorded_events.hpp"
#include "tests/io/sockets.hpp"

namespace chirpd::daemon {
namespace {

class Service : public testing::Test {
 protected:
  [[nodiscard]] config::Settings settings() const {
    std::vector<std::string> flags{"--config", sockets_.path("conf")};
    for (const std::string name : {"listen", "publish", "control"}) {
      flags.insert(flags.end(), {"--" + name, sockets_.endpoint(name)});
    }
    return settings_from(flags);
  }

  void configure(const std::string& text) const { std::ofstream(sockets_.path("conf")) << text; }

  void start(const FakeDetector::OnPush& on_push = {}) {
    daemon_.emplace(plan_run(settings()),
                    Providers{[on_push](const dsp::Backend&) { return fake_detectors(on_push); },
                              [this] { return settings(); }},
                    log_);
    outcome_ = std::async(std::launch::async, [this] { return daemon_->run(); });
  }

  std::string ask(const std::string& command) {
    zmq::socket_t control = sockets_.connect(zmq::socket_type::req, "control");
    io::send_frames(control, R"({"command": ")" + command + R"("})");
    zmq::message_t reply;
    return control.recv(reply) ? reply.to_string() : "";
  }

  void TearDown() override {
    if (daemon_) daemon_->stop();
  }

  io::Sockets sockets_;
  io::Descriptor null_{open("/dev/null", O_WRONLY | O_CLOEXEC), "open"};
  Log log_{null_.get()};
  std::optional<Daemon> daemon_;
  std::future<Daemon::Outcome> outcome_;
};

TEST_F(Service, RandomReloadsUnderTrafficLoseNoSampleOrEventAndMisplaceNoSnippet) {
  constexpr std::size_t kMessages = 400;
  constexpr std::size_t kSamples = 999;
  const std::string base = "journal = events.db\nsnippets = clips\n";
  configure(base + "[stream.kept]");
  start();
  auto sending = std::async(std::launch::async, [this] {
    zmq::socket_t sender = sockets_.connect(zmq::socket_type::push, "listen");
    for (std::size_t i = 0; i < kMessages; ++i) {
      io::send_frames(sender, signals_at(kSamples, {500}));
      std::this_thread::sleep_for(std::chrono::microseconds(500));
    }
    return sender;
  });
  std::mt19937 random(1);
  for (int reloads = 0;
       reloads < 10 || sending.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
       ++reloads) {
    configure(base + "buffer = " + std::to_string(30'001 + random() % 3 * 7777) +
              "\n[stream.kept]\nfft-size = " + std::to_string(64 + random() % 2) + "\n[stream.s" +
              std::to_string(random() % 3) + "]");
    ASSERT_TRUE(ask("reload").starts_with(R"({"ok":true)"));
  }
  // A reload can leave a run that is shorter than a frame.
  EXPECT_TRUE(io::eventually([&] {
    const auto kept = nlohmann::json::parse(ask("status"))["streams"]["kept"];
    return kept["samples_received"] == kMessages * kSamples && kept["buffer_fill"] == 0 &&
           kept["samples_dropped"] == 0;
  }));
  daemon_->stop();
  const Daemon::Outcome outcome = outcome_.get();
  EXPECT_FALSE(outcome.failed);

  const std::string journal = sockets_.path("events.db");
  const io::Replay replay =
      io::replay_journal(journal, "kept", 0, io::read_last_seqs(journal)["kept"], 10'000);
  EXPECT_TRUE(replay.missing.empty());
  std::size_t found = 0;
  std::size_t snippets = 0;
  for (const std::string& event : replay.events) {
    if (!event.starts_with(R"({"type":"detection")")) continue;
    const std::string track = R"("track":)" + std::to_string(found + 1) + ',';
    const std::string sample = R"("sample":)" + std::to_string(kSamples * found++ + 500) + ',';
    ASSERT_TRUE(event.find(track) != std::string::npos && event.find(sample) != std::string::npos)
        << event;
    // A fake detector holds its findings while samples keep coming, which may outlast the history.
    const std::size_t name = event.find("kept_");
    if (name == std::string::npos) continue;
    ++snippets;
    const std::string stem = event.substr(name, event.find('.', name) - name);
    const std::string data = test::read_file(sockets_.path("clips/" + stem + ".sigmf-data"));
    ASSERT_EQ(data.size(), 4 * 33) << event;
    ASSERT_EQ(data.find('\1'), 4 * 16) << event;
  }
  EXPECT_EQ(found, kMessages);
  EXPECT_GT(snippets, 0);
}

TEST_F(Service, TheWatchdogStarvesWhileADetectorHangsAndIsFedAgainAfterwards) {
  const io::Descriptor systemd(socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0), "socket");
  sockaddr_un address{AF_UNIX, {}};
  sockets_.path("notify").copy(address.sun_path, sizeof(address.sun_path) - 1);
  ASSERT_EQ(bind(systemd.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)), 0);
  const auto heard_within = [&](int ms) {
    pollfd wait{systemd.get(), POLLIN, 0};
    std::array<char, 64> text{};
    return poll(&wait, 1, ms) == 1 && read(systemd.get(), text.data(), text.size()) > 0;
  };
  setenv("NOTIFY_SOCKET", address.sun_path, 1);
  setenv("WATCHDOG_USEC", "20000", 1);
  configure("");
  std::promise<void> entered;
  std::promise<void> released;
  start([&](const dsp::Search& /*search*/, std::size_t /*bytes*/) {
    entered.set_value();
    released.get_future().wait();
  });

  zmq::socket_t sender = sockets_.connect(zmq::socket_type::push, "listen");
  io::send_frames(sender, signals_at(10, {}));
  entered.get_future().wait();
  int meals = 0;
  while (meals < 1000 && heard_within(100)) ++meals;
  for (meals = 0; meals < 3 && heard_within(200);) ++meals;
  EXPECT_LE(meals, 2) << "one may have been under way, and the next counts the step's beginning";
  released.set_value();
  EXPECT_TRUE(heard_within(io::kPatienceMs) && heard_within(io::kPatienceMs));
  daemon_->stop();
  while (heard_within(100)) ++meals;
  outcome_.wait();
  unsetenv("NOTIFY_SOCKET");
  unsetenv("WATCHDOG_USEC");
}

TEST(JoiningStream, StartsAtTheNextWholeSampleWithItsTimeAndCountsFromThere) {
  io::Ring ring(1 << 12, dsp::BackendKind::cpu);
  const std::vector<std::byte> bytes = signals_at(100, {20, 60});
  ASSERT_TRUE(ring.write(io::Start{{}, {io::kCi16, 1000, 0, 1}, {5, io::Timestamp{100, 0}}}));
  ASSERT_TRUE(ring.write(io::Gap{io::Gap::Cause::overload, 5, 995}));
  ASSERT_EQ(ring.write(std::span(bytes).first(81)), 81);
  RecordedEvents events;
  Stream stream(prepared(settings_from({}).streams[0], fake_detectors()), ring, events, [](auto) {},
                {});
  ASSERT_EQ(ring.write(std::span(bytes).subspan(81, 200)), 200);
  stream.retire();
  ASSERT_EQ(ring.write(std::span(bytes).subspan(281)), 119);
  std::promise<void> done;
  stream.start([&](const auto& /*failure*/) { done.set_value(); });
  done.get_future().wait();
  EXPECT_EQ(events.story(), (io::Story{"first at 1021", "track 1 at 1060", "end after 50"}));
  EXPECT_EQ(events.only<io::DetectionEvent>().at(0).time, (io::Timestamp{101, 55'000'000}));
  const io::Counters counters = stream.counters({.samples_received = 1066, .samples_dropped = 995});
  EXPECT_EQ(counters.samples_received, 50);
  EXPECT_EQ(counters.samples_dropped, 0);
}

TEST(ParkedReader, IsOvertakenOnlyWhereItAloneIsInTheWayAndKeepsItsMarks) {
  io::Ring ring(400, dsp::BackendKind::cpu);
  io::Ring::Reader slow(ring);
  io::Ring::Reader fast(ring);
  const auto read = [](io::Ring::Reader& reader) {
    return std::get<std::span<const std::byte>>(reader.next(400)).size();
  };
  ASSERT_TRUE(ring.write(signals_at(50, {})) && ring.write(io::End{}) &&
              ring.write(signals_at(50, {})));
  slow.park(true);
  ring.overtake_parked(100);
  EXPECT_EQ(ring.room().bytes, 0) << "both are behind";
  while (!std::holds_alternative<io::Ring::Reader::Dry>(fast.next(400))) {
  }
  ring.overtake_parked(100);
  EXPECT_EQ(ring.write(signals_at(25, {})), 100);
  slow.park(false);
  EXPECT_TRUE(read(slow) == 200 && slow.overtaken());
  EXPECT_TRUE(std::holds_alternative<io::Mark>(slow.next(400)));
  EXPECT_TRUE(read(slow) == 200 && slow.overtaken());
  EXPECT_TRUE(read(slow) == 100 && !slow.overtaken());
}

TEST(Placement, EachStreamGoesWhereThereIsLeastWorkAndUnplannedOnesTakeTurns) {
  const std::vector<dsp::Backend> gpus{{dsp::BackendKind::cuda, 0, 1, "", ""},
                                       {dsp::BackendKind::cuda, 2, 1, "", ""},
                                       {dsp::BackendKind::cuda, 3, 1, "", ""}};
  const auto spread = [&](Placement placement, const std::vector<double>& works) {
    std::vector<int> devices;
    for (const double work : works)
      placement.add(devices.emplace_back(placement.least_loaded(gpus).device), work);
    return devices;
  };
  EXPECT_EQ(spread({}, {0, 0, 0, 0}), (std::vector{0, 2, 3, 0}));
  Placement pinned;
  pinned.add(0, 10);
  EXPECT_EQ(spread(pinned, {4, 7, 4, 4, 9, 1}), (std::vector{2, 3, 2, 3, 2, 0}));
}

TEST(SeqFile, GivesBackWhatItWasGivenAndKeepsADamagedFileWhole) {
  const test::ScratchFolder folder;
  const io::SeqByStream seqs{{"a", 1}, {std::string(64, 'z'), 1ULL << 62}};
  io::SeqFile(folder.path("j")).raise(seqs);
  const std::string text = test::read_file(folder.path("j-seq"));
  EXPECT_EQ(io::SeqFile(folder.path("j")).seqs(), seqs);
  folder.write("j", "");
  std::mt19937 random(1);
  for (int i = 0; i < 100; ++i) {
    std::string damaged = text;
    damaged[random() % 300] = static_cast<char>(random());
    if (i % 10 == 0) damaged.resize(random() % 300 | 1);
    folder.write("j-seq", damaged);
    const io::SeqFile file(folder.path("j"));
    EXPECT_LE(file.seqs().size(), 3);
    if (file.damaged_name().empty()) {
      ASSERT_EQ(test::read_file(folder.path("j-seq")), damaged);
    } else {
      ASSERT_EQ(test::read_file(file.damaged_name()), damaged);
      std::filesystem::remove(file.damaged_name());
    }
  }
}

}  // namespace
}  // namespace chirpd::daemon
