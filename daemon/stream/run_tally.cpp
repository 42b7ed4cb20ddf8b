#include "daemon/stream/run_tally.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace chirpd::daemon {
namespace {

constexpr std::int64_t kLeastBlockSamples = 4096;

}  // namespace

void RunTally::begin(const dsp::Plan& plan, std::size_t sample_bytes, std::int64_t skip_samples) {
  whole_blocks_ = plan.cadence.has_value();
  sample_bytes_ = sample_bytes;
  least_bytes_ = plan.least_samples * sample_bytes;
  block_bytes_ =
      std::max(plan.frame_samples, whole_blocks_ ? 1 : kLeastBlockSamples) * sample_bytes;
  skip_bytes_ = skip_samples * sample_bytes;
  run_bytes_ = settled_ = 0;
  first_.clear();
  constant_ = true;
  was_constant_ = false;
}

RunTally::Counts RunTally::take(std::span<const std::byte> bytes) {
  const std::size_t skipped = std::min(skip_bytes_, bytes.size());
  skip_bytes_ -= skipped;
  bytes = bytes.subspan(skipped);

  Counts counts;
  while (!bytes.empty()) {
    const auto part = bytes.first(std::min(bytes.size(), block_bytes_ - run_bytes_ % block_bytes_));
    constant_ = constant_ && repeats_first(part);
    run_bytes_ += part.size();
    bytes = bytes.subspan(part.size());
    if (run_bytes_ % block_bytes_ != 0) break;
    (constant_ ? counts.constant : counts.searched) += settle();
    was_constant_ = std::exchange(constant_, true);
    first_.clear();
  }
  if (!constant_ && !whole_blocks_ && !too_short()) counts.searched += settle();
  return counts;
}

RunTally::Counts RunTally::end() {
  if (whole_blocks_) return {};
  if (too_short()) return {.too_short = settle()};
  // A few equal samples after live ones may be chance.
  const bool dead = constant_ && (was_constant_ || (settled_ == 0 && run_bytes_ > sample_bytes_));
  return dead ? Counts{.constant = settle()} : Counts{.searched = settle()};
}

bool RunTally::repeats_first(std::span<const std::byte> bytes) {
  const std::size_t head = std::min(bytes.size(), sample_bytes_);
  for (std::size_t i = 0; i < head; ++i) {
    const std::size_t place = (run_bytes_ + i) % sample_bytes_;
    if (place == first_.size()) first_.push_back(bytes[i]);
    if (first_[place] != bytes[i]) return false;
  }
  return std::memcmp(bytes.data(), bytes.data() + head, bytes.size() - head) == 0;
}

std::uint64_t RunTally::settle() {
  const std::uint64_t samples = run_bytes_ / sample_bytes_;
  return samples - std::exchange(settled_, samples);
}

}  // namespace chirpd::daemon
