#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dsp/detectors/pulse/incoherent/candidate.hpp"
#include "dsp/detectors/pulse/incoherent/noise.hpp"

namespace chirpd::dsp::incoherent {

/// Leaves out the channels whose statistics stand out from the others'.
class BadChannels {
 public:
  /// Keeps the reference.
  explicit BadChannels(const Design& design) : design_(design), weights_(design.channels()) {}

  void judge(std::span<const Grade> grades);
  /// Those that were just left out beside two more, as bursts would have them. False for none.
  [[nodiscard]] bool find_suspects(std::span<const Grade> grades, std::span<Suspect> out) const;
  /// Takes back those that a sweep explains.
  void acquit(std::span<const Suspect> suspects);

  [[nodiscard]] std::span<const float> weights() const { return weights_; }
  /// Of a pixel of the others.
  [[nodiscard]] double skew() const { return skew_; }
  [[nodiscard]] double mean_power() const { return mean_power_; }

 private:
  template <class Value>
  void leave_out(std::span<const Grade> grades, float least_excess, Value value);

  const Design& design_;
  std::vector<float> weights_;
  std::vector<float> values_;
  double skew_ = 0;
  double mean_power_ = 0;
};

/// Searches DM 0, and takes away what all channels share where that is more than noise: a burst,
/// or ripple in the gain. To do so everywhere would cost a pulse with a short sweep most of its
/// strength. Dense pulses with noise of their own, as a radar's, are blanked.
class ZeroDm {
 public:
  /// Keeps the references.
  ZeroDm(const Design& design, Noise& noise);

  void start_run();
  /// Adds a block to the noise too. Its first spectrum is `first`.
  void add_block(std::int64_t first, std::span<const Common> commons, double skew,
                 std::vector<Candidate>& out);

  [[nodiscard]] std::span<const Cut> cuts() const { return cuts_; }

 private:
  [[nodiscard]] float typical(std::span<const Common> commons, float Common::*member, int width,
                              float offset = 0);
  [[nodiscard]] float offset_of(std::span<const Common> commons, double skew);
  [[nodiscard]] bool is_restless(std::span<const Common> commons, float offset);
  void blank_noisy(std::span<const Common> commons);
  void search(std::int64_t first, std::span<const Common> commons, std::vector<Candidate>& out);

  const Design& design_;
  Noise& noise_;
  std::vector<float> series_;  ///< The block's sums, after Design::widest of the block before.
  std::vector<double> totals_;
  std::vector<float> values_;
  std::vector<Common> recent_;  ///< The stretch that ends with the block.
  std::vector<Cut> cuts_;
  float usual_ = 0;  ///< The typical size of Common::other.
};

}  // namespace chirpd::dsp::incoherent
