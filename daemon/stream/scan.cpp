#include "daemon/stream/scan.hpp"

#include <fmt/format.h>

#include <functional>
#include <utility>

namespace chirpd::daemon {
Scan::Scan(const config::StreamSettings& settings, const dsp::SampleFacts& facts,
           DetectorFactory make_detector, io::EventSink& events, const io::Warn& warn)
    : warn_(warn),
      pipeline_(prepare_search(settings, facts, std::move(make_detector)), events, warn),
      watch_(*this, warn, io::SourceWatch::Link::file),
      sequencer_(dsp::facts_of(facts.input()).over(settings.samples()), io::ClockMode::file, watch_,
                 warn) {
  if (const dsp::Plan* plan = pipeline_.plan()) plan_ = *plan;
}

void Scan::cut_snippets(io::SnippetStore& store, const std::string& run) {
  SnippetCutter& cutter = cutter_.emplace(store, run, SampleHistory(&history_), pipeline_, warn_);
  pipeline_.set_taps({.snippet = std::bind_front(&SnippetCutter::cut, &cutter)});
}

void Scan::samples(std::span<const std::byte> bytes) {
  if (cutter_)
    history_.add(bytes, history_bytes_for(pipeline_.settings(), pipeline_.layout(), plan_));
  pipeline_.samples(bytes);
  if (const auto& refusal = pipeline_.refusal()) throw dsp::SettingError(*refusal);
  if (cutter_) cutter_->save(false);
}

void Scan::push(const io::Header& header, std::span<const std::byte> bytes) {
  sequencer_.take(header, bytes);
}

void Scan::finish() {
  if (!started_) {
    warn_(fmt::format("nothing was searched: 0 samples are fewer than one frame of {}",
                      plan_.pulses ? plan_.frame_samples : plan_.least_samples));
  }
  sequencer_.take({.end = true}, {});
}

io::Counters Scan::counters() const {
  io::Counters counters;
  pipeline_.read_counters(counters);
  if (cutter_) cutter_->read_counters(counters);
  return counters;
}

void Scan::mark(const io::Mark& mark) {
  // Where a `clock` event falls among the detections must not depend on what is still in flight.
  if (const auto* anchor = std::get_if<io::Anchor>(&mark); anchor != nullptr && anchor->step_s) {
    pipeline_.drain();
  }
  started_ |= std::holds_alternative<io::Start>(mark);
  pipeline_.mark(mark);
  if (cutter_) cutter_->mark(mark);
  if (const auto& refusal = pipeline_.refusal()) throw dsp::SettingError(*refusal);
  if (const dsp::Plan* plan = pipeline_.plan()) plan_ = *plan;
}

}  // namespace chirpd::daemon
