// The screen in half precision, against cells worked out in double precision and against the search
// without it.
#include "dsp/detectors/chirp/cuda/screen.hpp"

#include <algorithm>
#include <numbers>
#include <random>

#include "dsp/cuda/runtime.hpp"
#include "dsp/detectors/chirp/cuda/fused_kernels.hpp"
#include "tests/dsp/backends.hpp"
#include "tests/dsp/general_path.hpp"
#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::cuda {
namespace {

/// Frames with noise of `noise_norm` and one chirp of amplitude 10, whose rate is one trial's and
/// far from the others'. The chirp is only in the version of the frame that its trial searches.
/// Channels share its power unevenly.
class PlantedBank {
 public:
  static constexpr chirp::TrialRange kSlow{2, 5};

  PlantedBank(int bins, int trials, int frames, double noise_norm, int channels = 1)
      : bins_(bins),
        frames_(frames),
        channels_(channels),
        samples_(std::size_t{2} * frames * channels * bins) {
    std::mt19937_64 random(bins);
    steps_.resize(trials);
    std::ranges::generate(steps_, std::ref(random));
    const test::Signal noise = test::noise(std::int64_t{bins} * channels + frames, bins);
    for (int frame = 0; frame < frames; ++frame) {
      const int trial = (trials - 1 + 3 * frame) % trials;
      const auto bin = static_cast<std::int64_t>(random() % bins);
      auto* x = &samples_[std::size_t{1} * (frame + (kSlow.excludes(trial) ? frames : 0)) *
                          channels * bins];
      double power = 0;
      for (int channel = 0; channel < channels; ++channel, x += bins) {
        const double amplitude = 10 * std::sqrt((2.0 * channel + 1) / (channels * channels));
        std::complex<double> cell;
        for (int n = 0; n < bins; ++n) {
          const double half_turns = 2.0 * static_cast<double>(bin * n % bins) / bins -
                                    chirp::dechirp_half_turns(steps_[trial], n, bins);
          const std::complex<double> wave = std::polar(1.0, std::numbers::pi * half_turns);
          x[n] = wave * std::polar(amplitude / bins, 1.0 * channel) +
                 noise[frame + channel * bins + n] * (noise_norm / std::sqrt(bins * channels));
          cell += std::complex<double>(x[n]) * std::conj(wave);
        }
        power += std::norm(cell);
      }
      planted_.push_back(frame * trials + trial);
      powers_.push_back(power);
    }
  }

  /// The rows with a chirp.
  [[nodiscard]] const std::vector<int>& planted() const { return planted_; }

  /// The rows that are marked when each frame's cutoff is `share` of its chirp's amplitude.
  [[nodiscard]] std::vector<int> marked(const ScreenShape& shape, double share, int device) const {
    const auto trials = static_cast<int>(steps_.size());
    std::vector<FrameGate> gates(frames_);
    for (int i = 0; i < frames_; ++i)
      gates[i].cutoff = static_cast<float>(powers_[i] * share * share);
    std::vector<std::uint8_t> marks(std::size_t{1} * frames_ * trials, 1);

    Arena sizes;
    static_cast<void>(Screen(shape, steps_, kSlow, frames_, device, sizes));
    const DeviceMemory memory = make_device_memory(sizes.used());
    Arena arena(memory.get());
    Screen screen(shape, steps_, kSlow, frames_, device, arena);
    screen.attach(stream_.get());
    const DeviceMemory samples = sent(samples_);
    const DeviceMemory their_gates = sent(gates);
    const DeviceMemory their_marks = sent(marks);
    const auto* frames = reinterpret_cast<float2*>(samples.get());
    screen.mark({frames, nullptr, bins_, channels_, trials, frames + samples_.size() / 2, kSlow},
                frames_, reinterpret_cast<FrameGate*>(their_gates.get()),
                reinterpret_cast<std::uint8_t*>(their_marks.get()));
    copy_now(marks.data(), their_marks.get(), marks.size(), stream_.get());
    std::vector<int> rows;
    for (int row = 0; row < std::ssize(marks); ++row) {
      if (marks[row] != 0) rows.push_back(row);
    }
    return rows;
  }

 private:
  template <class T>
  [[nodiscard]] DeviceMemory sent(const std::vector<T>& values) const {
    DeviceMemory memory = make_device_memory(values.size() * sizeof(T));
    copy_now(memory.get(), values.data(), values.size() * sizeof(T), stream_.get());
    return memory;
  }

