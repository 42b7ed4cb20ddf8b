#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "config/settings.hpp"
#include "daemon/stream/run_tally.hpp"
#include "dsp/core/settings/setting.hpp"
#include "dsp/detector.hpp"
#include "dsp/detectors/range_doppler/lane_check.hpp"
#include "io/events/event.hpp"
#include "io/stream/marks.hpp"
#include "io/stream/place.hpp"
#include "io/stream/timeline.hpp"
#include "io/system/reminder.hpp"
#include "io/system/warn.hpp"

namespace chirpd::daemon {

struct SpectrumSettings {
  std::optional<double> interval_s{};
  std::size_t points = dsp::PictureRequest{}.points;
};

[[nodiscard]] dsp::SettingList spectrum_settings();

/// dsp::make_detector, with the back end chosen.
using DetectorFactory =
    std::function<std::unique_ptr<dsp::Detector>(const dsp::Search&, std::uint64_t first_track)>;

[[nodiscard]] inline DetectorFactory detectors_on(const dsp::Backend& backend) {
  return [backend](const dsp::Search& search, std::uint64_t first_track) {
    return dsp::make_detector(search, backend, first_track);
  };
}

/// A stream's settings, with their detector made beforehand.
struct PreparedSearch {
  config::StreamSettings settings;
  DetectorFactory make_detector;
  std::unique_ptr<dsp::Detector> detector{};  ///< Null if a header must give the format or rate.
  dsp::Input input{};                         ///< The detector's.
};

/// Makes the detector if `expected` has a format and a rate. Throws as the factory does.
[[nodiscard]] PreparedSearch prepare_search(config::StreamSettings settings,
                                            const dsp::SampleFacts& expected,
                                            DetectorFactory make_detector);

/// The numbers that a stream has used.
struct Numbering {
  std::uint64_t segment = 0;
  std::uint64_t seq = 0;
  std::uint64_t next_track = 1;
};

/// One stream's marks and samples in, its events out. It has no thread of its own, and one thread
/// at a time may drive it. On dsp::GpuError it publishes what was found so far and rethrows.
class Pipeline final : public io::SampleSink {
 public:
  /// A later layout that is refused is an `error` event.

  Pipeline(PreparedSearch search, io::EventSink& events, io::Warn warn);

  struct Taps {
    /// Gives the name of the snippet for the detection that gets this `seq`, or nothing.
    std::function<std::string(const io::DetectionEvent&, std::uint64_t seq)> snippet{};
    std::function<void(const dsp::Picture&)> viewer{};
  };
  void set_taps(Taps taps) { taps_ = std::move(taps); }

  /// Whether the viewer gets pictures. With `spectrum-interval` they are those of the events.
  void watch(bool watched);

  /// Only before the first mark.
  void continue_from(const Numbering& numbering);
  [[nodiscard]] Numbering numbering() const;

  /// In place of the first mark, for a stream that is already running. Its `start` waits for a
  /// sample.
  void join(const io::Start& start, std::int64_t frame_start);

  /// Closes the open tracks, and starts a segment with other settings. The `start` waits for a
  /// sample if the stream has ended or stalled, or if `new_layout` says that the source is about to
  /// mark one. Only between two samples.
  void change(PreparedSearch search, bool new_layout);

  /// 0 between two samples.
  [[nodiscard]] std::size_t bytes_to_next_sample() const {
    return partial_bytes_ == 0 ? 0 : layout_.sample_bytes() - partial_bytes_;
  }

  void mark(const io::Mark& mark) override;

  /// The bytes may end inside a sample.
  void samples(std::span<const std::byte> bytes) override;

  /// Passes over bytes that there is no time to search. Each run of them becomes a gap.
  void shed(std::size_t bytes);

  /// Publishes all that the samples so far can give. Call it when input runs dry.
  void drain();

  /// Publishes an `error` event for the failure that has ended the stream.
  void fail(const std::string& message) { publish(io::ErrorEvent{next_, message}); }

  /// The first sample that has been neither handed to the detector nor passed over. For any thread.
  [[nodiscard]] std::int64_t next_sample() const { return next_; }

  /// Null while there is no detector.
  [[nodiscard]] const dsp::Plan* plan() const;

  [[nodiscard]] const config::StreamSettings& settings() const { return settings_; }
  [[nodiscard]] const dsp::Input& layout() const { return layout_; }
  [[nodiscard]] std::optional<io::Timestamp> time_of(std::int64_t sample) const {
    return timeline_.at(sample).time;
  }

