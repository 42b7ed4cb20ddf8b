#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "config/settings.hpp"
#include "daemon/stream/pipeline.hpp"
#include "daemon/stream/snippet_cutter.hpp"
#include "io/events/event.hpp"
#include "io/stream/header.hpp"
#include "io/stream/sequencer.hpp"
#include "io/stream/source_watch.hpp"
#include "io/system/warn.hpp"

namespace chirpd::daemon {

/// Runs a recording through a stream's pipeline, on the caller's thread. Times come from the
/// headers alone, with the source `file`, so the same recording gives the same events.
class Scan : private io::SampleSink {
 public:
  /// `facts` say what the samples are, until a header says otherwise. Throws dsp::SettingError,
  /// also if they lack the format or the rate, or dsp::GpuError.
  Scan(const config::StreamSettings& settings, const dsp::SampleFacts& facts,
       DetectorFactory make_detector, io::EventSink& events, const io::Warn& warn);

  /// Before the first push. Keeps the reference.
  void cut_snippets(io::SnippetStore& store, const std::string& run);

  /// Takes what a sender would put in one message. The bytes may end inside a sample, if the next
  /// header has no `sample`. Throws dsp::SettingError if a header's layout cannot be searched,
  /// io::BadMessage if the index passes its limit, or dsp::GpuError.
  void push(const io::Header& header, std::span<const std::byte> bytes);

  /// Publishes what the samples so far can give, for input that comes slowly.
  void drain() { pipeline_.drain(); }

  /// Searches what is left and publishes `end`. Warns if the recording was shorter than a frame.
  void finish();

  /// The current detector's. Pushes of `batch_bytes` run fastest.
  [[nodiscard]] const dsp::Plan& plan() const { return plan_; }

  /// As Pipeline::read_counters() fills them in.
  [[nodiscard]] io::Counters counters() const;

 private:
  void mark(const io::Mark& mark) override;
  void samples(std::span<const std::byte> bytes) override;

  io::Warn warn_;
  Pipeline pipeline_;
  io::SourceWatch watch_;
  io::Sequencer sequencer_;
  dsp::Plan plan_;
  CopiedHistory history_;
  std::optional<SnippetCutter> cutter_;
  bool started_ = false;
};

}  // namespace chirpd::daemon
