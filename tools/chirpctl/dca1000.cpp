#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <system_error>

#include "dsp/core/settings/codecs.hpp"
#include "io/formats/dca1000/command.hpp"
#include "io/formats/dca1000/packet.hpp"
#include "io/sources/udp/udp_socket.hpp"
#include "io/zmq/endpoint.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/playback.hpp"

namespace chirpd::chirpctl {
namespace {

constexpr double kCardTickS = 8e-9;

struct CardCommand {
  std::uint16_t code = 0;
  std::string_view purpose;
  std::string data{};
};

class Card {
 public:
  /// The card sends its replies to the number of its own port, whatever port a command came from.
  Card(const std::string& address, const std::string& local, double timeout_s)
      : name_(address), address_(address), timeout_(timeout_s) {
    const io::UdpAddress from(local);
    if (::bind(socket_.get(), from.get(), from.size()) != 0) {
      throw std::system_error(errno, std::generic_category(),
                              "the card's replies cannot be received at " + local);
    }
  }

  /// Throws std::runtime_error unless the card says that it is done.
  void carry_out(const CardCommand& command) const {
    const std::string request = io::card_request(command.code, command.data);
    if (::sendto(socket_.get(), request.data(), request.size(), 0, address_.get(),
                 address_.size()) < 0)
      throw std::system_error(errno, std::generic_category(), name_);
    const std::optional<std::uint64_t> status = status_of(command.code);
    if (!status) {
      throw std::runtime_error(fmt::format(
          "{} has not answered the command to {} in {:g} s.\n  Is the card on and set up for "
          "software control, and has this host the address that it sends to?",
          name_, command.purpose, timeout_.count()));
    }
    if (*status != 0) {
      throw std::runtime_error(fmt::format("{} has refused to {}, with the status {}.", name_,
                                           command.purpose, *status));
    }
  }

 private:
  [[nodiscard]] std::optional<std::uint64_t> status_of(std::uint16_t code) const {
    using Clock = std::chrono::steady_clock;
    const auto deadline = Clock::now() + timeout_;
    pollfd ready{socket_.get(), POLLIN, 0};
    while (Clock::now() < deadline) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
      if (::poll(&ready, 1, std::max(static_cast<int>(left.count()), 0)) <= 0) continue;
      std::array<char, 16> bytes{};
      const ssize_t size = ::recv(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
      if (size < 0) continue;
      if (const auto status = io::card_status({bytes.data(), static_cast<std::size_t>(size)}, code))
        return status;
    }
    return std::nullopt;
  }

  std::string name_;
  io::UdpAddress address_;
  std::chrono::duration<double> timeout_;
  io::Descriptor socket_{::socket(address_.get()->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0),
                         "socket"};
};

config::Command card_command() {
  return {
      "chirpctl dca1000",
      "start|stop [options]",
      "Starts or stops a DCA1000 capture card's stream of UDP packets. Start chirpd first, then "
      "the card, and last the sensor, so that the card's first byte is a frame's first.\n\n"
      "  chirpctl dca1000 start --radar-config profile.cfg\n"
      "  chirpctl dca1000 stop",
      {{"card", "HOST:PORT", "Where the card takes commands. Default: 192.168.33.180:4096."},
       {"local", "HOST:PORT", "Where its replies come. Default: every address, at the same port."},
       {"lanes", "N", "The sensor's LVDS lanes, 2 or 4. Default: those of layout."},
       {"packet-delay", "TIME", "Between packets, from 5us to 500us. Default: 25us."},
       {"timeout", "TIME", "How long to wait for each reply. Default: 3s."},
       {"stream", "NAME", "The stream of --config whose layout to take."}},
      {dsp::Topic::file},
      {"detector"},
      1,
      {dsp::RangeDopplerSearch::kind().name}};
}

std::string card_address(const config::CommandLine& line, const std::string& option,
                         const std::string& otherwise) {
  const auto parse = [&](std::string_view text) {
    std::string address = io::parse_tcp_address(dsp::trim(text), option == "local");
    static_cast<void>(io::UdpAddress(address));
    return address;
  };
  return config::parsed_option(line, option, "an IP address and a port", parse).value_or(otherwise);
}

int lanes_of(const config::CommandLine& line) {
  const auto codec = dsp::codecs::choice<int>({"2", "4"}, {2, 4});
  if (const auto lanes = config::parsed_option(line, "lanes", codec.allowed, codec.parse))
    return *lanes;
  for (const config::StreamSettings& stream : pick_streams(daemon::load_settings(line), line)) {
    const dsp::PulseLayout layout = stream.get<dsp::RangeDopplerSearch>().layout;
    if (layout == dsp::PulseLayout::dca1000_two_lane) return 2;
    if (layout == dsp::PulseLayout::dca1000_four_lane) return 4;
  }
  throw config::Error(
      "the sensor's lanes are not known.\n  Set --lanes, or give settings whose layout is "
      "dca1000-2lane or dca1000-4lane, such as a radar-config.");
}

std::vector<CardCommand> start_commands(const config::CommandLine& line) {
  const double delay_s =
      config::number_option(line, "packet-delay", {dsp::Unit::seconds, 5e-6, 500e-6})
          .value_or(25e-6);
  // Raw data, the lanes, from LVDS, to Ethernet, 16 bits, and 30 s of patience with the sensor.
  const std::string mode{1, static_cast<char>(lanes_of(line) == 4 ? 1 : 2), 1, 2, 3, 30};
  return {{0x09, "connect"},
          {0x01, "reset its FPGA"},
          {0x03, "set its FPGA up", mode},
          {0x0B, "set its packets up",
           io::card_words({io::Dca1000Packet::kMostPayload,
                           static_cast<std::size_t>(std::lround(delay_s / kCardTickS)), 0})},
          {0x05, "start"}};
}

}  // namespace

int run_dca1000(std::span<const std::string> args) {
  const config::CommandLine line = read_command_line(card_command(), args);
  const std::string& action = line.operands[0];
  if (action != "start" && action != "stop")
    throw config::Error(fmt::format("{} is not start or stop.", dsp::quote(action)));
  const std::vector<CardCommand> commands =
      action == "start" ? start_commands(line) : std::vector<CardCommand>{{0x06, "stop"}};
  const std::string address = card_address(line, "card", "192.168.33.180:4096");
  const std::string local =
      card_address(line, "local", fmt::format("*{}", address.substr(address.rfind(':'))));
  const Card card(
      address, local,
      config::number_option(line, "timeout", {dsp::Unit::seconds, 1e-3, 1e3}).value_or(3));
  for (const CardCommand& command : commands) card.carry_out(command);
  note(action == "start" ? "the card has started; start the sensor now" : "the card has stopped");
  return 0;
}

}  // namespace chirpd::chirpctl
