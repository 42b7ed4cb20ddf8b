#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <complex>
#include <filesystem>
#include <map>
#include <random>

#include "dsp/core/settings/search_settings.hpp"
#include "io/events/event_json.hpp"
#include "tests/config/loading.hpp"
#include "tests/dsp/backends.hpp"
#include "tools/chirpctl/output/event_csv.hpp"
#include "tools/chirpctl/output/event_table.hpp"

namespace chirpd::conformance {
namespace {

using Samples = std::vector<std::complex<float>>;

/// The detector's defaults. Where those lack something, its first file in config/examples.
dsp::Search usual_search(const dsp::DetectorKind& kind) {
  const dsp::SampleFacts facts{dsp::SampleFormat{}, 1e6};
  if (kind.lacking == nullptr)
    return test::load({"--detector", std::string(kind.name)}).streams[0].search(facts);
  std::map<std::string, dsp::Search> examples;
  for (const auto& file :
       std::filesystem::directory_iterator(CHIRPD_SOURCE_DIR "/config/examples")) {
    if (file.path().extension() != ".conf") continue;
    const config::StreamSettings stream = test::load({"--config", file.path()}).streams[0];
    if (&stream.detector() != &kind) continue;
    examples.emplace(file.path(),
                     stream.search(dsp::SampleFacts{dsp::SampleFormat{}}.over(stream.samples())));
  }
  if (examples.empty()) throw std::logic_error("it needs a file in config/examples");
  return examples.begin()->second;
}

std::vector<dsp::Detection> detections_in(const dsp::Findings& findings) {
  std::vector<dsp::Detection> detections;
  for (const dsp::Finding& finding : findings) {
    if (const auto* found = std::get_if<dsp::Detection>(&finding)) detections.push_back(*found);
  }
  return detections;
}

/// The promises that every registered detector keeps, on each back end.
class EveryDetector
    : public dsp::test::OnGpu,
      public testing::WithParamInterface<std::tuple<std::size_t, dsp::BackendKind>> {
 protected:
  void SetUp() override {
    if (std::get<1>(GetParam()) == dsp::BackendKind::cuda) {
      OnGpu::SetUp();
    } else {
      backend = dsp::test::cpu_backend();
    }
    search.threshold = {dsp::Threshold::Kind::false_alarm_rate, 1e-6};
    plan = plan_search(search, dsp::test::cpu_backend());
    frame = plan.frame_samples;
    warm = static_cast<std::int64_t>(std::ceil(plan.warm_up_s * search.input.sample_rate_hz /
                                               static_cast<double>(frame))) +
           2;
  }

  /// Where a frame's values start.
  [[nodiscard]] std::size_t at(std::int64_t frames) const {
    return frames * frame * search.input.channels;
  }

  [[nodiscard]] Samples noise(std::int64_t frames, unsigned seed) const {
    std::mt19937 random(seed);
    std::normal_distribution<float> part(0, 0.01F);
    Samples x(at(frames));
    for (auto& value : x) value = {part(random), part(random)};
    return x;
  }

  /// A tone 20 dB over the noise, in the middle half of a frame. Any detector sees something of it.
  void add_burst(Samples& x, std::int64_t in_frame) const {
    for (std::size_t i = at(1) / 4; i < at(3) / 4; ++i) {
      const std::size_t sample = i / search.input.channels;
      x[at(in_frame) + i] +=
          std::complex<float>(std::polar(0.14, 1.1 * static_cast<double>(sample)));
    }
  }

  [[nodiscard]] Samples scene(unsigned seed) const {
    Samples x = noise(warm + 20, seed);
    for (const int after : {1, 13}) add_burst(x, warm + after);
    return x;
  }

  [[nodiscard]] dsp::Findings run(const Samples& x, const dsp::Backend& on) const {
    const auto detector = make_detector(search, on);
    dsp::Findings findings;
    detector->push(std::as_bytes(std::span(x)), findings);
    detector->finish(findings);
    return findings;
  }

  /// Whether a detection lies within a frame of the one given.
  [[nodiscard]] bool is_near(const dsp::Detection& found, std::int64_t in_frame) const {
    return found.sample >= (in_frame - 1) * frame &&
           found.sample + found.samples <= (in_frame + 2) * frame;
  }

  const dsp::DetectorKind& kind = dsp::detector_kinds()[std::get<0>(GetParam())];
  dsp::Search search = usual_search(kind);
  dsp::Plan plan;
  std::int64_t frame = 0;
  std::int64_t warm = 0;  ///< In frames.
};

TEST_P(EveryDetector, FindsBurstsWhereTheyAreAndNothingElsewhere) {
  std::map<int, int> counts;
  for (const dsp::Detection& found : detections_in(run(scene(1), backend))) {
    ++counts[is_near(found, warm + 1) ? 1 : is_near(found, warm + 13) ? 2 : 0];
    EXPECT_EQ(&dsp::kind_of(found.estimate), &kind);
  }
  EXPECT_EQ(counts[0], 0);
  EXPECT_GT(counts[1], 0);
  EXPECT_GT(counts[2], 0);
}

TEST_P(EveryDetector, FindsTheSameHoweverTheBytesAreCut) {
  const Samples x = scene(2);
  const auto detector = make_detector(search, backend);
  std::mt19937 random(2);
  dsp::Findings findings;
  for (std::span bytes = std::as_bytes(std::span(x)); !bytes.empty();) {
    const std::size_t most = random() % 2 == 0 ? 13 : at(16);
    const auto piece = bytes.first(std::min(bytes.size(), 1 + random() % most));
    detector->push(piece, findings);
    if (random() % 4 == 0) detector->drain(findings);
    bytes = bytes.subspan(piece.size());
  }
  detector->finish(findings);
  EXPECT_TRUE(findings == run(x, backend));
}

TEST_P(EveryDetector, ClosesItsTracksAtAGapAndGoesOnAfterIt) {
  constexpr std::int64_t kResumed = 1'000'000;  // A frame.
  Samples before = noise(warm + 1, 3);
  add_burst(before, warm);
  Samples after = noise(12, 4);
  add_burst(after, 1);
  const auto detector = make_detector(search, backend, 7);
  dsp::Findings findings;
  detector->push(std::as_bytes(std::span(before)), findings);
  detector->finish(findings);
  const std::vector<dsp::Detection> earlier = detections_in(std::exchange(findings, {}));
  const std::uint64_t next_track = detector->next_track();
  detector->seek(kResumed * frame);
  detector->push(std::as_bytes(std::span(after)), findings);
  detector->finish(findings);

  ASSERT_FALSE(earlier.empty() || findings.empty());
  for (const dsp::Detection& found : earlier) {
    EXPECT_TRUE(found.final && found.track >= 7 && found.track < next_track);
    EXPECT_LE(found.sample + found.samples, (warm + 1) * frame);
  }
  for (const dsp::Detection& found : detections_in(findings)) {
    EXPECT_TRUE(is_near(found, kResumed + 1) && found.track >= next_track);
  }
}

TEST_P(EveryDetector, IsNeitherFiredNorBlindedByZerosNanOrInfinity) {
  Samples x = noise(warm + 24, 5);
  std::fill_n(&x[at(warm)], at(2), 0);
  std::fill_n(&x[at(warm + 4)], at(1), std::nanf(""));
  std::fill_n(&x[at(warm + 7)], at(1), HUGE_VALF);
  add_burst(x, warm + 18);
  const auto detector = make_detector(search, backend);
  dsp::Findings findings;
  detector->push(std::as_bytes(std::span(x)), findings);
  detector->finish(findings);
  EXPECT_EQ(detector->nonfinite_samples(), 2 * frame);
  EXPECT_FALSE(findings.empty());
  for (const dsp::Detection& found : detections_in(findings))
    EXPECT_TRUE(is_near(found, warm + 18));
}

TEST_P(EveryDetector, CriesWolfAsOftenAsItIsAllowed) {
  constexpr double kExpected = 100;
  const std::int64_t frames =
      std::max((std::int64_t{1} << 21) / static_cast<std::int64_t>(at(1)), 4 * warm);
  const double samples_per_s =
      plan.cadence ? plan.cadence->samples_per_s() : search.input.sample_rate_hz;
  search.threshold.value = kExpected * samples_per_s / static_cast<double>(frames * frame);
  const std::size_t count = detections_in(run(noise(frames, 6), backend)).size();
  EXPECT_LE(count, 2 * kExpected);
  EXPECT_GE(count, kExpected / 3);
}

TEST_P(EveryDetector, FindsWhatOneThreadOfTheCpuDoes) {
  const Samples x = scene(7);
  const auto strongest = [&](const dsp::Backend& on) {
    std::vector<dsp::Detection> all = detections_in(run(x, on));
    std::ranges::sort(all, std::greater(), &dsp::Detection::sigma);
    return all.at(0);
  };
  EXPECT_EQ(run(x, backend).size(), run(x, dsp::test::cpu_backend(1)).size());
  const dsp::Detection here = strongest(backend);
  const dsp::Detection there = strongest(dsp::test::cpu_backend(1));
  EXPECT_EQ(here.sample, there.sample);
  EXPECT_NEAR(here.sigma, there.sigma, there.sigma / 100);
}

TEST_P(EveryDetector, KeepsToTheFiltersAndCountsWhatMaxEventsHoldsBack) {
  const Samples x = scene(8);
  const std::size_t all = run(x, backend).size();
  search.reporting.max_events_per_s = 1;
  std::size_t counted = 0;
  for (const dsp::Finding& finding : run(x, backend)) {
    const auto* lost = std::get_if<dsp::Overflow>(&finding);
    counted += lost != nullptr ? lost->suppressed : 1;
  }
  EXPECT_EQ(counted, all);
  search.reporting.min_duration_s = 1e6;
  EXPECT_TRUE(run(x, backend).empty());
}

TEST_P(EveryDetector, HasItsFieldsInJsonCsvAndTheTable) {
  const dsp::Detection found = detections_in(run(scene(9), backend)).at(0);
  const io::Event event{"main", 1, 1, io::DetectionEvent{found, 1}};
  const auto json = nlohmann::json::parse(io::to_json(event));
  EXPECT_EQ(json.at("detector"), kind.name);
  const std::string heading =
      chirpctl::detection_row(chirpctl::view_event(io::to_json(event)).value().json).heading;
  for (const dsp::Field& field : kind.fields) {
    if (const auto value = field.read(found.estimate)) {
      EXPECT_EQ(json.at(field.key), field.unit == dsp::Unit::flag ? nlohmann::json(*value != 0)
                                                                  : nlohmann::json(*value));
      EXPECT_NE(heading.find(field.label), std::string::npos);
    }
    EXPECT_NE(chirpctl::csv_header().find(field.key), std::string::npos);
  }
  EXPECT_EQ(std::ranges::count(chirpctl::csv_row(event), ','),
            std::ranges::count(chirpctl::csv_header(), ','));
}

INSTANTIATE_TEST_SUITE_P(
    , EveryDetector,
    testing::Combine(testing::Range<std::size_t>(0, std::variant_size_v<dsp::DetectorSearch>),
                     testing::Values(dsp::BackendKind::cpu, dsp::BackendKind::cuda)),
    [](const auto& each) {
      std::string name(dsp::detector_kinds()[std::get<0>(each.param)].name);
      std::ranges::replace(name, '-', '_');
      return name + '_' + to_string(std::get<1>(each.param));
    });

TEST(Csv, StartsWithTheColumnsThatItAlwaysHad) {
  EXPECT_TRUE(chirpctl::csv_header().starts_with(
      "stream,segment,detector,track,final,time,sample,samples,duration_s,snr_db,sigma,power_dbfs,"
      "freq_hz,offset_hz,chirp_rate_hz_s,dm,frame,range_m,velocity_m_s"));
}

}  // namespace

}  // namespace chirpd::conformance
