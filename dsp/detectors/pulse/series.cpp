#include "dsp/detectors/pulse/series.hpp"

#include <algorithm>
#include <cstring>

namespace chirpd::dsp::pulse {
namespace {

/// Of values `first` up to `end`, in the vectors that every 64-bit processor has. The array's size
/// is a multiple of 4.
float sum_of(const float* values, int first, int end) {
  using Values = float __attribute__((vector_size(16)));
  using Places = std::int32_t __attribute__((vector_size(16)));
  Values sum{};
  for (int i = first & -4; i < end; i += 4) {
    Values four;
    std::memcpy(&four, values + i, sizeof four);
    const Places places = Places{0, 1, 2, 3} + i;
    sum += ((places >= first) & (places < end)) != 0 ? four : Values{};
  }
  return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

std::int64_t chunk_bytes(const PulseDesign& design) {
  return Chunk::floats(design.input.channels) * std::int64_t{sizeof(float)};
}

/// A batch, and the history of so many trials, within a limit.
std::int64_t room_for(const PulseDesign& design, std::int64_t trials) {
  const std::int64_t history =
      trials * design.history_blocks * divide_up(design.cells.hop, Chunk::kSize);
  return design.batch_chunks + std::min(history, (32 << 20) / chunk_bytes(design));
}

std::int64_t all_chunks(const PulseDesign& design, Series::Of what) {
  if (what == Series::Of::samples) return room_for(design, 1);
  return room_for(design, 1) + (design.dms.size() > 1 ? room_for(design, 8) : 0);
}

}  // namespace

Series::Series(const PulseDesign& design, Engine& engine, Of what, BackendKind kind)
    : design_(design),
      engine_(engine),
      filtered_(what == Of::outputs && design.filtered()),
      main_chunks_(std::min(room_for(design, 1), all_chunks(design, what))),
      chunks_(all_chunks(design, what)),
      memory_(bytes(design, what), kind),
      latest_(chunks_.data()),
      is_wanted_(chunks_.size()) {
  for (std::int64_t i = 0; i < std::ssize(chunks_); ++i)
    chunks_[i].power = reinterpret_cast<float*>(&memory_.bytes()[i * chunk_bytes(design)]);
}

std::size_t Series::bytes(const PulseDesign& design, Of what) {
  return all_chunks(design, what) * chunk_bytes(design);
}

std::pair<Chunk*, Span> Series::locate(int trial, std::int64_t position) {
  const std::int64_t block = design_.block_at(position);
  const std::int64_t part = (position - design_.block_start(block)) / Chunk::kSize;
  const std::int64_t start = design_.block_start(block) + part * Chunk::kSize;
  const std::int64_t number = block * divide_up(design_.cells.hop, Chunk::kSize) + part;
  const std::int64_t place = !filtered_ || trial == design_.zero_trial
                                 ? number % main_chunks_
                                 : main_chunks_ + (number + std::int64_t{trial} * 7919) %
                                                      (std::ssize(chunks_) - main_chunks_);
  return {&chunks_[place], {start, std::min(start + Chunk::kSize, design_.block_start(block + 1))}};
}

bool Series::want(int trial, Span span) {
  while (span.width() > 0) {
    if (std::ssize(wanted_) == design_.batch_chunks) return false;
    const auto [chunk, own] = locate(trial, span.start);
    span.start = own.end;
    auto taken = is_wanted_[chunk - chunks_.data()];
    if (taken || (chunk->trial == source_of(trial) && chunk->span == own)) continue;
    taken = true;
    *chunk = wanted_.emplace_back(Chunk{own, source_of(trial), chunk->power});
  }
  return true;
}

void Series::read_wanted() {
  if (wanted_.empty()) return;
  engine_.read(wanted_);
  wanted_.clear();
  is_wanted_.assign(chunks_.size(), false);
}

const Chunk& Series::find(int trial, std::int64_t position) {
  const auto [chunk, own] = locate(trial, position);
  if (chunk->trial != source_of(trial) || chunk->span != own) {
    // A filter's outputs are made a block at a time, so those that follow cost little more.
    const std::int64_t block_end = design_.block_start(design_.block_at(position) + 1);
    want(trial,
         {position, filtered_ ? std::min(block_end, own.start + 16L * Chunk::kSize) : own.end});
    read_wanted();
  }
  latest_ = chunk;
  return *chunk;
}

double Series::sum(int trial, Span span) {
  double total = 0;
  each_part(trial, span, [&](const Chunk& chunk, int first, int count) {
    const int end = first + count;
    const int low = std::min(round_up(first, kSegment), end);
    const int high = std::max(end / kSegment * kSegment, low);
    total += sum_of(chunk.power, first, low) +
             sum_of(chunk.segment_sums(), low / kSegment, high / kSegment) +
             sum_of(chunk.power, high, end);
  });
  return total;
}

void Series::clear() {
  for (Chunk& chunk : chunks_) chunk.span = {};
}

}  // namespace chirpd::dsp::pulse
