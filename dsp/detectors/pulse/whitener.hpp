#pragma once

#include <bitset>
#include <optional>
#include <span>
#include <vector>

#include "dsp/cpu/host_transform.hpp"
#include "dsp/detectors/pulse/design.hpp"

namespace chirpd::dsp::pulse {

using Bins = std::bitset<kTile>;
/// Neighbouring bins that together count as one, behind a Blackman-Harris window.
inline constexpr float kBinCluster = 2.8F;
/// The filter's own window smears a gain over this many bins on either side.
inline constexpr int kSkirt = 3;

/// What the whiteners of all channels share.
struct WhiteningTools {
  explicit WhiteningTools(const Search& search, bool flatten_too);

  bool flatten;  ///< For the envelope, bands are removed and the rest is left as it is.
  bool keep_dc;  ///< Or else what is left of an offset is blanked, like any carrier.
  std::vector<float> present;  ///< kTile bins: 0 at a real signal's negative frequencies.
  std::vector<float> mask;     ///< And in ignored bands.
  cpu::HostTransform bins{kTile};
  cpu::HostTransform padded{kWhiteningSize};
};

/// Designs one channel's filter, which flattens the noise and blanks carriers. The filter changes
/// only when the spectrum has, and leaves noise that is white as it is.
class Whitener {
 public:
  /// Keeps the reference.
  explicit Whitener(WhiteningTools& tools);

  /// Takes in the spectrum of `tiles` tiles, but for the bins that were `notched`.
  void add(const TileSpectrum& spectrum, int tiles, const Bins& notched);
  [[nodiscard]] bool has_spectrum() const { return 4 * tiles_ >= kSpectrumTiles; }
  /// Designs the filter again if that is due. Returns whether it did.
  bool update();

  /// kWhiteningSize gains, with the scale of an inverse transform. They last until the next call.
  [[nodiscard]] std::span<const float> filter(const Bins& notches);
  /// kTile gains, without the notches.
  [[nodiscard]] std::span<const float> bin_gains() const { return bin_gains_; }
  /// kTile gains, for the ignored bands and the carriers alone.
  [[nodiscard]] std::span<const float> blanking() const { return blanking_; }
  /// The power of what the filter stops, over that of the noise that it passes. Where the samples
  /// break off, so does a carrier, and that click does get through.
  [[nodiscard]] float stopped_power() const { return stopped_power_; }
  /// Noise that breaks off spreads into the quiet bands that the filter lifts. This is the energy
  /// of that click, over the power of the noise.
  [[nodiscard]] float click_energy() const { return click_energy_; }
  /// The share of white noise that it passes.
  [[nodiscard]] float passed_share() const { return passed_share_; }
  /// In cycles a sample: the latest line to have come since the first filter, while it lasts.
  [[nodiscard]] std::optional<double> new_line() const;

 private:
  [[nodiscard]] bool outdated() const;
  [[nodiscard]] std::vector<float> smooth_floor() const;
  void design();

  WhiteningTools& tools_;
  std::vector<float> history_;  ///< With a typical bin near 1.
  float tiles_ = 0;
  std::vector<float> designed_for_;
  float designed_tiles_ = 0;
  std::vector<float> bin_gains_;
  std::vector<float> blanking_;
  std::vector<float> gains_;
  float stopped_power_ = 0;
  float click_energy_ = 0;
  float passed_share_ = 1;
  std::optional<int> new_bin_;
};

}  // namespace chirpd::dsp::pulse
