// The server greets with "RTL0" and two big-endian u32, its tuner and a count of gains, then sends
// cu8. A command is one byte and a big-endian 32-bit integer, and gets no answer.
#include "io/sources/rtl_tcp/rtl_tcp_radio.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <future>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "io/sources/radio/settings.hpp"
#include "io/system/descriptor.hpp"

namespace chirpd::io {
namespace {

using Clock = std::chrono::steady_clock;
using GoOn = std::function<bool()>;
using Addresses = std::shared_ptr<const addrinfo>;

constexpr std::string_view kMagic = "RTL0";
constexpr std::size_t kGreetingBytes = 12;
constexpr std::size_t kReadBytes = 2 * kRtlTcpBlockSamples;
constexpr std::size_t kTunerByte = 7;
constexpr double kCrystalHz = 28.8e6;

/// At its lowest rate, a dongle fills a block every 0.6 s.
constexpr std::chrono::seconds kLongestDonglePause(2);

enum class Tuner : std::uint8_t { unknown = 0, e4000 = 1, r828d = 6 };

enum class Command : std::uint8_t {
  frequency = 1,
  rate = 2,
  manual_gain = 3,
  gain = 4,
  ppm = 5,
  test_mode = 7,
  digital_agc = 8,
  direct_sampling = 9,
  offset_tuning = 10,
  crystal = 11,
  tuner_crystal = 12,
  bias_tee = 14,
};

/// Thrown out of a wait when the source is stopping.
struct Stopped {};

std::string error_text(int error) { return std::generic_category().message(error); }

Addresses look_up(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), address.substr(colon + 1).c_str(), &hints, &found) != 0) return {};
  return {found, freeaddrinfo};
}

/// getaddrinfo cannot be interrupted, so it gets a thread that can be left behind.
Addresses resolve(const std::string& address, const GoOn& go_on) {
  std::packaged_task<Addresses()> task([address] { return look_up(address); });
  std::future<Addresses> answer = task.get_future();
  std::thread thread(std::move(task));
  while (answer.wait_for(kRadioWait) != std::future_status::ready) {
    if (go_on()) continue;
    thread.detach();
    throw Stopped{};
  }
  thread.join();
  Addresses addresses = answer.get();
  if (!addresses) throw RadioError("the host's name was not found; check its spelling");
  return addresses;
}

class RtlTcpRadio final : public Radio {
 public:
  /// Throws std::system_error.
  RtlTcpRadio(const addrinfo& address, const GoOn& go_on)
      : socket_(::socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                "socket") {
    int error = ::connect(socket_.get(), address.ai_addr, address.ai_addrlen) == 0 ? 0 : errno;
    if (error == EINPROGRESS) {
      error = ETIMEDOUT;
      socklen_t size = sizeof(error);
      if (await(POLLOUT, Clock::now() + kRtlTcpPatience, go_on)) {
        getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
      }
    }
    if (error != 0) throw std::system_error(error, std::generic_category());
  }

  void read_greeting(const GoOn& go_on) {
    const Clock::time_point deadline = Clock::now() + kRtlTcpPatience;
    std::string greeting(kGreetingBytes, '\0');
    for (std::size_t got = 0; got < greeting.size();) {
      if (!await(POLLIN, deadline, go_on)) {
        throw RadioError(
            "the server sends no greeting, so it is not rtl_tcp or is serving another program");
      }
      got += receive(std::as_writable_bytes(std::span(greeting)).subspan(got));
      if (!kMagic.starts_with(greeting.substr(0, std::min(got, kMagic.size())))) {
        throw RadioError("the server is not rtl_tcp: it does not greet with RTL0; check the port");
      }
    }
    tuner_ = static_cast<Tuner>(greeting[kTunerByte]);
  }

  /// Only advice, since servers for other radios greet as a dongle too.
  void check_reach(const RadioSettings& options, std::optional<double> center_freq_hz,
                   const Warn& warn) const {
    if (!center_freq_hz || options.direct_sampling != 0) return;
    double low_mhz = 24;
    double high_mhz = 1766;
    if (tuner_ == Tuner::r828d) low_mhz = 0;  // Many have an upconverter.
    if (tuner_ == Tuner::e4000) {
      low_mhz = 52;
      high_mhz = 2200;
    }
    const double mhz = *center_freq_hz / 1e6;
    if (mhz >= low_mhz && mhz <= high_mhz) return;
    warn(fmt::format(
        "center-freq is beyond the {:g} to {:g} MHz of the server's tuner, so freq_hz may be "
        "wrong{}",
        low_mhz, high_mhz, mhz < low_mhz ? "; below 28.8 MHz, set direct-sampling" : ""));
  }

