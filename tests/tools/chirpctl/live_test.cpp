// The built chirpctl, against the built daemon and against bare sockets.
#include <gtest/gtest.h>

#include "io/stream/header.hpp"
#include "tests/tools/chirpctl/program_fixture.hpp"
#include "tools/chirpctl/client/client_socket.hpp"

namespace chirpd::test {
namespace {

using namespace std::chrono_literals;
using testing::IsSubstring;

class Live : public ProgramTest {
 protected:
  [[nodiscard]] std::string endpoint(const std::string& name) const {
    return "ipc://" + folder_.path(name);
  }

  /// It queues one message, so that it soon holds a sender back.
  zmq::socket_t bound(zmq::socket_type type, const std::string& where) {
    zmq::socket_t socket = chirpctl::client_socket(context_, type);
    socket.set(zmq::sockopt::rcvhwm, 1);
    socket.bind(where);
    return socket;
  }

  /// The samples up to `end`, taken slowly. Each header must give the next index.
  static std::string take_samples(zmq::socket_t& socket, std::size_t sample_bytes) {
    std::string samples;
    while (true) {
      std::this_thread::sleep_for(2ms);
      const std::vector<std::string> frames = chirpctl::receive(socket, kPatience);
      if (frames.size() != 2) return "no end came";
      const io::Header header = io::parse_header(frames[0]);
      if (header.end) return samples + frames[1];
      EXPECT_EQ(header.sample, samples.size() / sample_bytes);
      samples += frames[1];
    }
  }

