// Each back end's cells against the same search written plainly in double precision.
#include "dsp/detectors/chirp/engine.hpp"

#include <algorithm>
#include <numbers>

#include "dsp/core/band_mask.hpp"
#include "dsp/core/window.hpp"
#include "dsp/detectors/chirp/chirp_detector.hpp"
#include "tests/dsp/backends.hpp"
#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::chirp {
namespace {

using test::Signal;

/// The peaks of the last frame of a warm-up, and the noise model that they were found with.
struct LastFrame {
  LastFrame(const Search& search, const Backend& backend, const Signal& x)
      : design(make_design(search, backend)) {
    const auto engine = chirp::make_engine(design, backend);
    const std::vector<std::byte> bytes = test::encode(x);
    engine->set_mask(band_mask(search, design.bins));
    engine->upload(0, bytes);
    engine->await_uploads();
    const int frames = design.warm_frames;
    const Batch batch{.run = {0, frames, design.grid.group_frames, frames, frames}};
    engine->start(batch);
    const BatchResult answer = engine->collect(batch);
    result = answer.frames.back();
    const Peak* first = answer.peaks + std::int64_t{frames - 1} * design.rules.max_peaks;
    peaks.assign(first, first + result.peaks);
    model = engine->latest_bands(batch.run);
  }

  /// [trial][bin]. Only the noise floor is taken from the back end.
  [[nodiscard]] std::vector<std::vector<double>> reference(const Signal& x) const {
    const std::size_t bins = design.bins;
    const std::size_t channels = design.input.channels;
    std::vector<std::vector<double>> cells(design.rate_units.size(), std::vector<double>(bins));
    const auto size = static_cast<double>(bins);
    for (std::size_t channel = 0; channel < channels; ++channel) {
      Signal frame(bins);
      double window_sum = 0;
      for (std::size_t n = 0; n < bins; ++n) {
        const double tap = window_at(design.window, static_cast<double>(n) / size - 0.5);
        frame[n] = tap * x[x.size() - (bins - n) * channels + channel];
        window_sum += tap;
      }
      frame = test::dft(frame);
      for (std::size_t k = 0; k < bins; ++k) {
        const double shape =
            model.shape[channel * design.grid.band_stride + (k >> design.grid.band_shift)];
        frame[k] /= window_sum * size * std::sqrt(shape * model.channels[channel].level);
      }
      frame = test::dft(frame, 1);
      for (std::size_t trial = 0; trial < cells.size(); ++trial) {
        Signal dechirped = frame;
        for (std::size_t n = 0; n < bins; ++n) {
          const double time = (static_cast<double>(n) - std::floor(size / 2)) / size;
          dechirped[n] *=
              std::polar(1.0, -std::numbers::pi * design.rate_units[trial] * time * time);
        }
        const Signal spectrum = test::dft(dechirped);
        for (std::size_t k = 0; k < bins; ++k)
          cells[trial][k] += std::norm(spectrum[k]) / static_cast<double>(channels);
      }
    }
    return cells;
  }

  ChirpDesign design;
  FrameResult result{};
  std::vector<Peak> peaks;
  LatestBands model;
};

Search search_with(int bins, int channels, double threshold_db,
                   const std::vector<double>& rate_units) {
  Search search = test::search_of(bins);
  search.input.channels = channels;
  search.input.remove_dc = false;
  search.threshold = {Threshold::Kind::snr_db, threshold_db};
  std::vector<double> rates_hz_s = rate_units;
  for (double& rate : rates_hz_s) rate *= std::pow(test::kRateHz / bins, 2);
  test::chirp_of(search).rates_hz_s = rates_hz_s;
  return search;
}

Signal warm_up_of(int bins, int channels) {
  return test::noise((31L * ((bins + 1) / 2) + bins) * channels, bins);
}

class ChirpEngine : public test::OnEachBackend {
 protected:
  void expect_reference(int bins, int channels, double threshold_db) {
    SCOPED_TRACE(testing::Message() << bins << " bins, " << channels << " channels");
    const Signal x = warm_up_of(bins, channels);
    const LastFrame frame(search_with(bins, channels, threshold_db, {-37.5, 0, 90.25}), backend, x);
    const auto cells = frame.reference(x);
    double strongest = 0;
    for (const auto& row : cells)
      strongest = std::max(strongest, *std::max_element(row.begin(), row.end()));
    double strongest_found = 0;
    EXPECT_GT(std::ssize(frame.peaks), bins / 128);
    for (const Peak& peak : frame.peaks) {
      ASSERT_NEAR(peak.snr / cells[peak.trial][peak.bin], 1, 1e-4) << "bin " << peak.bin;
      strongest_found = std::max<double>(strongest_found, peak.snr);
    }
    EXPECT_GT(strongest_found, 0.7 * strongest);  // A neighbour between bins may outrank it.
  }
};
CHIRPD_ON_EACH_BACKEND(ChirpEngine);

TEST_P(ChirpEngine, PowersOfTwoMatchTheReference) {
  for (int bins = 128; bins <= 32768; bins *= 2) expect_reference(bins, 1, 5);
}

TEST_P(ChirpEngine, OtherLengthsMatchTheReference) {
  for (const int bins : {100, 255, 257, 1000, 1009}) expect_reference(bins, 1, 5);
}

TEST_P(ChirpEngine, ChannelSumsMatchTheReference) {
  for (const int bins : {256, 512, 1000, 1024, 2048, 4096, 8192}) expect_reference(bins, 3, 3);
}

TEST_P(ChirpEngine, WhatSurvivesAFloodIsTheStrongest) {
  for (const int bins : {1000, 4096}) {
    SCOPED_TRACE(bins);
    Signal x = warm_up_of(bins, 1);
    // In the last trial and the last bins, so that it arrives after the list has filled.
    const double bin_hz = test::kRateHz / bins;
    test::add(x, {std::ssize(x) - bins, bins, -5 * bin_hz, 400 * bin_hz * bin_hz, 20}, bins);
    std::vector<double> rate_units;
    for (int units = -400; units <= 400; units += 20) rate_units.push_back(units);
    const LastFrame frame(search_with(bins, 1, -3, rate_units), backend, x);

    EXPECT_GT(frame.result.lost, frame.design.rules.max_candidates);
    ASSERT_FALSE(frame.peaks.empty());
    EXPECT_EQ(frame.peaks[0].trial, 40);
    EXPECT_EQ(frame.peaks[0].bin, bins - 5);
    // About one cell in twelve is over 2.5, and they alone would overfill the list.
    for (const Peak& peak : frame.peaks) ASSERT_GT(peak.snr, 2.5);
  }
}

}  // namespace
}  // namespace chirpd::dsp::chirp
