#pragma once

#include <cuda_runtime.h>

namespace chirpd::dsp::cuda {

/// Counts the bytes that the thread blocks of a cluster send to this one's shared memory, in which
/// it lies. That takes no fence over the whole GPU, as a barrier between them would. It needs
/// Hopper.
class ClusterInbox {
#if __CUDA_ARCH__ >= 900
 public:
  /// By one thread, before the cluster synchronises.
  __device__ void open() {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(address_of(this)) : "memory");
  }

  /// By one thread, once in each round.
  __device__ void expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address_of(this)),
                 "r"(bytes)
                 : "memory");
  }

  /// To the same `place` and inbox in the thread block of that `rank`.
  __device__ void send(int rank, float2* place, float2 value) {
    asm volatile(
        "st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.f32 [%0], {%1, %2}, [%3];" ::"r"(
            address_in(rank, place)),
        "f"(value.x), "f"(value.y), "r"(address_in(rank, this))
        : "memory");
  }
  __device__ void send(int rank, float* place, float value) {
    asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];" ::"r"(
                     address_in(rank, place)),
                 "f"(value), "r"(address_in(rank, this))
                 : "memory");
  }

  /// Until all of a round has come. The next round must not end before this returns.
  __device__ void await(int round) {
    for (int done = 0; done == 0;) {
      asm volatile(
          "{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, "
          "p;}"
          : "=r"(done)
          : "r"(address_of(this)), "r"(round & 1)
          : "memory");
    }
  }

 private:
  __device__ static unsigned address_of(const void* place) {
    return static_cast<unsigned>(__cvta_generic_to_shared(place));
  }
  __device__ static unsigned address_in(int rank, const void* place) {
    unsigned address = 0;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(address_of(place)), "r"(rank));
    return address;
  }
#endif

  [[maybe_unused]] unsigned long long barrier_;
};

}  // namespace chirpd::dsp::cuda
