#include "dsp/cpu/fft.hpp"

#include <algorithm>
#include <complex>
#include <numbers>

#include "dsp/core/fft_lengths.hpp"
#include "dsp/cpu/array_kernels.hpp"
#include "dsp/cpu/fft_kernels.hpp"

namespace chirpd::dsp::cpu {
namespace {

/// exp(-2πj · numerator / denominator).
std::complex<float> root(std::int64_t numerator, std::int64_t denominator) {
  const double turns =
      static_cast<double>(numerator % denominator) / static_cast<double>(denominator);
  return std::complex<float>(std::polar(1.0, -2 * std::numbers::pi * turns));
}

/// Radix 4 first, because that pass can read the input itself. Radix 8 needs more registers than
/// AVX2 has, except in the last pass, which has no twiddles.
std::vector<int> radices_of(std::int64_t length) {
  int twos = 0;
  for (; length % 2 == 0; length /= 2) ++twos;
  const int last_twos = twos % 2 == 0 ? 0 : std::min(twos, 3);
  std::vector<int> radices((twos - last_twos) / 2, 4);
  for (const int prime : {3, 5, 7}) {
    for (; length % prime == 0; length /= prime) radices.push_back(prime);
  }
  if (last_twos > 0) radices.push_back(1 << last_twos);
  if (length > 1) radices.clear();
  return radices;
}

/// The joining pass takes a square block of lanes by rows.
std::int64_t direct_size_for(std::int64_t size) {
  constexpr std::int64_t kSmallest = std::int64_t{kMaxLanes} * kMaxLanes;
  if (size >= kSmallest && is_fast_length(size)) return size;
  return fast_length_at_least(std::max(2 * size - 1, kSmallest));
}

}  // namespace

bool LaneFft::supports(std::int64_t length) { return length > 1 && !radices_of(length).empty(); }

LaneFft::LaneFft(std::int64_t length) : place{0} {
  place.reserve(length);
  std::int64_t block = length;
  for (const int radix : radices_of(length)) {
    Pass& pass = passes.emplace_back(Pass{radix, block / radix, {}});
    if (pass.span > 1) pass.twiddles.reserve(2 * pass.span * (radix - 1));
    for (std::int64_t i = 0; pass.span > 1 && i < pass.span; ++i) {
      for (int k = 1; k < radix; ++k) {
        const auto twiddle = root(i * k, block);
        pass.twiddles.insert(pass.twiddles.end(), {twiddle.real(), twiddle.imag()});
      }
    }
    // This pass decides the next higher digit of the bin.
    const std::size_t known = place.size();
    for (int k = 1; k < radix; ++k) {
      for (std::size_t bin = 0; bin < known; ++bin) {
        place.push_back(static_cast<std::int32_t>(place[bin] + k * pass.span));
      }
    }
    block = pass.span;
  }
}

Fft::Direct::Direct(std::int64_t size)
    : rows(size / vector_lanes()), lanes(rows), joining(2 * padded(size + kMaxLanes * 8L)) {
  const int width = vector_lanes();
  float* out = joining.data();
  for (std::int64_t block = 0; block < rows; block += width) {
    const std::int64_t first = std::min(block, rows - width);  // The last block may overlap.
    for (int lane = 1; lane < width; ++lane, out += 2L * width) {
      for (int i = 0; i < width; ++i) {
        const auto twiddle = root(lane * (first + i), size);
        out[i] = twiddle.real();
        out[width + i] = twiddle.imag();
      }
    }
  }
}

std::size_t Fft::table_bytes(std::int64_t size) {
  const std::int64_t direct = direct_size_for(size);
  const std::int64_t convolution = direct == size ? 0 : 2 * (size + direct) + scratch_floats(size);
  return sizeof(float) * (2 * direct + 3 * direct / vector_lanes() + convolution);
}

std::int64_t Fft::scratch_floats(std::int64_t size) {
  const std::int64_t direct = direct_size_for(size);
  return (direct == size ? 2 : 4) * padded(direct);
}

// Bluestein: with c[n] = exp(-jπn²/N), the transform is c · ((x · c) convolved with conj(c)).
Fft::Fft(std::int64_t size)
    : size_(size), direct_size_(direct_size_for(size)), direct_(direct_size_) {
  if (direct_size_ == size) return;
  bluestein_chirp_ = Floats(2 * padded(size));
  bluestein_filter_ = Floats(2 * padded(direct_size_));
  const Planar chirp = Planar::at(bluestein_chirp_.data(), size);
  const Planar filter = Planar::at(bluestein_filter_.data(), direct_size_);
  const float scale = 1.0F / static_cast<float>(direct_size_);
  for (std::int64_t n = 0; n < size; ++n) {
    const auto value = root(n * n, 2 * size);
    chirp.re[n] = value.real();
    chirp.im[n] = value.imag();
    // Not conjugated, because the filter multiplies a swapped view.
    for (const std::int64_t at : {n, (direct_size_ - n) % direct_size_}) {
      filter.re[at] = value.real() * scale;
      filter.im[at] = value.imag() * scale;
    }
  }
  const Floats work(2 * padded(direct_size_));
  direct_forward(direct_, filter, {}, filter, work.data());
}

/// Leaves the last multiplication by the chirp, which does not change a power, to the caller.
Planar Fft::convolve(Planar in, Planar factor, float* scratch) const {
  const Planar chirp = Planar::at(bluestein_chirp_.data(), size_);
  const Planar values = Planar::at(scratch + 2 * padded(direct_size_), direct_size_);
  const auto clear_from_size = [&](std::int64_t end) {
    std::fill(values.re + size_, values.re + end, 0.0F);
    std::fill(values.im + size_, values.im + end, 0.0F);
  };
  multiply(in, chirp, values, size_);
  if (factor.re != nullptr) multiply(values, factor, values, size_);
  clear_from_size(direct_size_);
  direct_forward(direct_, values, {}, values, scratch);
  direct_forward(direct_, values.swapped(), Planar::at(bluestein_filter_.data(), direct_size_),
                 values.swapped(), scratch);
  clear_from_size(round_up<std::int64_t>(size_, kMaxLanes));
  return values;
}

void Fft::forward(Planar in, Planar factor, Planar out, float* scratch) const {
  if (direct_size_ == size_) return direct_forward(direct_, in, factor, out, scratch);
  multiply(convolve(in, factor, scratch), Planar::at(bluestein_chirp_.data(), size_), out, size_);
}

float Fft::power(Planar in, Planar factor, bool add, float* power, float* scratch) const {
  if (direct_size_ == size_) return direct_power(direct_, in, factor, add, power, scratch);
  return square_magnitudes(convolve(in, factor, scratch), add, power, size_);
}

}  // namespace chirpd::dsp::cpu
