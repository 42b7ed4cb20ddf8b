#pragma once

#include "tools/chirpctl/plot/canvas.hpp"
#include "tools/chirpctl/plot/survey.hpp"

// Each fills the canvas, and throws config::Error if an option does not suit the recording.
namespace chirpd::chirpctl::plot {

void draw_spectrogram(const Survey& survey, Canvas& canvas);
void draw_map(const Survey& survey, Canvas& canvas);
void draw_from_above(const Survey& survey, Canvas& canvas);

/// The spectrogram about one event. A detector has a figure of its own by an overload.
void draw_event(const Survey&, const dsp::Detection&, const dsp::Estimate&, Canvas&);
void draw_event(const Survey&, const dsp::Detection&, const dsp::ChirpEstimate&, Canvas&);
void draw_event(const Survey&, const dsp::Detection&, const dsp::PulseEstimate&, Canvas&);
void draw_event(const Survey&, const dsp::Detection&, const dsp::TargetEstimate&, Canvas&);

/// For a pulse that was found in sub-bands, or is wide enough to be drawn in them.
void draw_dispersed(const Survey& survey, const dsp::Detection& event, Canvas& canvas);

}  // namespace chirpd::chirpctl::plot
