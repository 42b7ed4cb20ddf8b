#include "tools/chirpctl/reading.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "dsp/core/input.hpp"
#include "dsp/core/settings/text.hpp"

namespace chirpd::chirpctl {
namespace {

io::Timestamp parse_start_time(std::string_view text) {
  text = dsp::trim(text);
  std::optional<io::Timestamp> time = io::parse_timestamp(text);
  if (double mjd = 0;
      std::from_chars(text.begin(), text.end(), mjd).ptr == text.end() && mjd >= 1e4 && mjd < 1e5) {
    time = io::from_mjd(mjd);
  }
  if (!time) throw dsp::BadValue("is not a time with a zone");
  return *time;
}

std::vector<io::Tuning> parse_tunings(std::string_view text) {
  std::vector<io::Tuning> tunings;
  for (const std::string_view entry : dsp::split(text, ',')) {
    const auto parts = dsp::split(entry, ':');
    const std::string side = parts.size() == 1 ? "upper" : dsp::lower(parts[1]);
    if (parts.size() > 2 || (side != "upper" && side != "lower")) {
      throw dsp::BadValue(fmt::format("holds {}, which has no sideband", dsp::quote(entry)));
    }
    tunings.push_back(
        {dsp::parse_part(parts[0], {dsp::Unit::hertz, 0, dsp::kMaxFrequencyHz}), side == "lower"});
  }
  return tunings;
}

std::optional<dsp::Width> span_option(const config::CommandLine& line, const std::string& name) {
  return config::parsed_option(
      line, name, "a number of samples, or a time with its unit", [](std::string_view text) {
        const std::string word = dsp::lower(dsp::trim(text));
        const bool timed =
            std::ranges::any_of(std::array{"s", "sec", "min", "h", "d"},
                                [&](const char* unit) { return word.ends_with(unit); });
        const dsp::Bounds bounds{timed ? dsp::Unit::seconds : dsp::Unit::count, 0,
                                 timed ? 1e9 : 1e15};
        return dsp::Width{bounds.parse(text), timed};
      });
}

}  // namespace

Reading::Reading(const config::CommandLine& line)
    : start_time(config::parsed_option(
          line, "start-time", "a time such as 2026-03-01T12:00:00.25Z, or an MJD such as 61100.5",
          parse_start_time)),
      coarse_channel(config::count_option<std::size_t>(line, "coarse-channel", 0, 1e9)),
      tunings(config::parsed_option(line, "coarse-freqs", "a comma list of FREQ or FREQ:lower",
                                    parse_tunings)
                  .value_or(std::vector<io::Tuning>{})),
      start(span_option(line, "start")),
      length(span_option(line, "length")) {}

std::vector<config::Option> with_reading_options(std::vector<config::Option> others) {
  others.insert(
      others.end(),
      {{"start-time", "TIME",
        "The time of the first sample, such as 2026-03-01T12:00:00Z, or its MJD. Default: what the "
        "recording says."},
       {"coarse-channel", "N",
        "Read only this one of a GUPPI, VDIF or DADA file, counted from 0. Default: each in turn, "
        "or "
        "for a DM search all as one band."},
       {"coarse-freqs", "LIST",
        "The center-freq of each signal in a VDIF file, by thread and then by channel, with :lower "
        "after a lower sideband. Those that are the same add their powers."}});
  return others;
}

}  // namespace chirpd::chirpctl
