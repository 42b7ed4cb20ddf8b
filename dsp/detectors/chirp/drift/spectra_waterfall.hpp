#pragma once

#include <cstdint>

#include "dsp/core/picture_viewer.hpp"

namespace chirpd::dsp::drift {

/// Rows from power spectra. A row's floor is its median.
class SpectraWaterfall final : public picture::Viewer {
 public:
  /// Keeps the reference.
  SpectraWaterfall(const Input& input, int most_spectra, const Backend& backend)
      : Viewer(backend, 1), input_(input), most_spectra_(most_spectra) {}

  void add_spectra(const picture::Maps& spectra, int count, std::int64_t sample);
  /// For a waterfall that is made to show only the last of them, which is `sample`.
  [[nodiscard]] Picture of_last(picture::Maps spectra, int count, const PictureRequest& request,
                                std::int64_t sample);

 private:
  Drawing drawing(int points) override;
  Picture describe(const Row& row) override;

  const Input& input_;
  int most_spectra_;
};

}  // namespace chirpd::dsp::drift
