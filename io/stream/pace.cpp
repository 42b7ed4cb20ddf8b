#include "io/stream/pace.hpp"

#include <algorithm>
#include <cmath>

namespace chirpd::io {
namespace {

constexpr double kWindowS = 2;
constexpr std::size_t kWindows = 4;

/// How far two clocks may run apart. Cheap crystals are within 200 ppm, and NTP slews by 500.
constexpr double kMaxDrift = 1e-3;

/// Less than this could be the network's or the scheduler's doing.
constexpr double kLeastLossS = 0.03;

}  // namespace

bool Lags::add(double arrival_s, double signal_s) {
  const Point point{arrival_s, arrival_s - signal_s};
  if (best_ && arrival_s - opened_s_ < kWindowS) {
    if (point.lag_s < best_->lag_s) best_ = point;
    return false;
  }
  if (best_) points_.push_back(*best_);
  best_ = point;
  opened_s_ = arrival_s;
  if (points_.size() > kWindows) {
    least_earlier_lag_s_ = std::min(least_earlier_lag_s_, points_.front().lag_s);
    points_.pop_front();
  }
  return points_.size() == kWindows;
}

std::optional<double> RateMeter::add(double arrival_s, double signal_s) {
  if (!lags_.add(arrival_s, signal_s)) return std::nullopt;
  const std::deque<Lags::Point>& points = lags_.points();
  const auto excess = [](const Lags::Point& from, const Lags::Point& to) {
    return (from.lag_s - to.lag_s) / (to.arrival_s - from.arrival_s);
  };
  const double overall = excess(points.front(), points.back());
  if (std::abs(overall) <= kRateTolerance) return std::nullopt;
  // A sender that works off a backlog is fast for a while, but never earlier than it has been.
  if (overall > 0 && points.back().lag_s >= lags_.least_earlier_lag_s()) return std::nullopt;
  const double leeway = std::min(std::abs(overall), 1 + overall) / 4;
  for (std::size_t i = 1; i < points.size(); ++i) {
    if (!(std::abs(excess(points[i - 1], points[i]) - overall) < leeway)) return std::nullopt;
  }
  return 1 + overall;
}

double LossMeter::add(double arrival_s, double signal_s) {
  if (!lags_.add(arrival_s, signal_s)) return 0;
  const std::deque<Lags::Point>& points = lags_.points();
  if (!usual_) usual_ = points.front();
  // The lag must have lasted through the latest three windows, and must not be on its way down.
  const Lags::Point least =
      *std::ranges::min_element(points.begin() + 1, points.end(), {}, &Lags::Point::lag_s);
  const double rise_s = least.lag_s - usual_->lag_s;
  const double drift_s = kMaxDrift * (points[1].arrival_s - usual_->arrival_s);
  if (rise_s < drift_s + kLeastLossS) {
    usual_ = {points[1].arrival_s, usual_->lag_s + std::min(rise_s, drift_s)};
    return 0;
  }
  if (points.back().lag_s < points[1].lag_s - kLeastLossS) return 0;
  usual_ = {points[1].arrival_s, least.lag_s};
  return rise_s;
}

}  // namespace chirpd::io