  /// All that detectors have been given.
  [[nodiscard]] double signal_s() const { return signal_s_; }
  [[nodiscard]] std::optional<double> noise_dbfs();

  /// Why the current segment is not searched, if it is not.
  [[nodiscard]] const std::optional<dsp::SettingError>& refusal() const { return refusal_; }

  /// Fills in processed, unsearched, non-finite, detections, and what was dropped here rather than
  /// by the source. For any thread.
  void read_counters(io::Counters& counters) const;

 private:
  void on(const io::Start& start);
  void on(const io::Gap& gap);
  void on(const io::Anchor& anchor);
  void on(io::End end);
  void on(io::Stalled stalled);
  void on(io::Left left);
  void on(io::Resumed resumed);
  void on(io::FrameStart frame);

  void place(const io::Start& start);
  void open_segment(const io::Start& start);
  void open_owed_segment();
  void prepare_detector();
  void refuse(const dsp::SettingError& error);
  void check_lanes(std::span<const std::byte> bytes);
  void adopt(PreparedSearch search);
  void drop_detector();
  void ask_for_pictures();
  void count(const RunTally::Counts& counts);
  [[nodiscard]] std::optional<std::size_t> bytes_before_alignment() const;
  void push(std::span<const std::byte> bytes);
  void pass_over(std::size_t bytes, io::Gap::Cause cause);
  void announce_passed_over();
  /// `goes_on` if a gap of known length follows.
  void close_run(bool goes_on = false);
  void end_objects();
  void close_tracks();
  std::uint64_t advance(std::size_t bytes);

  template <class Call>
  void search(Call call);
  [[nodiscard]] double duration_s(std::int64_t samples) const;
  void publish_findings();
  void publish_pictures();
  void publish(io::Event::Body body);

  config::StreamSettings settings_;
  SpectrumSettings spectrum_;
  DetectorFactory make_detector_;
  io::EventSink& events_;
  io::Warn warn_;
  Taps taps_;

  std::unique_ptr<dsp::Detector> detector_;
  dsp::Input detector_input_;
  std::optional<dsp::SettingError> refusal_;
  dsp::radar::LaneCheck lanes_;
  dsp::Findings findings_;
  dsp::Pictures pictures_;
  bool watched_ = false;
  std::uint64_t next_track_ = 1;    ///< While there is no detector.
  std::uint64_t track_offset_ = 0;  ///< For a detector that was made beforehand, and counts from 1.
  std::uint64_t earlier_nonfinite_ = 0;  ///< Counted by detectors since replaced.
  std::uint64_t earlier_blanked_ = 0;

  dsp::Input layout_;
  std::optional<dsp::Cadence> cadence_;
  io::Timeline timeline_;
  bool placed_ = false;  ///< Those three are known.
  bool silent_ = false;  ///< No sample has come since an end or a stall.
  std::optional<io::Start::Cause> owed_start_;
  double signal_s_ = 0;
  std::uint64_t segment_ = 0;
  std::uint64_t seq_ = 0;
  std::uint64_t dropped_by_source_ = 0;
  std::atomic<std::int64_t> next_ = 0;     ///< The sample that the next byte belongs to.
  std::size_t partial_bytes_ = 0;          ///< Of that sample, already taken.
  std::optional<std::int64_t> run_start_;  ///< Set while the detector has an unbroken run open.
  std::int64_t frame_start_ = 0;  ///< The latest sample known to start one of a radar's frames.
  bool aligned_ = false;          ///< The detector has its frames on that sample's grid.

  std::optional<io::Gap> passed_over_;  ///< Still growing.

  RunTally tally_;
  io::Reminder constant_reminder_;
  std::uint64_t handed_ = 0;  ///< To a detector.
  std::atomic<std::uint64_t> processed_ = 0;
  std::atomic<std::uint64_t> too_short_ = 0;
  std::atomic<std::uint64_t> constant_ = 0;
  std::atomic<std::uint64_t> broken_ = 0;  ///< Handed over, in frames that were not searched.
  std::atomic<std::uint64_t> dropped_ = 0;
  std::atomic<std::uint64_t> nonfinite_ = 0;
  std::atomic<std::uint64_t> blanked_ = 0;
  std::atomic<std::uint64_t> detections_ = 0;
  std::atomic<std::uint64_t> suppressed_ = 0;
};

}  // namespace chirpd::daemon
