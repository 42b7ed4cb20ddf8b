#include "dsp/detectors/pulse/incoherent/arrays.hpp"

#include <algorithm>

#include "dsp/detectors/pulse/incoherent/design.hpp"

namespace chirpd::dsp::incoherent {

Arrays::Arrays(const Design& design, Arena& arena)
    : channels(design.channels()),
      pitch(round_up(channels, 32) + 16),
      slice(design.slice),
      block_slices(design.block_slices),
      residual_pitch(block() + 32),
      staging(arena.take<std::byte>(design.staging_samples() *
                                    static_cast<std::int64_t>(design.input.sample_bytes()))),
      gains(arena.take<float>(design.input.channels)),
      powers(arena.take<float>(std::int64_t{kPowerSlices} * slice * pitch)),
      nonfinite(arena.take<int>(std::int64_t{kPowerSlices} * slice)),
      totals(arena.take<float>(std::int64_t{kPowerSlices} * slice * kParts)),
      loud(arena.take<bool>(std::int64_t{kPowerSlices} * slice)),
      moments(arena.take<Moments>(std::int64_t{kMomentSlices} * channels)),
      levels(arena.take<Level>(std::int64_t{block_slices} * channels)),
      grades(arena.take<Grade>(channels)),
      suspects(arena.take<Suspect>(channels)),
      flashes(arena.take<Flash>(std::int64_t{kLevelSlices} * channels)),
      weights(arena.take<float>(channels)),
      parts(arena.take<Part>(std::int64_t{kParts} * block())),
      commons(arena.take<Common>(block())),
      cuts(arena.take<Cut>(block())),
      residuals(arena.take<Residual>(design.held_blocks() * block_residuals())),
      live_under(arena.take<int>(channels + 1)),
      tally(arena.take<Tally>(1)) {
  std::int64_t most_groups = 0;
  std::int64_t most_probes = 0;
  std::int64_t most_hits = std::int64_t{block() / kRun} * channels;
  std::int64_t most_inner = 0;
  std::int64_t most_outer = 0;
  for (const incoherent::Tier& tier : design.tiers) {
    const Tree& tree = tier.tree;
    const int cells = block() >> tier.shift;
    const int outer_width = round_up(cells + kSpan, kRowUnit);
    const int inner_width = round_up(outer_width + tree.spread, kRowUnit);
    const int repeated = tier.dms.empty() ? 0 : inner_width;
    const int length = round_up(std::max(cells + tree.history, repeated), cells);
    const int ring_pitch = length + repeated + 16;
    tiers[tier.shift] = {
        {arena.take<float>(std::int64_t{channels + 1} * ring_pitch), length, ring_pitch},
        arena.take<Term>(std::ssize(tree.inner)),
        arena.take<Term>(std::ssize(tree.outer)),
        arena.take<Term>(std::ssize(tier.layout.terms)),
        arena.take<Row>(std::ssize(tier.layout.rows)),
        arena.take<RowGroup>(std::ssize(tier.layout.groups)),
        arena.take<PartVariance>(std::ssize(tier.layout.groups) * kWidths),
        inner_width,
        outer_width};
    most_inner = std::max(most_inner, std::int64_t{tree.most_rows} * inner_width);
    for (const Layout::Chunk& chunk : tier.layout.chunks) {
      most_outer = std::max(most_outer, std::int64_t{chunk.rows} * outer_width);
      most_groups = std::max<std::int64_t>(most_groups, chunk.groups);
      most_probes = std::max(most_probes, std::int64_t{chunk.groups} * divide_up(cells, kRowUnit));
      most_hits = std::max(most_hits, std::int64_t{chunk.groups} * chunk.slots);
    }
  }
  gates = arena.take<Gate>(most_groups);
  probes = arena.take<Probe>(most_probes);
  hits = arena.take<Hit>(most_hits);
  inner_rows = arena.take<float>(most_inner);
  outer_rows = arena.take<float>(most_outer);
}

}  // namespace chirpd::dsp::incoherent
