#include "tools/chirpctl/plot/signal_chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "dsp/core/settings/quantity.hpp"
#include "io/events/detection_note.hpp"
#include "tools/synth/signals.hpp"

namespace chirpd::chirpctl::plot {

Scale View::times(const Survey& survey) const {
  return {zero ? "Time from the event's start" : "Time",
          "s",
          {seconds(survey, static_cast<double>(span.first)),
           seconds(survey, static_cast<double>(span.end))}};
}

Scale View::frequencies() const {
  const double center_hz = center_freq_hz.value_or(0);
  return {center_freq_hz ? "Frequency" : "Offset from the centre frequency",
          "Hz",
          {center_hz + band_hz.low, center_hz + band_hz.high}};
}

Interval band_asked_for(const Survey& survey, double center_freq_hz, Interval otherwise) {
  const auto& asked = survey.request.band_hz;
  if (!asked) return otherwise;
  const Interval whole = whole_band(survey.input());
  const Interval band{std::max(asked->low - center_freq_hz, whole.low),
                      std::min(asked->high - center_freq_hz, whole.high)};
  if (band.size() > 0) return band;
  throw config::Error(
      fmt::format("band lies outside the recording's, which is from {} to {}.",
                  dsp::format_quantity(center_freq_hz + whole.low, dsp::Unit::hertz),
                  dsp::format_quantity(center_freq_hz + whole.high, dsp::Unit::hertz)));
}

SignalChart::SignalChart(Canvas& canvas, Box cell, std::string_view title, const Survey& survey,
                         const View& view)
    : survey_(survey),
      view_(view),
      chart_(canvas, cell, title, view.times(survey), view.frequencies()) {}

Point SignalChart::place(double position, double offset_hz) const {
  return {view_.seconds(survey_, position), view_.center_freq_hz.value_or(0) + offset_hz};
}

Interval SignalChart::times(Span span) const {
  return {place(static_cast<double>(span.first), 0).x, place(static_cast<double>(span.end), 0).x};
}

void SignalChart::picture(Grid grid, Interval levels) {
  const Point low = place(grid.x.low, grid.y.low);
  const Point high = place(grid.x.high, grid.y.high);
  grid.x = {low.x, high.x};
  grid.y = {low.y, high.y};
  if (survey_.input().holds_spectra()) return chart_.picture(grid, levels, "Power", "σ");
  chart_.picture(grid, levels);
}

void SignalChart::mark_breaks() {
  const Interval band = view_.frequencies().range;
  Run before{{view_.span.first, view_.span.first}, survey_.runs.front().center_freq_hz};
  for (const Run& run : survey_.runs) {
    if (run.first > before.end) chart_.hatch(times({before.end, run.first}), band, "gap");
    if (run.center_freq_hz != before.center_freq_hz)
      chart_.guide_at_x(times(run).low, {255, 160, 0}, "retune");
    before = run;
  }
  if (before.end < view_.span.end) chart_.hatch(times({before.end, view_.span.end}), band, "gap");
}

void SignalChart::mark_ignored() {
  for (const Run& run : survey_.runs) {
    for (const dsp::Band& band : survey_.search.ignore) {
      chart_.hatch(times(run),
                   {place(0, band.low_hz - run.center_freq_hz).y,
                    place(0, band.high_hz - run.center_freq_hz).y},
                   "ignored band");
    }
  }
}

/// A sweep past the band's edge comes in again at the other.
void SignalChart::mark_sweep(double first, double end, Interval offsets_hz) {
  const int most_laps = survey_.input().holds_spectra() ? 0 : 200;
  const double rate_hz = survey_.input().sample_rate_hz;
  const int laps =
      static_cast<int>(std::min<double>(std::abs(offsets_hz.size()) / rate_hz / 2 + 1, most_laps));
  for (int lap = -laps; lap <= laps; ++lap) {
    chart_.sweep(place(first, offsets_hz.low + lap * rate_hz),
                 place(end, offsets_hz.high + lap * rate_hz));
  }
}

void SignalChart::mark(const dsp::Group& group) {
  const auto box = [&](double offset_hz, double half_hz, const std::string& label) {
    chart_.box(times({group.sample, group.sample + group.samples}),
               {place(0, offset_hz - half_hz).y, place(0, offset_hz + half_hz).y}, kGrouped, label);
  };
  if (const auto* packet = std::get_if<dsp::Packet>(&group.facts)) {
    return box(packet->offset_hz, packet->bandwidth_hz / 2,
               fmt::format("LoRa SF{}, {}", packet->spreading_factor,
                           dsp::format_quantity(packet->bandwidth_hz, dsp::Unit::hertz, 4)));
  }
  const auto& train = std::get<dsp::Train>(group.facts);
  box(train.offset_hz, view_.band_hz.size() / 100,
      fmt::format("{} pulses, every {}{}", train.count,
                  dsp::format_quantity(train.period_s, dsp::Unit::seconds, 4),
                  train.intervals_s.size() > 1 ? ", staggered" : ""));
}

void SignalChart::mark(const dsp::Detection& found) {
  chart_.key(kFound, "detection");
  const auto first = static_cast<double>(found.sample);
  const auto end = static_cast<double>(found.sample + found.samples);
  const double middle_hz = dsp::field_value(found.estimate, "offset_hz").value_or(0);
  if (const auto rate_hz_s = dsp::field_value(found.estimate, "chirp_rate_hz_s")) {
    const double half_hz = *rate_hz_s * survey_.seconds(found.samples) / 2;
    return mark_sweep(first, end, {middle_hz - half_hz, middle_hz + half_hz});
  }
  if (const std::optional<dsp::Band> edges = io::edges_of(found.estimate)) {
    return chart_.box(times({found.sample, found.sample + found.samples}),
                      {place(0, edges->low_hz).y, place(0, edges->high_hz).y}, kFound);
  }
  const Interval band = view_.band_hz;
  if (const auto dm = dsp::field_value(found.estimate, "dm")) {
    // Only towards the band's edges, so that the sweep itself can be seen between them.
    dsp::Input input = survey_.input();
    input.center_freq_hz = survey_.run_at(found.sample).center_freq_hz;
    for (const double start : {0.0, 0.9}) {
      std::array<Point, 6> points;
      for (std::size_t i = 0; i < points.size(); ++i) {
        const double offset_hz = band.at(start + 0.02 * static_cast<double>(i));
        points.at(i) = place((first + end) / 2 + synth::plasma_delay_samples(input, *dm, offset_hz),
                             offset_hz);
      }
      chart_.trace(points);
    }
    return;
  }
  const auto& waveform = survey_.stream.get<dsp::PulseSearch>().waveform;
  if (const auto* lfm = waveform ? std::get_if<dsp::Lfm>(&*waveform) : nullptr) {
    return mark_sweep(first, first + lfm->duration_s * survey_.input().sample_rate_hz,
                      {-lfm->bandwidth_hz / 2, lfm->bandwidth_hz / 2});
  }
  chart_.bracket(times({found.sample, found.sample + found.samples}), place(0, middle_hz).y);
}

}  // namespace chirpd::chirpctl::plot
