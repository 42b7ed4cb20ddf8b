#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/stream/pipeline.hpp"
#include "daemon/stream/sample_history.hpp"
#include "io/snippets/snippet_store.hpp"
#include "io/system/warn.hpp"

namespace chirpd::daemon {

/// Copies the samples around a stream's detections out of its history. A snippet runs a
/// frame past each end of the span, as far as the samples are unbroken. A burst's is
/// narrowed to its band. It is for the stream's
/// thread.
class SnippetCutter {
 public:
  /// Keeps the references.
  SnippetCutter(io::SnippetStore& store, std::string run, SampleHistory history,
                const Pipeline& pipeline, io::Warn warn);
  SnippetCutter(const SnippetCutter&) = delete;
  SnippetCutter& operator=(const SnippetCutter&) = delete;
  ~SnippetCutter();

  /// The snippet's name, or nothing if it is lost. Detections with one span share one.
  [[nodiscard]] std::string cut(const io::DetectionEvent& event, std::uint64_t seq);

  /// Saves those whose samples have all been read, or with `all` every one, as far as it goes.
  void save(bool all);

  /// Call it once the pipeline has had the mark.
  void mark(const io::Mark& mark);
  /// After a break, the pipeline's next sample lies at this position of the history.
  void begin_run(std::uint64_t position);

  /// For any thread.
  void read_counters(io::Counters& counters) const;

 private:
  struct Cut {
    io::Snippet snippet;
    std::int64_t end = 0;
    std::size_t booked_bytes = 0;
  };

  /// Adds the samples that have been read since. False if they have left the ring.
  [[nodiscard]] bool extend(Cut& cut) const;
  [[nodiscard]] std::uint64_t position_of(std::int64_t sample) const;
  [[nodiscard]] io::SigmfAnnotation annotate(const io::DetectionEvent& event, std::int64_t first,
                                             bool as_they_came) const;
  /// With `swap_iq` as the settings have it.
  [[nodiscard]] dsp::Input searched() const;
  void lose(std::string_view why);

  io::SnippetStore& store_;
  std::string run_;
  SampleHistory history_;
  const Pipeline& pipeline_;
  io::Warn warn_;
  std::shared_ptr<io::SnippetTally> tally_ = std::make_shared<io::SnippetTally>();

  dsp::Input layout_;
  std::int64_t run_sample_ = 0;
  std::uint64_t run_position_ = 0;
  std::vector<Cut> open_;
};

}  // namespace chirpd::daemon
