// The commands and their values are those of the mmWave SDK's command line, releases 1 to 4.
#include "config/mmwave.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <complex>
#include <map>
#include <optional>

#include "config/mmwave_json.hpp"
#include "config/text_file.hpp"
#include "dsp/core/settings/codecs.hpp"
#include "dsp/core/settings/text.hpp"
#include "dsp/detectors/range_doppler/search.hpp"

namespace chirpd::config {
namespace {

struct SensorPath {
  std::string path{};
};

constexpr int kLastChirp = 511;
constexpr int kLastProfile = 255;

/// One command. Its values count from 1, as in TI's guide.
class Line {
 public:
  Line(std::string_view text, Origin origin) : origin_(std::move(origin)) {
    for (text = dsp::trim(text); !text.empty(); text = dsp::trim(text)) {
      std::size_t end = 1;
      while (end < text.size() && !dsp::ends_in_blank(text.substr(0, end))) ++end;
      words_.push_back(dsp::trim(text.substr(0, end)));
      text.remove_prefix(end);
    }
  }

  [[nodiscard]] const Origin& origin() const { return origin_; }
  [[nodiscard]] std::string_view word(std::size_t i) const { return words_.at(i); }
  [[nodiscard]] std::size_t values() const { return words_.size() - 1; }

  [[nodiscard]] Error refusal(std::string_view problem) const {
    return error_at(origin_, fmt::format("{} {}", dsp::printable(words_[0]), problem));
  }

  void expect_values(std::size_t least, std::size_t most) const {
    if (values() >= least && values() <= most) return;
    throw refusal(
        fmt::format("has {} values, and takes {}.", values(),
                    least == most ? std::to_string(least) : fmt::format("{} to {}", least, most)));
  }

  [[nodiscard]] double number(std::size_t i, std::string_view name, double least,
                              double most) const {
    const std::string_view text = word(i).substr(word(i).starts_with('+') ? 1 : 0);
    double value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc{} && end == text.data() + text.size() && value >= least && value <= most)
      return value;
    throw refusal(fmt::format("has {} for its {}, which takes a plain number from {} to {}.",
                              dsp::quote(word(i)), name, least, most));
  }

  [[nodiscard]] int whole(std::size_t i, std::string_view name, int least, int most) const {
    const double value = number(i, name, least, most);
    if (value == std::floor(value)) return static_cast<int>(value);
    throw refusal(
        fmt::format("has {} for its {}, which takes a whole number.", dsp::quote(word(i)), name));
  }

 private:
  Origin origin_;
  std::vector<std::string_view> words_;
};

struct Unsupported {
  std::string_view command;  ///< In lower case.
  std::string_view what;
};

constexpr auto kUnsupported = std::to_array<Unsupported>({
    {"advframecfg", "sets up advanced frames"},
    {"subframecfg", "sets up advanced frames"},
    {"contmodecfg", "sets up a continuous wave"},
    {"advchirpcfg", "varies the chirps within a frame"},
    {"bpmcfgadvanced", "sets up binary phase modulation"},
    {"ddmphaseshiftantorder", "sets up Doppler-division MIMO"},
    {"chirpcomncfg", "belongs to the xWRL sensors' own set of commands"},
    {"chirptimingcfg", "belongs to the xWRL sensors' own set of commands"},
});

/// Refuses a command after which a capture is not plain samples of like chirps.
void check_supported(const std::string& command, const Line& line) {
  const auto refuse = [&](std::string_view what) {
    throw line.refusal(fmt::format("{}, which is not supported.", what));
  };
  const auto* found = std::ranges::find(kUnsupported, command, &Unsupported::command);
  if (found != kUnsupported.end()) refuse(found->what);
  if (command == "dfedataoutputmode") {
    line.expect_values(1, 1);
    const int mode = line.whole(1, "modeType", 1, 3);
    if (mode != 1) refuse(mode == 2 ? "asks for a continuous wave" : "asks for advanced frames");
  } else if (command == "bpmcfg") {
    line.expect_values(4, 4);
    if (line.whole(2, "enabled", 0, 1) == 1) refuse("turns on binary phase modulation");
  } else if (command == "lvdsstreamcfg") {
    line.expect_values(4, 4);
    const int format = line.whole(3, "dataFmt", 0, 255);
    if (line.whole(4, "enableSW", 0, 1) == 1) refuse("puts the demo's results among the samples");
    if (format > 1) refuse("puts chirp parameters or quality reports among the samples");
    if (line.whole(2, "enableHeader", 0, 1) == 1 && format == 1)
      refuse("puts a header before each chirp");
  } else if (command == "setprofilecfg") {
    line.expect_values(2, 3);
    if (dsp::lower(line.word(1)) != "disable" || dsp::lower(line.word(2)) != "adc")
      refuse("puts headers or reports among the samples");
  }
}

/// The commands that shape a capture. As on the sensor, a later one replaces an earlier.
struct Commands {
  std::optional<Line> channels, adc, buffer, frame;
  std::optional<Line> clutter, calibration;    ///< A sensor also takes these while it runs.
  std::optional<Line> across, down, rotation;  ///< The antennas, in TI's people-tracking demos.
  std::map<int, Line> profiles;
  std::map<int, std::size_t> chirp_at;  ///< From a chirp's index to its entry in `chirps`.
  std::vector<Line> chirps;

