#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/bench/options.hpp"
#include "tools/bench/timing.hpp"

// Workloads that measure more than one detector's call: whole programs, growth, and the machine.
namespace chirpd::chirpctl {

struct Trial {
  const bench::Options& options;
  const dsp::Backend& backend;
  /// Takes each figure as it is measured, ours first. The benchmark's contenders are not used.
  std::function<void(const bench::Benchmark&, const std::vector<bench::Result>&)> show;

  [[nodiscard]] bool on_gpu() const { return backend.kind == dsp::BackendKind::cuda; }

  /// The settings that give another program this back end.
  [[nodiscard]] std::vector<std::string> backend_flags() const {
    return {std::string("--backend=") + dsp::to_string(backend.kind),
            on_gpu() ? "--device=" + std::to_string(backend.device)
                     : "--threads=" + std::to_string(backend.threads)};
  }
};

/// From senders through a real daemon to a subscriber, beside a bare libzmq loop.
void measure_ingest(const Trial& trial);

/// From the last sample that a detection needs to its event, at a tenth of full load.
void measure_latency(const Trial& trial);

/// The most detections a second through a daemon, and their delay at 10,000 a second.
void measure_events(const Trial& trial);

/// `chirpctl scan` of a cached file, beside the detector alone.
void measure_scan(const Trial& trial);

/// Speed and memory at ten times the samples, and speed at ten times the bank.
void measure_scaling(const Trial& trial);

}  // namespace chirpd::chirpctl
