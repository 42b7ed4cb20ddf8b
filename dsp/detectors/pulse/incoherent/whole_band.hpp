#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/core/input.hpp"
#include "dsp/cpu/fft.hpp"
#include "dsp/cpu/thread_pool.hpp"
#include "dsp/detectors/pulse/search.hpp"

namespace chirpd::dsp::incoherent {

/// Turns the voltages of many coarse channels into one stream of power spectra, on the host. Each
/// is split into fine channels by frames like those of SubBands. The fine channel in which its two
/// edges meet is left at 0, as is what lies between coarse channels.
class WholeBand {
 public:
  /// `signals` has one Input of one channel for each of the voltages' interleaved channels. They
  /// differ only in frequency and sideband. The spectra suit `search`, which has a `dm`. Throws
  /// SettingError.
  WholeBand(std::span<const Input> signals, const PulseSearch& search, int threads);

  [[nodiscard]] const Input& spectra() const { return spectra_; }
  /// The sample at which spectrum 0 starts.
  [[nodiscard]] int lead() const { return length_ / 4; }

  /// Takes whole samples, before which `missing` have been lost in all. Returns the spectra that
  /// they complete, which are valid until the next call.
  [[nodiscard]] std::span<const std::byte> take(std::span<const std::byte> samples,
                                                std::int64_t missing);
  /// The spectra that have been lost before those.
  [[nodiscard]] std::int64_t missing() const { return missing_; }

 private:
  /// Where a signal's fine channels go.
  struct Place {
    int edge = 0;  ///< The channel at its lower edge, which may lie before the first.
    bool falls = false;
  };

  void add_signals(const std::byte* samples, int first, float* scratch, float* powers) const;

  Input voltages_;
  Input spectra_;
  std::vector<Place> places_;
  int fine_ = 0;    ///< Channels in a coarse one.
  int length_ = 0;  ///< Of a frame.
  std::int64_t hop_ = 0;
  cpu::LaneFft fft_{2};
  std::vector<float> window_;
  std::vector<float> gains_;
  cpu::ThreadPool pool_;
  std::vector<cpu::Floats> scratch_;  ///< For each worker.
  std::vector<std::byte> held_;
  std::int64_t held_from_ = 0;  ///< The index of its first sample.
  std::int64_t received_ = 0;
  std::int64_t given_ = 0;
  std::int64_t missing_ = 0;
  std::vector<float> powers_;
};

}  // namespace chirpd::dsp::incoherent
