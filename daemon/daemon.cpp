#include "daemon/daemon.hpp"

#include <fmt/format.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>

#include <csignal>
#include <cstdlib>
#include <future>
#include <utility>  // Boost 1.74's Asio needs it first.

#include <boost/asio/post.hpp>

#include "daemon/check/plan_report.hpp"
#include "daemon/control/control_commands.hpp"
#include "daemon/control/control_socket.hpp"
#include "daemon/control/status_board.hpp"
#include "daemon/endpoint_error.hpp"
#include "daemon/loop_waits.hpp"
#include "daemon/outlet.hpp"
#include "daemon/reload/reloader.hpp"
#include "daemon/stores.hpp"
#include "daemon/stream/stream_set.hpp"
#include "daemon/web/audience.hpp"
#include "daemon/web/server.hpp"
#include "io/events/event_json.hpp"
#include "io/sinks/node.hpp"
#include "io/sinks/registry.hpp"
#include "io/snippets/snippet_store.hpp"
#include "io/system/descriptor.hpp"
#include "io/system/worker.hpp"

namespace chirpd::daemon {
namespace {

namespace asio = boost::asio;
using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kHealthInterval(1);

/// What the disks get past StopTimes::abandon.
constexpr std::chrono::milliseconds kLastWriteTime(400);

constexpr std::size_t kMaxWaitingRequests = 64;
constexpr std::string_view kTooManyRequests = "too many requests are waiting; try again";

/// These are read from a descriptor, not handled, so that no ZeroMQ call is ever interrupted.
sigset_t loop_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, signal);
  return signals;
}

int open_signal_descriptor() {
  const sigset_t signals = loop_signals();
  return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

/// A backlog counts events, so where they are large, fewer wait.
std::size_t backlog_for(const RunPlan& plan) {
  constexpr std::size_t kBacklogBytes = std::size_t{256} << 20;
  constexpr std::size_t kBytesPerPoint = 24;
  std::size_t events = io::kMaxBacklog;
  for (const StreamPlan& stream : plan.streams) {
    const auto& spectrum = stream.settings.get<SpectrumSettings>();
    if (spectrum.interval_s)
      events = std::min(events, kBacklogBytes / (kBytesPerPoint * spectrum.points));
  }
  return events;
}

/// They take their time over the last events side by side.
void close_sinks(std::vector<io::Sink>& sinks) {
  std::vector<std::future<void>> closing;
  closing.reserve(sinks.size());
  for (auto& sink : sinks) {
    closing.push_back(
        std::async(std::launch::async | std::launch::deferred, [&sink] { sink = nullptr; }));
  }
}

void log_start(const RunPlan& plan, Log& log) {
  log.set_level(plan.get<LogSettings>().level);
  log.write("back end " + describe(plan.backend));
  for (const StreamPlan& stream : plan.streams) {
    const bool elsewhere = stream.backend.device != plan.backend.device;
    log.write(fmt::format("stream {}: {}{}{}", stream.settings.name,
                          describe_source(stream.settings),
                          elsewhere ? "; on " + stream.backend.hardware : "",
                          stream.search ? "" : "; a header must give format and sample-rate"));
  }
  std::string sockets;
  for (const io::SinkKind& sink : io::sink_kinds()) {
    const std::string address = sink.address(plan.values);
    if (!address.empty()) sockets += fmt::format("{} on {}, ", sink.label, address);
  }
  log.write(sockets + "control on " + plan.get<ControlSettings>().endpoint);
  if (const std::string& http = plan.get<web::HttpSettings>().address; !http.empty())
    log.write(fmt::format("the live page is at http://{}/", http));
  for (const std::string& warning : plan.access.warnings) log.write(Log::Level::warning, warning);
}

}  // namespace

