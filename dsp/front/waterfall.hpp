#pragma once

#include "dsp/core/picture_viewer.hpp"
#include "dsp/front/framing.hpp"

namespace chirpd::dsp::front {

/// Rows from the spectrum that the noise model takes of every frame, before any dechirping.
class Waterfall final : public picture::Viewer {
 public:
  /// Keeps the references.
  Waterfall(const Framing& framing, const Input& input, double threshold_db, const Backend& backend)
      : Viewer(backend, framing.hop),
        framing_(framing),
        input_(input),
        threshold_db_(threshold_db) {}

  /// The run that the engine has just started, whose first frame starts at `sample`.
  void add_run(const picture::Frames& frames, std::int64_t sample);
  /// For a waterfall that is made to show one frame, which starts at `sample`.
  [[nodiscard]] Picture of_last_frame(picture::Frames frames, const PictureRequest& request,
                                      std::int64_t sample);

 private:
  Drawing drawing(int points) override;
  Picture describe(const Row& row) override;

  const Framing& framing_;
  const Input& input_;
  double threshold_db_;
};

/// As Detector::noise_dbfs.
[[nodiscard]] std::optional<double> noise_dbfs(const Framing& framing, const LatestBands& latest);

}  // namespace chirpd::dsp::front
