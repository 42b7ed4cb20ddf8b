// Each back end's cells against plain sums in double precision, and one back end against the other.
#include <algorithm>
#include <map>
#include <numbers>
#include <numeric>
#include <random>
#include <set>
#include <tuple>

#include "dsp/detectors/pulse/filters.hpp"
#include "dsp/detectors/pulse/pulse_detector.hpp"
#include "dsp/detectors/pulse/series.hpp"
#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/pulse/pulses.hpp"
#include "tests/dsp/general_path.hpp"

namespace chirpd::dsp::test {
namespace {

using pulse::kTile;

class PulseEngine : public OnEachBackend {
 protected:
  /// Takes `x` unchanged to the ring that is searched.
  void load(const Search& search, const Signal& x) {
    engine.reset();
    design = pulse::make_design(search, backend);
    design.cells.cluster_span = 1;  // Each group leads its own cluster.
    engine = pulse::make_engine(design, backend);
    const int channels = search.input.channels;
    const std::vector<std::byte> bytes = encode(x);
    end = std::ssize(x) / channels;
    const std::size_t tile_bytes = kTile * search.input.sample_bytes();
    for (std::size_t at = 0; at < bytes.size(); at += tile_bytes) {
      engine->upload(at % (design.staging_samples * search.input.sample_bytes()),
                     std::span(bytes).subspan(at, std::min(tile_bytes, bytes.size() - at)));
      engine->survey({static_cast<std::int64_t>(at / tile_bytes), 1}, end);
      engine->surveys();
    }
    if (!design.shaped) return;
    for (int channel = 0; channel < channels; ++channel) {
      engine->set_whitening(
          channel, std::vector<float>(pulse::kWhiteningSize, 1.0F / pulse::kWhiteningSize));
    }
    for (std::int64_t hop = 0; hop * pulse::kWhiteningHop < end; ++hop)
      engine->whiten({hop, 1}, end);
  }

  [[nodiscard]] std::vector<double> expected_powers(const Signal& x, std::int64_t block,
                                                    double dm) const {
    const int channels = design.input.channels;
    std::vector<double> powers(design.block);
    for (int channel = 0; channel < channels; ++channel) {
      Signal values(design.block);
      for (int i = 0; i < design.block; ++i) {
        const std::int64_t position =
            design.block_start(block) + (i < design.block - design.lead ? i : i - design.block);
        if (position >= 0 && position < end) values[i] = x[position * channels + channel];
      }
      if (design.filtered()) {
        const auto response = pulse::block_response(design);
        values = dft(values);
        for (int bin = 0; bin < design.block; ++bin) {
          const double offset_hz =
              kRateHz * (2 * bin < design.block ? bin : bin - design.block) / design.block;
          values[bin] *= std::complex<double>(response[bin]) *
                         std::polar(1.0, -2 * std::numbers::pi * plasma_turns(dm, offset_hz));
        }
        values = dft(values, 1);
      }
      for (int i = 0; i < design.block; ++i) powers[i] += std::norm(values[i]);
    }
    return powers;
  }

  /// With a threshold of 0, every slot of the block holds its group's strongest cell.
  void expect_strongest_cells(const Signal& x, std::int64_t block) {
    const pulse::Cells& cells = design.cells;
    std::vector<std::vector<double>> sums;  // [trial], of the powers before each output.
    for (const double dm : design.dms) {
      const std::vector<double> powers = expected_powers(x, block, dm);
      std::partial_sum(powers.begin(), powers.end(),
                       sums.emplace_back(powers.size() + 1).begin() + 1);
    }
    const auto sum_of = [&](int trial, int level, int start) {
      return sums[trial][start + pulse::width_of(level)] - sums[trial][start];
    };
    std::vector<double> strongest(cells.slots());
    pulse::Gate gate{};
    for (int level = 0; level < pulse::kLevels; ++level) {
      gate.least[level] = level >= cells.min_level && level <= cells.max_level ? 0 : INFINITY;
      for (int start = 0; gate.least[level] == 0 && start < cells.hop;
           start += 1 << pulse::step_shift(level)) {
        double& best = strongest[cells.slot_of(level, start)];
        for (int trial = 0; trial < design.trials(); ++trial)
          best = std::max(best, sum_of(trial, level, start));
      }
    }

    // Apart, since a group's widest window would stand for its narrower ones.
    std::vector<pulse::Trigger> triggers;
    for (const bool narrow : {true, false}) {
      pulse::Gate some = gate;
      std::fill(some.least + (narrow ? 4 : 0), some.least + (narrow ? pulse::kLevels : 4),
                INFINITY);
      engine->start({block, 1}, {&some, 1}, end);
      std::ranges::copy(engine->collect({block, 1}), std::back_inserter(triggers));
    }
    ASSERT_EQ(triggers.size(), strongest.size() - std::ranges::count(strongest, 0));
    double worst = 0;
    for (const pulse::Trigger& trigger : triggers) {
      const double expected = strongest[cells.slot_of(trigger.level, trigger.start)];
      worst = std::max({worst, std::abs(trigger.sum - expected) / (expected + 1),
                        std::abs(sum_of(trigger.trial, trigger.level, trigger.start) - expected) /
                            (expected + 1)});
    }
    EXPECT_LT(worst, 1e-4);

    const int trial = design.trials() - 1;
    const std::int64_t start = design.block_start(block);
    const auto count = static_cast<int>(
        design.filtered() ? cells.hop : std::min<std::int64_t>(cells.hop, end - start));
    pulse::Series series(design, *engine, pulse::Series::Of::outputs, backend.kind);
    series.want(0, {start, start + count});
    series.want(trial, {start, start + count});
    series.read_wanted();
    const double expected = sums[trial][count] - sums[trial][count / 3];
    EXPECT_NEAR(series.sum(trial, {start + count / 3, start + count}), expected, 1e-4 * expected);
  }