  int bins_;
  int frames_;
  int channels_;
  std::vector<std::complex<float>> samples_;  ///< [version][frame][channel][sample]
  std::vector<chirp::PhaseStep> steps_;
  std::vector<int> planted_;
  std::vector<double> powers_;
  Stream stream_ = make_stream();
};

class ChirpScreen : public test::OnGpu {
 protected:
  void SetUp() override {
    OnGpu::SetUp();
    if (IsSkipped() || HasFailure()) return;
    if (general_path_only() || !can_screen()) GTEST_SKIP() << "needs compute capability 8.0";
  }

  /// With no margin at all.
  void expect_accurate(int bins, int trials, int frames, int channels = 1) const {
    SCOPED_TRACE(bins);
    const PlantedBank bank(bins, trials, frames, 1, channels);
    const ScreenShape bare{screen_shape(bins, 1).length, 1, 1, 0, INFINITY, channels};
    EXPECT_EQ(bank.marked(bare, 0.996, backend.device), bank.planted());
    EXPECT_EQ(bank.marked(bare, 1.004, backend.device), std::vector<int>{});
  }
};

TEST_F(ChirpScreen, EachKernelIsGoodToFourPartsInAThousand) {
  for (const int bins : {256, 512, 1024, 2048, 4096, 8192, 16384, 65536})
    expect_accurate(bins, 37, 9);
}

TEST_F(ChirpScreen, SoAreSumsOverChannels) {
  for (const int channels : {2, 3, 8}) {
    for (const int bins : {256, 1024, 4096, 8192}) expect_accurate(bins, 37, 9, channels);
  }
  expect_accurate(256, 7, 1100, 7);
  for (const int bins : {100, 1000, 4096, 8192}) {
    for (const int channels : {2, 5, 64}) {
      const PlantedBank bank(bins, 7, 12, 1, channels);
      EXPECT_EQ(bank.marked(screen_shape(bins, 3, channels), 1, backend.device), bank.planted())
          << bins << " x " << channels;
    }
  }
}

TEST_F(ChirpScreen, TheLongestFramesAndBatchesAreAsGood) {
  expect_accurate(4096, 7, 1100);
  for (int bins = 1 << 17; bins <= kMostScreenBins; bins *= 2) expect_accurate(bins, 7, 3);
  expect_accurate(1 << 17, 7, 520);
}

TEST_F(ChirpScreen, ACellRightAtTheCutoffIsMarkedAtAnyLength) {
  for (const int bins : {64, 100, 1000, 1024, 4099, 9830, 16384, 20000, 32768, 100000}) {
    for (const double noise_norm : {0, 1}) {
      const PlantedBank bank(bins, 7, 40, noise_norm);
      for (int offsets = 1; offsets <= 4; ++offsets) {
        const auto marked = bank.marked(screen_shape(bins, offsets), 1, backend.device);
        EXPECT_TRUE(std::ranges::includes(marked, bank.planted())) << bins << " x " << offsets;
        if (offsets > 2) {
          EXPECT_EQ(marked, bank.planted()) << bins << " x " << offsets;
        }
      }
    }
  }
}

TEST_F(ChirpScreen, AFrameFarOverItsCutoffIsMarkedWholeAndAShutOneNotAtAll) {
  const PlantedBank bank(4096, 7, 1, 1);  // Its chirp is in the last trial, a fast one.
  const ScreenShape shape = screen_shape(4096, 1);
  for (const double share : {0.1, 1e-3, 1e-12})
    EXPECT_EQ(bank.marked(shape, share, backend.device), (std::vector{0, 1, 5, 6}));
  EXPECT_EQ(bank.marked(shape, INFINITY, backend.device), std::vector<int>{});
}

/// Chirps from under the threshold to just over it, beside far stronger signals.
test::Signal weak_and_strong(std::int64_t frame) {
  const double unit_hz_s = std::pow(test::kRateHz / static_cast<double>(frame), 2);
  test::Signal x = test::noise(200 * frame, 1);
  for (int i = 0; i < 60; ++i) {
    test::add(x,
              {(3 * i + 9) * frame + 7L * i, frame, 1.3e4 * (i * 37 % 60) - 3.9e5,
               (3.1 * i - 92) * unit_hz_s, 15 + 0.1 * i},
              frame);
  }
  // 60 dB over the noise in its cell, and then in each sample.
  test::add(x, {120 * frame, 8 * frame, 4.4e5, 0.3 * unit_hz_s, 60}, frame);
  test::add(x, {160 * frame, 8 * frame, -4.4e5, 0, 60 + 10 * std::log10(frame)}, frame);
  return x;
}

class ChirpScreenOrNot : public ChirpScreen, public testing::WithParamInterface<std::int64_t> {};
INSTANTIATE_TEST_SUITE_P(, ChirpScreenOrNot,
                         testing::Values(256, 1000, 4096, 4099, 8192, 16384, 65536),
                         testing::PrintToStringParamName());

TEST_P(ChirpScreenOrNot, TheSameIsFoundBesideASignalOfSixtyDecibels) {
  const std::int64_t frame = GetParam();
  test::Signal x = weak_and_strong(frame);
  const bool flood = frame == 4096 || frame == 4099;  // It has its frames searched again.
  for (int i = 0; flood && i < 240; ++i)
    test::add(x, {192 * frame, 2 * frame, 4e3 * i - 4.8e5, 0, 35 + 0.05 * i}, frame);
  Search search = test::search_of(frame, 200);
  search.threshold = {Threshold::Kind::snr_db, 14};
  ASSERT_TRUE(choose_screen(chirp::make_design(search, backend), is_fused_length(frame)));

  const Findings findings = test::scan(search, backend, x);
  const auto screened = test::reports_in(findings);
  EXPECT_TRUE(!flood || findings.size() > screened.size());
  const test::GeneralPath general_path;
  const Findings general_findings = test::scan(search, backend, x);
  EXPECT_EQ(findings.size(), general_findings.size());
  const auto general = test::reports_in(general_findings);
  EXPECT_GT(general.size(), 25);
  ASSERT_EQ(screened.size(), general.size());
  // The general path has too little shared memory for 8192 points, and leaves them to cuFFT.
  const double slack = frame == 8192 ? 0.01 : 0;
  for (std::size_t i = 0; i < general.size(); ++i) {
    EXPECT_EQ(screened[i].sample, general[i].sample);
    EXPECT_EQ(screened[i].samples, general[i].samples);
    EXPECT_NEAR(screened[i].snr_db, general[i].snr_db, slack);
    EXPECT_NEAR(test::estimate_of(screened[i]).offset_hz, test::estimate_of(general[i]).offset_hz,
                slack * test::kRateHz / static_cast<double>(frame));
  }
}

TEST_F(ChirpScreen, TheSameIsFoundAtTheThresholdOfSeveralChannels) {
  for (const auto& [frame, channels] : {std::pair(1024, 2), {1000, 3}, {4096, 8}}) {
    SCOPED_TRACE(channels);
    Search search = test::search_of(frame, 200);
    search.input.channels = channels;
    const chirp::ChirpDesign design = chirp::make_design(search, backend);
    ASSERT_TRUE(choose_screen(design, is_fused_length(frame)));
    test::Signal sent(200L * frame);
    for (int i = 0; i < 60; ++i) {
      test::add(sent,
                {(3L * i + 9) * frame, frame, 1.3e4 * (i * 37 % 60) - 3.9e5,
                 (3.1 * i - 92) * std::pow(test::kRateHz / frame, 2),
                 design.plan.threshold_db + 0.05 * i + 0.5},
                frame);
    }
    test::Signal x = test::noise(std::ssize(sent) * channels, 1);
    for (std::size_t n = 0; n < x.size(); ++n) x[n] += sent[n / channels];
    const Findings screened = test::scan(search, backend, x);
    const test::GeneralPath general_path;
    EXPECT_EQ(screened, test::scan(search, backend, x));
    EXPECT_GT(screened.size(), 10);
    EXPECT_LT(screened.size(), 60);
  }
}

TEST(ChirpScreenChoice, OnlyWhereItSavesTime) {
  const auto choice = [](std::int64_t bins, double widest_units, double threshold_db, bool fused) {
    Search search = test::search_of(bins, widest_units);
    search.threshold = {Threshold::Kind::snr_db, threshold_db};
    return choose_screen(chirp::make_design(search, test::cpu_backend()), fused);
  };
  EXPECT_EQ(choice(4096, 300, 14, true).value_or(ScreenShape{}).offsets, 1);
  EXPECT_GT(choice(1000, 300, 14, false).value_or(ScreenShape{}).offsets, 1);
  EXPECT_FALSE(choice(4096, 0, 14, true));   // One trial.
  EXPECT_FALSE(choice(4096, 300, 9, true));  // Noise would mark most rows.
  EXPECT_FALSE(choice(kMostScreenBins + 1, 300, 14, false));
}

}  // namespace
}  // namespace chirpd::dsp::cuda
