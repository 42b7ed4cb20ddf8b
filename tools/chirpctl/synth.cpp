#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "config/settings.hpp"
#include "config/text.hpp"
#include "config/values.hpp"
#include "io/recording/sigmf.hpp"
#include "io/recording/wav.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/console.hpp"
#include "tools/chirpctl/scene.hpp"

namespace chirpd::chirpctl {
namespace {

using config::format_quantity;
using config::Range;
using config::Unit;

constexpr std::size_t kMaxChirps = 10'000;
constexpr double kMaxSamples = 1e15;
constexpr std::size_t kBlockBytes = std::size_t{1} << 18;

config::Command command() {
  return {"chirpctl synth",
          "FILE [options]",
          "Makes a recording of chirps in white noise. A FILE named .sigmf-meta or .sigmf-data "
          "becomes a SigMF pair with an annotation for each chirp, .wav becomes WAV, and any other "
          "holds raw samples; - is standard output. Unless set, format is cf32 and sample-rate is "
          "1M.\n\n"
          "  chirpctl synth scene.sigmf-meta\n"
          "  chirpctl synth one.wav --format ci16 --chirps 0.4s:30ms:100k:2M:-10dB",
          {{"chirps", "LIST",
            "A comma list of START:DURATION:OFFSET:RATE:SNR, or none. OFFSET is the frequency in "
            "mid-sweep, from the centre. SNR is in one sample, over the whole band. Default: the "
            "five signals of chirpctl demo."},
           {"duration", "TIME", "Default: a million samples, or up to the last chirp's end."},
           {"noise", "DB", "The noise power, in dB of full scale. Default: -20."},
           {"seed", "N", "Picks the noise. Default: 1."},
           {"force", "", "Replace a file that exists."}},
          {config::Topic::samples},
          {},
          1};
}

std::int64_t to_samples(double seconds, const dsp::Input& input) {
  return std::llround(seconds * input.sample_rate_hz);
}

Range time_range(const dsp::Input& input, double least_samples) {
  return {Unit::seconds, least_samples / input.sample_rate_hz, kMaxSamples / input.sample_rate_hz};
}

Chirp parse_chirp(std::string_view text, const dsp::Input& input) {
  const auto parts = config::split(text, ':');
  if (parts.size() != 5) {
    throw config::BadValue(fmt::format("holds {}, which has not five parts", config::quote(text)));
  }
  const double nyquist_hz = input.sample_rate_hz / 2;
  return {to_samples(config::parse_part(parts[0], time_range(input, 0)), input),
          to_samples(config::parse_part(parts[1], time_range(input, 1)), input),
          config::parse_part(parts[2],
                             {Unit::hertz, input.format.complex ? -nyquist_hz : 0, nyquist_hz}),
          config::parse_part(parts[3], {Unit::chirp_rate, -1e18, 1e18}),
          config::parse_part(parts[4], {Unit::decibels, -200, 200})};
}

std::vector<Chirp> parse_chirps(const std::string& text, const dsp::Input& input) {
  std::vector<Chirp> chirps;
  if (config::lower(text) == "none") return chirps;
  try {
    const auto items = config::split(text, ',');
    if (items.size() > kMaxChirps) throw config::BadValue("has too many chirps");
    for (const std::string_view item : items) chirps.push_back(parse_chirp(item, input));
  } catch (const config::BadValue& problem) {
    throw config::refusal(
        {"chirps", text}, problem,
        fmt::format("none, or a comma list of up to {} of START:DURATION:OFFSET:RATE:SNR, each at "
                    "least a sample long and with its OFFSET in the band",
                    kMaxChirps));
  }
  std::ranges::stable_sort(chirps, {}, &Chirp::sample);
  return chirps;
}

Scene read_scene(const config::CommandLine& line) {
  const config::SampleFacts given = config::load_settings(line).streams.front().source.samples;
  const dsp::Input input = given.over({dsp::SampleFormat{}, 1e6}).input();
  Scene scene = built_in_scene(input);
  if (const auto chirps = line.value("chirps")) scene.chirps = parse_chirps(*chirps, input);
  for (const Chirp& chirp : scene.chirps) {
    scene.samples = std::max(scene.samples, chirp.sample + chirp.samples);
  }
  if (const auto duration_s = config::number_option(line, "duration", time_range(input, 1))) {
    scene.samples = to_samples(*duration_s, input);
    const auto cut = std::erase_if(scene.chirps, [&](const Chirp& chirp) {
      return chirp.sample + chirp.samples > scene.samples;
    });
    if (cut > 0 && line.has("chirps")) {
      throw config::Error(fmt::format("duration {} ends before one of the chirps does.",
                                      format_quantity(*duration_s, Unit::seconds)));
    }
  }
  scene.noise_dbfs =
      config::number_option(line, "noise", {Unit::decibels, -200, 200}).value_or(scene.noise_dbfs);
  scene.seed = static_cast<std::uint64_t>(
      config::number_option(line, "seed", {Unit::count, 0, 1e15}).value_or(1));
  return scene;
}

std::string metadata(const Scene& scene) {
  std::vector<io::SigmfAnnotation> annotations;
  for (const Chirp& chirp : scene.chirps) {
    const double middle_hz = scene.input.center_freq_hz + chirp.offset_hz;
    const double sweep_hz =
        std::abs(chirp.rate_hz_s) * static_cast<double>(chirp.samples) / scene.input.sample_rate_hz;
    annotations.push_back({chirp.sample,
                           chirp.samples,
                           {middle_hz - sweep_hz / 2, middle_hz + sweep_hz / 2},
                           format_quantity(chirp.rate_hz_s, Unit::chirp_rate)});
  }
  return io::sigmf_metadata(scene.input, annotations);
}

/// A file that is being written, or standard output.
class Output {
 public:
  explicit Output(const std::string& path) : path_(path) {
    if (path == "-") return;
    file_.open(path, std::ios::binary);
    check();
  }

