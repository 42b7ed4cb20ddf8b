#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <filesystem>
#include <fstream>

#include "dsp/core/memory.hpp"
#include "dsp/core/settings/quantity.hpp"
#include "io/formats/sigmf/sigmf.hpp"
#include "io/formats/wav/wav.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/output/console.hpp"
#include "tools/chirpctl/scene_options.hpp"

namespace chirpd::chirpctl {
namespace {

using dsp::format_quantity;
using dsp::Unit;

constexpr std::size_t kBlockBytes = std::size_t{1} << 18;

config::Command synth_command() {
  std::vector<config::Option> options = scene_options();
  options.push_back({"force", "", "Replace a file that exists."});
  return {
      "chirpctl synth",
      "FILE [options]",
      "Makes a recording of chirps, pulses, a busy band or a radar's echoes in white noise. A FILE "
      "named "
      ".sigmf-meta or .sigmf-data "
      "becomes a SigMF pair with an annotation for each signal, .wav becomes WAV, and any other "
      "holds raw samples; - is standard output. Unless set, format is cf32 and sample-rate is "
      "1M.\n\n"
      "  chirpctl synth scene.sigmf-meta\n"
      "  chirpctl synth band.wav --transmissions 40\n"
      "  chirpctl synth one.wav --format ci16 --chirps 0.4s:30ms:100k:2M:-10dB\n"
      "  chirpctl synth sky.sigmf-meta --center-freq 1420M --dispersed 0.5s:1:56:25dB\n"
      "  chirpctl synth road.bin --config fmcw.conf --targets 20m:-6m/s:-15dB",
      options,
      {dsp::Topic::file, dsp::Topic::samples},
      {"detector", "swap-iq", "waveform", "radar-config", "recorder-config", "pulses",
       "pulse-samples", "pulse-period", "frame-period", "slope", "layout", "transmitters",
       "antennas", "firing-order", "receivers", "calibration"},
      1};
}

std::string metadata(const synth::Scene& scene) {
  std::vector<io::SigmfAnnotation> annotations;
  for (const synth::Chirp& chirp : scene.chirps) {
    const double middle_hz = scene.input.center_freq_hz + chirp.offset_hz;
    const double sweep_hz =
        std::abs(chirp.rate_hz_s) * static_cast<double>(chirp.samples) / scene.input.sample_rate_hz;
    annotations.push_back({chirp.sample, chirp.samples,
                           dsp::Band{middle_hz - sweep_hz / 2, middle_hz + sweep_hz / 2},
                           format_quantity(chirp.rate_hz_s, Unit::chirp_rate)});
  }
  const double center_hz = scene.input.center_freq_hz;
  const double half_hz = scene.input.sample_rate_hz / 2;
  const dsp::Band band{scene.input.format.complex ? center_hz - half_hz : center_hz,
                       center_hz + half_hz};
  for (const synth::DispersedPulse& pulse : scene.dispersed) {
    annotations.push_back({pulse.sample, pulse.samples, band, fmt::format("DM {}", pulse.dm)});
  }
  for (const synth::Transmission& sent : scene.transmissions) {
    const double low_hz = center_hz + sent.offset_hz - sent.bandwidth_hz / 2;
    annotations.push_back({sent.sample, sent.samples, dsp::Band{low_hz, low_hz + sent.bandwidth_hz},
                           std::string(sent.kind)});
  }
  for (const synth::Echo& echo : scene.echoes)
    annotations.push_back({echo.sample, std::ssize(scene.waveform), band, "echo"});
  std::ranges::stable_sort(annotations, {}, &io::SigmfAnnotation::sample);
  return io::sigmf_metadata(scene.input, annotations);
}

/// Such as `2 chirps and 1 echo`.
std::string contents(const synth::Scene& scene, bool has_bursts) {
  const auto counted = [](std::size_t count, std::string_view one, std::string_view plural) {
    return fmt::format("{} {}{}", count, one, count == 1 ? "" : plural);
  };
  if (scene.radar) return counted(scene.radar->targets.size(), "target", "s");
  std::string text;
  const auto add = [&](const std::string& part) { text += (text.empty() ? "" : " and ") + part; };
  const auto plain = static_cast<std::size_t>(
      has_bursts ? std::ranges::count(scene.chirps, 0.0, &synth::Chirp::rate_hz_s) : 0);
  if (scene.chirps.size() > plain) add(counted(scene.chirps.size() - plain, "chirp", "s"));
  if (plain > 0) add(counted(plain, "plain pulse", "s"));
  if (!scene.dispersed.empty()) add(counted(scene.dispersed.size(), "dispersed pulse", "s"));
  if (!scene.transmissions.empty()) add(counted(scene.transmissions.size(), "transmission", "s"));
  if (!scene.echoes.empty()) add(counted(scene.echoes.size(), "echo", "es"));
  return text.empty() ? "0 chirps" : text;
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

std::string wav_header(const std::string& path, const synth::Scene& scene) {
  if (scene.input.channels != 1) throw config::Error("channels must be 1 for WAV. Write SigMF.");
  return io::wav_header(path, scene.input.format, scene.input.sample_rate_hz,
                        static_cast<std::uint64_t>(scene.samples) * scene.input.sample_bytes());
}

}  // namespace

int run_synth(std::span<const std::string> args) {
  const config::CommandLine line = read_command_line(synth_command(), args);
  const synth::Scene scene = read_scene(line);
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
  synth::SceneRenderer renderer =
      dsp::allocating_for("waveform", [&] { return synth::SceneRenderer(scene); });
  const auto seconds = [&] { return scene.seconds(renderer.samples()); };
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
  note(fmt::format("wrote {} of {} at {}, with {}", format_quantity(seconds(), Unit::seconds),
                   dsp::to_string(scene.input.format),
                   format_quantity(scene.input.sample_rate_hz, Unit::sample_rate),
                   contents(scene, line.has("bursts"))));
  return 0;
}

}  // namespace chirpd::chirpctl
