#include "tools/chirpctl/output/turboseti_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <filesystem>
#include <tuple>
#include <utility>

#include "config/error.hpp"
#include "tools/chirpctl/output/replace_file.hpp"

namespace chirpd::chirpctl {
namespace {

/// Its reader splits the header at colons, tabs and the ends of lines.
std::string header_word(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c == ':' || std::isprint(c) == 0; }, '_');
  return text;
}

/// 17:10:03.98 is 17h10m03.98s, where `whole` is h.
std::string angle_word(std::string text, char whole) {
  if (std::ranges::count(text, ':') == 2) {
    text[text.find(':')] = whole;
    text[text.find(':')] = 'm';
    text += 's';
  }
  return text.empty() ? "unknown" : header_word(std::move(text));
}

/// Of a file's first channel, or the lowest bin of voltages.
double first_bin_hz(const dsp::Input& input, bool falling) {
  if (input.holds_spectra())
    return input.center_freq_hz + input.channel_offset_hz(falling ? input.channels - 1 : 0);
  const bool reaches_down = input.format.complex || input.lower_sideband;
  return input.center_freq_hz - (reaches_down ? input.sample_rate_hz / 2 : 0);
}

}  // namespace

TurbosetiFile::TurbosetiFile(std::string path, const std::string& recording,
                             const io::RecordingInfo& info)
    : path_(std::move(path)),
      recording_(recording),
      target_(info.target),
      falling_(info.falling_channels) {
  check_results_file("dat", path_, recording);
}

void TurbosetiFile::add_stream(const dsp::Search& search, const dsp::Plan& plan) {
  const auto* chirps = std::get_if<dsp::ChirpSearch>(&search.detector);
  if (chirps == nullptr || chirps->sum_frames == 1)
    throw config::Error("--dat holds carriers that drift.\n  Search with --sum-frames.");
  if (std::exchange(plan_, plan))
    throw config::Error("--dat holds one search.\n  Choose one with --stream.");
}

void TurbosetiFile::take(const io::Event& event) {
  if (const auto* begun = std::get_if<io::StartEvent>(&event.body)) {
    if (!start_) start_ = begun->start;
    coarse_channels_ += begun->start.anchor.sample <= start_->anchor.sample ? 1 : 0;
    first_bin_hz_ = first_bin_hz(begun->start.layout, falling_);
  }
  const auto* report = std::get_if<io::DetectionEvent>(&event.body);
  if (report == nullptr) return;
  const dsp::Detection& found = report->detection;
  const Hit hit{found, first_bin_hz_, coarse_channels_ - 1};
  dsp::Detection& kept = hits_.try_emplace(found.track, hit).first->second.strongest;
  if (std::tie(found.snr_db, found.samples) > std::tie(kept.snr_db, kept.samples)) kept = found;
}

void TurbosetiFile::write(double signal_s) const {
  const double observed_s = signal_s / std::max(coarse_channels_, 1);
  const dsp::Plan& plan = plan_.value();
  const io::Start start = start_.value_or(io::Start{});
  const double sample_s = start_ ? 1 / start.layout.sample_rate_hz : 0;
  const double bin_hz = falling_ ? -plan.resolution_hz : plan.resolution_hz;
  const std::filesystem::path name(recording_);
  constexpr const char* kTitleRule = "# -------------------------- o --------------------------\n";
  constexpr const char* kRule = "# --------------------------\n";
  std::string text = fmt::format(
      "{0}# File ID: {2} \n{0}# Source:{3}\n# MJD: {4:.12f}\tRA: {9}\tDEC: {10}\n"
      "# DELTAT: {5:.9g}\tDELTAF(Hz): {6:.9g}\tmax_drift_rate: {7:.9g}\tobs_length: {8:.9g}\n{1}"
      "# Top_Hit_# \tDrift_Rate \tSNR \tUncorrected_Frequency \tCorrected_Frequency \tIndex \t"
      "freq_start \tfreq_end \tSEFD \tSEFD_freq \tCoarse_Channel_Number \tFull_number_of_hits "
      "\t\n{1}",
      kTitleRule, kRule, header_word(name.filename()),
      header_word(target_.name.empty() ? name.stem().string() : target_.name),
      start.anchor.time ? io::to_mjd(*start.anchor.time) : 0.0,
      static_cast<double>(plan.hop_samples) * sample_s, bin_hz,
      std::max(-plan.trial_min, plan.trial_max), observed_s,
      angle_word(target_.right_ascension, 'h'), angle_word(target_.declination, 'd'));
  int number = 0;
  for (const auto& [track, hit] : hits_) {
    const dsp::Detection& found = hit.strongest;
    const auto& chirp = std::get<dsp::ChirpEstimate>(found.estimate);
    // A hit's frequency is the one that it has, or would have, in the first frame.
    const auto since = static_cast<double>(2 * (found.sample - start.anchor.sample) +
                                           found.samples - plan.frame_samples) /
                       2;
    const double first_hz = chirp.freq_hz - chirp.rate_hz_s * since * sample_s;
    const auto [low_hz, high_hz] = std::minmax({first_hz, first_hz + chirp.rate_hz_s * observed_s});
    text += fmt::format(
        "{0:06}\t{1:.6f}\t{2:.6f}\t{3:.9f}\t{3:.9f}\t{4}\t{5:.9f}\t{6:.9f}\t0\t0\t{7}\t1\t\n",
        ++number, chirp.rate_hz_s, std::pow(10, found.snr_db / 10), first_hz / 1e6,
        std::llround((first_hz - hit.first_bin_hz) / bin_hz), low_hz / 1e6, high_hz / 1e6,
        hit.coarse_channel);
  }
  replace_file(path_, [&] { return text; });
}

}  // namespace chirpd::chirpctl