  /// False for any other command.
  bool take(const std::string& command, const Line& line) {
    if (command == "channelcfg") {
      channels = line;
    } else if (command == "adccfg") {
      adc = line;
    } else if (command == "adcbufcfg") {
      buffer = line;
    } else if (command == "framecfg") {
      frame = line;
    } else if (command == "profilecfg") {
      line.expect_values(14, 14);
      profiles.insert_or_assign(line.whole(1, "profileId", 0, kLastProfile), line);
    } else if (command == "chirpcfg") {
      line.expect_values(8, 8);
      const int first = line.whole(1, "startIdx", 0, kLastChirp);
      const int last = line.whole(2, "endIdx", first, kLastChirp);
      for (int i = first; i <= last; ++i) chirp_at[i] = chirps.size();
      chirps.push_back(line);
    } else {
      return false;
    }
    return true;
  }
};

/// Unless it is `as_written`, the text's lines are not the file's.
Commands read_commands(std::string_view text, const std::string& path, bool as_written) {
  Commands commands;
  int started_on = 0;
  for_each_line(text, path, [&](std::string_view written, const Origin& origin) {
    written = dsp::trim(written.substr(0, written.find_first_of("%#")));
    if (written.empty()) return;
    const Line line(written, as_written ? origin : Origin{origin.file});
    const std::string command = dsp::lower(line.word(0));
    check_supported(command, line);
    if (commands.take(command, line) && started_on > 0) {
      throw line.refusal(fmt::format(
          "comes after sensorStart on line {}. Keep only the set-up of the one capture.",
          started_on));
    }
    if (command == "clutterremoval") commands.clutter = line;
    if (command == "comprangebiasandrxchanphase") commands.calibration = line;
    if (command == "antgeometry0") commands.across = line;
    if (command == "antgeometry1") commands.down = line;
    if (command == "antphaserot") commands.rotation = line;
    if (command == "sensorstart") started_on = origin.line;
    if (command == "flushcfg" && started_on == 0) {
      commands.profiles.clear();
      commands.chirp_at.clear();
    }
  });
  for (const auto& [name, line] : {std::pair{"channelCfg", &commands.channels},
                                   {"adcCfg", &commands.adc},
                                   {"frameCfg", &commands.frame}}) {
    if (*line) continue;
    throw Error(
        fmt::format("{}: there is no {} line. radar-config takes the commands that a TI mmWave "
                    "sensor was sent.",
                    dsp::printable(path), name));
  }
  return commands;
}

/// The chirps that a frame repeats.
struct Loop {
  const Line* profile = nullptr;
  std::vector<int> antennas;  ///< Each chirp's mask of transmitters.

