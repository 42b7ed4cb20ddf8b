#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "dsp/cuda/cufft_plan.hpp"
#include "dsp/cuda/runtime.hpp"
#include "dsp/detectors/range_doppler/cuda/kernels.hpp"
#include "dsp/detectors/range_doppler/radar_detector.hpp"
#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/range_doppler/radar_scene.hpp"
#include "tests/dsp/general_path.hpp"

namespace chirpd::dsp::test {
namespace {

using RadarOnGpu = OnGpu;

/// Those of `some` that `others` has no match for.
int unmatched(const std::vector<Detection>& some, const std::vector<Detection>& others,
              const Plan::Radar& cells) {
  return static_cast<int>(std::ranges::count_if(some, [&](const Detection& one) {
    return std::ranges::none_of(others, [&](const Detection& other) {
      const TargetEstimate& a = target_of(one);
      const TargetEstimate& b = target_of(other);
      return a.frame == b.frame && std::abs(one.sigma / other.sigma - 1) < 0.01 &&
             std::abs(a.range_m - b.range_m) < 0.05 * cells.range_resolution_m &&
             std::abs(a.velocity_m_s - b.velocity_m_s) < 0.05 * cells.velocity_resolution_m_s;
    });
  }));
}

// The shapes reach each length of the fused kernels, and cuFFT along either axis.
TEST_F(RadarOnGpu, FindsWhatTheCpuFindsDownToTheFalseAlarms) {
  std::vector<Search> searches{fmcw_search(16, 4096, 2), fmcw_search(32, 2048),
                               fmcw_search(64, 1024, 3), fmcw_search(128, 512, 8),
                               fmcw_search(256, 256, 4), fmcw_search(33, 256, 20),
                               fmcw_search(64, 190, 2),  fmcw_search(230, 77, 5),
                               pulsed_search(31, 140),   pulsed_search(64, 500, 2, 0.7e6)};
  for (const int length : {200, 500, 1000, 4200}) {
    searches.push_back(pulsed_search(16, 3 * length, 2));
    radar_of(searches.back()).waveform = Lfm{4e6, length / 5e6};
  }
  const char* const formats[] = {"cf32", "ci16", "ci16_be", "cu8", "cf64"};
  for (std::size_t i = 0; i < 3 * searches.size(); ++i) {
    SCOPED_TRACE(i);
    Search search = searches[i % searches.size()];
    search.threshold.value = 2e-3;
    search.input.format = *parse_sample_format(formats[i % 5]);
    radar_of(search).cfar = static_cast<Cfar>(i % 4);
    radar_of(search).clutter = static_cast<Clutter>(i / 3 % 4);
    radar_of(search).window = static_cast<Window>(i % 3);
    if (i % 7 == 3) radar_of(search).train = CfarCells{24, 10};
    Echoes x = noise_frames(search, 3);
    if (i % 3 == 1) share_noise(x, search, 0.4F, search.input.channels);
    add(x, search, {20.3, 5.4, 45});
    add(x, search, {61.5, -3.3, 25});
    if (i % 4 == 2) add_bursts(x, search, 0.2, 8, 9);
    const auto on_cpu = detect(search, cpu_backend(), x);
    const auto on_gpu = detect(search, backend, x);
    const Plan::Radar cells = *plan_search(search, backend).radar;
    EXPECT_GT(on_cpu.size(), 6);
    // One may lie on a threshold, to within rounding.
    EXPECT_LE(unmatched(on_cpu, on_gpu, cells), 1);
    EXPECT_LE(unmatched(on_gpu, on_cpu, cells), 1);
    const GeneralPath general;
    const auto in_general = detect(search, backend, x);
    EXPECT_LE(unmatched(on_cpu, in_general, cells), 1);
    EXPECT_LE(unmatched(in_general, on_cpu, cells), 1);
  }
}

// The shapes reach the relay, the fused kernels, and cuFFT along either axis. One target is near
// the offset, and one is folded.
TEST_F(RadarOnGpu, FindsTheAnglesThatTheCpuFinds) {
  std::vector<Antenna> grid;
  for (const Antenna row : line_of(2)) {
    for (const Antenna column : line_of(20)) grid.push_back({column.x, row.x});
  }
  for (const Search& shape : {fmcw_search(32, 256), fmcw_search(16, 1024), fmcw_search(23, 190),
                              pulsed_search(16, 300), pulsed_search(16, 9000)}) {
    for (Search search : {with_antennas(shape, line_of(6), 2), with_antennas(shape, grid, 4)}) {
      RangeDopplerSearch& radar = radar_of(search);
      if (radar.pulse_samples == 9000) radar.waveform = Lfm{4e6, 4200 / 5e6};
      SCOPED_TRACE(testing::Message() << radar.pulse_samples << " " << search.input.channels);
      Echoes x = scene_of(search,
                          {{4.4, 0, 40, 20, 5},
                           {60.3, radar.pulses + 3.3, 40, -35, 0},
                           {120.5, -4, 40, -25, 0},
                           {120.5, -4, 38, 30, 10}},
                          2);
      for (auto& value : x) value += 30.0F;
      const auto on_cpu = detect(search, cpu_backend(), x);
      const auto on_gpu = detect(search, backend, x);
      EXPECT_GE(on_cpu.size(), 8);
      ASSERT_EQ(on_gpu.size(), on_cpu.size());
      for (std::size_t i = 0; i < on_cpu.size(); ++i) {
        const TargetEstimate& a = target_of(on_cpu[i]);
        const TargetEstimate& b = target_of(on_gpu[i]);
        EXPECT_NEAR(a.velocity_m_s, b.velocity_m_s, 0.01);
        EXPECT_NEAR(a.azimuth_deg.value(), b.azimuth_deg.value(), 0.01);
        EXPECT_NEAR(a.elevation_deg.value_or(0), b.elevation_deg.value_or(0), 0.01);
      }
    }
  }
}

TEST_F(RadarOnGpu, GivesAnglesToAFloodOfPeaks) {
  Search search = with_antennas(fmcw_search(64, 256), line_of(2));
  search.threshold.value = 0.2;
  const Echoes x = noise_frames(search, 32);
  const auto on_cpu = detect(search, cpu_backend(), x);
  const auto on_gpu = detect(search, backend, x);
  ASSERT_GT(on_gpu.size(), cuda::kPinnedPeaks);
  const auto leftwards = [](const std::vector<Detection>& found) {
    return static_cast<double>(std::ranges::count_if(
        found, [](const Detection& one) { return target_of(one).azimuth_deg < -10; }));
  };
  EXPECT_NEAR(leftwards(on_gpu), leftwards(on_cpu), 20);
}

// A batch of 12 million values is many times a relay's lag. The frames come in a random order, and
// each search has fresh memory, so a row that is read too early or from elsewhere shows.
TEST_F(RadarOnGpu, EveryFrameOfALongBatchHasItsOwnTargets) {
  constexpr int kDistinct = 3;
  int shape = 0;
  for (Search search : {fmcw_search(128, 512, 8), fmcw_search(64, 256, 12), fmcw_search(32, 512, 3),
                        fmcw_search(256, 256, 1), fmcw_search(16, 256, 32)}) {
    SCOPED_TRACE(++shape);
    search.input.format = *parse_sample_format(shape % 2 == 1 ? "ci16" : "cf32");
    search.input.swap_iq = shape == 3;
    search.reporting.max_events_per_s = 1e6;
    std::vector<std::vector<Target>> targets;
    std::vector<std::vector<std::byte>> frames;
    for (int i = 0; i < kDistinct; ++i) {
      targets.push_back({{30.2 + 50 * i, 2.0 * i - 2, 30}, {200.4, 4.3 - i, 26}});
      Echoes x = scene_of(search, targets.back());
      for (auto& value : x) value += std::complex(1.0F + static_cast<float>(i), -0.5F);
      frames.push_back(stored(x, search));
    }
    const std::size_t frame_bytes = frames[0].size();
    std::vector<int> order((std::size_t{12} << 20) * search.input.format.bytes() / frame_bytes);
    const cuda::DeviceMemory memory = cuda::make_device_memory(order.size() * frame_bytes);
    std::mt19937 random(1);
    for (std::size_t frame = 0; frame < order.size(); ++frame) {
      order[frame] = static_cast<int>(random() % kDistinct);
      cuda::copy_now(memory.get() + frame * frame_bytes, frames[order[frame]].data(), frame_bytes,
                     cudaStreamPerThread);
    }
    const auto detector = radar::make_for_device_samples(search, backend);
    Findings findings;
    detector->push({memory.get(), order.size() * frame_bytes}, findings);
    detector->finish(findings);
    std::vector<std::vector<Detection>> by_frame(order.size());
    for (const Detection& found : targets_in(findings))
      by_frame.at(target_of(found).frame).push_back(found);
    for (std::size_t frame = 0; frame < order.size() && !HasFailure(); ++frame) {
      const std::vector<Detection>& first =
          by_frame[std::ranges::find(order, order[frame]) - order.begin()];
      if (&first == &by_frame[frame]) expect_are(first, search, targets[order[frame]]);
      EXPECT_TRUE(
          std::ranges::equal(by_frame[frame], first, {}, &Detection::sigma, &Detection::sigma))
          << frame;
    }
  }
}

TEST_F(RadarOnGpu, SearchesSamplesInTheDevicesMemoryAsItDoesThoseInTheHosts) {
  const Search search = fmcw_search(128, 512, 8);
  const Echoes x = scene_of(search, {{100.3, 20.4, 30}}, 11);
  const auto bytes = std::as_bytes(std::span(x));
  const Findings expected = search_bytes(search, backend, bytes);
  ASSERT_EQ(expected.size(), 11);
  const cuda::DeviceMemory memory = cuda::make_device_memory(bytes.size() + 1);
  for (const int misalignment : {0, 1}) {
    const std::span on_device(memory.get() + misalignment, bytes.size());
    cuda::copy_now(on_device.data(), bytes.data(), bytes.size(), cudaStreamPerThread);
    EXPECT_EQ(search_bytes(search, backend, on_device), expected);
    const auto detector = radar::make_for_device_samples(search, backend);
    Findings findings;
    detector->push(on_device, findings);
    detector->finish(findings);
    EXPECT_EQ(findings, expected);
  }
}

TEST_F(RadarOnGpu, MakesItsPlansOnce) {
  const Search search = fmcw_search(30, 100);
  const Echoes x = noise_frames(search, 1);
  const auto detector = make_detector(search, backend);
  const std::uint64_t made = cuda::CufftPlan::made();
  Findings findings;
  for (int frame = 0; frame < 200; ++frame) {
    detector->push(std::as_bytes(std::span(x)), findings);
    detector->drain(findings);
  }
  EXPECT_EQ(cuda::CufftPlan::made(), made);
}

}  // namespace
}  // namespace chirpd::dsp::test
