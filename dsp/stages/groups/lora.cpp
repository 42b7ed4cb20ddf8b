#include "dsp/stages/groups/lora.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace chirpd::dsp {
namespace {

/// Those of the radios below 1 GHz, and then of the ones at 2.4 GHz.
constexpr auto kLoraBandwidthsHz =
    std::to_array<double>({7812.5, 125e3 / 12, 15625, 125e3 / 6, 31250, 125e3 / 3, 62500, 125e3,
                           250e3, 500e3, 203125, 406250, 812500, 1625e3});
constexpr int kLowestFactor = 5;
constexpr int kHighestFactor = 12;
/// A preamble has at least 8 chirps, of which this many must be found.
constexpr int kPreambleChirps = 5;
constexpr int kPreambleSymbols = 8;
/// A packet has ended after so many symbols without a chirp.
constexpr int kSilentSymbols = 6;
/// A chirp this far under another in its channel is a spur, an echo or another sender.
constexpr double kFarWeakerDb = 15;
constexpr std::size_t kKeptChirps = 256;
constexpr std::size_t kMostPackets = 256;

bool is_in_bank(const Bank& bank, double rate_hz_s) {
  const double slack = 0.05 * std::abs(rate_hz_s);
  return std::ranges::any_of(ranges_of(bank), [&](const BankRange& range) {
    return rate_hz_s + slack >= range.min && rate_hz_s - slack <= range.max;
  });
}

}  // namespace

LoraGrouper::LoraGrouper(const Search& search, const Plan& plan)
    : Grouper(search, plan),
      sample_rate_hz_(search.input.sample_rate_hz),
      frame_(static_cast<double>(plan.frame_samples)),
      hop_(static_cast<double>(plan.hop_samples)),
      noise_hz_(plan.resolution_hz * noise_bins(std::get<ChirpSearch>(search.detector).window)) {
  for (const double bandwidth_hz : kLoraBandwidthsHz) {
    for (int factor = kLowestFactor; factor <= kHighestFactor; ++factor) {
      const double symbol = std::ldexp(sample_rate_hz_ / bandwidth_hz, factor);
      if (bandwidth_hz > sample_rate_hz_ || symbol < frame_ / 2) continue;
      for (const double rate : {bandwidth_hz / symbol, -bandwidth_hz / symbol}) {
        if (is_in_bank(std::get<ChirpSearch>(search.detector).rates_hz_s, rate * sample_rate_hz_))
          modes_.push_back({factor, bandwidth_hz, symbol, rate});
      }
    }
  }
}

/// The shorter a chirp, the less sure is its rate.
bool LoraGrouper::has_rate(const Chirp& chirp, double rate) const {
  const double doubt = 6 * sample_rate_hz_ / std::pow(chirp.end - chirp.start, 2);
  return std::abs(chirp.rate - rate) <=
         std::min(0.1 * std::abs(rate) + doubt, 0.4 * std::abs(rate));
}

bool LoraGrouper::extend(Transmission& packet, const Chirp& chirp) const {
  const Mode& mode = packet.mode;
  const bool reversed = has_rate(chirp, -mode.rate);
  if (!(reversed || has_rate(chirp, mode.rate)) ||
      std::abs(chirp.offset_hz - packet.centre_hz) > 0.55 * mode.bandwidth_hz ||
      chirp.start > packet.end + kSilentSymbols * mode.symbol || chirp.end < packet.start())
    return false;
  if (chirp.snr_db > packet.snr_db - kFarWeakerDb) packet.end = std::max(packet.end, chirp.end);
  if (reversed && !packet.centred && chirp.end - chirp.start > mode.symbol / 2) {
    // Both kinds of chirp pass the centre in the middle of a symbol.
    const double centre_hz = mode.rate * (chirp.time_at(0, -mode.rate) - packet.crossing) / 2;
    const double error_hz = std::remainder(centre_hz - packet.centre_hz, mode.bandwidth_hz / 2);
    packet.centred = std::abs(error_hz) < mode.bandwidth_hz / 6;
    packet.centre_hz += packet.centred ? error_hz : 0;
  }
  return true;
}

/// A transmitter's spurs run beside each of its chirps, and so make a preamble of their own.
bool LoraGrouper::is_spur(const Chirp& chirp, const Mode& mode) const {
  return std::ranges::any_of(chirps_, [&](const Chirp& other) {
    return other.snr_db > chirp.snr_db + kFarWeakerDb && other.start <= chirp.middle() &&
           chirp.middle() <= other.end && has_rate(other, mode.rate) &&
           std::abs(other.time_at(0, mode.rate) - chirp.time_at(0, mode.rate)) < mode.symbol / 2;
  });
}

