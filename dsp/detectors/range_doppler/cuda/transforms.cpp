#include "dsp/detectors/range_doppler/cuda/transforms.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "dsp/core/fft_lengths.hpp"
#include "dsp/cuda/runtime.hpp"

namespace chirpd::dsp::cuda {
namespace {

using radar::RadarDesign;

std::int64_t column_count(const RadarDesign& design) {
  return std::int64_t{design.batch_frames} * design.order.values();
}

std::int64_t row_count(const RadarDesign& design) {
  return std::int64_t{design.batch_frames} * design.doppler.size * design.order.channels;
}

/// The fused length with the least work, if one is long enough. Otherwise a whole row is one block.
RadarFilter filter_of(const RadarDesign& design) {
  if (design.filter.empty()) return {};
  const int taps = static_cast<int>(design.filter.size());
  const int cells = design.range.size;
  RadarFilter best{.length = static_cast<int>(fast_length_at_least(cells + taps))};
  // A pass of cuFFT's chain costs about this many of the fused kernel's.
  std::int64_t least = 4 * std::int64_t{best.length};
  for (int length = 256; has_fused_range(length); length *= 2) {
    const int hop = length - taps + 1;
    if (hop < 1) continue;
    const std::int64_t work = std::int64_t{divide_up(cells, hop)} * length;
    if (work >= least) continue;
    least = work;
    best = {.length = length, .hop = hop, .lead = design.lead};
  }
  return best;
}

void allow_for_cufft(const char* setting, int value, std::int64_t length, std::int64_t rows,
                     RadarRoute& route) {
  if (length == 1) return;
  std::optional<std::size_t> bytes;
  try {
    bytes = CufftPlan::work_bytes(length, rows);
  } catch (const GpuError& error) {
    throw SettingError(setting, fmt::format("{} needs cuFFT for this frame, but {}. Install it, or "
                                            "set backend to cpu",
                                            value, error.what()));
  }
  if (!bytes) {
    throw SettingError(setting,
                       fmt::format("{} makes a frame that cuFFT cannot plan. Use a smaller "
                                   "one, or set backend to cpu",
                                   value));
  }
  route.work_bytes = std::max(route.work_bytes, *bytes);
  // For a convolution, a plan keeps a chirp and its transform, of up to four times the length.
  if (!is_fast_length(length)) route.hidden_bytes += 5 * sizeof(float2) * length;
}

}  // namespace

RadarRoute::RadarRoute(const RadarDesign& design)
    : fused_doppler(has_fused_doppler(design.order, design.doppler.size)),
      filter(filter_of(design)) {
  const int samples = design.order.samples;
  fused_range = design.filter.empty() ? has_fused_range(samples) : filter.hop > 0;
  length = design.filter.empty() ? samples : filter.length;
  rows = {nullptr, design.doppler.size, design.order.channels, samples,
          fused_range ? samples : length};
  if (design.filter.empty()) relay = plan_relay(design.order, rows.pulses);
  if (!fused_doppler)
    allow_for_cufft("pulses", rows.pulses, rows.pulses, column_count(design), *this);
  if (!fused_range) allow_for_cufft("pulse-samples", samples, length, row_count(design), *this);
}

RadarTransforms::RadarTransforms(const RadarDesign& design, const RadarRoute& route, Arena& arena)
    : design_(design),
      route_(route),
      rows_(route.rows),
      work_area_(arena.take<std::byte>(static_cast<std::int64_t>(route.work_bytes))) {
  products_ = arena.take<Sample>(std::int64_t{design.batch_frames} * radar::Sharing::kPieces *
                                 design.sharing.compared * design.sharing.compared);
  rows_.values = arena.take<float2>(row_count(design) * rows_.pitch);
  kept_rows_ = rows_;
  if (!route.fused_range && design.array.bare.size > 0)
    kept_rows_.values = arena.take<float2>(row_count(design) * rows_.pitch);
  if (route.relay.lag > 0)
    relay_counts_ = arena.take<unsigned>(RadarRelay::kApart + design.batch_frames);
  if (!route.fused_doppler) columns_ = arena.take<float2>(column_count(design) * rows_.pulses);
}

void RadarTransforms::attach(cudaStream_t stream) {
  stream_ = stream;
  if (!route_.fused_doppler && rows_.pulses > 1) {
    doppler_plan_.emplace(rows_.pulses, column_count(design_), work_area_, stream);
  }
  if (!route_.fused_range && route_.length > 1) {
    range_plan_.emplace(route_.length, row_count(design_), work_area_, stream);
  }
}

void RadarTransforms::doppler(const RadarFrames& frames) const {
  if (route_.fused_doppler) return launch_fused_doppler(frames, rows_, stream_);
  launch_gather_columns(frames, rows_, columns_, stream_);
  if (doppler_plan_) doppler_plan_->forward(columns_);
  launch_scatter_columns(columns_, frames.count, rows_, stream_);
}

void RadarTransforms::range(const RadarMaps& maps) const {
  const bool pulsed = route_.filter.length > 0;
  if (route_.fused_range) {
    return pulsed ? launch_fused_compression(rows_, route_.filter, maps, stream_)
                  : launch_fused_beats(rows_, maps, stream_);
  }
  if (kept_rows_.values != rows_.values) {
    check(cudaMemcpyAsync(kept_rows_.values, rows_.values,
                          sizeof(float2) * row_count(design_) * rows_.pitch,
                          cudaMemcpyDeviceToDevice, stream_),
          "cudaMemcpyAsync");
  }
  if (pulsed) {
    check(cudaMemset2DAsync(rows_.values + rows_.samples, sizeof(float2) * rows_.pitch, 0,
                            sizeof(float2) * (rows_.pitch - rows_.samples), row_count(design_),
                            stream_),
          "cudaMemset2DAsync");
    range_plan_->forward(rows_.values);
    launch_apply_filter(rows_, maps.frames, route_.filter.spectrum, stream_);
  }
  if (range_plan_) range_plan_->forward(rows_.values);
  launch_sum_powers(rows_, maps, stream_);
}

void RadarTransforms::make_maps(const RadarFrames& frames, const radar::Survey& survey,
                                radar::ChannelSurvey* surveys, radar::EigenMoments* sharing,
                                const RadarMaps& maps) const {
  if (RadarRelay relay = route_.relay; relay.lag > 0) {
    relay.taken = relay_counts_;
    relay.done = relay_counts_ + RadarRelay::kApart;
    relay.survey = survey;
    relay.surveys = surveys;
    relay.maps = maps;
    launch_relay(frames, rows_, relay, stream_);
    return launch_sharing(design_.sharing, rows_, frames.count, products_, sharing, stream_);
  }
  doppler(frames);
  launch_survey(survey, rows_, frames.count, surveys, stream_);
  launch_sharing(design_.sharing, rows_, frames.count, products_, sharing, stream_);
  range(maps);
}

}  // namespace chirpd::dsp::cuda
