#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/core/bank.hpp"
#include "dsp/core/host_device.hpp"
#include "dsp/core/input.hpp"

namespace chirpd::dsp::incoherent {

inline constexpr int kMinLength = 256;
inline constexpr int kMaxLength = 8192;
inline constexpr int kMostChannels = 1 << 16;
inline constexpr double kSineWindowBins = 1.2337;  ///< The width of a channel's noise, in bins.

/// The power spectra that are searched: the input itself, or those made of its voltages. For
/// those, frames overlap by half under a sine window, whose squares add up to 1, so that every
/// sample counts the same. A real lower sideband has negative frequencies, with the same delays.
struct SubBands {
  int length = 0;        ///< Of a frame; 0 if the input is spectra.
  std::int64_t hop = 1;  ///< Input samples for each spectrum.
  int channels = 0;
  int first_bin = 0;  ///< A frame's bin for the lowest channel.
  double channel_hz = 0;
  double low_hz = 0;  ///< The middle of the lowest channel.
  double center_hz = 0;
  double rate_hz = 0;  ///< Spectra a second.

  /// Of an input that holds spectra.
  [[nodiscard]] static SubBands given_by(const Input& input);
  /// Of voltages, with `frames` in each spectrum.
  [[nodiscard]] static SubBands made_of(const Input& input, int length, std::int64_t frames);

  /// Samples that a spectrum needs beyond its hop. It starts half as many into its first frame.
  [[nodiscard]] CHIRPD_HOST_DEVICE int overlap() const { return length / 2; }
  /// It may lie beyond the channels.
  [[nodiscard]] CHIRPD_HOST_DEVICE int channel_of(int bin) const {
    return (bin - first_bin) & (length - 1);
  }
  [[nodiscard]] double freq_hz(double channel) const { return low_hz + channel * channel_hz; }

  // These are in spectra, for a DM of 1.

  /// After the centre frequency.
  [[nodiscard]] double delay(double channel) const;
  [[nodiscard]] double sweep() const { return std::abs(delay(0) - delay(channels - 1)); }
  /// Within one channel.
  [[nodiscard]] double smear(double channel) const;
  [[nodiscard]] double mean_smear() const { return smear((channels - 1) / 2.0); }

  /// The delay at which a DM's sweep ends.
  [[nodiscard]] double last_delay(double dm) const {
    return larger(dm * delay(0), dm * delay(channels - 1));
  }

  /// What a pulse of `width` spectra loses to the smear in each channel and to whole spectra.
  [[nodiscard]] double loss_db(double width, double dm) const;
};

/// The coarsest sub-bands in which a pulse of `width` samples loses at most 0.5 dB at `dm`. If
/// there are none, those of least loss whose sweep takes up to 4 GiB. A frame's length is
/// `shortest` times a power of two.
[[nodiscard]] SubBands choose_sub_bands(const Input& input, double width, double dm, int shortest,
                                        int longest);

/// The size of a bank's largest DM, of either sign.
[[nodiscard]] double farthest_of(const Bank& dms);

/// Of a frame's sample.
[[nodiscard]] float sine_tap(int index, int length);

/// Factors that give each channel of some voltages the same power of noise. A silent one has 1.
[[nodiscard]] std::vector<float> balance(const Input& input, std::span<const std::byte> samples);

}  // namespace chirpd::dsp::incoherent
