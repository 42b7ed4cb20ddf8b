#include "daemon/stream/stream_set.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "daemon/endpoint_error.hpp"
#include "daemon/reload/reload_rules.hpp"
#include "daemon/stream/budget.hpp"
#include "dsp/core/memory.hpp"
#include "io/sources/registry.hpp"

namespace chirpd::daemon {
namespace {

template <class Allocate>
void allocate_ring(const io::SourceOptions& options, const config::Origins& origins,
                   Allocate allocate) {
  try {
    allocate();
  } catch (const std::bad_alloc&) {
    throw origins.locate(
        "buffer", fmt::format("buffer of {} is {}.", dsp::describe_bytes(options.buffer_bytes),
                              dsp::describe_exhaustion()));
  }
}

using C = io::Counters;

/// A source counts these from its own start, which may lie before a stream's.
constexpr std::array kSourceTotals{
    &C::samples_overdue, &C::messages_rejected, &C::packets_reordered, &C::packets_repeated,
    &C::packets_short,   &C::packets_foreign,   &C::packets_overflowed};

void add_totals(io::Counters& counters, const io::Counters& earlier) {
  for (const auto total : kSourceTotals) counters.*total += earlier.*total;
  for (const auto total :
       {&C::samples_received, &C::samples_processed, &C::samples_dropped, &C::samples_unsearched,
        &C::samples_constant, &C::samples_missing, &C::samples_nonfinite, &C::samples_blanked,
        &C::detections, &C::detections_suppressed, &C::snippets_saved, &C::snippets_lost}) {
    counters.*total += earlier.*total;
  }
  counters.held_back_s += earlier.held_back_s;
  counters.busy_s += earlier.busy_s;
}

}  // namespace

struct StreamSet::Feed {
  io::SourceOptions opened;
  config::Origins origins;
  std::size_t ring_bytes = 0;
  std::unique_ptr<io::Source> source{};  ///< Null while it waits for another's address.
  bool started = false;
};

struct StreamSet::Member {
  StreamPlan plan;
  std::shared_ptr<Feed> feed;
  PreparedSearch search;  ///< Until it has a stream.
  std::unique_ptr<Stream> stream{};
  io::Counters earlier{};  ///< Of the stream that it has replaced at the same endpoint.
  io::Counters source_at_join{};
  bool leaving = false;
  bool done = false;
};

/// A plan's new parts, made but not yet in use.
struct StreamSet::Staged {
  struct Source {
    std::shared_ptr<Feed> feed;
    io::SourceOptions options;
    io::Ring::Memory memory{};  ///< For a running feed whose ring changes size.
  };
  struct Change {
    Member* member = nullptr;
    StreamPlan plan;
    PreparedSearch search;
    bool new_layout = false;
  };
  std::vector<Source> sources;  ///< In the plan's order.
  std::vector<const Member*> staying;
  std::list<Change> changes;
  std::list<Member> fresh;
  Changes report;
};

StreamSet::StreamSet(const RunPlan& plan, Surroundings surroundings)
    : around_(std::move(surroundings)) {
  first_ = std::make_unique<Staged>(stage(plan));
}

StreamSet::~StreamSet() {
  stop();
  hurry();
  // Before the mutex goes, since a stream takes it as it ends.
  for (Member& member : members_) member.stream.reset();
}

void StreamSet::start() {
  commit(*first_);
  first_.reset();
}

Changes StreamSet::apply(const RunPlan& plan) {
  Staged staged = stage(plan);
  commit(staged);
  return std::move(staged.report);
}

// Only the thread that stages changes the lists, so it reads them without the lock.
StreamSet::Staged StreamSet::stage(const RunPlan& plan) {
  Staged staged;
  for (std::size_t i = 0; i < plan.sources.size(); ++i) stage_source(plan, i, staged);
  for (const StreamPlan& stream : plan.streams) stage_stream(stream, staged);
  for (const Member& member : members_) {
    const std::string& name = member.plan.settings.name;
    if (plan.find(name) == nullptr) staged.report.removed.push_back(name);
  }
  return staged;
}

void StreamSet::stage_source(const RunPlan& plan, std::size_t index, Staged& staged) {
  const io::SourceOptions& options = plan.sources[index];
  const config::StreamSettings& first =
      std::ranges::find(plan.streams, index, &StreamPlan::source)->settings;
  Staged::Source& next = staged.sources.emplace_back(Staged::Source{nullptr, options});
  bool must_wait = false;
  for (const std::shared_ptr<Feed>& feed : feeds_) {
    const auto keeps = [&](const io::SourceOptions& other) {
      return can_become(feed->opened, other);
    };
    if (keeps(options)) next.feed = feed;
    if (std::ranges::none_of(plan.sources, keeps) && contend(feed->opened, options))
      must_wait = true;
  }
  if (!next.feed) {
    next.feed = std::make_shared<Feed>(Feed{options, first.origins, options.buffer_bytes});
    if (!must_wait) open(*next.feed);
  } else if (options.settings().buffer_bytes ? options.buffer_bytes != next.feed->ring_bytes
                                             : options.buffer_bytes > next.feed->ring_bytes) {
    allocate_ring(options, first.origins, [&] {
      next.memory = std::make_shared<dsp::SampleMemory>(options.buffer_bytes, options.memory);
    });
  }
}

void StreamSet::open(Feed& feed) {
  const io::SourceOptions& options = feed.opened;
  const io::Warn warn = around_.log.warnings(options.address().endpoint);
  allocate_ring(options, feed.origins, [&] {
    open_endpoint(feed.origins, options.address().setting(),
                  [&] { feed.source = io::source_kind(options.values).open(options, warn); });
  });
}

void StreamSet::stage_stream(const StreamPlan& plan, Staged& staged) {
  const config::StreamSettings& settings = plan.settings;
  const std::shared_ptr<Feed>& feed = staged.sources[plan.source].feed;
  const auto old = std::ranges::find_if(
      members_, [&](const Member& member) { return member.plan.settings.name == settings.name; });
  const bool stays = old != members_.end() && old->feed == feed;
  if (stays) staged.staying.push_back(&*old);
  if (stays && same_settings(old->plan.settings, settings) &&
      old->plan.backend.device == plan.backend.device &&
      old->plan.backend.threads == plan.backend.threads) {
    return;
  }
  (old == members_.end() ? staged.report.added : staged.report.changed).push_back(settings.name);

  dsp::SampleFacts expected = settings.samples();
  bool new_layout = false;
  if (const auto start = feed->started ? feed->source->ring().place().start : std::nullopt) {
    const config::StreamSettings& before =
        std::ranges::find(members_, feed, &Member::feed)->plan.settings;
    // A format or rate that the settings leave open stays as the sender has it.
    expected = expected.over({start->layout.format, start->layout.sample_rate_hz});
    if (!plan.search) expected = expected.over(dsp::facts_of(start->layout));
    new_layout = before.samples() != settings.samples() ||
                 before.get<io::SourceSettings>().clock != settings.get<io::SourceSettings>().clock;
  }
  try {
    DetectorFactory make = around_.detectors_on(plan.backend);
    if (plan.search) {
      make = within_budget(std::move(make), plan.backend, expected.input(), *plan.search);
    }
    PreparedSearch search = prepare_search(settings, expected, std::move(make));
    if (stays) {
      staged.changes.push_back({&*old, plan, std::move(search), new_layout});
    } else {
      staged.fresh.push_back({plan, feed, std::move(search)});
    }
  } catch (const dsp::SettingError& error) {
    throw settings.origins.locate(error);
  }
}

void StreamSet::commit(Staged& staged) {
  change_running(staged);
  const auto conclude = [this] {
    const std::lock_guard lock(mutex_);
    committing_ = false;
    around_.on_ended();
  };
  try {
    see_off();
    start_rest(staged);
  } catch (...) {
    conclude();
    throw;
  }
  conclude();
}

void StreamSet::change_running(Staged& staged) {
  const std::lock_guard lock(mutex_);
  if (stopping_) throw std::runtime_error("the daemon is stopping");
  committing_ = true;
  // Streams first, so that a change of layout reaches them after their own.
  for (Staged::Change& change : staged.changes) {
    change.member->plan = std::move(change.plan);
    change.member->stream->change(std::move(change.search), change.new_layout);
  }
  // A ring gets its new readers before the old ones leave, so that no sample goes unread. A stream
  // that moves must first end where it was, and may not hold up another's ring meanwhile.
  const auto is_added = [&](const Member& member) {
    return std::ranges::count(staged.report.added, member.plan.settings.name) > 0;
  };
  for (Member& member : staged.fresh) {
    const auto reads_on = [&](const Member& other) {
      return other.feed == member.feed && is_added(other);
    };
    const bool has_reader = std::ranges::count(staged.staying, member.feed, &Member::feed) > 0 ||
                            std::ranges::any_of(staged.fresh, reads_on);
    if (member.feed->started && (is_added(member) || !has_reader)) join(member);
  }
  for (const Staged::Source& source : staged.sources) {
    if (!source.feed->started) continue;
    source.feed->source->reconfigure(source.options, source.memory);
    if (source.memory) source.feed->ring_bytes = source.options.buffer_bytes;
  }
  for (Member& member : members_) {
    member.leaving = std::ranges::count(staged.staying, &member) == 0;
    if (!member.leaving) continue;
    if (std::ranges::count(staged.sources, member.feed, &Staged::Source::feed) > 0) {
      member.stream->retire();
    } else {
      member.feed->source->stop();
    }
  }
  for (auto next = staged.fresh.begin(); next != staged.fresh.end();) {
    const auto member = next++;
    if (member->stream && is_added(*member)) launch(staged.fresh, member);
  }
}

void StreamSet::see_off() {
  const auto all_gone = [this] {
    return std::ranges::all_of(members_, [](const Member& m) { return m.done || !m.leaving; });
  };
  std::unique_lock lock(mutex_);
  if (ended_.wait_for(lock, around_.patience, all_gone)) return;
  for (Member& member : members_) {
    if (member.leaving) member.stream->hurry();
  }
  ended_.wait(lock, all_gone);
}

void StreamSet::start_rest(Staged& staged) {
  std::list<Member> gone;
  std::unique_lock lock(mutex_);
  for (auto next = members_.begin(); next != members_.end();) {
    if (const auto member = next++; member->leaving) gone.splice(gone.end(), members_, member);
  }
  std::erase_if(feeds_, [&](const std::shared_ptr<Feed>& feed) {
    return std::ranges::count(staged.sources, feed, &Staged::Source::feed) == 0;
  });
  lock.unlock();

  for (const Member& old : gone) pass_on(old, staged);
  gone.clear();
  std::string problems;
  for (const Staged::Source& source : staged.sources) {
    try {
      if (!source.feed->source) open(*source.feed);
    } catch (const std::exception& error) {
      problems += fmt::format("{}\n  ", error.what());
    }
  }

  lock.lock();
  for (auto next = staged.fresh.begin(); next != staged.fresh.end();) {
    const auto member = next++;
    if (!member->feed->source) continue;
    if (!member->stream) join(*member);
    launch(staged.fresh, member);
  }
  for (const Staged::Source& source : staged.sources) {
    Feed& feed = *source.feed;
    if (!feed.source || std::exchange(feed.started, true)) continue;
    feeds_.push_back(source.feed);
    feed.source->start(
        [this](std::string_view why) { around_.on_failure("a source", std::string(why)); });
    if (stopping_) feed.source->stop();
  }
  if (!problems.empty()) {
    throw PartialReload(problems + "Its streams have ended, and the rest of the reload was made.");
  }
}

void StreamSet::pass_on(const Member& old, Staged& staged) {
  const std::string& name = old.plan.settings.name;
  around_.numbering[name] = old.stream->numbering();
  for (Member& member : staged.fresh) {
    if (member.feed->opened.address().endpoint != old.feed->opened.address().endpoint) continue;
    if (member.plan.settings.name == name) member.earlier = counters_of(old);
    if (!member.feed->source) member.feed->opened.handover = old.feed->source->hand_over();
  }
}

void StreamSet::join(Member& member) {
  const std::string& name = member.plan.settings.name;
  const auto show = [this, name](const dsp::Picture& picture) {
    around_.events.offer(name, picture);
  };
  member.source_at_join = member.feed->source->counters();
  member.stream = std::make_unique<Stream>(std::move(member.search), member.feed->source->ring(),
                                           around_.events, around_.log.warnings("stream " + name),
                                           StreamOutputs{around_.snippets, around_.run, show});
}

void StreamSet::launch(std::list<Member>& from, std::list<Member>::iterator member) {
  const std::string& name = member->plan.settings.name;
  member->stream->continue_from(around_.numbering[name]);
  member->stream->watch(watched_.contains(name));
  member->stream->start([this, member, name](const std::optional<std::string>& failure) {
    if (failure) around_.on_failure("stream " + name, *failure);
    const std::lock_guard lock(mutex_);
    member->done = true;
    ended_.notify_all();
    around_.on_ended();
  });
  members_.splice(members_.end(), from, member);
}

void StreamSet::stop() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  for (const std::shared_ptr<Feed>& feed : feeds_) feed->source->stop();
}

