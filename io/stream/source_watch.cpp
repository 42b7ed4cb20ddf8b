#include "io/stream/source_watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

namespace chirpd::io {
namespace {

constexpr std::size_t kProbeBytes = std::size_t{16} << 10;
constexpr std::chrono::milliseconds kProbeInterval(250);

/// In a file, at least this far apart, and further as it goes on, so that their cost fades.
constexpr std::uint64_t kLeastProbeStride = std::uint64_t{256} << 10;
constexpr std::uint64_t kProbesPerDoubling = 64;

/// A probe starts where a sample of any format would, or a DCA1000's lanes.
constexpr std::uint64_t kProbeAlignment = 16;
constexpr std::uint64_t kNever = std::numeric_limits<std::uint64_t>::max();

std::uint64_t aligned(std::uint64_t bytes) { return bytes + -bytes % kProbeAlignment; }

}  // namespace

SourceWatch::SourceWatch(SampleSink& out, Warn warn, Link link)
    : out_(out), warn_(std::move(warn)), link_(link) {
  probe_.reserve(kProbeBytes);
}

void SourceWatch::mark(const Mark& mark) {
  const auto* gap = std::get_if<Gap>(&mark);
  if (gap != nullptr && gap->samples) {
    missing_ += static_cast<double>(*gap->samples);
  } else if (!std::holds_alternative<Anchor>(mark) && !std::holds_alternative<FrameStart>(mark)) {
    rate_ = {};
    loss_ = {};
  }
  if (const auto* start = std::get_if<Start>(&mark)) {
    if (link_ == Link::file) check_probe();
    if (probe_from_ != kNever) probe_from_ = 0;
    probe_.clear();
    start_ = *start;
    bytes_ = 0;
    missing_ = 0;
  } else if (std::holds_alternative<End>(mark)) {
    check_probe();
  }
  out_.mark(mark);
}

void SourceWatch::samples(std::span<const std::byte> bytes) {
  const std::uint64_t end = bytes_ + bytes.size();
  while (probe_from_ < end && probe_from_ + probe_.size() < end) {
    const std::span<const std::byte> rest = bytes.subspan(probe_from_ + probe_.size() - bytes_);
    probe_.insert(probe_.end(), rest.data(),
                  rest.data() + std::min(rest.size(), kProbeBytes - probe_.size()));
    if (probe_.size() == kProbeBytes) check_probe();
  }
  bytes_ = end;
  out_.samples(bytes);
}

void SourceWatch::arrived(Clock::time_point now, bool held_back) {
  if (bytes_ == 0) return;
  check_pace(now, held_back);
  if (probe_from_ != kNever) {
    probed_ = now;
  } else if (now - probed_ >= kProbeInterval) {
    probe_from_ = aligned(bytes_);
    probed_ = now;
  }
}

void SourceWatch::check_pace(Clock::time_point now, bool held_back) {
  const std::optional<dsp::Cadence>& cadence = start_.cadence;
  const double expected_hz = cadence ? cadence->samples_per_s() : start_.layout.sample_rate_hz;
  const double samples =
      static_cast<double>(bytes_) / static_cast<double>(start_.layout.sample_bytes()) + missing_;
  const double now_s = std::chrono::duration<double>(now.time_since_epoch()).count();
  if (const double lost_s = link_ == Link::lossy ? loss_.add(now_s, samples / expected_hz) : 0;
      lost_s > 0) {
    overdue_ += static_cast<std::uint64_t>(lost_s * expected_hz);
    warn_(fmt::format(
        "about {:.0f} samples, or {:.3g} s, are overdue by the clock; the sender has dropped them, "
        "or sample-rate is too high",
        lost_s * expected_hz, lost_s));
  }
  if (held_back) {
    rate_ = {};
    return;
  }
  const std::optional<double> ratio = rate_.add(now_s, samples / expected_hz);
  if (!ratio || !rate_reminder_.due(now)) return;
  warn_(fmt::format(
      "the measured sample rate is {:.0f} a second, {:.1f}% of the expected {:.0f}; check {}, "
      "format and channels, {}",
      *ratio * expected_hz, *ratio * 100, expected_hz,
      cadence ? "frame-period, pulses, pulse-samples" : "sample-rate",
      *ratio < 1 ? "and whether the sender drops samples" : "unless this is a fast replay"));
}

void SourceWatch::check_probe() {
  if (probe_.empty()) return;
  const dsp::SampleFormat format = start_.layout.format;
  if (start_.layout.holds_spectra()) probe_.clear();  // The signs are those of voltages.
  const std::optional<Diagnosis> found = diagnose(probe_, format, start_.cadence.has_value());
  if (found && sample_reminders_[found->fault].due()) warn_(found->advice);
  clipped_ = clipped_share(probe_, format);
  probe_.clear();
  probe_from_ =
      link_ == Link::file
          ? aligned(probe_from_ + std::max(kLeastProbeStride, probe_from_ / kProbesPerDoubling))
          : kNever;
}

}  // namespace chirpd::io
