#pragma once

#include <span>
#include <vector>

#include "dsp/detectors/pulse/incoherent/arrays.hpp"
#include "dsp/detectors/pulse/incoherent/sub_bands.hpp"

namespace chirpd::dsp::incoherent {

/// A cell's sweep ends this long before its time, so that no rounding reaches past that.
inline constexpr int kLead = 2;

/// The DM transform, by the sub-band method. An inner row adds up a branch of up to √N channels
/// along one sweep, and serves every trial that looks the same across so narrow a band. A trial's
/// outer row adds one inner row of each branch. That is about 2√N additions for a trial, and not N.
struct Tree {
  Tree() = default;
  /// For rising `dms`, in spectra added up 2^shift at a time. Trials share an inner row if their
  /// sweeps across its branch are within `tolerance`, which is 2 at most.
  Tree(const SubBands& bands, std::span<const double> dms, int shift, double tolerance);

  /// How long before a cell's time its pixel of `channel` lies.
  [[nodiscard]] int lag(int trial, int channel) const;
  /// Those of some whole branches, times 2^shift.
  void lags(int trial, Channels channels, int shift, std::span<int> out) const;

  int radix = 0;  ///< Channels in a branch.
  int branches = 0;
  std::vector<Term> inner;         ///< [row][radix]. The row past the last channel holds zeros.
  std::vector<Term> outer;         ///< [trial][branch]. Rows count from their chunk's first.
  std::vector<int> first_rows{0};  ///< Of every kChunkTrials trials, and then the end.
  int most_rows = 0;               ///< In a chunk.
  int spread = 0;                  ///< How much longer inner rows are than outer ones.
  int history = 0;                 ///< The oldest pixel that is read, before a block's first.

 private:
  void add_branch(const SubBands& bands, std::span<const double> dms, int first_trial, int branch,
                  double scale, double tolerance);
};

}  // namespace chirpd::dsp::incoherent