  void write(std::string_view bytes) {
    if (path_ == "-") return print_result(bytes);
    file_ << bytes << std::flush;
    check();
  }

 private:
  void check() const {
    if (!file_) throw std::system_error(errno, std::generic_category(), path_);
  }

  std::string path_;
  std::ofstream file_;
};

void check_target(const std::string& path, const config::CommandLine& line) {
  if (path == "-") {
    if (::isatty(STDOUT_FILENO) != 0) throw config::Error("samples are not written to a terminal.");
  } else if (!line.has("force") && std::filesystem::is_regular_file(path)) {
    throw config::Error(fmt::format("{} exists. Add --force to replace it.", path));
  }
}

std::string wav_header(const std::string& path, const Scene& scene) {
  if (scene.input.channels != 1) throw config::Error("channels must be 1 for WAV. Write SigMF.");
  return io::wav_header(path, scene.input.format, scene.input.sample_rate_hz,
                        static_cast<std::uint64_t>(scene.samples) * scene.input.sample_bytes());
}

}  // namespace

int run_synth(std::span<const std::string> args) {
  const config::CommandLine line = config::parse_command_line(command(), args);
  if (line.reply) return reply(*line.reply);
  const Scene scene = read_scene(line);
  const auto pair = io::sigmf_pair(line.operands[0]);
  const std::string& path = pair ? pair->data : line.operands[0];
  const std::string header = io::extension_of(path) == ".wav" ? wav_header(path, scene) : "";
  check_target(path, line);
  if (pair) {
    check_target(pair->meta, line);
    Output(pair->meta).write(metadata(scene));
  }

  Output output(path);
  output.write(header);
  SceneRenderer renderer(scene);
  const auto seconds = [&] {
    return static_cast<double>(renderer.samples()) / scene.input.sample_rate_hz;
  };
  while (renderer.samples() < scene.samples) {
    const auto bytes = renderer.next(kBlockBytes / scene.input.sample_bytes());
    output.write({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    show_progress(static_cast<double>(renderer.samples()) / static_cast<double>(scene.samples),
                  seconds());
  }
  flush_results();
  if (renderer.clipped() > 0) {
    warn(fmt::format("{} values were clipped. Lower --noise to make room.", renderer.clipped()));
  }
  note(fmt::format("wrote {} of {} at {}, with {} chirp{}",
                   format_quantity(seconds(), Unit::seconds), dsp::to_string(scene.input.format),
                   format_quantity(scene.input.sample_rate_hz, Unit::sample_rate),
                   scene.chirps.size(), scene.chirps.size() == 1 ? "" : "s"));
  return 0;
}

}  // namespace chirpd::chirpctl
