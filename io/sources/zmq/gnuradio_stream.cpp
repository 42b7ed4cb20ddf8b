#include "io/sources/zmq/gnuradio_stream.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "dsp/core/search.hpp"

namespace chirpd::io {
namespace {

/// Bytes and lost samples each stay within this, so that no index passes dsp::kMaxSampleIndex.
constexpr std::int64_t kMaxPosition = dsp::kMaxSampleIndex / 4;

}  // namespace

GnuRadioStream::GnuRadioStream(Sequencer& sequencer, std::optional<std::size_t> item_bytes,
                               Warn warn)
    : sequencer_(sequencer), item_bytes_(item_bytes), warn_(std::move(warn)) {}

std::int64_t GnuRadioStream::item_bytes() const {
  return static_cast<std::int64_t>(item_bytes_.value_or(sequencer_.sample_bytes()));
}

void GnuRadioStream::check(const GnuRadioHeader& header, std::size_t payload_bytes) const {
  Header first{.sample = 0};
  if (!header.tags.empty() && header.tags.front().offset == header.offset) {
    first.sample_rate_hz = header.tags.front().sample_rate_hz;
  }
  sequencer_.check(first, payload_bytes);
  if (payload_bytes == 0) return;
  if (header.offset > kMaxPosition / item_bytes()) {
    throw BadMessage("GNU Radio's offset is more than 2^60 bytes into its stream");
  }
  if (lost_ > kMaxPosition && header.offset * item_bytes() >= end_) {
    throw BadMessage("rx_time has jumped by more than 2^60 samples; restart the flowgraph");
  }
}

void GnuRadioStream::take(const GnuRadioHeader& header, std::span<const std::byte> payload,
                          const Arrival& arrival) {
  if (payload.empty()) return;
  const auto size = static_cast<std::int64_t>(payload.size());
  const auto sample_bytes = static_cast<std::int64_t>(sequencer_.sample_bytes());
  const std::int64_t begin = header.offset * item_bytes();
  check_item_size(header.offset, size);

  // Where items are smaller than samples, a message may begin inside one.
  std::int64_t at = begin;
  if (begin < end_) {
    lost_ = 0;
    forget_tags();
  }
  if (begin != end_ || begin % sample_bytes == 0) {
    const std::int64_t sample = (begin + sample_bytes - 1) / sample_bytes;
    at = sample * sample_bytes;
    if (at > begin + size) return;
    sequencer_.take({.sample = sample + lost_}, {});
  }
  end_ = begin + size;

  const auto deliver_to = [&](std::int64_t to) {
    if (to <= at) return;
    // The arrival is that of the message's last sample.
    Arrival piece = arrival;
    piece.held_back |= to < end_;
    sequencer_.take(
        tuning(),
        payload.subspan(static_cast<std::size_t>(at - begin), static_cast<std::size_t>(to - at)),
        piece);
    at = to;
  };
  std::string_view problem = header.problem;
  for (const RadioTags& tags : header.tags) {
    if (tags.offset - header.offset > (size - 1) / item_bytes()) {
      problem = "it lies outside its message";
      break;
    }
    deliver_to(tags.offset * item_bytes() / sample_bytes * sample_bytes);
    take_tags(tags);
  }
  deliver_to(end_);
  if (!problem.empty() && tag_reminder_.due()) warn_(fmt::format("passed over a tag: {}", problem));
}

void GnuRadioStream::take_tags(const RadioTags& tags) {
  // A filter that decimates rounds each tag's offset, so two of them can disagree by a sample.
  const bool resampled = rate_.setting && rate_.setting != rate_.reference;
  if (tags.time && lost_ <= kMaxPosition) {
    lost_ += sequencer_.follow_radio_clock(*tags.time, resampled ? 1 : 0);
  }
  if (tags.sample_rate_hz) rate_.latest = tags.sample_rate_hz;
  if (tags.center_freq_hz) freq_.latest = tags.center_freq_hz;
  Header header = tuning();
  header.time = tags.time;
  sequencer_.take(header, {});
}

bool GnuRadioStream::Tagged::tie_to(std::optional<double> given) {
  if (!latest || given == setting) return false;
  setting = given;
  reference = *latest;
  return given && given != latest;
}

// Said again with all samples, since a reload makes the sequencer forget it.
Header GnuRadioStream::tuning() {
  if (rate_.tie_to(sequencer_.presumed().sample_rate_hz)) {
    warn_(fmt::format(
        "rx_rate is {:.12g} and sample-rate is {:.12g}, which holds, as behind a filter that "
        "resamples; if there is none, leave sample-rate out",
        rate_.reference, *rate_.setting));
  }
  if (freq_.tie_to(sequencer_.presumed().center_freq_hz)) {
    warn_(fmt::format(
        "rx_freq is {:.12g} and center-freq is {:.12g}, which holds, as behind a filter that "
        "shifts; if there is none, leave center-freq out",
        freq_.reference, *freq_.setting));
  }
  Header header{.sample_rate_hz = rate_.latest, .center_freq_hz = freq_.latest};
  if (rate_.setting) {
    header.sample_rate_hz = std::clamp(*rate_.setting * (*rate_.latest / rate_.reference),
                                       dsp::kMinSampleRateHz, dsp::kMaxSampleRateHz);
  }
  if (freq_.setting) {
    header.center_freq_hz = std::clamp(*freq_.setting + (*freq_.latest - freq_.reference),
                                       -dsp::kMaxFrequencyHz, dsp::kMaxFrequencyHz);
  }
  return header;
}

/// Two messages that follow each other show an item's size. Lost ones could feign another size, but
/// hardly the same one twice before any message has run on from the last.
void GnuRadioStream::check_item_size(std::int64_t offset, std::int64_t payload_bytes) {
  const std::int64_t items = offset - std::exchange(last_offset_, offset);
  const std::int64_t bytes = std::exchange(last_bytes_, payload_bytes);
  const std::int64_t seeming = items > 0 && bytes % items == 0 ? bytes / items : 0;
  item_size_proven_ |= seeming == item_bytes();
  const bool twice = std::exchange(seeming_item_bytes_, seeming) == seeming;
  if (item_size_proven_ || seeming == 0 || !twice || !item_reminder_.due()) return;
  warn_(fmt::format(
      "GNU Radio's items seem to have {0} bytes, and are taken to have {1}, which makes false gaps "
      "or restarts; check format and channels, and if they are right set item-size to {0}",
      seeming, item_bytes()));
}

}  // namespace chirpd::io
