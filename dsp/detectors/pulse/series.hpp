#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <vector>

#include "dsp/detectors/pulse/design.hpp"

namespace chirpd::dsp::pulse {

/// std::norm, which may take a root and square it.
[[nodiscard]] inline float power_of(std::complex<float> x) {
  return x.real() * x.real() + x.imag() * x.imag();
}

/// Positions from `start` up to `end`.
struct Span {
  std::int64_t start = 0;
  std::int64_t end = 0;

  [[nodiscard]] std::int64_t width() const { return end - start; }
  [[nodiscard]] bool overlaps(Span other) const { return start < other.end && other.start < end; }
  [[nodiscard]] Span within(Span bounds) const {
    const std::int64_t first = std::clamp(start, bounds.start, bounds.end);
    return {first, std::clamp(end, first, bounds.end)};
  }
  [[nodiscard]] Span padded(std::int64_t by) const { return {start - by, end + by}; }
  [[nodiscard]] Span joined(Span other) const {
    return {std::min(start, other.start), std::max(end, other.end)};
  }
  friend bool operator==(const Span&, const Span&) = default;
};

/// Any trial's outputs in the blocks searched lately, fetched from the back end as they are needed.
class Series {
 public:
  /// Keeps the references.
  Series(const PulseDesign& design, Engine& engine);

  static constexpr int kChunk = 4096;

  /// The most that it keeps.
  [[nodiscard]] static std::size_t bytes(const PulseDesign& design);

  struct Chunk {
    int trial = -1;
    Span span;
    std::vector<std::complex<float>> values;  ///< [channel][sample]
    std::vector<float> power;                 ///< Over all channels.
    std::vector<double> sums;                 ///< Of the powers before each segment.
  };
  /// Says that the outputs up to `end` exist and are likely to be asked for. Each read waits for
  /// the back end, so one takes as many of them as it can.
  void expect(std::int64_t end) { expected_ = end; }
  /// Valid until the next call of any function.
  const Chunk& at(int trial, std::int64_t position);

  [[nodiscard]] double sum(int trial, Span span);
  /// Copies one channel's values to `out`.
  void read(int trial, int channel, Span span, std::complex<float>* out);

  /// Calls `visit(position, power)` through `span`, from its end if `backwards`, until that returns
  /// false. Returns whether it got through.
  template <class Visit>
  bool walk(int trial, Span span, bool backwards, Visit visit) {
    while (span.width() > 0) {
      const Chunk& chunk = at(trial, backwards ? span.end - 1 : span.start);
      const Span part = span.within(chunk.span);
      for (std::int64_t i = 0; i < part.width(); ++i) {
        const std::int64_t position = backwards ? part.end - 1 - i : part.start + i;
        if (!visit(position, chunk.power[position - chunk.span.start])) return false;
      }
      (backwards ? span.end : span.start) = backwards ? part.start : part.end;
    }
    return true;
  }

  /// After a break.
  void clear();

 private:
  void read_ahead(int trial, std::int64_t block, Span span);
  void fetch(Chunk& chunk, std::int64_t block, int first);

  const PulseDesign& design_;
  Engine& engine_;
  std::vector<Chunk> chunks_;
  Chunk* latest_;
  Chunk read_;  ///< The values of the latest read.
  std::int64_t expected_ = 0;
};

}  // namespace chirpd::dsp::pulse
