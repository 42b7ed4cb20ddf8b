#include "io/formats/vdif/vdif.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "dsp/core/input.hpp"
#include "io/formats/decoded_recording.hpp"
#include "io/formats/packing.hpp"
#include "io/formats/vdif/frame.hpp"

namespace chirpd::io {
namespace {

constexpr std::size_t kMaxVdifFrameBytes = std::size_t{16} << 20;
constexpr std::size_t kMaxVdifSignals = std::size_t{1} << 16;
constexpr std::int64_t kMaxFramesPerS = 1 << 24;

/// The frames in which the threads are looked for, and by which one may be out of order.
std::size_t window_frames(const VdifFrame& frame) {
  constexpr std::size_t kWindowBytes = std::size_t{4} << 20;
  return std::clamp<std::size_t>(kWindowBytes / frame.bytes(), 8, 2048);
}

/// Goes on to the first valid frame.
VdifFrame first_valid_frame(InputFile& file) {
  const auto refuse = [&](std::string_view problem) {
    return RecordingError(file.name(), problem);
  };
  while (const auto frame = VdifFrame::in(file.peek(VdifFrame::kPeekBytes))) {
    if (frame->bytes() <= frame->header_bytes() || frame->bytes() > kMaxVdifFrameBytes) {
      throw refuse(fmt::format("a VDIF frame has {} bytes. It needs samples, and may have 16 MiB.",
                               frame->bytes()));
    }
    if (frame->invalid()) {
      file.skip(frame->bytes());
      continue;
    }
    if (std::has_single_bit(frame->bits()) && frame->samples() > 0) return *frame;
    throw refuse(
        fmt::format("VDIF frames of {} bytes with {} channels of {} bits are not "
                    "supported. The bits may be 1, 2, 4, 8, 16 or 32.",
                    frame->bytes(), frame->channels(), frame->bits()));
  }
  throw refuse("it has no valid VDIF frame.");
}

/// From the highest frame number in the first seconds. Empty if the file ends within its first.
std::optional<double> counted_rate_hz(InputFile& file, const VdifFrame& first) {
  if (!file.progress()) return std::nullopt;
  const std::uint64_t start = file.position();
  std::array<std::int64_t, 3> frames{};  // Of the first second and the next two.
  while (const auto frame = VdifFrame::in(file.peek(VdifFrame::kPeekBytes))) {
    const std::int64_t second = frame->second() - first.second();
    if (!frame->invalid() && frame->is_like(first) && second >= 0) {
      std::int64_t& most = frames.at(std::min<std::size_t>(second, 2));
      most = std::max(most, frame->number() + 1);
      if (second >= 2) break;
    }
    file.skip(first.bytes());
  }
  file.seek(start);
  if (frames[1] == 0) return std::nullopt;
  const double rate_hz =
      static_cast<double>(std::max(frames[0], frames[1])) * static_cast<double>(first.samples());
  return rate_hz <= dsp::kMaxSampleRateHz ? std::optional(rate_hz) : std::nullopt;
}

/// Numbers the coarse channels of signals that are in order of thread and then of channel. Without
/// tunings, two threads are two polarisations, and so are a lone thread's two channels.
std::vector<std::size_t> coarse_channels_of(std::size_t threads, std::size_t channels,
                                            std::span<const Tuning> tunings) {
  std::vector<std::size_t> numbers(threads * channels);
  std::size_t count = 0;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    std::size_t first = numbers.size() == 2 ? 0 : threads == 2 ? i % channels : i;
    if (!tunings.empty()) first = std::ranges::find(tunings, tunings[i]) - tunings.begin();
    numbers[i] = first == i ? count++ : numbers[first];
  }
  return numbers;
}

class Vdif final : public DecodedRecording {
 public:
  Vdif(Candidate& candidate, const VdifFrame& first)
      : DecodedRecording(std::move(candidate.file()), {.kind = "VDIF"}),
        first_(first),
        packing_(Packing::offset_binary(first.bits())) {
    const std::string source = "the VDIF headers";
    info_.from = {source, source, source, "--coarse-freqs", source};
    info_.format = packing_.format(dsp::SampleFormat::Kind::unsigned_integer, first.parts() == 2);
    set_rate(candidate.options().sample_rate_hz);
    const std::vector<VdifFrame> ahead = look_ahead();
    for (const VdifFrame& frame : ahead) threads_.insert(frame.thread());
    pick_signals(candidate);
    find_start(ahead);
  }

 private:
  struct Signal {
    unsigned thread = 0;
    std::size_t channel = 0;
  };

  /// The samples of one frame's time.
  struct Slot {
    std::vector<std::byte> samples;
    std::vector<bool> filled;  ///< For each signal.

    [[nodiscard]] bool whole() const { return std::ranges::find(filled, false) == filled.end(); }
  };

