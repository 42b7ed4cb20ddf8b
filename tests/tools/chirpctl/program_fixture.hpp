#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "dsp/core/settings/text.hpp"
#include "tests/scratch_folder.hpp"
#include "tools/chirpctl/client/json_object.hpp"
#include "tools/chirpctl/process/child_process.hpp"

namespace chirpd::test {

using Words = std::vector<std::string>;
using Events = std::vector<chirpctl::JsonObject>;

/// Only ever reached by a test that fails.
inline constexpr std::chrono::seconds kPatience{120};

inline Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

template <typename Condition>
bool eventually(Condition holds) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

struct Outcome {
  int status = -1;
  std::string out;
  std::string err;

  /// The JSON lines of one type.
  [[nodiscard]] Events events(std::string_view type) const {
    Events found;
    for (const std::string_view line : dsp::split(out, '\n')) {
      if (line.empty()) continue;
      const auto event = chirpctl::JsonObject::parse(line);
      EXPECT_TRUE(event) << line;
      if (event && event->text("type") == type) found.push_back(*event);
    }
    return found;
  }
};

/// One of the built programs, running, with its output kept.
class Program {
 public:
  Program(const std::string& name, const Words& args, const std::string& input = "/dev/null")
      : process_(Words{CHIRPD_BIN_DIR "/" + name} + args,
                 {input, folder_.path("out"), folder_.path("err")}) {}

  [[nodiscard]] Outcome so_far() const {
    return {-1, read_file(folder_.path("out")), read_file(folder_.path("err"))};
  }

  /// Waits for a phrase on either of its outputs.
  [[nodiscard]] bool says(std::string_view phrase) const {
    return eventually([&] {
      const Outcome now = so_far();
      return (now.out + now.err).find(phrase) != std::string::npos;
    });
  }

  void signal(int number) const { process_.signal(number); }

  Outcome finish() {
    const int status = process_.wait(kPatience).value_or(-1);
    Outcome outcome = so_far();
    outcome.status = status;
    return outcome;
  }

 private:
  ScratchFolder folder_;
  chirpctl::ChildProcess process_;
};

class ProgramTest : public testing::Test {
 protected:
  static Outcome run(const Words& args, const std::string& input = "/dev/null") {
    return Program("chirpctl", args, input).finish();
  }

  /// A quarter of a second at 1 MS/s, with one chirp for expect_the_chirp().
  std::string synth(const std::string& name, const Words& more = {}) {
    const Outcome made = run(Words{"synth", folder_.path(name), "--duration=250ms",
                                   "--chirps=150ms:20ms:123k:1.3M:-6dB"} +
                             more);
    EXPECT_EQ(made.status, 0) << made.err;
    return folder_.path(name);
  }

  static void expect_the_chirp(const Outcome& outcome, double center_freq_hz = 0) {
    constexpr double kFrame = 4096;
    constexpr double kBinHz = 1e6 / kFrame;
    const Events found = outcome.events("detection");
    ASSERT_EQ(found.size(), 1U) << outcome.out << outcome.err;
    const double middle = found[0].number("sample") + found[0].number("samples") / 2;
    EXPECT_NEAR(middle, 160'000, kFrame);
    EXPECT_NEAR(found[0].number("chirp_rate_hz_s"), 1.3e6, 3 * kBinHz * kBinHz);
    EXPECT_NEAR(found[0].number("freq_hz"), center_freq_hz + 123e3 + 1.3 * (middle - 160'000),
                3 * kBinHz);
  }

  const Words search_{"--backend=cpu", "--threads=1", "--chirp-rates=1M:1.6M"};
  ScratchFolder folder_;
};

}  // namespace chirpd::test
