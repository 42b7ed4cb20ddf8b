#pragma once

#include <cstdint>

#include "dsp/detector.hpp"

namespace chirpd::daemon {

/// For a second of signal, in a unit that serves only to compare searches by one detector.
[[nodiscard]] double work_of(const dsp::Search& search, const dsp::Plan& plan);

/// A search with few enough channels and short enough frames to give its first answer at once. One
/// that is so already stays as it is.
class Miniature {
 public:
  /// `plan` is the search's. Throws dsp::SettingError.
  Miniature(const dsp::Search& search, const dsp::Plan& plan, const dsp::Backend& backend);

  /// With `count` of the bank's trials, spread over it.
  [[nodiscard]] dsp::Search with_trials(std::int64_t count) const;

  /// The real search's cost over this one's, for a second of signal; 1 if they are the same.
  [[nodiscard]] double factor() const { return factor_; }

  /// Those that the whole bank searches before its first answer.
  [[nodiscard]] double warm_up_cells() const { return warm_up_cells_; }

 private:
  static void shorten(dsp::ChirpSearch& chirp, double share);
  void shorten(dsp::PulseSearch& pulse, double share);
  static void shorten(dsp::RangeDopplerSearch& radar, double share);

  dsp::Search search_;
  dsp::Plan real_;
  bool reduced_ = false;
  double bank_scale_ = 1;
  double factor_ = 1;
  double warm_up_cells_ = 0;
};

}  // namespace chirpd::daemon
