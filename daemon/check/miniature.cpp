#include "daemon/check/miniature.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "dsp/core/fft_lengths.hpp"

namespace chirpd::daemon {

// A cell costs the logarithm of its transform's length, and about as much again for the slower
// memory that a longer one lies in.
double work_of(const dsp::Search& search, const dsp::Plan& plan) {
  const auto length =
      static_cast<double>(plan.pulses ? plan.pulses->block_samples : plan.frame_samples);
  const int uncounted_channels = plan.radar ? search.input.channels : 1;
  return plan.cells_per_s * uncounted_channels * std::pow(std::log2(length + 1), 2);
}

Miniature::Miniature(const dsp::Search& search, const dsp::Plan& plan, const dsp::Backend& backend)
    : search_(search), real_(plan), warm_up_cells_(plan.cells_per_s * plan.warm_up_s) {
  // The values in a frame. The other detectors first gather some 32 frames, and a radar none.
  const double most =
      (backend.kind == dsp::BackendKind::cuda ? 0x1p20 : 0x1p16) * (plan.radar ? 32 : 1);
  const auto frame = static_cast<double>(plan.frame_samples);
  int& channels = search_.input.channels;
  reduced_ = frame * channels > most;
  if (!reduced_) return;

  // Several channels take another path than one, so two stay.
  channels = std::min(channels, std::max(2, static_cast<int>(most / frame)));
  const double share = std::min(most / (frame * channels), 1.0);
  std::visit([&, this](auto& detector) { this->shorten(detector, share); }, search_.detector);
  const dsp::Search one = with_trials(1);
  const dsp::Plan small = dsp::plan_search(one, backend);
  factor_ = work_of(search, plan) / work_of(one, small) / static_cast<double>(plan.trials);
  warm_up_cells_ = small.cells_per_s * small.warm_up_s * static_cast<double>(plan.trials);
}

dsp::Search Miniature::with_trials(std::int64_t count) const {
  dsp::Search search = search_;
  // An automatic step would give shorter frames fewer trials.
  if (count == real_.trials && !reduced_) return search;
  const double low = real_.trial_min * bank_scale_;
  const double high = real_.trial_max * bank_scale_;
  // The trial furthest from 0 sets the length of a pulse search's blocks.
  std::vector<double> bank(count, -low > high ? low : high);
  for (std::int64_t i = 0; i < count && count > 1; ++i) {
    bank[i] = std::lerp(low, high, static_cast<double>(i) / static_cast<double>(count - 1));
  }
  if (auto* chirp = std::get_if<dsp::ChirpSearch>(&search.detector)) chirp->rates_hz_s = bank;
  if (auto* pulse = std::get_if<dsp::PulseSearch>(&search.detector);
      pulse != nullptr && pulse->dm) {
    pulse->dm = bank;
  }
  return search;
}

void Miniature::shorten(dsp::ChirpSearch& chirp, double share) {
  if (share == 1) return;
  const std::int64_t size = std::llround(static_cast<double>(chirp.fft_size) * share);
  chirp.fft_size = dsp::is_fast_length(chirp.fft_size) ? size : size - 3;
}

void Miniature::shorten(dsp::PulseSearch& pulse, double share) {
  if (share == 1 || !real_.pulses) return;
  const double frame = static_cast<double>(real_.frame_samples) * share;
  pulse.max_width = {std::min(static_cast<double>(real_.pulses->max_width), frame)};
  pulse.min_width = {std::min(static_cast<double>(real_.pulses->min_width), frame)};
  pulse.block_size.reset();
  const auto filter = static_cast<double>(real_.pulses->filter_samples);
  if (filter <= frame) return;
  bank_scale_ = frame / filter;
  const double rate_hz = search_.input.sample_rate_hz;
  if (pulse.waveform) pulse.waveform = dsp::Lfm{rate_hz / 2, frame / rate_hz};
}

void Miniature::shorten(dsp::RangeDopplerSearch& radar, double share) {
  constexpr int kFewestPulses = 16;
  radar.frame_period_s = radar.frame_s();
  radar.layout = dsp::PulseLayout::interleaved;  // Which takes any number of channels.
  radar.transmitters = 1;
  radar.pulses =
      std::min(radar.pulses, std::max(static_cast<int>(radar.pulses * share), kFewestPulses));
  if (share < 1)
    radar.pulses = static_cast<int>(std::bit_floor(static_cast<unsigned>(radar.pulses)));
}

}  // namespace chirpd::daemon
