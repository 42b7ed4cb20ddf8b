#include "daemon/stream/pipeline.hpp"
#include "dsp/core/settings/codecs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <new>
#include <utility>

namespace chirpd::daemon {
namespace {

/// A line of the live page's waterfall.
constexpr double kViewerRowS = 0.05;

bool same_but_for_tuning(dsp::Input a, const dsp::Input& b) {
  a.center_freq_hz = b.center_freq_hz;
  return a == b;
}

}  // namespace

dsp::SettingList spectrum_settings() {
  using namespace dsp::codecs;
  return under(
      dsp::Topic::reports, dsp::Scope::stream,
      {
          {"spectrum-interval", "TIME",
           "Publish a spectrum event with the peaks of each span of this length. It is never "
           "less than a frame.",
           stored_in(&SpectrumSettings::interval_s,
                     maybe(number({dsp::Unit::seconds, 1e-3, 86400}), "none"))},
          {"spectrum-points", "N",
           "The most points in a spectrum event, and across the live page's pictures.",
           stored_in(&SpectrumSettings::points,
                     number<std::size_t>({dsp::Unit::count, 16, dsp::kMaxPicturePoints}))},
      });
}

PreparedSearch prepare_search(config::StreamSettings settings, const dsp::SampleFacts& expected,
                              DetectorFactory make_detector) {
  PreparedSearch prepared{std::move(settings), std::move(make_detector)};
  if (expected.format && expected.sample_rate_hz) {
    const dsp::Search search = prepared.settings.search(expected);
    prepared.detector = prepared.make_detector(search, 1);
    prepared.input = search.input;
  }
  return prepared;
}

Pipeline::Pipeline(PreparedSearch search, io::EventSink& events, io::Warn warn)
    : events_(events), warn_(std::move(warn)) {
  adopt(std::move(search));
}

void Pipeline::watch(bool watched) {
  if (std::exchange(watched_, watched) != watched && placed_ && !owed_start_) ask_for_pictures();
}

void Pipeline::continue_from(const Numbering& numbering) {
  segment_ = numbering.segment;
  seq_ = numbering.seq;
  next_track_ = numbering.next_track;
  track_offset_ = next_track_ - 1;
}

Numbering Pipeline::numbering() const {
  return {segment_, seq_, detector_ ? detector_->next_track() + track_offset_ : next_track_};
}

void Pipeline::join(const io::Start& start, std::int64_t frame_start) {
  place(start);
  on(io::FrameStart{frame_start});
  owed_start_ = start.cause;
}

void Pipeline::change(PreparedSearch search, bool new_layout) {
  close_run();
  announce_passed_over();
  adopt(std::move(search));
  if (!placed_ || owed_start_) return;
  owed_start_ = io::Start::Cause::settings;
  if (!silent_ && !new_layout) open_owed_segment();
}

template <class Call>
void Pipeline::search(Call call) {
  try {
    call(*detector_);
  } catch (const dsp::GpuError&) {
    publish_findings();
    throw;
  }
  nonfinite_ = earlier_nonfinite_ + detector_->nonfinite_samples();
  blanked_ = earlier_blanked_ + detector_->blanked_samples();
  publish_pictures();
  publish_findings();
}

void Pipeline::mark(const io::Mark& mark) {
  std::visit([this](const auto& kind) { on(kind); }, mark);
}

void Pipeline::samples(std::span<const std::byte> bytes) {
  open_owed_segment();
  if (detector_) check_lanes(bytes);
  if (!detector_) {
    pass_over(bytes.size(), io::Gap::Cause::refused);
    return;
  }
  if (passed_over_) {
    // A gap holds whole samples, so it takes the rest of one that it has begun.
    if (partial_bytes_ > 0) {
      const std::size_t rest = std::min(bytes.size(), layout_.sample_bytes() - partial_bytes_);
      pass_over(rest, passed_over_->cause);
      bytes = bytes.subspan(rest);
    }
    if (bytes.empty()) return;
    announce_passed_over();
  }
  if (!run_start_) {
    detector_->seek(next_);
    run_start_ = next_sample();
    const dsp::Plan& plan = detector_->plan();
    const std::int64_t frame = plan.cadence ? plan.frame_samples : 1;
    tally_.begin(plan, layout_.sample_bytes(), (frame - (next_ - frame_start_) % frame) % frame);
  }
  if (const auto before = bytes_before_alignment(); before && *before < bytes.size()) {
    if (*before > 0) push(bytes.first(*before));
    bytes = bytes.subspan(*before);
    search([this](dsp::Detector& detector) { detector.align_frames(findings_); });
    aligned_ = true;
    tally_.begin(detector_->plan(), layout_.sample_bytes(), 0);
  }
  push(bytes);
}

// Where the frame's own start was lost, the next frame on its grid takes its place.
std::optional<std::size_t> Pipeline::bytes_before_alignment() const {
  const std::optional<dsp::Cadence>& frames = detector_->plan().cadence;
  if (aligned_ || !frames) return std::nullopt;
  const std::int64_t taken = (next_ - frame_start_) % frames->frame_samples();
  if (taken == 0) return 0;
  return static_cast<std::size_t>(frames->frame_samples() - taken) * layout_.sample_bytes() -
         partial_bytes_;
}

void Pipeline::push(std::span<const std::byte> bytes) {
  search([&](dsp::Detector& detector) { detector.push(bytes, findings_); });
  const std::int64_t from = next_;
  handed_ += advance(bytes.size());
  signal_s_ += duration_s(next_ - from);
  count(tally_.take(bytes));
}

void Pipeline::count(const RunTally::Counts& counts) {
  processed_ += counts.searched;
  too_short_ += counts.too_short;
  constant_ += counts.constant;
  if (counts.constant > 0 && constant_reminder_.due()) {
    warn_(fmt::format(
        "not searched: {} samples before sample {} are constant; is the receiver muted or dead?",
        counts.constant, next_sample()));
  }
}

void Pipeline::shed(std::size_t bytes) {
  open_owed_segment();
  pass_over(bytes, detector_ ? io::Gap::Cause::overload : io::Gap::Cause::refused);
}

void Pipeline::drain() {
  if (run_start_) search([this](dsp::Detector& detector) { detector.drain(findings_); });
  // A refused segment is one gap however often it runs dry; its `error` is already out.
  if (detector_) announce_passed_over();
}

const dsp::Plan* Pipeline::plan() const { return detector_ ? &detector_->plan() : nullptr; }

std::optional<double> Pipeline::noise_dbfs() {
  return detector_ ? detector_->noise_dbfs() : std::nullopt;
}

void Pipeline::read_counters(io::Counters& counters) const {
  counters.samples_processed = processed_;
  counters.samples_dropped = dropped_ + broken_;
  counters.samples_constant = constant_;
  counters.samples_unsearched = counters.samples_constant + too_short_;
  counters.samples_nonfinite = nonfinite_;
  counters.samples_blanked = blanked_;
  counters.detections = detections_;
  counters.detections_suppressed = suppressed_;
}

void Pipeline::on(const io::Start& start) {
  close_run();
  announce_passed_over();
  place(start);
  if (io::is_origin(start)) on(io::FrameStart{next_});
  io::Start announced = start;
  if (owed_start_ == io::Start::Cause::first) announced.cause = *owed_start_;
  open_segment(announced);
}

void Pipeline::place(const io::Start& start) {
  layout_ = start.layout;
  cadence_ = start.cadence;
  next_ = start.anchor.sample;
  partial_bytes_ = 0;
  timeline_.start(start.anchor, layout_.sample_rate_hz, cadence_);
  placed_ = true;
}

void Pipeline::open_segment(const io::Start& start) {
  owed_start_.reset();
  ++segment_;
  publish(io::StartEvent{start, dsp::describe(settings_.search(facts_of(layout_)))});
  if (start.anchor.step_s) publish(io::ClockEvent{next_, *start.anchor.step_s});
  prepare_detector();
  ask_for_pictures();
}

void Pipeline::open_owed_segment() {
  if (owed_start_) open_segment({*owed_start_, layout_, timeline_.at(next_), cadence_});
}

void Pipeline::on(const io::Gap& gap) {
  open_owed_segment();
  close_run(gap.samples.has_value());
  announce_passed_over();
  const std::int64_t samples = gap.samples.value_or(0);
  if (gap.cause == io::Gap::Cause::overload)
    dropped_by_source_ += static_cast<std::uint64_t>(samples);
  next_ = gap.sample + samples;
  publish(gap);
}

void Pipeline::on(const io::Anchor& anchor) {
  timeline_.add(anchor);
  if (anchor.step_s) publish(io::ClockEvent{anchor.sample, *anchor.step_s});
}

void Pipeline::on(io::End /*end*/) {
  close_run();
  announce_passed_over();
  silent_ = true;
  publish(io::EndEvent{handed_ + dropped_ + dropped_by_source_});
}

void Pipeline::on(io::Stalled stalled) {
  close_tracks();
  publish(stalled);
}

void Pipeline::on(io::Left /*left*/) { close_tracks(); }

// A radar has no open tracks but its objects, nor has a run that is shorter than a frame. Those are
// left open, so that a slow sender's next samples can complete them.
void Pipeline::close_tracks() {
  if (run_start_ && !detector_->plan().cadence && !tally_.too_short()) close_run();
  drain();
  end_objects();
  announce_passed_over();
  silent_ = true;
}

void Pipeline::on(io::Resumed resumed) { publish(resumed); }

void Pipeline::on(io::FrameStart frame) {
  frame_start_ = frame.sample;
  aligned_ = false;
}

void Pipeline::prepare_detector() {
  refusal_.reset();
  try {
    const dsp::Search wanted = settings_.search(facts_of(layout_));
    if (detector_ &&
        (detector_->plan().tuned ? wanted.input == detector_input_
                                 : same_but_for_tuning(wanted.input, detector_input_))) {
      detector_->retune(layout_.center_freq_hz);
    } else {
      drop_detector();  // First, so that the new one may have its memory.
      detector_ = make_detector_(wanted, next_track_);
      detector_input_ = wanted.input;
    }
    lanes_ = dsp::radar::LaneCheck(wanted);
  } catch (const dsp::SettingError& error) {
    refuse(error);
  } catch (const std::bad_alloc&) {
    refuse({"detector", "needs more memory than is free"});
  }
}

void Pipeline::check_lanes(std::span<const std::byte> bytes) {
  try {
    const auto samples = static_cast<std::uint64_t>(next_ - frame_start_);
    lanes_.take(samples * layout_.sample_bytes() + partial_bytes_, bytes);
  } catch (const dsp::SettingError& error) {
    close_run();
    refuse(error);
  }
}

void Pipeline::refuse(const dsp::SettingError& error) {
  refusal_ = error;
  drop_detector();
  publish(io::ErrorEvent{next_, fmt::format("{} at {} samples a second cannot be searched: {}",
                                            dsp::to_string(layout_.format), layout_.sample_rate_hz,
                                            refusal_->what())});
}

void Pipeline::adopt(PreparedSearch search) {
  drop_detector();
  settings_ = std::move(search.settings);
  spectrum_ = settings_.get<SpectrumSettings>();
  make_detector_ = std::move(search.make_detector);
  detector_ = std::move(search.detector);
  detector_input_ = search.input;
  track_offset_ = next_track_ - 1;
}

void Pipeline::drop_detector() {
  next_track_ = numbering().next_track;
  track_offset_ = 0;
  detector_.reset();
  earlier_nonfinite_ = nonfinite_;
  earlier_blanked_ = blanked_;
  aligned_ = false;
}

void Pipeline::ask_for_pictures() {
  if (!detector_) return;
  std::optional<dsp::PictureRequest> request;
  if (watched_ || spectrum_.interval_s) {
    const double row_s = spectrum_.interval_s.value_or(kViewerRowS);
    request = {spectrum_.points, std::llround(std::min(row_s / duration_s(1), 1e18))};
  }
  detector_->watch(request);
}

void Pipeline::pass_over(std::size_t bytes, io::Gap::Cause cause) {
  close_run(true);
  if (!passed_over_) passed_over_ = io::Gap{cause, next_};
  dropped_ += advance(bytes);
}

void Pipeline::announce_passed_over() {
  if (!passed_over_ || partial_bytes_ > 0) return;
  io::Gap gap = *passed_over_;
  passed_over_.reset();
  gap.samples = next_ - gap.sample;
  publish(gap);
}

void Pipeline::end_objects() {
  if (detector_) search([this](dsp::Detector& detector) { detector.end_objects(findings_); });
}

void Pipeline::close_run(bool goes_on) {
  if (!run_start_) {
    if (!goes_on) end_objects();
    return;
  }
  const std::int64_t samples = next_ - *run_start_;
  const dsp::Plan& plan = detector_->plan();
  const bool searched = samples >= plan.least_samples;
  if (samples > 0 && (!searched || (plan.pulses && samples < plan.frame_samples))) {
    warn_(fmt::format("{}: {} samples in a row are fewer than one frame of {}",
                      searched ? "searched only for pulses that fit" : "not searched", samples,
                      searched ? plan.frame_samples : plan.least_samples));
  }
  run_start_.reset();
  search([&](dsp::Detector& detector) {
    goes_on ? detector.skip(findings_) : detector.finish(findings_);
  });
  count(tally_.end());
}

std::uint64_t Pipeline::advance(std::size_t bytes) {
  const std::size_t whole = (partial_bytes_ + bytes) / layout_.sample_bytes();
  partial_bytes_ = (partial_bytes_ + bytes) % layout_.sample_bytes();
  next_ += static_cast<std::int64_t>(whole);
  silent_ = false;
  return whole;
}

double Pipeline::duration_s(std::int64_t samples) const {
  const auto count = static_cast<double>(samples);
  const std::optional<dsp::Cadence>& frames = detector_->plan().cadence;
  if (!frames) return count / layout_.sample_rate_hz;
  return count / static_cast<double>(frames->frame_samples()) * frames->frame_period_s;
}

void Pipeline::publish_findings() {
  for (dsp::Finding& finding : findings_) {
    if (const auto* found = std::get_if<dsp::Detection>(&finding)) {
      const io::Anchor when = timeline_.at(found->sample);
      ++detections_;
      io::DetectionEvent event{*found, duration_s(found->samples), when.time, when.source};
      event.detection.track += track_offset_;
      if (taps_.snippet) event.snippet = taps_.snippet(event, seq_ + 1);
      publish(std::move(event));
    } else if (auto* group = std::get_if<dsp::Group>(&finding)) {
      group->name += track_offset_;
      publish(io::GroupEvent{*group, duration_s(group->samples), time_of(group->sample)});
    } else if (const auto* occupancy = std::get_if<dsp::Occupancy>(&finding)) {
      publish(io::OccupancyEvent{*occupancy, duration_s(occupancy->samples),
                                 time_of(occupancy->sample)});
    } else {
      const auto& overflow = std::get<dsp::Overflow>(finding);
      if (overflow.cause == dsp::Overflow::Cause::broken_frame) {
        broken_ += overflow.suppressed;
      } else {
        suppressed_ += overflow.suppressed;
        warn_(fmt::format("{} detections from sample {} on were suppressed: {}",
                          overflow.suppressed, overflow.sample,
                          overflow.cause == dsp::Overflow::Cause::max_events
                              ? "raise max-events, or the threshold"
                              : "the band has more peaks than a frame can hold"));
      }
      publish(overflow);
    }
  }
  findings_.clear();
}

void Pipeline::publish_pictures() {
  detector_->take_pictures(pictures_);
  for (dsp::Picture& picture : pictures_) {
    if (watched_ && taps_.viewer) taps_.viewer(picture);
    if (!spectrum_.interval_s) continue;
    const std::int64_t sample = std::visit([](const auto& kind) { return kind.sample; }, picture);
    publish(io::SpectrumEvent{std::move(picture), time_of(sample)});
  }
  pictures_.clear();
}

void Pipeline::publish(io::Event::Body body) {
  events_.publish({settings_.name, segment_, ++seq_, std::move(body)});
}

}  // namespace chirpd::daemon
