#include <memory>
#include <nlohmann/json.hpp>

#include "io/events/event_json.hpp"
#include "tools/bench/workloads.hpp"
#include "tools/synth/modulations.hpp"

namespace chirpd::bench {
namespace {

constexpr io::RunStamp kEncodedRun{"20260301T123015Z-5f3a9c1e", {1'772'368'215, 123'456'789}};

std::string through_tree(const io::Event& event) { return to_object(event, kEncodedRun).dump(); }
std::string directly(const io::Event& event) { return to_json(event, kEncodedRun); }

/// Chirps, whose seven numbers all have every digit.
struct Encoding {
  static constexpr int kEvents = 2000;  ///< Few enough to be in the cache, as new ones are.
  static constexpr int kRepeats = 20;
  std::vector<io::Event> events;
  std::vector<std::string> expected;

  Encoding() {
    std::mt19937_64 random(1);
    const auto up_to = [&](double most) { return synth::uniform(random, 0, most); };
    for (std::uint64_t seq = 1; seq <= kEvents; ++seq) {
      const auto sample = static_cast<std::int64_t>(seq << 20U);
      const dsp::Detection found{
          seq,       true,      sample,     8192,
          up_to(40), up_to(99), -up_to(80), dsp::ChirpEstimate{up_to(1e6), up_to(1e9), up_to(1e8)}};
      const auto time = io::advance(kEncodedRun.wall_time, sample, 2.4e6);
      events.push_back({"main", 1, seq, io::DetectionEvent{found, up_to(0.1), time}});
      expected.push_back(through_tree(events.back()));
    }
  }

  /// How many come out as expected. Each text is dropped at once, as a sink's is.
  [[nodiscard]] int run(std::string (*encode)(const io::Event&)) const {
    int right = 0;
    for (int repeat = 0; repeat < kRepeats; ++repeat) {
      for (std::size_t i = 0; i < events.size(); ++i)
        right += encode(events[i]) == expected[i] ? 1 : 0;
    }
    return right;
  }

  [[nodiscard]] static Score score(int right) { return {kEvents * kRepeats, right, 0}; }
};

}  // namespace

void measure_encode(const Trial& trial) {
  const auto encoding = std::make_shared<const Encoding>();
  trial.time({.shape = "chirp detections to JSON, on one thread",
              .sizes = {},
              .unit = kEventRate,
              .work = Encoding::kEvents * Encoding::kRepeats,
              .contenders = {{"chirpd", encoding, [encoding] { return encoding->run(directly); }},
                             {"a tree of nlohmann::json", encoding,
                              [encoding] { return encoding->run(through_tree); }}},
              .in_thread_time = true});
}

}  // namespace chirpd::bench