class Daemon::Loop {
 public:
  Loop(const RunPlan& plan, Providers providers, Log& log, StopTimes stop_times)
      : log_(log),
        stop_times_(stop_times),
        node_(io::node_name(plan.values)),
        stores_(plan, log, [this] { post([this] { release_events(); }); }),
        board_(node_, run_, plan.backend, log, stores_.earlier_seqs()),
        outlet_(node_, run_, stores_.journal.get(), std::bind_front(&Loop::send, this)) {
    bind(plan);
    std::map<std::string, Numbering> numbering;
    for (const auto& [name, seq] : stores_.earlier_seqs()) numbering[name].seq = seq;
    streams_.emplace(
        plan, StreamSet::Surroundings{.detectors_on = std::move(providers.detectors_on),
                                      .events = events_,
                                      .log = log,
                                      .snippets = stores_.snippets.get(),
                                      .run = run_,
                                      .numbering = std::move(numbering),
                                      .patience = stop_times.search,
                                      .on_failure =
                                          [this](const std::string& what, const std::string& why) {
                                            post([this, what, why] { fail(what, why); });
                                          },
                                      .on_ended =
                                          [this] {
                                            post([this] {
                                              if (streams_->finished()) context_.stop();
                                            });
                                          }});
    reloader_.emplace(plan, std::move(providers.read_settings), *streams_, stores_, log);
    log_start(plan, log);
  }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  ~Loop() {
    events_.close();
    streams_->stop();
    streams_->hurry();
  }

  Outcome run() {
    streams_->start();
    publish_health(Clock::now());
    notify("READY=1");
    feed_watchdog(Clock::now());
    read_signals();
    serve_control();
    context_.run();

    events_.close();
    take_events();
    const Clock::time_point deadline = stop_began_ + stop_times_.abandon + kLastWriteTime;
    if (!stores_.finish(deadline)) outcome_.abandoned = true;
    outlet_.release_all();
    for (io::Worker* worker : {&reloads_, &replays_}) {
      if (!worker->finish({}) && !worker->finish(deadline)) outcome_.abandoned = true;
    }
    if (!notices_.finish(Clock::now() + kLastWriteTime)) notices_.detach();
    web_.reset();
    control_watch_.reset();
    control_.reset();
    close_sinks(sinks_);
    return outcome_;
  }

  void stop() {
    post([this] { begin_stopping(); });
  }

 private:
  void post(std::function<void()> work) { asio::post(context_, std::move(work)); }

  /// sd_notify() waits while systemd's socket is full, which the loop must not.
  void notify(const char* state) {
    if (std::getenv("NOTIFY_SOCKET") != nullptr) notices_.add([state] { sd_notify(0, state); });
  }

  void bind(const RunPlan& plan) {
    for (const io::SinkKind& kind : io::sink_kinds()) {
      if (kind.address(plan.values).empty()) continue;
      const auto meter = std::make_shared<io::SinkMeter>();
      if (kind.queue != io::SinkKind::Queue::none)
        board_.add_sink(std::string(kind.setting()), meter);
      open_endpoint(plan.origins, kind.setting(), [&] {
        sinks_.push_back(open_sink(
            kind, {plan.values, plan.access.keys, log_.warnings(std::string(kind.setting())),
                   backlog_for(plan), meter, run_, stores_.journal.get()}));
      });
    }
    open_endpoint(plan.origins, "control", [&] {
      control_.emplace(plan.get<ControlSettings>().endpoint, plan.access.keys,
                       log_.warnings("control"));
    });
    control_watch_.emplace(context_, control_->fd());
    const std::string& http = plan.get<web::HttpSettings>().address;
    if (http.empty()) return;
    open_endpoint(plan.origins, "http", [&] {
      web_.emplace(
          context_, web::Options{http, plan.access.http_keys, plan.get<io::SnippetSettings>().path},
          web::Hooks{[this] { return status(); },
                     [this](const std::string& stream, bool on) { streams_->watch(stream, on); }},
          log_.warnings("http"));
    });
  }

  void read_signals() {
    for (signalfd_siginfo info{}; ::read(signals_.get(), &info, sizeof(info)) > 0;) {
      if (info.ssi_signo == SIGHUP) {
        reload([](const std::string& /*reply*/) {});
      } else {
        begin_stopping();
      }
    }
    signal_watch_.when_readable([this] { read_signals(); });
  }

  using Reply = std::function<void(const std::string&)>;

