#include "io/sources/zmq/zmq_source.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <mutex>

#include "io/keys/certificate.hpp"
#include "io/keys/curve.hpp"
#include "io/sources/zmq/kind.hpp"
#include "io/zmq/binding.hpp"
#include "tests/io/recorded_stream.hpp"
#include "tests/io/sockets.hpp"
#include "tests/io/sources/gnuradio_bytes.hpp"

namespace chirpd::io {
namespace {

using zmq::socket_type;
using namespace std::chrono_literals;

const std::string kEnd = R"({"end": true})";

class Source : public testing::Test {
 protected:
  void open() {
    source_ = open_zmq_source(options_, [this](std::string_view line) {
      const std::lock_guard lock(mutex_);
      warnings_ += line;
    });
    reader_.emplace(source_->ring());
    source_->start([](std::string_view failure) { ADD_FAILURE() << failure; });
  }

  /// Reads the ring until it has told this story.
  testing::AssertionResult tells(const Story& story) {
    const bool told = eventually([&] {
      read_available(*reader_, out_);
      return out_.story == story || out_.story.size() > story.size();
    });
    if (told && out_.story == story) return testing::AssertionSuccess();
    return testing::AssertionFailure() << testing::PrintToString(out_.story);
  }

  bool rejects(std::uint64_t messages) {
    return eventually([&] { return source_->counters().messages_rejected == messages; });
  }

  bool is_held_back() {
    return eventually([&] { return source_->counters().held_back_s > 0; });
  }

  bool warns(const std::string& words) {
    return eventually([&] {
      const std::lock_guard lock(mutex_);
      return warnings_.find(words) != std::string::npos;
    });
  }

  zmq::socket_t sender() { return sockets_.connect(socket_type::push, "in"); }

  /// Runs a sender that has sent everything and closed by the time this returns.
  void send_and_leave(const std::function<void(zmq::socket_t&)>& send) const {
    zmq::context_t context;
    zmq::socket_t socket(context, socket_type::push);
    socket.set(zmq::sockopt::linger, kPatienceMs);
    socket.connect(address_.endpoint);
    send(socket);
  }

