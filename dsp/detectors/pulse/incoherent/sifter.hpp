#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "dsp/detectors/pulse/incoherent/noise.hpp"
#include "dsp/detectors/pulse/incoherent/residuals.hpp"

namespace chirpd::dsp::incoherent {

/// A channel's pixels are limited so that a pulse in one of so many channels can just fire a DM.
inline constexpr double kLeastShare = 20;

/// A cell over its threshold, or a blip.
struct Candidate {
  std::int64_t end = 0;        ///< Of its boxcar, at its time.
  const Tier* tier = nullptr;  ///< Null for the search at DM 0.
  int trial = 0;
  std::optional<int> channel{};  ///< Of a blip.
  int width = 0;
  double variance = 0;
  double threshold = 0;
  double strength = 0;  ///< Its sum over that.
};

struct Pulse {
  double start = 0;  ///< At the centre frequency.
  int width = 0;
  double dm = 0;
  double channel = 0;  ///< The middle of those that hold it.
  double snr = 0;      ///< Of its boxcar over the whole band.
  double sigma = 0;    ///< In those channels.
};

/// Turns candidates into pulses, one for each that was sent, as CLEAN does. The strongest is fitted
/// and compared with DM 0, and its pixels are cleared. The next must pass its threshold without
/// them. A blip that is left may be a pulse in a narrow band, and is fitted from its channel out.
class Sifter {
 public:
  /// Keeps the references.
  Sifter(const Design& design, const Noise& noise, Residuals& residuals);

  void add(std::span<const Candidate> candidates);
  void add_blip(const Candidate& blip) { blips_.push_back(blip); }
  /// With the spectra up to `end`, appends the pulses that no later sweep can explain. Others are
  /// fitted again after the next block.
  void settle(std::int64_t end, std::vector<Pulse>& out);

 private:
  /// Some neighbouring channels.
  struct Band {
    int first = 0;
    int end = 0;
    double delay = 0;  ///< Their mean, about which a change of DM turns a sweep.
    [[nodiscard]] int size() const { return end - first; }
  };
  /// A boxcar along a sweep.
  struct Fit {
    Band band;
    double dm = 0;
    double start = 0;  ///< At the band's mean delay.
    int width = 0;
    double sum = 0;
    double snr = 0;

    /// The same sweep in other channels.
    [[nodiscard]] Fit within(const Band& other) const {
      return {other, dm, start + dm * (other.delay - band.delay), width, sum, snr};
    }
  };

  [[nodiscard]] Band band_of(int first, int end) const;
  [[nodiscard]] std::int64_t start_in(const Fit& fit, int channel) const;
  [[nodiscard]] double sum_of(const Fit& fit);
  [[nodiscard]] double strength_of(const Candidate& candidate);
  [[nodiscard]] Fit best_within(Fit frame);
  [[nodiscard]] Fit climb(Fit fit);
  [[nodiscard]] Fit grow(Fit fit);
  [[nodiscard]] Band brightest_band(const Fit& fit);
  [[nodiscard]] Fit in_own_band(Fit fit);
  [[nodiscard]] Fit at_dm_zero(const Fit& fit);
  [[nodiscard]] bool may_be_two_blips(const Fit& fit);
  [[nodiscard]] bool explains(const Fit& rival, const Fit& fit);
  void clear(Fit fit, const Band& band, bool for_good);
  void requote(const Fit& fit, double deviation, Pulse& pulse);
  /// True if it is settled.
  bool sift(const Candidate& candidate, std::int64_t end, std::vector<Pulse>& out);
  void sift_blips(std::int64_t end, std::vector<Pulse>& out);

  const Design& design_;
  const Noise& noise_;
  Residuals& residuals_;
  std::vector<double> delays_;
  Band whole_;
  std::vector<int> widths_;
  std::vector<double> deviations_;  ///< Of the whole band at each width, for the fit at hand.
  std::vector<Candidate> waiting_;
  std::vector<std::pair<double, std::size_t>> queue_;  ///< Their strengths now, and their places.
  std::vector<Candidate> blips_;
  std::vector<float> profile_;
  std::vector<double> totals_;
};

}  // namespace chirpd::dsp::incoherent
