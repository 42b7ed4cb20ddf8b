#include "daemon/stream/stream.hpp"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "daemon/free_memory.hpp"
#include "daemon/stream/snippet_cutter.hpp"
#include "io/sources/source.hpp"

namespace chirpd::daemon {
namespace {

// Shares of the ring. Shedding starts before the ring is full, when the source would drop for all.
constexpr double kFarBehind = 0.7;
constexpr double kKeepingUp = 0.25;

constexpr std::chrono::seconds kNoiseInterval(1);

/// A GPU with a small bank is quicker than the copy that would guard against it.
bool may_be_slow(const dsp::Plan* plan) {
  return plan != nullptr && (plan->device_bytes == 0 || plan->trials >= 1024);
}

/// A small batch on a GPU is mostly launches, which queue for the driver's lock, and a wait that
/// spins. Streams that take turns at that sleep instead, and find a larger batch next time. The
/// patience is that of a few small batches, so that a slow search holds up no other for long.
std::unique_lock<std::timed_mutex> await_turn_to_drain(const dsp::Plan* plan) {
  constexpr std::chrono::microseconds kPatience(500);
  static std::timed_mutex turn;
  if (plan == nullptr || plan->device_bytes == 0) return {};
  return {turn, kPatience};
}

}  // namespace

Stream::Stream(PreparedSearch search, io::Ring& ring, io::EventSink& events, io::Warn warn,
               StreamOutputs outputs)
    : pipeline_(std::move(search), events, warn),
      ring_(ring),
      reader_(ring, outputs.snippets != nullptr ? io::Ring::Reader::kHalf : 0) {
  Pipeline::Taps taps{.viewer = std::move(outputs.viewer)};
  if (outputs.snippets != nullptr) {
    cutter_ = std::make_unique<SnippetCutter>(*outputs.snippets, std::move(outputs.run),
                                              SampleHistory(&reader_), pipeline_, std::move(warn));
    taps.snippet = std::bind_front(&SnippetCutter::cut, cutter_.get());
  }
  pipeline_.set_taps(std::move(taps));
}

Stream::~Stream() {
  if (thread_.joinable()) thread_.join();
}

void Stream::start(OnDone on_done) {
  thread_ = std::thread([this, on_done = std::move(on_done)] {
    pthread_setname_np(pthread_self(), "stream");
    std::optional<std::string> failure;
    try {
      join_ring();
      read_until_closed();
    } catch (const std::exception& error) {
      failure = error.what();
      pipeline_.fail(*failure);
    }
    if (cutter_) cutter_->save(true);
    reader_.leave();
    on_done(std::move(failure));
  });
}

void Stream::change(PreparedSearch search, bool new_layout) {
  std::optional<Change> next(Change{std::move(search), new_layout});
  {
    const std::lock_guard lock(change_mutex_);
    if (change_ && change_->new_layout) next->new_layout = true;
    change_.swap(next);
    changing_ = true;
  }
  reader_.wake();
}

void Stream::retire() {
  retired_ = true;
  reader_.close();
}

io::Counters Stream::counters(const io::Counters& source) const {
  const io::Place& joined = reader_.joined();
  const auto since = [](std::uint64_t now, std::uint64_t then) {
    return now - std::min(now, then);
  };
  io::Counters counters = source;
  pipeline_.read_counters(counters);
  counters.samples_dropped += since(source.samples_dropped, joined.dropped);
  counters.samples_missing = since(source.samples_missing, joined.missing);
  // The source's were read a moment earlier, and must not seem to trail these.
  counters.samples_received =
      std::max(since(source.samples_received, joined.received),
               counters.samples_processed + counters.samples_dropped + counters.samples_unsearched);
  counters.buffer_fill = reader_.fill();
  meter_.read(counters);
  if (const auto arrival = reader_.timed_arrival()) {  // Under overload, that is the longest.
    const std::chrono::duration<double> waited = StreamMeter::Clock::now() - *arrival;
    counters.latency_s = std::max(counters.latency_s.value_or(0), waited.count());
  }
  if (cutter_) cutter_->read_counters(counters);
  return counters;
}

void Stream::join_ring() {
  const io::Place& place = reader_.joined();
  if (!place.start) return;
  skip_bytes_ = place.skip_bytes;
  pipeline_.join(*place.start, place.frame_start);
  if (place.stalled) pipeline_.mark(io::Stalled{});
  if (cutter_) cutter_->begin_run(reader_.position() + skip_bytes_);
}

void Stream::read_until_closed() {
  for (bool drained = true;;) {
    // What came during the last push waits for the next batch. A push to a GPU takes as long as
    // the time between small messages, so the ring might otherwise never be found dry.
    const bool due = !drained && reader_.caught_up();
    if (due) reader_.release();
    const io::Ring::Reader::Item item =
        due ? io::Ring::Reader::Dry{} : reader_.next(bytes_per_call());
    // After next(), since samples that were sent after a change must find it made.
    if (changing_ && pipeline_.bytes_to_next_sample() == 0) step([this] { take_change(); });
    if (std::holds_alternative<io::Ring::Reader::Closed>(item)) break;
    const bool dry = std::holds_alternative<io::Ring::Reader::Dry>(item);
    if (const auto* mark = std::get_if<io::Mark>(&item)) {
      step([&] { take(*mark); });
    } else if (const auto* bytes = std::get_if<std::span<const std::byte>>(&item)) {
      step([&] { take(*bytes); });
    } else if (drained) {
      reader_.wait();
    } else {
      const auto turn = await_turn_to_drain(pipeline_.plan());
      step([this] { parked([this] { pipeline_.drain(); }); });
    }
    drained = dry;
  }
  if (retired_) step([this] { take(io::End{}); });
}

template <class Work>
void Stream::step(Work work) {
  meter_.begin_step();
  const double before_s = pipeline_.signal_s();
  pipeline_.watch(watched_);
  work();
  if (cutter_) cutter_->save(false);
  if (const auto now = StreamMeter::Clock::now(); now >= noise_due_) {
    const std::optional<double> noise_dbfs = pipeline_.noise_dbfs();
    if (noise_dbfs) noise_due_ = now + kNoiseInterval;
    meter_.set_noise(noise_dbfs);
  }
  meter_.end_step(pipeline_.signal_s() - before_s, reader_.take_arrival());
}

template <class Work>
void Stream::parked(Work work) {
  if (!may_drop()) return work();
  reader_.park(true);
  try {
    work();
  } catch (...) {
    reader_.park(false);
    throw;
  }
  reader_.park(false);
}

void Stream::take(const io::Mark& mark) {
  parked([&] { pipeline_.mark(mark); });
  if (cutter_) cutter_->mark(mark);
}

void Stream::take(std::span<const std::byte> bytes) {
  const std::size_t skipped = std::min(skip_bytes_, bytes.size());
  skip_bytes_ -= skipped;
  bytes = bytes.subspan(skipped);
  if (bytes.empty()) return;
  if (should_shed()) {
    parked([&] { pipeline_.shed(bytes.size()); });
  } else if (may_drop() && may_be_slow(pipeline_.plan()) && reader_.has_neighbours()) {
    // One batch can outlast the ring, and must not cost the other streams their samples.
    copy_.assign(bytes.begin(), bytes.end());
    parked([this] { pipeline_.samples(copy_); });
  } else {
    pipeline_.samples(bytes);
  }
}

void Stream::take_change() {
  std::unique_lock lock(change_mutex_);
  Change change = std::move(change_.value());
  change_.reset();
  changing_ = false;
  lock.unlock();
  pipeline_.change(std::move(change.search), change.new_layout);
  release_free_memory();
}

std::size_t Stream::bytes_per_call() const {
  if (const std::size_t rest = pipeline_.bytes_to_next_sample(); changing_ && rest > 0) return rest;
  // A part of the ring at most, so that the source can fill the rest meanwhile.
  const std::size_t part = std::max<std::size_t>(ring_.capacity() / (cutter_ ? 8 : 4), 1);
  const dsp::Plan* plan = pipeline_.plan();
  return plan != nullptr && plan->batch_bytes > 0 ? std::min(plan->batch_bytes, part) : part;
}

bool Stream::may_drop() const {
  return pipeline_.settings().get<io::SourceSettings>().when_full == io::WhenFull::drop;
}

bool Stream::should_shed() {
  // Only a stream that alone is behind sheds; if all are, the source drops.
  const double fill = may_drop() ? reader_.fill() : 0;
  shedding_ = shedding_ ? fill > kKeepingUp : fill > kFarBehind && reader_.least_fill() < fill / 2;
  return shedding_ || hurried_ || reader_.overtaken();
}

}  // namespace chirpd::daemon
