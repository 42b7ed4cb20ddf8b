#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "dsp/detectors/pulse/incoherent/whole_band.hpp"
#include "io/formats/recording.hpp"

namespace chirpd::io {

/// A recording whose samples are unpacked or put in order as they are read, a block at a time.
class DecodedRecording : public Recording {
 public:
  using Recording::Recording;

  [[nodiscard]] bool wait(std::chrono::milliseconds limit) const override;
  [[nodiscard]] std::int64_t missing() final;
  [[nodiscard]] std::uint64_t passable_bytes() const final;
  void pass(std::uint64_t bytes) final;

  /// Gives power spectra in place of the voltages that info().tunings describe. Throws
  /// RecordingError.
  void join_coarse_channels(const ReadOptions& options);

 protected:
  /// Whole samples with no gap among them, valid until the next call. Empty at the end. It adds
  /// any gap before them to `missing_`.
  virtual std::span<const std::byte> decode_next() = 0;

  /// The file's next bytes, valid until the next call; fewer only at its end. Memory is taken as
  /// they come, whatever a header has promised.
  std::span<std::byte> fetch(std::size_t bytes);

  /// Warns that the file ends within such a `part`, as in `a spectrum`.
  void note_truncation(std::string_view part);

  std::int64_t missing_ = 0;

  /// Where the file has nothing but samples: so many of its bytes give so many.
  struct Stride {
    std::size_t stored = 1;
    std::size_t given = 0;
  };
  Stride stride_;

 private:
  void load();
  std::size_t read_samples(std::span<std::byte> buffer) final;
  std::vector<Extent> locate_samples(std::size_t most) final;

  std::unique_ptr<dsp::incoherent::WholeBand> whole_band_;
  std::vector<std::byte> stored_;
  std::span<const std::byte> unread_;
  bool ended_ = false;
};

}  // namespace chirpd::io
