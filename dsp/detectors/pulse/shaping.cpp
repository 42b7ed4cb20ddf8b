#include "dsp/detectors/pulse/shaping.hpp"

#include <algorithm>
#include <array>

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
        tiles_.at(tile, channel).stopped_power = stopped_power_[channel];
      }
    }
    hops_ = range.end();
  }
}

void Shaping::install(int channel) {
  const Whitener& whitener = whiteners_[channel];
  engine_.set_whitening(channel, whitener.gains());
  stopped_power_[channel] = whitener.stopped_power();
  spreads_[channel] = spread_of(whitener.gains(), response_bands_, tools_.padded);
  std::vector<float> highest(kTile / 2);
  for (const std::vector<float>& spread : spreads_) {
    for (std::size_t lag = 0; lag < spread.size(); ++lag)
      highest[lag] = std::max(highest[lag], spread[lag]);
  }
  std::vector<float> least = tools_.mask;
  float click = 0;
  std::optional<double> line;
  float absence = 0;
  for (const Whitener& each : whiteners_) {
    click = std::max(click, each.click_energy());
    line = std::max(line, each.new_line());
    absence = std::max(absence, each.line_absence());
    for (std::size_t bin = 0; bin < each.blanking().size(); ++bin)
      least[bin] = std::min(least[bin], each.blanking()[bin]);
  }
  const std::int64_t position = hops_ * kWhiteningHop;
  record_.add(
      position,
      Whitening{Ringing(highest),
                {least, tools_.present, response_bands_},
                click,
                std::ranges::max(stopped_power_),
                line,
                position - std::llround(absence * static_cast<float>(group_tiles() * kTile))});
}

std::int64_t Shaping::advance(std::int64_t tiles, std::int64_t end, bool last) {
  // A hop's filter reads one tile beyond it.
  const std::int64_t hops =
      last ? divide_up<std::int64_t>(tiles, kHopTiles) : (tiles - 1) / kHopTiles;
  const std::int64_t groups = last ? divide_up(tiles, group_tiles()) : (tiles - 1) / group_tiles();
  const std::int64_t warm_groups =
      std::min<std::int64_t>(groups, design_.warm_slices / kSpectrumSlices);
  const int channels = design_.input.channels;
  while (choice_ < groups * channels) {
    choices_.clear();
    for (std::int64_t i = choice_; i < std::min(groups * channels, choice_ + design_.batch_choices);
         ++i) {
      choices_.push_back(choose(i / channels, static_cast<int>(i % channels), tiles));
    }
    const TileSpectrum* spectrum = engine_.spectra(choices_).data();
    for (const TileChoice& choice : choices_) {
      const std::int64_t groups_seen = choice_++ / channels + 1;
      Whitener& whitener = whiteners_[choice.channel];
      if (choice.count > 0) whitener.add(*spectrum, choice.count);
      ++spectrum;
      if (!warm_ && groups_seen < warm_groups) continue;
      if (whitener.update()) {
        if (warm_) whiten_to(std::min(hops, groups_seen * group_tiles() / kHopTiles), end);
        install(choice.channel);
      }
      warm_ = warm_ || choice.channel == channels - 1;
    }
  }
  whiten_to(hops, end);
  return std::min(tiles, hops * kHopTiles);
}

}  // namespace chirpd::dsp::pulse
