#pragma once

namespace chirpd::dsp::cuda {

/// Those of a thread block's items that have work, in any order. It lies in shared memory.
template <class Item, int kMost>
struct WorkList {
  /// The whole block calls it, each thread with one item at most. Returns how many there are.
  __device__ __forceinline__ int fill(bool has_work, const Item& item) {
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    if (has_work) items[atomicAdd(&count, 1)] = item;
    __syncthreads();
    return count;
  }

  int count;
  Item items[kMost];
};

}  // namespace chirpd::dsp::cuda
