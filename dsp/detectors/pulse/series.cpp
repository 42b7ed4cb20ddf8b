#include "dsp/detectors/pulse/series.hpp"

namespace chirpd::dsp::pulse {
namespace {

constexpr int kChunk = Engine::kReadSamples;

std::size_t chunk_bytes(const PulseDesign& design) {
  return kChunk *
         (sizeof(std::complex<float>) * design.input.channels + sizeof(float) + sizeof(double));
}

std::size_t chunks_for(const PulseDesign& design) {
  const std::size_t history =
      static_cast<std::size_t>(design.history_blocks) * divide_up(design.cells.hop, kChunk);
  const std::size_t wanted = history * std::min(design.trials(), 8);
  return std::max<std::size_t>(std::min(wanted, (std::size_t{64} << 20) / chunk_bytes(design)), 2);
}

}  // namespace

Series::Series(const PulseDesign& design, Engine& engine)
    : design_(design), engine_(engine), chunks_(chunks_for(design)), latest_(chunks_.data()) {}

std::size_t Series::bytes(const PulseDesign& design) {
  return chunks_for(design) * chunk_bytes(design);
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

void Series::fetch(Chunk& chunk, std::int64_t block, int first) {
  const int count = std::min(kChunk, design_.cells.hop - first);
  chunk.span = {design_.block_start(block) + first, design_.block_start(block) + first + count};
  chunk.values.resize(static_cast<std::size_t>(count) * design_.input.channels);
  if (design_.filtered()) {
    engine_.read_outputs(block, chunk.trial, first, chunk.values);
  } else {
    engine_.read_samples(chunk.span.start, chunk.values);
  }
  chunk.power.assign(count, 0.0F);
  for (std::size_t row = 0; row < chunk.values.size(); row += count) {
    for (int i = 0; i < count; ++i) {
      const std::complex<float> value = chunk.values[row + i];
      chunk.power[i] += value.real() * value.real() + value.imag() * value.imag();
    }
  }
  chunk.sums.resize(count + 1);
  double sum = 0;
  for (int i = 0; i < count; ++i) chunk.sums[i + 1] = sum += chunk.power[i];
}

double Series::sum(int trial, Span span) {
  double total = 0;
  while (span.width() > 0) {
    const Chunk& chunk = at(trial, span.start);
    const Span part = span.within(chunk.span);
    total += chunk.sums[part.end - chunk.span.start] - chunk.sums[part.start - chunk.span.start];
    span.start = part.end;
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
  engine_.forget_outputs();
}

}  // namespace chirpd::dsp::pulse
