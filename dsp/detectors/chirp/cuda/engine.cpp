#include <fmt/core.h>

#include <array>
#include <utility>

#include "dsp/core/window.hpp"
#include "dsp/cuda/shell.hpp"
#include "dsp/detectors/chirp/cuda/engine.hpp"
#include "dsp/detectors/chirp/cuda/select_kernels.hpp"
#include "dsp/detectors/chirp/cuda/transforms.hpp"
#include "dsp/detectors/chirp/memory_check.hpp"
#include "dsp/front/cuda/condition_kernels.hpp"

namespace chirpd::dsp::cuda {
namespace {

using chirp::ChirpDesign;

/// What a batch needs until it is collected, since it may have to be searched again.
struct Slot {
  float2* frames = nullptr;
  float2* notched = nullptr;
  FrameGate* gates = nullptr;
  Shortlist shortlist;
  PeakOutput output;
  float* outlines = nullptr;                ///< Pinned.
  unsigned long long* nonfinite = nullptr;  ///< Pinned: the total up to this batch.
};

struct Arrays {
  Arrays(const ChirpDesign& design, int device_index, Arena& device, Arena& pinned)
      : transforms(design, device_index, device),
        staging(device.take<std::byte>(design.staging_samples *
                                       static_cast<std::int64_t>(design.input.sample_bytes()))),
        window(device.take<float>(design.bins)),
        mask(device.take<float>(design.bins)),
        rate_units(device.take<double>(design.rules.trials)),
        steps(device.take<chirp::PhaseStep>(design.rules.trials)),
        nonfinite(device.take<unsigned long long>(1)),
        model(design.grid, device) {
    const std::int64_t frames = design.batch_frames;
    sink.counts = device.take<std::uint32_t>(frames);
    sink.strengths = device.take<std::uint32_t>(frames * chirp::kStrengthSteps);
    sink.candidates = device.take<chirp::Candidate>(frames * design.rules.max_candidates);
    sink.capacity = design.rules.max_candidates;
    sink.rules = static_cast<const chirp::CellRules&>(design.rules);
    for (Slot& slot : slots) {
      slot.frames = device.take<float2>(transforms.frame_rows() * design.bins);
      if (design.versions() > 1)
        slot.notched = device.take<float2>(transforms.frame_rows() * design.bins);
      slot.gates = device.take<FrameGate>(frames);
      slot.shortlist = transforms.take_shortlist(device, pinned);
      slot.output.frames = pinned.take<chirp::FrameResult>(frames);
      slot.output.peaks = pinned.take<chirp::Peak>(frames * design.rules.max_peaks);
      slot.output.search_again = pinned.take<std::uint32_t>(1);
      slot.outlines = pinned.take<float>(std::int64_t{design.grid.batch_groups()} *
                                         design.grid.outline_cells());
      slot.nonfinite = pinned.take<unsigned long long>(1);
    }
  }

  Transforms transforms;
  std::byte* staging;
  float* window;
  float* mask;
  double* rate_units;
  chirp::PhaseStep* steps;
  unsigned long long* nonfinite;
  noise::Model model;
  CandidateSink sink;
  std::array<Slot, 2> slots;
};

/// A batch is copied on one stream and whitened on a second, while the batch before it is searched
/// on a third. The noise model's rings keep what that search reads apart from what whitening
/// writes.
class ChirpEngine final : public chirp::Engine {
 public:
  ChirpEngine(const ChirpDesign& design, int device)
      : design_(design),
        shell_(design, device),
        rules_(design.rules),
        conditioning_{design.input, arrays_.model,  arrays_.staging, design.staging_samples,
                      design.hop,   arrays_.window, arrays_.mask,    design.whitening_scale()} {
    rules_.rate_units = arrays_.rate_units;
    arrays_.transforms.attach(compute_, prepare_);
    send<float>(arrays_.window, window_taps(design.window, design.bins));
    send<double>(arrays_.rate_units, design.rate_units);
    send<chirp::PhaseStep>(arrays_.steps, design.phase_steps);
  }

  void upload(std::size_t offset, std::span<const std::byte> bytes) override {
    shell_.send(arrays_.staging + offset, bytes, copy_);
  }

  void await_uploads() override { await(copy_, "copying samples"); }

  void set_mask(std::span<const float> mask) override { send(arrays_.mask, mask); }

  void start(const chirp::Batch& batch) override {
    const std::size_t index = shell_.begin_batch();
    const Slot& slot = arrays_.slots.at(index);
    *slot.nonfinite = 0;
    *slot.output.search_again = 0;
    shell_.follow(prepare_, copy_);
    prepare(batch, slot);
    search_screened();
    shell_.follow(compute_, prepare_);
    if (const noise::Run& run = batch.run; run.frames > 0) {
      arrays_.transforms.screen(whitening_of(slot, run), bank_of(slot), slot.gates, slot.shortlist);
      if (arrays_.transforms.waits_for_screen()) {
        screening_ = run;
        screening_slot_ = index;
      } else {
        search(slot, run, false);
      }
    }
    shell_.end_batch(index, compute_);
  }

