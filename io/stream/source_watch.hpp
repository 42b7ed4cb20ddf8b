#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "io/stream/marks.hpp"
#include "io/stream/pace.hpp"
#include "io/stream/sample_checks.hpp"
#include "io/system/reminder.hpp"
#include "io/system/warn.hpp"

namespace chirpd::io {

/// Passes a stream on unchanged, and names a wrong rate, a wrong format, clipping or lost samples
/// in the log. It looks at 16 KiB of samples now and then.
class SourceWatch final : public SampleSink {
 public:
  using Clock = std::chrono::steady_clock;

  enum class Link : std::uint8_t {
    reliable,  ///< Live, and looked at four times a second.
    lossy,     ///< Likewise, from a sender that drops samples without a word.
    file,      ///< Looked at in places that its length alone decides.
  };

  SourceWatch(SampleSink& out, Warn warn, Link link = Link::reliable);

  void mark(const Mark& mark) override;
  void samples(std::span<const std::byte> bytes) override;

  /// Call it after each message. The pace of a sender that is held back is not its own.
  void arrived(Clock::time_point now, bool held_back);

  /// The share of values at full scale, among those last looked at. For any thread.
  [[nodiscard]] std::optional<double> clipped() const {
    const double share = clipped_;
    return share < 0 ? std::nullopt : std::optional(share);
  }

  /// Samples that the clock shows a lossy link to have lost. For any thread.
  [[nodiscard]] std::uint64_t overdue() const { return overdue_; }

 private:
  void check_pace(Clock::time_point now, bool held_back);
  void check_probe();

  SampleSink& out_;
  Warn warn_;
  Link link_;
  Start start_;
  std::uint64_t bytes_ = 0;  ///< Since `start_`.
  double missing_ = 0;       ///< Samples, since `start_`.
  RateMeter rate_;
  LossMeter loss_;
  std::atomic<std::uint64_t> overdue_ = 0;
  std::vector<std::byte> probe_;
  std::uint64_t probe_from_ = 0;  ///< Counted like `bytes_`.
  Clock::time_point probed_;
  std::atomic<double> clipped_ = -1;
  Reminder rate_reminder_;
  std::map<Diagnosis::Fault, Reminder> sample_reminders_;
};

}  // namespace chirpd::io
