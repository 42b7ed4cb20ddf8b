#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tools/bench/chirp_workload.hpp"

namespace chirpd::bench {

/// One way to search a workload. `pass` takes it from samples in host memory to marks on the host;
/// plans and tables are made beforehand.
struct Contender {
  std::string name;
  std::function<std::vector<Mark>()> pass;
};

struct Result {
  std::string name;
  double cells_per_s = 0;  ///< The median over passes.
  Score score;             ///< The worst of them.
};

/// The whole detector, noise floor and tracking included. Keeps the reference.
[[nodiscard]] Contender detector_contender(const ChirpWorkload& workload,
                                           const dsp::Backend& backend);

/// The plain chain of dechirp kernel, batched cuFFT and threshold kernel, once for each of several
/// batch sizes; none in a build without CUDA. Keeps the reference.
[[nodiscard]] std::vector<Contender> cufft_contenders(const ChirpWorkload& workload, int device);

/// The contenders take turns, so that a change in the machine's speed reaches all of them.
[[nodiscard]] std::vector<Result> race(const ChirpWorkload& workload,
                                       std::span<const Contender> contenders, int passes);

}  // namespace chirpd::bench
