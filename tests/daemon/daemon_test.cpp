#include "daemon/daemon.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <future>
#include <nlohmann/json.hpp>
#include <random>

#include "daemon/control/control_commands.hpp"
#include "io/system/descriptor.hpp"
#include "tests/daemon/fake_detector.hpp"
#include "tests/io/sockets.hpp"

namespace chirpd::daemon {
namespace {

using io::eventually;
using io::send_frames;
using Json = nlohmann::json;
using zmq::socket_type;
using namespace std::chrono_literals;

const std::string kEnd = R"({"end": true})";

bool contains(const std::string& text, const std::string& words) {
  return text.find(words) != std::string::npos;
}

/// A user's ends of a daemon's sockets.
class Client : public testing::Test {
 protected:
  [[nodiscard]] std::vector<std::string> with_endpoints(std::vector<std::string> flags) const {
    for (const std::string name : {"listen", "publish", "control"}) {
      flags.push_back(std::string("--").append(name).append("=").append(sockets_.endpoint(name)));
    }
    return flags;
  }

  /// Every event up to the next of this type; `health` only if that is the type.
  std::vector<Json> until(const std::string& type) {
    const auto deadline = std::chrono::steady_clock::now() + 1ms * io::kPatienceMs;
    std::vector<Json> events;
    while (events.empty() || events.back()["type"] != type) {
      zmq::message_t topic;
      zmq::message_t body;
      if (std::chrono::steady_clock::now() > deadline || !subscriber_.recv(topic) ||
          !subscriber_.recv(body)) {
        throw std::runtime_error("no event of type " + type);
      }
      Json event = Json::parse(body.to_string());
      EXPECT_EQ(topic.to_string(), event.value("type", "") + "/" + event.value("stream", "") + "/");
      if (event["type"] != "health" || type == "health") events.push_back(std::move(event));
    }
    return events;
  }

  Json ask(const std::string& request) {
    zmq::socket_t control = sockets_.connect(socket_type::req, "control");
    send_frames(control, request);
    zmq::message_t reply;
    return control.recv(reply) ? Json::parse(reply.to_string()) : Json();
  }

  Json status(const std::string& stream = "main") {
    return ask(R"({"command": "status"})")["streams"][stream];
  }

  io::Sockets sockets_;
  zmq::socket_t subscriber_ = sockets_.connect(socket_type::sub, "publish");
  zmq::socket_t sender_ = sockets_.connect(socket_type::push, "listen");
};

/// A daemon within the test's process, with fake detectors.
class Running : public Client {
 protected:
  void start(std::vector<std::string> flags, const FakeDetector::OnPush& on_push = {},
             StopTimes stop_times = {}) {
    daemon_.emplace(plan_run(settings_from(with_endpoints(std::move(flags)))),
                    Providers{[on_push](const dsp::Backend&) { return fake_detectors(on_push); }},
                    log_, stop_times);
    outcome_ = std::async(std::launch::async, [this] { return daemon_->run(); });
    until("health");
  }

  /// Holds every detector in push() until release().
  FakeDetector::OnPush blocking() {
    return [this](const dsp::Search& /*search*/, std::size_t /*bytes*/) { released_.wait(false); };
  }
  void release() {
    released_ = true;
    released_.notify_all();
  }

  void TearDown() override {
    release();
    if (daemon_) daemon_->stop();
  }

