#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "dsp/core/arena.hpp"
#include "dsp/cuda/runtime.hpp"

namespace chirpd::dsp::cuda {

/// A search's arrays laid out in no memory, which tells how much they need. `Arrays` is made from a
/// design, the GPU's index, and arenas on the GPU and in pinned memory.
template <class Arrays>
struct Measured {
  Measured(const auto& design, int index)
      : arrays([&] {
          use_device(index);
          return Arrays(design, index, device, pinned);
        }()) {}

  Arena device;
  Arena pinned;
  Arrays arrays;
};

/// What every engine has on its GPU: its arrays in one allocation of each kind, its streams, and a
/// slot for each batch that is running. Batches take the slots in turn.
template <class Arrays>
class Shell {
 public:
  Shell(const auto& design, int device) : Shell(design, device, Measured<Arrays>(design, device)) {}
  Shell(const Shell&) = delete;
  Shell& operator=(const Shell&) = delete;

  ~Shell() {
    static_cast<void>(cudaSetDevice(device_));
    for (const Stream& stream : streams_) static_cast<void>(cudaStreamSynchronize(stream.get()));
  }

  [[nodiscard]] Arrays& arrays() { return arrays_; }

  /// Makes the GPU the calling thread's.
  void use() const { use_device(device_); }

  /// It lasts as long as the shell, which waits for it before any array goes.
  [[nodiscard]] cudaStream_t keep(Stream stream) {
    return streams_.emplace_back(std::move(stream)).get();
  }

  /// Memory that is not pinned has been read when this returns.
  template <class T>
  void send(T* to, std::span<const T> values, cudaStream_t stream) const {
    use();
    check(cudaMemcpyAsync(to, values.data(), values.size_bytes(), cudaMemcpyDefault, stream),
          "cudaMemcpyAsync");
  }

  void follow(cudaStream_t later, cudaStream_t earlier) const {
    cuda::follow(later, earlier, link_);
  }

  /// Gives a new batch its slot.
  [[nodiscard]] std::size_t begin_batch() {
    use();
    return started_++ % done_.size();
  }

  /// The slot's batch is done once `stream` has got this far.
  void end_batch(std::size_t slot, cudaStream_t stream) const {
    check(cudaEventRecord(done_[slot].get(), stream), "cudaEventRecord");
  }

  /// `work` names it in an error.
  void await(std::size_t slot, const char* work) const {
    check(cudaEventSynchronize(done_[slot].get()), work);
  }

  /// Waits for the oldest batch, and gives its slot.
  [[nodiscard]] std::size_t collect(const char* work) {
    use();
    const std::size_t slot = collected_++ % done_.size();
    await(slot, work);
    return slot;
  }

  [[nodiscard]] std::size_t running() const { return started_ - collected_; }
  [[nodiscard]] std::size_t latest_slot() const { return (started_ - 1) % done_.size(); }

 private:
  Shell(const auto& design, int device, const Measured<Arrays>& sizes)
      : device_(device),
        device_memory_(make_device_memory(sizes.device.used())),
        pinned_memory_(make_pinned_memory(sizes.pinned.used())),
        device_arena_(device_memory_.get()),
        pinned_arena_(pinned_memory_.get()),
        arrays_(design, device, device_arena_, pinned_arena_) {
    while (done_.size() < arrays_.slots.size()) done_.push_back(make_event());
  }

  int device_;
  std::vector<Stream> streams_;
  Event link_ = make_event();
  std::vector<Event> done_;
  DeviceMemory device_memory_;
  PinnedMemory pinned_memory_;
  Arena device_arena_;
  Arena pinned_arena_;
  Arrays arrays_;
  std::size_t started_ = 0;
  std::size_t collected_ = 0;
};

}  // namespace chirpd::dsp::cuda
