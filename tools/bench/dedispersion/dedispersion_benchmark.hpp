#pragma once

#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "dsp/detectors/pulse/incoherent/arrays.hpp"
#include "tools/bench/workloads.hpp"

namespace chirpd::bench {

/// The DM transform beside brute force; then whole searches of spectra and of wide-band voltages,
/// among interference and on noise.
void measure_dedispersion(const Trial& trial);

/// Makes the sums so many times, and waits.
using BruteForce = std::function<void(int repeats)>;

/// A kernel that adds every channel for every trial, from tiles in shared memory, once for each of
/// several shapes of tile. `terms` are on the host, and stand in for those of `sums`; neighbouring
/// rows' offsets differ by 1 at most. Only in a build with CUDA.
[[nodiscard]] std::vector<std::pair<std::string, BruteForce>> brute_force_kernels(
    dsp::incoherent::RowSums sums, std::span<const dsp::incoherent::Term> terms);

}  // namespace chirpd::bench
