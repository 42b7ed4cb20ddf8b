#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "dsp/detector.hpp"

namespace chirpd::bench {

/// Searches the samples from index 0, `plays` times over with no break.
[[nodiscard]] std::vector<dsp::Detection> search_whole(dsp::Detector& detector,
                                                       std::span<const std::byte> samples,
                                                       std::int64_t plays = 1);

[[nodiscard]] std::vector<dsp::Detection> detections_in(const dsp::Findings& findings);

/// A whole detector, noise floor and merging included, for searching one recording after another.
/// Copies share the detector.
class WholeSearch {
 public:
  /// Throws as dsp::make_detector does.
  WholeSearch(const dsp::Search& search, const dsp::Backend& backend);

  /// Searches from sample 0, knowing nothing of the recordings before.
  [[nodiscard]] std::vector<dsp::Detection> operator()(std::span<const std::byte> samples,
                                                       std::int64_t plays = 1) const;

  [[nodiscard]] const dsp::Plan& plan() const { return detector_->plan(); }

 private:
  std::shared_ptr<dsp::Detector> detector_;
  double center_freq_hz_;
};

}  // namespace chirpd::bench
