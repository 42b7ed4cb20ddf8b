#include "dsp/detectors/pulse/incoherent/engine.hpp"

#include <algorithm>

#include "dsp/cuda/backend.hpp"

namespace chirpd::dsp::incoherent {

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
    engine->write<Term>(engine->arrays().tiers[tier.shift].inner, tier.tree.inner);
    engine->write<Term>(engine->arrays().tiers[tier.shift].outer, tier.tree.outer);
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
  engine.add_rows({.from = arrays.inner_rows,
                   .from_pitch = own.inner_width,
                   .position = 0,
                   .length = 0,
                   .terms = own.outer + std::int64_t{first_trial} * tree.branches,
                   .count = tree.branches,
                   .to = arrays.outer_rows,
                   .width = own.outer_width,
                   .rows = std::min(tier.trials() - first_trial, kChunkTrials)});
}

}  // namespace chirpd::dsp::incoherent
