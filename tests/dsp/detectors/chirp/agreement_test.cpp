#include <algorithm>

#include "tests/dsp/backends.hpp"
#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::test {
namespace {

using BackendAgreement = OnGpu;

/// Each track of `from` that is clear of the threshold is in `in` too.
void expect_within(const std::vector<Detection>& from, const std::vector<Detection>& in,
                   double threshold_sigma, double bin_hz) {
  for (const Detection& track : from) {
    const bool matched = std::any_of(in.begin(), in.end(), [&](const Detection& other) {
      return other.sample == track.sample && other.samples == track.samples &&
             std::abs(other.sigma / track.sigma - 1) < 0.01 &&
             std::abs(estimate_of(other).offset_hz - estimate_of(track).offset_hz) < bin_hz / 20;
    });
    EXPECT_TRUE(matched || track.sigma < 1.02 * threshold_sigma)
        << track.sample << " " << track.sigma;
  }
}

TEST_F(BackendAgreement, TheGpuFindsWhatTheCpuFinds) {
  for (const std::int64_t frame : {256, 1000, 2048, 4096, 4099, 8192, 32768}) {
    SCOPED_TRACE(frame);
    const double bin_hz = kRateHz / static_cast<double>(frame);
    Signal x = noise(300 * frame, 1);
    for (std::size_t n = x.size() - 1; n > 0; --n) x[n] += 0.6 * x[n - 1] + 2.0;
    for (int i = 0; i < 20; ++i) {
      add(x,
          {i * 14 * frame + 31L * i, 3 * frame, 4e4 * i - 3.9e5, (3.1 * i - 30) * bin_hz * bin_hz,
           20.0 + 3 * i},
          frame);
    }
    Search search = search_of(frame, 30);
    search.threshold = {Threshold::Kind::false_alarm_rate,
                        100 * kRateHz / static_cast<double>(x.size())};
    const auto gpu = tracks_in(scan(search, backend, x));
    const auto cpu = tracks_in(scan(search, cpu_backend(), x));
    EXPECT_GT(cpu.size(), 35);
    const double threshold_sigma = plan_search(search, backend).threshold_sigma;
    expect_within(cpu, gpu, threshold_sigma, bin_hz);
    expect_within(gpu, cpu, threshold_sigma, bin_hz);
  }
}

}  // namespace
}  // namespace chirpd::dsp::test
