#include "tools/chirpctl/output/heimdall_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "config/error.hpp"
#include "dsp/detectors/pulse/design.hpp"
#include "tools/chirpctl/output/replace_file.hpp"

namespace chirpd::chirpctl {
namespace {

double top_hz(const dsp::Input& input) {
  if (input.holds_spectra())
    return input.center_freq_hz + input.channel_offset_hz(input.channels - 1);
  const bool falls = input.lower_sideband && !input.format.complex;
  return input.center_freq_hz + (falls ? 0 : input.sample_rate_hz / 2);
}

}  // namespace

HeimdallFile::HeimdallFile(std::string path, const std::string& recording)
    : path_(std::move(path)) {
  for (const char* suffix : {"", ".mjd"}) check_results_file("cand", path_, recording, suffix);
}

void HeimdallFile::add_stream(const std::string& name, const dsp::Search& search,
                              const dsp::Plan& plan) {
  const auto* pulses = std::get_if<dsp::PulseSearch>(&search.detector);
  if (pulses == nullptr || !pulses->dm)
    throw config::Error("--cand holds dispersed pulses.\n  Search with --detector pulse and --dm.");
  streams_[name] = {search.input, plan};
}

void HeimdallFile::take(const io::Event& event) {
  const auto stream = streams_.find(event.stream);
  if (stream == streams_.end()) return;
  auto& [input, plan] = stream->second;
  if (const auto* begun = std::get_if<io::StartEvent>(&event.body)) input = begun->start.layout;
  const auto* report = std::get_if<io::DetectionEvent>(&event.body);
  if (report == nullptr) return;
  const dsp::Detection& found = report->detection;
  const auto& pulse = std::get<dsp::PulseEstimate>(found.estimate);
  const double dm = pulse.dm.value();
  const double lead_s = dsp::pulse::kDispersion * dm *
                        (std::pow(input.center_freq_hz, -2) - std::pow(top_hz(input), -2));
  const double start = static_cast<double>(found.sample) - lead_s * input.sample_rate_hz;
  const std::int64_t peak = std::max<std::int64_t>(std::llround(start) + found.samples / 2, 0);
  const std::int64_t first = std::max<std::int64_t>(std::llround(start), 0);
  const auto& bands = plan.pulses.value().sub_bands;
  const std::int64_t hop = bands ? bands->hop_samples : 1;
  const double place =
      plan.trials > 1 ? (dm - plan.trial_min) / (plan.trial_max - plan.trial_min) : 0;
  // S/N falls as the root of the mismatch, so a pulse passes heimdall's threshold at about so
  // many widths and trials. Its readers drop candidates with few.
  constexpr double kHeimdallThreshold = 6;
  const double over = std::clamp(std::pow(found.sigma / kHeimdallThreshold, 2), 1.0, 1e6);
  const double members = (1 + 2 * std::log2(over)) * (2 * over - 1);
  text_ +=
      fmt::format("{:.2f}\t{}\t{:.7f}\t{}\t{}\t{:.6g}\t{:.0f}\t{}\t{}\n", pulse.boxcar_snr.value(),
                  peak / hop, static_cast<double>(peak) / input.sample_rate_hz,
                  std::lround(std::log2(dsp::divide_up(found.samples, hop))),
                  std::lround(std::clamp(place, 0.0, 1.0) * static_cast<double>(plan.trials - 1)),
                  dm, members, first / hop, (first + found.samples - 1) / hop);
  const double later_s = static_cast<double>(peak - found.sample) / input.sample_rate_hz;
  mjds_ +=
      fmt::format("{:.11f}\n", report->time ? io::to_mjd(*report->time) + later_s / 86400 : NAN);
}

void HeimdallFile::write() const {
  replace_file(path_, [&] { return text_; });
  replace_file(path_ + ".mjd", [&] { return mjds_; });
}

}  // namespace chirpd::chirpctl
