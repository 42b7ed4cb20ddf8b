#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tools/bench/options.hpp"
#include "tools/bench/timing.hpp"

// The workloads of `chirpctl bench` that are not one detector's own.
namespace chirpd::bench {

struct Trial {
  const Options& options;
  const dsp::Backend& backend;
  /// Takes each figure as it is measured, ours first. The benchmark's contenders are not used.
  std::function<void(const Benchmark&, const std::vector<Result>&)> show;

  void time(const Benchmark& benchmark) const {
    show(benchmark, time_in_turns(benchmark, options.passes));
  }

  [[nodiscard]] bool on_gpu() const { return backend.kind == dsp::BackendKind::cuda; }

  /// The settings that give another program this back end.
  [[nodiscard]] std::vector<std::string> backend_flags() const {
    return {std::string("--backend=") + dsp::to_string(backend.kind),
            on_gpu() ? "--device=" + std::to_string(backend.device)
                     : "--threads=" + std::to_string(backend.threads)};
  }
};

enum class Watched : std::uint8_t { one_rate, rates, envelope, wide_envelope, dms, fmcw };

/// A detector that makes pictures of 1024 points and 50 ms, beside the same one that makes none.
/// Both read the host's memory, and must give the same detections.
[[nodiscard]] Benchmark viewer_benchmark(Watched watched, const dsp::Backend& backend);

/// Searches of crowded bands, each with the same search of that band's noise as its baseline.
void measure_busy(const Trial& trial);

/// Detections to JSON as the daemon writes them, on one thread, beside a tree of values and its
/// dump.
void measure_encode(const Trial& trial);

// The rest are in system/, and measure whole programs and growth.

/// From senders through a real daemon to a subscriber, beside a bare libzmq loop.
void measure_ingest(const Trial& trial);

/// Packets over loopback into the ring of a UDP source, beside a bare recvmmsg loop.
void measure_udp(const Trial& trial);

/// From the last sample that a detection needs to its event, at a tenth of full load.
void measure_latency(const Trial& trial);

/// The most detections a second through a daemon, and their delay at 10,000 a second.
void measure_events(const Trial& trial);

/// Detections through a daemon into real NATS servers, beside libnats sending the same JSON.
void measure_nats(const Trial& trial);

/// `chirpctl scan` of a cached file, beside the detector alone.
void measure_scan(const Trial& trial);

/// Speed and memory at ten times the samples, and speed at ten times the bank.
void measure_scaling(const Trial& trial);

}  // namespace chirpd::bench
