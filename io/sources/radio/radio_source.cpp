#include "io/sources/radio/radio_source.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <string>
#include <utility>

#include "io/sources/radio/radio_clock.hpp"
#include "io/sources/registry.hpp"
#include "io/system/reminder.hpp"
#include "io/zmq/binding.hpp"

namespace chirpd::io {
namespace {

class RadioSource final : public Source {
 public:
  RadioSource(const SourceOptions& options, const Warn& warn, OpenRadio open_radio,
              bool must_be_there)
      : Source(options, true, warn, [] {}),
        options_(options),
        warn_(warn),
        open_(open_radio),
        clock_(warn) {
    try {
      if (must_be_there) radio_ = open();
    } catch (const RadioError& error) {
      throw EndpointError(fmt::format("{}: {}", options.address().endpoint, error.what()));
    }
  }
  ~RadioSource() override { join(); }

 private:
  std::unique_ptr<Radio> open() {
    return open_(options_.values, warn_, [this] { return go_on(); });
  }

  /// True if the radio must be tuned anew.
  bool take_change() {
    const std::optional<SourceOptions> next = take_options();
    if (!next) return false;
    const bool retuned = next->samples() != options_.samples() ||
                         first_difference(source_kind(next->values).settings, next->values,
                                          options_.values) != nullptr;
    options_ = *next;
    return retuned;
  }

  /// Called between any two waits.
  bool go_on() {
    check_stall();
    flush();
    return !stopping();
  }

  void receive_until_stopped() override {
    for (std::chrono::milliseconds delay = kFirstRetryDelay; go_on();
         delay = std::min(2 * delay, kLongestRetryDelay)) {
      const Clock::time_point began = Clock::now();
      try {
        if (take_change()) radio_.reset();
        if (!radio_) radio_ = open();
        if (radio_) read_until_stopped();
      } catch (const RadioError& error) {
        complain(error.what());
        interrupt(Gap::Cause::reconnect);
      }
      radio_.reset();
      // One that fails again at once is given more time, even if it sent a few samples.
      if (heard() > began + delay) delay = kFirstRetryDelay;
      pause(delay);
    }
  }

  void read_until_stopped() {
    const std::chrono::duration<double> patience = std::max<std::chrono::duration<double>>(
        kLeastRadioPatience, std::chrono::duration<double>(options_.settings().stall_timeout_s));
    const Clock::time_point opened = Clock::now();
    while (go_on()) {
      if (take_change()) {
        interrupt(Gap::Cause::reconnect);
        return;
      }
      const Radio::Reading reading = radio_->read();
      if (reading.overflow) interrupt(Gap::Cause::radio);
      if (!reading.samples.empty()) {
        take(reading);
      } else if (Clock::now() - std::max(opened, heard()) > patience) {
        throw RadioError(fmt::format("the radio has sent nothing for {:g} s; is it plugged in?",
                                     patience.count()));
      }
      if (reading.cut) interrupt(Gap::Cause::radio);
    }
  }

  void interrupt(Gap::Cause cause) {
    clock_.interrupt();
    sequencer().interrupt(cause);
  }

  void take(const Radio::Reading& reading) {
    if (!std::exchange(problem_, {}).empty()) warn_("samples are coming from the radio");
    const dsp::SampleFacts& samples = options_.samples();
    const auto sample_bytes = std::int64_t{samples.channels.value_or(1)} *
                              static_cast<std::int64_t>(samples.format->bytes());
    Header header = reading.header;
    header.time = clock_.vet(header.time, std::ssize(reading.samples) / sample_bytes,
                             header.sample_rate_hz.value_or(*samples.sample_rate_hz));
    const Arrival arrival = begin_message();
    if (header.time) sequencer().follow_radio_clock(*header.time);
    sequencer().take(header, reading.samples, arrival);
    end_message(false);
  }

  void complain(const std::string& problem) {
    if (std::exchange(problem_, problem) != problem) reminder_ = {};
    if (reminder_.due()) warn_(problem + " (chirpd keeps trying)");
  }

  void pause(std::chrono::milliseconds delay) {
    pollfd stop{stop_fd(), POLLIN, 0};
    for (const Clock::time_point until = Clock::now() + delay; go_on() && Clock::now() < until;) {
      if (::poll(&stop, 1, static_cast<int>(kRadioWait.count())) > 0) return;
    }
  }

  SourceOptions options_;
  Warn warn_;
  OpenRadio open_;
  RadioClock clock_;  ///< Outlasts a connection, since the driver stays the same.
  std::unique_ptr<Radio> radio_;
  std::string problem_;  ///< The latest, until samples come.
  Reminder reminder_;
};

}  // namespace

std::unique_ptr<Source> open_radio_source(const SourceOptions& options, const Warn& warn,
                                          OpenRadio open, bool must_be_there) {
  return std::make_unique<RadioSource>(options, warn, open, must_be_there);
}

}  // namespace chirpd::io
