#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "dsp/front/framing.hpp"
#include "dsp/front/intake.hpp"
#include "dsp/front/leading_filler.hpp"

namespace chirpd::dsp::front {

/// Cuts a stream into frames, on a grid that starts at each break, and the frames into batches.
/// It only keeps count: the samples go straight to the back end.
class Framer {
 public:
  /// Keeps the reference.
  explicit Framer(const Framing& framing) : framing_(framing) {}

  /// Samples taken so far.
  [[nodiscard]] std::int64_t position() const { return position_; }

  /// Uploads whole samples to `engine`'s circular buffer, and calls `start_full` whenever a batch
  /// may be full, which must then be taken with next().
  template <class StartFull>
  void feed(std::span<const std::byte> samples, Intake& engine, StartFull start_full) {
    const std::size_t sample_bytes = framing_.input.sample_bytes();
    while (!samples.empty()) {
      const std::int64_t offset = position_ % framing_.staging_samples;
      const std::size_t most = std::min(room(), framing_.staging_samples - offset);
      const auto part = samples.first(std::min(samples.size(), most * sample_bytes));
      engine.upload(offset * sample_bytes, part);
      take(part);
      samples = samples.subspan(part.size());
      start_full();
    }
  }

  enum class Urgency : std::uint8_t {
    full_batch,
    whole_frames,  ///< But the warm-up is still waited for.
    everything,    ///< Before a break: a last frame ends on the last sample.
  };
  /// The next batch to search, if there is one.
  [[nodiscard]] std::optional<Batch> next(Urgency urgency);

  /// Starts a new grid. Call once next(Urgency::everything) gives no more.
  void mark_break();

  void forget_noise();

 private:
  /// Samples that can be taken before next() has to be called.
  [[nodiscard]] std::int64_t room() const;
  void take(std::span<const std::byte> samples);
  [[nodiscard]] std::int64_t whole_frames() const;
  [[nodiscard]] Batch batch_of(std::int64_t position, std::int64_t frames);

  const Framing& framing_;
  std::int64_t position_ = 0;
  std::int64_t next_frame_ = 0;
  std::int64_t covered_ = -1;  ///< The end of the last frame since the break; -1 if there is none.
  std::int64_t counted_ = 0;
  noise::Run run_;  ///< The last one. It has no frames before the warm-up.
  LeadingFiller filler_;
};

}  // namespace chirpd::dsp::front
