#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <random>
#include <utility>

#include "io/events/event_json.hpp"

namespace chirpd::io {
namespace {

/// Becomes a random value of any type that an estimate holds, awkward ones often.
struct AnyValue {
  std::mt19937_64& random;

  template <class T>
    requires std::is_arithmetic_v<T>
  operator T() const {
    const std::uint64_t bits = random();
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(bits >> (random() % 64));
    } else {
      using Limits = std::numeric_limits<double>;
      constexpr std::array kEdges{Limits::quiet_NaN(),
                                  Limits::infinity(),
                                  Limits::max(),
                                  Limits::denorm_min(),
                                  0.0,
                                  1e-5,
                                  1e-4,
                                  1e15,
                                  1e16};
      const std::array choices{std::bit_cast<double>(bits), kEdges.at(bits % kEdges.size()),
                               static_cast<double>(bits >> (random() % 64)),
                               std::ldexp(static_cast<double>(bits), -58)};
      const double size = choices.at(random() % choices.size());
      return static_cast<T>(random() % 2 == 0 ? size : -size);
    }
  }
};

/// Fills every member, by taking as many values as the braces accept.
template <class Estimate, class... Values>
Estimate any_estimate(AnyValue any, Values... values) {
  if constexpr (requires { Estimate{values..., any}; }) {
    return any_estimate<Estimate>(any, values..., any);
  } else {
    return Estimate{values...};
  }
}

std::string any_name(std::mt19937_64& random) {
  constexpr std::array kPieces{"roof", "a-1/", "\"", "\\",   "\n",
                               "\x01", "\x7f", "é",  "\xff", "\xe2\x82"};
  const std::size_t kinds = random() % 2 == 0 ? 2 : kPieces.size();
  std::string name;
  for (auto left = random() % (random() % 20 == 0 ? 1000 : 4); left > 0; --left)
    name += kPieces.at(random() % kinds);
  return name;
}

template <class Estimate>
void expect_text_of_tree(std::mt19937_64& random) {
  const AnyValue any{random};
  const auto any_time = [&] {
    return Timestamp{static_cast<std::int64_t>(random() % 315'569'520'000) - 62'167'219'200,
                     static_cast<std::int32_t>(random() % 1'000'000'000)};
  };
  for (int i = 0; i < 2000; ++i) {
    const dsp::Detection found{
        any, i % 2 == 0, any, any,
        any, any,        any, i % 11 == 0 ? Estimate{} : any_estimate<Estimate>(any)};
    const Event event{
        any_name(random), any, any,
        DetectionEvent{found, any, i % 5 == 0 ? std::nullopt : std::optional(any_time()),
                       static_cast<TimeSource>(i % 3), any_name(random)}};
    const std::string run = any_name(random);
    const auto stamp = i % 7 < 3 ? std::nullopt : std::optional(RunStamp{run, any_time()});
    ASSERT_EQ(
        to_json(event, stamp),
        to_object(event, stamp).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  }
}

TEST(DetectionJson, IsTheTextOfTheTreeForEveryDetector) {
  std::mt19937_64 random(1);
  [&]<class... Estimates>(const std::variant<Estimates...>& /*all*/) {
    (expect_text_of_tree<Estimates>(random), ...);
  }(dsp::Estimate{});
}

}  // namespace
}  // namespace chirpd::io
