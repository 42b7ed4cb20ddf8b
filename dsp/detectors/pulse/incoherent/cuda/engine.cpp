#include "dsp/detectors/pulse/incoherent/engine.hpp"

#include <array>

#include "dsp/cuda/fused_transform.hpp"
#include "dsp/cuda/shell.hpp"
#include "dsp/detectors/pulse/incoherent/cuda/kernels.hpp"

namespace chirpd::dsp::cuda {
namespace {

using incoherent::Arrays;
using incoherent::Design;
using incoherent::Residual;

struct IncoherentMemory {
  IncoherentMemory(const Design& design, int /*device*/, Arena& device, Arena& pinned)
      : arrays(design, device),
        residuals(pinned.take<Residual>(design.held_blocks() * arrays.block_residuals())) {}

  Arrays arrays;
  Residual* residuals;
  std::array<int, 0> slots{};  ///< No batch outlasts a call.
};

class IncoherentEngine final : public incoherent::Engine {
 public:
  IncoherentEngine(const Design& design, int device)
      : design_(design), shell_(design, device), stream_(shell_.keep(make_stream())) {}

  const Arrays& arrays() override { return shell_.arrays().arrays; }

  void upload(std::size_t offset, std::span<const std::byte> bytes) override {
    shell_.send(arrays().staging + offset, bytes, stream_);
    check(cudaEventRecord(uploaded_.get(), stream_), "cudaEventRecord");
  }

  void await_uploads() override { check(cudaEventSynchronize(uploaded_.get()), "the upload"); }

  void detect(std::int64_t first, int count) override {
    shell_.use();
    launch_detect(design_, arrays(), first, count, stream_);
  }

  void run(const incoherent::Step& step, int width, int height) override {
    shell_.use();
    launch_step(step, arrays(), width, height, stream_);
  }

  void add_rows(const incoherent::RowSums& sums) override {
    shell_.use();
    launch_row_sums(sums, stream_);
  }

  void fill(void* first, int value, std::size_t bytes, std::size_t pitch, int rows) override {
    shell_.use();
    check(cudaMemset2DAsync(first, pitch, value, bytes, rows, stream_), "cudaMemset2DAsync");
  }

  Residual* residuals(int held_block) override {
    const std::int64_t count = arrays().block_residuals();
    Residual* copied = shell_.arrays().residuals + held_block * count;
    read(std::span(copied, count), arrays().residuals + held_block * count);
    return copied;
  }

 private:
  void copy(void* to, const void* from, std::size_t bytes, bool waits) override {
    shell_.send(static_cast<std::byte*>(to), std::span(static_cast<const std::byte*>(from), bytes),
                stream_);
    if (waits) await(stream_, "the DM search");
  }

  const Design& design_;
  Shell<IncoherentMemory> shell_;
  cudaStream_t stream_;
  Event uploaded_ = make_event();
};

}  // namespace

std::unique_ptr<incoherent::Engine> make_incoherent_engine(const Design& design, int device) {
  return std::make_unique<IncoherentEngine>(design, device);
}

int longest_sub_band_frame(int device) {
  int length = incoherent::kMaxLength;
  while (!fused_length_fits(length, device)) length /= 2;
  return length;
}

}  // namespace chirpd::dsp::cuda
