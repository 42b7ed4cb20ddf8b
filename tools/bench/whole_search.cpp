#include "tools/bench/whole_search.hpp"

namespace chirpd::bench {

WholeSearch::WholeSearch(const dsp::Search& search, const dsp::Backend& backend)
    : detector_(dsp::make_detector(search, backend)),
      center_freq_hz_(search.input.center_freq_hz) {}

std::vector<dsp::Detection> WholeSearch::operator()(std::span<const std::byte> samples,
                                                    std::int64_t plays) const {
  detector_->retune(center_freq_hz_);
  return search_whole(*detector_, samples, plays);
}

std::vector<dsp::Detection> search_whole(dsp::Detector& detector,
                                         std::span<const std::byte> samples, std::int64_t plays) {
  dsp::Findings findings;
  detector.seek(0);
  for (std::int64_t i = 0; i < plays; ++i) detector.push(samples, findings);
  detector.finish(findings);
  return detections_in(findings);
}

std::vector<dsp::Detection> detections_in(const dsp::Findings& findings) {
  std::vector<dsp::Detection> detections;
  for (const dsp::Finding& finding : findings) {
    if (const auto* found = std::get_if<dsp::Detection>(&finding)) detections.push_back(*found);
  }
  return detections;
}

}  // namespace chirpd::bench
