// The spectrogram of a recording, with all that was detected in it.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "dsp/core/settings/quantity.hpp"
#include "tools/chirpctl/plot/captions.hpp"
#include "tools/chirpctl/plot/dynamic_spectrum.hpp"
#include "tools/chirpctl/plot/figures.hpp"
#include "tools/chirpctl/plot/signal_chart.hpp"

namespace chirpd::chirpctl::plot {

namespace {

struct Backdrop {
  Grid grid;
  Interval levels;
  std::string drawn;
};

Backdrop of_voltages(const Survey& survey, const View& view, Box area) {
  const dsp::Input& input = survey.input();
  Spectrogram spectrogram(input, view.span, view.band_hz, area, survey.request.bins);
  const std::int64_t margin = spectrogram.bins() / 2;
  survey.read({view.span.first - margin, view.span.end + margin},
              [&](std::int64_t position, std::span<const std::byte> bytes) {
                if (position == survey.run_at(position).first) spectrogram.end_run();
                spectrogram.add(position, decode(input, bytes));
              });
  Grid grid = spectrogram.finish();
  const Interval levels = levels_of(grid);
  return {std::move(grid), levels,
          fmt::format("peaks of {}-point spectra, in bins of {}", spectrogram.bins(),
                      dsp::format_quantity(input.sample_rate_hz / spectrogram.bins(),
                                           dsp::Unit::hertz, 3))};
}

Backdrop of_spectra(const Survey& survey, const View& view, Box area) {
  if (survey.request.bins)
    throw config::Error("--bins is for voltages, and these samples are power spectra already.");
  return {dynamic_spectrum(survey, view, area),
          {-2, 6},
          "power spectra, in channels of " +
              dsp::format_quantity(survey.input().channel_hz, dsp::Unit::hertz, 3)};
}

/// Spectra may have millions of channels, among which a drifting line would not be seen.
Interval band_round(const Survey& survey, const dsp::Detection* event) {
  const Interval whole = whole_band(survey.input());
  if (event == nullptr || !survey.input().holds_spectra()) return whole;
  const auto rate_hz_s = dsp::field_value(event->estimate, "chirp_rate_hz_s");
  if (!rate_hz_s) return whole;
  const double middle_hz = dsp::field_value(event->estimate, "offset_hz").value_or(0);
  const double reach_hz =
      std::abs(*rate_hz_s) * survey.seconds(event->samples) + 48 * survey.input().channel_hz;
  return {std::max(middle_hz - reach_hz, whole.low), std::min(middle_hz + reach_hz, whole.high)};
}

/// The captions are those of `event`, unless that is null.
void draw_span(const Survey& survey, Span span, const dsp::Detection* event, Canvas& canvas) {
  const double center_hz = survey.runs.front().center_freq_hz;
  const bool retuned = std::ranges::any_of(
      survey.runs, [&](const Run& run) { return run.center_freq_hz != center_hz; });
  View view{.span = span, .center_freq_hz = retuned ? std::nullopt : std::optional(center_hz)};
  view.band_hz = band_asked_for(survey, view.center_freq_hz.value_or(0), band_round(survey, event));

  const Box cell = lay_out(canvas, "", "", 1, 1).front();
  const auto draw = survey.input().holds_spectra() ? of_spectra : of_voltages;
  const auto [grid, levels, drawn] = draw(survey, view, Chart::area_in(canvas, cell));
  static_cast<void>(
      event != nullptr ? lay_out(canvas, title_of(survey, *event), summary_of(survey, *event), 1, 1)
                       : lay_out(canvas, title_of(survey), summary_of(survey, drawn), 1, 1));

  SignalChart chart(canvas, cell, "", survey, view);
  chart.picture(grid, survey.request.levels_dbfs.value_or(levels));
  chart.mark_breaks();
  chart.mark_ignored();
  for (const dsp::Detection& found : survey.detections) chart.mark(found);
  for (const dsp::Group& group : survey.groups) chart.mark(group);
}

}  // namespace

void draw_spectrogram(const Survey& survey, Canvas& canvas) {
  draw_span(survey, survey.span, nullptr, canvas);
}

void draw_event(const Survey& survey, const dsp::Detection& event, const dsp::Estimate& /*any*/,
                Canvas& canvas) {
  const std::int64_t margin = std::max(event.samples, survey.plan.frame_samples);
  draw_span(survey,
            {std::max(event.sample - margin, survey.span.first),
             std::min(event.sample + event.samples + margin, survey.span.end)},
            &event, canvas);
}

}  // namespace chirpd::chirpctl::plot
