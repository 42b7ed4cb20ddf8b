#include "config/command_line.hpp"

#include <gtest/gtest.h>

#include <random>

#include "daemon/settings.hpp"
#include "dsp/core/settings/text.hpp"
#include "tests/config/loading.hpp"

namespace chirpd::config {
namespace {

using test::refused;
using test::Words;

CommandLine parse(const Words& words) {
  const Command scan{"chirpctl scan",
                     "FILE [settings]",
                     "Searches a recording.",
                     {{"json", "", "Print JSON."}, {"to", "ENDPOINT", "Where to."}},
                     {dsp::Topic::search, dsp::Topic::detector},
                     {"key"},
                     1};
  return parse_command_line(daemon::settings_table(), scan, words);
}

Words settings_of(const Words& words) {
  Words result;
  for (const Assignment& given : parse(words).settings) {
    result.push_back(given.name + " " + given.value);
  }
  return result;
}

TEST(CommandLine, AValueFollowsASpaceOrAnEqualsSign) {
  EXPECT_EQ(settings_of({"--fft-size", "64", "a.wav", "--window=rect", "--key=a=b"}),
            (Words{"fft-size 64", "window rect", "key a=b"}));
}

TEST(CommandLine, AValueMayStartWithAMinusOrBeEmpty) {
  EXPECT_EQ(settings_of({"-", "--chirp-rates", "-2M:2M"}), Words{"chirp-rates -2M:2M"});
  EXPECT_EQ(settings_of({"-", "--key", "-x"}), Words{"key -x"});
  EXPECT_EQ(settings_of({"-", "--key="}), Words{"key "});
  EXPECT_EQ(settings_of({"-", "--key", ""}), Words{"key "});
}

TEST(CommandLine, ASwitchNeverSwallowsAFileName) {
  EXPECT_EQ(settings_of({"--swap-iq", "a.wav"}), Words{"swap-iq on"});
  EXPECT_EQ(settings_of({"--swap-iq", "off", "a.wav"}), Words{"swap-iq off"});
  const CommandLine line = parse({"--json", "1", "--to", "x"});
  EXPECT_EQ(line.operands, Words{"1"});
  EXPECT_TRUE(line.has("json"));
  EXPECT_EQ(line.value("to"), "x");
}

TEST(CommandLine, WordsAfterTwoDashesAreOperands) {
  const CommandLine line = parse({"--", "--help"});
  EXPECT_FALSE(line.reply);
  EXPECT_EQ(line.operands, Words{"--help"});
}

TEST(CommandLine, WrongUsageIsRefusedByName) {
  const std::vector<std::pair<Words, Words>> cases{
      {{"a", "--fft-sise=64"}, {"--fft-sise", "The nearest is --fft-size."}},
      {{"a", "--fft", "64"}, {"\"--fft\"", "--fft-size"}},
      {{"a", "-fft-size", "64"}, {"The nearest is --fft-size."}},
      {{"a", "--zzzzzzzz"}, {"chirpctl scan --help"}},
      {{"a", "--listen=ipc://x"}, {"--listen", "not an option of chirpctl scan"}},
      {{"a", "--fft-size", "--json"}, {"--fft-size needs a value", "whole number"}},
      {{"a", "--to"}, {"--to needs a value"}},
      {{"a", "--json=yes"}, {"--json takes no value"}},
      {{"a", "--to=x", "--to=y"}, {"--to is given twice"}},
      {{"a", "--chirp-rates", "2", "MHz/s"}, {"\"MHz/s\" belongs to no option"}},
      {{"--json"}, {"FILE is missing"}},
      {{"a", "--\x1b[2J"}, {"--\\x1b[2J"}},
  };
  for (const auto& test : cases) {
    EXPECT_TRUE(refused([&] { return parse(test.first); }, test.second));
  }
}

TEST(CommandLine, HelpListsWhatTheCommandTakesWithinEightyColumns) {
  const std::string help = parse({"--wrong", "--help"}).reply.value();
  for (const char* part : {"Usage: chirpctl scan FILE", "--json", "--fft-size N", "--key TEXT"}) {
    EXPECT_NE(help.find(part), std::string::npos) << part;
  }
  EXPECT_EQ(help.find("--listen"), std::string::npos);
  for (const std::string_view line : dsp::split(help, '\n')) {
    const std::size_t end = static_cast<std::size_t>(line.data() - help.data()) + line.size();
    EXPECT_LE(end - (help.rfind('\n', end - 1) + 1), 80U) << line;
  }
  EXPECT_EQ(parse({"--version"}).reply, "chirpctl " + std::string(version()) + "\n");
}

TEST(CommandLine, AnyWordsGiveOneOperandOrARefusal) {
  const Words pool{"--json", "--to", "--to=",     "--fft-size", "-1", "-",      "--", "",
                   "a",      "on",   "--swap-iq", "--=",        "-x", "--key=", "---"};
  std::mt19937 random(3);
  int accepted = 0;
  for (int i = 0; i < 2000; ++i) {
    Words words(random() % 5);
    for (std::string& word : words) word = pool[random() % pool.size()];
    try {
      EXPECT_EQ(parse(words).operands.size(), 1U);
      ++accepted;
    } catch (const Error& error) {
      EXPECT_STRNE(error.what(), "");
    }
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace chirpd::config
