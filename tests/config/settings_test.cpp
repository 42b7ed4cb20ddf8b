#include "config/settings.hpp"

#include <gtest/gtest.h>

#include <random>

#include "config/settings_file.hpp"
#include "daemon/control/control_socket.hpp"
#include "daemon/settings.hpp"
#include "io/sinks/zmq/kind.hpp"
#include "io/sources/radio/settings.hpp"
#include "io/sources/soapy/kind.hpp"
#include "io/sources/zmq/kind.hpp"
#include "tests/config/loading.hpp"

namespace chirpd::config {
namespace {

using test::kAnySamples;
using test::load;
using test::load_file;
using test::refused;
using test::Words;
using Kind = dsp::Threshold::Kind;

constexpr std::string_view kTwoStreams =
    "format = ci16\nsample-rate = 1M\npfa = 1e-9\nfft-size = 256\nlisten = ipc://shared\n"
    "[stream.a]\n"
    "[stream.B-2]\ninput = ipc://own\nthreshold-db = 14\nfft-size = 512\n";

dsp::Search search_of(const Settings& settings, std::size_t index = 0) {
  const StreamSettings& stream = settings.streams.at(index);
  return stream.search(stream.samples());
}

std::int64_t fft_size(const Settings& settings, std::size_t index) {
  return std::get<dsp::ChirpSearch>(settings.streams.at(index).search(kAnySamples).detector)
      .fft_size;
}

TEST(Settings, WithNoneGivenThereIsOneStreamOnLoopback) {
  const Settings settings = load({});
  ASSERT_EQ(settings.streams.size(), 1U);
  EXPECT_EQ(settings.streams[0].name, "main");
  EXPECT_EQ(settings.get<io::PublishSettings>().endpoint, "tcp://127.0.0.1:5556");
  EXPECT_EQ(settings.get<daemon::ControlSettings>().endpoint, "tcp://127.0.0.1:5557");
  EXPECT_EQ(dsp::backend_request(settings.values), dsp::BackendRequest{});
  const StreamSettings& stream = settings.streams[0];
  EXPECT_EQ(stream.get<io::SourceAddress>(), (io::SourceAddress{"tcp://127.0.0.1:5555", true}));
  EXPECT_EQ(stream.get<io::ZmqSettings>().max_message_bytes, 64 << 20);
  EXPECT_EQ(stream.get<io::SourceSettings>().stall_timeout_s, 5);
  EXPECT_EQ(stream.get<io::SourceSettings>().when_full, io::WhenFull::wait);
}

TEST(Settings, TheDefaultSearchIsTheLibrarys) {
  dsp::Search search;
  search.input.sample_rate_hz = 1;
  EXPECT_EQ(search_of(load({"--format=cf32", "--sample-rate=1"})), search);
}

TEST(Settings, EachFlagReachesItsField) {
  const Settings settings = load({"--input=TCP://localhost:7000",
                                  "--socket=SUB",
                                  "--framing=bare",
                                  "--key=Iq 1",
                                  "--clock=arrival",
                                  "--buffer=8MiB",
                                  "--max-message=1M",
                                  "--stall-timeout=250ms",
                                  "--publish=tcp://*:7001",
                                  "--control=ipc://C",
                                  "--backend=cuda",
                                  "--device=1",
                                  "--threads=3",
                                  "--format=sc16",
                                  "--sample-rate=2.4M",
                                  "--center-freq=868M",
                                  "--channels=2",
                                  "--swap-iq",
                                  "--dc=keep",
                                  "--threshold-sigma=7",
                                  "--ignore=1k:2k, -4k:-3k",
                                  "--fft-size=1000",
                                  "--overlap=25%",
                                  "--window=Blackman_Harris",
                                  "--chirp-rates=-1M:1M:10k",
                                  "--max-events=60/min",
                                  "--min-duration=1ms",
                                  "--max-duration=2s",
                                  "--min-chirp-rate=5k",
                                  "--report-interval=0.1"});
  const auto format = dsp::parse_sample_format("ci16").value();
  EXPECT_EQ(settings.get<io::PublishSettings>().endpoint, "tcp://*:7001");
  EXPECT_EQ(settings.get<daemon::ControlSettings>().endpoint, "ipc://C");
  EXPECT_EQ(dsp::backend_request(settings.values),
            (dsp::BackendRequest{dsp::BackendKind::cuda, 1, 3}));
  const StreamSettings& stream = settings.streams[0];
  EXPECT_EQ(stream.get<io::SourceAddress>(), (io::SourceAddress{"tcp://127.0.0.1:7000", false}));
  const auto& zmq = stream.get<io::ZmqSettings>();
  EXPECT_EQ(std::tie(zmq.subscribe, stream.get<io::SourceSettings>().framing, zmq.key,
                     zmq.max_message_bytes),
            std::tuple(true, io::Framing::bare, std::string("Iq 1"), 1000000U));
  const auto& source = stream.get<io::SourceSettings>();
  EXPECT_EQ(std::tie(source.clock, source.buffer_bytes, source.when_full, source.stall_timeout_s),
            std::tuple(io::ClockMode::arrival, 8U << 20, io::WhenFull::drop, 0.25));
  EXPECT_EQ(search_of(settings),
            (dsp::Search{{format, 2.4e6, 868e6, 2, true, false},
                         {Kind::sigma, 7},
                         {0.1, 1, 1e-3, 2, 5e3},
                         {{1e3, 2e3}, {-4e3, -3e3}},
                         dsp::ChirpSearch{1000, 0.25, dsp::Window::blackman_harris,
                                          dsp::BankRange{-1e6, 1e6, 1e4}}}));
}

TEST(Settings, EachPulseFlagReachesItsField) {
  const auto pulse = [](Words flags) {
    flags.emplace_back("--detector=pulse");
    return std::get<dsp::PulseSearch>(load(flags).streams[0].search(kAnySamples).detector);
  };
  EXPECT_EQ(pulse({}), dsp::PulseSearch{});
  EXPECT_EQ(
      pulse({"--dm=-50:60 pc/cm3", "--min-width=250 us", "--max-width=4Ki", "--block-size=32Ki"}),
      (dsp::PulseSearch{dsp::BankRange{-50, 60, {}}, {}, {250e-6, true}, {4096}, 32768}));
  EXPECT_EQ(pulse({"--dm=-830:-50, 0, 50 : 830 : 2"}).dm,
            dsp::Bank(std::vector<dsp::BankRange>{{-830, -50, {}}, {0, 0, {}}, {50, 830, 2}}));
  EXPECT_EQ(pulse({"--waveform=LFM: -2 MHz : 400us"}).waveform,
            dsp::Waveform(dsp::Lfm{-2e6, 400e-6}));
}

TEST(Settings, EachRadarFlagReachesItsField) {
  const std::string shape =
      "detector = Range_Doppler\npulses = 230\npulse-samples = 190\npulse-period = 184us\n";
  dsp::RangeDopplerSearch radar{230, 190, 184e-6, {}, -60e12};
  EXPECT_EQ(load_file(shape, {"--slope=-60 MHz/us"}).streams[0].search(kAnySamples).detector,
            dsp::DetectorSearch(radar));
  radar = {230,
           190,
           184e-6,
           0.05,
           {},
           dsp::Lfm{4e6, 20e-6},
           dsp::Window::rect,
           dsp::Window::hann,
           dsp::PulseLayout::dca1000_four_lane,
           3,
           dsp::Cfar::so,
           {1, 3},
           dsp::CfarCells{8, 8},
           dsp::Clutter::mti2,
           false,
           0.25};
  EXPECT_EQ(
      load_file(shape + "slope = 1T",
                {"--frame-period=50ms", "--waveform=lfm:4M:20us", "--window=rect", "--taper=hann",
                 "--layout=DCA1000-4lane", "--transmitters=3", "--cfar=so", "--guard=1, 3",
                 "--train=8", "--clutter=mti2", "--blanking=off", "--range-bias=0.25"})
          .streams[0]
          .search(kAnySamples)
          .detector,
      dsp::DetectorSearch(radar));
}

TEST(Settings, ARadarIsToldAllThatItLacks) {
  EXPECT_TRUE(refused([] { return load_file("\ndetector = range-doppler\npulse-samples = 8"); },
                      {"site.conf:2:", "needs pulses, pulse-period, slope (FMCW) or waveform"}));
}

TEST(Settings, StreamsOfOneSourceShareItsRadarsTiming) {
  const std::string site =
      "slope = 1T\npulses = 4\npulse-samples = 8\npulse-period = 1ms\n[stream.chirps]\n"
      "[stream.apart]\nlisten = ipc://b\n[stream.a]\ndetector = range-doppler\n"
      "[stream.b]\ndetector = range-doppler\n";
  const Settings settings = load_file(site + "pulses = 16");
  EXPECT_EQ(settings.streams.at(0).samples().cadence, (dsp::Cadence{4, 8, 1e-3, 4e-3}));
  EXPECT_FALSE(settings.streams.at(1).samples().cadence);
  EXPECT_TRUE(refused([&] { return load_file(site + "frame-period = 1"); },
                      {":12: frame-period differs between streams a and b"}));
}

TEST(Settings, ASectionSkipsInheritedKeysOfAnotherDetector) {
  const Settings settings = load_file(
      "fft-size = 64\nwindow = rect\ndm = 55\nslope = 1T\npulses = 8\npulse-samples = 9\n"
      "[stream.chirps]\n[stream.bursts]\ndetector = pulse\n"
      "[stream.echoes]\ndetector = pulse\nwaveform = lfm:1:2\n"
      "[stream.plain]\ndetector = pulse\nwaveform = none\n"
      "[stream.cars]\ndetector = range-doppler\npulse-period = 1\n",
      {"--max-width=32"});
  const std::vector<dsp::DetectorSearch> expected{
      dsp::ChirpSearch{64, 0.5, dsp::Window::rect},
      dsp::PulseSearch{.dm = std::vector{55.0}, .max_width{32}},
      dsp::PulseSearch{.waveform = dsp::Lfm{1, 2}, .max_width{32}},
      dsp::PulseSearch{.max_width{32}},
      dsp::RangeDopplerSearch{8, 9, 1, {}, 1e12, {}, dsp::Window::rect}};
  ASSERT_EQ(settings.streams.size(), expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i)
    EXPECT_EQ(settings.streams[i].search(kAnySamples).detector, expected[i]) << i;
}

TEST(Settings, ASettingOfAnotherDetectorIsRefusedByName) {
  EXPECT_TRUE(refused([] { return load({"--dm=55"}); },
                      {"dm is not a setting of the chirp detector", "set detector to pulse"}));
  EXPECT_TRUE(refused(
      [] {
        return load({"--detector=pulse", "--window=rect"});
      },
      {"window", "chirp or range-doppler"}));
  EXPECT_TRUE(refused([] { return load_file("detector = pulse\nmin-chirp-rate = 1"); },
                      {":2: min-chirp-rate"}));
  EXPECT_TRUE(refused([] { return load_file("[stream.a]\ncfar = os"); }, {":2: cfar"}));
  EXPECT_TRUE(refused([] { return load_file("detector = pulse\ndm = 1\nwaveform = a.cf32"); },
                      {":3: waveform and dm on line 2"}));
}

TEST(Settings, TheCommandLineMayPickAnotherDetectorThanTheFiles) {
  EXPECT_EQ(
      load_file("fft-size = 64", {"--detector=pulse"}).streams[0].search(kAnySamples).detector,
      dsp::DetectorSearch(dsp::PulseSearch{}));
}

TEST(Settings, ARecordedWaveformIsReadOnceFromBesideTheFileThatNamesIt) {
  const test::ScratchFolder folder;
  const Command command{"chirpd", "", "", {}, all_topics()};
  const Words flags{
      "--config",
      folder.write("site.conf",
                   "detector = pulse\nwaveform = My code.cf32\n[stream.a]\n[stream.b]")};
  const CommandLine line = parse_command_line(daemon::settings_table(), command, flags);
  const dsp::RecordedWaveform code{folder.path("My code.cf32"), {{1, 0}, {-1, 0}}, {}};
  Words paths;
  const Settings settings = daemon::load_settings(line, [&](const std::string& path) {
    paths.push_back(path);
    return dsp::RecordedWaveform(code);
  });
  EXPECT_EQ(paths, Words{code.name});
  EXPECT_EQ(std::get<dsp::PulseSearch>(settings.streams[1].search(kAnySamples).detector).waveform,
            dsp::Waveform(code));
  const auto fail = [](const std::string& path) -> dsp::RecordedWaveform {
    throw std::runtime_error(path + ": gone");
  };
  EXPECT_TRUE(refused([&] { return daemon::load_settings(line, fail); },
                      {"site.conf:2: waveform", "code.cf32: gone"}));
}

TEST(Settings, WhenFullFollowsTheSocketUnlessItIsSet) {
  EXPECT_EQ(
      load({"--socket=sub", "--when-full=wait"}).streams[0].get<io::SourceSettings>().when_full,
      io::WhenFull::wait);
  EXPECT_EQ(load({"--when-full=drop"}).streams[0].get<io::SourceSettings>().when_full,
            io::WhenFull::drop);
}

TEST(Settings, AFileReadsTheSameHoweverItWasTyped) {
  const dsp::Search expected =
      search_of(load({"--sample-rate=1e6", "--format=cf32", "--chirp-rates=-2e6:2e6"}));
  for (const char* text : {
           "sample-rate = 1M\nformat = cf32\nchirp-rates = -2M:2M\n",
           "\ufeffsample-rate = 1M\r\nformat = cf32\r\nchirp-rates = -2M:2M\r\n",
           "sample-rate = 1M\u00a0# pasted\rformat = cf32\rchirp-rates = -2M:2M",
           "; one\n\n\tSample_Rate=1e6  # a=b\nFORMAT: CF32\t; c\nchirp-rates: -2e6 : +2e6",
           "\"sample-rate\" = \"1 MHz\" # x\nformat = 'fc32'\nchirp-rates = -2MHz/s:2MHz/s\n",
           "format = cf32\n[ Stream.main ] # only\nsample-rate = 1M\nchirp-rates = -2M:2M\n",
       }) {
    EXPECT_EQ(search_of(load_file(text)), expected) << text;
  }
}

TEST(Settings, TextKeepsItsCaseAndItsMarks) {
  EXPECT_EQ(load_file("key = A#b;c=d # note").streams[0].get<io::ZmqSettings>().key, "A#b;c=d");
  EXPECT_EQ(load_file("key = ' a # \"b\" '").streams[0].get<io::ZmqSettings>().key, " a # \"b\" ");
  EXPECT_EQ(load_file("listen: ipc:///Run/a_b").streams[0].get<io::SourceAddress>().endpoint,
            "ipc:///Run/a_b");
}

TEST(Settings, ASectionInheritsAndOneOfAGroupReplacesAnother) {
  const Settings settings = load_file(kTwoStreams);
  ASSERT_EQ(settings.streams.size(), 2U);
  EXPECT_EQ(settings.streams[1].name, "B-2");
  EXPECT_EQ(search_of(settings, 1).input, search_of(settings, 0).input);
  EXPECT_EQ(settings.streams[0].get<dsp::Threshold>(), (dsp::Threshold{Kind::pfa, 1e-9}));
  EXPECT_EQ(settings.streams[1].get<dsp::Threshold>(), (dsp::Threshold{Kind::snr_db, 14}));
  EXPECT_EQ(fft_size(settings, 0), 256);
  EXPECT_EQ(fft_size(settings, 1), 512);
  EXPECT_TRUE(settings.streams[0].get<io::SourceAddress>().bind);
  EXPECT_FALSE(settings.streams[1].get<io::SourceAddress>().bind);
  EXPECT_EQ(daemon::sources_of(settings).size(), 2U);
}

TEST(Settings, TheCommandLineBeatsEverySection) {
  const Settings settings =
      load_file(kTwoStreams, {"--fft-size=64", "--false-alarm-rate=2/s", "--listen=ipc://one"});
  for (std::size_t i = 0; i < 2; ++i) {
    EXPECT_EQ(fft_size(settings, i), 64);
    EXPECT_EQ(settings.streams[i].get<dsp::Threshold>(),
              (dsp::Threshold{Kind::false_alarm_rate, 2}));
  }
  EXPECT_EQ(daemon::sources_of(settings).size(), 1U);
}

TEST(Settings, ARadioImpliesItsFormatAndIsNotHeldBack) {
  const StreamSettings rtl =
      load({"--input=RTL_TCP://localhost:1234", "--sample-rate=1M", "--gain=28.5 dB", "--ppm=-3"})
          .streams.at(0);
  EXPECT_EQ(rtl.get<io::SourceAddress>().endpoint, "rtl_tcp://127.0.0.1:1234");
  EXPECT_EQ(rtl.samples().format, dsp::parse_sample_format("cu8"));
  EXPECT_EQ(rtl.get<io::RadioSettings>().gain_db, 28.5);
  EXPECT_EQ(rtl.get<io::RadioSettings>().ppm, -3);
  EXPECT_EQ(rtl.get<io::SourceSettings>().when_full, io::WhenFull::drop);
  const StreamSettings soapy = load({"--input=Soapy:driver=X", "--sample-rate=1M"}).streams.at(0);
  EXPECT_EQ(soapy.get<io::SourceAddress>().endpoint, "soapy:driver=X");
  EXPECT_EQ(soapy.samples().format, dsp::parse_sample_format("cf32"));
}

TEST(Settings, ADonglesOutermostRatesAreAllowed) {
  for (const double rate_hz : {225'001, 300'000, 900'001, 3'200'000}) {
    const Settings settings =
        load({"--input=rtl_tcp://127.0.0.1:1234", "--sample-rate=" + std::to_string(rate_hz)});
    EXPECT_EQ(settings.streams.at(0).samples().sample_rate_hz, rate_hz);
  }
}

TEST(Settings, ADriversOwnSettingsKeepTheirOrder) {
  const Settings settings = load_file(
      "input = soapy:driver=x\nsample-rate = 1M\ncenter-freq = 7M\ndirect-sampling = Q\n"
      "bias-tee = on\ndriver-settings = z = 1, Agc=a=b");
  const StreamSettings& stream = settings.streams.at(0);
  EXPECT_EQ(stream.get<io::RadioSettings>().direct_sampling, 2);
  EXPECT_TRUE(stream.get<io::RadioSettings>().bias_tee);
  EXPECT_EQ(stream.get<io::SoapySettings>().driver_settings,
            (std::vector<std::pair<std::string, std::string>>{{"z", "1"}, {"Agc", "a=b"}}));
}

TEST(Settings, WhatARadioCannotDoIsRefused) {
  const std::string rtl = "--input=rtl_tcp://127.0.0.1:1234";
  const std::string rate = "--sample-rate=1M";
  const std::vector<std::pair<Words, std::string>> cases{
      {{rtl}, "Set sample-rate"},
      {{rtl, rate, "--format=ci16"}, "format must be cu8"},
      {{rtl, rate, "--channels=2"}, "channels must be 1"},
      {{rtl, rate, "--center-freq=5G"}, "center-freq must be"},
      {{rtl, "--sample-rate=225k"}, "The nearest is 225001"},
      {{rtl, "--sample-rate=300001"}, "The nearest are 300000 and 900001"},
      {{rtl, "--sample-rate=900k"}, "The nearest are 300000 and 900001"},
      {{rtl, "--sample-rate=3200001"}, "The nearest is 3200000"},
      {{rtl, rate, "--direct-sampling=q"}, "direct-sampling needs a center-freq"},
      {{rtl, rate, "--direct-sampling=q", "--center-freq=29M"}, "28.8 MHz at most"},
      {{rtl, rate, "--driver-settings=a=1"}, "driver-settings is for"},
      {{"--direct-sampling=i"}, "direct-sampling is for"},
      {{"--bias-tee"}, "bias-tee is for"},
      {{rtl, rate, "--ppm=0.5"}, "ppm must be whole"},
      {{rtl, rate, "--antenna=RX2"}, "antenna is for"},
      {{"--input=rtl_tcp://127.0.0.1", rate}, "has no port"},
      {{"--input=soapy:hackrf", rate}, "KEY=VALUE"},
      {{"--input=soapy:driver=x", rate, "--format=ri16"}, "format must be complex"},
      {{"--gain=20"}, "gain is for"},
      {{"--ppm=2"}, "ppm is for"},
      {{"--publish-pmt=tcp://127.0.0.1:5556"}, "publish-pmt and publish"}};
  for (const auto& one : cases) EXPECT_TRUE(refused([&] { return load(one.first); }, {one.second}));
}

TEST(Settings, NoneUndoesAnInheritedValue) {
  const Settings settings = load_file(
      "ignore = 1:2\nmin-duration = 1\nkey = k\n[stream.a]\nignore = None\nmin-duration = none\n"
      "key = ''");
  EXPECT_TRUE(settings.streams[0].search(kAnySamples).ignore.empty());
  EXPECT_FALSE(settings.streams[0].get<dsp::Reporting>().min_duration_s);
  EXPECT_EQ(settings.streams[0].get<io::ZmqSettings>().key, "");
}

TEST(Settings, BeatARecordingButDefaultsDoNot) {
  const dsp::SampleFacts recording{dsp::parse_sample_format("cu8"), 250e3, 433e6, 2};
  const StreamSettings stream = load({"--sample-rate=1M"}).streams[0];
  EXPECT_EQ(stream.search(stream.samples().over(recording)).input,
            (dsp::Input{*recording.format, 1e6, 433e6, 2}));
  EXPECT_EQ(load({"--center-freq=0"}).streams[0].samples().over(recording).center_freq_hz, 0);
}

TEST(Settings, AFormatOrRateIsNeverGuessed) {
  for (const auto& [flag, missing] :
       {std::pair{"--format=cu8", "sample-rate"}, {"--sample-rate=1M", "format"}}) {
    try {
      static_cast<void>(search_of(load({flag})));
      ADD_FAILURE() << missing;
    } catch (const dsp::SettingError& error) {
      EXPECT_EQ(error.setting(), missing);
    }
  }
}

TEST(Settings, ADetectorsRefusalGetsTheLineThatTookEffect) {
  const dsp::SettingError error("fft-size", "needs 9 GiB.");
  const Settings settings = load_file(kTwoStreams);
  EXPECT_TRUE(refused([&]() -> int { throw settings.streams[0].origins.locate(error); },
                      {"site.conf:4: fft-size needs 9 GiB.", "stream a"}));
  EXPECT_TRUE(refused([&]() -> int { throw settings.streams[1].origins.locate(error); },
                      {"site.conf:10: fft-size needs 9 GiB.", "stream B-2"}));
  EXPECT_STREQ(
      load_file("fft-size = 32", {"--fft-size=64"}).streams[0].origins.locate(error).what(),
      "fft-size needs 9 GiB.");
}

TEST(Settings, AWrongFileIsRefusedWithItsLine) {
  std::string crowd;
  for (std::size_t i = 0; i <= kMaxStreams; ++i) crowd += "[stream." + std::to_string(i) + "]\n";
  const std::vector<std::pair<std::string, Words>> cases{
      {"\r\n# a\r\nfft-sise = 64", {"site.conf:3: \"fft-sise\"", "The nearest is fft-size."}},
      {"centre_frequency = 1", {"The nearest is center-freq."}},
      {"swap-iq", {":1:", "NAME = VALUE"}},
      {"fft-size = # later", {":1: fft-size has no value", "whole number"}},
      {"key = \"open", {":1: key has no closing quote"}},
      {"chirp-rates = \"1\", \"2\"", {":1: chirp-rates", "after its closing quote"}},
      {"dc = keep\ndc = keep", {":2: dc is already set on line 1"}},
      {"pfa = 0.1\nthreshold-db = 9", {":2: threshold-db and pfa on line 1"}},
      {"listen = ipc://a\ninput = ipc://b", {":2: input and listen"}},
      {"overlap = 2\n[stream.a]\noverlap = 0", {":1: overlap"}},
      {"config = other.conf", {":1: config works only on the command line"}},
      {"[stream.a]\nbackend = cpu", {":2: backend", "above the first section"}},
      {"[roof]", {":1:", "[stream.NAME]"}},
      {"[stream.a b]", {":1:", "[stream.NAME]"}},
      {"[stream.ab", {":1:", "[stream.NAME]"}},
      {"[stream." + std::string(65, 'a') + "]", {"up to 64"}},
      {"[stream.a]\n[stream.A]", {":2:", "on line 1"}},
      {crowd, {":257:", "at most 256 streams"}},
      {"[stream.a]\n[stream.b]\nformat = cu8", {":3: format differs between streams a and b"}},
      {"[stream.a]\nbuffer = 1MiB\n[stream.b]", {":2: buffer differs"}},
      {"listen = tcp://localhost:5556", {":1: listen and publish"}},
      {"control = tcp://127.0.0.1:5556", {":1: control and publish"}},
      {"max-duration = 1ms\nmin-duration = 1s",
       {":2: min-duration 1 s is above max-duration 1 ms"}},
      {std::string("\xff\xfek\0e\0y\0", 8), {"UTF-16"}},
      {std::string(kMaxFileBytes + 1, '#'), {"too large", "4 MiB"}},
  };
  for (const auto& test : cases) {
    EXPECT_TRUE(refused([&] { return load_file(test.first); }, test.second));
  }
}

TEST(Settings, AFileThatCannotBeReadIsNamed) {
  const test::ScratchFolder folder;
  EXPECT_TRUE(refused(
      [&] {
        return load({"--config", folder.path("no.conf")});
      },
      {"no.conf", "No such file"}));
  EXPECT_TRUE(refused([&] { return load({"--config", folder.path("")}); }, {"Is a directory"}));
}

TEST(Settings, AClientMayNameAnEndpointThatIsAnotherDefault) {
  const Command status{"chirpctl status", "", "", {}, {}, {"control"}};
  const Words words{"--control=tcp://127.0.0.1:5556"};
  EXPECT_EQ(daemon::load_settings(parse_command_line(daemon::settings_table(), status, words))
                .get<daemon::ControlSettings>()
                .endpoint,
            "tcp://127.0.0.1:5556");
}

TEST(Settings, AClientReadsAFileWhoseSearchesTheDaemonsFlagsComplete) {
  const test::ScratchFolder folder;
  const Command status{"chirpctl status", "", "", {}, {dsp::Topic::file}};
  for (const std::string search :
       {"dm = 5", "detector = range-doppler", "radar-config = far.cfg"}) {
    const Words words{"--config", folder.write("site.conf", "control = ipc://c\n" + search)};
    EXPECT_EQ(daemon::load_settings(parse_command_line(daemon::settings_table(), status, words))
                  .get<daemon::ControlSettings>()
                  .endpoint,
              "ipc://c");
  }
}

TEST(Settings, ADescribedSearchReadsBackTheSame) {
  std::mt19937 random(4);
  const auto real = [&](double most) {
    return most * std::uniform_real_distribution<double>(0.001, 0.999)(random);
  };
  for (int i = 0; i < 100; ++i) {
    dsp::Search search{{dsp::parse_sample_format(i % 2 == 0 ? "ru16_be" : "cf64").value(),
                        real(1e9), -real(1e10), i + 1, i % 2 == 0, i % 3 == 0},
                       {static_cast<Kind>(i % 4), real(1)},
                       {real(10), 1 + real(1e4), real(1), std::nullopt, real(1e15)},
                       std::vector<dsp::Band>(i % 3, {-real(1e6), real(1e6)}),
                       dsp::ChirpSearch{16 + i, real(.9), static_cast<dsp::Window>(i % 3),
                                        i % 5 == 0 ? dsp::Bank(std::vector{-real(1e-3), real(1e17)})
                                                   : dsp::BankRange{-1e6, real(1e6), real(1e4)}}};
    if (i % 5 == 1) {
      std::get<dsp::ChirpSearch>(search.detector).rates_hz_s =
          std::vector<dsp::BankRange>{{-real(1e3), 0, {}}, {5, 5, {}}, {1e3, 2e3, 1 + real(9)}};
    }
    if (i % 10 >= 4) search.reporting.min_chirp_rate_hz_s.reset();
    std::optional<dsp::Waveform> waveform;
    if (i % 3 == 1) waveform = dsp::Lfm{-real(1e9), real(1e-3)};
    if (i % 3 == 2) waveform = dsp::RecordedWaveform{"a b/c:d.cf32", {}, {}};
    if (i % 10 >= 7) {
      search.ignore.clear();
      search.detector =
          dsp::RangeDopplerSearch{i,
                                  2 * i,
                                  real(1),
                                  i % 2 == 0 ? std::optional(real(9)) : std::nullopt,
                                  waveform ? std::nullopt : std::optional(-real(1e14)),
                                  waveform,
                                  static_cast<dsp::Window>(i % 3),
                                  static_cast<dsp::Window>(i / 3 % 3),
                                  static_cast<dsp::PulseLayout>(i % 4),
                                  i,
                                  static_cast<dsp::Cfar>(i / 2 % 4),
                                  {i % 5, i % 7},
                                  dsp::CfarCells{i % 11, i % 13},
                                  static_cast<dsp::Clutter>(i / 3 % 4)};
    } else if (i % 10 >= 4) {
      dsp::PulseSearch pulse{{}, waveform, {real(1e-4), true}, {1.0 + i}};
      if (i % 2 == 0 && !waveform) pulse.dm = dsp::BankRange{-real(99), real(99), {}};
      if (i % 4 == 0) pulse.block_size = dsp::kMinBlockSize << (i % 17);
      search.detector = pulse;
    }
    Words flags;
    for (const auto& [name, value] : dsp::describe(search))
      flags.insert(flags.end(), {"--" + name, value});
    EXPECT_EQ(search_of(load(flags)), search) << testing::PrintToString(flags);
  }
}

TEST(Settings, ADamagedFileIsReadOrRefusedWithItsLine) {
  constexpr std::string_view kLetters = "[].=:#;'\" \n\r-_a1\xff";
  std::mt19937 random(5);
  int accepted = 0;
  for (int i = 0; i < 500; ++i) {
    std::string text(kTwoStreams);
    for (int edit = 0; edit <= i % 3; ++edit) {
      text.replace(random() % text.size(), random() % 3, 1, kLetters[random() % kLetters.size()]);
    }
    try {
      EXPECT_FALSE(load_file(text).streams.empty());
      ++accepted;
    } catch (const Error& error) {
      EXPECT_NE(std::string_view(error.what()).find("site.conf:"), std::string::npos) << text;
    }
  }
  EXPECT_GT(accepted, 10);
}

}  // namespace
}  // namespace chirpd::config
