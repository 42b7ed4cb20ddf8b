#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "dsp/stages/groups/grouper.hpp"

namespace chirpd::dsp {

/// Joins chirps into LoRa packets. Several modes sweep at one rate, so a packet's mode follows from
/// its preamble, whose chirps are parallel lines one symbol apart.
class LoraGrouper final : public Grouper {
 public:
  /// For a chirp search.
  LoraGrouper(const Search& search, const Plan& plan);

 private:
  /// Times are in samples since `origin_`, frequencies in Hz, and rates in Hz a sample.
  struct Chirp {
    double start = 0;
    double end = 0;
    double offset_hz = 0;
    double rate = 0;
    double snr_db = 0;
    std::uint64_t track = 0;

    [[nodiscard]] double middle() const { return (start + end) / 2; }
    /// When a line through its middle, at this rate, is at `hz`.
    [[nodiscard]] double time_at(double hz, double at_rate) const {
      return middle() + (hz - offset_hz) / at_rate;
    }
  };

  struct Mode {
    int spreading_factor = 0;
    double bandwidth_hz = 0;
    double symbol = 0;  ///< In samples.
    double rate = 0;    ///< Of its preamble. Negative where I and Q are inverted, as on a downlink.
  };

  struct Transmission {
    Mode mode;
    std::uint64_t name = 0;
    double centre_hz = 0;
    double crossing = 0;  ///< When its first chirp is at 0 Hz.
    double end = 0;
    double snr_db = 0;
    bool centred = false;  ///< By a chirp that sweeps the other way.
    double reported_to = 0;

    [[nodiscard]] double start() const {
      return crossing + centre_hz / mode.rate - mode.symbol / 2;
    }
  };

  void add(const Detection& detection) override;
  void report(bool at_break, Findings& out) override;

  [[nodiscard]] bool has_rate(const Chirp& chirp, double rate) const;
  [[nodiscard]] bool is_spur(const Chirp& chirp, const Mode& mode) const;
  [[nodiscard]] bool extend(Transmission& packet, const Chirp& chirp) const;
  [[nodiscard]] std::optional<Transmission> preamble_of(const Mode& mode, const Chirp& last) const;

  double sample_rate_hz_;
  double center_freq_hz_ = 0;
  double frame_;
  double hop_;
  double noise_hz_;          ///< The bandwidth of a chirp's SNR.
  std::vector<Mode> modes_;  ///< Those that the bank is meant for.
  std::optional<std::int64_t> origin_;
  std::deque<Chirp> chirps_;  ///< The latest that belong to no packet.
  std::vector<Transmission> packets_;
};

}  // namespace chirpd::dsp
