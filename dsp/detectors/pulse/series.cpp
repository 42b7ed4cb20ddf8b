#include "dsp/detectors/pulse/series.hpp"

#include <cstring>

namespace chirpd::dsp::pulse {
namespace {

/// Of a segment's powers, from `first` up to `end`, in the vectors that every 64-bit processor has.
float segment_sum(const float* segment, int first = 0, int end = kSegment) {
  using Powers = float __attribute__((vector_size(16)));
  using Places = std::int32_t __attribute__((vector_size(16)));
  Powers sum{};
  for (int i = 0; i < kSegment; i += 4) {
    Powers powers;
    std::memcpy(&powers, segment + i, sizeof powers);
    const Places places = Places{0, 1, 2, 3} + i;
    sum += ((places >= first) & (places < end)) != 0 ? powers : Powers{};
  }
  return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

std::size_t chunk_bytes(const PulseDesign& design) {
  return Series::kChunk * (sizeof(std::complex<float>) * design.input.channels + sizeof(float) + 1);
}

std::size_t chunks_for(const PulseDesign& design) {
  const std::size_t history =
      static_cast<std::size_t>(design.history_blocks) * divide_up(design.cells.hop, Series::kChunk);
  const std::size_t wanted = history * std::min<std::size_t>(design.dms.size(), 8);
  return std::max<std::size_t>(std::min(wanted, (std::size_t{64} << 20) / chunk_bytes(design)), 2);
}

}  // namespace

Series::Series(const PulseDesign& design, Engine& engine)
    : design_(design), engine_(engine), chunks_(chunks_for(design)), latest_(chunks_.data()) {}

std::size_t Series::bytes(const PulseDesign& design) {
  return (chunks_for(design) + design.read_samples / kChunk) * chunk_bytes(design);
}

const Series::Chunk& Series::at(int trial, std::int64_t position) {
  const auto holds = [&] {
    return latest_->trial == trial && latest_->span.overlaps({position, position + 1});
  };
  if (holds()) return *latest_;
  const int hop = design_.cells.hop;
  const std::int64_t block = (position + design_.first_start) / hop;
  const auto part = static_cast<int>(position - design_.block_start(block)) / kChunk;
  latest_ = &chunks_[(block * divide_up(hop, kChunk) + part + std::int64_t{trial} * 7919) %
                     std::ssize(chunks_)];
  if (!holds()) {
    latest_->trial = trial;
    fetch(*latest_, block, part * kChunk);
  }
  return *latest_;
}

void Series::read_ahead(int trial, std::int64_t block, Span span) {
  // A filter's outputs are made a block at a time.
  const std::int64_t end = design_.filtered() ? design_.block_start(block + 1) : expected_;
  read_.trial = trial;
  read_.span = {span.start, std::clamp(end, span.end, span.start + design_.read_samples)};
  read_.values.resize(static_cast<std::size_t>(design_.read_samples) * design_.input.channels);
  const auto values = std::span(read_.values).first(read_.span.width() * design_.input.channels);
  if (design_.filtered()) {
    engine_.read_outputs(block, trial, static_cast<int>(span.start - design_.block_start(block)),
                         values);
  } else {
    engine_.read_samples(span.start, values);
  }
}

void Series::fetch(Chunk& chunk, std::int64_t block, int first) {
  const int count = std::min(kChunk, design_.cells.hop - first);
  chunk.span = {design_.block_start(block) + first, design_.block_start(block) + first + count};
  if (read_.trial != chunk.trial || chunk.span.within(read_.span) != chunk.span)
    read_ahead(chunk.trial, block, chunk.span);
  chunk.values.resize(static_cast<std::size_t>(count) * design_.input.channels);
  chunk.power.resize(count);
  for (std::int64_t channel = 0; channel < design_.input.channels; ++channel) {
    const std::complex<float>* values =
        &read_.values[channel * read_.span.width() + chunk.span.start - read_.span.start];
    std::copy_n(values, count, &chunk.values[channel * count]);
    float* power = chunk.power.data();
    if (channel == 0) {
      for (int i = 0; i < count; ++i) power[i] = power_of(values[i]);
    } else {
      for (int i = 0; i < count; ++i) power[i] += power_of(values[i]);
    }
  }
  chunk.sums.resize(count / kSegment + 1);
  double sum = 0;
  for (std::size_t segment = 1; segment < chunk.sums.size(); ++segment)
    chunk.sums[segment] = sum += segment_sum(&chunk.power[(segment - 1) * kSegment]);
}

double Series::sum(int trial, Span span) {
  double total = 0;
  while (span.width() > 0) {
    const Chunk& chunk = at(trial, span.start);
    const auto first = static_cast<int>(span.start - chunk.span.start);
    const auto end = static_cast<int>(std::min(span.end, chunk.span.end) - chunk.span.start);
    const int low = first / kSegment;
    const int high = (end - 1) / kSegment;
    const auto part_of = [&](int segment) {
      const int start = segment * kSegment;
      return segment_sum(&chunk.power[start], first - start, end - start);
    };
    total += part_of(low);
    if (high > low) total += chunk.sums[high] - chunk.sums[low + 1] + part_of(high);
    span.start += end - first;
  }
  return total;
}

void Series::read(int trial, int channel, Span span, std::complex<float>* out) {
  while (span.width() > 0) {
    const Chunk& chunk = at(trial, span.start);
    const Span part = span.within(chunk.span);
    out = std::copy_n(&chunk.values[channel * chunk.span.width() + part.start - chunk.span.start],
                      part.width(), out);
    span.start = part.end;
  }
}

void Series::clear() {
  for (Chunk& chunk : chunks_) chunk.trial = -1;
  read_.trial = -1;
  expected_ = 0;
  engine_.forget_outputs();
}

}  // namespace chirpd::dsp::pulse
