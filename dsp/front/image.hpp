#pragma once

namespace chirpd::dsp::front {

/// A mirror image has at most this share of its signal's power: I and Q would have to differ by 20
/// degrees.
inline constexpr double kImageShare = 0.03;

}  // namespace chirpd::dsp::front
