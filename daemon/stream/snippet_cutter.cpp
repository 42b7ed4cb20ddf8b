#include "daemon/stream/snippet_cutter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "dsp/detectors/kind.hpp"
#include "io/events/detection_note.hpp"

namespace chirpd::daemon {
namespace {

constexpr std::string_view kBeyondHistory =
    "its first samples have left the ring; raise buffer, or lower report-interval";

}  // namespace

SnippetCutter::SnippetCutter(io::SnippetStore& store, std::string run, SampleHistory history,
                             const Pipeline& pipeline, io::Warn warn)
    : store_(store),
      run_(std::move(run)),
      history_(std::move(history)),
      pipeline_(pipeline),
      warn_(std::move(warn)) {}

SnippetCutter::~SnippetCutter() {
  for (const Cut& cut : open_) store_.cancel(cut.booked_bytes);
}

std::string SnippetCutter::cut(const io::DetectionEvent& event, std::uint64_t seq) {
  const dsp::Detection& found = event.detection;
  const dsp::Plan& plan = *pipeline_.plan();
  std::optional<io::NarrowBand> narrow;
  if (io::edges_of(found.estimate)) {
    const auto hz = [&](const char* key) {
      return dsp::field_value(found.estimate, key).value_or(0);
    };
    const double reach_hz = std::max(hz("high_hz") - hz("freq_hz"), hz("freq_hz") - hz("low_hz"));
    narrow = io::narrow_band_for(hz("offset_hz"), reach_hz, layout_.sample_rate_hz);
  }
  std::int64_t first = found.sample - plan.frame_samples;
  // A radar's snippet must start with a whole frame, to be searched again.
  if (first < run_sample_) first = plan.cadence ? found.sample : run_sample_;
  const std::int64_t end = found.sample + found.samples + plan.frame_samples;

  if (!narrow && !open_.empty() && open_.back().snippet.origin.sample == first &&
      open_.back().end == end) {
    open_.back().snippet.annotations.push_back(annotate(event, first, true));
    return open_.back().snippet.name;
  }
  const std::size_t bytes = position_of(end) - position_of(first);
  const std::optional<std::string_view> refusal =
      position_of(first) < history_.oldest() ? kBeyondHistory : store_.book(bytes);
  if (refusal) {
    lose(*refusal);
    return {};
  }
  Cut cut{.snippet = {}, .end = end, .booked_bytes = bytes};
  cut.snippet = {.name = io::snippet_name(pipeline_.settings().name,
                                          event.time.value_or(io::wall_clock_now()), run_, seq),
                 .input = narrow ? searched() : layout_,
                 .origin = {first, pipeline_.time_of(first)},
                 .annotations = {annotate(event, first, !narrow)},
                 .samples = {},
                 .tally = tally_,
                 .narrow = narrow};
  // Copied now, since a name must not be given out for samples that may yet leave the ring.
  cut.snippet.samples.reserve(bytes);
  if (!extend(cut)) {
    store_.cancel(bytes);
    lose(kBeyondHistory);
    return {};
  }
  return open_.emplace_back(std::move(cut)).snippet.name;
}

bool SnippetCutter::extend(Cut& cut) const {
  std::vector<std::byte>& samples = cut.snippet.samples;
  const std::uint64_t first = position_of(cut.snippet.origin.sample);
  const std::size_t held = samples.size();
  samples.resize(std::min(position_of(cut.end), history_.position()) - first);
  if (samples.size() == held || history_.recall(first + held, std::span(samples).subspan(held)))
    return true;
  samples.resize(held);
  return false;
}

dsp::Input SnippetCutter::searched() const {
  dsp::Input input = layout_;
  input.swap_iq = pipeline_.settings().get<dsp::Input>().swap_iq;
  return input;
}

io::SigmfAnnotation SnippetCutter::annotate(const io::DetectionEvent& event, std::int64_t first,
                                            bool as_they_came) const {
  io::SigmfAnnotation note =
      io::note_of(pipeline_.settings().name, event, pipeline_.plan()->resolution_hz);
  dsp::Input input = searched();
  if (!as_they_came) {  // Mixed down, they are complex and upright.
    input.format.complex = true;
    input.swap_iq = input.lower_sideband = false;
  }
  if (input.holds_spectra()) note.band.reset();  // A viewer would take the values for voltages.
  if (note.band)
    note.band = io::place_band(*note.band, input, layout_.center_freq_hz, layout_.sample_rate_hz);
  note.sample = std::max<std::int64_t>(note.sample - first, 0);
  return note;
}

void SnippetCutter::save(bool all) {
  std::erase_if(open_, [&](Cut& cut) {
    std::vector<std::byte>& samples = cut.snippet.samples;
    if (extend(cut) && !all && samples.size() < cut.booked_bytes) return false;
    samples.resize(samples.size() - samples.size() % layout_.sample_bytes());
    std::ranges::stable_sort(cut.snippet.annotations, {}, &io::SigmfAnnotation::sample);
    store_.save(std::move(cut.snippet), cut.booked_bytes);
    return true;
  });
}

void SnippetCutter::mark(const io::Mark& mark) {
  if (std::holds_alternative<io::Start>(mark) || std::holds_alternative<io::Gap>(mark)) {
    begin_run(history_.position());
  } else if (std::holds_alternative<io::End>(mark) || std::holds_alternative<io::Stalled>(mark) ||
             std::holds_alternative<io::Left>(mark)) {
    save(true);
  }
}

void SnippetCutter::begin_run(std::uint64_t position) {
  save(true);
  layout_ = pipeline_.layout();
  run_sample_ = pipeline_.next_sample();
  run_position_ = position;
}

void SnippetCutter::read_counters(io::Counters& counters) const {
  counters.snippets_saved = tally_->saved;
  counters.snippets_lost = tally_->lost;
}

std::uint64_t SnippetCutter::position_of(std::int64_t sample) const {
  return run_position_ + static_cast<std::uint64_t>(sample - run_sample_) * layout_.sample_bytes();
}

void SnippetCutter::lose(std::string_view why) {
  ++tally_->lost;
  warn_(fmt::format("a snippet was lost: {}", why));
}

}  // namespace chirpd::daemon