void StreamSet::hurry() {
  const std::lock_guard lock(mutex_);
  for (Member& member : members_) member.stream->hurry();
}

bool StreamSet::finished() const {
  const std::lock_guard lock(mutex_);
  return stopping_ && !committing_ && std::ranges::all_of(members_, &Member::done);
}

void StreamSet::watch(const std::string& stream, bool watched) {
  const std::lock_guard lock(mutex_);
  if (watched) {
    watched_.insert(stream);
  } else {
    watched_.erase(stream);
  }
  for (Member& member : members_) {
    if (member.plan.settings.name == stream) member.stream->watch(watched);
  }
}

io::Counters StreamSet::counters_of(const Member& member) {
  io::Counters counters = member.stream->counters(member.feed->source->counters());
  for (const auto total : kSourceTotals) counters.*total -= member.source_at_join.*total;
  counters.held_back_s -= member.source_at_join.held_back_s;
  add_totals(counters, member.earlier);
  return counters;
}

std::vector<StreamSet::Reading> StreamSet::read() const {
  const std::lock_guard lock(mutex_);
  std::vector<Reading> readings;
  readings.reserve(members_.size());
  for (const Member& member : members_) {
    readings.push_back({member.plan.settings.name, member.plan.backend, counters_of(member),
                        member.stream->next_sample(), member.stream->meter().step_began(),
                        member.done});
  }
  return readings;
}

void StreamSet::roll_meters() {
  const std::lock_guard lock(mutex_);
  for (Member& member : members_) member.stream->meter().roll();
}

}  // namespace chirpd::daemon
