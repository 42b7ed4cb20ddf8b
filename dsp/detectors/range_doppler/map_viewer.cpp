#include "dsp/detectors/range_doppler/map_viewer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace chirpd::dsp::radar {

void MapViewer::add_frames(Engine& engine, FrameId first, int frames) {
  if (!watched()) return;
  const std::int64_t samples = design_.plan.frame_samples;
  if (first.number != next_.number || first.sample != next_.sample) cut();
  begin(first.number, first.sample, first.sample - first.number * samples);
  next_ = {first.number + frames, first.sample + frames * samples};
  add(engine.latest_maps(), frames);
}

void MapViewer::cut() {
  expect_break(next_.sample);
  finish();
}

MapViewer::Drawing MapViewer::drawing(int points) {
  const Axis& range = design_.range;
  const Axis& doppler = design_.doppler;
  const int ranges = range.last - design_.lead + 1;
  const int direction = design_.bin_m_s > 0 ? 1 : -1;
  const auto scale =
      static_cast<float>(1 / (range.target_gain * doppler.target_gain * design_.order.channels));
  std::vector<float> across = doppler.weight;
  for (float& weight : across) weight *= scale;
  return {{.along = {.size = range.size,
                     .first = design_.lead,
                     .shown = ranges,
                     .points = std::min(points, ranges)},
           .across = {.size = doppler.size,
                      .first = wrap_once(-direction * (doppler.size / 2), doppler.size),
                      .direction = direction,
                      .shown = doppler.size,
                      .points = std::min({points, doppler.size, kMaxMapVelocities})},
           .most_steps = design_.batch_frames},
          {range.weight, std::move(across)}};
}

Picture MapViewer::describe(const Row& row) {
  const double bin_m_s = std::abs(design_.bin_m_s);
  const int lowest = -(design_.doppler.size / 2);
  return RadarMap{
      .sample = row.sample,
      .samples = row.samples,
      .frame = row.last_step,
      .ranges = static_cast<std::size_t>(shape().along.points),
      .velocities = static_cast<std::size_t>(shape().across.points),
      .near_m = -design_.cell_m / 2 - design_.radar().range_bias_m,
      .far_m = (shape().along.shown - 0.5) * design_.cell_m - design_.radar().range_bias_m,
      .low_m_s = (lowest - 0.5) * bin_m_s,
      .high_m_s = (lowest + design_.doppler.size - 0.5) * bin_m_s,
      .power_dbfs = {row.points, row.points + shape().row_points()}};
}

std::optional<double> noise_dbfs(const RadarDesign& design,
                                 std::span<const ChannelSurvey> channels) {
  double sum = 0;
  for (const ChannelSurvey& channel : channels) {
    std::vector<double> rows;
    for (int job = 0; job < ChannelSurvey::kNoiseRows; ++job) {
      const double weight =
          design.doppler.weight[design.bare_survey.bin_of(job) % design.doppler.size];
      if (channel.noise[job] < FLT_MAX && weight > 0) rows.push_back(channel.noise[job] * weight);
    }
    if (rows.empty()) return std::nullopt;
    std::ranges::sort(rows);  // A target may lie in one of them.
    sum += rows[(rows.size() - 1) / 2];
  }
  if (!(sum > 0)) return std::nullopt;
  const int count = std::min(design.order.samples, Survey::kMostSamples);
  const float* taps = &design.range.taps[(design.order.samples - count) / 2];
  const double gain = std::inner_product(taps, taps + count, taps, 0.0) * design.order.channels;
  return 10 * std::log10(sum / gain * (design.order.format.complex ? 1 : 2));
}

}  // namespace chirpd::dsp::radar
