#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "dsp/core/picture_hold.hpp"
#include "dsp/core/window.hpp"
#include "dsp/cpu/fft.hpp"
#include "dsp/cpu/thread_pool.hpp"
#include "dsp/detectors/pulse/cpu/kernels.hpp"

namespace chirpd::dsp::cpu {
namespace {

using picture::Steps;

/// Cells of a line that one task takes through all the steps.
constexpr int kHeldPart = 1024;

void hold_peaks(const float* __restrict values, float gain, float* __restrict peaks, int count) {
  for (int i = 0; i < count; ++i) peaks[i] = larger(values[i] * gain, peaks[i]);
}

void add_scaled(const float* __restrict values, float gain, float* __restrict sums, int count) {
  for (int i = 0; i < count; ++i) sums[i] += values[i] * gain;
}

class CpuHold final : public picture::Hold {
 public:
  CpuHold(const picture::Shape& shape, picture::Weights weights)
      : shape_(shape),
        weights_(std::move(weights)),
        held_(shape.row_cells() * shape.most_rows()),
        out_(std::int64_t{shape.row_points()} * shape.most_rows()) {
    for (int point = 0; point <= shape.along.points; ++point)
      places_.push_back(shape.along.first_place(point));
    for (int point = 0; point < shape.along.points; ++point)
      middles_.push_back(shape.along.middle_cell(point));
  }

  [[nodiscard]] int depth() const override { return 1; }

  void start(const picture::Source& source, const Steps& steps) override {
    std::visit([&](const auto& each) { add(each, steps); }, source);
    const int lines = shape_.across.points;
    each(std::int64_t{steps.closed} * lines, shape_.along.size, [&](std::int64_t task, int worker) {
      const auto row = static_cast<int>(task / lines);
      const auto point = static_cast<int>(task % lines);
      float* held = slot(steps.slot_of_row(shape_, row));
      float* out = &out_[std::int64_t{row} * shape_.row_points()];
      reduce(held, point, out + std::int64_t{point} * shape_.along.points, scratch_[worker].line);
      if (shape_.floors) sample_floor(held + shape_.along.size, out + shape_.along.points);
    });
  }

  const float* collect() override { return out_.data(); }

 private:
  struct Scratch {
    std::vector<float> line;
    Floats values;
    Floats fft;
  };

  [[nodiscard]] float* slot(int index) { return &held_[index * shape_.row_cells()]; }

  void use(ThreadPool* pool) {
    pool_ = pool;
    while (std::ssize(scratch_) < pool->workers())
      scratch_.push_back({std::vector<float>(2UL * shape_.along.size), {}, {}});
  }

  /// Little work is done sooner than the workers wake. `cost` is a task's, in cells.
  template <class Task>
  void each(std::int64_t count, std::int64_t cost, const Task& task) {
    const std::int64_t run = divide_up<std::int64_t>(65536, cost);
    if (count <= run) {
      for (std::int64_t i = 0; i < count; ++i) task(i, 0);
      return;
    }
    pool_->run(divide_up(count, run), [&](std::int64_t index, int worker) {
      for (std::int64_t i = index * run; i < std::min(count, (index + 1) * run); ++i)
        task(i, worker);
    });
  }

  /// Calls `task(line, first cell, cells, step)`.
  template <class Task>
  void each_part(const Steps& steps, const Task& task) {
    // One worker reads whole lines, which the prefetcher follows better.
    const int most = pool_->workers() == 1 ? shape_.along.size : kHeldPart;
    const int parts = divide_up(shape_.along.size, most);
    each(std::int64_t{shape_.across.size} * parts,
         std::int64_t{std::min(most, shape_.along.size)} * steps.count,
         [&](std::int64_t index, int worker) {
           const int first = static_cast<int>(index % parts) * most;
           for (int step = 0; step < steps.count; ++step)
             task(index / parts, first, std::min(most, shape_.along.size - first), step, worker);
         });
  }

  void add(std::monostate /*nothing*/, const Steps& /*steps*/) {}

  void add(const picture::Maps& maps, const Steps& steps) {
    use(maps.lane.pool);
    each_part(steps, [&](std::int64_t line, int first, int count, int step, int /*worker*/) {
      hold_peaks(
          maps.powers + (std::int64_t{step} * shape_.across.size + line) * maps.pitch + first, 1,
          slot(steps.slot(shape_, step)) + line * shape_.along.size + first, count);
    });
  }

