// Ways in which CUDA searches are known to fail. Two more run on both back ends:
// ChirpSignals.APhaseOfTenBillionRadiansLosesNothing and
// ChirpEngine.WhatSurvivesAFloodIsTheStrongest.

#include "dsp/cuda/backend.hpp"
#include "dsp/cuda/cufft_plan.hpp"
#include "dsp/cuda/runtime.hpp"
#include "dsp/detectors/chirp/cuda/chain_kernels.hpp"
#include "dsp/detectors/chirp/cuda/fused_kernels.hpp"
#include "tests/dsp/backends.hpp"
#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::cuda {
namespace {

class CudaFailures : public test::OnGpu {
 protected:
  /// Searches one frame's spectra, which are zero but for the last cell, and expects that cell.
  static void expect_last_cell_found(int rows, int bins) {
    SCOPED_TRACE(testing::Message() << rows << " x " << bins);
    const std::size_t cells = std::size_t{1} * rows * bins;
    // One more cell lies past the end, where a grid that overran would find it.
    const DeviceMemory memory = make_device_memory((cells + 1) * sizeof(float2));
    auto* spectra = reinterpret_cast<float2*>(memory.get());
    const Stream stream = make_stream();
    const float2 hit{3, 4};
    for (std::size_t cell = cells > 0 ? cells - 1 : 0; cell <= cells; ++cell) {
      copy_now(spectra + cell, &hit, sizeof hit, stream.get());
    }

    struct State {
      FrameGate gate{10, 10, 0};
      std::uint32_t count = 0;
      std::uint32_t strengths[chirp::kStrengthSteps] = {};
      chirp::Candidate candidates[4] = {};
    } state;
    const DeviceMemory state_memory = make_device_memory(sizeof state);
    auto* there = reinterpret_cast<State*>(state_memory.get());
    copy_now(there, &state, sizeof state, stream.get());
    launch_threshold({nullptr, nullptr, bins, 1, rows}, 0, rows, spectra,
                     {&there->gate,
                      &there->count,
                      there->strengths,
                      there->candidates,
                      4,
                      {bins, bins - 1, 0.69F, 1.6F}},
                     stream.get());
    copy_now(&state, there, sizeof state, stream.get());

    ASSERT_EQ(state.count, cells > 0 ? 1 : 0);
    if (cells == 0) return;
    EXPECT_EQ(state.candidates[0].trial, rows - 1);
    EXPECT_EQ(state.candidates[0].bin, bins - 1);
    EXPECT_EQ(state.candidates[0].snr, 25);
  }
};

TEST_F(CudaFailures, TheThresholdSearchReachesTheLastCellAndNoFurther) {
  expect_last_cell_found(0, 256);
  for (const int bins : {0, 16, 255, 256, 257, 2047, 2048, 2049}) expect_last_cell_found(1, bins);
  expect_last_cell_found(257, 255);
}

TEST_F(CudaFailures, TheThresholdSearchPassesTwoBillionCells) {
  constexpr int kRows = 32768;
  constexpr int kBins = 65537;
  if (free_device_bytes(backend.device) < sizeof(float2) * kRows * (kBins + 1024)) {
    GTEST_SKIP() << "needs 16.3 GiB on the GPU";
  }
  expect_last_cell_found(kRows, kBins);
}

TEST_F(CudaFailures, ARefusedLaunchThrows) {
  const Stream stream = make_stream();
  EXPECT_THROW(launch_fused_transform(nullptr, 4096, std::int64_t{1} << 31, false, stream.get()),
               GpuError);
}

TEST_F(CudaFailures, PlansAreMadeOnceAndGivenBack) {
  const Search search = test::search_of(1000, 12);
  const std::vector<std::byte> block = test::encode(test::noise(2000, 1));
  std::size_t free_after_first = 0;
  for (int round = 0; round < 4; ++round) {
    {
      const auto detector = make_detector(search, backend);
      const std::uint64_t plans = CufftPlan::made();
      Findings findings;
      for (int pass = 0; pass < (round == 0 ? 300 : 20); ++pass) {
        detector->push(block, findings);
        detector->drain(findings);
      }
      EXPECT_TRUE(detector->spectrum(8));
      EXPECT_EQ(CufftPlan::made(), plans);
    }
    if (round == 0) free_after_first = free_device_bytes(backend.device);
  }
  EXPECT_GE(free_device_bytes(backend.device) + (std::size_t{8} << 20), free_after_first);
}

TEST_F(CudaFailures, ALengthOfFiftyMillionWorksUnpaddedOrIsRefusedUpFront) {
  constexpr std::int64_t kSize = 50397139;
  const Search search = test::search_of(kSize);
  try {
    static_cast<void>(plan_search(search, backend));
  } catch (const SettingError& error) {
    EXPECT_NE(std::string(error.what()).find("50388480 and 50400000"), std::string::npos);
    return;
  }
  test::Signal x = test::noise(kSize, 1);
  const double bin_hz = test::kRateHz / kSize;
  test::add(x, {0, kSize, 20000001 * bin_hz, 0, 40}, kSize);
  const auto tracks = test::tracks_in(test::scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  EXPECT_NEAR(test::estimate_of(tracks[0]).offset_hz / bin_hz, 20000001, 0.1);
  EXPECT_NEAR(tracks[0].snr_db, 40 - 10 * std::log10(1.5), 0.5);
}

TEST_F(CudaFailures, ALengthBeyondTheMemoryIsRefusedWithTheFigures) {
  Search search = test::search_of(50397139);
  search.input.channels = 256;
  try {
    static_cast<void>(plan_search(search, backend));
    FAIL() << "it was accepted";
  } catch (const SettingError& error) {
    for (const char* part :
         {"fft-size 50397139 needs", "GiB on GPU", "free", "50388480 and 50400000"}) {
      EXPECT_NE(std::string(error.what()).find(part), std::string::npos) << error.what();
    }
  }
}

TEST_F(CudaFailures, ABankTooLargeForOneLaunchIsSearchedToItsLastTrial) {
  constexpr std::int64_t kFrame = 8192;
  constexpr double kUnitHzS = test::kRateHz / kFrame * test::kRateHz / kFrame;
  Search search = test::search_of(kFrame);
  test::chirp_of(search).overlap = 0;
  test::chirp_of(search).rates_hz_s = BankRange{-3000 * kUnitHzS, 3000 * kUnitHzS, 0.02 * kUnitHzS};
  test::Signal x = test::noise(4 * kFrame, 1);
  const test::Chirp chirp{3 * kFrame, kFrame, 1e5, 3000 * kUnitHzS, 26};
  test::add(x, chirp, kFrame);
  const auto tracks = test::tracks_in(test::scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  test::expect_is(tracks[0], chirp, kFrame);
}

}  // namespace
}  // namespace chirpd::dsp::cuda
