#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <vector>

#include "dsp/core/memory.hpp"
#include "dsp/core/settings/text.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/output/console.hpp"
#include "tools/chirpctl/output/replace_file.hpp"
#include "tools/chirpctl/playback.hpp"
#include "tools/chirpctl/plot/figures.hpp"

namespace chirpd::chirpctl {
namespace {

config::Command plot_command() {
  using dsp::Topic;
  return {
      "chirpctl plot",
      "FILE -o OUT.png [options] [settings]",
      "Searches a recording as chirpctl scan does, and draws its spectrogram, or a radar's "
      "range-Doppler map, with the detections. With --event it draws one of them before and "
      "after its filter, and its SNR against the rate or DM.\n\n"
      "  chirpctl plot band.wav -o bursts.png --detector burst\n"
      "  chirpctl plot lora.wav -o lora.png --chirp-rates -150M:150M\n"
      "  chirpctl plot sky.sigmf-meta -o pulse.png --detector pulse --dm 50:60 \\\n"
      "    --event strongest\n"
      "  chirpctl plot road.bin -o map.png --config fmcw.conf --frame 3\n"
      "  chirpctl plot road.bin -o objects.png --config fmcw.conf --above",
      plot::Request::descriptions(),
      {Topic::file, Topic::samples, Topic::backend, Topic::search, Topic::detector, Topic::reports},
      {},
      1};
}

config::StreamSettings only_stream(const config::Settings& settings,
                                   const config::CommandLine& line) {
  if (settings.streams.size() == 1 || line.has("stream"))
    return pick_streams(settings, line).front();
  std::vector<std::string_view> names(settings.streams.size());
  std::ranges::transform(settings.streams, names.begin(), &config::StreamSettings::name);
  throw config::Error(
      fmt::format("a plot shows one stream.\n  Pick {} with --stream.", dsp::alternatives(names)));
}

void check_options_suit(const config::CommandLine& line, bool radar) {
  for (const char* option : radar ? std::array{"band", "bins"} : std::array{"frame", "above"}) {
    if (!line.has(option)) continue;
    throw config::Error(fmt::format("--{} is {} the range-doppler detector.", option,
                                    radar ? "not for" : "only for"));
  }
}

void check_files(const plot::Request& request) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::file_status recording = fs::status(request.recording, ignored);
  if (request.recording == "-" || fs::is_other(recording)) {
    throw config::Error("a plot reads its recording twice, so save the pipe's samples to a file.");
  }
  if (const fs::file_status old = fs::status(request.output, ignored);
      fs::exists(old) && !fs::is_regular_file(old)) {
    throw config::Error(
        fmt::format("output {} exists, and is not a plain file.", dsp::quote(request.output)));
  }
  check_replaceable(request.output);
}

void draw_figure(const plot::Survey& survey, plot::Canvas& canvas) {
  if (survey.request.occupancy) return draw_occupancy(survey.occupancy, survey.request, canvas);
  if (survey.request.above) return draw_from_above(survey, canvas);
  if (!survey.request.one_event) {
    return survey.radar() != nullptr ? draw_map(survey, canvas) : draw_spectrogram(survey, canvas);
  }
  const dsp::Detection& event = survey.event.value();
  std::visit([&](const auto& own) { draw_event(survey, event, own, canvas); }, event.estimate);
}

/// Occupancy is the burst detector's, and by default as fine in time as that gives it.
config::Settings settings_for(config::CommandLine line, const plot::Request& request) {
  if (!request.occupancy) return load_search_settings(line);
  if (!line.sets("detector") && !line.sets("config"))
    line.settings.push_back({"detector", "burst"});
  const config::StreamSettings stream = only_stream(load_search_settings(line), line);
  if (stream.detector().name != "burst")
    throw config::Error("--occupancy is only for the burst detector.");
  if (!stream.get<dsp::BurstSearch>().occupancy_interval_s)
    line.settings.push_back({"occupancy-interval", "1ms"});
  return load_search_settings(line);
}

void draw_recording(const config::CommandLine& line, const plot::Request& request,
                    plot::Canvas& canvas) {
  const config::Settings settings = settings_for(line, request);
  config::StreamSettings stream = only_stream(settings, line);
  check_options_suit(line, stream.detector().cadence != nullptr);
  if (request.above) stream.values.edit<dsp::Reporting>().groups.objects = true;
  const dsp::Backend backend = chosen_backend(settings);
  located(stream.origins, [&] {
    const plot::Survey survey(request, stream, backend);
    const char* const cause = request.bins ? "bins" : request.one_event ? "event" : "size";
    dsp::allocating_for(cause, [&] { draw_figure(survey, canvas); });
  });
}

}  // namespace

int run_plot(std::span<const std::string> args) {
  std::vector<std::string> words(args.begin(), args.end());
  std::ranges::replace(words, "-o", "--output");
  const config::CommandLine line = read_command_line(plot_command(), words);
  const plot::Request request(line);
  check_files(request);
  plot::Canvas canvas = dsp::allocating_for(
      "size", [&] { return plot::Canvas(request.width, request.height, request.font); });
  if (!plot::is_journal(request.recording)) {
    draw_recording(line, request, canvas);
  } else if (request.occupancy) {
    draw_occupancy(plot::read_occupancy(request, line.value("stream")), request, canvas);
  } else {
    throw config::Error(
        dsp::quote(request.recording) +
        " is a journal, which holds no samples. --occupancy draws its occupancy events.");
  }
  replace_file(request.output,
               [&] { return dsp::allocating_for("size", [&] { return canvas.png(); }); });
  note(fmt::format("wrote {}", request.output));
  return 0;
}

}  // namespace chirpd::chirpctl
