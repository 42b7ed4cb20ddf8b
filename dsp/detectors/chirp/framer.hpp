#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "dsp/detectors/chirp/design.hpp"
#include "dsp/detectors/chirp/engine.hpp"
#include "dsp/front/leading_filler.hpp"

namespace chirpd::dsp::chirp {

/// Cuts a stream into frames, on a grid that starts at each break, and the frames into batches.
/// It only keeps count: the samples go straight to the back end.
class Framer {
 public:
  /// Keeps the reference.
  explicit Framer(const ChirpDesign& design) : design_(design) {}

  /// Samples taken so far.
  [[nodiscard]] std::int64_t position() const { return position_; }

  /// Samples that can be taken before next() has to be called.
  [[nodiscard]] std::int64_t room() const;

  /// Whole samples, no more than room().
  void take(std::span<const std::byte> samples);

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
  [[nodiscard]] std::int64_t whole_frames() const;
  [[nodiscard]] Batch batch_of(std::int64_t position, std::int64_t frames);

  const ChirpDesign& design_;
  std::int64_t position_ = 0;
  std::int64_t next_frame_ = 0;
  std::int64_t covered_ = -1;  ///< The end of the last frame since the break; -1 if there is none.
  std::int64_t counted_ = 0;
  noise::Run run_;  ///< The last one. It has no frames before the warm-up.
  LeadingFiller filler_;
};

}  // namespace chirpd::dsp::chirp
