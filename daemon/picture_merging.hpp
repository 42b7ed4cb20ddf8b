#pragma once

#include <algorithm>

#include "dsp/core/picture.hpp"

namespace chirpd::daemon {

/// Extends a picture over a later one of the same segment. False if their shapes differ.
template <class Picture>
bool merge_peaks(Picture& into, const Picture& later) {
  if (into.power_dbfs.size() != later.power_dbfs.size() || later.sample < into.sample) return false;
  std::ranges::transform(into.power_dbfs, later.power_dbfs, into.power_dbfs.begin(),
                         [](float a, float b) { return std::max(a, b); });
  into.samples = later.sample + later.samples - into.sample;
  return true;
}

/// This and the next keep the peaks of both, or else only the later.
inline void merge(dsp::SpectrumRow& into, const dsp::SpectrumRow& later) {
  if (merge_peaks(into, later)) {
    into.floor_dbfs = later.floor_dbfs;
    into.threshold_dbfs = later.threshold_dbfs;
  } else {
    into = later;
  }
}

inline void merge(dsp::RadarMap& into, const dsp::RadarMap& later) {
  if (merge_peaks(into, later)) {
    into.frame = later.frame;
  } else {
    into = later;
  }
}

}  // namespace chirpd::daemon
