#pragma once

#include <cstddef>
#include <cstdint>

#include "dsp/core/host_device.hpp"

namespace chirpd::dsp {

/// Carves one allocation into arrays. With no memory it only adds up their sizes, so the code that
/// lays a back end out also tells the plan what it will need.
class Arena {
 public:
  Arena() = default;
  explicit Arena(std::byte* memory) : memory_(memory) {}

  template <class T>
  [[nodiscard]] T* take(std::int64_t count) {
    T* array = memory_ != nullptr ? reinterpret_cast<T*>(memory_ + used_) : nullptr;
    used_ += round_up<std::size_t>(static_cast<std::size_t>(count) * sizeof(T), 256);
    return array;
  }

  [[nodiscard]] std::size_t used() const { return used_; }

 private:
  std::byte* memory_ = nullptr;
  std::size_t used_ = 0;
};

}  // namespace chirpd::dsp
