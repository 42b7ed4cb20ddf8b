#include "dsp/detectors/pulse/incoherent/engine.hpp"

#include <algorithm>

#include "dsp/cuda/backend.hpp"

namespace chirpd::dsp::incoherent {
namespace {

/// Makes outer rows, of `count` inner ones each.
void add_inner_rows(Engine& engine, const Arrays::Tier& tier, const Term* terms, int count,
                    int first_row, int rows) {
  engine.add_rows({.from = engine.arrays().inner_rows,
                   .from_pitch = tier.inner_width,
                   .position = 0,
                   .length = 0,
                   .terms = terms,
                   .count = count,
                   .to = engine.arrays().outer_rows + std::int64_t{first_row} * tier.outer_width,
                   .width = tier.outer_width,
                   .rows = rows});
}

}  // namespace

std::unique_ptr<Engine> make_engine(const Design& design, const Backend& backend) {
  std::unique_ptr<Engine> engine = [&] {
    if constexpr (cuda::kBuilt) {
      if (backend.kind == BackendKind::cuda)
        return cuda::make_incoherent_engine(design, backend.device);
    }
    return cpu::make_incoherent_engine(design, backend.threads);
  }();
  for (const Tier& tier : design.tiers) {
    if (tier.dms.empty()) continue;
    const Arrays::Tier& own = engine->arrays().tiers[tier.shift];
    engine->write<Term>(own.inner, tier.tree.inner);
    engine->write<Term>(own.outer, tier.tree.outer);
    if (!tier.layout.terms.empty()) engine->write<Term>(own.part_terms, tier.layout.terms);
    engine->write<Row>(own.rows, tier.layout.rows);
    engine->write<RowGroup>(own.groups, tier.layout.groups);
  }
  return engine;
}

int ring_position(const Arrays& arrays, int shift, std::int64_t block) {
  return static_cast<int>(block * (arrays.block() >> shift) % arrays.tiers[shift].ring.length);
}

void transform(Engine& engine, const Tier& tier, int chunk, std::int64_t block) {
  const Arrays& arrays = engine.arrays();
  const Arrays::Tier& own = arrays.tiers[tier.shift];
  const Tree& tree = tier.tree;
  const int first_trial = chunk * kChunkTrials;
  engine.add_rows({.from = own.ring.pixels,
                   .from_pitch = own.ring.pitch,
                   .position = ring_position(arrays, tier.shift, block),
                   .length = own.ring.length,
                   .terms = own.inner + std::int64_t{tree.first_rows[chunk]} * tree.radix,
                   .count = tree.radix,
                   .to = arrays.inner_rows,
                   .width = own.inner_width,
                   .rows = tree.first_rows[chunk + 1] - tree.first_rows[chunk]});
  add_inner_rows(engine, own, own.outer + std::int64_t{first_trial} * tree.branches, tree.branches,
                 0, std::min(tier.trials() - first_trial, kChunkTrials));
}

void transform_parts(Engine& engine, const Tier& tier, int chunk) {
  const Arrays::Tier& own = engine.arrays().tiers[tier.shift];
  for (const Layout::Size& size : tier.layout.chunks[chunk].sizes) {
    add_inner_rows(engine, own, own.part_terms + size.first_term, size.branches, size.first_row,
                   size.rows);
  }
}

}  // namespace chirpd::dsp::incoherent