  /// One request a turn, so that a busy client cannot keep events from being published.
  void serve_control() {
    const bool served = control_->take_one([this](const auto& envelope, std::string_view text) {
      answer_request(parse_request(text), [this, envelope](const std::string& reply) {
        control_->reply(envelope, reply);
        serve_control_soon();
      });
    });
    if (served) {
      serve_control_soon();
    } else {
      control_watch_->when_readable([this] { serve_control(); });
    }
  }

  void serve_control_soon() {
    if (std::exchange(control_due_, true)) return;
    post([this] {
      control_due_ = false;
      serve_control();
    });
  }

  void answer_request(const Request& request, const Reply& reply) {
    if (!request.error.empty()) return reply(refusal_reply(request.error));
    if (request.command == "events") return replay(request, reply);
    if (request.command == "reload") return reload(reply);
    reply(status_reply(status()));
  }

  void reload(const Reply& reply) {
    if (board_.stopping()) return reply(refusal_reply("the daemon is stopping"));
    const bool queued = reloads_.add([this, reply] {
      post([this, reply, result = reloader_->reload()] {
        board_.set_reload(result.error, result.left_out);
        if (web_) {
          web_->set_keys(result.http_keys);
          for (const std::string& stream : result.changes.removed) web_->audience().forget(stream);
        }
        if (!board_.stopping()) notify("READY=1");
        reply(result.error ? refusal_reply(*result.error) : reload_reply(result.changes));
      });
    });
    if (!queued) return reply(refusal_reply(kTooManyRequests));
    notify("RELOADING=1");
  }

  void replay(const Request& request, const Reply& reply) {
    if (!stores_.journal)
      return reply(refusal_reply("there is no journal; set journal to keep events"));
    const StreamStatus* stream = board_.find(request.stream);
    if (stream == nullptr)
      return reply(refusal_reply("there is no stream " + dsp::quote(request.stream)));
    const bool queued = replays_.add([this, request, reply, newest = stream->seq] {
      std::string text;
      try {
        text = events_reply(
            stores_.journal->replay(request.stream, request.after, newest, request.limit), newest);
      } catch (const std::exception& error) {
        text = refusal_reply(fmt::format("the journal cannot be read: {}", error.what()));
      }
      post([reply, text = std::move(text)] { reply(text); });
    });
    if (!queued) reply(refusal_reply(kTooManyRequests));
  }

  Status status() {
    board_.set_journal(outlet_.state(), outlet_.failure());
    return board_.status(streams_->read());
  }

  void publish_health(Clock::time_point due) {
    release_events();
    streams_->roll_meters();
    for (const auto& [name, stream] : status().streams) {
      board_.remember_counters(name);
      outlet_.pass({name, stream.segment, stream.seq, stream.counters});
    }
    // After a suspension the missed ones are not made up.
    const Clock::time_point now = Clock::now();
    const Clock::time_point next = (now < due + kHealthInterval ? due : now) + kHealthInterval;
    when_due(health_timer_, next, [this, next] { publish_health(next); });
  }

  /// It is fed once every stream has been idle or has finished a step since it was last fed.
  void feed_watchdog(Clock::time_point fed) {
    std::uint64_t timeout_us = 0;
    if (sd_watchdog_enabled(0, &timeout_us) <= 0) return;
    const std::chrono::microseconds interval(
        std::clamp<std::uint64_t>(timeout_us / 4, 1000, 1'000'000));
    const Clock::time_point now = Clock::now();
    const bool stuck = std::ranges::any_of(streams_->read(), [&](const StreamSet::Reading& stream) {
      return !stream.done && stream.busy_since && *stream.busy_since < fed;
    });
    if (!stuck) notify("WATCHDOG=1");
    when_due(watchdog_timer_, now + interval,
             [this, fed = stuck ? fed : now] { feed_watchdog(fed); });
  }

  /// Events stay in their queue, and in the end hold their streams back, while the outlet is full.
  void release_events() {
    outlet_.release(Clock::now());
    if (outlet_.has_room()) take_events();
  }