  /// After how many chirps the masks come round again.
  [[nodiscard]] int turns() const {
    for (auto turn = antennas.begin() + 1;; ++turn) {
      const auto period = turn - antennas.begin();
      if (std::ssize(antennas) % period == 0 && std::equal(turn, antennas.end(), antennas.begin()))
        return static_cast<int>(period);
    }
  }
};

Loop read_loop(const Commands& commands) {
  const Line& frame = *commands.frame;
  const int first = frame.whole(1, "chirpStartIdx", 0, kLastChirp);
  const int last = frame.whole(2, "chirpEndIdx", first, kLastChirp);
  Loop loop;
  for (int i = first; i <= last; ++i) {
    if (!commands.chirp_at.contains(i))
      throw frame.refusal(fmt::format("uses chirp {}, which no chirpCfg sets up.", i));
    const Line& chirp = commands.chirps[commands.chirp_at.at(i)];
    const int id = chirp.whole(3, "profileId", 0, kLastProfile);
    if (!commands.profiles.contains(id))
      throw chirp.refusal(fmt::format("uses profile {}, which no profileCfg sets up.", id));
    if (loop.profile != nullptr && loop.profile != &commands.profiles.at(id)) {
      throw chirp.refusal("brings a second profile into the frame, which is not supported.");
    }
    loop.profile = &commands.profiles.at(id);
    std::size_t at = 4;
    for (const char* name : {"startFreqVar", "freqSlopeVar", "idleTimeVar", "adcStartTimeVar"}) {
      if (chirp.number(at++, name, -1e12, 1e12) == 0) continue;
      throw chirp.refusal(fmt::format("varies its profile by {}, which is not supported.", name));
    }
    loop.antennas.push_back(chirp.whole(8, "txEnable", 0, 15));
  }
  return loop;
}

using Assignments = std::vector<Assignment>;

void set(Assignments& settings, const Line& line, std::string name, std::string_view value) {
  settings.push_back({std::move(name), std::string(value), line.origin()});
}

/// Twelve figures keep all that a file states, and drop the rounding of sums.
void set(Assignments& settings, const Line& line, std::string name, double value,
         std::string_view unit = "") {
  set(settings, line, std::move(name), fmt::format("{:.12g}{}", value, unit));
}

/// The first of five values is a subframe's index.
std::size_t buffer_format_at(const Line& buffer) {
  buffer.expect_values(4, 5);
  return buffer.values() - 3;
}

bool is_interleaved(const Line& buffer) {
  return buffer.whole(buffer_format_at(buffer) + 2, "ChanInterleave", 0, 1) == 0;
}

void add_samples(const Commands& commands, int transmitters, Assignments& settings) {
  const Line& channels = *commands.channels;
  channels.expect_values(3, 5);
  if (channels.whole(3, "cascading", 0, 2) != 0)
    throw channels.refusal("sets up a cascade of sensors, which is not supported.");
  const int receivers =
      std::popcount(static_cast<unsigned>(channels.whole(1, "rxChannelEn", 1, 15)));
  const bool interleaved = commands.buffer && is_interleaved(*commands.buffer);
  // Four lanes are stored even where some have no receiver.
  set(settings, channels, "channels", (interleaved ? 4 : receivers) * transmitters);

  const Line& adc = *commands.adc;
  adc.expect_values(2, 2);
  if (const int code = adc.whole(1, "numADCBits", 0, 2); code != 2) {
    throw adc.refusal(fmt::format(
        "asks for {}-bit samples, which is not supported. Capture 16 bits.", 12 + 2 * code));
  }
  const bool complex = adc.whole(2, "adcOutputFmt", 0, 2) != 0;
  set(settings, adc, "format", complex ? "ci16" : "ri16");

  if (!commands.buffer) return;
  const Line& buffer = *commands.buffer;
  const std::size_t at = buffer_format_at(buffer);
  if ((buffer.whole(at, "adcOutputFmt", 0, 1) == 0) != complex) {
    throw buffer.refusal(fmt::format(
        "and adcCfg on line {} disagree on whether the samples are real.", adc.origin().line));
  }
  set(settings, buffer, "swap-iq",
      buffer.whole(at + 1, "SampleSwap", 0, 1) == 1 && complex ? "on" : "off");
  set(settings, buffer, "layout", interleaved ? "dca1000-4lane" : "dca1000-2lane");
}

/// The SDK's command line cuts a slope to a whole number of the synthesiser's steps, which are
/// 48.28 kHz/us for the 77 GHz sensors and 36.21 kHz/us for those at 60 GHz.
double stepped_slope_mhz_us(double written_mhz_us, double start_ghz) {
  const double step_mhz_us = (start_ghz < 70 ? 2.7e3 : 3.6e3) * 900 / (1 << 26);
  return std::trunc(written_mhz_us / step_mhz_us) * step_mhz_us;
}

void add_timing(const Line& frame, const Loop& loop, bool from_studio, Assignments& settings) {
  const Line& profile = *loop.profile;
  const double start_ghz = profile.number(2, "startFreq in GHz", 1, 1000);
  const double idle_us = profile.number(3, "idleTime in us", 0, 1e6);
  const double adc_start_us = profile.number(4, "adcStartTime in us", 0, 1e6);
  const double ramp_us = profile.number(5, "rampEndTime in us", 0.01, 1e6);
  const double written_mhz_us = profile.number(8, "freqSlopeConst in MHz/us", -1000, 1000);
  // Studio does not go through the command line.
  const double slope_mhz_us =
      from_studio ? written_mhz_us : stepped_slope_mhz_us(written_mhz_us, start_ghz);
  const int samples = profile.whole(10, "numAdcSamples", 1, 65535);
  const double rate_ksps = profile.number(11, "digOutSampleRate in ksps", 1, 1e6);
  const double middle_us = adc_start_us + samples / rate_ksps * 1e3 / 2;
  set(settings, profile, "sample-rate", rate_ksps, "k");
  set(settings, profile, "center-freq", start_ghz + slope_mhz_us * middle_us / 1e3, "G");
  set(settings, profile, "slope", slope_mhz_us, "MHz/us");
  set(settings, profile, "pulse-samples", samples);
  set(settings, profile, "pulse-period", loop.turns() * (idle_us + ramp_us), "us");

  const double chirps =
      frame.whole(3, "numLoops", 1, 65535) * static_cast<double>(loop.antennas.size());
  // The AWR294x puts numAdcSamples before the period.
  const double period_ms = frame.number(frame.values() - 2, "framePeriodicity in ms", 0.001, 1e6);
  if (const double busy_ms = chirps * (idle_us + ramp_us) / 1e3; busy_ms > period_ms * (1 + 1e-9)) {
    throw frame.refusal(
        fmt::format("has a period of {} ms, and its chirps take {:.6g} ms.", period_ms, busy_ms));
  }
  set(settings, frame, "transmitters", loop.turns());
  set(settings, frame, "pulses", chirps / loop.turns());
  set(settings, frame, "frame-period", period_ms, "ms");
}

void add_processing(const Commands& commands, Assignments& settings) {
  if (const auto& clutter = commands.clutter) {
    clutter->expect_values(1, 2);  // The first of two is a subframe's index.
    if (clutter->whole(clutter->values(), "enabled", 0, 1) == 1)
      set(settings, *clutter, "clutter", "mean");
  }
  if (const auto& calibration = commands.calibration) {
    if (calibration->values() == 0) throw calibration->refusal("has no values.");
    set(settings, *calibration, "range-bias",
        calibration->number(1, "rangeBias in m", -1000, 1000));
  }
}

/// The numbers, from 1, of a mask's bits.
std::vector<int> members_of(int mask) {
  std::vector<int> numbers;
  for (int bit = 0; mask >> bit != 0; ++bit) {
    if ((mask >> bit & 1) != 0) numbers.push_back(bit + 1);
  }
  return numbers;
}

/// One of a pulse's channels, as the commands on antennas count it.
struct VirtualAntenna {
  /// From 1, among the pairs that are on, in the order of firing. 0 for a lane with no receiver.
  std::size_t in_use = 0;
  /// From 0, among all of the sensor's pairs. Empty unless just one transmitter fires.
  std::optional<std::size_t> on_sensor{};
};

std::vector<VirtualAntenna> virtual_antennas(const Commands& commands, const Loop& loop,
                                             const std::vector<int>& receivers) {
  const bool four_lanes = commands.buffer && is_interleaved(*commands.buffer);
  std::vector<VirtualAntenna> antennas;
  std::size_t in_use = 0;
  for (int turn = 0; turn < loop.turns(); ++turn) {
    const std::vector<int> firing = members_of(loop.antennas[turn]);
    for (int receiver = 1; receiver <= 4; ++receiver) {
      const bool on = std::ranges::count(receivers, receiver) > 0;
      if (!on && !four_lanes) continue;
      antennas.push_back({on ? ++in_use : 0});
      if (firing.size() == 1) antennas.back().on_sensor = 4 * (firing[0] - 1) + receiver - 1;
    }
  }
  return antennas;
}

/// `absent` for a lane with no receiver.
double value_for(const Line& line, const VirtualAntenna& antenna, double absent) {
  if (antenna.in_use > line.values())
    throw line.refusal(
        fmt::format("has {} values, and needs one for each virtual antenna.", line.values()));
  return antenna.in_use == 0 ? absent : line.number(antenna.in_use, "antennas", -1000, 1000);
}

void add_places(const Commands& commands, const std::vector<VirtualAntenna>& antennas,
                Assignments& settings) {
  if (!commands.across && !commands.down) return;
  if (!commands.across) throw commands.down->refusal("needs antGeometry0 as well.");
  if (!commands.down) throw commands.across->refusal("needs antGeometry1 as well.");
  std::vector<std::string> places(antennas.size());
  std::ranges::transform(antennas, places.begin(), [&](const VirtualAntenna& antenna) {
    return fmt::format("{}:{}", 0 - value_for(*commands.across, antenna, 0),
                       0 - value_for(*commands.down, antenna, 0));
  });
  set(settings, *commands.across, "antennas", fmt::format("{}", fmt::join(places, ",")));
}

/// Gains that are all 1 are a placeholder, and leave a board's own inversions in force.
void add_gains(const Commands& commands, const std::vector<VirtualAntenna>& antennas,
               Assignments& settings) {
  const auto& measured = commands.calibration;
  const bool has_all =
      measured && std::ranges::all_of(antennas, [&](const VirtualAntenna& antenna) {
        return antenna.on_sensor && 2 * *antenna.on_sensor + 3 <= measured->values();
      });
  std::vector<std::string> gains;
  bool placeholder = true;
  for (const VirtualAntenna& antenna : antennas) {
    const auto part = [&](std::size_t i) {
      return measured->number(2 * *antenna.on_sensor + i, "gains", -1e6, 1e6);
    };
    std::complex<double> gain = has_all ? std::complex(part(2), part(3)) : 1;
    if (commands.rotation) gain *= value_for(*commands.rotation, antenna, 1);
    placeholder = placeholder && gain == 1.0;
    gains.push_back(fmt::format("{}:{}", gain.real() + 0.0, gain.imag() + 0.0));
  }
  if (placeholder) return;
  set(settings, has_all ? *measured : *commands.rotation, "calibration",
      fmt::format("{}", fmt::join(gains, ",")));
}

void add_antennas(const Commands& commands, const Loop& loop, Assignments& settings) {
  const std::vector<int> receivers = members_of(commands.channels->whole(1, "rxChannelEn", 1, 15));
  const std::vector<VirtualAntenna> antennas = virtual_antennas(commands, loop, receivers);
  if (std::ssize(antennas) > dsp::kMaxAntennas) return;
  std::vector<std::string> order(loop.turns(), "0");
  for (std::size_t turn = 0; turn < order.size(); ++turn) {
    if (loop.antennas[turn] != 0)
      order[turn] = fmt::format("{}", fmt::join(members_of(loop.antennas[turn]), "+"));
  }
  set(settings, *commands.frame, "firing-order", fmt::format("{}", fmt::join(order, ",")));
  if (receivers.size() < 4)
    set(settings, *commands.channels, "receivers", fmt::format("{}", fmt::join(receivers, ",")));
  add_places(commands, antennas, settings);
  add_gains(commands, antennas, settings);
}

}  // namespace

dsp::Setting radar_config_setting() {
  return {
      .name = "radar-config",
      .value_name = "FILE",
      .help =
          "The .cfg of a TI mmWave sensor, mmWave Studio's .mmwave.json, or none. It sets the "
          "detector, the samples and the "
          "frames of a DCA1000's capture. Any setting that is given beats it.",
      .value = stored_in(&SensorPath::path, dsp::codecs::text_up_to(dsp::codecs::kMaxPathBytes)),
      .topic = dsp::Topic::detector,
      .detectors = {kSensorDetector}};
}

std::vector<Assignment> parse_mmwave_config(std::string_view text, const std::string& path) {
  const bool from_studio = looks_like_json(text);
  const std::string translated = from_studio ? commands_from_studio(text, path) : "";
  const Commands commands =
      read_commands(from_studio ? std::string_view(translated) : text, path, !from_studio);
  commands.frame->expect_values(7, 8);
  const Loop loop = read_loop(commands);
  Assignments settings;
  add_samples(commands, loop.turns(), settings);
  add_timing(*commands.frame, loop, from_studio, settings);
  add_processing(commands, settings);
  add_antennas(commands, loop, settings);
  return settings;
}

}  // namespace chirpd::config
