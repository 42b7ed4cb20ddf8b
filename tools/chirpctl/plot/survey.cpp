#include "tools/chirpctl/plot/survey.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "daemon/stream/scan.hpp"
#include "dsp/core/host_device.hpp"
#include "dsp/core/settings/quantity.hpp"
#include "dsp/core/settings/text.hpp"
#include "dsp/detectors/range_doppler/lane_check.hpp"
#include "tools/chirpctl/output/console.hpp"
#include "tools/chirpctl/playback.hpp"

namespace chirpd::chirpctl::plot {
namespace {

constexpr std::size_t kReadBytes = std::size_t{1} << 20;

/// Gives a playback's blocks their positions.
class Positions {
 public:
  explicit Positions(const Survey& survey)
      : sample_bytes_(survey.input().sample_bytes()),
        grain_(survey.radar() != nullptr ? survey.radar()->frame_samples() : 1) {}

  Span take(const Playback::Block& block) {
    const std::int64_t sample = block.header.sample.value_or(0);
    if (end_ == 0 || sample + shift_ < end_) shift_ = dsp::round_up(end_, grain_) - sample;
    end_ = sample + shift_ + static_cast<std::int64_t>(block.bytes.size() / sample_bytes_);
    return {sample + shift_, end_};
  }

  /// From the latest block's sample indices to its positions.
  [[nodiscard]] std::int64_t shift() const { return shift_; }
  [[nodiscard]] std::int64_t end() const { return end_; }

 private:
  std::size_t sample_bytes_;
  std::int64_t grain_;
  std::int64_t shift_ = 0;
  std::int64_t end_ = 0;
};

/// Keeps in the survey what it needs of the events.
class Collector final : public io::EventSink {
 public:
  Collector(Survey& survey, const Positions& positions) : survey_(survey), positions_(positions) {}

  void publish(io::Event event) override {
    // All that was found before a restart comes before its start event.
    if (std::holds_alternative<io::StartEvent>(event.body)) shift_ = positions_.shift();
    if (const auto* found = std::get_if<io::DetectionEvent>(&event.body)) take(found->detection);
    if (auto* own = std::get_if<io::GroupEvent>(&event.body);
        own != nullptr && (own->group.final || survey_.request.above) && shown(own->group) &&
        survey_.groups.size() < Survey::kMaxGroups) {
      survey_.groups.emplace_back(std::move(own->group)).sample += shift_;
    }
    if (auto* own = std::get_if<io::OccupancyEvent>(&event.body);
        own != nullptr && survey_.request.occupancy && shown(own->occupancy)) {
      const double start_s = survey_.seconds(own->occupancy.sample + shift_);
      survey_.occupancy.add({start_s, start_s + own->duration_s}, std::move(own->occupancy));
    }
    if (const auto* lost = std::get_if<dsp::Overflow>(&event.body);
        lost != nullptr && lost->cause == dsp::Overflow::Cause::max_events && shown(*lost)) {
      survey_.suppressed += lost->suppressed;
    }
  }

 private:
  [[nodiscard]] bool shown(const auto& finding) const {
    return finding.sample + shift_ < survey_.span.end &&
           finding.sample + shift_ + finding.samples > survey_.span.first;
  }

  void take(dsp::Detection found) {
    if (!shown(found)) return;
    found.sample += shift_;
    ++survey_.detection_count;
    if (survey_.request.track.value_or(found.track) == found.track &&
        (!survey_.event || found.sigma > survey_.event->sigma)) {
      survey_.event = found;
    }
    std::vector<dsp::Detection>& kept = survey_.detections;
    kept.push_back(found);
    std::ranges::push_heap(kept, std::greater(), &dsp::Detection::sigma);
    if (kept.size() <= Survey::kMaxDetections) return;
    std::ranges::pop_heap(kept, std::greater(), &dsp::Detection::sigma);
    kept.pop_back();
  }