  void set_rate(std::optional<double> given_hz) {
    info_.sample_rate_hz = first_.sample_rate_hz();
    if (info_.sample_rate_hz > dsp::kMaxSampleRateHz) info_.sample_rate_hz.reset();
    if (!info_.sample_rate_hz && !given_hz) info_.sample_rate_hz = counted_rate_hz(file_, first_);
    const std::optional<double> rate_hz = given_hz ? given_hz : info_.sample_rate_hz;
    if (!rate_hz) return;
    const double frames = *rate_hz / static_cast<double>(first_.samples());
    if (std::abs(frames / std::round(frames) - 1) > 1e-6 || frames > kMaxFramesPerS) {
      refuse(
          fmt::format("at {:.12g} samples a second, its frames of {} samples do not make up a "
                      "second. Set the right sample-rate.",
                      *rate_hz, first_.samples()));
    }
    frames_per_s_ = std::llround(frames);
  }

  [[nodiscard]] bool is_sound(const VdifFrame& frame) const {
    return !frame.invalid() && frame.is_like(first_);
  }

  /// In frames from the start of the first frame's second.
  [[nodiscard]] std::int64_t place_of(const VdifFrame& frame) const {
    return (frame.second() - first_.second()) * frames_per_s_.value_or(kMaxFramesPerS) +
           frame.number();
  }

  /// The sound frames of the first window.
  std::vector<VdifFrame> look_ahead() {
    const std::string_view bytes = file_.peek(window_frames(first_) * first_.bytes());
    std::vector<VdifFrame> frames;
    for (std::size_t at = 0; const auto frame = VdifFrame::in(bytes, at); at += first_.bytes()) {
      if (is_sound(*frame)) frames.push_back(*frame);
    }
    return frames;
  }

  /// The coarse channel's earliest frame, unless that one's time is damaged.
  void find_start(std::span<const VdifFrame> ahead) {
    std::vector<std::int64_t> places;
    for (const VdifFrame& frame : ahead) {
      if (std::ranges::find(signals_, frame.thread(), &Signal::thread) != signals_.end()) {
        places.push_back(place_of(frame));
      }
    }
    const std::int64_t foremost = places.front();
    std::ranges::sort(places);
    const std::int64_t trusted = std::min(foremost, places[places.size() / 2]);
    next_ = origin_ = *std::ranges::lower_bound(
        places, trusted - static_cast<std::int64_t>(window_frames(first_)));
    if (!frames_per_s_) return;
    namespace chrono = std::chrono;
    const chrono::sys_seconds epoch =
        chrono::sys_days(chrono::year(2000 + static_cast<int>(first_.epoch() / 2)) /
                         chrono::month(1 + 6 * (first_.epoch() % 2)) / 1);
    const std::int64_t second = epoch.time_since_epoch().count() + first_.second();
    // The count takes in leap seconds. These are the times at which those since 2000 ended.
    constexpr auto kLeaps =
        std::to_array<std::int64_t>({1136073600, 1230768000, 1341100800, 1435708800, 1483228800});
    const auto leaps = std::ranges::count_if(kLeaps, [&](std::int64_t leap) {
      return leap > second - first_.second() && leap < second;
    });
    info_.captures.front().time =
        advance({second - leaps}, next_, static_cast<double>(*frames_per_s_));
  }

  void pick_signals(const Candidate& candidate) {
    const std::vector<Tuning>& tunings = candidate.options().tunings;
    const std::size_t count = threads_.size() * first_.channels();
    const std::string held = fmt::format("it has {} signals: {} in each of {} threads", count,
                                         first_.channels(), threads_.size());
    if (count > kMaxVdifSignals) refuse(fmt::format("{}. The limit is {}.", held, kMaxVdifSignals));
    if (!tunings.empty() && tunings.size() != count) {
      refuse(fmt::format("{}. --coarse-freqs names {}.", held, tunings.size()));
    }
    const auto numbers = coarse_channels_of(threads_.size(), first_.channels(), tunings);
    info_.coarse_channels = std::ranges::max(numbers) + 1;
    const std::size_t wanted = candidate.coarse_channel(info_.coarse_channels);
    if (candidate.wants_all(info_.coarse_channels)) info_.tunings = tunings;
    std::size_t i = 0;
    for (const unsigned thread : threads_) {
      for (std::size_t channel = 0; channel < first_.channels(); ++channel, ++i) {
        if (numbers[i] != wanted && info_.tunings.empty()) continue;
        signals_.push_back({thread, channel});
        if (tunings.empty()) continue;
        info_.captures.front().center_freq_hz = tunings[i].center_freq_hz;
        info_.lower_sideband = tunings[i].lower_sideband;
      }
    }
    info_.channels = static_cast<int>(signals_.size());
  }