  void take_events() {
    events_.take(batch_);
    outlet_.take(batch_, Clock::now());
  }

  void send(const io::Event& event, io::Timestamp wall_time, const std::string& json) {
    if (is_for_viewers(event)) {
      if (web_)
        web_->audience().add_picture(event.stream, std::get<io::SpectrumEvent>(event.body).picture);
      return;
    }
    board_.follow(event);
    for (const io::Sink& sink : sinks_) sink({event, {run_, wall_time, node_}, json});
    if (web_) web_->audience().add_event(io::type_name(event), event.stream, json);
  }

  void fail(std::string_view what, std::string_view why) {
    outcome_.failed = true;
    log_.write(Log::Level::error, fmt::format("{} has failed: {}", what, why));
    begin_stopping();
  }

  void begin_stopping() {
    if (board_.stopping()) return;
    board_.set_stopping();
    log_.write("stopping");
    notify("STOPPING=1");
    streams_->stop();
    if (streams_->finished()) context_.stop();
    stop_began_ = Clock::now();
    when_due(stop_timer_, stop_began_ + stop_times_.search, [this] {
      streams_->hurry();
      when_due(stop_timer_, stop_began_ + stop_times_.abandon, [this] { abandon(); });
    });
  }

  void abandon() {
    const std::vector<StreamSet::Reading> streams = streams_->read();
    events_.close();
    take_events();
    const std::string problem = "stopped in the middle of a batch; open tracks were not reported";
    const Status now = board_.status(streams);
    batch_.clear();
    for (std::size_t i = 0; i < streams.size(); ++i) {
      if (streams[i].done) continue;
      const auto& [name, sent] = now.streams[i];
      const io::Event* held = outlet_.last_held(name);
      const std::uint64_t segment = held != nullptr ? held->segment : sent.segment;
      std::uint64_t seq = held != nullptr ? held->seq : sent.seq;
      const io::Counters& counters = streams[i].counters;
      const std::int64_t next = streams[i].next_sample;
      batch_.push_back({name, segment, ++seq, io::ErrorEvent{next, problem}});
      batch_.push_back({name, segment, ++seq, io::Gap{io::Gap::Cause::overload, next}});
      batch_.push_back({name, segment, ++seq, io::EndEvent{counters.samples_received}});
    }
    outlet_.take(batch_, Clock::now());
    outcome_.abandoned = true;
    context_.stop();
  }

  Log& log_;
  StopTimes stop_times_;
  std::string node_;
  std::string run_ = io::new_run_name();
  io::Worker notices_{"notify", kMaxWaitingRequests};

  // Destroyed from the bottom up: each thread before what it uses, and all before the context.
  asio::io_context context_{1};
  asio::steady_timer health_timer_{context_};
  asio::steady_timer watchdog_timer_{context_};
  asio::steady_timer stop_timer_{context_};
  io::Descriptor signals_{open_signal_descriptor(), "signalfd"};
  Watch signal_watch_{context_, signals_.get()};
  Stores stores_;
  StatusBoard board_;
  Outlet outlet_;
  std::vector<io::Sink> sinks_;
  std::optional<ControlSocket> control_;
  std::optional<Watch> control_watch_;
  bool control_due_ = false;
  EventQueue events_{[this] { post([this] { release_events(); }); }};
  std::vector<io::Event> batch_;
  std::optional<StreamSet> streams_;
  std::optional<web::Server> web_;
  std::optional<Reloader> reloader_;
  io::Worker reloads_{"reload", kMaxWaitingRequests};
  io::Worker replays_{"replay", kMaxWaitingRequests};
  Clock::time_point stop_began_;
  Outcome outcome_;
};

Daemon::Daemon(const RunPlan& plan, Providers providers, Log& log, StopTimes stop_times)
    : loop_(std::make_unique<Loop>(plan, std::move(providers), log, stop_times)) {}

Daemon::~Daemon() = default;

Daemon::Outcome Daemon::run() { return loop_->run(); }

void Daemon::stop() { loop_->stop(); }

void Daemon::block_signals() {
  const sigset_t signals = loop_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace chirpd::daemon
