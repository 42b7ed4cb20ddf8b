#include "tools/chirpctl/scene_options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "config/settings.hpp"
#include "dsp/core/settings/text.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/playback.hpp"

namespace chirpd::chirpctl {
namespace {

using dsp::BadValue;
using dsp::Bounds;
using dsp::parse_part;
using dsp::Unit;
using Parts = std::vector<std::string_view>;

constexpr std::size_t kMaxItems = 10'000;
constexpr double kMaxSamples = 1e15;
constexpr double kDefaultFrames = 10;
constexpr Bounds kLevel{Unit::decibels, -200, 200};

/// An option that takes a comma list, whose items have parts between colons.
struct List {
  const char* name;
  std::string_view form;
  std::size_t least_parts;
  std::size_t most_parts;
  std::string_view parts_in_words;
  std::string_view condition;
};

constexpr std::string_view kInBand = "at least a sample long and with its OFFSET in the band";
constexpr List kChirps{"chirps", "START:DURATION:OFFSET:RATE:SNR", 5, 5, "five", kInBand};
constexpr List kBursts{"bursts", "START:WIDTH:OFFSET:SNR[:KEYING]", 4, 5, "four or five", kInBand};
constexpr List kDispersed{
    "dispersed", "START:WIDTH:DM:SNR", 4, 4, "four", "smeared over 16777216 samples at most"};
constexpr List kEchoes{"echoes", "START:SNR[:OFFSET]", 2,
                       3,        "two or three",       "with its OFFSET in the band"};
constexpr List kTargets{"targets",      "RANGE:VELOCITY:SNR[:AZIMUTH[:ELEVATION[:ACROSS]]]", 3, 6,
                        "three to six", "in metres, metres a second, dB and degrees"};
constexpr std::array kSignalLists{kChirps, kBursts, kDispersed, kEchoes};

template <class Take>
void read_list(const config::CommandLine& line, const List& list, Take take) {
  const auto text = line.value(list.name);
  if (!text || dsp::lower(*text) == "none") return;
  try {
    const auto items = dsp::split(*text, ',');
    if (items.size() > kMaxItems) throw BadValue(fmt::format("has too many {}", list.name));
    for (const std::string_view item : items) {
      const Parts parts = dsp::split(item, ':');
      if (parts.size() < list.least_parts || parts.size() > list.most_parts) {
        throw BadValue(
            fmt::format("holds {}, which has not {} parts", dsp::quote(item), list.parts_in_words));
      }
      take(parts);
    }
  } catch (const BadValue& problem) {
    throw config::refusal({list.name, *text}, problem,
                          fmt::format("none, or a comma list of up to {} of {}, each {}", kMaxItems,
                                      list.form, list.condition));
  }
}

/// Reads the parts that depend on the sample rate.
struct Scale {
  dsp::Input input;

  [[nodiscard]] Bounds times(double least_samples) const {
    return {Unit::seconds, least_samples / input.sample_rate_hz,
            kMaxSamples / input.sample_rate_hz};
  }
  [[nodiscard]] std::int64_t samples(double seconds) const {
    return std::llround(seconds * input.sample_rate_hz);
  }
  [[nodiscard]] std::int64_t start(std::string_view part) const {
    return samples(parse_part(part, times(0)));
  }

  /// As for `max-width`: samples, or a time with its unit.
  [[nodiscard]] std::int64_t width(std::string_view part) const {
    try {
      const dsp::Width width = dsp::Width::parse(part);
      return width.in_seconds ? samples(times(0.5).parse(part))
                              : static_cast<std::int64_t>(width.value);
    } catch (const BadValue& problem) {
      throw BadValue(fmt::format("holds the WIDTH {}, which {}", dsp::quote(part), problem.what()));
    }
  }