  Sockets sockets_;
  SourceOptions options_{.values = {}, .buffer_bytes = 4096};
  SourceAddress& address_ = options_.values.edit<SourceAddress>() = {sockets_.endpoint("in")};
  dsp::SampleFacts& samples_ = options_.values.edit<dsp::SampleFacts>() = {kCi16, 1000};
  SourceSettings& settings_ = options_.values.edit<SourceSettings>() = {.stall_timeout_s = 1000};
  ZmqSettings& zmq_ = options_.values.edit<ZmqSettings>() = {.max_message_bytes = 1 << 20};
  std::mutex mutex_;
  std::string warnings_;
  RecordedStream out_;
  std::unique_ptr<io::Source> source_;
  std::optional<Ring::Reader> reader_;
};

TEST_F(Source, TakesBareAndHeadedMessagesLargerThanItsRing) {
  open();
  zmq::socket_t push = sender();
  send_frames(push, R"({"sample": 70})", pattern(10'001));
  send_frames(push, pattern(49'999, 10'001));
  send_frames(push, kEnd, pattern(0));
  EXPECT_TRUE(tells({"first at 70", "60000 bytes", "end"}));
  EXPECT_TRUE(out_.bytes == pattern(60'000));
  EXPECT_EQ(source_->counters().samples_received, 15'000);
}

TEST_F(Source, BadMessagesAreCountedAndChangeNothing) {
  open();
  zmq::socket_t push = sender();
  send_frames(push, pattern(6));
  send_frames(push, R"({"sample": 9, "center_freq": 1, "end": 0})", pattern(8));
  send_frames(push, "{}", "a", "b", "c", pattern(8));
  send_frames(push, kEnd, pattern(2, 6));
  EXPECT_TRUE(tells({"first at 0", "8 bytes", "end"}));
  EXPECT_EQ(out_.bytes, pattern(8));
  EXPECT_TRUE(rejects(2));
  EXPECT_TRUE(warns("the header's end is 0") && warns("too many frames"));
}

TEST_F(Source, AnOversizedMessageIsNamedAndLeavesAGap) {
  zmq_.max_message_bytes = 1024;
  open();
  zmq::socket_t push = sender();
  for (const std::size_t size : {1024, 1025, 8}) send_frames(push, pattern(size));
  EXPECT_TRUE(tells({"first at 0", "1024 bytes", "sender gap of ? at 256", "8 bytes"}));
  EXPECT_TRUE(warns("it has 1025 bytes, and max-message is 1024"));
}

TEST_F(Source, AConnectionCutForAHugeMessageIsMadeAgain) {
  address_.bind = false;
  zmq_.subscribe = true;
  zmq_.key = "iq";
  const std::vector<char> huge(zmq_.max_message_bytes + kOversizeAllowance + 1);
  zmq::socket_t publisher = sockets_.open(socket_type::xpub);
  publisher.set(zmq::sockopt::xpub_verbose, 1);
  publisher.bind(address_.endpoint);
  const auto subscribed = [&publisher] {
    for (zmq::message_t news; publisher.recv(news);) {
      if (news.to_string_view() == "\1iq") return true;
    }
    return false;
  };
  open();
  ASSERT_TRUE(subscribed());
  send_frames(publisher, "other", pattern(4));
  send_frames(publisher, "iq", pattern(8));
  send_frames(publisher, "iq", huge);
  ASSERT_TRUE(subscribed());
  send_frames(publisher, "iq", pattern(12));
  EXPECT_TRUE(tells({"first at 0", "8 bytes", "reconnect gap of ? at 2", "12 bytes"}));
  EXPECT_TRUE(rejects(1));
}

TEST_F(Source, ReadsGnuRadiosTagsBehindAKey) {
  zmq_.key = "iq";
  open();
  zmq::socket_t push = sender();
  send_frames(push, "iq",
              gnuradio::message(5, {gnuradio::tag(7, "rx_freq", gnuradio::real(1))}, 40));
  send_frames(push, "iq", pattern(40));
  send_frames(push, "other", gnuradio::message(15, {}, 40));
  send_frames(push, "iq", gnuradio::message(25, {}, 40));
  EXPECT_TRUE(tells(
      {"first at 5", "8 bytes", "retune at 7", "32 bytes", "sender gap of 10 at 15", "40 bytes"}));
  EXPECT_TRUE(rejects(2) && warns("pass_tags") && warns("set key"));
}

TEST_F(Source, SaysThatNothingIsListening) {
  address_.bind = false;
  open();
  EXPECT_TRUE(warns("nothing is listening"));
}

TEST_F(Source, NamesAPublisherThatConnectsToIt) {
  open();
  const zmq::socket_t publisher = sockets_.connect(socket_type::pub, "in");
  EXPECT_TRUE(warns("if it is a PUB, set socket to sub"));
}

TEST_F(Source, NamesAPeerOfTheWrongKind) {
  address_.bind = false;
  zmq::socket_t publisher = sockets_.open(socket_type::pub);
  publisher.bind(address_.endpoint);
  open();
  EXPECT_TRUE(warns("no ZeroMQ PUSH socket"));
}

TEST_F(Source, ASecondSenderIsRejectedUntilTheFirstEnds) {
  open();
  zmq::socket_t first = sender();
  zmq::socket_t second = sender();
  send_frames(first, pattern(8));
  ASSERT_TRUE(tells({"first at 0", "8 bytes"}));
  send_frames(second, pattern(400));
  send_frames(second, kEnd, pattern(0));
  ASSERT_TRUE(rejects(2));
  send_frames(first, kEnd, pattern(4));
  ASSERT_TRUE(tells({"first at 0", "12 bytes", "end"}));
  send_frames(second, pattern(40));
  ASSERT_TRUE(tells({"first at 0", "12 bytes", "end", "40 bytes"}));
  send_frames(first, pattern(4));
  EXPECT_TRUE(rejects(3));
}

TEST_F(Source, ASenderThatStallsMayResumeOrBeReplaced) {
  settings_.stall_timeout_s = 0.05;
  open();
  zmq::socket_t first = sender();
  zmq::socket_t second = sender();
  Story story{"first at 0", "8 bytes", "stalled"};
  send_frames(first, pattern(8));
  ASSERT_TRUE(tells(story));
  send_frames(first, pattern(4));
  story.insert(story.end(), {"resumed", "4 bytes", "stalled"});
  ASSERT_TRUE(tells(story));
  send_frames(second, kEnd, pattern(4));
  story.insert(story.end(), {"resumed", "reconnect gap of ? at 3", "4 bytes", "end"});
  ASSERT_TRUE(tells(story));
  std::this_thread::sleep_for(150ms);
  EXPECT_TRUE(tells(story)) << "silence after an end is no stall";
}

TEST_F(Source, SendersThatComeAndGoAreNeverSplicedAndLoseNothing) {
  options_.buffer_bytes = 1 << 20;
  open();
  Story story{"first at 0"};
  for (int turn = 0; turn < 20; ++turn) {
    if (turn > 0) story.push_back("reconnect gap of ? at " + std::to_string(turn * 30));
    story.emplace_back("120 bytes");
    send_and_leave([](zmq::socket_t& push) {
      for (int i = 0; i < 30; ++i) send_frames(push, pattern(4));
    });
  }
  EXPECT_TRUE(tells(story));
  EXPECT_EQ(source_->counters().messages_rejected, 0);
}

TEST_F(Source, ASenderThatClosesWhileHeldBackLosesNothing) {
  open();
  send_and_leave([this](zmq::socket_t& push) {
    send_frames(push, pattern(8000));
    ASSERT_TRUE(is_held_back());
    for (int i = 0; i < 12; ++i) send_frames(push, pattern(2000));
    send_frames(push, kEnd, pattern(0));
  });
  EXPECT_TRUE(tells({"first at 0", "32000 bytes", "end"}));
}

TEST_F(Source, ASenderMayFollowOneWhoseLastMessagesAreStillUnread) {
  open();
  zmq::socket_t first = sender();
  send_frames(first, pattern(8000));
  ASSERT_TRUE(is_held_back());
  for (int i = 0; i < 60; ++i) send_frames(first, pattern(2000));
  send_frames(first, kEnd, pattern(0));
  zmq::socket_t next = sender();
  send_frames(next, R"({"sample": 7, "end": true})", pattern(8));
  EXPECT_TRUE(tells({"first at 0", "128000 bytes", "end", "restart at 7", "8 bytes", "end"}));
}

TEST_F(Source, ABoundSenderThatRestartsIsPickedUpAgain) {
  address_.bind = false;
  open();
  for (const char* header : {R"({"sample": 0})", R"({"sample": 50})"}) {
    zmq::context_t context;
    zmq::socket_t push(context, socket_type::push);
    push.set(zmq::sockopt::sndtimeo, kPatienceMs);
    push.bind(address_.endpoint);
    send_frames(push, header, pattern(8));
  }
  EXPECT_TRUE(tells({"first at 0", "8 bytes", "reconnect gap of 48 at 2", "8 bytes"}));
  std::this_thread::sleep_for(400ms);
  EXPECT_EQ(source_->counters().messages_rejected, 0) << "a plain close is no protocol error";
}

TEST_F(Source, AFullRingHoldsTheSenderBackInsteadOfQueueing) {
  open();
  zmq::socket_t push = sockets_.open(socket_type::push);
  push.set(zmq::sockopt::sndhwm, 2);
  push.connect(address_.endpoint);
  const std::vector<std::byte> block = pattern(1 << 20);
  send_frames(push, block);
  ASSERT_TRUE(is_held_back());
  push.set(zmq::sockopt::sndtimeo, 300);
  std::size_t taken = 0;
  while (taken < 100 && push.send(zmq::buffer(block))) ++taken;
  EXPECT_LT(taken, 16);
  reader_->leave();
  EXPECT_TRUE(eventually(
      [&] { return source_->counters().samples_received == (taken + 1) * block.size() / 4; }));
}

TEST_F(Source, StoppingEndsTheStreamAndClosesTheRing) {
  open();
  zmq::socket_t push = sender();
  send_frames(push, pattern(10'000));
  ASSERT_TRUE(is_held_back());
  source_->stop();
  while (read_available(*reader_, out_)) reader_->wait();
  EXPECT_EQ(out_.story, (Story{"first at 0", "10000 bytes", "end"}));
}

TEST_F(Source, ReceivesOverTcp) {
  zmq::socket_t push = sockets_.open(socket_type::push);
  push.bind("tcp://127.0.0.1:*");
  address_.bind = false;
  address_.endpoint = push.get(zmq::sockopt::last_endpoint);
  open();
  send_frames(push, kEnd, pattern(8));
  EXPECT_TRUE(tells({"first at 0", "8 bytes", "end"}));
}

TEST(Binding, NeverDeletesAFileOrTakesALiveSocket) {
  Sockets sockets;
  zmq::socket_t first = sockets.open(socket_type::pull);
  zmq::socket_t second = sockets.open(socket_type::pull);
  std::ofstream(sockets.path("file")) << "keep";
  EXPECT_THROW(ZmqBinding(first, sockets.endpoint("file")), EndpointError);
  EXPECT_EQ(std::filesystem::file_size(sockets.path("file")), 4);
  EXPECT_THROW(ZmqBinding(first, sockets.endpoint("no/folder")), EndpointError);
  {
    const ZmqBinding live(first, sockets.endpoint("live"));
    EXPECT_THROW(ZmqBinding(second, sockets.endpoint("live")), EndpointError);
    EXPECT_TRUE(std::filesystem::is_socket(sockets.path("live")));
  }
  EXPECT_FALSE(std::filesystem::exists(sockets.path("live")));
}

TEST(Binding, ReplacesASocketWhoseOwnerIsGone) {
  Sockets sockets;
  {
    zmq::context_t context;
    zmq::socket_t gone(context, socket_type::pull);
    gone.bind(sockets.endpoint("s"));
    std::filesystem::rename(sockets.path("s"), sockets.path("stale"));
  }
  zmq::socket_t socket = sockets.open(socket_type::pull);
  const ZmqBinding binding(socket, sockets.endpoint("stale"));
  zmq::socket_t push = sockets.connect(socket_type::push, "stale");
  send_frames(push, pattern(3));
  zmq::message_t message;
  EXPECT_EQ(socket.recv(message), 3);
}

class KeyedSource : public Source {
 protected:
  KeyedSource() { options_.keys = keys_; }

  zmq::socket_t sender_with(const KeyPair& own, const std::string& server_key) {
    zmq::socket_t socket = sockets_.open(socket_type::push);
    present_keys(socket, own, server_key);
    socket.connect(address_.endpoint);
    return socket;
  }

  KeyPair daemon_ = generate_keys();
  KeyPair friend_ = generate_keys();
  std::shared_ptr<Keyring> keys_ = std::make_shared<Keyring>(daemon_, KeySet{friend_.public_key});
};

TEST_F(KeyedSource, NamesAStrangerAndTakesOnlyAnAllowedKey) {
  open();
  const KeyPair unknown = generate_keys();
  zmq::socket_t stranger = sender_with(unknown, daemon_.public_key);
  (void)stranger.send(zmq::buffer(pattern(400)), zmq::send_flags::dontwait);
  EXPECT_TRUE(warns(unknown.public_key));
  zmq::socket_t push = sender_with(friend_, daemon_.public_key);
  send_frames(push, kEnd, pattern(8));
  EXPECT_TRUE(tells({"first at 0", "8 bytes", "end"}));
}

TEST_F(KeyedSource, NamesASenderThatHasTheWrongKeyForIt) {
  open();
  const zmq::socket_t push = sender_with(friend_, friend_.public_key);
  EXPECT_TRUE(warns("the wrong public key for this daemon"));
}

TEST_F(KeyedSource, AWithdrawnKeyStopsASenderThatIsConnected) {
  open();
  zmq::socket_t push = sender_with(friend_, daemon_.public_key);
  send_frames(push, pattern(8));
  ASSERT_TRUE(tells({"first at 0", "8 bytes"}));
  keys_->allow_only({});
  send_frames(push, pattern(8));
  EXPECT_TRUE(rejects(1));
  EXPECT_EQ(source_->counters().samples_received, 2);
}

TEST_F(KeyedSource, KeysThatOnlyConnectLeaveABoundSocketPlain) {
  options_.keys = std::make_shared<Keyring>(daemon_);
  open();
  zmq::socket_t push = sender();
  send_frames(push, kEnd, pattern(8));
  EXPECT_TRUE(tells({"first at 0", "8 bytes", "end"}));
}

TEST_F(KeyedSource, KeepsConnectingUntilTheSenderAllowsIt) {
  const auto theirs = std::make_shared<Keyring>(friend_, KeySet{});
  zmq::context_t context;
  ZapHandler zap(context, theirs, {});
  zmq::socket_t push(context, socket_type::push);
  push.set(zmq::sockopt::linger, 0);
  push.set(zmq::sockopt::sndtimeo, kPatienceMs);
  zap.guard(push);
  push.bind(address_.endpoint);
  address_.bind = false;
  options_.server_key = friend_.public_key;
  open();
  EXPECT_TRUE(warns("the sender does not allow chirpd's key"));
  theirs->allow_only({daemon_.public_key});
  send_frames(push, kEnd, pattern(8));
  EXPECT_TRUE(tells({"first at 0", "8 bytes", "end"}));
}

}  // namespace
}  // namespace chirpd::io
