#include "dsp/detectors/pulse/cpu/samples.hpp"

#include <algorithm>

#include "dsp/core/window.hpp"
#include "dsp/cpu/decode_channel.hpp"
#include "dsp/detectors/pulse/cpu/kernels.hpp"
#include "dsp/front/decode.hpp"

namespace chirpd::dsp::cpu {
namespace {

using pulse::kTile;
using pulse::kWhiteningHop;
using pulse::kWhiteningSize;
using pulse::Range;

/// Four neighbouring bins, in the vectors that every 64-bit processor has.
using Bins = float __attribute__((vector_size(16)));

void clear(Planar x, std::int64_t count) {
  std::fill_n(x.re, count, 0.0F);
  std::fill_n(x.im, count, 0.0F);
}

void copy(Planar from, std::int64_t count, Planar to) {
  std::copy_n(from.re, count, to.re);
  std::copy_n(from.im, count, to.im);
}

}  // namespace

PulseSamples::PulseSamples(const pulse::PulseDesign& design, int workers, Arena& arena)
    : design_(design) {
  const std::int64_t channels = design.input.channels;
  const std::int64_t ring_floats = 2 * padded(design.ring_samples) * channels;
  staging_ = arena.take<std::byte>(design.staging_samples *
                                   static_cast<std::int64_t>(design.input.sample_bytes()));
  centred_ = arena.take<float>(ring_floats);
  scaled_ = design.shaped ? arena.take<float>(ring_floats) : centred_;
  live_ = arena.take<std::uint64_t>(design.ring_tiles() * channels);
  window_ = arena.take<float>(kTile);
  whitening_ = arena.take<float>(kWhiteningSize * channels);
  surveys_ = arena.take<pulse::TileSurvey>(design.batch_tiles * channels);
  for (auto& slot : noise_) slot = arena.take<pulse::TileNoise>(design.batch_tiles * channels);
  spectra_ = arena.take<pulse::TileSpectrum>(design.batch_choices);
  periodograms_ = arena.take<float>(std::int64_t{design.batch_probes} * kTile);
  for (int worker = 0; worker < workers; ++worker) {
    scratch_.push_back(
        {{arena.take<float>(padded(kWhiteningSize)), arena.take<float>(padded(kWhiteningSize))},
         arena.take<float>(Fft::scratch_floats(kWhiteningSize)),
         arena.take<float>(padded(kTile) * pulse::kSpectrumTiles)});
  }
}

void PulseSamples::fill_window() {
  std::ranges::copy(window_taps(Window::blackman_harris, kTile), window_);
}

Planar PulseSamples::at(float* ring, int channel, std::int64_t position) const {
  const std::int64_t size = design_.ring_samples;
  return Planar::at(ring + 2 * padded(size) * channel, size).from(position % size);
}

std::uint64_t& PulseSamples::live(std::int64_t tile, int channel) const {
  return live_[tile % design_.ring_tiles() * design_.input.channels + channel];
}

void PulseSamples::read(float* ring, int channel, std::int64_t position, std::int64_t count,
                        std::int64_t end, Planar out) const {
  std::int64_t done = std::clamp<std::int64_t>(-position, 0, count);
  clear(out, done);
  const std::int64_t present = std::clamp(end - position, done, count);
  while (done < present) {
    const std::int64_t part =
        std::min(present - done, design_.ring_samples - (position + done) % design_.ring_samples);
    copy(at(ring, channel, position + done), part, out.from(done));
    done += part;
  }
  clear(out.from(done), count - done);
}

template <class Task>
void PulseSamples::each_tile(Range tiles, ThreadPool& pool, Task task) const {
  constexpr std::int64_t kRowsInTask = 16;
  const int channels = design_.input.channels;
  const std::int64_t rows = std::int64_t{tiles.count} * channels;
  pool.run(divide_up(rows, kRowsInTask), [&](std::int64_t part, int worker) {
    for (std::int64_t row = part * kRowsInTask; row < std::min(rows, (part + 1) * kRowsInTask);
         ++row) {
      task(tiles.first + row / channels, static_cast<int>(row % channels), row, worker);
    }
  });
}

void PulseSamples::upload(std::size_t offset, std::span<const std::byte> bytes) {
  std::ranges::copy(bytes, staging_ + offset);
}

void PulseSamples::survey(Range tiles, std::int64_t end, ThreadPool& pool) {
  const Input& input = design_.input;
  const float nearest_to_zero = pulse::nearest_to_zero(input.format);
  const auto raw = [&](std::int64_t tile) {
    return staging_ + tile * kTile % design_.staging_samples * input.sample_bytes();
  };
  const auto present = [&](std::int64_t tile) {
    return std::min<std::int64_t>(kTile, end - tile * kTile);
  };
  each_tile(tiles, pool, [&](std::int64_t tile, int channel, std::int64_t row, int /*worker*/) {
    const Planar x = at(centred_, channel, tile * kTile);
    decode_channel(input, raw(tile), channel, x, present(tile));
    clear(x.from(present(tile)), kTile - present(tile));
    surveys_[row] = survey_tile(x, nearest_to_zero, live(tile, channel));
  });

  const std::span surveys(surveys_, static_cast<std::size_t>(tiles.count) * input.channels);
  const auto holds = input.format.bits == 32 ? holds_nonfinite<float> : holds_nonfinite<double>;
  for (int i = 0; i < tiles.count && input.channels > 1; ++i) {
    const auto own = surveys.subspan(static_cast<std::size_t>(i) * input.channels, input.channels);
    if (std::ranges::none_of(own,
                             [](const pulse::TileSurvey& survey) { return survey.nonfinite > 0; }))
      continue;
    own.front().nonfinite = 0;
    for (std::int64_t n = 0; n < present(tiles.first + i); ++n) {
      own.front().nonfinite +=
          holds(raw(tiles.first + i) + n * input.sample_bytes(), input.format, input.channels) ? 1
                                                                                               : 0;
    }
  }
}

void PulseSamples::centre(Range tiles, std::span<const pulse::TileOffset> offsets,
                          ThreadPool& pool) {
  each_tile(tiles, pool, [&](std::int64_t tile, int channel, std::int64_t row, int /*worker*/) {
    centre_tile(at(centred_, channel, tile * kTile), offsets[row], live(tile, channel));
  });
}

std::span<const pulse::TileSpectrum> PulseSamples::spectra(
    std::span<const pulse::TileChoice> choices, ThreadPool& pool) {
  pool.run(std::ssize(choices), [&](std::int64_t index, int worker) {
    const pulse::TileChoice& choice = choices[index];
    const Scratch& own = scratch_[worker];
    for (int i = 0; i < choice.count; ++i) {
      weigh(at(centred_, choice.channel, choice.tiles[i] * kTile), window_, own.values, kTile);
      tile_fft_.power(own.values, {}, false, own.powers + padded(kTile) * i, own.fft);
    }
    for (int bin = 0; bin < kTile && choice.count > 0; bin += 4) {
      const auto means = pulse::bin_power<Bins>(choice.count, [&](int i) {
        Bins powers;
        memcpy(&powers, own.powers + padded(kTile) * i + bin, sizeof powers);
        return powers;
      });
      memcpy(spectra_[index].lasting + bin, &means.lasting, sizeof(Bins));
      memcpy(spectra_[index].all + bin, &means.all, sizeof(Bins));
    }
  });
  return {spectra_, choices.size()};
}

const float* PulseSamples::periodograms(std::int64_t start, std::int64_t step, int count,
                                        std::int64_t end) {
  const Scratch& own = scratch_.front();
  for (std::int64_t i = 0; i < count; ++i) {
    for (int channel = 0; channel < design_.input.channels; ++channel) {
      read(centred_, channel, start + i * step, kTile, end, own.values);
      weigh(own.values, window_, own.values, kTile);
      tile_fft_.power(own.values, {}, channel > 0, own.powers, own.fft);
    }
    std::copy_n(own.powers, kTile, periodograms_ + i * kTile);
  }
  return periodograms_;
}

void PulseSamples::set_whitening(int channel, std::span<const float> gains) {
  std::ranges::copy(gains, whitening_ + std::int64_t{channel} * kWhiteningSize);
}

void PulseSamples::whiten(Range hops, std::int64_t end, ThreadPool& pool) {
  each_tile(hops, pool, [&](std::int64_t hop, int channel, std::int64_t /*row*/, int worker) {
    const Scratch& own = scratch_[worker];
    read(centred_, channel, hop * kWhiteningHop - kTile, kWhiteningSize, end, own.values);
    whitening_fft_.forward(own.values, {}, own.values, own.fft);
    weigh(own.values, whitening_ + std::int64_t{channel} * kWhiteningSize, own.values,
          kWhiteningSize);
    whitening_fft_.inverse(own.values, own.values, own.fft);
    copy(own.values.from(kTile), kWhiteningHop, at(scaled_, channel, hop * kWhiteningHop));
  });
}

void PulseSamples::measure(Range tiles, int slot, ThreadPool& pool) {
  each_tile(tiles, pool, [&](std::int64_t tile, int channel, std::int64_t row, int worker) {
    const Scratch& own = scratch_[worker];
    pulse::TileNoise& noise = noise_[slot][row];
    measure_tile(at(scaled_, channel, tile * kTile), live(tile, channel), own.values, noise);
    if (noise.samples == 0) return;
    for (int first = 0; first < kTile; first += pulse::kNoiseBands) {
      band_fft_.power(own.values.from(first), {}, first > 0, own.powers, own.fft);
    }
    const float share = 1 / noise.samples;
    std::transform(own.powers, own.powers + pulse::kNoiseBands, noise.spectrum,
                   [&](float power) { return power * share; });
  });
}

void PulseSamples::blank(pulse::Span span) {
  while (span.width() > 0) {
    const std::int64_t count = std::min(span.width(), kTile - span.start % kTile);
    for (int channel = 0; channel < design_.input.channels; ++channel)
      clear(at(scaled_, channel, span.start), count);
    span.start += count;
  }
}

void PulseSamples::scale(Range tiles, std::span<const float> gains, ThreadPool& pool) {
  each_tile(tiles, pool, [&](std::int64_t tile, int channel, std::int64_t row, int /*worker*/) {
    scale_by(at(scaled_, channel, tile * kTile), gains[row], kTile);
  });
}

}  // namespace chirpd::dsp::cpu
