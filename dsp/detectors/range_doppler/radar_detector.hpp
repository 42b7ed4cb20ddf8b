#pragma once

#include <cstdint>
#include <memory>

#include "dsp/detector.hpp"

namespace chirpd::dsp::radar {

/// As dsp::plan_search and dsp::make_detector, for a search whose other settings are checked.
[[nodiscard]] Plan plan(const Search& search, const Backend& backend);
[[nodiscard]] std::unique_ptr<Detector> make(const Search& search, const Backend& backend,
                                             std::uint64_t first_track);

/// On a GPU, push() also takes bytes in that GPU's memory, once the work that wrote them is done,
/// and searches whole frames where they lie. This is dsp::make_detector for a range-Doppler search
/// that is fed so: it has larger batches, which take up to about a gibibyte there.
[[nodiscard]] std::unique_ptr<Detector> make_for_device_samples(const Search& search,
                                                                const Backend& backend,
                                                                std::uint64_t first_track = 1);

}  // namespace chirpd::dsp::radar
