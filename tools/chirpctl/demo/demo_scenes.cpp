#include "tools/chirpctl/demo/demo_scenes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace chirpd::chirpctl {
namespace {

constexpr dsp::SampleFormat kCi16{dsp::SampleFormat::Kind::signed_integer, 16};
constexpr std::int64_t kFftSize = 4096;

/// `cells` gives the columns of a signal, or of a detection, but for the SNR.
template <class Matches, class Cells>
Comparison compare(Row heading, const std::vector<Found>& sent, std::vector<Found> found,
                   Matches matches, Cells cells, std::string_view sent_in = "in a sample",
                   std::string_view found_in = "in its cell") {
  const auto row = [&](const char* label, const Found& signal, std::string_view snr_of) {
    Row result = cells(signal);
    result.insert(result.begin(), label);
    result.push_back(fmt::format("{:.1f} dB {}", signal.snr_db, snr_of));
    return result;
  };
  std::ranges::stable_sort(found, std::greater{}, &Found::snr_db);
  Comparison result{{std::move(heading)}, sent.size()};
  for (const Found& signal : sent) {
    result.rows.push_back(row("sent", signal, sent_in));
    const auto match =
        std::ranges::find_if(found, [&](const Found& f) { return matches(signal, f); });
    if (match == found.end()) {
      result.rows.push_back({"MISSED"});
      ++result.missed;
    } else {
      result.rows.push_back(row("found", *match, found_in));
      found.erase(match);
    }
    result.rows.emplace_back();
  }
  for (const Found& other : found) result.rows.push_back(row("extra", other, found_in));
  if (!found.empty()) result.rows.emplace_back();
  result.extra = found.size();
  return result;
}

double seconds(std::int64_t samples, const synth::Scene& scene) {
  return static_cast<double>(samples) / scene.input.sample_rate_hz;
}

/// Within a frame in time, three bins in frequency, and three bins a frame in rate.
Comparison compare_chirps(const synth::Scene& scene, std::vector<Found> found) {
  std::vector<Found> chirps;
  chirps.reserve(scene.chirps.size());
  for (const synth::Chirp& c : scene.chirps)
    chirps.push_back({c.sample, c.samples, c.offset_hz, c.rate_hz_s, c.snr_db});
  const double bin_hz = scene.input.sample_rate_hz / kFftSize;
  const auto matches = [&](const Found& sent, const Found& f) {
    const double late_s =
        seconds(f.sample - sent.sample, scene) + seconds(f.samples - sent.samples, scene) / 2;
    return std::abs(late_s) <= seconds(sent.samples / 2 + kFftSize, scene) &&
           std::abs(f.offset_hz - sent.offset_hz - sent.rate_hz_s * late_s) <= 3 * bin_hz &&
           std::abs(f.rate_hz_s - sent.rate_hz_s) <= 3 * bin_hz * bin_hz;
  };
  return compare({"", "start", "duration", "frequency", "chirp rate", "SNR"}, chirps,
                 std::move(found), matches, [&](const Found& f) {
                   return Row{fmt::format("{:.1f} ms", 1e3 * seconds(f.sample, scene)),
                              fmt::format("{:.1f} ms", 1e3 * seconds(f.samples, scene)),
                              frequency_text(f.offset_hz),
                              fmt::format("{} kHz/s", std::lround(f.rate_hz_s / 1e3))};
                 });
}

/// Within a tenth of its length, and a quarter of its band.
Comparison compare_transmissions(const synth::Scene& scene, std::vector<Found> found) {
  std::vector<Found> band;
  band.reserve(scene.transmissions.size());
  for (const synth::Transmission& t : scene.transmissions)
    band.push_back({.sample = t.sample,
                    .samples = t.samples,
                    .offset_hz = t.offset_hz,
                    .snr_db = t.snr_db,
                    .bandwidth_hz = t.bandwidth_hz});
  const auto matches = [](const Found& sent, const Found& f) {
    return 10 * std::max(std::abs(f.sample - sent.sample), std::abs(f.samples - sent.samples)) <=
               sent.samples &&
           4 * std::abs(f.offset_hz - sent.offset_hz) <= sent.bandwidth_hz;
  };
  const auto cells = [&](const Found& f) {
    return Row{fmt::format("{:.1f} ms", 1e3 * seconds(f.sample, scene)),
               fmt::format("{:.1f} ms", 1e3 * seconds(f.samples, scene)),
               frequency_text(f.offset_hz), fmt::format("{:.1f} kHz", f.bandwidth_hz / 1e3)};
  };
  return compare({"", "start", "duration", "frequency", "bandwidth", "SNR"}, band, std::move(found),
                 matches, cells, "in its band", "in its band");
}

/// Within four samples in time, and within the DM that smears a pulse by about as many.
Comparison compare_pulses(const synth::Scene& scene, std::vector<Found> found) {
  std::vector<Found> pulses;
  pulses.reserve(scene.dispersed.size());
  for (const synth::DispersedPulse& p : scene.dispersed)
    pulses.push_back({.sample = p.sample, .samples = p.samples, .snr_db = p.snr_db, .dm = p.dm});
  const auto matches = [](const Found& sent, const Found& f) {
    return std::abs(f.sample - sent.sample) <= 4 && std::abs(f.dm - sent.dm) <= 0.25;
  };
  return compare({"", "start", "width", "DM", "SNR"}, pulses, std::move(found), matches,
                 [&](const Found& f) {
                   return Row{fmt::format("{:.4f} ms", 1e3 * seconds(f.sample, scene)),
                              fmt::format("{:.1f} us", 1e6 * seconds(f.samples, scene)),
                              fmt::format("{:.2f}", f.dm)};
                 });
}

/// In each frame, within about half a cell of where the target is in the middle of its pulses.
Comparison compare_targets(const synth::Scene& scene, std::vector<Found> found) {
  const dsp::RangeDopplerSearch& radar = scene.radar->radar;
  std::vector<Found> sightings;
  for (std::int64_t frame = 0; frame < scene.samples / radar.frame_samples(); ++frame) {
    const double time_s =
        static_cast<double>(frame) * radar.frame_s() + radar.pulses * radar.pulse_period_s / 2;
    for (const synth::Target& t : scene.radar->targets) {
      sightings.push_back({.snr_db = t.snr_db,
                           .frame = frame,
                           .range_m = t.at(time_s).range_m,
                           .velocity_m_s = t.at(time_s).velocity_m_s});
    }
  }
  const auto matches = [](const Found& sent, const Found& f) {
    return f.frame == sent.frame && std::abs(f.range_m - sent.range_m) <= 0.075 &&
           std::abs(f.velocity_m_s - sent.velocity_m_s) <= 0.15;
  };
  return compare({"", "frame", "range", "velocity", "SNR"}, sightings, std::move(found), matches,
                 [](const Found& f) {
                   return Row{std::to_string(f.frame), fmt::format("{:.2f} m", f.range_m),
                              fmt::format("{:+.2f} m/s", f.velocity_m_s)};
                 });
}

}  // namespace

