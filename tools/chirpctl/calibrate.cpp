#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "dsp/core/settings/text.hpp"
#include "dsp/detectors/range_doppler/calibrator.hpp"
#include "dsp/detectors/range_doppler/lane_check.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/output/console.hpp"
#include "tools/chirpctl/playback.hpp"

namespace chirpd::chirpctl {
namespace {

constexpr const char* kReflectorForm = "RANGE[:AZIMUTH[:ELEVATION]]";

config::Command calibrate_command() {
  using dsp::Topic;
  return {
      "chirpctl calibrate",
      "FILE --reflector RANGE [settings]",
      "Derives a radar's calibration and range-bias from a capture of one reflector that stands "
      "still, and prints them as lines for a settings file. It takes the settings that chirpctl "
      "scan would, with antennas among them.\n\n"
      "  chirpctl calibrate corner.bin --reflector 2.5m --radar-config profile.cfg \\\n"
      "    --antennas xwr1843boost",
      {{"reflector", "PLACE",
        fmt::format(
            "Where it stands, as {} in metres and degrees. With no angles it is straight ahead.",
            kReflectorForm)},
       {"stream", "NAME", "Take the settings from this stream of --config, not from the first."}},
      {Topic::file, Topic::samples, Topic::search, Topic::detector},
      {},
      1};
}

dsp::radar::Reflector read_reflector(const config::CommandLine& line) {
  const auto reflector = config::parsed_option(
      line, "reflector", fmt::format("{}, in metres and degrees", kReflectorForm),
      [](std::string_view text) {
        const auto parts = dsp::split(text, ':');
        if (parts.size() > 3) throw dsp::BadValue("has more than three parts");
        const auto angle = [&](std::size_t i) {
          return i < parts.size() ? dsp::parse_part(parts[i], {dsp::Unit::degrees, -90, 90}) : 0;
        };
        return dsp::radar::Reflector{dsp::parse_part(parts[0], {dsp::Unit::metres, 0, 1e9}),
                                     angle(1), angle(2)};
      });
  if (reflector) return *reflector;
  throw config::Error("the reflector's place is missing. Give it as in --reflector 2.5m.");
}

void print_calibration(const dsp::radar::Corrections& found) {
  const auto rounded = [](double value) { return std::round(value * 1e4) / 1e4 + 0.0; };
  std::string gains;
  for (const auto gain : found.gains)
    gains += fmt::format("{}{}:{}", gains.empty() ? "" : ",", rounded(gain.real()),
                         rounded(gain.imag()));
  print_result(
      fmt::format("calibration = {}\nrange-bias = {}\n", gains, rounded(found.range_bias_m)));
}

}  // namespace

int run_calibrate(std::span<const std::string> args) {
  // Beyond this, a calibration is little better than none.
  constexpr double kMostScatterDeg = 15;
  config::CommandLine line = read_command_line(calibrate_command(), args);
  const dsp::radar::Reflector reflector = read_reflector(line);
  if (!line.sets("detector") && !line.sets("config"))
    line.settings.push_back({"detector", "range-doppler"});
  const config::StreamSettings stream = pick_streams(load_search_settings(line), line).front();
  Playback playback(line.operands[0], stream);
  note(playback.describe());
  const dsp::Search search = stream.search(playback.facts());
  if (!std::holds_alternative<dsp::RangeDopplerSearch>(search.detector))
    throw config::Error("only a radar has a calibration. Set detector to range-doppler.");

  auto calibrator =
      located(stream.origins, [&] { return dsp::radar::Calibrator(search, reflector); });
  dsp::radar::LaneCheck lanes(search);
  while (const auto block = playback.next(std::size_t{1} << 20)) {
    const auto sample = static_cast<std::uint64_t>(block->header.sample.value());
    lanes.take(sample * search.input.sample_bytes(), block->bytes);
    calibrator.push(block->header.sample.value(), block->bytes);
    show_progress(playback.progress(), playback.signal_s());
  }
  const auto found = calibrator.result();
  if (calibrator.whole_frames() == 0)
    throw std::runtime_error(
        "there is no whole frame. Is the recording cut short, or are pulses, pulse-samples or "
        "channels wrong?");
  if (!found || 2 * found->frames < calibrator.whole_frames()) {
    throw std::runtime_error(
        fmt::format("only {} of {} frames have an echo at rest within {:.3g} m of {:g} m. chirpctl "
                    "scan shows where the reflector is.",
                    found ? found->frames : 0, calibrator.whole_frames(), calibrator.reach_m(),
                    reflector.range_m));
  }
  note(fmt::format("the reflector is in {} of {} frames, whose channels scatter by {:.1f} degrees",
                   found->frames, calibrator.whole_frames(), found->scatter_deg));
  if (found->scatter_deg > kMostScatterDeg)
    warn("that is much. Use a stronger reflector, with nothing that moves near it.");
  if (const auto dead = std::ranges::count(found->gains, 0.0); dead > 0)
    warn(fmt::format("{} of {} channels have no echo, and are left out.", dead,
                     found->gains.size()));
  print_calibration(*found);
  return 0;
}

}  // namespace chirpd::chirpctl