  pulse::PulseDesign design;
  std::unique_ptr<pulse::Engine> engine;
  std::int64_t end = 0;
};
CHIRPD_ON_EACH_BACKEND(PulseEngine);

TEST_P(PulseEngine, EveryCellOfEveryBlockSizeIsThePlainSum) {
  const bool gpu = backend.kind == BackendKind::cuda;  // Each size there has its own kernel.
  for (const std::int64_t block :
       gpu ? std::vector<std::int64_t>{4096, 8192, 16384, 32768, 65536, 131072}
           : std::vector<std::int64_t>{4096, 16384}) {
    for (const int channels : {1, 2}) {
      SCOPED_TRACE(testing::Message() << block << " " << channels);
      const double dm = static_cast<double>(block) / 40;
      Search search = pulse_search({.dm = std::vector<double>{-dm, 0, dm / 3},
                                    .max_width = {static_cast<double>(block) / 4},
                                    .block_size = block});
      search.input.channels = channels;
      const Signal x = noise((block + 777) * channels, 1);
      load(search, x);
      expect_strongest_cells(x, 0);
      expect_strongest_cells(x, 1);
    }
  }
}

TEST_P(PulseEngine, EveryCellIsThePlainSumWithTuringsSharedMemory) {
  if (backend.kind != BackendKind::cuda) GTEST_SKIP() << "the CPU has one path";
  const GeneralPath general;
  for (const std::int64_t block : {4096, 8192, 16384, 32768, 65536}) {
    const Signal x = noise(2 * block + 777, 1);
    load(pulse_search({.dm = std::vector<double>{-100, 30}, .block_size = block}), x);
    expect_strongest_cells(x, 1);
  }
}

TEST_P(PulseEngine, ALargeBatchGivesTheTriggersOfItsBlocksAlone) {
  if (backend.kind != BackendKind::cuda) GTEST_SKIP() << "the CPU takes each block alone";
  std::vector<double> dms(512);
  std::iota(dms.begin(), dms.end(), -256.0);
  for (const std::int64_t block : {4096, 8192, 16384, 32768, 65536}) {
    for (const int channels : {1, 2}) {
      SCOPED_TRACE(testing::Message() << block << " " << channels);
      Search search = pulse_search({.dm = dms, .max_width = {512}, .block_size = block});
      search.input.channels = channels;
      const Signal x = noise(channels << 19, 1);
      load(search, x);
      // Noise passes these in a few cells of ten million.
      pulse::Gate gate{};
      std::ranges::fill(gate.least, INFINITY);
      for (int level = 0; level <= 9; ++level) {
        const auto terms = static_cast<float>(channels << level);
        gate.least[level] = terms + 5 * std::sqrt(terms) + (level < 3 ? 20.0F : 8.0F);
      }
      const pulse::Range all{0, static_cast<int>(end / design.cells.hop)};
      const std::vector<pulse::Gate> gates(all.count, gate);
      std::set<std::tuple<int, int, int, int>> together;
      auto alone = together;
      const auto search_into = [&](auto& found, pulse::Range range) {
        engine->start(range, std::span(gates).first(range.count), end);
        for (const pulse::Trigger& each : engine->collect(range))
          found.emplace(range.first + each.block, each.level, each.start, each.trial);
      };
      search_into(together, all);
      // A block of 4096 then has no screen.
      const auto general = block == 4096 ? std::make_unique<GeneralPath>() : nullptr;
      load(search, x);
      for (int i = 0; i < all.count; ++i) search_into(alone, {i, 1});
      EXPECT_GT(alone.size(), 0);
      EXPECT_EQ(together, alone);
    }
  }
}

TEST_P(PulseEngine, TheScreenLetsThroughAPulseOnItsThreshold) {
  if (backend.kind != BackendKind::cuda) GTEST_SKIP() << "the CPU has no screen";
  std::vector<double> dms(17);
  std::iota(dms.begin(), dms.end(), -8.0);
  std::mt19937 random(seed_in_this_round(1));
  for (int round = 0; round < 220; ++round) {
    const int level = round % 11;
    const int width = pulse::width_of(level);
    Search search = pulse_search({.dm = dms, .max_width = {1024}, .block_size = 4096});
    const int channels = search.input.channels = 1 + round % 3;
    // Without noise, nothing but the margin makes up for the rounding.
    Signal x = round % 2 == 0 ? noise(4096L * channels, round) : Signal(4096L * channels);
    const auto start = static_cast<int>(random() % 1900);
    for (int n = start * channels; n < (start + width) * channels; ++n)
      x[n] += std::polar(1 + 8 / std::sqrt(width), round + 0.01 * n);
    load(search, x);
    pulse::Gate gate{};
    std::ranges::fill(gate.least, INFINITY);
    gate.least[level] = 0;  // No block is screened for that.
    for (int pass = 0; pass < 2; ++pass) {
      engine->start({0, 1}, {&gate, 1}, end);
      const auto triggers = engine->collect({0, 1});
      ASSERT_FALSE(triggers.empty()) << round;
      gate.least[level] = std::ranges::max(triggers, {}, &pulse::Trigger::sum).sum;
    }
  }
}

TEST_P(PulseEngine, AWindowOfAnyWidthAndPlaceIsFoundOnItsThreshold) {
  for (int level = 0; level <= 9; ++level) {
    // Each in a group of its own, and at another place within it.
    const int apart = 3 * (1 << pulse::group_shift(level)) + (1 << pulse::step_shift(level));
    std::vector<int> starts;
    Signal x(8192);
    for (int start = 0; start < 4096; start += apart) {
      starts.push_back(start);
      std::fill_n(x.begin() + start, pulse::width_of(level), std::complex(1.0, 2.0));
    }
    load(pulse_search({.max_width = {512}}), x);
    pulse::Gate gate{};
    std::ranges::fill(gate.least, INFINITY);
    gate.least[level] = 5.0F * static_cast<float>(pulse::width_of(level));
    engine->start({0, 1}, {&gate, 1}, end);
    std::vector<int> found;
    for (const pulse::Trigger& trigger : engine->collect({0, 1})) found.push_back(trigger.start);
    std::ranges::sort(found);
    EXPECT_EQ(found, starts) << level;
  }
}

TEST_P(PulseEngine, EveryCellOfTheEnvelopeIsThePlainSum) {
  for (const auto& [least, most] :
       {std::pair(1.0, 1.0), {1.0, 16.0}, {2.0, 32.0}, {64.0, 1024.0}, {1.0, 131072.0}}) {
    SCOPED_TRACE(most);
    Search search = pulse_search({.min_width = {least}, .max_width = {most}});
    search.input.channels = most == 32 ? 3 : 1;
    const Signal x = noise(std::llround(most + 7001) * search.input.channels, 2);
    load(search, x);
    expect_strongest_cells(x, 0);
    expect_strongest_cells(x, 1);
  }
}

TEST_P(PulseEngine, TheOnlyHitIsFoundAtEitherEndOfABlock) {
  for (const std::int64_t at : {0, 4095}) {
    Signal x(8192);
    x[at] = 3;
    load(pulse_search({.max_width = {16}}), x);
    pulse::Gate gate{};
    std::ranges::fill(gate.least, INFINITY);
    gate.least[0] = 9;
    engine->start({0, 1}, {&gate, 1}, end);
    const auto triggers = engine->collect({0, 1});
    ASSERT_EQ(triggers.size(), 1);
    EXPECT_EQ(triggers[0].start, at);
    EXPECT_EQ(triggers[0].sum, 9);
  }
}

TEST_P(PulseEngine, APulseIsOneTriggerAtEachLevelUnlessAnotherStandsOutOfIt) {
  Signal x(8192);
  std::fill_n(x.begin() + 512, 192, 3.0);
  x[1000] = x[600] = 30;
  load(pulse_search({.max_width = {16}}), x);
  design.cells.cluster_span = 256;
  engine = pulse::make_engine(design, backend);
  engine->upload(0, encode(x));
  engine->survey({0, 8}, end);
  pulse::Gate gate{};
  std::ranges::fill(gate.least, INFINITY);
  gate.least[0] = 8;
  gate.least[4] = 100;
  engine->start({0, 1}, {&gate, 1}, end);
  std::map<int, std::vector<int>> starts;
  for (const pulse::Trigger& trigger : engine->collect({0, 1}))
    starts[trigger.level].push_back(trigger.start);
  std::ranges::sort(starts[0]);
  EXPECT_EQ(starts[0], (std::vector{600, 1000}));
  // The stretches before and after the first impulse, and each impulse.
  EXPECT_EQ(starts[4].size(), 4);
}

TEST_P(PulseEngine, ATileIsMeasuredBetweenItsPulses) {
  Signal x = noise(2L * kTile, 3);
  for (int start = 40; start < kTile; start += 250) add(x, start, burst(150, 20, 1e5));
  std::fill(x.begin() + kTile, x.end() - 100, 0);
  load(pulse_search(), x);
  engine->measure({0, 2}, 0);
  const pulse::TileNoise* tiles = engine->noise(0);
  EXPECT_NEAR(tiles[0].power, 1, 0.2);
  EXPECT_GT(tiles[0].samples, 150);
  EXPECT_LE(tiles[0].samples, kTile - 600);
  EXPECT_NEAR(std::accumulate(tiles[0].spectrum, tiles[0].spectrum + pulse::kNoiseBands, 0.0),
              pulse::kNoiseBands, 0.01);
  EXPECT_EQ(tiles[1].samples, 0);
  // Nor does it have the power of the tile that was in its place.
  engine->measure({1, 1}, 0);
  EXPECT_EQ(engine->noise(0)->power, 0);
}

using PulseAgreement = OnGpu;

/// Each report of `from` that is clear of the threshold is in `in` too.
void expect_within(const std::vector<Detection>& from, const std::vector<Detection>& in,
                   double threshold_sigma) {
  for (const Detection& report : from) {
    const bool matched = std::ranges::any_of(in, [&](const Detection& other) {
      return other.sample == report.sample && other.samples == report.samples &&
             std::abs(other.sigma / report.sigma - 1) < 0.01 &&
             pulse_estimate(other).dm == pulse_estimate(report).dm &&
             std::abs(pulse_estimate(other).offset_hz - pulse_estimate(report).offset_hz) < 10;
    });
    EXPECT_TRUE(matched || report.sigma < 1.02 * threshold_sigma)
        << report.sample << " " << report.sigma;
  }
}

TEST_F(PulseAgreement, TheGpuFindsWhatTheCpuFinds) {
  const std::vector<PulseSearch> searches{
      {},
      {.min_width = {8}, .max_width = {16384}},
      {.dm = BankRange{95, 105, {}}, .max_width = {256}},
      {.dm = BankRange{95, 105, {}}, .block_size = 8192},
      {.dm = BankRange{-20, 200, {}}, .min_width = {32}, .block_size = 32768},
      {.dm = BankRange{99, 101, {}}, .block_size = 262144},
      {.waveform = Lfm{5e5, 7e-4}}};
  Signal x = noise(1500000, 1);
  for (std::size_t n = x.size() - 1; n > 0; --n) x[n] += 0.6 * x[n - 1] + 2.0;
  add(x, 700000, burst(800000, 10, 2e5));
  std::fill_n(x.begin() + 400000, 9000, NAN);
  for (int i = 0; i < 20; ++i) {
    add_dispersed(x, 70000.3 * i + 9000, with_energy(noise(1 + i * i, i), 30 + i), 100);
    add(x, 70000L * i + 40000, with_energy(sweep(700, 5e5), 30 + i));
  }
  for (const PulseSearch& pulse : searches) {
    for (const int channels : {1, 2}) {
      SCOPED_TRACE(testing::Message() << &pulse - searches.data() << " " << channels);
      Search search = pulse_search(pulse);
      search.input.channels = channels;
      search.threshold = {Threshold::Kind::false_alarm_rate, 30};
      const auto gpu = pulses_in(scan(search, backend, x));
      const auto cpu = pulses_in(scan(search, cpu_backend(), x));
      EXPECT_GT(cpu.size(), 25);
      const double threshold_sigma = plan_search(search, backend).threshold_sigma;
      expect_within(cpu, gpu, threshold_sigma);
      expect_within(gpu, cpu, threshold_sigma);
    }
  }
}

TEST_F(PulseAgreement, ADmThatNeedsBlocksOf2To24IsFound) {
  constexpr double kDm = 6e5;
  const Search search =
      pulse_search({.dm = std::vector<double>{kDm - 5, kDm, kDm + 5}, .max_width = {16}});
  EXPECT_EQ(plan_search(search, backend).pulses->block_samples, 1 << 24);
  Signal x = noise(14000000, 2);
  add_long_sweep(x, 9000000, 25, kDm);
  const auto found = pulses_in(scan(search, backend, x));
  ASSERT_EQ(found.size(), 1);
  EXPECT_NEAR(middle_of(found[0]), 9000000.5, 1);
  EXPECT_EQ(pulse_estimate(found[0]).dm, kDm);
  EXPECT_NEAR(found[0].snr_db, 25, 1.5);
}

}  // namespace
}  // namespace chirpd::dsp::test
