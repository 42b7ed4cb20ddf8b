#pragma once

#include <variant>

#include "dsp/detectors/burst/search.hpp"
#include "dsp/detectors/chirp/search.hpp"
#include "dsp/detectors/pulse/search.hpp"
#include "dsp/detectors/range_doppler/search.hpp"

namespace chirpd::dsp {

/// Every detector, by the struct of its settings. The first is the default. A new one goes last,
/// since the columns of CSV follow this order.
using DetectorSearch = std::variant<ChirpSearch, PulseSearch, RangeDopplerSearch, BurstSearch>;

template <class... Searches>
std::variant<typename Searches::Estimate...> estimates_of(const std::variant<Searches...>&);

/// What a detection says of its signal, in the same order.
using Estimate = decltype(estimates_of(DetectorSearch{}));

}  // namespace chirpd::dsp
