#include "dsp/detectors/pulse/incoherent/engine.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "dsp/cpu/thread_pool.hpp"
#include "dsp/detectors/pulse/incoherent/cpu/peak_search.hpp"
#include "dsp/detectors/pulse/incoherent/cpu/row_sums.hpp"
#include "dsp/detectors/pulse/incoherent/cpu/spectrometer.hpp"

namespace chirpd::dsp::cpu {
namespace {

using incoherent::Arrays;
using incoherent::Design;

std::size_t floats_for(const Design& design) {
  Arena arena;
  [[maybe_unused]] const Arrays arrays(design, arena);
  return arena.used() / sizeof(float);
}

class IncoherentEngine final : public incoherent::Engine {
 public:
  IncoherentEngine(const Design& design, int threads)
      : design_(design),
        memory_(floats_for(design)),
        arena_(reinterpret_cast<std::byte*>(memory_.data())),
        arrays_(design, arena_),
        pool_(threads) {
    while (std::ssize(spectrometers_) < threads)
      spectrometers_.emplace_back(design.input, design.bands);
  }

  const Arrays& arrays() override { return arrays_; }

  void upload(std::size_t offset, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, arrays_.staging + offset);
  }

  void detect(std::int64_t first, int count) override {
    const std::span<const std::byte> circle(
        arrays_.staging, design_.staging_samples() * design_.input.sample_bytes());
    pool_.run(count, [&](std::int64_t i, int worker) {
      arrays_.nonfinite[arrays_.row_of(first + i)] = spectrometers_[worker](
          circle, (first + i) * design_.bands.hop % design_.staging_samples(), arrays_.gains,
          arrays_.spectrum(first + i));
    });
  }

  void run(const incoherent::Step& step, int width, int height) override {
    if (const auto* peaks = std::get_if<incoherent::FindPeaks>(&step)) {
      pool_.run(height, [&](std::int64_t group, int /*worker*/) {
        find_peaks(*peaks, arrays_, static_cast<int>(group));
      });
      return;
    }
    constexpr int kTogether = 256;
    const int parts = divide_up(width, kTogether);
    std::visit(
        [&](const auto& own) {
          pool_.run(std::int64_t{parts} * height, [&](std::int64_t task, int /*worker*/) {
            const auto y = static_cast<int>(task / parts);
            const int first = static_cast<int>(task % parts) * kTogether;
            for (int x = first; x < std::min(first + kTogether, width); ++x) own(arrays_, x, y);
          });
        },
        step);
  }

  void add_rows(const incoherent::RowSums& sums) override {
    pool_.run(divide_up(sums.rows, kRowsTogether), [&](std::int64_t task, int /*worker*/) {
      cpu::add_rows(sums, static_cast<int>(task) * kRowsTogether);
    });
  }

  void fill(void* first, int value, std::size_t bytes, std::size_t pitch, int rows) override {
    for (int row = 0; row < rows; ++row)
      std::memset(static_cast<std::byte*>(first) + row * pitch, value, bytes);
  }

  incoherent::Residual* residuals(int held_block) override {
    return arrays_.residuals + held_block * arrays_.block_residuals();
  }

 private:
  void copy(void* to, const void* from, std::size_t bytes, bool /*waits*/) override {
    std::memcpy(to, from, bytes);
  }

  const Design& design_;
  Floats memory_;
  Arena arena_;
  Arrays arrays_;
  std::vector<Spectrometer> spectrometers_;
  ThreadPool pool_;
};

}  // namespace

std::unique_ptr<incoherent::Engine> make_incoherent_engine(const Design& design, int threads) {
  return std::make_unique<IncoherentEngine>(design, threads);
}

}  // namespace chirpd::dsp::cpu
