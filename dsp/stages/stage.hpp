#pragma once

#include <cstdint>

#include "dsp/core/findings.hpp"

namespace chirpd::dsp {

/// How far a detector has got. It reports a signal within Plan::latency_s of its end, so all that
/// ended earlier than that is complete.
struct Progress {
  std::int64_t samples = 0;  ///< Searched since it last said so.
  bool at_break = false;     ///< All is complete, and nothing may be held back.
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
