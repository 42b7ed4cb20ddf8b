#include "dsp/detectors/pulse/incoherent/block_search.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace chirpd::dsp::incoherent {
namespace {

constexpr int kMostProbes = 4;

/// Visits the hits that are no weaker than those next to them in their line, if they `touch` those.
template <class Touch, class Visit>
void each_leader(std::span<const Hit> hits, Touch touch, Visit visit) {
  const auto joined = [&](const Hit& first, const Hit& second) {
    return first.line == second.line && first.place + 1 == second.place && touch(first, second);
  };
  for (std::size_t i = 0; i < hits.size(); ++i) {
    const float own = hits[i].peak.strength;
    if (i > 0 && hits[i - 1].peak.strength > own && joined(hits[i - 1], hits[i])) continue;
    if (i + 1 < hits.size() && hits[i + 1].peak.strength > own && joined(hits[i], hits[i + 1]))
      continue;
    visit(hits[i]);
  }
}

}  // namespace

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
      suspects_(design.channels()),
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

void BlockSearch::judge_channels(std::int64_t first_slice, std::int64_t slices) {
  bad_channels_.judge(grades_);
  if (!bad_channels_.find_suspects(grades_, suspects_)) return;
  // The last block of a run is filled up with blanks, in the place of the oldest slices.
  const std::int64_t oldest = std::max<std::int64_t>(
      std::max(slices, first_slice + design_.block_slices) - kLevelSlices, 0);
  const HeldSlices held{oldest, static_cast<int>(slices - oldest)};
  engine_.write<Suspect>(arrays_.suspects, suspects_);
  engine_.run(FindFlashes{held, static_cast<float>(bad_channels_.skew())}, design_.channels(),
              held.count);
  for (const double dm : {design_.lowest_dm, design_.highest_dm}) {
    // The trials go down to a sweep of one spectrum.
    const double sweep = std::abs(dm) * design_.bands.sweep();
    if (sweep < 1) continue;
    const int trials = 1 + static_cast<int>(std::log(sweep) / -std::log(FollowFlashes::kRatio));
    engine_.run(FollowFlashes{held, static_cast<float>(dm)}, trials, design_.channels());
  }
  engine_.read<Suspect>(suspects_, arrays_.suspects);
  bad_channels_.acquit(suspects_);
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
  const std::int64_t first_slice = block * design_.block_slices;
  engine_.run(FindLevels{first_slice, slices, design_.ahead_slices}, channels,
              design_.block_slices);
  engine_.read<Grade>(grades_, arrays_.grades);
  // Past the end of a run there is nothing to judge.
  if (first_slice < slices) judge_channels(first_slice, slices);
  engine_.write(arrays_.weights, bad_channels_.weights());
  noise_.add_channels(bad_channels_.weights(), grades_);
  engine_.write(arrays_.live_under, noise_.live_under());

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

bool BlockSearch::take_hits() {
  Tally tally{};
  engine_.read<Tally>({&tally, 1}, arrays_.tally);
  hits_.resize(tally.hits);
  if (tally.hits > 0) engine_.read<Hit>(hits_, arrays_.hits);
  if (tally.hits + tally.bad_trims > 0)
    engine_.fill(arrays_.tally, 0, sizeof tally, sizeof tally, 1);
  std::ranges::sort(hits_, {}, [](const Hit& hit) { return std::pair(hit.line, hit.place); });
  return tally.bad_trims == 0;
}

void BlockSearch::find_blips(std::int64_t block) {
  take_hits();
  // Of those that touch in neighbouring channels, the strongest stands for all.
  const auto touch = [](const Hit& low, const Hit& high) {
    return high.peak.time - high.peak.width <= low.peak.time &&
           low.peak.time - low.peak.width <= high.peak.time;
  };
  each_leader(hits_, touch, [&](const Hit& hit) {
    candidates_.push_back(
        {.end = block * design_.block() + std::int64_t{hit.line} * kRun + hit.peak.time + 1,
         .channels = {hit.place, hit.place + 1},
         .width = hit.peak.width,
         .variance = hit.variance,
         .threshold = hit.threshold,
         .strength = hit.peak.strength});
  });
}

void BlockSearch::gate_whole_band(const Tier& tier, int chunk, const Groups& in) {
  const int first = chunk * (kChunkTrials / kGroupTrials);
  const int groups = tier.layout.chunks[chunk].whole_groups;
  const int units = in.units();
  gates_.resize(groups);
  probes_.resize(static_cast<std::size_t>(groups) * units);
  for (int probe = 0; probe < kMostProbes; ++probe) {
    noise_.trims(tier, first, gates_);
    engine_.write<Gate>(arrays_.gates, gates_);
    engine_.run(ProbeNoise{in, -1}, units, groups);
    engine_.read<Probe>(probes_, arrays_.probes);
    if (noise_.measure(tier, first, probes_, probe > 0)) break;
  }
  noise_.gates(tier, first, gates_);
  engine_.write<Gate>(arrays_.gates, gates_);
}

/// The parts of the band have many times the groups of the whole, so the back end gates them.
void BlockSearch::search_chunk(const Tier& tier, int chunk, std::int64_t block) {
  const Arrays::Tier& own = arrays_.tiers[tier.shift];
  const Layout::Chunk& sizes = tier.layout.chunks[chunk];
  const Groups all{own.groups + sizes.first_group,
                   own.rows + sizes.first_row,
                   own.variances + std::int64_t{sizes.first_group} * kWidths,
                   0,
                   design_.block() >> tier.shift,
                   own.outer_width,
                   tier.shift};
  Groups parts = all;
  parts.first = sizes.whole_groups;
  transform(engine_, tier, chunk, block);
  gate_whole_band(tier, chunk, all);
  transform_parts(engine_, tier, chunk);
  for (int probe = 0; probe < kMostProbes; ++probe) {
    if (const int count = sizes.groups - parts.first; count > 0) {
      engine_.run(TrimParts{parts, noise_.is_fresh(), probe > 0}, kWidths, count);
      engine_.run(ProbeNoise{parts, 0}, parts.units(), count);
      engine_.run(GateParts{parts, static_cast<float>(design_.part_sigma),
                            static_cast<float>(bad_channels_.skew())},
                  kWidths, count);
    }
    engine_.run(FindPeaks{all}, sizes.slots, sizes.groups);
    if (take_hits()) break;
  }
  add_peaks(tier, chunk, block);
}

void BlockSearch::add_peaks(const Tier& tier, int chunk, std::int64_t block) {
  const Layout::Chunk& sizes = tier.layout.chunks[chunk];
  // Boxcars that touch are of one pulse, or of one ghost.
  const auto touch = [](const Hit& early, const Hit& late) {
    return kSpan + late.peak.time - early.peak.time <= boxcar_width(late.peak.width);
  };
  each_leader(hits_, touch, [&](const Hit& hit) {
    const RowGroup& group = tier.layout.groups[sizes.first_group + hit.line];
    const Row row = tier.layout.rows[sizes.first_row + group.first_row + hit.peak.row];
    const int time = (hit.place - row.lead) * kSpan + hit.peak.time;
    candidates_.push_back({.end = block * design_.block() + ((time + 1) << tier.shift),
                           .tier = &tier,
                           .trial = row.trial,
                           .channels = group.channels,
                           .width = boxcar_width(hit.peak.width) << tier.shift,
                           .variance = hit.variance,
                           .threshold = hit.threshold,
                           .strength = hit.peak.strength});
  });
}

std::uint64_t BlockSearch::search(std::int64_t block, std::int64_t slices, bool last,
                                  std::vector<Pulse>& out) {
  if (block == 0) start_run();
  candidates_.clear();
  condition(block, slices);
  find_blips(block);
  for (const Tier& tier : design_.tiers) {
    for (int chunk = 0; chunk < std::ssize(tier.layout.chunks); ++chunk)
      search_chunk(tier, chunk, block);
  }
  const std::uint64_t lost = sifter_.add(candidates_);
  return lost + sifter_.settle(last ? kMaxSampleIndex : (block + 1) * design_.block(), out);
}

}  // namespace chirpd::dsp::incoherent