std::vector<DemoScene> demo_scenes() {
  const dsp::RangeDopplerSearch radar{.pulses = 64,
                                      .pulse_samples = 256,
                                      .pulse_period_s = 100e-6,
                                      .frame_period_s = 0.5,
                                      .slope_hz_s = 20e12};
  synth::Scene band{.input = {kCi16, 2e6, 868e6}, .samples = 500'000, .noise_dbfs = -35};
  band.transmissions = synth::mixed_band(band.input, band.samples, 10, 1);
  return {
      {"main", "Chirps at 1 MS/s, searched within 3 MHz/s of a steady tone", "signals",
       synth::built_in_scene({kCi16, 1e6}),
       dsp::ChirpSearch{.fft_size = kFftSize, .rates_hz_s = dsp::BankRange{-3e6, 3e6, {}}},
       compare_chirps},
      {"sky",
       "A pulse at 1420 MHz, then smeared by dispersion to below the noise; searched from DM 54 to "
       "60",
       "dispersed pulses",
       synth::Scene{.input = {kCi16, 2.5e6, 1420e6},
                    .samples = 250'000,
                    .dispersed = {{180'000, 1, 56.77, 24}}},
       dsp::PulseSearch{.dm = dsp::BankRange{54, 60, {}}, .max_width{16}}, compare_pulses},
      {"radar", "A cyclist who comes towards a 77 GHz FMCW radar, at two frames a second",
       "sightings of the target",
       synth::Scene{.input = {kCi16, 5e6, 77e9, 4},
                    .samples = 3 * radar.frame_samples(),
                    .radar = synth::RadarScene{radar, {{24, -6, -15, 20}}}},
       radar, compare_targets},
      {"band", "FSK, on-off keying, QPSK, noise and LoRa in 2 MHz, searched with no settings",
       "transmissions", band, dsp::BurstSearch{}, compare_transmissions},
  };
}

}  // namespace chirpd::chirpctl