  /// Every value is sent, since the server keeps what its last client set.
  void tune(const RadioSettings& options, std::optional<double> center_freq_hz,
            double sample_rate_hz) {
    std::string commands;
    const auto add = [&commands](Command command, double value) {
      commands += static_cast<char>(command);
      const auto bits = static_cast<std::uint32_t>(std::llround(value));
      for (const int shift : {24, 16, 8, 0}) commands += static_cast<char>(bits >> shift);
    };
    add(Command::rate, sample_rate_hz);  // At once, since settle() tells the time by it.
    add(Command::test_mode, 0);
    add(Command::digital_agc, 0);
    // This resets the tuner's filter and gains, those of its IF too, so they must come after.
    add(Command::direct_sampling, options.direct_sampling);
    add(Command::offset_tuning, 0);
    // Either command sets the tuner's crystal, and an R828D may have one of 16 MHz.
    if (tuner_ != Tuner::r828d) {
      add(Command::crystal, kCrystalHz);
      add(Command::tuner_crystal, kCrystalHz);
    }
    add(Command::ppm, options.ppm);
    add(Command::rate, sample_rate_hz);  // The filter follows it.
    if (center_freq_hz) add(Command::frequency, *center_freq_hz);
    add(Command::manual_gain, options.gain_db ? 1 : 0);
    if (options.gain_db) add(Command::gain, *options.gain_db * 10);
    add(Command::bias_tee, options.bias_tee ? 1 : 0);  // Some servers tie it to offset tuning.
    if (::send(socket_.get(), commands.data(), commands.size(), MSG_NOSIGNAL) !=
        std::ssize(commands)) {
      throw RadioError("the server took no commands: " + error_text(errno));
    }
  }

  /// Leaves out the samples that may have been taken before the tuning held. A server that runs dry
  /// within them plays a recording, which has no tuning to wait for, so read() gets those.
  void settle(double sample_rate_hz, const GoOn& go_on) {
    const std::size_t bytes =
        2 * (static_cast<std::size_t>(kRtlTcpSettleS * sample_rate_hz) + kRtlTcpBlockSamples);
    if (!await(POLLIN, Clock::now() + kRtlTcpPatience, go_on)) {
      throw RadioError("the server greets and sends no samples; is its dongle plugged in?");
    }
    buffer_.resize(bytes);
    while (filled_ < bytes && await(POLLIN, Clock::now() + kLongestDonglePause, go_on)) {
      filled_ += receive(std::span(buffer_).subspan(filled_));
      if (!go_on()) throw Stopped{};
    }
    unread_ = filled_ < bytes;
  }

  /// An I whose Q has yet to come stays here, so that it is lost with its connection.
  Reading read() override {
    if (!std::exchange(unread_, false)) {
      if (!ready(POLLIN)) return {};
      const std::size_t held = filled_ % 2;
      if (held == 1) buffer_[0] = buffer_[filled_ - 1];
      filled_ = held + receive(std::span(buffer_).first(kReadBytes).subspan(held));
    }
    return {.samples = std::span(buffer_).first(filled_ - filled_ % 2)};
  }

 private:
  [[nodiscard]] bool ready(short event) const {
    pollfd item{socket_.get(), event, 0};
    return ::poll(&item, 1, static_cast<int>(kRadioWait.count())) > 0;
  }

  [[nodiscard]] bool await(short event, Clock::time_point deadline, const GoOn& go_on) const {
    while (!ready(event)) {
      if (!go_on()) throw Stopped{};
      if (Clock::now() > deadline) return false;
    }
    return true;
  }

  std::size_t receive(std::span<std::byte> room) {
    const ssize_t got = ::recv(socket_.get(), room.data(), room.size(), 0);
    if (got > 0) return static_cast<std::size_t>(got);
    if (got == 0) throw RadioError("the server has closed the connection");
    if (errno == EAGAIN || errno == EINTR) return 0;
    throw RadioError("the connection is lost: " + error_text(errno));
  }

  Descriptor socket_;
  Tuner tuner_ = Tuner::unknown;
  std::vector<std::byte> buffer_;
  std::size_t filled_ = 0;
  bool unread_ = false;  ///< settle() has left samples in the buffer.
};

std::unique_ptr<RtlTcpRadio> connect_to_any(const Addresses& addresses, const GoOn& go_on) {
  std::error_code failure;
  for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
    try {
      return std::make_unique<RtlTcpRadio>(*address, go_on);
    } catch (const std::system_error& error) {
      failure = error.code();
    }
  }
  if (failure != std::errc::connection_refused) {
    throw RadioError("the server cannot be reached: " + failure.message());
  }
  throw RadioError(
      "nothing is listening there; start rtl_tcp, with -a and its address if it is on another "
      "machine");
}

}  // namespace

std::unique_ptr<Radio> open_rtl_tcp(const dsp::Values& values, const Warn& warn,
                                    const GoOn& go_on) {
  const auto& options = values.get<RadioSettings>();
  const auto& facts = values.get<dsp::SampleFacts>();
  const double sample_rate_hz = facts.sample_rate_hz.value();
  const std::string& endpoint = values.get<SourceAddress>().endpoint;
  const std::string address = endpoint.substr(endpoint.find("://") + 3);
  try {
    std::unique_ptr<RtlTcpRadio> radio = connect_to_any(resolve(address, go_on), go_on);
    radio->read_greeting(go_on);
    radio->check_reach(options, facts.center_freq_hz, warn);
    radio->tune(options, facts.center_freq_hz, sample_rate_hz);
    radio->settle(sample_rate_hz, go_on);
    return radio;
  } catch (const Stopped&) {
    return nullptr;
  }
}

}  // namespace chirpd::io