std::optional<LoraGrouper::Transmission> LoraGrouper::preamble_of(const Mode& mode,
                                                                  const Chirp& last) const {
  if (!has_rate(last, mode.rate)) return std::nullopt;
  // A line is placed to about a bin, and to more where the chirp is short.
  const double tolerance =
      std::min(mode.symbol / 40 + sample_rate_hz_ / frame_ / std::abs(mode.rate), mode.symbol / 10);
  std::array<const Chirp*, kPreambleSymbols> found{};
  for (const Chirp& chirp : chirps_) {
    const double earlier = last.time_at(0, mode.rate) - chirp.time_at(0, mode.rate);
    const double symbols = std::round(earlier / mode.symbol);
    if (symbols < 0 || symbols >= kPreambleSymbols ||
        std::abs(earlier - symbols * mode.symbol) > tolerance ||
        std::abs(chirp.offset_hz - last.offset_hz) > 0.75 * mode.bandwidth_hz ||
        !has_rate(chirp, mode.rate) || chirp.end - chirp.start > 1.2 * mode.symbol + 2 * frame_ ||
        is_spur(chirp, mode))
      continue;
    const Chirp*& own = found.at(static_cast<std::size_t>(symbols));
    if (own == nullptr || chirp.end - chirp.start > own->end - own->start) own = &chirp;
  }

  Transmission packet{.mode = mode, .end = last.end};
  int count = 0;
  int neighbours = 0;
  double low_hz = HUGE_VAL;
  double high_hz = -HUGE_VAL;
  double first_symbol = 0;
  for (int symbol = 0; symbol < kPreambleSymbols; ++symbol) {
    const Chirp* chirp = found.at(symbol);
    if (chirp == nullptr) continue;
    ++count;
    neighbours += symbol > 0 && found.at(symbol - 1) != nullptr ? 1 : 0;
    const double half_hz = std::abs(mode.rate) * (chirp->end - chirp->start) / 2;
    low_hz = std::min(low_hz, chirp->offset_hz - half_hz);
    high_hz = std::max(high_hz, chirp->offset_hz + half_hz);
    packet.crossing += chirp->time_at(0, mode.rate) + symbol * mode.symbol;
    packet.snr_db += chirp->snr_db;
    packet.name = chirp->track;
    first_symbol = symbol;
  }
  // Every second chirp of a mode would pass for one of twice its bandwidth, but for the span of
  // them.
  const double overshoot_hz = std::abs(mode.rate) * (frame_ + hop_);
  if (count < kPreambleChirps || neighbours < 2 || high_hz - low_hz < 0.6 * mode.bandwidth_hz ||
      high_hz - low_hz > 1.2 * mode.bandwidth_hz + overshoot_hz)
    return std::nullopt;
  packet.centre_hz = (low_hz + high_hz) / 2;
  packet.crossing = packet.crossing / count - first_symbol * mode.symbol;
  packet.snr_db /= count;
  packet.reported_to = packet.start();
  return packet;
}

void LoraGrouper::add(const Detection& detection) {
  if (!origin_) origin_ = detection.sample;
  const auto& estimate = std::get<ChirpEstimate>(detection.estimate);
  center_freq_hz_ = estimate.freq_hz - estimate.offset_hz;
  const auto start = static_cast<double>(detection.sample - *origin_);
  const Chirp chirp{start,
                    start + static_cast<double>(detection.samples),
                    estimate.offset_hz,
                    estimate.rate_hz_s / sample_rate_hz_,
                    detection.snr_db,
                    detection.track};
  if (std::ranges::any_of(packets_, [&](Transmission& packet) { return extend(packet, chirp); }))
    return;
  if (chirps_.size() == kKeptChirps) chirps_.pop_front();
  chirps_.push_back(chirp);
  for (const Mode& mode : modes_) {
    auto packet = packets_.size() < kMostPackets ? preamble_of(mode, chirp) : std::nullopt;
    if (!packet) continue;
    std::erase_if(chirps_, [&](const Chirp& earlier) { return extend(*packet, earlier); });
    packets_.push_back(*packet);
    return;
  }
}

void LoraGrouper::report(bool at_break, Findings& out) {
  const std::int64_t origin = origin_.value_or(0);
  std::erase_if(packets_, [&](Transmission& packet) {
    const Mode& mode = packet.mode;
    const bool final = at_break || is_past(static_cast<double>(origin) + packet.end +
                                           (kSilentSymbols + 2) * mode.symbol);
    if (!final && !is_due(packet.end - packet.reported_to)) return false;
    packet.reported_to = packet.end;
    const std::int64_t first = std::max<std::int64_t>(origin + std::llround(packet.start()), 0);
    const std::int64_t samples = origin + std::llround(packet.end) - first;
    out.emplace_back(
        Group{packet.name, final, first, samples,
              Packet{.spreading_factor = mode.spreading_factor,
                     .bandwidth_hz = mode.bandwidth_hz,
                     .offset_hz = packet.centre_hz,
                     .freq_hz = center_freq_hz_ + packet.centre_hz,
                     .snr_db = packet.snr_db - 10 * std::log10(mode.bandwidth_hz / noise_hz_),
                     .symbols = std::llround(static_cast<double>(samples) / mode.symbol)}});
    return final;
  });
  if (!at_break) return;
  chirps_.clear();
  origin_.reset();
}

}  // namespace chirpd::dsp
