#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "dsp/detectors/chirp/sighting.hpp"

namespace chirpd::dsp::chirp {

/// A lasting carrier that is modulated, or near the threshold, hops about and comes and goes. Its
/// track flickers once it would end for want of SNR, or follows one that was lost. It then takes
/// all that is seen on its line, and while it is weak waits up to this many frame lengths for it.
inline constexpr int kFlickerPatienceFrames = 256;

/// Where tracks on lasting lines were lost of late: the latest in each line's width of the band.
class Lapses {
 public:
  explicit Lapses(const ChirpDesign& design) : bins_(design.bins), reach_(design.grid.reach) {}

  void add(double bin, std::int64_t frame_start) {
    slots_.resize(kSlots);
    slots_[slot_of(bin)] = {bin, frame_start + std::int64_t{kFlickerPatienceFrames} * bins_};
  }

  [[nodiscard]] bool any_at(double bin, std::int64_t frame_start) const {
    if (slots_.empty()) return false;
    for (const int side : {-reach_, 0, reach_}) {
      const Lapse& lapse = slots_[slot_of(bin + side)];
      if (frame_start <= lapse.until && std::abs(wrapped(lapse.bin - bin, bins_)) <= reach_)
        return true;
    }
    return false;
  }

  void clear() { slots_.clear(); }

 private:
  /// Longer frames share them. It is a prime, so that evenly spaced carriers seldom do.
  static constexpr std::size_t kSlots = 8191;

  struct Lapse {
    double bin = 0;
    std::int64_t until = std::numeric_limits<std::int64_t>::min();
  };

  [[nodiscard]] std::size_t slot_of(double bin) const {
    return static_cast<std::size_t>((wrapped(bin, bins_) + bins_) / reach_) % kSlots;
  }

  int bins_;
  int reach_;
  std::vector<Lapse> slots_;
};

}  // namespace chirpd::dsp::chirp