  zmq::context_t context_;
};

TEST_F(Live, TheDemoFindsItsScene) {
  const Outcome demo = run({"demo", "--backend=cpu"});
  EXPECT_EQ(demo.status, 0) << demo.err;
  EXPECT_PRED_FORMAT2(IsSubstring, "Found 5 of 5 signals, and nothing else.", demo.out);
  EXPECT_PRED_FORMAT2(IsSubstring, "Found 1 of 1 dispersed pulses, and nothing else.", demo.out);
  EXPECT_PRED_FORMAT2(IsSubstring, "Found 10 of 10 transmissions, and nothing else.", demo.out);
  EXPECT_PRED_FORMAT2(IsSubstring, "Found 3 of 3 sightings of the target, and nothing", demo.out);
}

TEST_F(Live, TheDemoPassesOnWhyItsDaemonDidNotStart) {
  const Outcome demo = run({"demo", "--backend=cuda", "--device=255"});
  EXPECT_NE(demo.status, 0);
  EXPECT_PRED_FORMAT2(IsSubstring, "chirpd exited with status " + std::to_string(demo.status),
                      demo.err);
  EXPECT_PRED_FORMAT2(IsSubstring, "cuda cannot be used", demo.err);
}

TEST_F(Live, WhatIsFedIsWatchedAndCounted) {
  const Words site{"--config", folder_.write("site.conf", "publish = " + endpoint("publish") +
                                                              "\ncontrol = " + endpoint("control") +
                                                              "\n[stream.roof]\nlisten = " +
                                                              endpoint("listen"))};
  const Program daemon("chirpd", site + search_);
  Program json("chirpctl", Words{"watch", "--until-end"} + site);
  Program table("chirpctl", Words{"watch", "--table", "--stream=roof"} + site);
  ASSERT_TRUE(json.says("watching") && table.says("watching"));

  const std::string path = synth("a.sigmf-meta", {"--format=ci16", "--center-freq=868M"});
  const Outcome fed = run(Words{"feed", path} + site);
  ASSERT_EQ(fed.status, 0) << fed.err;
  const Outcome watched = json.finish();
  EXPECT_EQ(watched.status, 0);
  expect_the_chirp(watched, 868e6);
  ASSERT_TRUE(table.says("roof: end after 250000 samples"));
  table.signal(SIGTERM);
  EXPECT_EQ(table.finish().status, 0);
  EXPECT_PRED_FORMAT2(IsSubstring, " 868.12", table.so_far().out);

  const auto status = chirpctl::JsonObject::parse(run(Words{"status"} + site).out).value();
  EXPECT_EQ(status.members("streams").at(0).second.integer("samples_processed"), 250'000);
  EXPECT_PRED_FORMAT2(IsSubstring, "250000", run(Words{"status", "--table"} + site).out);
}

TEST_F(Live, FeedLosesNoTailToASlowReceiver) {
  // Messages of 4 KiB, many of which fit in the kernel's buffers when feed has sent its last.
  const Words small{"--config", folder_.write("small.conf", "max-message = 4KiB")};
  const std::string path = synth("a.bin", {"--format=cu8"});
  for (const std::string& where : {endpoint("slow"), std::string("tcp://127.0.0.1:*")}) {
    zmq::socket_t receiver = bound(zmq::socket_type::pull, where);
    Program feed("chirpctl", Words{"feed", path, "--fast", "--format=cu8", "--sample-rate=1M",
                                   "--to", receiver.get(zmq::sockopt::last_endpoint)} +
                                 small);
    EXPECT_TRUE(take_samples(receiver, 2) == read_file(path)) << where;
    EXPECT_EQ(feed.finish().status, 0);
  }
}

TEST_F(Live, FeedIsNeverAheadOfRealTime) {
  const std::string path = synth("a.wav", {"--format=cu8"});
  zmq::socket_t receiver = bound(zmq::socket_type::pull, endpoint("in"));
  const auto start = std::chrono::steady_clock::now();
  const Program feed("chirpctl", {"feed", path, "--to", endpoint("in")});
  EXPECT_EQ(take_samples(receiver, 2).size(), 500'000U);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 250ms);
}

TEST_F(Live, FeedIsNeverAheadOfARadarsFramesAndEndsAMessageWithEach) {
  zmq::socket_t receiver = bound(zmq::socket_type::pull, endpoint("in"));
  const auto start = std::chrono::steady_clock::now();
  const Program feed(
      "chirpctl",
      {"feed", folder_.write("a.bin", std::string(3 * 24, 'x')), "--to", endpoint("in"),
       "--format=cu8", "--sample-rate=1M", "--detector=range-doppler", "--slope=1T", "--pulses=3",
       "--pulse-samples=4", "--pulse-period=1ms", "--frame-period=100ms"});
  for (int frame = 0; frame < 3; ++frame) {
    EXPECT_EQ(chirpctl::receive(receiver, kPatience).at(1).size(), 24U);
    EXPECT_GE(std::chrono::steady_clock::now() - start, frame * 100ms);
  }
}

TEST_F(Live, FeedFailsIfTheReceiverLeavesEarly) {
  zmq::socket_t receiver = bound(zmq::socket_type::pull, endpoint("in"));
  Program feed("chirpctl", {"feed", synth("a.wav"), "--to", endpoint("in")});
  ASSERT_EQ(chirpctl::receive(receiver, kPatience).size(), 2U);
  receiver.close();
  const Outcome outcome = feed.finish();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_PRED_FORMAT2(IsSubstring, "closed the connection", outcome.err);
}

TEST_F(Live, WithNoDaemonACommandFailsAndSaysWhere) {
  const std::string nobody = endpoint("nobody");
  for (const Words& words :
       {Words{"feed", synth("a.wav"), "--to", nobody}, Words{"status", "--control", nobody}}) {
    const Outcome outcome = run(words + Words{"--timeout=50ms"});
    EXPECT_EQ(outcome.status, 1);
    EXPECT_PRED_FORMAT2(IsSubstring, nobody, outcome.err);
    EXPECT_PRED_FORMAT2(IsSubstring, "Is chirpd running", outcome.err);
  }
}

TEST_F(Live, WatchReportsLossesAndKeepsAPublishersTextHarmless) {
  zmq::socket_t publisher = bound(zmq::socket_type::xpub, endpoint("out"));
  Program watch("chirpctl", {"watch", "--table", "--until-end", "--publish", endpoint("out")});
  ASSERT_FALSE(chirpctl::receive(publisher, kPatience).empty());
  for (const std::string_view json : {
           R"({"type": "stalled", "stream": "a", "seq": 4})",
           R"({"type": "health", "stream": "a", "seq": 4})",
           R"({"type": "unheard-of", "stream": "a", "seq": 5})",
           R"({"type": "detection", "stream": "a", "seq": 6, "sample": "x", "time": 5})",
           R"([1, 2)",
           R"({"type": "error", "stream": "a", "seq": 10, "message": "{}\u001b[2J"})",
           R"({"type": "end", "stream": "a", "seq": 11, "samples": 7})",
       }) {
    publisher.send(zmq::str_buffer("topic/"), zmq::send_flags::sndmore);
    publisher.send(zmq::buffer(json));
  }
  const Outcome outcome = watch.finish();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_PRED_FORMAT2(IsSubstring, "{}\\x1b[2J", outcome.out);
  EXPECT_PRED_FORMAT2(IsSubstring, "not events", outcome.err);
  EXPECT_PRED_FORMAT2(IsSubstring, "3 events of stream a were lost", outcome.err);
  EXPECT_EQ(outcome.err.find("lost"), outcome.err.rfind("lost"));
}

}  // namespace
}  // namespace chirpd::test
