#include <gtest/gtest.h>

#include <cmath>
#include <functional>

#include "dsp/core/bank.hpp"
#include "dsp/core/window.hpp"
#include "dsp/detectors/chirp/memory_check.hpp"
#include "tests/dsp/backends.hpp"
#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::test {
namespace {

std::string refused_setting(const std::function<void(Search&)>& change) {
  Search search = search_of(4096);
  change(search);
  try {
    static_cast<void>(plan_search(search, cpu_backend()));
  } catch (const SettingError& error) {
    EXPECT_TRUE(std::string(error.what()).starts_with(error.setting()));
    return error.setting();
  }
  return "accepted";
}

TEST(Plan, AWrongSettingIsRefusedByName) {
  const auto rates = [](const Bank& bank) {
    return [bank](Search& s) { chirp_of(s).rates_hz_s = bank; };
  };
  EXPECT_EQ(refused_setting([](Search&) {}), "accepted");
  EXPECT_EQ(refused_setting([](Search& s) { s.input.sample_rate_hz = std::nan(""); }),
            "sample-rate");
  EXPECT_EQ(refused_setting([](Search& s) { s.input.center_freq_hz = 1e16; }), "center-freq");
  EXPECT_EQ(refused_setting([](Search& s) { s.input.channels = 0; }), "channels");
  EXPECT_EQ(refused_setting([](Search& s) { s.input.format.complex = !(s.input.swap_iq = true); }),
            "swap-iq");
  EXPECT_EQ(refused_setting([](Search& s) { s.threshold.value = 0; }), "false-alarm-rate");
  EXPECT_EQ(refused_setting([](Search& s) { s.threshold = {Threshold::Kind::pfa, 2}; }), "pfa");
  EXPECT_EQ(refused_setting([](Search& s) {
              s.threshold = {Threshold::Kind::snr_db, 999};
            }),
            "threshold-db");
  EXPECT_EQ(refused_setting([](Search& s) {
              s.threshold = {Threshold::Kind::sigma, -9};
            }),
            "threshold-sigma");
  EXPECT_EQ(refused_setting([](Search& s) { s.reporting.interval_s = 0; }), "report-interval");
  EXPECT_EQ(refused_setting([](Search& s) { s.reporting.max_events_per_s = -1; }), "max-events");
  EXPECT_EQ(refused_setting([](Search& s) { s.ignore = {{2, 1}}; }), "ignore");
  EXPECT_EQ(refused_setting([](Search& s) { chirp_of(s).fft_size = 16 - 1; }), "fft-size");
  EXPECT_EQ(refused_setting([](Search& s) { chirp_of(s).overlap = 1; }), "overlap");
  EXPECT_EQ(refused_setting(rates(BankRange{5, 1, {}})), "chirp-rates");
  EXPECT_EQ(refused_setting(rates(BankRange{-1e9, 1e9, 1e-3})), "chirp-rates");
  EXPECT_EQ(refused_setting(rates(std::vector<double>{})), "chirp-rates");
  EXPECT_EQ(refused_setting(rates(std::vector{2e12})), "chirp-rates");
  EXPECT_EQ(refused_setting([](Search& s) {
              chirp_of(s).fft_size = 1 << 28;
              s.input.channels = kMaxChannels;
            }),
            "fft-size");
}

TEST(Plan, ALengthThatDoesNotFitIsRefusedWithTheFiguresAndTheNearestFastLengths) {
  const chirp::ChirpDesign design = chirp::make_design(search_of(50397139), cpu_backend());
  try {
    chirp::refuse_length(design, std::size_t{19} << 29, std::size_t{3} << 20, "GPU 0");
  } catch (const SettingError& error) {
    EXPECT_STREQ(error.what(),
                 "fft-size 50397139 needs 9.5 GiB on GPU 0, which has 3.0 MiB free.\n"
                 "  The nearest fast lengths are 50388480 and 50400000.");
  }
}

TEST(Plan, TheThreeFixedThresholdsAgree) {
  Search search = search_of(4096);
  search.threshold = {Threshold::Kind::sigma, 6};
  const Plan plan = plan_search(search, cpu_backend());
  EXPECT_NEAR(plan.pfa / 9.8659e-10, 1, 1e-4);  // The Gaussian tail at 6.
  EXPECT_NEAR(plan.threshold_db, 10 * std::log10(-std::log(9.8659e-10)), 1e-3);
  EXPECT_DOUBLE_EQ(plan.cells_per_s, 2e6);
}

TEST(Bank, AGivenStepRunsFromMinToMax) {
  EXPECT_EQ(expand_bank(BankRange{0, 0.3, 0.1}, 5, "b").size(), 4);
  EXPECT_EQ(expand_bank(BankRange{1, 8, 3}, 5, "b"), (std::vector<double>{1, 4, 7}));
  EXPECT_EQ(expand_bank(std::vector<double>{3, -1, 3}, 5, "b"), (std::vector<double>{-1, 3}));
}

TEST(Bank, AListOfRangesHasTheTrialsOfEachOnce) {
  const std::vector<BankRange> ranges{{20, 31, {}}, {-16, -9, {}}, {25, 27, 1}, {3, 3, {}}};
  EXPECT_EQ(expand_bank(ranges, 5, "b"), (std::vector<double>{-15, -10, 3, 20, 25, 26, 27, 30}));
  const std::vector<BankRange> too_many{{1, 6e5, 1}, {-6e5, -1, 1}};
  EXPECT_THROW(static_cast<void>(expand_bank(too_many, 5, "b")), SettingError);
}

TEST(Bank, AnAutomaticStepCoversTheRangeAndAWiderRangeKeepsItsTrials) {
  EXPECT_EQ(expand_bank(BankRange{-6, 13, {}}, 5, "b"), (std::vector<double>{-5, 0, 5, 10, 15}));
  EXPECT_EQ(expand_bank(BankRange{-9, 19, {}}, 5, "b"),
            (std::vector<double>{-10, -5, 0, 5, 10, 15, 20}));
  EXPECT_EQ(expand_bank(BankRange{7, 7, {}}, 5, "b"), std::vector<double>{7});
}

TEST(Bank, TheAutomaticStepLosesHalfADecibelMidwayBetweenTrials) {
  constexpr int kSize = 512;
  for (const Window window : {Window::hann, Window::rect, Window::blackman_harris}) {
    Signal x(kSize);
    const double unit_hz_s = std::pow(kRateHz / kSize, 2);
    add(x, {0, kSize, 0, rate_step_for_loss(window, 0.5) / 2 * unit_hz_s, 0}, 1);
    const std::vector<float> taps = window_taps(window, kSize);
    for (int n = 0; n < kSize; ++n) x[n] *= taps[n];
    EXPECT_NEAR(10 * std::log10(std::norm(dft(x)[0])), -0.5, 0.005);
  }
}

TEST(Backend, CudaNeverFallsBackAndAutoSaysWhy) {
  EXPECT_THROW(static_cast<void>(choose_backend({.kind = BackendKind::cuda, .device = 9999})),
               SettingError);
  const Backend backend = choose_backend({.kind = {}, .device = 9999});
  EXPECT_EQ(backend.kind, BackendKind::cpu);
  EXPECT_FALSE(backend.reason.empty());
}

}  // namespace
}  // namespace chirpd::dsp::test
