#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "dsp/core/picture_viewer.hpp"
#include "dsp/core/spectrum.hpp"
#include "dsp/detector.hpp"
#include "dsp/stages/stages.hpp"

namespace chirpd::dsp {

/// What drives every detector. It starts batches on a back end, keeps a few of them running, and
/// collects them in order. Their tracks go through the stages, and their cells to a viewer.
template <class Batch>
class BatchDetector : public Detector {
 public:
  [[nodiscard]] std::optional<Spectrum> spectrum(std::size_t points) final {
    if (points == 0) return std::nullopt;
    const std::optional<Picture> picture = latest_picture({kMaxPicturePoints, 0});
    if (!picture) return std::nullopt;
    return spectrum_of(*picture, search_.input.channels, points);
  }

  void watch(const std::optional<PictureRequest>& request) final { viewer().watch(request); }
  void take_pictures(Pictures& out) final { viewer().take(out); }

  [[nodiscard]] std::uint64_t nonfinite_samples() const override { return nonfinite_; }
  [[nodiscard]] std::uint64_t next_track() const override { return stages_.next_track(); }

 protected:
  /// `samples_per_s` is the sample rate, unless there is silence between frames.
  BatchDetector(Search search, Backend backend, double samples_per_s, std::uint64_t first_track)
      : search_(std::move(search)),
        backend_(std::move(backend)),
        stages_(search_.reporting, samples_per_s, first_track) {}

  /// Call it once the back end has started a batch. Of `depth` that are running, the oldest is
  /// collected, which leaves room there for the next one's samples.
  void started(const Batch& batch, int depth, Findings& out) {
    stages_.add_groupers(search_, plan());
    running_.push_back(batch);
    if (std::ssize(running_) == depth) collect_oldest(out);
  }

  /// Waits for every batch, and for the pictures of them.
  void collect_all(Findings& out) {
    while (!running_.empty()) collect_oldest(out);
    settle(out);
    viewer().drain();
  }

  /// Waits for the back end's oldest batch, and reports its tracks to the stages.
  virtual void collect(const Batch& batch, Findings& out) = 0;
  /// Waits for what collect() has left to another thread.
  virtual void settle(Findings& /*out*/) {}

  [[nodiscard]] virtual picture::Viewer& viewer() = 0;

  /// Of the latest frame, from a viewer made for the purpose. Empty before the first.
  [[nodiscard]] virtual std::optional<Picture> latest_picture(const PictureRequest& request) = 0;

  Search search_;
  Backend backend_;
  Stages stages_;
  std::uint64_t nonfinite_ = 0;

 private:
  void collect_oldest(Findings& out) {
    const Batch batch = running_.front();
    running_.erase(running_.begin());
    collect(batch, out);
  }

  std::vector<Batch> running_;
};

}  // namespace chirpd::dsp
