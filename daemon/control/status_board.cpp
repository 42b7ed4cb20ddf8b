#include "daemon/control/status_board.hpp"

#include <fmt/core.h>

#include <utility>

namespace chirpd::daemon {

StatusBoard::StatusBoard(std::string node, std::string run, dsp::Backend backend, Log& log,
                         const io::SeqByStream& earlier)
    : log_(log),
      journal_warn_(log.limited("the journal", Log::Level::error)),
      base_{std::move(run), 0, std::move(backend), {}} {
  base_.node = std::move(node);
  for (const auto& [name, seq] : earlier) entry(name).status.seq = seq;
}

StatusBoard::Entry& StatusBoard::entry(const std::string& stream) {
  const auto [found, added] = entries_.try_emplace(stream);
  if (added) {
    const std::string subject = "stream " + stream;
    found->second = {{},
                     log_.limited(subject, Log::Level::info),
                     log_.warnings(subject),
                     log_.limited(subject, Log::Level::debug)};
  }
  return found->second;
}

void StatusBoard::follow(const io::Event& event) {
  Entry& stream = entry(event.stream);
  if (const std::optional<std::string> line = stream.status.follow(event)) {
    const bool loss = std::holds_alternative<io::Gap>(event.body) ||
                      std::holds_alternative<io::Stalled>(event.body) ||
                      std::holds_alternative<io::ErrorEvent>(event.body);
    (loss ? stream.warn : stream.inform)(*line);
  } else if (const auto* found = std::get_if<io::DetectionEvent>(&event.body);
             found != nullptr && log_.takes(Log::Level::debug)) {
    stream.trace(fmt::format("track {} at sample {}, {:.1f} dB", found->detection.track,
                             found->detection.sample, found->detection.snr_db));
  }
}

void StatusBoard::set_journal(io::Counters::Journal state,
                              const std::optional<std::string>& error) {
  journal_ = state;
  if (std::exchange(base_.journal_error, error) == error) return;
  if (error) {
    journal_warn_(fmt::format("it is failing, and events are published without it: {}", *error));
  } else {
    log_.write("the journal works again");
  }
}

Status StatusBoard::status(const std::vector<StreamSet::Reading>& streams) {
  const auto now = std::chrono::steady_clock::now();
  const auto since = [&](auto then) { return std::chrono::duration<double>(now - then).count(); };
  Status status = base_;
  status.uptime_s = since(began_);
  for (const auto& [setting, meter] : sinks_) status.sinks.emplace_back(setting, meter->read());
  for (const StreamSet::Reading& reading : streams) {
    StreamStatus& stream = entry(reading.name).status;
    stream.update(reading.counters);
    stream.counters.journal = journal_;
    stream.step_s = since(reading.busy_since.value_or(now));
    if (reading.backend.kind == dsp::BackendKind::cuda) stream.device = reading.backend.device;
    status.streams.emplace_back(reading.name, stream);
  }
  return status;
}

const StreamStatus* StatusBoard::find(const std::string& stream) const {
  const auto found = entries_.find(stream);
  return found == entries_.end() ? nullptr : &found->second.status;
}

}  // namespace chirpd::daemon
