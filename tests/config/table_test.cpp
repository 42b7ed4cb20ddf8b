#include "config/table.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <map>

#include "config/help.hpp"
#include "daemon/settings.hpp"
#include "tests/config/loading.hpp"

namespace chirpd::config {
namespace {

using test::load;
using test::load_file;
using test::refused;
using test::Words;

std::string repeated(const std::string& item, std::size_t count) {
  std::string list = item;
  for (std::size_t i = 1; i < count; ++i) list.append(",").append(item);
  return list;
}

TEST(Table, EverySettingRefusesWrongValuesWithItsNameLineAndWhatIsAllowed) {
  const std::map<std::string_view, Words> wrong{
      {"listen", {"5555", "tcp://host", "tcp://:1", "tcp://a b:1", "udp://h:1", "ipc://"}},
      {"input", {"tcp://*:5555", "tcp://h:0", "tcp://h:65536", "tcp://h:1x", "tcp://h:-1"}},
      {"socket", {"push"}},
      {"framing", {"json"}},
      {"key", {std::string(256, 'k')}},
      {"clock", {"gps"}},
      {"buffer", {"64", "-1MiB", "1TiB"}},
      {"max-message", {"0", "1024.5", "17GiB"}},
      {"when-full", {"block"}},
      {"stall-timeout", {"0", "5m", "5 Hz"}},
      {"format", {"cf33", "float"}},
      {"sample-rate", {"0", "-1M", "nan", "inf", "2,4M", "2.4m", "2T"}},
      {"center-freq", {"433mhz", "2e15"}},
      {"channels", {"0", "1.5", "268435457"}},
      {"channel-width", {"0", "-1k", "2T"}},
      {"sideband", {"both"}},
      {"publish", {"ipc://" + std::string(108, 'p')}},
      {"control", {":5557"}},
      {"backend", {"opencl"}},
      {"device", {"-1", "256"}},
      {"threads", {"-1", "1025"}},
      {"detector", {"sweep"}},
      {"false-alarm-rate", {"0", "-1/s", "1/week"}},
      {"pfa", {"0", "1", "2"}},
      {"threshold-sigma", {"0", "5dB"}},
      {"threshold-db", {"-21", "201", "3mdB"}},
      {"ignore", {"1M", "2M:1M", "1:1", "1:2:3", "1:2,", repeated("1:2", 1025)}},
      {"swap-iq", {"maybe"}},
      {"dc", {"off"}},
      {"fft-size", {"-1", "0", "15", "12.5", "4000000000000", "4,096", "4096;"}},
      {"overlap", {"1", "-0.1", "50", "0,5"}},
      {"window", {"hamming"}},
      {"sum-frames", {"0", "1025", "2.5"}},
      {"chirp-rates",
       {"5:1", "-1G:1G:0.001", "0:1:0", "0:1:-1", "-1M:1k:1M:2", "0:10:100", "1:", "1,,2",
        "1,000,000", "1,3:2", "0:1,000", "1:6e5:1,-6e5:-1:1", "2e18", "0:1048576:1",
        repeated("1", 1048577)}},
      {"dm", {"2e6", "5:1", "0:1e6:0.1", "50 Hz"}},
      {"waveform",
       {"lfm", "lfm:2M", "lfm:2M:0", "lfm:400us:2M", "lfm:1:1:1", std::string(4097, 'w')}},
      {"dedispersion", {"tree", "none"}},
      {"min-width", {"0", "0.001", "1.5", "0ms", "-1ms", "2 Hz"}},
      {"max-width", {"16777217", "5m", "2Ms"}},
      {"block-size", {"128", "4k", "512Mi", "none"}},
      {"radar-config", {std::string(4097, 'r')}},
      {"pulses", {"0", "65537", "1.5"}},
      {"pulse-samples", {"0", "4194305"}},
      {"pulse-period", {"0", "-1us", "10 kHz"}},
      {"frame-period", {"0", "2e6"}},
      {"slope", {"0", "2e18", "60 MHz"}},
      {"taper", {"taylor"}},
      {"layout", {"dca1000"}},
      {"transmitters", {"0", "1025"}},
      {"cfar", {"cago"}},
      {"guard", {"-1", "65", "1,2,3", "1,", "1:2"}},
      {"train", {"2.5", "4,65"}},
      {"clutter", {"mti"}},
      {"blanking", {"some"}},
      {"range-bias", {"1 s", "2e6"}},
      {"item-size", {"0", "1.5", "2GiB"}},
      {"gain", {"high", "201"}},
      {"ppm", {"1001", "auto"}},
      {"antenna", {std::string(256, 'a')}},
      {"direct-sampling", {"on", "2"}},
      {"bias-tee", {"maybe"}},
      {"driver-settings", {"agc", "=1", "a=1,", "a=1,a=2"}},
      {"publish-pmt", {"5558", "rtl_tcp://127.0.0.1:1234"}},
      {"node", {"a.b", "a/b", "*", "a b", std::string(65, 'n')}},
      {"publish-nats",
       {"hub:4222", "mqtt://hub", "nats://", "nats://hub:0", "nats://a:1,", "nats://u:p@hub",
        repeated("nats://a", 17)}},
      {"publish-mqtt", {"nats://hub", "mqtt://*:1", "mqtts://hub:65536", "mqtt://hub/topic"}},
      {"max-events", {"0", "1/h"}},
      {"min-duration", {"-1s"}},
      {"max-duration", {"0"}},
      {"min-chirp-rate", {"-1"}},
      {"max-gap", {"-1s", "2h"}},
      {"occupancy-interval", {"0", "1e6"}},
      {"occupancy-points", {"0", "4097"}},
      {"group", {"cars", "trains,"}},
      {"object-gap", {"-1", "1 s"}},
      {"report-interval", {"0", "1e9"}},
      {"spectrum-interval", {"0", "1e6"}},
      {"spectrum-points", {"15", "8193"}},
      {"journal", {std::string(4097, 'j')}},
      {"journal-limit", {"1KiB", "-1"}},
      {"snippets", {std::string(4097, 's')}},
      {"snippet-limit", {"0", "1e30"}},
      {"http", {"8080", ":8080", "host", "host:0", "a b:1"}},
      {"log-level", {"loud"}},
      {"secret-key", {std::string(4097, 'k')}},
      {"allowed-keys", {std::string(4097, 'k')}},
      {"server-key", {std::string(4097, 'k')}},
      {"http-keys", {std::string(4097, 'k')}},
      {"insecure", {"maybe"}},
  };
  for (const dsp::Setting& setting : daemon::settings_table()) {
    if (setting.topic == dsp::Topic::file) continue;
    const std::string name(setting.name);
    for (const std::string& value :
         wrong.contains(name) ? wrong.at(name) : Words{std::string(4097, 'x')}) {
      const std::string given = std::string(name).append("=").append(value);
      const std::string& allowed = setting.value.allowed;
      const std::string owner = !setting.detectors.empty()
                                    ? "detector=" + std::string(setting.detectors.front())
                                : name == "dc" ? "swap-iq=off"
                                               : "dc=remove";
      EXPECT_TRUE(refused(
          [&] {
            return load({"--" + given, "--" + owner});
          },
          {name + " \"", allowed}));
      EXPECT_TRUE(refused([&] { return load_file(("\n" + given).append("\n").append(owner)); },
                          {".conf:2: " + name, allowed}));
    }
  }
}

TEST(Table, EveryDefaultReadsBackAsItIsShown) {
  for (const dsp::Setting& setting : daemon::settings_table()) {
    if (!setting.unset.empty() || setting.value.preset.empty()) continue;
    dsp::Values values;
    setting.value.store(setting.value.preset, values, {});
    EXPECT_TRUE(setting.is_default(values)) << setting.name;
  }
}

TEST(Table, TheLimitsThemselvesAreAllowed) {
  for (const char* flag : {"--fft-size=16", "--fft-size=256Mi", "--overlap=0", "--channels=1024",
                           "--chirp-rates=1:1048576:1", "--chirp-rates=5:5", "--pfa=1e-300"}) {
    EXPECT_NO_THROW(load({flag})) << flag;
  }
}

TEST(Table, EveryExampleFileDescribesWholeSearches) {
  int files = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(CHIRPD_SOURCE_DIR "/config/examples")) {
    if (entry.path().extension() != ".conf") continue;
    for (const StreamSettings& stream : load({"--config", entry.path()}).streams) {
      EXPECT_GT(stream.search(stream.samples()).input.sample_rate_hz, 0) << entry.path();
    }
    ++files;
  }
  EXPECT_GE(files, 3);
}

std::string markdown(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (std::string_view("*|[]").find(c) != std::string_view::npos) result += '\\';
    result += c;
  }
  return result;
}

