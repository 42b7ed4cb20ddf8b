#pragma once

#include "tools/chirpctl/plot/spectrogram.hpp"

namespace chirpd::chirpctl::plot {

/// A part of a recording, and how its times and frequencies are written.
struct View {
  Span span{};
  Interval band_hz{};                      ///< Offsets from the centre frequency.
  std::optional<double> center_freq_hz{};  ///< Empty where it changes.
  std::optional<std::int64_t> zero{};      ///< An event's position, which times then count from.

  [[nodiscard]] double seconds(const Survey& survey, double position) const {
    return (position - static_cast<double>(zero.value_or(0))) / survey.input().sample_rate_hz;
  }
  [[nodiscard]] Scale times(const Survey& survey) const;
  [[nodiscard]] Scale frequencies() const;
};

/// The offsets of --band that the samples have, or else `otherwise`. Throws config::Error if they
/// have none.
[[nodiscard]] Interval band_asked_for(const Survey& survey, double center_freq_hz,
                                      Interval otherwise);

/// Frequency against time.
class SignalChart {
 public:
  /// Keeps the references to `canvas` and `survey`.
  SignalChart(Canvas& canvas, Box cell, std::string_view title, const Survey& survey,
              const View& view);

  /// A Spectrogram's grid.
  void picture(Grid grid, Interval levels);
  void mark_breaks();
  void mark_ignored();
  /// A sweep as its line, a pulse as its span, and a burst as its box.
  void mark(const dsp::Detection& found);
  void mark(const dsp::Group& group);

 private:
  [[nodiscard]] Point place(double position, double offset_hz) const;
  [[nodiscard]] Interval times(Span span) const;
  void mark_sweep(double first, double end, Interval offsets_hz);

  const Survey& survey_;
  View view_;
  Chart chart_;
};

}  // namespace chirpd::chirpctl::plot
