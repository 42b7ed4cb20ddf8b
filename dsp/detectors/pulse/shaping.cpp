#include "dsp/detectors/pulse/shaping.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::pulse {
namespace {

constexpr int kHopTiles = kWhiteningHop / kTile;
constexpr int kLeastSpectrumTiles = 2;

/// The share of a compressed pulse's energy that a filter adds at each distance.
std::vector<float> spread_of(std::span<const float> gains, std::span<const float> response,
                             cpu::HostTransform& values) {
  double weights = 0;
  double mean = 0;
  double energy = 1e-60;
  for (int bin = 0; bin < kWhiteningSize; ++bin) {
    weights += response[bin];
    mean += gains[bin] * response[bin];
    energy += std::pow(gains[bin] * response[bin], 2) * kWhiteningSize;
  }
  values.fill([&](std::int64_t bin) {
    return static_cast<float>((gains[bin] - mean / weights) * response[bin] / std::sqrt(energy));
  });
  values.inverse();
  std::vector<float> spread(kTile / 2);
  for (int lag = 0; lag < kTile / 2; ++lag) {
    spread[lag] =
        std::max({std::norm(values[lag - 1]), std::norm(values[lag]), std::norm(values[lag + 1])});
  }
  return spread;
}

std::shared_ptr<const TileRecords::Bands> bands_of(const Bins& notches,
                                                   std::span<const float> mask) {
  if (notches.none()) return {};
  constexpr int kBins = kTile / kNoiseBands;
  const auto bands = std::make_shared<TileRecords::Bands>();
  for (int bin = 0; bin < kTile; ++bin) {
    if (notches[bin]) (*bands)[(bin + kBins / 2) % kTile / kBins] += mask[bin] / kBins;
  }
  return bands;
}

}  // namespace

Shaping::Shaping(const PulseDesign& design, const Search& search, const ResponseTraits& response,
                 Engine& engine, TileRecords& tiles, NoiseRecord& record)
    : design_(design),
      engine_(engine),
      tiles_(tiles),
      record_(record),
      tools_(search, design.filtered()),
      response_bands_(response_bands(response, kWhiteningSize)),
      whiteners_(design.input.channels, Whitener(tools_)),
      carriers_(design, engine, tiles, record, response_bands_),
      redesigned_(design.input.channels),
      stopped_power_(design.input.channels),
      spreads_(design.input.channels) {}

/// The quietest tile of each slice, unless it holds a pulse or is filled by one: that would make a
/// train's spectrum part of the noise.
TileChoice Shaping::choose(std::int64_t group, int channel, std::int64_t tiles) const {
  const auto survey = [&](std::int64_t tile) -> const TileSurvey& {
    return tiles_.at(tile, channel).survey;
  };
  std::array<float, kSpectrumSlices> powers{};
  const std::int64_t start = group * group_tiles();
  const std::int64_t end = std::min(start + group_tiles(), tiles);
  // What lies between zeros and is no longer than the waveform is an echo with no noise.
  const std::int64_t echo_tiles = (std::ssize(design_.waveform) + 3 * kSegment) / kTile;
  const auto is_echo = [&](std::int64_t tile) {
    const auto is_whole = [&](std::int64_t each) { return survey(each).live == kTileSegments; };
    if (!is_whole(tile)) return echo_tiles > 0;
    std::int64_t low = tile;
    std::int64_t high = tile + 1;
    while (high - low <= echo_tiles && low > start && is_whole(low - 1)) --low;
    while (high - low <= echo_tiles && high < end && is_whole(high)) ++high;
    return high - low <= echo_tiles && high - low < end - start;
  };
  int heard = 0;
  TileChoice choice{.channel = channel};
  for (int slice = 0; slice < kSpectrumSlices; ++slice) {
    const std::int64_t first = start + std::int64_t{slice} * design_.slice_tiles;
    float lowest = INFINITY;
    std::int64_t best = -1;
    for (std::int64_t tile = first; tile < std::min(first + design_.slice_tiles, tiles); ++tile) {
      if (survey(tile).quiet == 0) continue;
      lowest = std::min(lowest, survey(tile).variance);
      const bool steady = survey(tile).quiet >= kTileSegments - 3;
      if (steady && (best < 0 || survey(tile).variance < survey(best).variance / 2)) best = tile;
    }
    if (lowest < INFINITY) powers[heard++] = lowest;
    if (best >= 0 && !is_echo(best)) choice.tiles[choice.count++] = best;
  }
  if (heard == 0) return choice;
  const float quartile = noise::ranked(std::span(powers).first(heard), heard / 4);
  // As loud as can be detected: a signal must have become the floor before it is blanked.
  const auto loud = [&](std::int64_t tile) { return survey(tile).variance > 1.25F * quartile; };
  choice.count = static_cast<int>(std::remove_if(choice.tiles, choice.tiles + choice.count, loud) -
                                  choice.tiles);
  if (choice.count < kLeastSpectrumTiles) choice.count = 0;
  return choice;
}

void Shaping::whiten_to(std::int64_t hops, std::int64_t end) {
  while (hops_ < hops) {
    const Range range{hops_, static_cast<int>(std::min<std::int64_t>(
                                 hops - hops_, design_.batch_tiles / kHopTiles))};
    engine_.whiten(range, end);
    for (std::int64_t tile = range.first * kHopTiles; tile < range.end() * kHopTiles; ++tile) {
      for (int channel = 0; channel < design_.input.channels; ++channel) {
        TileRecords::Record& own = tiles_.at(tile, channel);
        own.stopped_power = stopped_power_[channel];
        own.notches = notched_bands_;
      }
    }
    hops_ = range.end();
  }
}

