#pragma once

#include <cstdint>
#include <optional>

#include "dsp/core/findings.hpp"

namespace chirpd::dsp {

struct RadarFrame {
  std::int64_t number = 0;
  std::int64_t sample = 0;
  std::int64_t samples = 0;
};

/// How far a detector has got. It reports a signal within Plan::latency_s of its end, so all that
/// ended earlier than that is complete.
struct Progress {
  std::int64_t samples = 0;  ///< Searched since it last said so.
  bool at_break = false;     ///< All is complete, and nothing may be held back.
  bool goes_on = false;      ///< The break is a gap of known length, which objects coast through.
  std::optional<RadarFrame> frame{};  ///< That these findings are all of.
};

/// One step between a detector's tracks and its caller.
class Stage {
 public:
  Stage() = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  /// Replaces the findings that fell due together with those that it gives on.
  virtual void pass(Findings& findings, const Progress& progress) = 0;
};

}  // namespace chirpd::dsp
