#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "dsp/detectors/pulse/incoherent/sweep_fitter.hpp"

namespace chirpd::dsp::incoherent {

/// Turns candidates into pulses, one for each that was sent. The strongest is fitted and compared
/// with DM 0, and its pixels are cleared. The next must pass its threshold without them. Those of
/// the whole band come first, and then the narrow ones: blips, and those of a part of the band.
class Sifter {
 public:
  /// Keeps the references.
  Sifter(const Design& design, const Noise& noise, Residuals& residuals);

  /// Takes a block's, and reorders them. Returns the count that it has no room for.
  [[nodiscard]] std::uint64_t add(std::span<Candidate> candidates);
  /// With the spectra up to `end`, appends the pulses that no later sweep can explain. Others are
  /// fitted again after the next block. Returns the count of candidates that it had to pass over.
  [[nodiscard]] std::uint64_t settle(std::int64_t end, std::vector<Pulse>& out);

 private:
  struct Queued {
    double rank;
    Candidate* candidate;
    bool operator<(const Queued& other) const {
      return std::tie(rank, other.candidate) < std::tie(other.rank, candidate);
    }
  };
  /// What a fit comes to.
  struct Verdict {
    Fit fit;
    bool broad = false;   ///< It fills the band.
    double variance = 0;  ///< In the whole band.
    double excess = 1;    ///< How many times that its own band has.

    [[nodiscard]] bool is_interference() const { return fit.dm == 0 && !broad; }
  };

  [[nodiscard]] bool is_narrow(const Candidate& candidate) const {
    return candidate.channels.size() < design_.channels();
  }
  [[nodiscard]] bool is_due(const Candidate& candidate) const;
  [[nodiscard]] double strength_of(const Candidate& candidate);
  [[nodiscard]] Verdict fit_from(const Candidate& candidate);
  [[nodiscard]] double noise_beside(const Fit& fit, double variance);
  [[nodiscard]] std::optional<Pulse> pulse_of(const Candidate& candidate, const Verdict& verdict);
  void requote(const Verdict& verdict, Pulse& pulse);
  /// True if it is settled.
  bool sift(const Candidate& candidate, std::vector<Pulse>& out);
  bool dismiss_blip(const Candidate& blip);
  [[nodiscard]] std::optional<Candidate> better_part(const Candidate& whole);
  void sift_broad(bool all, std::vector<Pulse>& out);
  [[nodiscard]] std::uint64_t sift_narrow(std::vector<Pulse>& out);
  [[nodiscard]] bool weigh_narrow(Queued& queued);

  const Design& design_;
  const Noise& noise_;
  Residuals& residuals_;
  SweepFitter fitter_;
  std::int64_t end_ = 0;  ///< Of the spectra so far.
  std::vector<Candidate> broad_;
  std::vector<Candidate> narrow_;
  std::vector<Queued> queue_;
  std::vector<int> lags_;
};

}  // namespace chirpd::dsp::incoherent
