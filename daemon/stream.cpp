#include "daemon/stream.hpp"

#include <pthread.h>

#include <algorithm>
#include <utility>

namespace chirpd::daemon {
namespace {

// Shares of the ring. Shedding starts before the ring is full, when the source would drop for all.
constexpr double kFarBehind = 0.7;
constexpr double kKeepingUp = 0.25;

}  // namespace

Stream::Stream(const config::StreamSettings& settings, io::Ring& ring,
               DetectorFactory make_detector, io::EventSink& events, io::Warn warn)
    : pipeline_(settings, settings.source.samples, std::move(make_detector), events,
                std::move(warn)),
      reader_(ring),
      ring_bytes_(ring.capacity()),
      may_drop_(settings.source.when_full == config::WhenFull::drop) {}

Stream::~Stream() {
  if (thread_.joinable()) thread_.join();
}

void Stream::start(OnDone on_done) {
  thread_ = std::thread([this, on_done = std::move(on_done)] {
    pthread_setname_np(pthread_self(), "stream");
    std::optional<std::string> failure;
    try {
      read_until_closed();
    } catch (const std::exception& error) {
      failure = error.what();
      pipeline_.fail(*failure);
    }
    reader_.leave();
    on_done(std::move(failure));
  });
}

io::Counters Stream::counters(const io::Counters& source) const {
  io::Counters counters = source;
  pipeline_.read_counters(counters);
  counters.samples_dropped += source.samples_dropped;
  // The source's were read a moment earlier, and must not seem to trail these.
  counters.samples_received =
      std::max(counters.samples_received, counters.samples_processed + counters.samples_dropped);
  counters.buffer_fill = reader_.fill();
  return counters;
}

void Stream::read_until_closed() {
  for (bool drained = true;;) {
    const io::Ring::Reader::Item item = reader_.next(bytes_per_call());
    if (std::holds_alternative<io::Ring::Reader::Closed>(item)) return;
    const bool dry = std::holds_alternative<io::Ring::Reader::Dry>(item);
    if (const auto* mark = std::get_if<io::Mark>(&item)) {
      pipeline_.mark(*mark);
    } else if (const auto* bytes = std::get_if<std::span<const std::byte>>(&item)) {
      if (should_shed()) {
        pipeline_.shed(bytes->size());
      } else {
        pipeline_.samples(*bytes);
      }
    } else if (drained) {
      reader_.wait();
    } else {
      pipeline_.drain();
    }
    drained = dry;
  }
}

std::size_t Stream::bytes_per_call() const {
  // A part of the ring at most, so that the source can fill the rest meanwhile.
  const std::size_t part = std::max<std::size_t>(ring_bytes_ / 4, 1);
  const dsp::Plan* plan = pipeline_.plan();
  return plan != nullptr && plan->batch_bytes > 0 ? std::min(plan->batch_bytes, part) : part;
}

bool Stream::should_shed() {
  if (may_drop_) {
    // Only a stream that alone is behind sheds; if all are, the source drops.
    const double fill = reader_.fill();
    shedding_ =
        shedding_ ? fill > kKeepingUp : fill > kFarBehind && reader_.least_fill() < fill / 2;
  }
  return shedding_ || hurried_;
}

}  // namespace chirpd::daemon