  chirp::BatchResult collect(const chirp::Batch& batch) override {
    shell_.use();
    if (shell_.running() == 1) search_screened();
    const Slot& slot = arrays_.slots.at(shell_.collect("the chirp search"));
    if (*slot.output.search_again != 0) {
      search(slot, batch.run, true);
      await(compute_, "the chirp search");
    }
    return {{slot.output.frames, static_cast<std::size_t>(batch.run.frames)},
            slot.output.peaks,
            slot.outlines,
            *slot.nonfinite - std::exchange(nonfinite_, *slot.nonfinite)};
  }

  chirp::LatestBands latest_bands(const noise::Run& run) override {
    shell_.use();
    return front::read_latest_bands(arrays_.model, run,
                                    [&](auto* to, const auto* from, std::size_t count) {
                                      copy_now(to, from, count * sizeof *to, prepare_);
                                    });
  }

  picture::Frames frames(const noise::Run& run) override {
    return {{.stream = prepare_}, arrays_.model, run};
  }

 private:
  template <class T>
  void send(T* to, std::span<const T> values) {
    shell_.send(to, values, compute_);
    await(compute_, "copying a table");
  }

  /// From raw samples to whitened frames and their thresholds.
  void prepare(const chirp::Batch& batch, const Slot& slot) {
    cudaStream_t stream = prepare_;
    if (design_.input.format.kind == SampleFormat::Kind::floating) {
      launch_count_nonfinite(conditioning_, batch, arrays_.nonfinite, stream);
      check(cudaMemcpyAsync(slot.nonfinite, arrays_.nonfinite, sizeof *slot.nonfinite,
                            cudaMemcpyDeviceToHost, stream),
            "cudaMemcpyAsync");
    }
    const noise::Run& run = batch.run;
    if (run.frames == 0) return;
    launch_windowing(conditioning_, batch, slot.frames, stream);
    arrays_.transforms.transform(slot.frames, run.frames, false);
    launch_noise_steps(arrays_.model, run, slot.frames, stream);
    arrays_.transforms.whiten(whitening_of(slot, run));
    launch_outlines(arrays_.model, run, slot.outlines, stream);
    launch_open_gates(rules_, arrays_.model, run, slot.gates, stream);
  }

  [[nodiscard]] Whitening whitening_of(const Slot& slot, const noise::Run& run) const {
    return {conditioning_, run, slot.frames, slot.notched};
  }

  [[nodiscard]] BankView bank_of(const Slot& slot) const {
    return {slot.frames,   arrays_.steps, design_.bins, design_.input.channels,
            rules_.trials, slot.notched,  rules_.slow};
  }

  /// Goes on with the latest batch, if it stopped at its screen. That is put off until the next
  /// batch is being prepared, or its answer is wanted.
  void search_screened() {
    if (screening_.frames == 0) return;
    shell_.await(screening_slot_, "the chirp screen");
    search(arrays_.slots.at(screening_slot_), std::exchange(screening_, {}), false);
    shell_.end_batch(screening_slot_, compute_);
  }

  void search(const Slot& slot, const noise::Run& run, bool again) {
    CandidateSink sink = arrays_.sink;
    sink.gates = slot.gates;
    arrays_.transforms.search(bank_of(slot), run.frames, sink, slot.shortlist);
    launch_select(rules_, arrays_.model, run, sink, slot.output, again, compute_);
  }

  const ChirpDesign& design_;
  Shell<Arrays> shell_;
  Arrays& arrays_ = shell_.arrays();
  cudaStream_t copy_ = shell_.keep(make_stream());
  cudaStream_t prepare_ = shell_.keep(make_urgent_stream());
  cudaStream_t compute_ = shell_.keep(make_stream());
  chirp::Rules rules_;
  Conditioning conditioning_;
  noise::Run screening_;  ///< Of a batch that search_screened() has yet to go on with.
  std::size_t screening_slot_ = 0;
  std::uint64_t nonfinite_ = 0;
};

}  // namespace

MemoryNeed chirp_memory(const ChirpDesign& design, int device) {
  const Measured<Arrays> sizes(design, device);
  const MemoryNeed need{sizes.pinned.used() + sizeof(float) * design.bins,
                        sizes.device.used() + sizes.arrays.transforms.hidden_bytes()};
  if (!sizes.arrays.transforms.possible()) {
    chirp::refuse_length(design, need.device_bytes, free_device_bytes(device),
                         fmt::format("GPU {}", device), "cuFFT cannot plan it. ");
  }
  return need;
}

std::unique_ptr<chirp::Engine> make_chirp_engine(const ChirpDesign& design, int device) {
  return std::make_unique<ChirpEngine>(design, device);
}

}  // namespace chirpd::dsp::cuda
