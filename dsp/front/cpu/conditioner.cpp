#include "dsp/front/cpu/conditioner.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "dsp/core/window.hpp"
#include "dsp/cpu/array_kernels.hpp"
#include "dsp/cpu/decode_channel.hpp"
#include "dsp/front/decode.hpp"
#include "dsp/front/level_step.hpp"
#include "dsp/front/retaper.hpp"
#include "dsp/front/shape_steps.hpp"
#include "dsp/front/shared_noise.hpp"

namespace chirpd::dsp::cpu {
namespace {

/// Four neighbouring bands, in the vectors that every 64-bit processor has.
using Bands = float __attribute__((vector_size(16)));

void retaper(Planar x, float* __restrict power, int bins) {
  constexpr int kReach = noise::kRetaperReach;
  const auto at = [x](int bin) { return Sample{x.re[bin], x.im[bin]}; };
  for (int bin = kReach; bin < bins - kReach; ++bin)
    power[bin] = noise::retapered_power([&](int offset) { return at(bin + offset); });
  for (int bin = -kReach; bin < kReach; ++bin) {
    power[wrap_once(bin, bins)] =
        noise::retapered_power([&](int offset) { return at(wrap_once(bin + offset, bins)); });
  }
}

/// Calls `visit(raw, done, count)` for the one or two parts of a range in the circular buffer.
template <class Visit>
void each_part(const front::Framing& framing, const std::byte* staging, std::int64_t position,
               std::int64_t count, Visit visit) {
  const std::int64_t offset = position % framing.staging_samples;
  const std::int64_t first = std::min(count, framing.staging_samples - offset);
  visit(staging + offset * framing.input.sample_bytes(), std::int64_t{0}, first);
  visit(staging, first, count - first);
}

/// The mean of the noise among `total` powers, from their median.
float noise_mean(const float* power, int total, std::ptrdiff_t stride) {
  std::array<std::uint16_t, noise::kPowerBuckets> counts{};
  for (int i = 0; i < total; ++i) ++counts[noise::power_bucket(power[i * stride])];
  int bucket = 0;
  int below = 0;
  for (; 2 * (below + counts[bucket]) < total; ++bucket) below += counts[bucket];
  return noise::mean_from_median(bucket, below, counts[bucket], total);
}

/// Gives the loop that calls `task(index, channel, scratch)` for each frame of a run.
auto frame_loop(const noise::Run& run, int channels, ThreadPool& pool,
                std::span<const Scratch> scratch) {
  return [&run, channels, &pool, scratch](const auto& task) {
    pool.run(std::int64_t{run.frames} * channels, [&](std::int64_t row, int worker) {
      task(static_cast<int>(row / channels), static_cast<int>(row % channels), scratch[worker]);
    });
  };
}

/// Gives the loop of a noise step over its items.
auto item_loop(const noise::Model& model, const noise::Run& run) {
  return [&model, &run](int items, auto step) {
    for (int item = 0; item < items; ++item) {
      for (int channel = 0; channel < model.grid.channels; ++channel)
        step(model, run, item, channel);
    }
  };
}

}  // namespace

Conditioner::Conditioner(const front::Framing& framing, int versions, Arena& arena)
    : framing_(framing),
      versions_(versions),
      model_(framing.grid, arena),
      staging_(arena.take<std::byte>(framing.staging_samples *
                                     static_cast<std::int64_t>(framing.input.sample_bytes()))),
      frames_(arena.take<float>(2 * padded(framing.bins) * framing.batch_frames *
                                framing.input.channels * versions)),
      window_(arena.take<float>(padded(framing.bins))),
      mask_(arena.take<float>(padded(framing.bins))) {}

void Conditioner::fill_window() {
  const std::vector<float> taps = window_taps(framing_.window, framing_.bins);
  std::copy(taps.begin(), taps.end(), window_);
}

void Conditioner::set_mask(std::span<const float> mask) {
  std::copy(mask.begin(), mask.end(), mask_);
}

void Conditioner::upload(std::size_t offset, std::span<const std::byte> bytes) {
  std::copy(bytes.begin(), bytes.end(), staging_ + offset);
}

Planar Conditioner::frame(int index, int channel, bool notched) const {
  const std::int64_t row =
      std::int64_t{index + (notched ? framing_.batch_frames : 0)} * framing_.input.channels +
      channel;
  return Planar::at(frames_ + 2 * padded(framing_.bins) * row, framing_.bins);
}

std::uint64_t Conditioner::count_nonfinite(const front::Batch& batch) const {
  const Input& input = framing_.input;
  if (input.format.kind != SampleFormat::Kind::floating) return 0;
  const auto holds = input.format.bits == 32 ? holds_nonfinite<float> : holds_nonfinite<double>;
  std::uint64_t found = 0;
  each_part(framing_, staging_, batch.count_from, batch.count_to - batch.count_from,
            [&](const std::byte* raw, std::int64_t /*done*/, std::int64_t count) {
              if (input.format == SampleFormat{} && input.channels == 1) {
                for (std::int64_t i = 0; i < count; ++i) {
                  found += holds_nonfinite<float>(raw + 8 * i, SampleFormat{}, 1) ? 1 : 0;
                }
                return;
              }
              for (std::int64_t i = 0; i < count; ++i) {
                found +=
                    holds(raw + i * input.sample_bytes(), input.format, input.channels) ? 1 : 0;
              }
            });
  return found;
}

void Conditioner::convert(const front::Batch& batch, int index, int channel) const {
  const Input& input = framing_.input;
  const Planar x = frame(index, channel);
  each_part(framing_, staging_, batch.position + std::int64_t{index} * framing_.hop, framing_.bins,
            [&](const std::byte* raw, std::int64_t done, std::int64_t count) {
              decode_channel(input, raw, channel, {x.re + done, x.im + done}, count);
            });
  noise::SliceSums* slices =
      model_.slice_sums + (std::int64_t{index} * input.channels + channel) * model_.grid.slices;
  slices[0] = clean_and_sum(x, window_, framing_.bins);  // The other slices stay zero.
}

void Conditioner::measure_gain(const noise::Run& run, int index, int channel,
                               const Scratch& scratch) const {
  const noise::Grid& grid = model_.grid;
  const std::int64_t slot = model_.frame_slot(run.first + index, channel);
  noise::Frame& state = model_.frames[slot];
  const float* power = scratch.power;
  square_magnitudes(frame(index, channel), false, scratch.power, grid.bins);
  if (state.informative()) {
    state.gain = std::max(noise_mean(power, grid.median_count(), grid.median_stride), state.least);
  }
  const float scale = state.informative() ? 1 / state.gain : 0;

  const auto relative = [scale, least = state.least](float p) {
    return std::max(p, least) * scale;
  };

  float* bands = model_.row(model_.frame_power, slot);
  const auto store = [&](float* peaks) {
    if (grid.band_shift == 0) {
      std::transform(power, power + grid.bins, peaks != nullptr ? peaks : bands, relative);
      return;
    }
    for (int band = 0; band < grid.bands; ++band) {
      const auto found = noise::band_power(grid, band, [&](int bin) { return power[bin]; });
      bands[band] = relative(found.mean);
      if (peaks != nullptr) peaks[band] = relative(found.peak);
    }
  };
  store(model_.row(model_.frame_peak, slot));
  if (!grid.retapered) return;
  retaper(frame(index, channel), scratch.power, grid.bins);
  store(nullptr);
}

void Conditioner::measure_level(const noise::Run& run, int index, int channel,
                                const Scratch& scratch) const {
  const noise::Grid& grid = model_.grid;
  noise::Frame& state = model_.frames[model_.frame_slot(run.first + index, channel)];
  const std::int64_t epoch = model_.epoch_slot(run.epoch_of(index), channel);
  if (state.dc_weight == 0) return;
  const float* weight = model_.row(model_.level_weight, epoch);
  square_magnitudes(frame(index, channel), false, scratch.power, grid.bins);
  const int total = grid.median_count();
  float* measured = scratch.power;
  if (grid.median_stride == 1 && grid.band_shift == 0) {
    std::transform(measured, measured + total, weight, measured, std::multiplies());
  } else {
    for (int i = 0, bin = 0; i < total; ++i, bin += grid.median_stride) {
      measured[i] = scratch.power[bin] * weight[bin >> grid.band_shift];
    }
  }
  const float mean = std::max(noise_mean(measured, total, 1), state.least);
  std::array<int, noise::kSectors> below{};
  for (int sector = 0; sector < noise::kSectors; ++sector) {
    int count = 0;
    const int end = noise::sector_start(sector + 1, total);
    for (int i = noise::sector_start(sector, total); i < end; ++i)
      count += measured[i] < mean ? 1 : 0;
    below.at(sector) = count;
  }
  state.measured = noise::mean_from_sectors(grid, mean, below.data());
}

void Conditioner::measure_contrast(const noise::Run& run, int index, int channel) const {
  const noise::Contrast contrast(model_, run, index, channel);
  const Planar own = frame(index, channel);
  const Planar other = frame(index, contrast.other_channel());
  const auto power = [](Planar x, int bin) {
    return x.re[bin] * x.re[bin] + x.im[bin] * x.im[bin];
  };
  const int stride = noise::Contrast::stride(model_.grid);
  noise::Contrast::Sum sum;
  for (int bin = 0; bin < framing_.bins; bin += stride) {
    sum = sum + contrast.at(bin, power(own, bin), power(other, bin));
  }
  model_.frames[model_.frame_slot(run.first + index, channel)].contrast = sum.mean();
}

void Conditioner::whiten_spectrum(const noise::Run& run, int index, int channel, bool notched,
                                  const Scratch& scratch) const {
  const noise::Grid& grid = model_.grid;
  const float level = model_.frames[model_.frame_slot(run.first + index, channel)].level;
  const float* shape = model_.row(notched ? model_.notched : model_.shape,
                                  model_.epoch_slot(run.epoch_of(index), channel));
  if (grid.band_shift > 0) {
    for (int bin = 0; bin < grid.bins; ++bin) scratch.power[bin] = shape[bin >> grid.band_shift];
    shape = scratch.power;
  }
  const float scale = level > 0 ? framing_.whitening_scale() / std::sqrt(level) : 0;
  whiten(frame(index, channel), scale, mask_, shape, frame(index, channel, notched), grid.bins);
}

void Conditioner::transform(const front::Batch& batch, const Fft& fft, ThreadPool& pool,
                            std::span<const Scratch> scratch,
                            const std::function<void(int, int, const Scratch&)>& then) {
  const noise::Run& run = batch.run;
  const auto each_frame = frame_loop(run, framing_.input.channels, pool, scratch);
  each_frame([&](int index, int channel, const Scratch&) { convert(batch, index, channel); });
  noise::estimate_offsets(run, item_loop(model_, run));
  each_frame([&](int index, int channel, const Scratch& own) {
    const Sample offset = model_.offset(run, index, channel);
    const Planar x = frame(index, channel);
    const bool zeros_too = model_.frames[model_.frame_slot(run.first + index, channel)].zeros_count;
    centre_and_window(x, offset, zeros_too, window_, framing_.bins);
    fft.forward(x, {}, x, own.fft);
    then(index, channel, own);
  });
}

void Conditioner::condition(const front::Batch& batch, const Fft& fft, ThreadPool& pool,
                            std::span<const Scratch> scratch) {
  const noise::Run& run = batch.run;
  const int channels = framing_.input.channels;
  const auto each_frame = frame_loop(run, channels, pool, scratch);
  const auto each = item_loop(model_, run);
  const auto each_band = [&]<class Step>(int items, std::type_identity<Step>) {
    constexpr int kPart = 1024;
    const int parts = divide_up(model_.grid.bands, kPart);
    pool.run(std::int64_t{items} * channels * parts, [&](std::int64_t task, int /*worker*/) {
      const auto row = static_cast<int>(task / parts);
      const int first = static_cast<int>(task % parts) * kPart;
      const Step step(model_, run, row / channels, row % channels);
      for (int band = first; band < std::min(first + kPart, model_.grid.bands); band += 4) {
        step.template at<Bands>(band);
      }
    });
  };

  transform(batch, fft, pool, scratch, [&](int index, int channel, const Scratch& own) {
    measure_gain(run, index, channel, own);
  });
  noise::estimate_shapes(run, each_band);
  each_frame([&](int index, int channel, const Scratch& own) {
    measure_level(run, index, channel, own);
    if (channels > 1) measure_contrast(run, index, channel);
  });
  each(run.frames, noise::SettleLevel{});
  if (channels > 1) each(run.frames, noise::SettleSharing{});
  each_frame([&](int index, int channel, const Scratch& own) {
    for (int version = versions_ - 1; version >= 0; --version) {  // 0 is in place.
      whiten_spectrum(run, index, channel, version == 1, own);
      const Planar x = frame(index, channel, version == 1);
      fft.inverse(x, x, own.fft);
    }
  });
}

}  // namespace chirpd::dsp::cpu
