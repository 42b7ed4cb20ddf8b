#include "dsp/detectors/range_doppler/design.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "dsp/core/statistics.hpp"
#include "dsp/cpu/planar.hpp"
#include "dsp/detectors/range_doppler/cfar.hpp"
#include "dsp/detectors/range_doppler/settings_check.hpp"

namespace chirpd::dsp::radar {
namespace {

constexpr double kLightMS = 299'792'458;

PulseOrder order_of(const RangeDopplerSearch& radar, const Input& input) {
  const bool together =
      radar.layout == PulseLayout::interleaved || radar.layout == PulseLayout::dca1000_four_lane;
  // Exchanging I and Q negates every frequency, so a falling sweep's ranges come out positive.
  const bool falling = radar.slope_hz_s.value_or(0) < 0;
  return {.format = input.format,
          .channels = input.channels,
          .samples = radar.pulse_samples,
          .side_by_side = together ? input.channels / radar.transmitters : 1,
          .run = radar.layout == PulseLayout::dca1000_four_lane  ? 4
                 : radar.layout == PulseLayout::dca1000_two_lane ? 2
                                                                 : 1,
          .swap = input.format.complex && input.swap_iq != falling};
}

Blanking blanking_of(const RangeDopplerSearch& radar, const PulseOrder& order) {
  // Among fewer pulses, over 2% of the columns of noise would need a second look.
  if (!radar.blanking || radar.pulses < (order.format.complex ? 6 : 8)) return {};
  const bool whole = order.format.kind != SampleFormat::Kind::floating;
  // Gaussian noise passes either ratio about once in a million values.
  const float ratio = order.format.complex ? 4.5F : 6.1F;
  // That is one in most frames, and not worth a second pass. A few in a billion are this far out.
  const float lone = std::min(1.2F * ratio, Blanking::reach(static_cast<float>(radar.pulses)));
  return {.ratio = ratio,
          .lone_weight = ratio / lone,
          .tail = order.format.complex ? 13.8F : 24.0F,
          .least = whole ? std::ldexp(4.0F, 1 - order.format.bits) : 0,
          .zero_is_lost = order.zero_is_lost()};
}

/// Ground and rain fill a pulsed radar's Doppler bins along range, each bin to a level of its own.
/// So a cell trains on its own bin alone, and takes the greater side, which holds at the clutter's
/// edges.
void choose_cfar(const Axis& range, RangeDopplerSearch& radar) {
  constexpr CfarCells kAlongRange{32, 0};
  constexpr CfarCells kAllRound{6, 6};
  const bool along_range = !radar.train && radar.waveform &&
                           (range.last - range.first) / range.stride >= 2 * kAlongRange.range;
  if (along_range) radar.guard.doppler = 0;
  if (!radar.train) radar.train = along_range ? kAlongRange : kAllRound;
  if (!radar.cfar) radar.cfar = along_range ? Cfar::go : Cfar::ca;
}

void set_axes(RadarDesign& design) {
  const RangeDopplerSearch& radar = design.radar();
  const Input& input = design.search.input;
  if (radar.waveform) {
    Compression compression = compression_of(radar, input);
    design.range = std::move(compression.axis);
    design.filter = std::move(compression.filter);
    design.lead = compression.lead;
    design.cell_m = kLightMS / (2 * input.sample_rate_hz);
  } else {
    design.range = beat_axis(radar, input);
    design.cell_m =
        kLightMS * input.sample_rate_hz / (2 * std::abs(*radar.slope_hz_s) * radar.pulse_samples);
  }
  design.doppler = doppler_axis(radar);
  choose_cfar(design.range, std::get<RangeDopplerSearch>(design.search.detector));
  fit_cfar_window(radar.guard.range, radar.train->range, false, design.range);
  fit_cfar_window(radar.guard.doppler, radar.train->doppler, true, design.doppler);
}

/// Fewer cells than these cannot tell a target from noise, or give a steady floor.
void set_strips(const RadarDesign& design, Rules& rules) {
  constexpr int kLeastCells = 32;
  Rules shape;
  static_cast<AxisShape&>(shape.range) = design.range;
  static_cast<AxisShape&>(shape.doppler) = design.doppler;
  const int train = design.range.train;
  if (rules.cfar == Cfar::os || train < 2 || shape.most_training_cells() < kLeastCells) return;
  const int powers_a_range = (2 * design.doppler.reach() + 1) * design.order.channels;
  rules.strip_width =
      std::clamp(divide_up(kLeastCells, powers_a_range), divide_up(train, 8), train / 2);
  rules.strips = train / rules.strip_width;
}

void set_rules(RadarDesign& design) {
  const RangeDopplerSearch& radar = design.radar();
  const Thresholds& thresholds = design.thresholds;
  // A clutter filter takes a constant away by itself.
  const bool removes_offset = design.search.input.remove_dc && radar.clutter == Clutter::none;
  Rules& rules = design.bare_rules;
  rules.pitch = static_cast<int>(cpu::padded(design.range.size));
  rules.cfar = *radar.cfar;
  set_strips(design, rules);
  rules.has_iq_images = design.range.circular && design.order.format.complex;
  rules.filters_clutter = radar.clutter != Clutter::none;
  rules.offset_reach = removes_offset ? spread_bins(radar.window) : -1;
  rules.ridge_rise = static_cast<float>(1 + 1.5 / std::sqrt(thresholds.channels));
  const double margin = (1 + thresholds.ideal_snr) / 2 / thresholds.usual_median;
  const double for_one_channel =
      (1 - log_tail(thresholds.ideal_snr, thresholds.channels)) / 2 / std::numbers::ln2;
  rules.ridge_margin = static_cast<float>(margin);
  rules.coherent_margin =
      static_cast<float>(std::max(std::min(for_one_channel, 20.0) - margin, 0.0));
  const auto odds_for = [&](double share_of_ranges) {
    return static_cast<float>(std::max(std::log(share_of_ranges) - thresholds.log_ideal_tail, 0.0));
  };
  rules.ridge_odds = odds_for(1.0 / (design.range.last - design.range.first + 1));
  rules.shared_odds = odds_for(0.125);
  double fourth_powers = 0;
  for (const float tap : design.doppler.taps) fourth_powers += std::pow(tap, 4);
  rules.independent_bins = static_cast<float>((radar.pulses - 2 * design.doppler.guard - 1) /
                                              (radar.pulses * fourth_powers));
  rules.channels = design.order.channels;
  rules.usual_level = static_cast<float>(thresholds.usual_level);
  if (thresholds.channels > 1 && design.search.threshold.kind != Threshold::Kind::snr_db) {
    // The threshold of one channel, at an edge of the noise, where the CFAR's level is half of it.
    rules.sure_ratio = static_cast<float>(-2 * thresholds.log_ideal_tail / thresholds.ideal_snr);
  }

  const std::vector<float>& taps = design.range.taps;
  Survey& survey = design.bare_survey;
  survey.pulses = radar.pulses;
  survey.samples = radar.pulse_samples;
  survey.offset_rows = std::clamp(2 * rules.offset_reach + 1, 0, radar.pulses);
  survey.tap_sum = static_cast<float>(std::accumulate(taps.begin(), taps.end(), 0.0));
  if (radar.waveform) {
    // An echo has a mean of its own, and taking that away would spread it over every range.
    const double gain =
        std::norm(std::accumulate(design.filter.begin(), design.filter.end(), std::complex(0.0F)));
    survey.offset_gate = static_cast<float>(6 * std::max(gain, 1.0) / radar.pulse_samples);
  }
}

void set_sharing(RadarDesign& design) {
  const Axis& doppler = design.doppler;
  // Away from clutter, and from the rows that have lost an offset.
  const int margin =
      doppler.size < 16 ? 0 : std::max(doppler.size / 8, design.bare_rules.offset_reach + 1);
  std::vector<int> bins;
  for (int bin = 0; bin < doppler.size; ++bin) {
    if (doppler.from_zero(bin) >= margin && doppler.weight[bin] > 0) bins.push_back(bin);
  }
  if (design.order.channels == 1 || bins.empty()) return;
  Sharing& sharing = design.sharing;
  const int in_a_row = divide_up(Sharing::kPieces, static_cast<int>(bins.size()));
  const auto affordable =
      std::clamp<std::int64_t>(design.radar().frame_samples() / 128, 64, Sharing::kMostSamples);
  sharing.samples = std::min(static_cast<int>(affordable), design.order.samples / in_a_row);
  if (sharing.samples == 0) return;
  const int start = (design.order.samples - in_a_row * sharing.samples) / 2;
  for (int i = 0; i < Sharing::kPieces; ++i) {
    const int place =
        (2 * i + 1) * static_cast<int>(bins.size()) * in_a_row / (2 * Sharing::kPieces);
    const int bin = bins[place / in_a_row];
    const int first = start + place % in_a_row * sharing.samples;
    const float* taps = &design.range.taps[first];
    sharing.pieces[i] = {
        bin, first,
        doppler.weight[bin] / std::inner_product(taps, taps + sharing.samples, taps, 0.0F)};
  }

  // An even choice could fall into step with the lanes or the transmitters.
  sharing.channels = design.order.channels;
  sharing.compared = std::min(sharing.channels, Sharing::kMostCompared);
  std::vector<int> all(sharing.channels);
  std::iota(all.begin(), all.end(), 0);
  std::sample(all.begin(), all.end(), sharing.channel, sharing.compared, std::mt19937());
}

/// Batches are as large as keeps the hardware busy, and no larger.
void set_batches(const Backend& backend, Feed feed, RadarDesign& design) {
  const bool gpu = backend.kind == BackendKind::cuda;
  // Short rows are padded, and a GPU's lists of cells are as large as a few channels.
  const std::int64_t values = std::int64_t{std::max(design.order.samples, 32)} *
                              std::max(design.order.channels, gpu ? 4 : 1) * design.doppler.size;
  const std::int64_t batch_values = !gpu                 ? std::min(backend.threads, 16) << 16
                                    : feed == Feed::host ? 1 << 21
                                                         : 1 << 24;
  design.batch_frames = static_cast<int>(std::clamp<std::int64_t>(batch_values / values, 1, 1024));
  // A batch's small kernels each wait their turn, and together last as long as a few fast batches.
  design.depth = !gpu ? 1 : values > 2 * batch_values ? 2 : feed == Feed::host ? 3 : 5;
}

void set_plan(RadarDesign& design) {
  const RangeDopplerSearch& radar = design.radar();
  const Thresholds& thresholds = design.thresholds;
  const Axis& range = design.range;
  Plan& plan = design.plan;
  plan.frame_samples = plan.hop_samples = plan.least_samples = radar.frame_samples();
  plan.trials = 1;
  plan.cadence = radar.cadence();
  plan.resolution_hz = 1 / (radar.pulses * radar.pulse_period_s);
  plan.cells_per_s = (range.last - range.first + 1.0) * radar.pulses / radar.frame_s();
  plan.threshold_db = 10 * std::log10(thresholds.snr);
  plan.threshold_sigma = sigma_for_log_tail(log_tail(thresholds.snr, thresholds.channels));
  plan.pfa = thresholds.pfa;
  plan.false_alarms_per_s = thresholds.false_alarms_per_s;
  plan.latency_s = radar.frame_s();
  plan.batch_bytes = design.batch_frames * design.frame_bytes();
  const double cells = radar.waveform                ? range.last - design.lead
                       : design.order.format.complex ? range.size
                                                     : range.size / 2.0;
  // That of an evenly filled line with the same spread.
  const auto resolution = [&](int axis) {
    const Array& array = design.array.bare;
    return design.array.spans(axis) ? std::sqrt(array.size / (3.0 * array.moments[2 * axis])) : 0;
  };
  plan.radar = {.range_resolution_m = design.cell_m * range.resolution_cells,
                .max_range_m = design.cell_m * cells,
                .frame_period_s = radar.frame_s(),
                .azimuth_resolution = resolution(0),
                .elevation_resolution = resolution(1)};
}

}  // namespace

std::int64_t RadarDesign::most_peaks() const {
  return std::int64_t{batch_frames} * divide_up(range.last - range.first + 1, 2) *
         divide_up(doppler.size, 2);
}

void RadarDesign::tune(double center_freq_hz) {
  check_carrier(center_freq_hz);
  search.input.center_freq_hz = center_freq_hz;
  const double span_m_s = kLightMS / (2 * center_freq_hz * radar().pulse_period_s);
  plan.radar->velocity_resolution_m_s = span_m_s / doppler.size;
  plan.radar->max_velocity_m_s = span_m_s / 2;
  // Going away, a rising sweep's beat gains phase. An echo loses it, as does a negated beat.
  bin_m_s = (radar().slope_hz_s.value_or(-1) > 0 ? span_m_s : -span_m_s) / doppler.size;
}

RadarDesign make_design(const Search& search, const Backend& backend, Feed feed) {
  check_settings(search);
  RadarDesign design;
  design.search = search;
  design.order = order_of(design.radar(), search.input);
  design.blanking = blanking_of(design.radar(), design.order);
  set_axes(design);
  design.thresholds = make_thresholds(search.threshold, design.radar(), design.range,
                                      design.doppler, search.input.channels);
  set_rules(design);
  set_sharing(design);
  design.array = design_array(design);
  set_batches(backend, feed, design);
  set_plan(design);
  design.tune(search.input.center_freq_hz);
  return design;
}

}  // namespace chirpd::dsp::radar
