#include "dsp/detectors/pulse/incoherent/design.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "dsp/core/band_mask.hpp"
#include "dsp/core/memory.hpp"
#include "dsp/cuda/backend.hpp"
#include "dsp/detectors/pulse/design.hpp"
#include "dsp/detectors/pulse/incoherent/engine.hpp"
#include "dsp/detectors/pulse/latency.hpp"

namespace chirpd::dsp::incoherent {
namespace {

constexpr int kFewestChannels = 2;
constexpr int kMostSpectra = 1 << 24;  ///< In a sweep, or in a block.

/// What the settings ask for, before any table is made.
struct Request {
  SubBands bands;
  double min_width = 0;  ///< In spectra.
  double max_width = 0;
  double farthest_dm = 0;
  std::int64_t frame_samples = 0;  ///< The unit of latency.
};

Request request_of(const Search& search, const Backend& backend) {
  const auto& own = std::get<PulseSearch>(search.detector);
  const Input& input = search.input;
  const auto [least, most] = pulse::widths_of(own, input.sample_rate_hz);
  const double dm = farthest_of(own.dm.value());
  int longest = kMaxLength;
  if constexpr (cuda::kBuilt) {
    if (backend.kind == BackendKind::cuda) longest = cuda::longest_sub_band_frame(backend.device);
  }
  SubBands bands = input.holds_spectra() ? SubBands::given_by(input)
                                         : choose_sub_bands(input, static_cast<double>(least), dm,
                                                            kMinLength, longest);
  const double sweep = std::fmin(dm * bands.sweep(), kMostSpectra) * static_cast<double>(bands.hop);
  const auto frame = std::max<std::int64_t>({pulse::kLeastFrame, most, std::llround(sweep)});
  // The shortest slice must be no more than two frames.
  if (const std::int64_t most_hop = 2 * frame / kRun; bands.hop > most_hop) {
    bands = SubBands::made_of(input, bands.length,
                              std::max<std::int64_t>(2 * most_hop / bands.length, 1));
  }
  const auto hop = static_cast<double>(bands.hop);
  return {bands, static_cast<double>(least) / hop, static_cast<double>(most) / hop, dm, frame};
}

double lowest_hz(const Input& input, const SubBands& bands) {
  return input.lower_sideband ? -bands.freq_hz(bands.channels - 1) : bands.low_hz;
}

void check(const Search& search, const Request& request) {
  const auto& own = std::get<PulseSearch>(search.detector);
  const SubBands& bands = request.bands;
  if (own.block_size) throw SettingError("block-size", "applies only to coherent dedispersion");
  if (bands.channels < kFewestChannels || bands.channels > kMostChannels) {
    throw SettingError("channels", fmt::format("is {}, and a dm search of spectra takes {} to {}",
                                               bands.channels, kFewestChannels, kMostChannels));
  }
  if (!(lowest_hz(search.input, bands) > 0)) {
    throw SettingError("center-freq",
                       fmt::format("puts the lowest channel at {:g} Hz. A dm search needs the "
                                   "whole band above 0 Hz",
                                   lowest_hz(search.input, bands)));
  }
  if (const double sweep = request.farthest_dm * bands.sweep(); !(sweep <= kMostSpectra)) {
    throw SettingError("dm", fmt::format("sweeps a pulse over {:.4g} spectra, and the limit is {}. "
                                         "Use a smaller dm or a narrower band",
                                         sweep, kMostSpectra));
  }
  if (request.max_width * kStretchSlices > kMostSpectra) {
    throw SettingError("max-width", fmt::format("is {:.9g} spectra, and the limit is {}",
                                                request.max_width, kMostSpectra / kStretchSlices));
  }
}

/// A bit for each boxcar that a tier searches at a DM. A pulse is no narrower than its smear. Once
/// that passes the widest boxcar, the next tier takes over, and it has the two widest boxcars
/// of the lower DMs too.
unsigned widths_at(const Request& request, double dm, int shift) {
  const double scale = std::ldexp(1.0, -shift);
  const double smear = scale * std::abs(dm) * request.bands.mean_smear();
  if (smear > kSpan) return 0;
  const double least = std::max(scale * request.min_width, 0.7 * smear);
  const double most = std::max(scale * request.max_width, smear);
  unsigned widths = 0;
  for (int i = shift == 0 || 2 * smear > kSpan ? 0 : kWidths - 2; i < kWidths; ++i) {
    const int wider = i + 1 < kWidths ? boxcar_width(i + 1) : 12;
    const int narrower = i > 0 ? boxcar_width(i - 1) : 0;
    if (wider > least && narrower < most) widths |= 1U << i;
  }
  return widths;
}

/// The sweep between two trials of the first tier. Half of it costs a pulse 0.3 dB.
double step_of(const Request& request) { return std::max(request.min_width / 2, 1.0); }

/// Later tiers take the trial nearest to each multiple of a step, so a wider bank keeps them.
Tier tier_of(const Request& request, std::span<const double> bank, int shift) {
  Tier tier{.shift = shift};
  const double step = std::ldexp(1.0, shift) / request.bands.sweep();
  for (const double dm : bank) {
    if (widths_at(request, dm, shift) == 0) continue;
    const double aim = std::round(dm / step) * step;
    if (shift == 0 || tier.dms.empty() || std::round(tier.dms.back() / step) * step != aim) {
      tier.dms.push_back(dm);
    } else if (std::abs(dm - aim) < std::abs(tier.dms.back() - aim)) {
      tier.dms.back() = dm;
    }
  }
  tier.widths.resize(divide_up(tier.trials(), kGroupTrials));
  for (int trial = 0; trial < tier.trials(); ++trial)
    tier.widths[trial / kGroupTrials] |= widths_at(request, tier.dms[trial], shift);
  return tier;
}

void set_tiers(const Request& request, std::span<const double> bank, Design& design) {
  for (int shift = 0; shift < kMaxTiers; ++shift) {
    Tier& tier = design.tiers.emplace_back(tier_of(request, bank, shift));
    tier.first_group = design.groups;
    design.groups += tier.groups();
    for (int i = 0; i < kWidths; ++i) {
      if (has_boxcar(widths_at(request, 0, shift), i))
        design.zero_widths.push_back(boxcar_width(i) << shift);
    }
    for (const unsigned widths : tier.widths) {
      const int widest = boxcar_width(static_cast<int>(std::bit_width(widths)) - 1);
      design.widest = std::max(design.widest, widest << shift);
    }
  }
  while (!design.tiers.empty() && design.tiers.back().dms.empty()) design.tiers.pop_back();
  if (design.tiers.empty() || design.widest > kMostSpectra / kStretchSlices) {
    throw SettingError("dm", fmt::format("smears a pulse over more than {} spectra in a channel",
                                         kMostSpectra / kStretchSlices));
  }
}

/// The most spectra from the end of a pulse to its report, before its block is counted. A cell ends
/// up to a sum of its tier later than its lead, and a spectrum needs half a frame more.
int delay_of(const Design& design) {
  return design.reach + ((kLead + 1) << design.tiers.back().shift) + 1;
}

/// The longest blocks that answer in time. They are the fastest, and levels from both sides follow
/// a step the best.
void set_blocks(const Request& request, Design& design) {
  const std::int64_t frame = request.frame_samples / design.bands.hop;
  // A block is at most a frame, unless the widest boxcar needs a longer slice.
  const auto in_frame = static_cast<unsigned>(frame / kStretchSlices);
  design.slice = std::max(std::clamp(static_cast<int>(std::bit_floor(in_frame)), kRun, 256),
                          static_cast<int>(std::bit_ceil(static_cast<unsigned>(design.widest))));
  // The bank's own cells are within 3 frames. The rest is for a pulse beyond it.
  const double fitted = std::max(design.highest_dm, -design.lowest_dm) * design.bands.sweep();
  design.reach = static_cast<int>(std::min(
      fitted + 2 * design.widest, pulse::kLatencyFrames / 2.0 * static_cast<double>(frame)));
  const auto slices = static_cast<int>(std::clamp<std::int64_t>(
      (pulse::kLatencyFrames * frame - delay_of(design)) / design.slice, 1, kLevelSlices));
  design.block_slices = kStretchSlices;
  while (design.block_slices + design.block_slices / 2 > slices) design.block_slices /= 2;
  design.ahead_slices = std::min(slices - design.block_slices, kLevelSlices / 2);
}

void set_plan(const Request& request, std::span<const double> bank, Design& design) {
  const SubBands& bands = design.bands;
  const auto samples = [&](double spectra) {
    return std::llround(spectra * static_cast<double>(bands.hop));
  };
  const double sweep = request.farthest_dm * bands.sweep();
  Plan& plan = design.plan;
  plan.frame_samples = request.frame_samples;
  plan.hop_samples = samples(design.block());
  plan.memory_samples = 16 * samples(design.stretch());
  plan.least_samples = samples(2 * kSpan) + bands.overlap();
  plan.tuned = true;
  plan.trial_min = bank.front();
  plan.trial_max = bank.back();
  plan.resolution_hz = bands.channel_hz;
  std::vector<double> dms;
  for (const Tier& tier : design.tiers) {
    dms.insert(dms.end(), tier.dms.begin(), tier.dms.end());
    plan.cells_per_s += std::ldexp(tier.trials() * bands.rate_hz, -tier.shift);
  }
  std::ranges::sort(dms);
  plan.trials = std::unique(dms.begin(), dms.end()) - dms.begin();
  plan.warm_up_s = kLevelSlices * design.slice / bands.rate_hz;
  plan.latency_s =
      (delay_of(design) + design.block() + design.ahead_slices * design.slice) / bands.rate_hz;
  plan.pulses = Plan::Pulses{
      .block_samples = plan.hop_samples,
      .filter_samples = samples(sweep),
      .min_width = samples(request.min_width),
      .max_width = samples(request.max_width),
      .sub_bands = Plan::SubBands{bands.channels, bands.hop,
                                  bands.loss_db(request.min_width, request.farthest_dm)}};
}

/// `terms` stand in for trees that are not made yet, so that a refusal is quick.
void check_memory(const Backend& backend, Design& design, double terms = 0) {
  Arena arena;
  const Arrays arrays(design, arena);
  std::size_t tables = 0;
  for (const Tier& tier : design.tiers) {
    tables +=
        sizeof(Term) * (tier.tree.inner.size() + tier.tree.outer.size() + tier.layout.terms.size());
  }
  const std::size_t bytes = arena.used() + static_cast<std::size_t>(terms * sizeof(Term));
  const std::size_t residuals = sizeof(Residual) * design.held_blocks() * arrays.block_residuals();
  const MemoryNeed need = backend.kind == BackendKind::cuda ? MemoryNeed{tables + residuals, bytes}
                                                            : MemoryNeed{tables + bytes, 0};
  if (const auto shortage = plan_memory(need, backend, design.plan)) {
    throw SettingError(
        design.reach > 8 * design.stretch() || design.slice <= 256 ? "dm" : "max-width",
        fmt::format("makes sweeps of {} spectra of {} channels, in blocks of {}, and the search "
                    "{}.\n  Use a smaller dm or max-width, or a larger min-width.",
                    design.plan.pulses->filter_samples / design.bands.hop, design.channels(),
                    design.block(), *shortage));
  }
}

}  // namespace

double Design::terms(std::int64_t samples) const {
  const double each = bands.channels * bands.channel_hz / input.sample_rate_hz;
  return static_cast<double>(samples) * each * (input.holds_spectra() ? 1 : input.channels);
}

double Design::full_scale_gain() const {
  if (input.holds_spectra()) return 1;
  // A frame's window adds up to 2 length / π, and a spectrum has 2 hop / length frames.
  const double tone = 8 / (std::numbers::pi * std::numbers::pi) * bands.length *
                      static_cast<double>(bands.hop) * input.channels;
  return (input.format.complex ? 1 : 4) / tone;
}

bool is_chosen(const Search& search, const Backend& backend) {
  const auto& own = std::get<PulseSearch>(search.detector);
  const bool spectra = search.input.holds_spectra();
  if (spectra && (own.waveform || own.dedispersion == Dedispersion::coherent)) {
    throw SettingError(own.waveform ? "waveform" : "dedispersion",
                       fmt::format("{}needs voltages, and these samples are power spectra",
                                   own.waveform ? "" : "coherent "));
  }
  if (!own.dm && (spectra || own.dedispersion == Dedispersion::incoherent)) {
    throw SettingError(
        "dm", fmt::format("is not given, and {} needs it. Set it, as in --dm 0:1000",
                          spectra ? "a search of power spectra" : "incoherent dedispersion"));
  }
  if (!own.dm || own.waveform || own.dedispersion == Dedispersion::coherent) return false;
  if (spectra || own.dedispersion == Dedispersion::incoherent) return true;
  if (own.block_size) return false;

  // The coherent search tells more, so it is kept unless it is dear: over ten times the work, and
  // about all that a core can do in real time, or with a smear that needs a huge block.
  constexpr double kManyTrials = 32;
  constexpr double kManyCellsPerS = 1e8;
  constexpr double kLongSmear = 1 << 24;
  const Request request = request_of(search, backend);
  const SubBands& bands = request.bands;
  if (!(lowest_hz(search.input, bands) > 0)) return false;
  const double smear = request.farthest_dm * bands.sweep() * static_cast<double>(bands.hop);
  if (smear > kMaxBlockSize) return true;
  if (!(bands.loss_db(request.min_width, request.farthest_dm) <= 0.5)) return false;
  const double step = 0.86 * request.min_width / bands.sweep();
  constexpr double kMostSlicePixels = 1 << 22;
  const double trials =
      std::max(kManyTrials, kManyCellsPerS / search.input.sample_rate_hz / search.input.channels);
  return smear > kLongSmear ||
         (request.max_width * bands.channels <= kMostSlicePixels &&
          static_cast<double>(expand_bank(*own.dm, std::min(step, kMaxDm), "dm").size()) >= trials);
}

Design make_design(const Search& search, const Backend& backend) {
  const Request request = request_of(search, backend);
  check(search, request);
  const SubBands& bands = request.bands;
  const std::vector<double> bank =
      expand_bank(std::get<PulseSearch>(search.detector).dm.value(),
                  std::min(step_of(request) / bands.sweep(), kMaxDm), "dm");
  Design design{.input = search.input, .bands = bands};
  for (int channel = 0; channel < bands.channels; ++channel) {
    const double offset_hz = bands.freq_hz(channel) - bands.center_hz;
    const double margin_hz = bands.channel_hz * (bands.length > 0 ? 1.5 : 0.499);
    // At the ends of a complex band, each edge leaks into the other.
    const bool mixed =
        search.input.format.complex && (channel < 4 || channel >= bands.channels - 3);
    design.wanted.push_back(mixed || is_ignored(search, offset_hz, margin_hz) ? 0 : 1);
  }
  set_tiers(request, bank, design);
  design.widest = std::max(design.widest, design.zero_widths.back());
  // A pulse that the bank just misses is still one pulse.
  const double margin = 2 * design.widest / bands.sweep();
  design.lowest_dm = bank.front() < 0 ? 1.1 * bank.front() - margin : 0;
  design.highest_dm = bank.back() > 0 ? 1.1 * bank.back() + margin : 0;
  set_blocks(request, design);
  set_plan(request, bank, design);

  const std::int64_t piece_bytes = backend.kind == BackendKind::cuda ? 64 << 20 : 4 << 20;
  const auto hop_bytes = bands.hop * static_cast<std::int64_t>(search.input.sample_bytes());
  design.piece =
      static_cast<int>(std::clamp<std::int64_t>(piece_bytes / hop_bytes, 1, design.block()));
  design.plan.batch_bytes = design.piece * hop_bytes;

  double terms = 0;
  for (const Tier& tier : design.tiers) terms += std::sqrt(bands.channels) * tier.trials();
  check_memory(backend, design, terms);
  for (Tier& tier : design.tiers) {
    const double tolerance = tier.shift == 0 ? std::clamp(step_of(request) / 2, 1.0, 2.0) : 1;
    tier.tree = Tree(bands, tier.dms, tier.shift, tolerance);
    tier.layout = lay_out(design, tier);
  }
  check_memory(backend, design);
  return design;
}

}  // namespace chirpd::dsp::incoherent