  [[nodiscard]] double offset_hz(std::string_view part) const {
    const double nyquist_hz = input.sample_rate_hz / 2;
    return parse_part(part, {Unit::hertz, input.format.complex ? -nyquist_hz : 0, nyquist_hz});
  }
};

/// Each run of ones in the keying is one pulse.
void add_burst(const Parts& parts, const Scale& scale, std::vector<synth::Chirp>& chirps) {
  const synth::Chirp unit{scale.start(parts[0]), scale.width(parts[1]), scale.offset_hz(parts[2]),
                          0, parse_part(parts[3], kLevel)};
  const std::string_view keying = parts.size() > 4 ? parts[4] : "1";
  if (keying.empty() || keying.find_first_not_of("01") != keying.npos) {
    throw BadValue(
        fmt::format("holds the KEYING {}, which is not ones and zeros", dsp::quote(keying)));
  }
  if (static_cast<double>(unit.samples) * static_cast<double>(keying.size()) > kMaxSamples)
    throw BadValue("holds a KEYING that lasts too long");
  for (std::size_t on = keying.find('1'); on != keying.npos;) {
    const std::size_t off = std::min(keying.find('0', on), keying.size());
    synth::Chirp& pulse = chirps.emplace_back(unit);
    pulse.sample += static_cast<std::int64_t>(on) * unit.samples;
    pulse.samples *= static_cast<std::int64_t>(off - on);
    on = keying.find('1', off);
  }
}

synth::DispersedPulse parse_dispersed(const Parts& parts, const Scale& scale) {
  const dsp::Input& input = scale.input;
  if (input.center_freq_hz <= (input.format.complex ? input.sample_rate_hz / 2 : 0)) {
    throw dsp::SettingError("center-freq",
                            "must put the whole band above 0 Hz, for a dispersed pulse");
  }
  const synth::DispersedPulse pulse{
      scale.start(parts[0]), scale.width(parts[1]),
      parse_part(parts[2], {Unit::dispersion, -dsp::kMaxDm, dsp::kMaxDm}),
      parse_part(parts[3], kLevel)};
  const synth::Smear smear = synth::smear_of(pulse.dm, input);
  const double length = smear.latest - smear.earliest + static_cast<double>(pulse.samples);
  if (!(length <= synth::kMaxDispersedSamples))
    throw BadValue(fmt::format("holds a pulse that is smeared over {:.0f} samples", length));
  return pulse;
}

void add_signals(const config::CommandLine& line, const dsp::DetectorSearch& search,
                 synth::Scene& scene) {
  const Scale scale{scene.input};
  read_list(line, kChirps, [&](const Parts& parts) {
    scene.chirps.push_back(
        {scale.start(parts[0]), scale.samples(parse_part(parts[1], scale.times(1))),
         scale.offset_hz(parts[2]),
         parse_part(parts[3], {Unit::chirp_rate, -dsp::kMaxChirpRate, dsp::kMaxChirpRate}),
         parse_part(parts[4], kLevel)});
  });
  read_list(line, kBursts, [&](const Parts& parts) { add_burst(parts, scale, scene.chirps); });
  std::ranges::stable_sort(scene.chirps, {}, &synth::Chirp::sample);
  read_list(line, kDispersed,
            [&](const Parts& parts) { scene.dispersed.push_back(parse_dispersed(parts, scale)); });
  read_list(line, kEchoes, [&](const Parts& parts) {
    scene.echoes.push_back({scale.start(parts[0]), parts.size() > 2 ? scale.offset_hz(parts[2]) : 0,
                            parse_part(parts[1], kLevel)});
  });
  if (scene.echoes.empty()) return;
  const auto* pulse = std::get_if<dsp::PulseSearch>(&search);
  if (pulse == nullptr || !pulse->waveform)
    throw dsp::SettingError("waveform", "is not given, and the echoes are copies of it");
  scene.waveform = synth::unit_power_samples(*pulse->waveform, scene.input.sample_rate_hz);
}

/// The sample after the last of any signal.
std::int64_t end_of_signals(const synth::Scene& scene) {
  std::int64_t end = 0;
  for (const synth::Chirp& chirp : scene.chirps) end = std::max(end, chirp.sample + chirp.samples);
  for (const synth::Echo& echo : scene.echoes)
    end = std::max(end, echo.sample + std::ssize(scene.waveform));
  for (const synth::DispersedPulse& pulse : scene.dispersed) {
    end = std::max<std::int64_t>(
        end,
        pulse.sample + pulse.samples + std::llround(synth::smear_of(pulse.dm, scene.input).latest));
  }
  return end;
}

synth::Scene stream_scene(const config::CommandLine& line, const dsp::Search& search) {
  if (line.has("targets") || line.has("frames"))
    throw config::Error("targets and frames need detector range-doppler.");
  synth::Scene scene = synth::built_in_scene(search.input);
  const bool built_in =
      !line.has("transmissions") &&
      std::ranges::none_of(kSignalLists, [&](const List& list) { return line.has(list.name); });
  if (!built_in) scene.chirps.clear();
  add_signals(line, search.detector, scene);
  scene.samples = std::max(scene.samples, end_of_signals(scene));
  const Scale scale{scene.input};
  const auto duration_s = config::number_option(line, "duration", scale.times(1));
  if (!duration_s) return scene;
  scene.samples = scale.samples(*duration_s);
  if (!built_in && end_of_signals(scene) > scene.samples) {
    throw config::Error(fmt::format("duration {} ends before one of the {} does.",
                                    dsp::format_quantity(*duration_s, Unit::seconds),
                                    line.has("chirps") ? "chirps" : "signals"));
  }
  std::erase_if(scene.chirps, [&](const synth::Chirp& chirp) {
    return chirp.sample + chirp.samples > scene.samples;
  });
  return scene;
}

void add_transmissions(const config::CommandLine& line, synth::Scene& scene) {
  const auto count = config::count_option<std::int64_t>(line, "transmissions", 1, kMaxItems);
  if (!count) return;
  if (scene.radar)
    throw config::Error("transmissions cannot be in a radar's scene, which has targets.");
  const std::int64_t needed = std::max<std::int64_t>(*count, 20) * synth::kSamplesPerTransmission;
  if (line.has("duration") && scene.samples < needed) {
    throw config::Error(fmt::format("duration must be at least {} for {} transmissions.",
                                    dsp::format_quantity(scene.seconds(needed), Unit::seconds),
                                    *count));
  }
  scene.samples = std::max(scene.samples, needed);
  scene.transmissions = synth::mixed_band(scene.input, scene.samples, *count, scene.seed);
}

synth::Scene radar_scene(const config::CommandLine& line, const dsp::Input& input,
                         const dsp::RangeDopplerSearch& radar) {
  for (const List& list : kSignalLists) {
    if (line.has(list.name))
      throw config::Error(
          fmt::format("{} cannot be in a radar's scene, which has targets.", list.name));
  }
  if (!line.has("targets"))
    throw config::Error(fmt::format("a radar's scene needs --targets {}, or none.", kTargets.form));
  if (line.has("frames") && line.has("duration"))
    throw config::Error("frames and duration both set the length. Keep one of them.");
  synth::Scene scene{.input = input, .radar = synth::RadarScene{radar}};
  read_list(line, kTargets, [&](const Parts& parts) {
    const auto angle = [&](std::size_t i) {
      return i < parts.size() ? parse_part(parts[i], {Unit::degrees, -90, 90}) : 0;
    };
    scene.radar->targets.push_back(
        {parse_part(parts[0], {Unit::metres, 0, 1e9}),
         parse_part(parts[1], {Unit::velocity, -1e6, 1e6}), parse_part(parts[2], kLevel), angle(3),
         angle(4), parts.size() > 5 ? parse_part(parts[5], {Unit::velocity, -1e6, 1e6}) : 0});
  });
  const double most = std::floor(kMaxSamples / static_cast<double>(radar.frame_samples()));
  double frames =
      config::number_option(line, "frames", {Unit::count, 1, most}).value_or(kDefaultFrames);
  if (const auto duration_s = config::number_option(
          line, "duration", {Unit::seconds, radar.frame_s() / 2, most * radar.frame_s()})) {
    frames = std::round(*duration_s / radar.frame_s());
  }
  scene.samples = static_cast<std::int64_t>(frames) * radar.frame_samples();
  static_cast<void>(
      synth::RadarEchoes(*scene.radar, input));  // Refuses it before a file is opened.
  return scene;
}

/// The options say which detector's settings are meant.
void imply_detector(config::CommandLine& line) {
  if (line.sets("detector") || line.sets("config")) return;
  if (line.has("targets") || line.sets("pulses")) {
    line.settings.push_back({"detector", "range-doppler"});
  } else if (line.has("echoes")) {
    line.settings.push_back({"detector", "pulse"});
  }
}

}  // namespace

std::vector<config::Option> scene_options() {
  const auto list = [](const List& kind, std::string_view help) {
    return config::Option{kind.name, "LIST",
                          fmt::format("A comma list of {}, or none. {}", kind.form, help)};
  };
  return {
      list(kChirps,
           "OFFSET is the frequency in mid-sweep, from the centre. SNR is in one sample, over the "
           "whole band. Default: the five chirps of chirpctl demo, unless another list is given."),
      list(kBursts,
           "Plain pulses of a carrier. WIDTH is in samples, or a time with its unit. KEYING, such "
           "as 1011100, keys it on and off for one WIDTH a digit."),
      list(kDispersed,
           "Pulses after a cold plasma, timed at center-freq. WIDTH and SNR are as before "
           "dispersion."),
      list(kEchoes, "Copies of --waveform, which is as for the pulse detector."),
      list(kTargets,
           "A radar's scene, in metres at the start, metres a second going away, dB in one sample, "
           "degrees, and metres a second across the line of sight. It takes the settings of the "
           "range-doppler detector."),
      {"transmissions", "N",
       "A busy band: this many packets of FSK, on-off keying, QPSK, noise and LoRa, at 12 to 35 dB "
       "in their own bands."},
      {"frames", "N", "The length of a radar's scene. Default: 10."},
      {"duration", "TIME", "Default: a million samples, or up to the last signal's end."},
      {"noise", "DB",
       "The noise power, in dB of full scale. Default: -20, or -35 with transmissions."},
      {"seed", "N", "Picks the noise and the transmissions. Default: 1."},
      {"stream", "NAME", "Take the settings from this stream of --config, not from the first."}};
}

synth::Scene read_scene(config::CommandLine line) {
  imply_detector(line);
  const config::StreamSettings stream = pick_streams(load_search_settings(line), line).front();
  const dsp::Search search = stream.search(stream.samples().over({dsp::SampleFormat{}, 1e6}));
  if (search.input.holds_spectra() || search.input.lower_sideband) {
    throw config::Error(
        "a scene is made of voltages in an upper sideband. Leave out channel-width and sideband.");
  }
  if (search.input.channels > dsp::kMaxChannels) dsp::check_input(search.input);
  const auto* radar = std::get_if<dsp::RangeDopplerSearch>(&search.detector);
  return located(stream.origins, [&] {
    synth::Scene scene =
        radar != nullptr ? radar_scene(line, search.input, *radar) : stream_scene(line, search);
    scene.noise_dbfs = config::number_option(line, "noise", kLevel)
                           .value_or(line.has("transmissions") ? -35 : scene.noise_dbfs);
    scene.seed = config::count_option<std::uint64_t>(line, "seed", 0, 1e15).value_or(1);
    add_transmissions(line, scene);
    return scene;
  });
}

}  // namespace chirpd::chirpctl
