// The baseline of the drift sum on the GPU: Taylor's tree with one launch for each stage, and one
// that finds each cell's best path.
#include <utility>

#include "dsp/cuda/runtime.hpp"
#include "dsp/detectors/chirp/drift/cuda/tree_kernels.hpp"
#include "tools/bench/drift/drift_benchmark.hpp"

namespace chirpd::bench {
namespace {

namespace cuda = dsp::cuda;
using dsp::drift::Key;
using dsp::drift::Layout;

constexpr int kStageThreads = 256;
constexpr int kStageCells = 8;  ///< A thread, so that several loads are in flight.

/// Block (row, cells), so that the two drifts that share their inputs find them in the cache. The
/// shears are far smaller than the plane.
__global__ void join_halves(Layout layout, const float* __restrict__ in, float* __restrict__ out,
                            int size, int shear) {
  const int row = blockIdx.x;
  const int drift = row & (size - 1);
  const int early = row - drift + drift / 2;
  const int late = early + size / 2;
#pragma unroll
  for (int i = 0; i < kStageCells; ++i) {
    const int cell = (blockIdx.y * kStageCells + i) * kStageThreads + threadIdx.x;
    out[row * layout.pitch() + cell] =
        in[early * layout.pitch() + dsp::wrap_once(cell + shear * early, layout.cells)] +
        in[late * layout.pitch() +
           dsp::wrap_once(cell + shear * late + (drift + 1) / 2, layout.cells)];
  }
}

__global__ void find_best(Layout layout, const float* __restrict__ sums, int first_path,
                          float threshold, Key* best) {
  const int cell = blockIdx.x * kStageThreads + threadIdx.x;
  Key own = 0;
#pragma unroll 15
  for (int drift = 0; drift + 1 < layout.rows; ++drift) {
    const float sum = sums[drift * layout.pitch() + cell];
    if (sum >= threshold) own = max(own, dsp::drift::key_of(sum, first_path + drift));
  }
  if (own != 0) best[cell] = max(best[cell], own);
}

class GpuTrees {
 public:
  explicit GpuTrees(std::shared_ptr<const DriftWorkload> workload)
      : workload_(std::move(workload)) {
    cuda::copy_now(plane_.get(), workload_->plane.data(), plane_bytes_, stream_.get());
    cuda::copy_now(wanted_.get(), workload_->wanted.data(), workload_->wanted.size(),
                   stream_.get());
  }

  std::span<const Key> search(bool plain) {
    const dsp::drift::TreeSearch search{layout_,
                                        reinterpret_cast<float*>(plane_.get()),
                                        reinterpret_cast<std::uint8_t*>(wanted_.get()),
                                        workload_->threshold,
                                        reinterpret_cast<Key*>(best_.get()),
                                        reinterpret_cast<std::uint8_t*>(reached_.get())};
    auto* work = reinterpret_cast<float*>(work_.get());
    cuda::check(cudaMemsetAsync(best_.get(), 0, best_bytes_, stream_.get()), "cudaMemsetAsync");
    for (int tree = 0; tree < workload_->trees; ++tree) {
      (plain ? launch_plain_tree : cuda::launch_tree)(search, tree, workload_->shear(tree), work,
                                                      stream_.get());
    }
    cuda::copy_now(host_best_.get(), best_.get(), best_bytes_, stream_.get());
    return {reinterpret_cast<Key*>(host_best_.get()), static_cast<std::size_t>(layout_.cells)};
  }

 private:
  static void launch_plain_tree(const dsp::drift::TreeSearch& search, int tree, int shear,
                                float* work, cudaStream_t stream) {
    const Layout& layout = search.layout;
    const float* in = search.plane;
    for (int size = 2, turn = 0; size <= layout.rows; size *= 2, turn = 1 - turn) {
      float* out = work + turn * layout.floats();
      const dim3 grid(layout.rows, layout.cells / (kStageCells * kStageThreads));
      join_halves<<<grid, kStageThreads, 0, stream>>>(layout, in, out, size, size == 2 ? shear : 0);
      cuda::check_launch("join_halves");
      in = out;
    }
    find_best<<<layout.cells / kStageThreads, kStageThreads, 0, stream>>>(
        layout, in, tree * layout.rows, search.threshold, search.best);
    cuda::check_launch("find_best");
  }

  std::shared_ptr<const DriftWorkload> workload_;
  Layout layout_ = workload_->layout;
  std::size_t plane_bytes_ = layout_.floats() * sizeof(float);
  std::size_t best_bytes_ = layout_.cells * sizeof(Key);
  cuda::Stream stream_ = cuda::make_stream();
  cuda::DeviceMemory plane_ = cuda::make_device_memory(plane_bytes_);
  cuda::DeviceMemory work_ = cuda::make_device_memory(2 * plane_bytes_);
  cuda::DeviceMemory wanted_ = cuda::make_device_memory(workload_->wanted.size());
  cuda::DeviceMemory reached_ = cuda::make_device_memory(layout_.tiles());
  cuda::DeviceMemory best_ = cuda::make_device_memory(best_bytes_);
  cuda::PinnedMemory host_best_ = cuda::make_pinned_memory(best_bytes_);
};

}  // namespace

std::vector<Contender> gpu_trees(const std::shared_ptr<const DriftWorkload>& workload, int device) {
  cuda::use_device(device);
  const auto trees = std::make_shared<GpuTrees>(workload);
  return {Contender("chirpd", workload, [trees] { return trees->search(false); }),
          Contender("plain tree", workload, [trees] { return trees->search(true); })};
}

}  // namespace chirpd::bench
