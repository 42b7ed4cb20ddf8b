#include "dsp/detectors/pulse/incoherent/tree.hpp"

#include <algorithm>
#include <cmath>

namespace chirpd::dsp::incoherent {
namespace {

/// √N takes the fewest additions. Parts of the band are made of whole branches, though, and a burst
/// in a twentieth of it needs some that are narrower than itself.
int radix_for(int channels) {
  constexpr int kBranches = 32;
  return std::min(static_cast<int>(std::ceil(std::sqrt(channels))),
                  std::max(divide_up(channels, kBranches), 4));
}

}  // namespace

Tree::Tree(const SubBands& bands, std::span<const double> dms, int shift, double tolerance)
    : radix(radix_for(bands.channels)),
      branches(divide_up(bands.channels, radix)),
      outer(dms.size() * branches) {
  for (int first = 0; first < std::ssize(dms); first += kChunkTrials) {
    const auto chunk = dms.subspan(first, std::min<std::size_t>(dms.size() - first, kChunkTrials));
    for (int branch = 0; branch < branches; ++branch)
      add_branch(bands, chunk, first, branch, std::ldexp(1.0, -shift), tolerance);
    const auto rows = static_cast<int>(inner.size() / radix);
    most_rows = std::max(most_rows, rows - first_rows.back());
    first_rows.push_back(rows);
  }
}

void Tree::add_branch(const SubBands& bands, std::span<const double> dms, int first_trial,
                      int branch, double scale, double tolerance) {
  constexpr int kMostSpread = 224;
  const int first = branch * radix;
  const int count = std::min(radix, bands.channels - first);
  std::vector<double> delays(count);
  double mean_delay = 0;
  for (int i = 0; i < count; ++i) mean_delay += (delays[i] = bands.delay(first + i)) / count;
  const auto lag_of = [&](double dm, double delay) {
    return kLead + scale * (bands.last_delay(dm) - dm * delay);
  };
  const auto shares_row = [&](double dm, double other) {
    return (other - dm) * scale * std::abs(delays.front() - delays.back()) <= tolerance &&
           (other - dm) * scale * bands.sweep() <= kMostSpread;
  };

  std::vector<int> lags(count);
  for (int begin = 0, end = 0; begin < std::ssize(dms); begin = end) {
    while (end < std::ssize(dms) && shares_row(dms[begin], dms[end])) ++end;
    double mean_lag = 0;
    for (int i = 0; i < count; ++i) {
      lags[i] = static_cast<int>(std::lround(lag_of((dms[begin] + dms[end - 1]) / 2, delays[i])));
      mean_lag += static_cast<double>(lags[i]) / count;
    }
    const auto further = [&](int trial) {
      return static_cast<int>(std::lround(lag_of(dms[trial], mean_delay) - mean_lag));
    };
    int farthest = further(begin);
    for (int trial = begin; trial < end; ++trial) farthest = std::max(farthest, further(trial));

    const int row = static_cast<int>(inner.size() / radix) - first_rows.back();
    for (int trial = begin; trial < end; ++trial) {
      outer[std::int64_t{first_trial + trial} * branches + branch] = {row,
                                                                      farthest - further(trial)};
      spread = std::max(spread, farthest - further(trial));
    }
    for (int i = 0; i < radix; ++i) {
      inner.push_back(i < count ? Term{first + i, -kSpan - farthest - lags[i]}
                                : Term{bands.channels, 0});
      history = std::max(history, -inner.back().offset);
    }
  }
}

int Tree::lag(int trial, int channel) const {
  const Term& branch = outer[std::int64_t{trial} * branches + channel / radix];
  const std::int64_t row = first_rows[trial / kChunkTrials] + branch.row;
  return -kSpan - inner[row * radix + channel % radix].offset - branch.offset;
}

void Tree::lags(int trial, Channels channels, int shift, std::span<int> out) const {
  const Term* branch = &outer[std::int64_t{trial} * branches + channels.first / radix];
  for (int first = 0; first < channels.size(); first += radix, ++branch) {
    const Term* terms =
        &inner[std::int64_t{first_rows[trial / kChunkTrials] + branch->row} * radix];
    const int shared = -kSpan - branch->offset;
    const int count = std::min(radix, channels.size() - first);
    for (int i = 0; i < count; ++i) out[first + i] = (shared - terms[i].offset) << shift;
  }
}

}  // namespace chirpd::dsp::incoherent
