#include "dsp/detectors/range_doppler/antennas.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "dsp/core/errors.hpp"
#include "dsp/core/settings/codecs.hpp"

namespace chirpd::dsp::radar {
namespace {

constexpr int kBoardReceivers = 4;
constexpr int kMostBoardTransmitters = 4;
constexpr Bounds kCoordinate{Unit::ratio, -1e4, 1e4};
constexpr Bounds kGainPart{Unit::ratio, -1e6, 1e6};

/// A TI board, with places as TI's SDK gives them: to the right and downwards, facing the antennas.
/// A beat's phase rises with the path's length, so positive angles lie the other way.
struct Board {
  std::string_view name;
  int transmitter_count;
  std::array<Antenna, 3> transmitters;
  std::array<Antenna, kBoardReceivers> receivers;
  std::array<int, 3> usual_order;
  std::array<double, kBoardReceivers> signs{1, 1, 1, 1};  ///< Some are fed from the other side.
};

constexpr std::array<Antenna, kBoardReceivers> kInARow{{{0, 0}, {1, 0}, {2, 0}, {3, 0}}};
constexpr std::array<Antenna, 3> kMiddleRaised{{{0, 1}, {2, 0}, {4, 1}}};

constexpr auto kBoards = std::to_array<Board>({
    {"xwr1443boost", 3, kMiddleRaised, kInARow, {1, 3, 2}},
    {"xwr1642boost", 2, {{{0, 0}, {4, 0}}}, kInARow, {1, 2}},
    {"xwr1843boost", 3, kMiddleRaised, kInARow, {1, 3, 2}},
    {"xwr1843aop", 3, {{{0, 0}, {0, 1}, {0, 2}}}, {{{3, 0}, {2, 0}, {1, 0}, {0, 0}}}, {1, 2, 3}},
    {"xwr6843isk", 3, kMiddleRaised, kInARow, {1, 3, 2}},
    {"xwr6843aop",
     3,
     {{{0, 0}, {2, 2}, {0, 2}}},
     {{{1, 1}, {1, 0}, {0, 1}, {0, 0}}},
     {1, 2, 3},
     {1, -1, 1, -1}},
    {"xwr6843ods",
     3,
     {{{0, 0}, {2, 0}, {2, 2}}},
     {{{0, 0}, {0, 1}, {1, 1}, {1, 0}}},
     {1, 2, 3},
     {1, -1, -1, 1}},
});

/// What is left of a name without the parts that people add or leave out: `IWR6843ISK-ODS`.
std::string bare_name(std::string_view written) {
  std::string name = lower(trim(written));
  std::erase_if(name, [](char c) { return c == '-' || c == '_' || c == ' '; });
  for (const std::string_view start : {"awr", "iwr", "xwr"}) {
    if (name.starts_with(start)) name.erase(0, start.size());
  }
  for (const std::string_view end : {"evm", "boost"}) {
    if (name.ends_with(end)) name.resize(name.size() - end.size());
  }
  return name == "6843iskods" ? "6843ods" : name;
}

/// Throws BadValue.
const Board& board_named(std::string_view name) {
  const auto* found = std::ranges::find(kBoards, bare_name(name),
                                        [](const Board& board) { return bare_name(board.name); });
  if (found == kBoards.end()) throw BadValue("is neither a known board nor a list of X:Z");
  return *found;
}

/// A comma list, of items that `parse` reads and `write` writes.
template <class T, class Parse, class Write>
Codec<std::vector<T>> list_codec(std::string_view of, Parse parse, Write write) {
  const auto read_all = [=](std::string_view text) {
    const auto items = split(text, ',');
    if (std::ssize(items) > kMaxAntennas) throw BadValue(fmt::format("has {} items", items.size()));
    std::vector<T> values(items.size());
    std::ranges::transform(items, values.begin(), parse);
    return values;
  };
  const auto write_all = [=](const std::vector<T>& values) {
    std::string text;
    for (const T& value : values) text.append(text.empty() ? "" : ",").append(write(value));
    return text;
  };
  return {.allowed = fmt::format("a comma list of up to {} {}", kMaxAntennas, of),
          .parse = read_all,
          .write = write_all,
          .check = [=](const std::vector<T>& values) { read_all(write_all(values)); }};
}

std::array<double, 2> parse_pair(std::string_view item, std::string_view form,
                                 const Bounds& bounds) {
  const auto parts = split(item, ':');
  if (parts.size() != 2)
    throw BadValue(fmt::format("holds {}, which is not {}", quote(item), form));
  return {parse_part(parts[0], bounds), parse_part(parts[1], bounds)};
}

std::string pair_text(double first, double second) {
  return codecs::exact(first) + ':' + codecs::exact(second);
}

Codec<Antennas> antennas_codec() {
  const auto places = list_codec<Antenna>(
      fmt::format("X:Z, each within {} of 0", kCoordinate.max),
      [](std::string_view item) {
        const auto [x, z] = parse_pair(item, "X:Z", kCoordinate);
        return Antenna{x, z};
      },
      [](Antenna place) { return pair_text(place.x, place.z); });
  std::string allowed;
  for (const Board& board : kBoards) allowed.append(board.name).append(", ");
  return {.allowed = allowed + places.allowed,
          .parse =
              [=](std::string_view text) {
                return text.find(':') == std::string_view::npos
                           ? Antennas{.board = std::string(board_named(text).name)}
                           : Antennas{.places = places.parse(text)};
              },
          .write =
              [=](const Antennas& given) {
                return given.board.empty() ? places.write(given.places) : given.board;
              },
          .check =
              [=](const Antennas& given) {
                if (given.board.empty()) return places.check(given.places);
                board_named(given.board);
              }};
}

Codec<std::vector<unsigned>> order_codec() {
  return list_codec<unsigned>(
      fmt::format(
          "transmitters from 1 to {}, with + between those that fire together and 0 for none",
          kMostBoardTransmitters),
      [](std::string_view item) {
        unsigned mask = 0;
        for (const std::string_view part : split(item, '+'))
          mask |=
              1U << static_cast<int>(parse_part(part, {Unit::count, 0, kMostBoardTransmitters})) >>
              1;
        return mask;
      },
      [](unsigned mask) {
        std::string text = mask == 0 ? "0" : "";
        for (; mask != 0; mask &= mask - 1)
          text += fmt::format("{}{}", text.empty() ? "" : "+", std::countr_zero(mask) + 1);
        return text;
      });
}

Codec<std::vector<int>> receivers_codec() {
  return list_codec<int>(
      fmt::format("numbers from 1 to {}", kMaxAntennas),
      [](std::string_view item) {
        return static_cast<int>(parse_part(item, {Unit::count, 1, kMaxAntennas}));
      },
      [](int number) { return std::to_string(number); });
}

Codec<std::vector<std::complex<double>>> calibration_codec() {
  return list_codec<std::complex<double>>(
      fmt::format("RE:IM, each within {} of 0", kGainPart.max),
      [](std::string_view item) {
        const auto [re, im] = parse_pair(item, "RE:IM", kGainPart);
        return std::complex(re, im);
      },
      [](std::complex<double> gain) { return pair_text(gain.real(), gain.imag()); });
}

/// The receiver, from 0, of each of a chirp's channels; -1 for a lane that has none.
std::vector<int> receivers_of(const RangeDopplerSearch& radar, int lanes) {
  std::vector<int> all(lanes);
  std::iota(all.begin(), all.end(), 0);
  if (!radar.receivers) return all;
  const std::vector<int>& on = *radar.receivers;
  if (std::ssize(on) != lanes && std::ranges::max(on) > lanes) {
    throw SettingError("receivers",
                       fmt::format("lists {}, up to number {}, and a chirp has {} channels. List "
                                   "one for each, or only those of them that are on",
                                   on.size(), std::ranges::max(on), lanes));
  }
  for (int& lane : all)
    lane = std::ssize(on) == lanes                ? on[lane] - 1
           : std::ranges::count(on, lane + 1) > 0 ? lane
                                                  : -1;
  return all;
}

std::vector<unsigned> firing_order_of(const RangeDopplerSearch& radar, const Board& board) {
  if (radar.firing_order) return *radar.firing_order;
  std::vector<unsigned> order(std::min(radar.transmitters, board.transmitter_count));
  for (std::size_t turn = 0; turn < order.size(); ++turn)
    order[turn] = 1U << (board.usual_order.at(turn) - 1);
  return order;
}

/// Each turn's place. With one turn it is common to all channels, and so does not count.
std::vector<Antenna> transmitters_of(const RangeDopplerSearch& radar, const Board& board) {
  if (radar.transmitters == 1) return {Antenna{}};
  const std::vector<unsigned> order = firing_order_of(radar, board);
  if (std::ssize(order) != radar.transmitters) {
    throw SettingError("firing-order",
                       fmt::format("of {} has {} turns, and transmitters is {}. List one for each",
                                   board.name, order.size(), radar.transmitters));
  }
  std::vector<Antenna> places;
  for (const unsigned mask : order) {
    if (!std::has_single_bit(mask) || std::countr_zero(mask) >= board.transmitter_count) {
      throw SettingError(
          "firing-order",
          fmt::format(
              "has a turn of {}, and angles need just one of the {} transmitters of {} in each",
              order_codec().write({mask}), board.transmitter_count, board.name));
    }
    places.push_back(board.transmitters.at(std::countr_zero(mask)));
  }
  return places;
}

std::vector<ChannelAntenna> antennas_on(const Board& board, const RangeDopplerSearch& radar,
                                        const std::vector<int>& receivers) {
  if (std::ranges::max(receivers) >= kBoardReceivers) {
    throw SettingError("antennas",
                       fmt::format("is {}, which has {} receivers, and a chirp has receiver {}. "
                                   "Check channels and transmitters",
                                   board.name, kBoardReceivers, std::ranges::max(receivers) + 1));
  }
  std::vector<ChannelAntenna> antennas;
  for (const Antenna sent : transmitters_of(radar, board)) {
    for (const int receiver : receivers) {
      const int index = std::max(receiver, 0);
      const Antenna taken = board.receivers.at(index);
      antennas.push_back({{sent.x + taken.x, sent.z + taken.z}, board.signs.at(index)});
    }
  }
  return antennas;
}

void check_count(const char* setting, std::size_t count, int channels) {
  if (static_cast<int>(count) == channels) return;
  throw SettingError(setting, fmt::format("has {} items, and needs one for each of the {} channels",
                                          count, channels));
}

}  // namespace

SettingList antenna_settings() {
  using codecs::maybe;
  using Radar = RangeDopplerSearch;
  return {
      {"antennas", "BOARD|LIST",
       "Gives each target its angles and position: a TI board, or each channel's place across and "
       "up, in half wavelengths.",
       stored_in(&Radar::antennas, maybe(antennas_codec(), "none"))},
      {"firing-order", "LIST",
       "Which of a board's transmitters fires in each turn. auto is the order of TI's demo for "
       "that board.",
       stored_in(&Radar::firing_order, maybe(order_codec(), "auto"))},
      {"receivers", "LIST", "The receivers that are on, for antennas.",
       stored_in(&Radar::receivers, maybe(receivers_codec(), "all"))},
      {"calibration", "LIST",
       "A complex gain that each channel is multiplied by before its angle is found, as chirpctl "
       "calibrate prints it. 0:0 leaves a channel out. auto is 1, or -1 where a board inverts a "
       "receiver.",
       stored_in(&Radar::calibration, maybe(calibration_codec(), "auto"))},
      {"unfold", "on|off",
       "With antennas, extends the velocities by as many times as there are transmitters, where "
       "the phases between their turns tell.",
       stored_in(&Radar::unfold, codecs::on_off())},
  };
}

std::vector<ChannelAntenna> channel_antennas(const RangeDopplerSearch& radar, int channels) {
  if (!radar.antennas) return {};
  const std::vector<int> receivers = receivers_of(radar, channels / radar.transmitters);
  std::vector<ChannelAntenna> antennas;
  if (radar.antennas->board.empty()) {
    check_count("antennas", radar.antennas->places.size(), channels);
    for (const Antenna place : radar.antennas->places) antennas.push_back({place, 1});
  } else {
    antennas = antennas_on(board_named(radar.antennas->board), radar, receivers);
  }
  if (radar.calibration) check_count("calibration", radar.calibration->size(), channels);
  for (std::size_t channel = 0; channel < antennas.size(); ++channel) {
    if (radar.calibration) antennas[channel].gain = (*radar.calibration)[channel];
    if (receivers[channel % receivers.size()] < 0) antennas[channel].gain = 0;
  }
  return antennas;
}

std::complex<double> steering(Antenna place, double azimuth_deg, double elevation_deg) {
  const double azimuth = azimuth_deg * std::numbers::pi / 180;
  const double elevation = elevation_deg * std::numbers::pi / 180;
  return std::polar(1.0, std::numbers::pi * (place.x * std::sin(azimuth) * std::cos(elevation) +
                                             place.z * std::sin(elevation)));
}

std::string describe_antennas(const RangeDopplerSearch& radar) {
  const std::string& board = radar.antennas.value().board;
  if (board.empty()) return "as listed";
  return fmt::format("{}, firing {}", board,
                     order_codec().write(firing_order_of(radar, board_named(board))));
}

}  // namespace chirpd::dsp::radar
