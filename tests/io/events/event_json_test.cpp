#include "io/events/event_json.hpp"

#include <gtest/gtest.h>

#include <limits>

#include "tests/io/recorded_stream.hpp"

namespace chirpd::io {
namespace {

void expect_json(const Event::Body& body, const std::string& type, const std::string& keys) {
  const Event event{"roof", 2, 7, body};
  EXPECT_EQ(topic(event), type + "/roof/");
  EXPECT_EQ(to_json(event),
            R"({"type":")" + type + R"(","v":1,"stream":"roof","segment":2,"seq":7)" + keys + "}");
}

TEST(EventJson, EachTypeHasItsDocumentedKeys) {
  const dsp::Detection found{3, true, 1000, 500, 20.5, 14.0, -31.25, dsp::ChirpEstimate{-5, 95, 2}};
  expect_json(DetectionEvent{found, 0.5, Timestamp{1, 5}, TimeSource::file}, "detection",
              R"(,"detector":"chirp","track":3,"final":true,"sample":1000,"samples":500,)"
              R"("duration_s":0.5,"time":"1970-01-01T00:00:01.000000005Z","time_source":"file",)"
              R"("snr_db":20.5,"sigma":14.0,"power_dbfs":-31.25,"offset_hz":-5.0,"freq_hz":95.0,)"
              R"("chirp_rate_hz_s":2.0)");
  expect_json(StartEvent{{Start::Cause::retune, {kCi16, 1000, 100, 1}, {9}}, {{"fft-size", "64"}}},
              "start",
              R"(,"cause":"retune","sample":9,"time":null,"time_source":"sender",)"
              R"("format":"ci16_le","sample_rate":1000.0,"center_freq":100.0,)"
              R"("settings":{"fft-size":"64"})");
  expect_json(Gap{Gap::Cause::reconnect, 4611686018427387903}, "gap",
              R"(,"sample":4611686018427387903,"samples":null,"cause":"reconnect")");
  expect_json(ClockEvent{4, -0.25}, "clock", R"(,"sample":4,"step_s":-0.25)");
  expect_json(dsp::Overflow{dsp::Overflow::Cause::max_events, 1, 2, 3}, "overflow",
              R"(,"sample":1,"samples":2,"suppressed":3,"cause":"max-events")");
  expect_json(EndEvent{12}, "end", R"(,"samples":12)");
  expect_json(Stalled{}, "stalled", "");
  expect_json(Resumed{}, "resumed", "");
  expect_json(SpectrumEvent{dsp::SpectrumRow{1, 2, -5, 5, {-3.004F, 0}, {-9, -8}, {}}}, "spectrum",
              R"(,"sample":1,"samples":2,"time":null,"low_hz":-5.0,"high_hz":5.0,)"
              R"("power_dbfs":[-3.0,0.0],"floor_dbfs":[-9.0,-8.0])");
  expect_json(SpectrumEvent{dsp::RadarMap{1, 2, 0, 2, 2, 0, 9, -1, 1, {-1, -7, -4, -2}}},
              "spectrum",
              R"(,"sample":1,"samples":2,"time":null,"low_hz":null,"high_hz":null,)"
              R"("near_m":0.0,"far_m":9.0,"power_dbfs":[-1.0,-2.0])");
  expect_json(Counters{.samples_received = 1,
                       .samples_processed = 2,
                       .samples_dropped = 3,
                       .samples_unsearched = 11,
                       .samples_missing = 4,
                       .samples_overdue = 12,
                       .samples_nonfinite = 5,
                       .samples_blanked = 14,
                       .messages_rejected = 6,
                       .packets_reordered = 15,
                       .packets_repeated = 16,
                       .packets_short = 17,
                       .packets_foreign = 18,
                       .packets_overflowed = 19,
                       .detections = 7,
                       .detections_suppressed = 13,
                       .held_back_s = 0.5,
                       .buffer_fill = 0.25,
                       .snippets_saved = 8,
                       .snippets_lost = 9,
                       .busy_s = 1.5,
                       .load = 0.75,
                       .noise_dbfs = -30,
                       .clipped_share = 0,
                       .journal = Counters::Journal::failing},
              "health",
              R"(,"samples_received":1,"samples_processed":2,"samples_dropped":3,)"
              R"("samples_unsearched":11,"samples_missing":4,"samples_overdue":12,)"
              R"("samples_nonfinite":5,"samples_blanked":14,)"
              R"("messages_rejected":6,"packets_reordered":15,"packets_repeated":16,)"
              R"("packets_short":17,"packets_foreign":18,"packets_overflowed":19,)"
              R"("detections":7,"detections_suppressed":13,)"
              R"("held_back_s":0.5,"clock_offset_s":null,"buffer_fill":0.25,)"
              R"("snippets_saved":8,"snippets_lost":9,"busy_s":1.5,"load":0.75,"latency_s":null,)"
              R"("noise_dbfs":-30.0,"clipped_share":0.0,"journal":"failing")");
}

TEST(EventJson, IsValidWhateverItIsGiven) {
  expect_json(ErrorEvent{0, "\"a\"\n\xff"}, "error",
              ",\"sample\":0,\"message\":\"\\\"a\\\"\\n\xEF\xBF\xBD\"");
  expect_json(ClockEvent{0, std::numeric_limits<double>::infinity()}, "clock",
              R"(,"sample":0,"step_s":null)");
}

TEST(EventJson, TheDaemonsStampComesLast) {
  EXPECT_TRUE(to_json({"a", 0, 1, Stalled{}}, RunStamp{"r1", {60, 0}})
                  .ends_with(R"("run":"r1","wall_time":"1970-01-01T00:01:00.000000000Z"})"));
}

}  // namespace
}  // namespace chirpd::io
