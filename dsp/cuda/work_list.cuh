#pragma once

namespace chirpd::dsp::cuda {

/// Those of a thread block's items that have work, in any order. It lies in shared memory.
template <class Item, int kMost>
struct WorkList {
  /// The whole block calls it. `offer()` may add() an item. Returns how many there are.
  template <class Offer>
  __device__ __forceinline__ int fill(Offer offer) {
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    offer();
    __syncthreads();
    return count;
  }

  __device__ __forceinline__ void add(const Item& item) { items[atomicAdd(&count, 1)] = item; }

  int count;
  Item items[kMost];
};

}  // namespace chirpd::dsp::cuda