void Shaping::install() {
  std::vector<float> highest(kTile / 2);
  std::vector<float> least = tools_.mask;
  float click = 0;
  std::optional<double> line;
  for (int channel = 0; channel < design_.input.channels; ++channel) {
    Whitener& whitener = whiteners_[channel];
    if (redesigned_[channel]) {
      const std::span<const float> gains = whitener.filter(carriers_.notches());
      engine_.set_whitening(channel, gains);
      spreads_[channel] = spread_of(gains, response_bands_, tools_.padded);
      stopped_power_[channel] =
          whitener.stopped_power() + carriers_.notched_power(CarrierTracker::Of::all);
    }
    redesigned_[channel] = false;
    for (std::size_t lag = 0; lag < highest.size(); ++lag)
      highest[lag] = std::max(highest[lag], spreads_[channel][lag]);
    for (int bin = 0; bin < kTile; ++bin)
      least[bin] = carriers_.notches()[bin] ? 0 : std::min(least[bin], whitener.blanking()[bin]);
    click = std::max(click, whitener.click_energy());
    line = std::max(line, whitener.new_line());
  }
  // From the first output that these samples can reach.
  record_.add(std::max<std::int64_t>(hops_ * kWhiteningHop - design_.first_start, 0),
              Whitening{Ringing(highest),
                        {least, tools_.present, response_bands_},
                        click,
                        std::ranges::max(stopped_power_),
                        line,
                        carriers_.notched_power(CarrierTracker::Of::modulated)});
}

void Shaping::follow_carriers(std::int64_t slices, std::int64_t end) {
  for (; followed_ < slices; ++followed_) {
    if (!carriers_.follow(followed_, end)) continue;
    whiten_to((followed_ - 1) * design_.slice_tiles / kHopTiles, end);
    notched_ |= carriers_.notches();
    notched_bands_ = bands_of(carriers_.notches(), tools_.mask);
    redesigned_.assign(redesigned_.size(), true);
    install();
  }
}

/// Once the whiteners have the spectra of so many groups.
void Shaping::take_group(std::int64_t groups, std::int64_t hops, std::int64_t end) {
  notched_ = carriers_.notches();
  bool any = false;
  for (int channel = 0; channel < design_.input.channels; ++channel) {
    redesigned_[channel] = whiteners_[channel].update();
    any = any || redesigned_[channel];
  }
  const bool was_warm = std::exchange(warm_, true);
  if (!any) return;
  if (was_warm) whiten_to(std::min(hops, groups * group_tiles() / kHopTiles), end);
  std::vector<float> gains(kTile, INFINITY);
  std::vector<float> blanking = tools_.mask;
  bool busy = false;
  for (const Whitener& whitener : whiteners_) {
    for (int bin = 0; bin < kTile; ++bin) {
      gains[bin] = std::min(gains[bin], whitener.bin_gains()[bin]);
      blanking[bin] = std::min(blanking[bin], whitener.blanking()[bin]);
    }
    busy = busy || whitener.stopped_power() > 0.25F;
  }
  carriers_.set_filter(gains, blanking, busy);
  install();
}

std::int64_t Shaping::advance(std::int64_t centred, std::int64_t received, bool last) {
  const std::int64_t end = std::min(received, centred * kTile);
  // A hop's filter reads one tile beyond it, and the carriers are known for some slices more.
  const std::int64_t slices =
      (centred - 1) / design_.slice_tiles + 1 - (last ? 0 : design_.carrier_delay());
  const std::int64_t tiles = last                          ? centred
                             : design_.carrier_slices == 0 ? centred - 1
                                                           : (slices - 1) * design_.slice_tiles;
  const std::int64_t hops = last ? divide_up<std::int64_t>(tiles, kHopTiles) : tiles / kHopTiles;
  const std::int64_t groups = last ? divide_up(tiles, group_tiles()) : tiles / group_tiles();
  // The first filter waits for a group with enough quiet tiles, as long as the floor does.
  const std::int64_t most_first = std::min<std::int64_t>(design_.warm_slices / kSpectrumSlices,
                                                         last ? groups : kMaxSampleIndex);
  const int channels = design_.input.channels;
  while (choice_ < groups * channels) {
    choices_.clear();
    for (std::int64_t i = choice_; i < std::min(groups * channels, choice_ + design_.batch_choices);
         ++i) {
      choices_.push_back(choose(i / channels, static_cast<int>(i % channels), centred));
    }
    const TileSpectrum* spectrum = engine_.spectra(choices_).data();
    for (const TileChoice& choice : choices_) {
      const std::int64_t groups_seen = choice_++ / channels + 1;
      if (warm_) follow_carriers(std::min(slices, groups_seen * kSpectrumSlices + 1), end);
      if (choice.count > 0) whiteners_[choice.channel].add(*spectrum, choice.count, notched_);
      ++spectrum;
      if (choice.channel == channels - 1 &&
          (warm_ || groups_seen >= most_first ||
           std::ranges::all_of(whiteners_, &Whitener::has_spectrum)))
        take_group(groups_seen, hops, end);
    }
  }
  if (!warm_) return 0;
  follow_carriers(slices, end);
  if (last) carriers_.mark_break(end);
  whiten_to(hops, end);
  return std::min(centred, hops * kHopTiles);
}

}  // namespace chirpd::dsp::pulse