  void add(const picture::Frames& frames, const Steps& steps) {
    use(frames.lane.pool);
    const noise::Model& m = frames.model;
    const int channels = m.grid.channels;
    each_part(steps, [&](std::int64_t /*line*/, int first, int count, int step, int worker) {
      float* peaks = slot(steps.slot(shape_, step)) + first;
      const std::int64_t at = m.frame_slot(frames.run.first + step, 0);
      if (channels == 1) {
        hold_peaks(m.row(m.frame_peak, at) + first, m.frames[at].gain, peaks, count);
      } else {
        float* sums = scratch_[worker].line.data();
        std::fill_n(sums, count, 0.0F);
        for (std::int64_t row = at; row < at + channels; ++row)
          add_scaled(m.row(m.frame_peak, row) + first, m.frames[row].gain, sums, count);
        hold_peaks(sums, 1, peaks, count);
      }
      if (!steps.opens_row(shape_, step)) return;
      float* floors = peaks + shape_.along.size;
      std::fill_n(floors, count, 0.0F);
      for (int channel = 0; channel < channels; ++channel) {
        add_scaled(m.row(m.shape, m.epoch_slot(frames.run.epoch_of(step), channel)) + first,
                   m.frames[at + channel].level, floors, count);
      }
    });
  }

  void add(const picture::Tiles& tiles, const Steps& steps) {
    use(tiles.lane.pool);
    const int size = shape_.along.size;
    if (!fft_) {
      fft_.emplace(size);
      windows_ = {window_taps(Window::hann, size), window_taps(Window::rect, size)};
      spectra_ = Floats(padded(size) * shape_.most_steps);
    }
    const auto spectrum = [&](std::int64_t index) {
      return spectra_.data() + padded(size) * index;
    };
    each(std::ssize(tiles.chosen), 4L * size * tiles.channels, [&](std::int64_t index, int worker) {
      Scratch& own = scratch_[worker];
      if (own.fft.data() == nullptr) {
        own.values = Floats(2 * padded(size));
        own.fft = Floats(Fft::scratch_floats(size));
      }
      const picture::ChosenTile& tile = tiles.chosen[index];
      const Planar values = Planar::at(own.values.data(), size);
      for (int channel = 0; channel < tiles.channels; ++channel) {
        const Planar ring = Planar::at(tiles.samples + 2 * padded(tiles.ring_samples) * channel,
                                       tiles.ring_samples);
        weigh(ring.from((tiles.first + tile.step) * size % tiles.ring_samples),
              windows_.at(tile.flat ? 1 : 0).data(), values, size);
        fft_->power(values, {}, channel > 0, spectrum(index), own.fft.data());
      }
    });
    for (std::int64_t index = 0; index < std::ssize(tiles.chosen); ++index) {
      const int step = tiles.chosen[index].step;
      float* peaks = slot(steps.slot(shape_, step));
      hold_peaks(spectrum(index), 1, peaks, size);
      if (steps.opens_row(shape_, step)) std::copy_n(spectrum(index), size, peaks + size);
    }
  }

  /// Makes one line of points, and clears the cells behind it.
  void reduce(float* held, int point, float* out, std::vector<float>& scratch) const {
    const picture::Axis& along = shape_.along;
    float* cells = scratch.data();
    std::fill_n(cells, along.size, 0.0F);
    for (int place = shape_.across.first_place(point); place < shape_.across.first_place(point + 1);
         ++place) {
      const int line = shape_.across.cell(place);
      float* peaks = held + std::int64_t{line} * along.size;
      hold_peaks(peaks, weights_.across[line], cells, along.size);
      std::fill_n(peaks, along.size, 0.0F);
    }
    std::transform(cells, cells + along.size, weights_.along.data(), cells, std::multiplies());
    float* shown = cells + along.size;
    std::rotate_copy(cells, cells + along.first, cells + along.size, shown);
    for (int i = 0; i < along.points && along.points < along.shown; ++i) {
      float peak = 0;
      for (int place = places_[i]; place < places_[i + 1]; ++place)
        peak = larger(shown[place], peak);
      shown[i] = peak;
    }
    std::transform(shown, shown + along.points, out, [](float x) { return picture::decibels(x); });
  }

  void sample_floor(const float* floors, float* out) const {
    const float weight = weights_.across.front();
    std::ranges::transform(middles_, out, [&](int cell) { return floors[cell]; });
    std::transform(out, out + middles_.size(), out,
                   [weight](float x) { return picture::decibels(x * weight); });
  }

  picture::Shape shape_;
  picture::Weights weights_;
  std::vector<int> places_;
  std::vector<int> middles_;
  std::vector<float> held_;  ///< [slot][line][cell]
  std::vector<float> out_;
  ThreadPool* pool_ = nullptr;  ///< The latest source's.
  std::vector<Scratch> scratch_;
  // For tiles:
  std::optional<Fft> fft_;
  std::array<std::vector<float>, 2> windows_;
  Floats spectra_;
};

}  // namespace

std::unique_ptr<picture::Hold> make_hold(const picture::Shape& shape, picture::Weights weights) {
  return std::make_unique<CpuHold>(shape, std::move(weights));
}

}  // namespace chirpd::dsp::cpu
