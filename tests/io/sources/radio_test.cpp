#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <mutex>
#include <random>

#include "io/sources/radio/radio_clock.hpp"
#include "io/sources/radio/radio_source.hpp"
#include "io/sources/radio/settings.hpp"
#include "io/sources/registry.hpp"
#include "io/sources/soapy/kind.hpp"
#include "io/system/descriptor.hpp"
#include "io/zmq/binding.hpp"
#include "tests/io/recorded_stream.hpp"
#include "tests/io/sockets.hpp"

#ifdef CHIRPD_SOAPY_MODULE
#include <SoapySDR/Modules.hpp>
#endif

namespace chirpd::io {
namespace {

using namespace std::string_literals;

/// How many of a driver's reads at 1 MS/s go by before its times are trusted, up to 100,000.
int reads_until_trusted(std::int64_t samples_a_read, const std::function<std::int64_t(int)>& tick) {
  RadioClock clock([](std::string_view) {});
  int read = 0;
  while (read < 100'000 && !clock.vet(advance({}, tick(read), 1e6), samples_a_read, 1e6)) ++read;
  return read;
}

TEST(RadioClock, ASoundOneIsTrustedAfterItsTrialEvenIfItJumpedAtFirst) {
  EXPECT_EQ(reads_until_trusted(1 << 10, [](int read) { return read << 10; }), 512);
  EXPECT_EQ(
      reads_until_trusted(1 << 10, [](int read) { return (read << 10) + 99 * std::min(read, 5); }),
      5 + 512);
}

TEST(RadioClock, OneThatIsRightOnlyWithinEachBufferIsNeverTrusted) {
  EXPECT_EQ(reads_until_trusted(1 << 10, [](int read) { return (read + read / 128 * 128) << 10; }),
            100'000);
}

TEST(RadioClock, OneWithJitterIsNotTrustedByLuck) {
  // Four reads make a trial, and one time in seven agrees with the last: 40 lucky trials.
  std::mt19937 random(1);
  const auto tick = [&](int read) {
    return (std::int64_t{read} << 17) + std::uniform_int_distribution(0, 20)(random);
  };
  EXPECT_EQ(reads_until_trusted(1 << 17, tick), 100'000);
}

class RadioTest : public testing::Test {
 protected:
  void open() {
    source_ = source_kind(options_.values).open(options_, [this](std::string_view line) {
      const std::lock_guard lock(mutex_);
      warnings_ += line;
    });
    reader_.emplace(source_->ring());
    source_->start([](std::string_view failure) { ADD_FAILURE() << failure; });
  }

  /// Reads the ring until it has told this story.
  testing::AssertionResult tells(const Story& story) {
    eventually([&] {
      read_available(*reader_, out_);
      return out_.story == story || out_.story.size() > story.size();
    });
    if (out_.story == story) return testing::AssertionSuccess();
    return testing::AssertionFailure() << testing::PrintToString(out_.story);
  }

  bool warns(const std::string& words) {
    return eventually([&] {
      const std::lock_guard lock(mutex_);
      return warnings_.find(words) != std::string::npos;
    });
  }

  SourceOptions options_{.values = {}, .buffer_bytes = 1 << 16};
  std::string& endpoint_ = options_.values.edit<SourceAddress>().endpoint;
  dsp::SampleFacts& samples_ = options_.values.edit<dsp::SampleFacts>();
  SourceSettings& settings_ = options_.values.edit<SourceSettings>() = {.stall_timeout_s = 1000};
  RadioSettings& radio_ = options_.values.edit<RadioSettings>();
  SoapySettings& soapy_ = options_.values.edit<SoapySettings>();
  std::mutex mutex_;
  std::string warnings_;
  RecordedStream out_;
  std::unique_ptr<Source> source_;
  std::optional<Ring::Reader> reader_;
};

const std::string kGreeting = "RTL0\0\0\0\5\0\0\0\x1d"s;

/// Holds a port of its own, which refuses connections until accept() is first called.
class RtlTcp : public RadioTest {
 protected:
  void SetUp() override {
    sockaddr_in address{
        .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    socklen_t size = sizeof(address);
    ASSERT_EQ(bind(server_.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    ASSERT_EQ(getsockname(server_.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
    const timeval patience{kPatienceMs / 1000, 0};
    setsockopt(server_.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    samples_ = {kCu8, 250e3, 433e6};
    endpoint_ = "rtl_tcp://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  }

  void accept() {
    link_.reset();
    listen(server_.get(), 1);
    link_.emplace(::accept(server_.get(), nullptr, nullptr), "accept");
  }

  void send(const std::string& bytes) {
    ASSERT_EQ(::send(link_->get(), bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
  }

  /// The next commands as `CODE=VALUE`, up to the bias tee's or the end of the connection.
  std::string commands() {
    std::string words;
    std::array<unsigned char, 5> command{};
    while (command[0] != 14 && recv(link_->get(), command.data(), 5, MSG_WAITALL) == 5) {
      std::uint32_t value = 0;
      std::memcpy(&value, &command[1], 4);
      words += std::to_string(command[0]) + "=" +
               std::to_string(static_cast<std::int32_t>(ntohl(value))) + " ";
    }
    return words;
  }

  /// Takes a connection, sends what is to be left out of it, and gives the commands.
  std::string serve(const std::string& greeting = kGreeting) {
    accept();
    send(greeting + std::string(std::size_t{2} * (250'000 + 131'072), 'x'));
    return commands();
  }

  [[nodiscard]] std::string received() const {
    return {reinterpret_cast<const char*>(out_.bytes.data()), out_.bytes.size()};
  }

  Descriptor server_{socket(AF_INET, SOCK_STREAM, 0), "socket"};
  std::optional<Descriptor> link_;
};

TEST_F(RtlTcp, IsWaitedForAndTuned) {
  radio_.gain_db = 49.6;
  radio_.ppm = -2;
  radio_.bias_tee = true;
  open();
  EXPECT_TRUE(warns("nothing is listening"));
  EXPECT_EQ(serve(),
            "2=250000 7=0 8=0 9=0 10=0 11=28800000 12=28800000 5=-2 2=250000 1=433000000 3=1 4=496 "
            "14=1 ");
  send("IQIQ");
  EXPECT_TRUE(tells({"first at 0", "4 bytes"}));
  EXPECT_EQ(out_.layouts.at(0), (dsp::Input{kCu8, 250e3, 433e6}));
}

TEST_F(RtlTcp, AnR828DKeepsItsOwnCrystal) {
  open();
  EXPECT_EQ(serve("RTL0\0\0\0\6\0\0\0\x1d"s),
            "2=250000 7=0 8=0 9=0 10=0 5=0 2=250000 1=433000000 3=0 14=0 ");
}

TEST_F(RtlTcp, AFrequencyBeyondTheTunerIsNamed) {
  samples_.center_freq_hz = 7e6;
  open();
  serve();
  EXPECT_TRUE(warns("beyond the 24 to 1766 MHz") && warns("set direct-sampling"));
}

TEST_F(RtlTcp, KeepsIAndQInStepAcrossReadsAndReconnects) {
  open();
  const std::string first = serve();
  send("AaB");
  EXPECT_TRUE(tells({"first at 0", "2 bytes"}));
  send("bC");
  EXPECT_EQ(serve(), first);
  send("Dd");
  EXPECT_TRUE(tells({"first at 0", "4 bytes", "reconnect gap of ? at 2", "2 bytes"}));
  EXPECT_EQ(received(), "AaBbDd");
}

TEST_F(RtlTcp, AShortRecordingIsKeptWhole) {
  open();
  accept();
  send(kGreeting + "AaB");
  EXPECT_TRUE(tells({"first at 0", "2 bytes"}));
  send("b");
  EXPECT_TRUE(tells({"first at 0", "4 bytes"}));
  EXPECT_EQ(received(), "AaBb");
}

TEST_F(RtlTcp, AnotherKindOfServerGetsNoCommandsAndGivesNoSamples) {
  open();
  accept();
  send("HTTP/1.1 400 Bad Request\r\n");
  EXPECT_TRUE(warns("not rtl_tcp"));
  EXPECT_EQ(commands(), "");
  source_->stop();
  EXPECT_TRUE(tells({"end"}));
}

TEST_F(RtlTcp, StallsAndStopsWhileItWaitsForAGreeting) {
  settings_.stall_timeout_s = 0.01;
  open();
  serve();
  send("IQ");
  accept();
  EXPECT_TRUE(tells({"first at 0", "2 bytes", "stalled"}));
  source_->stop();
  EXPECT_TRUE(tells({"first at 0", "2 bytes", "stalled", "reconnect gap of ? at 1", "end"}));
}

class Soapy : public RadioTest {
 protected:
  void SetUp() override {
#ifdef CHIRPD_SOAPY_MODULE
    // Loading one by hand keeps SoapySDR from loading the system's modules.
    static const std::string kProblem = SoapySDR::loadModule(CHIRPD_SOAPY_MODULE);
    ASSERT_EQ(kProblem, "");
#else
    GTEST_SKIP() << "built without SoapySDR";
#endif
    samples_ = {kCi16, 1000};
    endpoint_ = "soapy:driver=scripted,journal=" + journal_;
  }

  void play(const std::string& args) {
    endpoint_ += "," + args;
    open();
  }

  void expect_refusal(const std::string& words) {
    EXPECT_THAT([this] { open(); },
                testing::ThrowsMessage<EndpointError>(testing::HasSubstr(words)));
  }

  [[nodiscard]] std::vector<std::int16_t> values() const {
    std::vector<std::int16_t> all(out_.bytes.size() / 2);
    std::memcpy(all.data(), out_.bytes.data(), out_.bytes.size());
    return all;
  }

  test::ScratchFolder folder_;
  std::string journal_ = folder_.path("journal");
};

TEST_F(Soapy, IsTunedAndItsOwnRateHolds) {
  samples_.sample_rate_hz = 2100;
  samples_.center_freq_hz = 5000;
  radio_ = {12.5, 1.5};
  soapy_.antenna = "B";
  play("script=10");
  EXPECT_TRUE(tells({"first at 0", "40 bytes"}));
  EXPECT_EQ(test::read_file(journal_), "antenna=B ppm=1.5 rate=2000 freq=5000 agc=0 gain=12.5 ");
  EXPECT_EQ(out_.layouts.at(0), (dsp::Input{kCi16, 2000, 5000}));
  EXPECT_TRUE(warns("samples at 2000 Hz, not the 2100"));
}

TEST_F(Soapy, AnOverflowIsAGap) {
  play("script=10/overflow/overflow/5");
  EXPECT_TRUE(tells({"first at 0", "40 bytes", "radio gap of ? at 10", "20 bytes"}));
  EXPECT_EQ(test::read_file(journal_), "rate=1000 agc=1 ");
}

TEST_F(Soapy, ASoundClockGivesEachLossItsLengthAndEachSampleItsTime) {
  play("clock=1,epoch=1800000000,script=1000/10/overflow/5/slip/5");
  ASSERT_TRUE(tells({"first at 0", "4040 bytes", "radio gap of 25 at 1010", "20 bytes",
                     "radio gap of 25 at 1040", "20 bytes"}));
  EXPECT_EQ(source_->counters().samples_missing, 50);
  EXPECT_EQ(out_.anchors.back().time_of(2000, 1000, {}), (Timestamp{1'800'000'002, 0}));
}

TEST_F(Soapy, AnOverflowDoesNotSetTheClocksTrialBack) {
  play("clock=1,script=600/10/overflow/600/10/overflow/5");
  EXPECT_TRUE(tells({"first at 0", "2440 bytes", "radio gap of ? at 610", "2440 bytes",
                     "radio gap of 25 at 1220", "20 bytes"}));
}

TEST_F(Soapy, AClockAtTheWrongSpeedGivesNoGapsAndNoTimes) {
  play("clock=2,epoch=1800000000,script=1000/1000/1000/1000/overflow/5");
  EXPECT_TRUE(tells({"first at 0", "16000 bytes", "radio gap of ? at 4000", "20 bytes"}));
  EXPECT_THAT(out_.anchors, testing::Each(testing::Field(&Anchor::source, TimeSource::arrival)));
  EXPECT_TRUE(warns("times disagree with its count of samples"));
}

TEST_F(Soapy, IsOpenedAgainAfterAFailure) {
  play("clock=1,script=1000/10/fail,again=overflow/5");
  EXPECT_TRUE(tells({"first at 0", "4040 bytes", "reconnect gap of ? at 1010", "20 bytes"}));
  EXPECT_TRUE(warns("STREAM_ERROR") && warns("SoapySDR: the cable is out"));
}

TEST_F(Soapy, ChannelsAreInterleaved) {
  samples_.channels = 2;
  play("script=2/1");
  ASSERT_TRUE(tells({"first at 0", "24 bytes"}));
  EXPECT_THAT(values(), testing::ElementsAre(0, 0, 0, 1, 1, 0, 1, 1, 2, 0, 2, 1));
}

TEST_F(Soapy, SeveralChannelsStartAtASetTime) {
  samples_.channels = 2;
  play("start=timed,script=3,again=3");
  EXPECT_TRUE(tells({"first at 0", "24 bytes"}));
}

TEST_F(Soapy, SeveralChannelsStartAtOnceIfThatIsAllTheDriverHas) {
  samples_.channels = 2;
  play("start=now,script=3");
  EXPECT_TRUE(tells({"first at 0", "24 bytes"}));
}

TEST_F(Soapy, TheDriversFullScaleBecomesTheFormats) {
  play("scale=2048,script=1000/1000/100");
  ASSERT_TRUE(tells({"first at 0", "8400 bytes"}));
  const std::vector<std::int16_t> all = values();
  EXPECT_EQ(all[2 * 1024], 32768 / 2);
  EXPECT_EQ(all[2 * 2047], 32768 - 16);
  EXPECT_EQ(all[2 * 2099], 32767);
}

TEST_F(Soapy, AFullScaleOneShortOfTheFormatsChangesNothing) {
  play("scale=32767,script=3");
  ASSERT_TRUE(tells({"first at 0", "12 bytes"}));
  EXPECT_THAT(values(), testing::ElementsAre(0, 0, 1, 0, 2, 0));
}

TEST_F(Soapy, ADriverThatRepeatsAnyRateGetsTheNearestThatItLists) {
  samples_.sample_rate_hz = 2400;
  play("echo=Airspy,script=1");
  ASSERT_TRUE(tells({"first at 0", "4 bytes"}));
  EXPECT_EQ(out_.layouts.at(0).sample_rate_hz, 3000);
  EXPECT_TRUE(warns("samples at 3000 Hz, not the 2400"));
}

TEST_F(Soapy, AHackRfKeepsARateThatItDoesNotList) {
  samples_.sample_rate_hz = 2400;
  play("echo=HackRF,script=1");
  ASSERT_TRUE(tells({"first at 0", "4 bytes"}));
  EXPECT_EQ(out_.layouts.at(0).sample_rate_hz, 2400);
}

TEST_F(Soapy, ItsOwnSettingsArePassedOnAndItsBiasTeeIsTurnedOff) {
  samples_.channels = 2;
  soapy_.driver_settings = {{"pack", "true"}, {"filter", "wide"}, {"level", "9"}};
  play("tee=biastee_rx");
  EXPECT_EQ(test::read_file(journal_),
            "rate=1000 rate=1000 pack=true filter0=wide filter1=wide level=9 agc=1 agc=1 "
            "biastee_rx=false ");
}

TEST_F(Soapy, ItsBiasTeeGoesOnOnlyIfAllElseIsRight) {
  radio_.bias_tee = true;
  expect_refusal("the driver has no bias tee");
  endpoint_ += ",tee=bias_tx";
  samples_.format = kCu8;
  expect_refusal("format asks for CU8");
  EXPECT_THAT(test::read_file(journal_), testing::Not(testing::HasSubstr("bias_tx")));
  samples_.format = kCi16;
  open();
  EXPECT_THAT(test::read_file(journal_), testing::EndsWith("bias_tx=true "));
}

TEST_F(Soapy, ASettingThatTheDriverWouldPassOverIsRefused) {
  const std::vector<std::array<std::string, 3>> cases{
      {"pak", "true", "holds pak, which is not among the driver's: pack, level, filter"},
      {"pack", "1", "gives pack the value \"1\", and it takes true or false"},
      {"filter", "thin", "one of: wide, narrow"},
      {"level", "high", "a number"},
      {"level", "1.5", "a whole number"},
      {"level", "10", "1 to 9"},
      {"biastee", "true", "set bias-tee in its place"}};
  for (const auto& [key, value, words] : cases) {
    soapy_.driver_settings = {{key, value}};
    expect_refusal(words);
  }
  radio_.direct_sampling = 2;
  expect_refusal("the driver has no direct sampling");
  endpoint_ += ",direct_samp=2";
  expect_refusal("input holds direct_samp; set direct-sampling in its place");
}

TEST_F(Soapy, WhatTheRadioLacksIsNamedAtTheStart) {
  samples_.format = kCu8;
  expect_refusal("format asks for CU8, and the driver offers CS16");
  soapy_.antenna = "C";
  expect_refusal("antenna C is not among the radio's: A, B");
  samples_.channels = 3;
  expect_refusal("channels is 3, and the radio receives on 2");
  endpoint_ += ",unplugged=1";
  expect_refusal("cannot open the radio (no such radio)");
}

}  // namespace
}  // namespace chirpd::io
