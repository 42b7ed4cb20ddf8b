#pragma once

#include <cstdint>
#include <vector>

#include "dsp/core/backend.hpp"
#include "dsp/detectors/pulse/design.hpp"

namespace chirpd::dsp::pulse {

/// The host's copy of what a back end has searched lately, in chunks. Those that will be wanted are
/// read in a batch, and any other when it is asked for.
class Series {
 public:
  enum class Of : std::uint8_t {
    outputs,
    samples,  ///< Whatever the trial.
  };

  /// Keeps the references.
  Series(const PulseDesign& design, Engine& engine, Of what, BackendKind kind);

  [[nodiscard]] static std::size_t bytes(const PulseDesign& design, Of what);

  /// Adds to the next read. False if that has no room for it all.
  bool want(int trial, Span span);
  void read_wanted();

  /// Valid until the next call of any function.
  const Chunk& at(int trial, std::int64_t position) {
    const Span span = latest_->span;
    if (latest_->trial == source_of(trial) && position >= span.start && position < span.end)
      return *latest_;
    return find(trial, position);
  }

  [[nodiscard]] double sum(int trial, Span span);

  /// Calls `visit(chunk, first, count)` for each chunk's part of `span`.
  template <class Visit>
  void each_part(int trial, Span span, Visit visit) {
    while (span.width() > 0) {
      const Chunk& chunk = at(trial, span.start);
      const Span part = span.within(chunk.span);
      visit(chunk, static_cast<int>(part.start - chunk.span.start), static_cast<int>(part.width()));
      span.start = part.end;
    }
  }

  /// Calls `visit(position, power)` through `span`, from its end if `backwards`, until that returns
  /// false. Returns whether it got through.
  template <class Visit>
  bool walk(int trial, Span span, bool backwards, Visit visit) {
    while (span.width() > 0) {
      const Chunk chunk = at(trial, backwards ? span.end - 1 : span.start);
      const Span part = span.within(chunk.span);
      for (std::int64_t i = 0; i < part.width(); ++i) {
        const std::int64_t position = backwards ? part.end - 1 - i : part.start + i;
        if (!visit(position, chunk.power[position - chunk.span.start])) return false;
      }
      (backwards ? span.end : span.start) = backwards ? part.start : part.end;
    }
    return true;
  }

  /// For when the back end's values have changed.
  void clear();

 private:
  [[nodiscard]] int source_of(int trial) const { return filtered_ ? trial : Chunk::kNoFilter; }
  /// Gives the place of the chunk that holds `position`, and its span.
  [[nodiscard]] std::pair<Chunk*, Span> locate(int trial, std::int64_t position);
  const Chunk& find(int trial, std::int64_t position);

  const PulseDesign& design_;
  Engine& engine_;
  bool filtered_;
  std::int64_t main_chunks_;  ///< Of DM 0, or the only trial. The other trials share the rest.
  std::vector<Chunk> chunks_;
  SampleMemory memory_;
  const Chunk* latest_;
  std::vector<Chunk> wanted_;
  std::vector<bool> is_wanted_;  ///< By place.
};

}  // namespace chirpd::dsp::pulse
