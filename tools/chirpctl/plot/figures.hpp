#pragma once

#include "tools/chirpctl/plot/canvas.hpp"
#include "tools/chirpctl/plot/survey.hpp"

// Each fills the canvas, and throws config::Error if an option does not suit the recording.
namespace chirpd::chirpctl::plot {

void draw_spectrogram(const Survey& survey, Canvas& canvas);
/// For a detector with no figure of its own: the spectrogram about one event.
void draw_surroundings(const Survey& survey, const dsp::Detection& event, Canvas& canvas);
void draw_map(const Survey& survey, Canvas& canvas);

void draw_chirp(const Survey& survey, const dsp::Detection& event, Canvas& canvas);
void draw_pulse(const Survey& survey, const dsp::Detection& event, Canvas& canvas);
void draw_target(const Survey& survey, const dsp::Detection& event, Canvas& canvas);

}  // namespace chirpd::chirpctl::plot
