#include "daemon/stream/sample_history.hpp"

#include <algorithm>

namespace chirpd::daemon {

std::size_t history_bytes_for(const config::StreamSettings& settings, const dsp::Input& input,
                              const dsp::Plan& plan) {
  constexpr std::size_t kUnitBytes = std::size_t{1} << 20;
  constexpr double kMaxHistoryBytes = 1024.0 * kUnitBytes;
  const auto& reporting = settings.get<dsp::Reporting>();
  const double span_s = plan.cadence
                            ? 0
                            : reporting.interval_s + std::max(reporting.min_duration_s.value_or(0),
                                                              reporting.max_duration_s.value_or(0));
  const double samples = (span_s + plan.warm_up_s + plan.latency_s) * input.sample_rate_hz +
                         3.0 * static_cast<double>(plan.frame_samples);
  const double bytes = samples * static_cast<double>(input.sample_bytes()) +
                       (plan.held_batches + 1.0) * static_cast<double>(plan.batch_bytes);
  return (static_cast<std::size_t>(std::min(bytes, kMaxHistoryBytes)) + kUnitBytes - 1) /
         kUnitBytes * kUnitBytes;
}

void CopiedHistory::add(std::span<const std::byte> bytes, std::size_t least_bytes) {
  if (2 * bytes_.size() > 3 * least_bytes) {
    const std::size_t dropped = bytes_.size() - least_bytes;
    bytes_.erase(bytes_.begin(), bytes_.begin() + static_cast<std::ptrdiff_t>(dropped));
    oldest_ += dropped;
  }
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
}

bool CopiedHistory::recall(std::uint64_t position, std::span<std::byte> out) const {
  if (position < oldest_ || position - oldest_ + out.size() > bytes_.size()) return false;
  std::ranges::copy(std::span(bytes_).subspan(position - oldest_, out.size()), out.begin());
  return true;
}

}  // namespace chirpd::daemon