  Survey& survey_;
  const Positions& positions_;
  std::int64_t shift_ = 0;
};

std::int64_t as_position(double samples) {
  return static_cast<std::int64_t>(
      std::min(samples, static_cast<double>(dsp::kMaxSampleIndex) / 4));
}

Span span_asked_for(const Survey& survey) {
  const Request& request = survey.request;
  const auto* radar = survey.radar();
  const double grain = radar != nullptr ? static_cast<double>(radar->frame_samples()) : 1;
  const double per_s = radar != nullptr ? 1 / radar->frame_s() : survey.input().sample_rate_hz;
  double first = std::floor(request.from_s.value_or(0) * per_s + 1e-6);
  double end = std::max(std::ceil(request.to_s.value_or(INFINITY) * per_s - 1e-6), first + 1);
  if (request.frame) end = (first = static_cast<double>(*request.frame)) + 1;
  return {as_position(first * grain), as_position(end * grain)};
}

Reading reading_of(const Survey& survey) {
  Reading reading = survey.request.reading;
  reading.threads = survey.backend.threads;
  return reading;
}

void refuse_to_replace(const std::string& output, const Playback& playback,
                       const Request& request) {
  for (const std::string& input : {request.recording, playback.name(), playback.info().meta_path}) {
    if (std::error_code ignored; std::filesystem::equivalent(input, output, ignored)) {
      throw config::Error(fmt::format("output {} is the recording itself. Give it another name.",
                                      dsp::quote(output)));
    }
  }
}

void check_found(const Survey& survey, std::int64_t end) {
  const Request& request = survey.request;
  if (end == 0) throw config::Error(dsp::quote(request.recording) + " holds no samples.");
  if (survey.runs.empty() && request.frame) {
    throw config::Error(fmt::format("frame {} is not in the recording, which has frames 0 to {}.",
                                    *request.frame, (end - 1) / survey.radar()->frame_samples()));
  }
  if (survey.runs.empty()) {
    throw config::Error(
        end > survey.span.first
            ? "there are no samples from --from to --to, only a gap."
            : fmt::format("--from is past the end of the recording, which lasts {}.",
                          dsp::format_quantity(survey.seconds(end), dsp::Unit::seconds, 6)));
  }
  if (!request.one_event || survey.event) return;
  if (survey.detection_count == 0) {
    throw config::Error(
        "there is no event to draw: these settings detect nothing here.\n  A snippet needs the "
        "settings of the stream that saved it, and a weak one a lower threshold.");
  }
  throw config::Error(fmt::format(
      "there is no track {} here. chirpctl scan lists the tracks that these settings give.",
      request.track.value_or(0)));
}

}  // namespace

Survey::Survey(const Request& asked, const config::StreamSettings& settings,
               const dsp::Backend& chosen)
    : request(asked), stream(settings), backend(chosen) {
  Playback playback(request.recording, stream, reading_of(*this));
  refuse_to_replace(request.output, playback, request);
  note(playback.describe());
  search = stream.search(playback.facts());
  start_time = playback.start_time();
  dsp::check_input(input());
  if (radar() != nullptr && input().holds_spectra())
    throw config::Error("a radar's map needs voltages, and these samples are power spectra.");
  if (start_time) occupancy.start = io::to_string(*start_time);
  span = span_asked_for(*this);

  Positions positions(*this);
  Collector collector(*this, positions);
  std::optional<daemon::Scan> scan;
  dsp::radar::LaneCheck lanes(search);
  std::int64_t enough = span.end;
  if (request.search) {
    scan.emplace(stream, playback.facts(), daemon::detectors_on(backend), collector, warn);
    plan = scan->plan();
    // So that what reaches into the span is reported as in a search of the whole.
    const double more_s = plan.warm_up_s + plan.latency_s + search.reporting.interval_s;
    if (radar() == nullptr) enough += as_position(more_s * input().sample_rate_hz);
  }
  while (positions.end() < enough) {
    const auto block = playback.next(kReadBytes);
    if (!block) break;
    const Run run{positions.take(*block), block->header.center_freq_hz.value_or(0)};
    if (block->header.sample_rate_hz != input().sample_rate_hz) {
      if (run.first >= span.end) break;
      throw config::Error(fmt::format(
          "the sample rate changes after {}, and a plot has one. End it there with --to.",
          dsp::format_quantity(seconds(run.first), dsp::Unit::seconds, 6)));
    }
    if (block->header.lower_sideband.value_or(false) != input().lower_sideband) {
      throw config::Error(
          "its sidebands differ, and a plot has one. Pick it with --coarse-channel.");
    }
    if (scan) {
      scan->push(block->header, block->bytes);
    } else {
      lanes.take(static_cast<std::uint64_t>(run.first) * input().sample_bytes(), block->bytes);
    }
    show_progress(playback.progress(), playback.signal_s());
    if (run.size() == 0) continue;
    if (!runs.empty() && runs.back().end == run.first &&
        runs.back().center_freq_hz == run.center_freq_hz) {
      runs.back().end = run.end;
    } else {
      runs.push_back(run);
    }
  }
  if (scan) scan->finish();
  hide_progress();
  if (scan) warn_of_nonfinite(scan->counters().samples_nonfinite);
  std::erase_if(runs,
                [&](const Run& run) { return run.end <= span.first || run.first >= span.end; });
  check_found(*this, positions.end());
  span.end = std::min(span.end, positions.end());
  std::ranges::sort(detections, {}, [](const dsp::Detection& found) {
    return std::pair(found.sample, found.track);
  });
}

void Survey::read(Span part,
                  const std::function<void(std::int64_t, std::span<const std::byte>)>& take) const {
  Playback playback(request.recording, stream, reading_of(*this), Playback::Faults::known);
  Positions positions(*this);
  const std::size_t sample_bytes = input().sample_bytes();
  while (positions.end() < part.end) {
    const auto block = playback.next(kReadBytes);
    if (!block) break;
    const Span held = positions.take(*block);
    const Span wanted{std::max(held.first, part.first), std::min(held.end, part.end)};
    if (wanted.size() > 0) {
      take(wanted.first, block->bytes.subspan((wanted.first - held.first) * sample_bytes,
                                              wanted.size() * sample_bytes));
    }
    show_progress(playback.progress(), playback.signal_s());
  }
  hide_progress();
}

double Survey::seconds(std::int64_t position) const {
  const auto samples = static_cast<double>(position);
  if (radar() == nullptr) return samples / input().sample_rate_hz;
  return samples / static_cast<double>(radar()->frame_samples()) * radar()->frame_s();
}

const Run& Survey::run_at(std::int64_t position) const {
  return *std::ranges::upper_bound(runs.begin(), runs.end() - 1, position, {}, &Run::end);
}

}  // namespace chirpd::chirpctl::plot
