#include "dsp/detectors/range_doppler/calibrator.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "dsp/core/errors.hpp"
#include "dsp/detectors/range_doppler/antennas.hpp"

namespace chirpd::dsp::radar {
namespace {

/// A channel with less than this share of the strongest one's amplitude is broken or off.
constexpr double kDeadChannel = 0.1;

RadarDesign uncalibrated_design(Search search) {
  auto& radar = std::get<RangeDopplerSearch>(search.detector);
  if (!radar.antennas) throw SettingError("antennas", "is needed, to say what is calibrated");
  radar.calibration.reset();
  radar.clutter = Clutter::none;
  static_cast<void>(plan_search(search, {}));  // For the settings that every detector shares.
  return make_design(search, {}, Feed::host);
}

}  // namespace

Calibrator::Calibrator(Search search, const Reflector& reflector)
    : design_(uncalibrated_design(std::move(search))),
      reflector_(reflector),
      engine_(cpu::make_radar_engine(design_, 1)),
      sums_(design_.array.elements.size()) {}

/// A board's own delay is some centimetres, and a tape measure adds a few.
double Calibrator::reach_m() const {
  return std::max(0.3, 2 * design_.plan.radar->range_resolution_m);
}

void Calibrator::push(std::int64_t sample, std::span<const std::byte> bytes) {
  const std::size_t sample_bytes = design_.search.input.sample_bytes();
  const std::int64_t frame_samples = design_.plan.frame_samples;
  if (sample != next_sample_) held_ = 0;
  next_sample_ = sample + static_cast<std::int64_t>(bytes.size() / sample_bytes);
  auto at = static_cast<std::size_t>((sample % frame_samples + frame_samples) % frame_samples) *
            sample_bytes;
  for (; !bytes.empty(); at = 0) {
    const auto piece = bytes.first(std::min(bytes.size(), design_.frame_bytes() - at));
    bytes = bytes.subspan(piece.size());
    if (at != held_) continue;
    engine_->upload(at, piece);
    held_ = (at + piece.size()) % design_.frame_bytes();
    if (held_ == 0) add_frame();
  }
}

void Calibrator::add_frame() {
  ++whole_frames_;
  engine_->start(engine_->staging(), 1);
  const auto range_m = [&](const Peak& peak) {
    return (peak.range + 1.0 * design_.range.lean.offset(peak.beside[0], peak.power) -
            design_.lead) *
           design_.cell_m;
  };
  const Peak* strongest = nullptr;
  for (const Peak& peak : engine_->collect().peaks) {
    if (peak.doppler != 0 || std::abs(range_m(peak) - reflector_.range_m) > reach_m()) continue;
    if (strongest == nullptr || peak.power > strongest->power) strongest = &peak;
  }
  if (strongest == nullptr) return;

  const std::span<const Snapshot> snapshots = engine_->snapshots(*strongest);
  const auto value = [&](std::size_t i) {
    const Phasor cell = design_.array.bare.mirrored ? snapshots[i].cell.conj() : snapshots[i].cell;
    return std::complex<double>(cell.re, cell.im);
  };
  double power = 0;
  std::complex<double> match;
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    power += std::norm(value(i));
    match += sums_[i] * std::conj(value(i));
  }
  if (!(power > 0)) return;
  const std::complex<double> turn = std::polar(1 / std::sqrt(power), std::arg(match));
  for (std::size_t i = 0; i < sums_.size(); ++i) sums_[i] += value(i) * turn;
  range_sum_m_ += range_m(*strongest);
  ++seen_frames_;
}

std::optional<Corrections> Calibrator::result() const {
  if (seen_frames_ == 0) return std::nullopt;
  const auto frames = static_cast<double>(seen_frames_);
  const std::vector<ChannelAntenna> antennas =
      channel_antennas(design_.radar(), design_.order.channels);
  Corrections made{std::vector<std::complex<double>>(antennas.size()),
                   range_sum_m_ / frames - reflector_.range_m, seen_frames_};
  double strongest = 0;
  double steady = 0;
  for (const std::complex<double> sum : sums_) {
    strongest = std::max(strongest, std::abs(sum));
    steady += std::norm(sum / frames);
  }
  made.scatter_deg = std::sqrt(std::max(1 - steady, 0.0)) * 180 / std::numbers::pi;

  std::complex<double> largest;
  for (std::size_t i = 0; i < sums_.size(); ++i) {
    if (std::abs(sums_[i]) < kDeadChannel * strongest) continue;
    const int channel = design_.array.elements[i].channel;
    const std::complex<double> gain =
        steering(antennas[channel].place, reflector_.azimuth_deg, reflector_.elevation_deg) /
        sums_[i];
    made.gains[channel] = gain;
    // It keeps the first gain's phase.
    largest = std::polar(std::max(std::abs(largest), std::abs(gain)),
                         std::arg(largest == 0.0 ? gain : largest));
  }
  for (std::complex<double>& gain : made.gains) gain /= largest;
  return made;
}

}  // namespace chirpd::dsp::radar
