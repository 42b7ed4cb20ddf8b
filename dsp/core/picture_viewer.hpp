#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "dsp/core/backend.hpp"
#include "dsp/core/picture.hpp"
#include "dsp/core/picture_hold.hpp"
#include "dsp/core/search.hpp"

namespace chirpd::dsp::picture {

/// What the detectors share in making pictures: the grid of rows, the calls that the back end
/// is still working on, and the pictures that wait to be taken.
class Viewer {
 public:
  Viewer(const Viewer&) = delete;
  Viewer& operator=(const Viewer&) = delete;
  virtual ~Viewer() = default;

  /// A change drops the open row.
  void watch(const std::optional<PictureRequest>& request);
  [[nodiscard]] bool watched() const { return request_.has_value(); }

  /// Waits for the rows that are complete.
  void drain();
  /// Says, ahead of the last steps before a break, where the samples end.
  void expect_break(std::int64_t sample) { end_ = sample; }
  /// Completes the open row. The next step may lie anywhere.
  void finish();
  void take(Pictures& out);

  /// Completes the open row, and gives the latest picture.
  [[nodiscard]] std::optional<Picture> take_latest();

 protected:
  /// Step k stands for `step_samples` from `origin + k · step_samples` on.
  Viewer(Backend backend, std::int64_t step_samples);

  struct Drawing {
    Shape shape;  ///< Without its row_steps.
    Weights weights;
  };
  struct Row {
    std::int64_t sample = 0;
    std::int64_t samples = 0;
    std::int64_t last_step = 0;
    const float* points = nullptr;
  };
  [[nodiscard]] virtual Drawing drawing(int points) = 0;
  [[nodiscard]] virtual Picture describe(const Row& row) = 0;

  /// Only the first call after a break counts. No row starts before `sample`.
  void begin(std::int64_t step, std::int64_t sample, std::int64_t origin = 0);
  [[nodiscard]] Steps next_steps(int count) const;
  /// Up to Shape::most_steps.
  void add(const Source& source, int count);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// With its power only.
  [[nodiscard]] SpectrumRow spectrum_row(const Row& row, double low_hz, double high_hz) const;

 private:
  struct Call {
    std::int64_t first_row = 0;
    int rows = 0;
  };
  void start(const Source& source, const Steps& steps);
  void collect();

  Backend backend_;
  std::int64_t step_samples_;
  std::optional<PictureRequest> request_;
  Shape shape_;
  std::unique_ptr<Hold> hold_;
  std::vector<Call> running_;
  std::deque<Picture> ready_;
  std::size_t most_ready_ = 0;
  bool begun_ = false;
  bool open_ = false;
  int slot_ = 0;
  std::int64_t step_ = 0;  ///< The next.
  std::int64_t origin_ = 0;
  std::int64_t start_ = 0;
  std::int64_t end_ = kMaxSampleIndex;
};

}  // namespace chirpd::dsp::picture
