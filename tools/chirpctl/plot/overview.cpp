// The spectrogram of a recording, with all that was detected in it.
#include <fmt/core.h>

#include <algorithm>

#include "dsp/core/settings/quantity.hpp"
#include "tools/chirpctl/plot/captions.hpp"
#include "tools/chirpctl/plot/figures.hpp"
#include "tools/chirpctl/plot/signal_chart.hpp"

namespace chirpd::chirpctl::plot {

namespace {

/// The captions are those of `event`, unless that is null.
void draw_span(const Survey& survey, Span span, const dsp::Detection* event, Canvas& canvas) {
  const dsp::Input& input = survey.input();
  const double center_hz = survey.runs.front().center_freq_hz;
  const bool retuned = std::ranges::any_of(
      survey.runs, [&](const Run& run) { return run.center_freq_hz != center_hz; });
  View view{.span = span, .center_freq_hz = retuned ? std::nullopt : std::optional(center_hz)};
  view.band_hz = band_asked_for(survey, view.center_freq_hz.value_or(0), whole_band(input));

  const Box cell = lay_out(canvas, "", "", 1, 1).front();
  Spectrogram spectrogram(input, view.span, view.band_hz, Chart::area_in(canvas, cell),
                          survey.request.bins);
  const std::int64_t margin = spectrogram.bins() / 2;
  survey.read({view.span.first - margin, view.span.end + margin},
              [&](std::int64_t position, std::span<const std::byte> bytes) {
                if (position == survey.run_at(position).first) spectrogram.end_run();
                spectrogram.add(position, decode(input, bytes));
              });
  const std::string drawn = fmt::format(
      "peaks of {}-point spectra, in bins of {}", spectrogram.bins(),
      dsp::format_quantity(input.sample_rate_hz / spectrogram.bins(), dsp::Unit::hertz, 3));
  static_cast<void>(
      event != nullptr ? lay_out(canvas, title_of(survey, *event), summary_of(survey, *event), 1, 1)
                       : lay_out(canvas, title_of(survey), summary_of(survey, drawn), 1, 1));

  const Grid grid = spectrogram.finish();
  SignalChart chart(canvas, cell, "", survey, view);
  chart.picture(grid, survey.request.levels_dbfs.value_or(levels_of(grid)));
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
