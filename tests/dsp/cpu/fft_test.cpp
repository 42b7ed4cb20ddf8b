#include "dsp/cpu/fft.hpp"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <numbers>

#include "dsp/detectors/chirp/cpu/bank_screen.hpp"
#include "dsp/detectors/chirp/cpu/sweep_kernels.hpp"
#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::cpu {
namespace {

using test::Signal;

/// Single precision, with a little room for Bluestein's three transforms.
constexpr double kTolerance = 2e-6;

struct Array {
  explicit Array(const Signal& x)
      : memory(2 * padded(std::ssize(x))), view(Planar::at(memory.data(), std::ssize(x))) {
    for (std::size_t n = 0; n < x.size(); ++n) {
      view.re[n] = static_cast<float>(x[n].real());
      view.im[n] = static_cast<float>(x[n].imag());
    }
  }

  [[nodiscard]] double error_from(const Signal& expected) const {
    double error = 0;
    double total = 0;
    for (std::size_t n = 0; n < expected.size(); ++n) {
      error += std::norm(expected[n] - std::complex<double>(view.re[n], view.im[n]));
      total += std::norm(expected[n]);
    }
    return std::sqrt(error / total);
  }

  Floats memory;
  Planar view;
};

/// Runs `check` with each instruction set that this build has and this processor runs.
template <class Check>
void on_each_instruction_set(Check check) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    SCOPED_TRACE(hwy::TargetName(target));
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(CpuFft, MatchesTheReferenceAtEveryKindOfLength) {
  for (const int size :
       {1, 2, 17, 63, 64, 72, 128, 255, 256, 257, 392, 1000, 1009, 4096, 9830, 13440, 32768}) {
    SCOPED_TRACE(size);
    const Signal x = test::noise(size, 1);
    const Signal factor = test::noise(size, 2);
    Signal product = x;
    for (int n = 0; n < size; ++n) product[n] *= factor[n];
    const Signal spectrum = test::dft(product);
    const Signal inverse = test::dft(x, 1);
    Signal twice_the_power = spectrum;
    for (auto& value : twice_the_power) value = 2 * std::norm(value);

    on_each_instruction_set([&] {
      const Fft fft(size);
      const Floats scratch(Fft::scratch_floats(size));
      const Array in(x);
      const Array by(factor);
      const Array out{Signal(size)};
      fft.forward(in.view, by.view, out.view, scratch.data());
      EXPECT_LT(out.error_from(spectrum), kTolerance);

      const Array power{Signal(size)};
      fft.power(in.view, by.view, false, power.view.re, scratch.data());
      const float highest = fft.power(in.view, by.view, true, power.view.re, scratch.data());
      EXPECT_LT(power.error_from(twice_the_power), 2 * kTolerance);
      EXPECT_EQ(highest, *std::max_element(power.view.re, power.view.re + size));

      fft.inverse(in.view, in.view, scratch.data());
      EXPECT_LT(in.error_from(inverse), kTolerance);
    });
  }
}

TEST(CpuFft, EachLaneIsATransformOfItsOwn) {
  EXPECT_FALSE(LaneFft::supports(190));
  for (const int size : {2, 6, 8, 35, 128, 630}) {
    ASSERT_TRUE(LaneFft::supports(size));
    on_each_instruction_set([&] {
      const std::size_t lanes = vector_lanes();
      const Floats points(2 * lanes * size);
      for (unsigned lane = 0; lane < lanes; ++lane) {
        const Signal x = test::noise(size, lane);
        for (std::size_t n = 0; n < x.size(); ++n) {
          points.data()[2 * n * lanes + lane] = static_cast<float>(x[n].real());
          points.data()[(2 * n + 1) * lanes + lane] = static_cast<float>(x[n].imag());
        }
      }
      const LaneFft fft(size);
      fft.forward(points.data());
      for (unsigned lane = 0; lane < lanes; ++lane) {
        Signal result;
        for (const std::size_t n : fft.place) {
          result.emplace_back(points.data()[2 * n * lanes + lane],
                              points.data()[(2 * n + 1) * lanes + lane]);
        }
        EXPECT_LT(Array(result).error_from(test::dft(test::noise(size, lane))), kTolerance) << size;
      }
    });
  }
}

TEST(BankScreen, GivesEachTrialItsHighestPower) {
  for (const int size : {32, 64, 512, 1024, 4096}) {
    SCOPED_TRACE(size);
    ASSERT_TRUE(BankScreen::suits(size));
    const Signal x = test::noise(size, 3);
    std::vector<chirp::PhaseStep> steps;
    std::vector<double> expected;
    for (int trial = 0; trial < BankScreen::kMostTrials; ++trial) {
      const double rate = 0.0123 * (trial - 3);  // In cycles a sample, squared.
      Signal product = x;
      for (int n = 0; n < size; ++n) {
        product[n] *= std::polar(1.0, -std::numbers::pi * rate * std::pow(n - size / 2, 2));
      }
      steps.push_back(chirp::phase_step(rate, 1));
      expected.push_back(0);
      for (const auto& bin : test::dft(product)) {
        expected.back() = std::max(expected.back(), std::norm(bin));
      }
    }
    on_each_instruction_set([&] {
      const BankScreen screen(size);
      const Floats chirps(BankScreen::chirp_floats(size));
      const Floats work(BankScreen::work_floats(size));
      screen.fill_chirps(std::span(steps).first(BankScreen::trials()), chirps.data());
      const auto highest = screen.highest(Array(x).view, chirps.data(), work.data(), 0);
      for (int trial = 0; trial < BankScreen::trials(); ++trial) {
        EXPECT_NEAR(highest.at(trial) / expected[trial], 1, 1e-5) << trial;
      }
    });
  }
}

// A lone tone has all of its block's energy, so the bound that rules blocks out has no slack.
TEST(BankScreen, NeitherScreenMissesABin) {
  constexpr float kFloor = 0.9999F;
  for (const int size : {512, 1024}) {
    const Signal chirp = test::noise(size, 4);
    Signal roots(size);
    for (int n = 0; n < size; ++n)
      roots[n] = std::polar(1.0 / size, 2 * std::numbers::pi * n / size);
    on_each_instruction_set([&] {
      const BankScreen bank(size);
      const TrialScreen trial(size);
      const Floats chirps(BankScreen::chirp_floats(size));
      const Floats work(BankScreen::work_floats(size));
      bank.fill_chirps({}, chirps.data());
      const Array factor(chirp);
      for (int bin = 0; bin < size; ++bin) {
        Signal x(size);
        for (int n = 0; n < size; ++n) x[n] = roots[bin * n % size];
        ASSERT_NEAR(bank.highest(Array(x).view, chirps.data(), work.data(), kFloor)[0], 1, 1e-5)
            << bin;
        for (int n = 0; n < size; ++n) x[n] *= std::conj(chirp[n]) / std::norm(chirp[n]);
        ASSERT_NEAR(trial.highest(Array(x).view, factor.view, work.data(), kFloor), 1, 1e-5) << bin;
      }
    });
  }
}

TEST(BankScreen, BothScreensFindWhatTheExactSearchDoesAtTheThreshold) {
  for (const int size : {128, 256, 512, 1024, 2048, 4096, 8192, 16384}) {
    SCOPED_TRACE(size);
    const chirp::PhaseStep step = chirp::phase_step(0.37 / size, 1);
    Signal x = test::noise(size, size);
    for (int n = 0; n < size; ++n) {  // 15 dB, between two bins.
      const double turns = 0.185 / size * std::pow(n - size / 2, 2) + (0.25 + 1.3 / size) * n;
      x[n] += std::polar(std::sqrt(40.0 / size), 2 * std::numbers::pi * turns);
    }
    const Array frame(x);
    on_each_instruction_set([&] {
      const Array factor{Signal(size)};
      const Floats power(padded(size));
      const Floats work(BankScreen::work_floats(size));
      fill_dechirp(step, factor.view, size);
      const float exact =
          Fft(size).power(frame.view, factor.view, false, power.data(), work.data());
      const float floor = exact * (1 - BankScreen::kTolerance);

      // The other lanes' rates are far off, and give the block no reason to be finished.
      std::vector<chirp::PhaseStep> steps(BankScreen::trials(), chirp::phase_step(-0.5 / size, 1));
      const std::size_t lane = size / 128 % steps.size();
      steps[lane] = step;
      const BankScreen bank(size);
      const Floats chirps(BankScreen::chirp_floats(size));
      bank.fill_chirps(steps, chirps.data());
      const auto highest = bank.highest(frame.view, chirps.data(), work.data(), floor);
      EXPECT_NEAR(highest.at(lane) / exact, 1, 1e-4);

      if (size < 512) return;
      const Floats own_work(TrialScreen::work_floats(size));
      const float alone =
          TrialScreen(size).highest(frame.view, factor.view, own_work.data(), floor);
      EXPECT_NEAR(alone / exact, 1, 1e-4);
    });
  }
}

}  // namespace
}  // namespace chirpd::dsp::cpu
