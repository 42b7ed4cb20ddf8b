#include "dsp/detectors/pulse/series.hpp"

#include <array>
#include <numeric>

namespace chirpd::dsp::pulse {
namespace {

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
  chunk.power.assign(count, 0.0F);
  for (std::int64_t channel = 0; channel < design_.input.channels; ++channel) {
    const std::complex<float>* values =
        &read_.values[channel * read_.span.width() + chunk.span.start - read_.span.start];
    std::copy_n(values, count, &chunk.values[channel * count]);
    float* power = chunk.power.data();
    for (int i = 0; i < count; ++i)
      power[i] += values[i].real() * values[i].real() + values[i].imag() * values[i].imag();
  }
  chunk.sums.resize(count / kSegment + 1);
  double sum = 0;
  for (int first_sample = 0; first_sample < count; first_sample += kSegment) {
    std::array<float, 4> lanes{};  // So that it runs in vectors.
    for (int i = first_sample; i < first_sample + kSegment; i += 4) {
      for (int lane = 0; lane < 4; ++lane) lanes[lane] += chunk.power[i + lane];
    }
    chunk.sums[first_sample / kSegment + 1] = sum += (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
  }
}

double Series::sum(int trial, Span span) {
  double total = 0;
  while (span.width() > 0) {
    const Chunk& chunk = at(trial, span.start);
    const std::int64_t first = span.start - chunk.span.start;
    const std::int64_t end = std::min(span.end, chunk.span.end) - chunk.span.start;
    // The whole segments, and the samples on either side of them.
    const std::int64_t low = std::min(round_up<std::int64_t>(first, kSegment), end);
    const std::int64_t high = std::max(end / kSegment * kSegment, low);
    const float* power = chunk.power.data();
    total += chunk.sums[high / kSegment] - chunk.sums[low / kSegment] +
             std::accumulate(power + first, power + low, 0.0) +
             std::accumulate(power + high, power + end, 0.0);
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
