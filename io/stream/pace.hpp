#pragma once

#include <cstddef>
#include <deque>
#include <limits>
#include <optional>

// Compares the time that samples take to come with the time that they stand for. Buffers and bursts
// only ever make samples late, so each window of 2 s is known by its least late arrival.
namespace chirpd::io {

inline constexpr double kRateTolerance = 0.02;

/// The latest four windows.
class Lags {
 public:
  struct Point {
    double arrival_s = 0;
    double lag_s = 0;
  };

  /// By `arrival_s` on a steady clock, `signal_s` of signal had come. True if that closes a window,
  /// and there are four.
  [[nodiscard]] bool add(double arrival_s, double signal_s);

  [[nodiscard]] const std::deque<Point>& points() const { return points_; }

  /// Of the windows before those.
  [[nodiscard]] double least_earlier_lag_s() const { return least_earlier_lag_s_; }

 private:
  std::optional<Point> best_;  ///< Of the open window.
  double opened_s_ = 0;
  std::deque<Point> points_;
  double least_earlier_lag_s_ = std::numeric_limits<double>::infinity();
};

/// A wrong rate shows as four windows on one slope.
class RateMeter {
 public:
  /// As Lags::add(). Gives the measured rate over the expected one, when a window closes with that
  /// steadily outside kRateTolerance.
  [[nodiscard]] std::optional<double> add(double arrival_s, double signal_s);

 private:
  Lags lags_;
};

/// Samples that a sender drops in silence show as a lag that has risen, and stays.
class LossMeter {
 public:
  /// As Lags::add(). Gives the seconds of signal that have now turned out to be lost, or 0.
  [[nodiscard]] double add(double arrival_s, double signal_s);

 private:
  Lags lags_;
  std::optional<Lags::Point> usual_;  ///< The lag with nothing more lost.
};

}  // namespace chirpd::io
