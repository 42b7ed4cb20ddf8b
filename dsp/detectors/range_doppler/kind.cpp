#include <fmt/core.h>

#include "dsp/core/settings/codecs.hpp"
#include "dsp/detectors/kind.hpp"
#include "dsp/detectors/range_doppler/antennas.hpp"
#include "dsp/detectors/range_doppler/design.hpp"
#include "dsp/detectors/range_doppler/radar_detector.hpp"
#include "dsp/stages/groups/objects.hpp"

namespace chirpd::dsp {
namespace {

using Radar = RangeDopplerSearch;

constexpr Bounds kRadarPeriod{Unit::seconds, 0, 1e6, Bounds::Ends::not_min};
constexpr Bounds kCfarCells{Unit::count, 0, kMaxCfarCells};

Codec<PulseLayout> layout_codec() {
  return codecs::choice<PulseLayout>({"interleaved", "planar", "dca1000-2lane", "dca1000-4lane"});
}
Codec<Cfar> cfar_codec() { return codecs::choice<Cfar>({"ca", "go", "so", "os"}); }
Codec<Clutter> clutter_codec() { return codecs::choice<Clutter>({"none", "mean", "mti2", "mti3"}); }

Codec<CfarCells> cells_codec() {
  return {.allowed = fmt::format("N or RANGE,DOPPLER, each from 0 to {}", kCfarCells.max),
          .parse =
              [](std::string_view text) {
                const auto parts = split(text, ',');
                if (parts.size() > 2) throw BadValue("has more than two parts");
                const auto cells = [&](std::string_view part) {
                  return static_cast<int>(parts.size() == 1 ? kCfarCells.parse(part)
                                                            : parse_part(part, kCfarCells));
                };
                return CfarCells{cells(parts.front()), cells(parts.back())};
              },
          .write = [](CfarCells cells) { return fmt::format("{},{}", cells.range, cells.doppler); },
          .check =
              [](CfarCells cells) {
                kCfarCells.check(cells.range);
                kCfarCells.check(cells.doppler);
              }};
}

Codec<double> slope_codec() {
  Codec<double> codec = codecs::number({Unit::chirp_rate, -kMaxChirpRate, kMaxChirpRate});
  codec.parse = [parse = codec.parse](std::string_view text) {
    const double slope_hz_s = parse(text);
    if (slope_hz_s == 0) throw BadValue("does not sweep");
    return slope_hz_s;
  };
  return codec;
}

Codec<TargetGate> gate_codec(const Bounds& bounds) {
  const auto check = [=](TargetGate gate) {
    bounds.check(gate.min);
    bounds.check(gate.max);
    if (gate.min >= gate.max) throw BadValue("has a MIN that is not below its MAX");
  };
  return {
      .allowed = "MIN:MAX, each " + bounds.describe(),
      .parse =
          [=](std::string_view text) {
            const auto parts = split(text, ':');
            if (parts.size() != 2) throw BadValue("has not two parts");
            const TargetGate gate{parse_part(parts[0], bounds), parse_part(parts[1], bounds)};
            check(gate);
            return gate;
          },
      .write =
          [](TargetGate gate) { return codecs::exact(gate.min) + ':' + codecs::exact(gate.max); },
      .check = check};
}

SettingList radar_settings() {
  using namespace codecs;
  return {
      {.name = "pulses",
       .value_name = "N",
       .help = "Pulses in a frame, from each transmitter.",
       .value = stored_in(&Radar::pulses, number<int>({Unit::count, 1, 1 << 16})),
       .unset = "none"},
      {.name = "pulse-samples",
       .value_name = "N",
       .help = "Samples of one pulse, in each channel.",
       .value = stored_in(&Radar::pulse_samples, number<int>({Unit::count, 1, 1 << 22})),
       .unset = "none"},
      {.name = "pulse-period",
       .value_name = "TIME",
       .help = "From one pulse to the same transmitter's next.",
       .value = stored_in(&Radar::pulse_period_s, number(kRadarPeriod)),
       .unset = "none"},
      {"frame-period", "TIME",
       "From one frame's start to the next. Time, and every setting per second, advances "
       "by it. auto is pulses times pulse-period.",
       stored_in(&Radar::frame_period_s, maybe(number(kRadarPeriod), "auto"))},
      {.name = "slope",
       .value_name = "RATE",
       .help = "The sweep rate of an FMCW radar, whose samples are beat signals. Positive rises.",
       .value = stored_in(&Radar::slope_hz_s, maybe(slope_codec())),
       .group = "signal's shape"},
      {.name = "waveform",
       .value_name = "SHAPE",
       .help = "The pulse of a pulsed radar, written as for the pulse detector.",
       .value = stored_in(&Radar::waveform, maybe(waveform(), "none")),
       .group = "signal's shape"},
      {"window", "NAME", "The taper across the pulses, and for FMCW along each pulse too.",
       stored_in(&Radar::window, window())},
      {"taper", "NAME",
       "The taper of a pulsed radar's waveform, which trades SNR for lower range sidelobes.",
       stored_in(&Radar::taper, window())},
      {"layout", "ORDER",
       "How a pulse is stored: its channels sample by sample, one channel after another, "
       "or as TI's DCA1000 writes two or four lanes, I first. swap-iq gives Q first.",
       stored_in(&Radar::layout, layout_codec())},
      {"transmitters", "N",
       "Transmitters that take turns, so that this many chirps make one pulse. channels "
       "counts every pair of a transmitter and a receiver.",
       stored_in(&Radar::transmitters, number<int>({Unit::count, 1, kMaxChannels}))},
      {"cfar", "KIND",
       "How the training cells give the noise: their average, the greater or the smaller of two "
       "halves, or an ordered statistic. The averages leave targets out. auto is go where train is "
       "auto and lies along range alone, and else ca.",
       stored_in(&Radar::cfar, maybe(cfar_codec(), "auto"))},
      {"guard", "CELLS", "Cells on each side of the tested one that are left out of its noise.",
       stored_in(&Radar::guard, cells_codec())},
      {"train", "CELLS",
       "Cells on each side, beyond the guard, that give the noise. auto is 6,6 for FMCW. For a "
       "pulsed radar it is 32,0 with no guard along Doppler, which follows ground and rain.",
       stored_in(&Radar::train, maybe(cells_codec(), "auto"))},
      {"clutter", "FILTER",
       "Removes echoes that stand still: by the mean over the frame's pulses, or by a "
       "canceller of two or three pulses.",
       stored_in(&Radar::clutter, clutter_codec())},
      {"blanking", "on|off",
       "Blanks the bursts of other radars: samples that stand far out from the same sample of the "
       "frame's other pulses.",
       stored_in(&Radar::blanking, on_off())},
      {"range-bias", "METRES",
       "The radar's own delay, as a range. It is taken from every target's.",
       stored_in(&Radar::range_bias_m, number({Unit::metres, -1e6, 1e6}))},
      {"ranges", "MIN:MAX", "Reports only the targets at these ranges, in metres.",
       stored_in(&Radar::ranges_m, maybe(gate_codec({Unit::metres, 0, 1e12}), "all"))},
      {"velocities", "MIN:MAX",
       "Reports only the targets at these velocities, in metres a second going away.",
       stored_in(&Radar::velocities_m_s, maybe(gate_codec({Unit::velocity, -1e9, 1e9}), "all"))},
  };
}

std::string describe_angles(const radar::RadarDesign& design, const Plan::Radar& map) {
  const radar::ArrayDesign& array = design.array;
  std::string text = fmt::format("{} from {} channels, {}",
                                 !array.spans(1)   ? "azimuth"
                                 : !array.spans(0) ? "elevation"
                                                   : "azimuth and elevation",
                                 array.bare.size, radar::describe_antennas(design.radar()));
  if (array.bare.folds > 1)
    text += fmt::format("; unfolds up to {:.4g} m/s", array.bare.folds * map.max_velocity_m_s);
  return text;
}

PlanNotes radar_notes(const Search& search, const Plan& plan) {
  const radar::RadarDesign design = radar::make_design(search, {}, radar::Feed::host);
  const Radar& radar = design.radar();
  const Plan::Radar& map = plan.radar.value();
  const auto seconds = [](double value) { return format_quantity(value, Unit::seconds); };
  std::string order = layout_codec().write(radar.layout);
  if (radar.transmitters > 1) order += fmt::format(", {} transmitters in turn", radar.transmitters);
  PlanNotes notes{
      fmt::format("cells of {:.3g} m and {:.3g} m/s, up to {:.6g} m and {:.3g} m/s",
                  map.range_resolution_m, map.velocity_resolution_m_s, map.max_range_m,
                  map.max_velocity_m_s),
      {{"radar", radar.waveform
                     ? "pulsed, with " + describe_waveform(*radar.waveform)
                     : "FMCW, at " + format_quantity(radar.slope_hz_s.value(), Unit::chirp_rate)},
       {"pulses", fmt::format("{} samples, every {}; {}", radar.pulse_samples,
                              seconds(radar.pulse_period_s), order)},
       {"frames", fmt::format("{} pulses, every {}", radar.pulses, seconds(map.frame_period_s))},
       {"range", fmt::format("resolution {:.4g} m, up to {:.6g} m", map.range_resolution_m,
                             map.max_range_m)},
       {"velocity", fmt::format("resolution {:.4g} m/s, up to {:.4g} m/s either way",
                                map.velocity_resolution_m_s, map.max_velocity_m_s)},
       {"CFAR", fmt::format("{}, guard {}, train {}; clutter {}", cfar_codec().write(*radar.cfar),
                            cells_codec().write(radar.guard), cells_codec().write(*radar.train),
                            clutter_codec().write(radar.clutter))}}};
  if (radar.antennas) notes.rows.emplace_back("angles", describe_angles(design, map));
  if (search.reporting.groups.objects)
    notes.rows.emplace_back("objects", describe_objects(search, plan));
  return notes;
}

/// A radar has no defaults for its frames or for what it transmits.
std::string radar_lacking(const Values& values) {
  const auto& radar = values.get<Radar>();
  std::string missing;
  const auto need = [&](bool given, std::string_view name) {
    if (!given) missing.append(missing.empty() ? "" : ", ").append(name);
  };
  need(radar.pulses > 0, "pulses");
  need(radar.pulse_samples > 0, "pulse-samples");
  need(radar.pulse_period_s > 0, "pulse-period");
  need(radar.slope_hz_s || radar.waveform, "slope (FMCW) or waveform (pulsed)");
  return missing;
}

}  // namespace

DetectorKind RangeDopplerSearch::kind() {
  return {.name = "range-doppler",
          .title = "Range-Doppler detector",
          .finds = "a radar's targets",
          .noun = "target",
          .span_label = "",
          .settings = joined({radar_settings(), radar::antenna_settings()}),
          .fields = {field("frame", "frame", Unit::count, &Estimate::frame),
                     field("range_m", "range", Unit::metres, &Estimate::range_m),
                     field("velocity_m_s", "velocity", Unit::velocity, &Estimate::velocity_m_s),
                     field("azimuth_deg", "azimuth", Unit::degrees, &Estimate::azimuth_deg),
                     field("elevation_deg", "elevation", Unit::degrees, &Estimate::elevation_deg),
                     field("x_m", "", Unit::metres, &Estimate::x_m),
                     field("y_m", "", Unit::metres, &Estimate::y_m),
                     field("z_m", "", Unit::metres, &Estimate::z_m)},
          .plan = radar::plan,
          .make = radar::make,
          .describe = radar_notes,
          .cause_of_memory =
              [](const Search& search) {
                return std::get<Radar>(search.detector).waveform ? "waveform" : "pulses";
              },
          .lacking = radar_lacking,
          .cadence = [](const Values& values) { return values.get<Radar>().cadence(); }};
}

}  // namespace chirpd::dsp
