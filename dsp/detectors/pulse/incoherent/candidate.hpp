#pragma once

#include <cstdint>

#include "dsp/detectors/pulse/incoherent/design.hpp"

namespace chirpd::dsp::incoherent {

/// A channel's pixels are limited so that a pulse in one of so many channels can just fire a DM.
inline constexpr double kLeastShare = 20;

/// A cell over its threshold, in the whole band or in a part of it, or a blip.
struct Candidate {
  std::int64_t end = 0;        ///< Of its boxcar, at its time.
  const Tier* tier = nullptr;  ///< Null for the search at DM 0, and for a blip.
  int trial = 0;
  Channels channels{};
  int width = 0;
  double variance = 0;
  double threshold = 0;
  double strength = 0;  ///< Its sum over that.

  [[nodiscard]] bool is_blip() const { return channels.size() == 1; }
  [[nodiscard]] double dm() const { return tier != nullptr ? tier->dms[trial] : 0; }
  [[nodiscard]] std::int64_t start_in(int channel) const {
    return end - width - (tier != nullptr ? tier->tree.lag(trial, channel) << tier->shift : 0);
  }
};

struct Pulse {
  double start = 0;  ///< At the centre frequency.
  int width = 0;
  double dm = 0;
  double channel = 0;  ///< The middle of those that hold it.
  double snr = 0;      ///< Of its boxcar over the whole band.
  double sigma = 0;    ///< In those channels.
};

}  // namespace chirpd::dsp::incoherent
