#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "io/stream/marks.hpp"

namespace chirpd::io {

/// The recent anchors of one segment. A detection is reported well after its first sample, and
/// takes its time from the anchor that held there, not from one that has come since.
class Timeline {
 public:
  static constexpr std::size_t kMaxAnchors = 65536;

  void start(const Anchor& anchor, double sample_rate_hz,
             const std::optional<dsp::Cadence>& cadence = {});

  /// Anchors come in order of their samples.
  void add(const Anchor& anchor);

  /// The time of `sample`. Before the oldest anchor kept, it is counted back from that one.
  [[nodiscard]] Anchor at(std::int64_t sample) const;

 private:
  std::deque<Anchor> anchors_;
  double sample_rate_hz_ = 0;
  std::optional<dsp::Cadence> cadence_;
};

}  // namespace chirpd::io