  void take_frame(std::span<const std::byte> bytes) {
    const VdifFrame frame =
        VdifFrame::in({reinterpret_cast<const char*>(bytes.data()), bytes.size()}).value();
    if (!is_sound(frame) || !threads_.contains(frame.thread())) {
      ++(frame.invalid() ? invalid_ : strays_);
      return;
    }
    if (frame.number() >= frames_per_s_.value_or(kMaxFramesPerS)) {
      too_high_ = std::max(too_high_, frame.number());
      return;
    }
    const std::int64_t place = place_of(frame);
    const std::size_t parts = first_.parts();
    for (std::size_t i = 0; i < signals_.size(); ++i) {
      if (signals_[i].thread != frame.thread()) continue;
      if (place < next_ ||
          std::cmp_greater(place - origin_, dsp::kMaxSampleIndex / 2 / first_.samples())) {
        ++strays_;
        return;
      }
      Slot& slot = slots_[place];
      slot.samples.resize(first_.samples() * signals_.size() * parts * packing_.bytes());
      slot.filled.resize(signals_.size());
      slot.filled[i] = true;
      packing_.unpack(
          bytes.subspan(first_.header_bytes()),
          {signals_[i].channel * parts, parts, first_.channels() * parts, first_.samples()},
          &slot.samples[i * parts * packing_.bytes()], signals_.size() * parts);
    }
  }

  void take_frames() {
    const std::size_t wanted = window_frames(first_) / 4 * first_.bytes();
    std::span<const std::byte> bytes = fetch(wanted);
    at_end_ = bytes.size() < wanted;
    for (; bytes.size() >= first_.bytes(); bytes = bytes.subspan(first_.bytes())) take_frame(bytes);
    if (!bytes.empty()) note_truncation("a frame");
  }

  /// A slot waits for what comes before it, and for its other threads, until the window is full.
  std::span<const std::byte> decode_next() override {
    while (!at_end_ || !slots_.empty()) {
      const auto first = slots_.begin();
      const bool ready = !slots_.empty() && first->first == next_ && first->second.whole();
      if (!ready && !at_end_ && slots_.size() <= window_frames(first_)) {
        take_frames();
        continue;
      }
      auto node = slots_.extract(first);
      if (!node.mapped().whole()) {
        ++partial_;
        continue;
      }
      missing_ += (node.key() - next_) * static_cast<std::int64_t>(first_.samples());
      next_ = node.key() + 1;
      samples_ = std::move(node.mapped().samples);
      return samples_;
    }
    warn_of_losses();
    return {};
  }

  void warn_of_losses() {
    if (invalid_ > 0)
      warn(fmt::format("{} frames are marked invalid, and are left out.", invalid_));
    if (strays_ > 0) {
      warn(
          fmt::format("{} frames are left out, since they are damaged, far out of order, or of a "
                      "thread that the file does not start with.",
                      strays_));
    }
    if (partial_ > 0) {
      warn(fmt::format("{} frames are left out, since another thread has none of their time.",
                       partial_));
    }
    if (too_high_ > 0) {
      warn(
          fmt::format("frames with numbers up to {} are left out, since they lie past the end of "
                      "their second. Is sample-rate too low?",
                      too_high_));
    }
  }

  VdifFrame first_;
  Packing packing_;
  std::optional<std::int64_t> frames_per_s_;
  std::set<unsigned> threads_;
  std::vector<Signal> signals_;  ///< Of the coarse channel.
  std::map<std::int64_t, Slot> slots_;
  std::int64_t origin_ = 0;  ///< The place of sample 0.
  std::int64_t next_ = 0;    ///< The place that follows on from the samples given.
  std::vector<std::byte> samples_;
  bool at_end_ = false;
  std::uint64_t invalid_ = 0;
  std::uint64_t strays_ = 0;
  std::uint64_t partial_ = 0;
  std::int64_t too_high_ = 0;
};

}  // namespace

// Quiet or periodic samples can repeat what stays the same from frame to frame, but not while the
// time or the thread is new in each.
bool is_vdif(Candidate& candidate) {
  constexpr std::size_t kFrames = 8;
  constexpr std::size_t kMostFrameBytes = 65536;
  if (extension_of(candidate.name()) == ".vdif") return true;
  const auto frame_at = [&](std::size_t at) {
    return VdifFrame::in(candidate.file().peek(at + VdifFrame::kPeekBytes), at);
  };
  const std::optional<VdifFrame> first = frame_at(0);
  if (!first || first->bytes() <= 32 || first->bytes() > kMostFrameBytes) return false;
  std::set<std::tuple<std::int64_t, std::int64_t, unsigned>> seen;
  std::size_t in_step = 0;
  for (std::size_t i = 0; i < kFrames; ++i) {
    const std::optional<VdifFrame> frame = frame_at(i * first->bytes());
    if (!frame || !frame->is_like(*first) ||
        !seen.emplace(frame->second(), frame->number(), frame->thread()).second) {
      return false;
    }
    const std::int64_t later_s = frame->second() - first->second();
    if (later_s >= -1 && std::cmp_less_equal(later_s, i)) ++in_step;
  }
  return 2 * in_step >= kFrames;  // Some recorders stamp half of their threads wrongly.
}

std::unique_ptr<Recording> open_vdif(Candidate& candidate) {
  return std::make_unique<Vdif>(candidate, first_valid_frame(candidate.file()));
}

}  // namespace chirpd::io
