#include "dsp/detectors/pulse/incoherent/block_search.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

namespace chirpd::dsp::incoherent {

BlockSearch::BlockSearch(const Design& design, Engine& engine)
    : design_(design),
      engine_(engine),
      arrays_(engine.arrays()),
      noise_(design),
      bad_channels_(design),
      zero_dm_(design, noise_),
      residuals_(design, engine),
      sifter_(design, noise_, residuals_),
      written_(design.held_blocks() + 64),
      grades_(design.channels()),
      commons_(design.block()) {}

void BlockSearch::start_run() {
  measured_ = 0;
  noise_.start_run();
  zero_dm_.start_run();
  for (const Tier& tier : design_.tiers) {
    const Ring& ring = arrays_.tiers[tier.shift].ring;
    const std::int64_t used = written_ * (design_.block() >> tier.shift);
    const auto clear = [&](int first, std::int64_t most) {
      if (const std::int64_t count = std::min(used, most); count > 0) {
        engine_.fill(ring.pixels + first, 0, count * sizeof(float), ring.pitch * sizeof(float),
                     design_.channels());
      }
    };
    clear(0, ring.length);
    clear(ring.length, ring.pitch - ring.length);
  }
  written_ = 0;
}

void BlockSearch::condition(std::int64_t block, std::int64_t slices) {
  const int channels = design_.channels();
  const int spectra = design_.block();
  if (const auto count = static_cast<int>(slices - measured_); count > 0) {
    engine_.run(SumPowers{measured_ * design_.slice}, kParts, count * design_.slice);
    engine_.run(MarkLoud{measured_ * design_.slice}, count * design_.slice / kRun, 1);
    engine_.run(MeasureSlices{measured_}, channels, count);
  }
  measured_ = slices;
  engine_.run(FindLevels{block * kBlockSlices, slices}, channels, kBlockSlices);
  engine_.read<Grade>(grades_, arrays_.grades);
  // Past the end of a run there is nothing to judge.
  if (block * kBlockSlices < slices) bad_channels_.judge(grades_);
  engine_.write(arrays_.weights, bad_channels_.weights());

  const auto skew = static_cast<float>(bad_channels_.skew());
  engine_.run(SumParts{block * spectra}, kParts, spectra);
  engine_.run(FindCommon{block * spectra, skew}, spectra, 1);
  engine_.read<Common>(commons_, arrays_.commons);
  zero_dm_.add_block(block * spectra, commons_, skew, candidates_);
  engine_.write(arrays_.cuts, zero_dm_.cuts());

  const double limit =
      std::max(5.0, kLeastShare * design_.plan.threshold_sigma / std::sqrt(channels));
  const int held =
      residuals_.add_block(block, noise_.shared_cut() ? zero_dm_.cuts() : std::span<const Cut>());
  engine_.run(Clean{block * spectra, held, ring_position(arrays_, 0, block),
                    static_cast<float>(limit), skew},
              channels, spectra / kRun);
  for (int shift = 1; shift < std::ssize(design_.tiers); ++shift) {
    engine_.run(Halve{arrays_.tiers[shift - 1].ring, ring_position(arrays_, shift - 1, block),
                      arrays_.tiers[shift].ring, ring_position(arrays_, shift, block)},
                (spectra >> shift) / kSpan, channels);
  }
  ++written_;
}

/// The strongest of each run, in each part of the band.
void BlockSearch::find_blips(std::int64_t block) {
  const int channels = design_.channels();
  const int runs = design_.block() / kRun;
  peaks_.resize(static_cast<std::size_t>(runs) * channels);
  engine_.read<Peak>(peaks_, arrays_.blips);
  for (int run = 0; run < runs; ++run) {
    const auto row = peaks_.begin() + std::int64_t{run} * channels;
    for (int part = 0; part < kParts; ++part) {
      const auto end = row + (part + 1) * channels / kParts;
      const auto blip =
          std::ranges::max_element(row + part * channels / kParts, end, {}, &Peak::strength);
      if (blip == end || blip->strength <= 1) continue;
      sifter_.add_blip(
          {.end = (block * runs + run) * kRun + blip->time + 1,
           .channel = static_cast<int>(blip - row),
           .width = blip->width,
           .threshold = blip_threshold(blip->width, static_cast<float>(bad_channels_.skew())),
           .strength = blip->strength});
    }
  }
}

void BlockSearch::search_chunk(const Tier& tier, int chunk, std::int64_t block) {
  constexpr int kMostProbes = 4;
  const int first = chunk * (kChunkTrials / kGroupTrials);
  const int trials = std::min(tier.trials() - chunk * kChunkTrials, kChunkTrials);
  const int groups = divide_up(trials, kGroupTrials);
  const int cells = design_.block() >> tier.shift;
  const int pitch = arrays_.tiers[tier.shift].outer_width;
  transform(engine_, tier, chunk, block);

  scales_.resize(groups);
  probes_.resize(static_cast<std::size_t>(groups) * (cells / kRowUnit));
  for (int probe = 0; probe < kMostProbes; ++probe) {
    noise_.trims(tier, first, scales_);
    engine_.write<Scales>(arrays_.scales, scales_);
    engine_.run(ProbeNoise{pitch, trials}, cells / kRowUnit, groups);
    engine_.read<Probe>(probes_, arrays_.probes);
    if (noise_.measure(tier, first, probes_, probe > 0)) break;
  }

  const int slots = cells / kSpan;
  noise_.gates(tier, first, scales_);
  engine_.write<Scales>(arrays_.scales, scales_);
  engine_.run(FindPeaks{pitch, trials}, slots, groups);
  peaks_.resize(static_cast<std::size_t>(groups) * slots);
  engine_.read<Peak>(peaks_, arrays_.peaks);
  for (int index = 0; index < std::ssize(peaks_); ++index) {
    const Peak& peak = peaks_[index];
    if (peak.strength <= 1) continue;
    const int group = index / slots;
    const int slot = index % slots;
    // Boxcars that touch are of one pulse, or of one ghost.
    const auto leads = [&](int side) {
      if (slot + side < 0 || slot + side == slots) return true;
      const Peak& other = peaks_[index + side];
      return other.strength <= peak.strength || kSpan + side * (other.time - peak.time) >
                                                    boxcar_width((side > 0 ? other : peak).width);
    };
    if (!leads(-1) || !leads(1)) continue;
    const int time = slot * kSpan + peak.time;
    candidates_.push_back({.end = (block * cells + time + 1) << tier.shift,
                           .tier = &tier,
                           .trial = (first + group) * kGroupTrials + peak.trial,
                           .width = boxcar_width(peak.width) << tier.shift,
                           .variance = noise_.variance(tier, first + group, peak.width),
                           .threshold = 1.0 / scales_[group].of[peak.width],
                           .strength = peak.strength});
  }
}

std::uint64_t BlockSearch::search(std::int64_t block, std::int64_t slices, bool last,
                                  std::vector<Pulse>& out) {
  if (block == 0) start_run();
  candidates_.clear();
  condition(block, slices);
  for (const Tier& tier : design_.tiers) {
    for (int chunk = 0; chunk * kChunkTrials < tier.trials(); ++chunk)
      search_chunk(tier, chunk, block);
  }
  find_blips(block);
  const std::size_t kept = std::min<std::size_t>(candidates_.size(), 4096 + design_.block());
  if (kept < candidates_.size())
    std::ranges::sort(candidates_, std::greater(), &Candidate::strength);
  sifter_.add(std::span(candidates_).first(kept));
  sifter_.settle(last ? kMaxSampleIndex : (block + 1) * design_.block(), out);
  return candidates_.size() - kept;
}

}  // namespace chirpd::dsp::incoherent
