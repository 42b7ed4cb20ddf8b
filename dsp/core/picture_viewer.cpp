#include "dsp/core/picture_viewer.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace chirpd::dsp::picture {
namespace {

constexpr std::int64_t kMostRowSteps = 1 << 30;
/// Batches that one call of a detector can complete, if it is given no more than one.
constexpr std::size_t kBatchesInCall = 6;

}  // namespace

Viewer::Viewer(Backend backend, std::int64_t step_samples)
    : backend_(std::move(backend)), step_samples_(step_samples) {}

void Viewer::watch(const std::optional<PictureRequest>& request) {
  if (request == request_) return;
  drain();
  request_.reset();
  hold_.reset();
  begun_ = open_ = false;
  slot_ = 0;
  if (!request) return;

  Drawing wanted =
      drawing(static_cast<int>(std::clamp<std::size_t>(request->points, 1, kMaxPicturePoints)));
  shape_ = wanted.shape;
  const std::int64_t samples =
      std::clamp<std::int64_t>(request->row_samples, 0, kMaxSampleIndex / 4);
  shape_.row_steps = static_cast<int>(
      std::clamp<std::int64_t>((samples + step_samples_ / 2) / step_samples_, 1, kMostRowSteps));
  hold_ = backend_.kind == BackendKind::cuda
              ? cuda::make_hold(shape_, wanted.weights, backend_.device)
              : cpu::make_hold(shape_, std::move(wanted.weights));
  const std::size_t picture_bytes = 2 * (sizeof(Picture) + sizeof(float) * shape_.row_points());
  most_ready_ = std::max(kWaitingPictureBytes / picture_bytes, kBatchesInCall * shape_.most_rows());
  request_ = request;
}

void Viewer::begin(std::int64_t step, std::int64_t sample, std::int64_t origin) {
  if (std::exchange(begun_, true)) return;
  step_ = step;
  start_ = sample;
  origin_ = origin;
}

Steps Viewer::next_steps(int count) const {
  const auto phase = static_cast<int>(step_ % shape_.row_steps);
  return {count, phase, !open_, (phase + count) / shape_.row_steps, slot_};
}

void Viewer::add(const Source& source, int count) { start(source, next_steps(count)); }

void Viewer::start(const Source& source, const Steps& steps) {
  hold_->start(source, steps);
  running_.push_back({step_ / shape_.row_steps, steps.closed});
  step_ += steps.count;
  open_ = step_ % shape_.row_steps != 0;
  slot_ = (slot_ + steps.closed) % shape_.most_rows();
  if (std::ssize(running_) == hold_->depth()) collect();
}

void Viewer::collect() {
  const Call call = running_.front();
  running_.erase(running_.begin());
  const float* points = hold_->collect();
  for (std::int64_t row = call.first_row; row < call.first_row + call.rows; ++row) {
    const std::int64_t first_step = row * shape_.row_steps;
    const std::int64_t end_step = first_step + shape_.row_steps;
    const std::int64_t first = std::max(origin_ + first_step * step_samples_, start_);
    const std::int64_t end = std::min(origin_ + end_step * step_samples_, end_);
    if (end > first) {
      while (ready_.size() >= most_ready_) ready_.pop_front();
      ready_.push_back(describe({first, end - first, std::min(end_step, step_) - 1, points}));
    }
    points += shape_.row_points();
  }
}

void Viewer::drain() {
  while (!running_.empty()) collect();
}

void Viewer::finish() {
  if (open_) {
    Steps steps = next_steps(0);
    steps.closed = 1;
    start({}, steps);
  }
  drain();
  begun_ = open_ = false;
  end_ = kMaxSampleIndex;
}

void Viewer::take(Pictures& out) {
  std::ranges::move(ready_, std::back_inserter(out));
  ready_.clear();
}

std::optional<Picture> Viewer::take_latest() {
  finish();
  if (ready_.empty()) return std::nullopt;
  return std::move(ready_.back());
}

SpectrumRow Viewer::spectrum_row(const Row& row, double low_hz, double high_hz) const {
  return {.sample = row.sample,
          .samples = row.samples,
          .low_hz = low_hz,
          .high_hz = high_hz,
          .power_dbfs = {row.points, row.points + shape_.along.points},
          .floor_dbfs = {},
          .threshold_dbfs = {}};
}

}  // namespace chirpd::dsp::picture
