#include "dsp/cpu/planar.hpp"

#include <algorithm>
#include <new>

namespace chirpd::dsp::cpu {

Floats::Floats(std::size_t count) : data_(hwy::AllocateAligned<float>(count + 1)) {
  if (!data_) throw std::bad_alloc();
  std::fill_n(data_.get(), count, 0.0F);
}

}  // namespace chirpd::dsp::cpu