std::string_view scope_name(dsp::Scope scope) {
  if (scope == dsp::Scope::process) return "process";
  return scope == dsp::Scope::source ? "source" : "stream";
}

/// The table as Markdown: the generated part of docs/settings.md.
std::string reference_tables(Table table) {
  std::string text;
  std::string_view heading;
  for (const dsp::Setting& setting : table) {
    if (heading != title(setting)) {
      text += fmt::format(
          "\n### {}\n\n| Setting | Default | Scope | Meaning | Takes |\n|---|---|---|---|---|\n",
          title(setting));
    }
    heading = title(setting);
    text += fmt::format("| `{}` | {} | {} | {} | {} |\n", setting.name, shown_default(setting, "`"),
                        scope_name(setting.scope), markdown(meaning(table, setting)),
                        markdown(setting.value.allowed));
  }
  return text;
}

TEST(Table, TheReferencePageIsCurrent) {
  const std::string path = CHIRPD_SOURCE_DIR "/docs/settings.md";
  const std::string page = test::read_file(path);
  const std::size_t mark = page.find("-->\n");
  ASSERT_NE(mark, std::string::npos);
  const std::string current = page.substr(0, mark + 4) + reference_tables(daemon::settings_table());
  if (std::getenv("CHIRPD_UPDATE_DOCS") != nullptr) std::ofstream(path) << current;
  EXPECT_TRUE(test::read_file(path) == current)
      << "docs/settings.md is stale. Run this test with CHIRPD_UPDATE_DOCS=1 to rewrite it.";
}

}  // namespace
}  // namespace chirpd::config
