#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "config/settings.hpp"
#include "daemon/settings.hpp"
#include "daemon/stream/pipeline.hpp"
#include "dsp/detector.hpp"

namespace chirpd::daemon {

/// A FakeDetector finds each sample that starts with this byte.
inline constexpr std::byte kSignal{1};

/// At this byte a FakeDetector reports what it has found, then throws dsp::GpuError.
inline constexpr std::byte kFault{2};

/// FakeDetectors are refused for a higher rate.
inline constexpr double kFastestFakeRateHz = 1e6;

/// Holds its findings until drain() or finish(), and enforces dsp::Detector's rules of use.
class FakeDetector final : public dsp::Detector {
 public:
  using OnPush = std::function<void(const dsp::Search&, std::size_t bytes)>;

  FakeDetector(dsp::Search search, std::uint64_t first_track, OnPush on_push)
      : search_(std::move(search)), track_(first_track), on_push_(std::move(on_push)) {
    plan_.frame_samples = 16;
    plan_.batch_bytes = 1024;
    if (std::holds_alternative<dsp::PulseSearch>(search_.detector)) {
      plan_.pulses.emplace();
    } else {
      plan_.least_samples = 16;
    }
    if (const auto* radar = std::get_if<dsp::RangeDopplerSearch>(&search_.detector))
      plan_.cadence = radar->cadence();
  }

  void push(std::span<const std::byte> bytes, dsp::Findings& out) override {
    if (on_push_) on_push_(search_, bytes.size());
    in_run_ = true;
    for (const std::byte byte : bytes) {
      if (byte == kFault) {
        drain(out);
        throw dsp::GpuError("cudaStreamSynchronize failed");
      }
      if (partial_ == 0 && byte == kSignal) {
        const dsp::ChirpEstimate estimate{0, search_.input.center_freq_hz, 0};
        held_.emplace_back(dsp::Detection{track_++, true, next_, 1, 0, 0, 0, estimate});
      }
      if (++partial_ == search_.input.sample_bytes()) {
        partial_ = 0;
        ++next_;
      }
    }
  }

  void drain(dsp::Findings& out) override {
    out.insert(out.end(), held_.begin(), held_.end());
    held_.clear();
  }

  void finish(dsp::Findings& out) override {
    drain(out);
    partial_ = 0;
    in_run_ = false;
  }

  void seek(std::int64_t sample) override {
    if (in_run_) throw std::logic_error("seek() without finish()");
    next_ = sample;
  }

  void retune(double center_freq_hz) override {
    if (in_run_) throw std::logic_error("retune() without finish()");
    search_.input.center_freq_hz = center_freq_hz;
  }

  /// A radar shows where it was aligned, as a broken frame of the last sample pushed, if any.
  void align_frames(dsp::Findings& out) override {
    if (!std::holds_alternative<dsp::RangeDopplerSearch>(search_.detector)) return;
    out.emplace_back(
        dsp::Overflow{dsp::Overflow::Cause::broken_frame, next_, 0, in_run_ ? 1U : 0U});
  }

  [[nodiscard]] std::uint64_t nonfinite_samples() const override { return 1; }
  [[nodiscard]] std::uint64_t blanked_samples() const override { return 3; }
  [[nodiscard]] std::uint64_t next_track() const override { return track_; }
  [[nodiscard]] std::optional<dsp::Spectrum> spectrum(std::size_t /*points*/) override {
    return std::nullopt;
  }
  [[nodiscard]] const dsp::Plan& plan() const override { return plan_; }

 private:
  dsp::Search search_;
  std::uint64_t track_;
  OnPush on_push_;
  dsp::Plan plan_;
  dsp::Findings held_;
  std::int64_t next_ = 0;
  std::size_t partial_ = 0;
  bool in_run_ = false;
};

inline DetectorFactory fake_detectors(const FakeDetector::OnPush& on_push = {}) {
  return [on_push](const dsp::Search& search, std::uint64_t first_track) {
    if (search.input.sample_rate_hz > kFastestFakeRateHz) {
      throw dsp::SettingError("chirp-rates", "has too many trials");
    }
    return std::make_unique<FakeDetector>(search, first_track, on_push);
  };
}

inline PreparedSearch prepared(const config::StreamSettings& settings, DetectorFactory factory) {
  return prepare_search(settings, settings.samples(), std::move(factory));
}

/// Quiet ci16 samples, with a signal in each of those listed.
inline std::vector<std::byte> signals_at(std::size_t samples, const std::vector<std::size_t>& at) {
  std::vector<std::byte> bytes(4 * samples);
  for (std::size_t i = 0; i < samples; ++i) bytes[4 * i + 2] = static_cast<std::byte>(3 + i % 7);
  for (const std::size_t sample : at) bytes.at(4 * sample) = kSignal;
  return bytes;
}

/// For ci16 at a sample a millisecond.
inline config::Settings settings_from(std::vector<std::string> flags) {
  flags.insert(flags.end(), {"--format=ci16", "--sample-rate=1k", "--backend=cpu"});
  const config::Command command{"test", "", "", {}, config::all_topics()};
  return daemon::load_settings(
      config::parse_command_line(daemon::settings_table(), command, flags));
}

}  // namespace chirpd::daemon