  std::atomic<bool> released_ = false;
  io::Descriptor null_{open("/dev/null", O_WRONLY | O_CLOEXEC), "open"};
  Log log_{null_.get()};
  std::optional<Daemon> daemon_;
  std::future<Daemon::Outcome> outcome_;
};

TEST_F(Running, EventsAreNumberedAndStampedAndHealthRepeatsTheLastNumber) {
  start({});
  EXPECT_EQ(status()["state"], "waiting");
  send_frames(sender_, R"({"sample": 10, "time": "2026-01-01T00:00:00Z"})", signals_at(50, {20}));
  EXPECT_EQ(until("detection").back()["time"], "2026-01-01T00:00:00.020000000Z");
  send_frames(sender_, R"({"sample": 100, "end": true})", signals_at(50, {}));
  const Json end = until("end").back();
  const Json health = until("health").back();
  EXPECT_EQ(end["seq"], 4);
  EXPECT_EQ(health["seq"], 4);
  EXPECT_EQ(health["run"], end["run"]);
  EXPECT_TRUE(io::parse_timestamp(end["wall_time"].get<std::string>()));
  for (const Json& counters : {health, status()}) {
    EXPECT_EQ(counters["samples_received"], 100);
    EXPECT_EQ(counters["samples_processed"], 100);
    EXPECT_EQ(counters["samples_missing"], 40);
    EXPECT_EQ(counters["detections"], 1);
  }
  EXPECT_EQ(status()["state"], "ended");
}

TEST_F(Running, StreamsThatShareASourceEachSeeEverySample) {
  const test::ScratchFolder folder;
  start(
      {"--config", folder.write("c", "[stream.a]\n[stream.b]\nfft-size = 64\n"), "--buffer=4KiB"});
  send_frames(sender_, kEnd, signals_at(10'000, {9999}));
  std::map<std::string, int> found;
  for (int ends = 0; ends < 2; ++ends) {
    for (const Json& event : until("end")) {
      if (event["type"] == "detection") found[event["stream"]] = event["sample"];
    }
  }
  EXPECT_EQ(found, (std::map<std::string, int>{{"a", 9999}, {"b", 9999}}));
}

TEST_F(Running, UnderOverloadEverySampleIsProcessedOrInAGapAndControlStillAnswers) {
  start({"--when-full=drop", "--buffer=4KiB"}, blocking());
  for (int i = 0; i < 100; ++i) send_frames(sender_, signals_at(128, {}));
  ASSERT_TRUE(eventually([this] { return status()["samples_received"] == 12'800; }));
  EXPECT_EQ(status()["samples_dropped"], 12'800 - 1024);
  EXPECT_GT(status()["latency_s"], 0);
  release();
  const Json gap = until("gap").back();
  EXPECT_EQ(gap["cause"], "overload");
  EXPECT_EQ(gap["sample"], 1024);
  EXPECT_EQ(gap["samples"], 12'800 - 1024);
  send_frames(sender_, kEnd, signals_at(128, {5}));
  EXPECT_EQ(until("detection").back()["sample"], 12'805);
  EXPECT_EQ(until("end").back()["samples"], 12'928);
  EXPECT_EQ(status()["samples_processed"], 1024 + 128);
}

TEST_F(Running, ARefusedRateShowsInStatusUntilAnotherIsSent) {
  start({});
  send_frames(sender_, R"({"sample_rate": 2e6})", signals_at(50, {}));
  until("error");
  EXPECT_TRUE(contains(status()["error"], "chirp-rates"));
  send_frames(sender_, R"({"sample_rate": 1e3})", signals_at(50, {1}));
  EXPECT_EQ(until("detection").back()["sample"], 51);
  EXPECT_TRUE(status()["error"].is_null());
}

TEST_F(Running, AGpuErrorPublishesWhatIsKnownAndFails) {
  start({"--buffer=4KiB"});
  std::vector<std::byte> bytes = signals_at(10'000, {3});
  bytes[100] = kFault;
  send_frames(sender_, bytes);
  const std::vector<Json> events = until("error");
  ASSERT_EQ(events.size(), 3);
  EXPECT_EQ(events[1]["sample"], 3);
  EXPECT_EQ(events[2]["message"], "cudaStreamSynchronize failed");
  EXPECT_TRUE(outcome_.get().failed);
}

TEST_F(Running, WhatThereIsNoTimeToSearchWhenStoppingIsAGap) {
  const auto slow = [](const dsp::Search& /*search*/, std::size_t /*bytes*/) {
    std::this_thread::sleep_for(50ms);
  };
  start({}, slow, {.search = 10ms, .abandon = 30s});
  send_frames(sender_, signals_at(1'000'000, {}));
  until("start");
  daemon_->stop();
  const std::vector<Json> events = until("end");
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0]["sample"].get<int>() + events[0]["samples"].get<int>(), 1'000'000);
  const Daemon::Outcome outcome = outcome_.get();
  EXPECT_FALSE(outcome.failed || outcome.abandoned);
}

TEST_F(Running, ADetectorThatNeverReturnsCannotKeepItFromStopping) {
  start({}, blocking(), {.search = 10ms, .abandon = 20ms});
  send_frames(sender_, signals_at(100, {}));
  ASSERT_TRUE(eventually([this] { return status()["samples_received"] == 100; }));
  until("health");
  daemon_->stop();
  const Json error = until("error").back();
  EXPECT_EQ(error["seq"], 2);
  EXPECT_EQ(error["sample"], 0);
  EXPECT_EQ(until("end").back()["samples"], 100);
  EXPECT_TRUE(outcome_.get().abandoned);
}

TEST_F(Running, ControlSurvivesMalformedRequestsAndAnswersABurst) {
  start({});
  zmq::socket_t dealer = sockets_.connect(socket_type::dealer, "control");
  send_frames(dealer, std::string("no envelope"));
  send_frames(dealer, "", "two", std::string("frames"));
  for (int i = 0; i < 100; ++i) send_frames(dealer, "", std::string(R"({"command":"status"})"));
  for (int i = 0; i <= 100; ++i) {
    zmq::message_t reply;
    ASSERT_TRUE(dealer.recv(reply) && dealer.recv(reply));
    ASSERT_EQ(Json::parse(reply.to_string())["ok"], i > 0);
  }
}

TEST(Control, ARefusalSaysWhy) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "a JSON object"},
      {"status", "a JSON object"},
      {R"(["command"])", "a JSON object"},
      {R"({"command": 1})", "a JSON object"},
      {R"({"command": "halt"})", "halt"},
      {R"({"a":)" + std::string(30'000, '[') + std::string(30'000, ']') + R"(,"b":1})", "64 deep"},
      {std::string(kMaxRequestBytes + 1, ' '), "65537 bytes"},
  };
  for (const auto& [request, words] : cases) {
    const Json reply = Json::parse(refusal_reply(parse_request(request).error));
    EXPECT_EQ(reply["ok"], false);
    EXPECT_TRUE(contains(reply["error"], words)) << reply;
  }
}

TEST(Control, EveryRequestGetsValidJson) {
  std::mt19937 random(1);
  for (int i = 0; i < 3000; ++i) {
    std::string request = R"({"command": "status", "more": [1, {"x": null}]})";
    request[random() % request.size()] = static_cast<char>(random());
    const std::string error = parse_request(request).error;
    const Json reply = Json::parse(error.empty() ? status_reply({}) : refusal_reply(error));
    ASSERT_NE(reply["ok"].get<bool>(), reply.contains("error")) << request;
  }
}

TEST(RunPlan, ARingHoldsFourBatchesAndHalfASecondAsFarAsThatIsCheap) {
  constexpr std::size_t kMiB = 1 << 20;
  EXPECT_EQ(default_buffer_bytes(kMiB, 1e3, dsp::BackendKind::cpu), 32 * kMiB);
  EXPECT_EQ(default_buffer_bytes(kMiB, 100.0 * kMiB, dsp::BackendKind::cpu), 50 * kMiB);
  EXPECT_EQ(default_buffer_bytes(kMiB, 1e10, dsp::BackendKind::cpu), 64 * kMiB);
  EXPECT_EQ(default_buffer_bytes(kMiB, 1e10, dsp::BackendKind::cuda), 256 * kMiB);
  EXPECT_EQ(default_buffer_bytes(100 * kMiB, 1e3, dsp::BackendKind::cpu), 400 * kMiB);
}

/// The built program, with the real detector.
class Program : public Client {
 protected:
  void spawn(std::vector<std::string> flags) {
    flags = with_endpoints(std::move(flags));
    flags.insert(flags.begin(), {CHIRPD_PROGRAM, "--backend=cpu"});
    std::vector<char*> argv(flags.size() + 1);
    std::ranges::transform(flags, argv.begin(), [](std::string& flag) { return flag.data(); });
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, sockets_.path("output").c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    ASSERT_EQ(posix_spawn(&pid_, argv[0], &actions, nullptr, argv.data(), environ), 0);
    posix_spawn_file_actions_destroy(&actions);
  }

  /// -1 unless it exits by itself.
  int exit_status() {
    int status = 0;
    if (pid_ == 0 || !eventually([&] { return waitpid(pid_, &status, WNOHANG) == pid_; }))
      return -1;
    pid_ = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  void send_signal(int signal) const {
    if (pid_ > 0) kill(pid_, signal);
  }

  [[nodiscard]] std::string output() const { return test::read_file(sockets_.path("output")); }

  void TearDown() override {
    send_signal(SIGKILL);
    exit_status();
  }

  pid_t pid_ = 0;
};

TEST_F(Program, CheckPrintsThePlanAndBindsNothing) {
  spawn({"--check", "--format=cf32", "--sample-rate=1M", "--fft-size=1000", "--overlap=0.5"});
  EXPECT_EQ(exit_status(), 0);
  EXPECT_TRUE(contains(output(), "1000 samples, every 500; bins of 1 kHz")) << output();
  EXPECT_TRUE(contains(output(), "2e+06 cells a second")) << output();
  EXPECT_FALSE(std::filesystem::exists(sockets_.path("listen")));
}

TEST_F(Program, AWrongSettingIsStatus2AndAnEndpointThatIsTakenStatus1) {
  spawn({"--fft-size=3"});
  EXPECT_EQ(exit_status(), 2);
  EXPECT_TRUE(contains(output(), "fft-size")) << output();
  std::ofstream(sockets_.path("control")) << "keep";
  spawn({});
  EXPECT_EQ(exit_status(), 1);
  EXPECT_TRUE(contains(output(), "control ipc://")) << output();
  EXPECT_EQ(test::read_file(sockets_.path("control")), "keep");
}

TEST_F(Program, ASignalEndsEveryStreamAndIsStatus0) {
  for (const int signal : {SIGTERM, SIGINT}) {
    spawn({"--fft-size=256"});
    until("health");
    send_signal(SIGHUP);
    zmq::socket_t sender = sockets_.connect(socket_type::push, "listen");
    send_frames(sender, R"({"format": "ci16", "sample_rate": 1e6})", signals_at(100, {}));
    until("start");
    send_signal(signal);
    EXPECT_EQ(until("end").back()["samples"], 100);
    EXPECT_EQ(exit_status(), 0);
    EXPECT_TRUE(contains(output(), "100 samples in a row are fewer than one frame of 256"));
    EXPECT_FALSE(std::filesystem::exists(sockets_.path("listen")));
  }
}

}  // namespace
}  // namespace chirpd::daemon
