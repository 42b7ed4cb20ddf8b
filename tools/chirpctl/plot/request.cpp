#include "tools/chirpctl/plot/request.hpp"

#include <fmt/core.h>

#include "config/command_line.hpp"
#include "dsp/core/input.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/formats/recording.hpp"

namespace chirpd::chirpctl::plot {
namespace {

using dsp::Unit;

constexpr std::size_t kMaxTitleBytes = 200;

/// An option of two numbers, which `form` names.
std::optional<Interval> pair_option(const config::CommandLine& line, const std::string& name,
                                    char separator, const dsp::Bounds& range,
                                    std::string_view form) {
  const std::string allowed = fmt::format("{}, each {}", form, range.describe());
  return config::parsed_option(line, name, allowed, [&](std::string_view text) {
    const auto parts = dsp::split(text, separator);
    if (parts.size() != 2) throw dsp::BadValue("is not two numbers");
    const Interval pair{dsp::parse_part(parts[0], range), dsp::parse_part(parts[1], range)};
    if (separator == ':' && pair.low >= pair.high) throw dsp::BadValue("does not rise");
    return pair;
  });
}

void refuse_together(const config::CommandLine& line, std::string_view one,
                     std::initializer_list<std::string_view> others) {
  for (const std::string_view other : others) {
    if (line.has(one) && line.has(other)) {
      throw config::Error(
          fmt::format("--{} and --{} do not go together. Keep one of them.", one, other));
    }
  }
}

}  // namespace

std::vector<config::Option> Request::descriptions() {
  return with_reading_options(
      {{"output", "FILE", "The picture to write, whose name ends in .png. Also -o."},
       {"event", "TRACK",
        "Draw one detection in detail: that of a track which chirpctl scan lists, or strongest."},
       {"occupancy", "",
        "Draw the burst detector's duty cycle over time and frequency, with the mean power and the "
        "floor. FILE may also be a daemon's journal."},
       {"above", "",
        "Draw a radar's points and its objects' trails from above. Without antennas, draw their "
        "ranges over time."},
       {"from", "TIME", "Start here, counted from the first sample. Default: 0."},
       {"to", "TIME", "Stop here. Default: the end."},
       {"frame", "N", "Draw this frame of a radar, counted from 0. Default: the peak of all."},
       {"band", "LOW:HIGH", "The frequencies to show. Default: all, or those round the event."},
       {"levels", "LOW:HIGH", "The ends of the colour bar, in dBFS. Default: from the noise up."},
       {"bins", "N",
        "The length of the spectrogram's transforms, from 16 to 1Mi. Default: what makes it as "
        "sharp in time as in frequency."},
       {"size", "WxH", "In pixels, each from 600 to 4096. Default: 1400x850."},
       {"title", "TEXT", "In place of the recording's name, in up to 200 bytes."},
       {"font", "FILE", "A TrueType or OpenType font. Default: DejaVu Sans."},
       {"no-search", "", "Draw the signal alone, which is quicker."},
       {"stream", "NAME", "The stream of --config, or of a journal, to draw, if it has several."}});
}

Request::Request(const config::CommandLine& line)
    : recording(line.operands.at(0)),
      reading(line),
      output(line.value("output").value_or("")),
      from_s(config::number_option(line, "from", {Unit::seconds, 0, 1e9})),
      to_s(config::number_option(line, "to", {Unit::seconds, 0, 1e9})),
      band_hz(pair_option(line, "band", ':',
                          {Unit::hertz, -dsp::kMaxFrequencyHz, dsp::kMaxFrequencyHz}, "LOW:HIGH")),
      levels_dbfs(pair_option(line, "levels", ':', {Unit::decibels, -400, 400}, "LOW:HIGH")),
      search(!line.has("no-search")),
      one_event(line.has("event")),
      occupancy(line.has("occupancy")),
      above(line.has("above")),
      title(line.value("title")),
      font(line.value("font")) {
  if (output.empty())
    throw config::Error("the picture has no name. Give one with -o, as in -o out.png.");
  if (io::extension_of(output) != ".png") {
    throw config::Error(
        fmt::format("output {} must end in .png, which is what is written.", dsp::quote(output)));
  }
  if (const auto size = pair_option(line, "size", 'x', {Unit::count, 600, 4096}, "WxH")) {
    width = static_cast<int>(size->low);
    height = static_cast<int>(size->high);
  }
  frame = config::count_option<std::int64_t>(line, "frame", 0, 1e12);
  bins = config::count_option<int>(line, "bins", 16, 1 << 20);
  if (dsp::lower(line.value("event").value_or("")) != "strongest") {
    track = config::parsed_option(line, "event", "a track's number, or strongest", [](auto& text) {
      return static_cast<std::uint64_t>(dsp::Bounds{Unit::count, 1, 1e15}.parse(text));
    });
  }
  if (to_s && *to_s <= from_s.value_or(0)) throw config::Error("--to must be later than --from.");
  if (title && title->size() > kMaxTitleBytes) {
    throw config::Error(
        fmt::format("title has {} bytes, and may have {}.", title->size(), kMaxTitleBytes));
  }
  refuse_together(line, "frame", {"from", "to"});
  refuse_together(line, "event", {"no-search"});
  refuse_together(line, "occupancy", {"event", "no-search", "bins"});
  refuse_together(line, "above", {"event", "no-search", "occupancy", "levels"});
}

}  // namespace chirpd::chirpctl::plot
