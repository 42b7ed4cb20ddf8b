#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "daemon/event_queue.hpp"
#include "daemon/log.hpp"
#include "daemon/reload/changes.hpp"
#include "daemon/run_plan.hpp"
#include "daemon/stream/stream.hpp"

namespace chirpd::daemon {

/// A reload that went wrong after it had begun to change things.
class PartialReload : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The sources and streams that are running. start() and apply() are for one thread at a time, and
/// the rest, which never waits for them, for any.
class StreamSet {
 public:
  struct Surroundings {
    std::function<DetectorFactory(const dsp::Backend&)> detectors_on;
    EventQueue& events;
    Log& log;
    io::SnippetStore* snippets = nullptr;
    std::string run;
    std::map<std::string, Numbering> numbering;  ///< Of streams that have ended.
    std::chrono::milliseconds patience;          ///< With a stream that a reload ends.

    // These are called from its threads.
    std::function<void(std::string what, std::string why)> on_failure;
    std::function<void()> on_ended;  ///< finished() may have come true.
  };

  /// Binds the sources and makes the detectors. Throws as Daemon's constructor does.
  StreamSet(const RunPlan& plan, Surroundings surroundings);
  StreamSet(const StreamSet&) = delete;
  StreamSet& operator=(const StreamSet&) = delete;

  /// Waits for any detector that is in the middle of a call.
  ~StreamSet();

  void start();

  /// Changes over to a plan, and returns once the streams that it drops have ended. All that is new
  /// is made first, so if that throws, nothing has changed. Only a socket that takes another's
  /// address has to come later; if it fails, its streams are left out: PartialReload.
  Changes apply(const RunPlan& plan);

  /// Makes every stream act as on `end`.
  void stop();
  void hurry();

  /// Stopped, and every stream has ended.
  [[nodiscard]] bool finished() const;

  /// Turns a stream's pictures on or off, also for one that a reload adds later.
  void watch(const std::string& stream, bool watched);

  struct Reading {
    std::string name;
    dsp::Backend backend;
    io::Counters counters;
    std::int64_t next_sample = 0;
    std::optional<StreamMeter::Clock::time_point> busy_since;
    bool done = false;
  };
  [[nodiscard]] std::vector<Reading> read() const;

  /// See StreamMeter::roll().
  void roll_meters();

 private:
  struct Feed;
  struct Member;
  struct Staged;

  [[nodiscard]] Staged stage(const RunPlan& plan);
  void stage_source(const RunPlan& plan, std::size_t index, Staged& staged);
  void stage_stream(const StreamPlan& plan, Staged& staged);
  void open(Feed& feed);
  void commit(Staged& staged);
  void change_running(Staged& staged);
  void see_off();
  void start_rest(Staged& staged);
  void pass_on(const Member& old, Staged& staged);
  void join(Member& member);
  void launch(std::list<Member>& from, std::list<Member>::iterator member);
  [[nodiscard]] static io::Counters counters_of(const Member& member);

  Surroundings around_;
  std::unique_ptr<Staged> first_;  ///< Until start().

  mutable std::mutex mutex_;
  std::condition_variable ended_;
  std::vector<std::shared_ptr<Feed>> feeds_;
  std::list<Member> members_;
  std::set<std::string> watched_;
  bool committing_ = false;
  bool stopping_ = false;
};

}  // namespace chirpd::daemon
