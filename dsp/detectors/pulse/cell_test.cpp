#include "dsp/detectors/pulse/cell_test.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include "dsp/detectors/pulse/crests.hpp"
#include "dsp/detectors/pulse/noise_summary.hpp"
#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::pulse {
namespace {

/// The log of how much likelier a gap must be than a pulse that goes on: six deviations.
constexpr double kSureGap = 18;

int level_that_holds(double width) {
  return static_cast<int>(std::ceil(std::log2(std::max(width, 1.0))));
}

/// Whether a cell's `energy` over the noise is over the threshold with the ghost left out.
bool is_beyond_ghost(const Cell& cell, double energy, double ghost) {
  const double noise = cell.thresholds->noise[cell.level].mean();
  const double needed = cell.thresholds->gate.least[cell.level] - noise;
  // Doubled, for two ghosts in phase and for a pulse that is not quite as it was measured.
  const double leak = 2 * ghost;
  if (leak <= 0.06 * needed) return true;
  if (energy < leak) return false;
  const double in_phase = needed + leak + 2 * std::sqrt(needed * leak);
  return energy >= std::min(in_phase, leak + needed * std::sqrt(1 + 2 * leak / noise));
}

}  // namespace

CellTest::CellTest(const PulseDesign& design, const ResponseTraits& response, Series& series,
                   const NoiseRecord& record, const CellLists& cells)
    : design_(design),
      lobe_(response.lobe),
      series_(series),
      record_(record),
      cells_(cells),
      tone_finder_(design),
      ghosts_(design, response) {}

void CellTest::begin(Span bounds) {
  bounds_ = bounds;
  claims_.clear();
  ghosts_.clear();
}

Fitter CellTest::fitter_for(const Cell& cell, double background) const {
  return {series_, claims_, *cell.thresholds, cell.trial, bounds_, background, design_.least_gap};
}

std::span<const Cell> CellTest::cells_over(int level, Span span) const {
  const std::vector<Cell>& cells = cells_[level];
  const auto first = std::ranges::partition_point(
      cells, [&](const Cell& cell) { return cell.window.end <= span.start; });
  return {first, std::partition_point(first, cells.end(), [&](const Cell& cell) {
            return cell.window.start < span.end;
          })};
}

bool CellTest::may_count(const Cell& cell) const {
  const double energy = cell.sum - cell.thresholds->noise[cell.level].mean();
  return is_beyond_ghost(cell, energy, ghosts_.on(cell.trial, cell.window, energy).energy);
}

std::optional<CellTest::Residue> CellTest::residue_of(const Cell& cell) const {
  const Thresholds& thresholds = *cell.thresholds;
  const double noise = thresholds.noise[cell.level].mean();
  const double needed = thresholds.gate.least[cell.level] - noise;
  double energy = cell.sum - noise;
  std::int64_t claimed = 0;
  claims_.each(cell.trial, cell.window,
               [&](Span span, double /*level*/) { claimed += span.within(cell.window).width(); });
  if (claimed >= cell.window.within(bounds_).width()) return std::nullopt;
  if (claimed > 0) {
    const Fitter fitter = fitter_for(cell, thresholds.mean);
    energy = fitter.energy(fitter.measure(cell.window));
    if (energy < needed) return std::nullopt;
  }

  const Ghosts::Ghost ghost = ghosts_.on(cell.trial, cell.window, energy);
  if (!is_beyond_ghost(cell, energy, ghost.energy)) return std::nullopt;
  if (design_.filtered() && ghost.strongest > 10 * energy &&
      !stands_clear(cell, energy, ghost.of_points))
    return std::nullopt;
  return Residue{energy,
                 thresholds.mean + std::min(ghost.energy, energy / 4) / width_of(cell.level)};
}

/// A pulse that is clipped, distorted or shifted in frequency has other sidelobes than foreseen.
/// They still come as a field, and a cell must stand out of that as it would out of noise, if it is
/// stronger than the `foreseen` ghost.
bool CellTest::stands_clear(const Cell& cell, double energy, double foreseen) const {
  constexpr int kSide = 16;
  const std::int64_t stride = std::max<std::int64_t>(cell.window.width(), lobe_);
  const auto median_of = [&](int first, int last) {
    std::array<float, 2UL * kSide> sums{};
    std::size_t count = 0;
    for (int i = first; i <= last; ++i) {
      const Span near{cell.window.start + i * stride, cell.window.end + i * stride};
      if (i != 0 && near.within(bounds_) == near)
        sums[count++] = static_cast<float>(series_.sum(cell.trial, near));
    }
    return noise::ranked(std::span(sums).first(std::max<std::size_t>(count, 1)), count / 2);
  };
  // At the edge of what interference leaves, the field is on one side.
  const double median = foreseen == 0 && !design_.dispersed
                            ? std::max(median_of(-kSide, -1), median_of(1, kSide))
                            : median_of(-kSide, kSide);
  const double noise = cell.thresholds->noise[cell.level].mean();
  const double field = median / noise / std::log(2.0);
  return field < 2.5 + foreseen / noise ||
         energy + noise > 1.5 * field * cell.thresholds->gate.least[cell.level];
}

/// Whether much of a fit is what known pulses put there.
bool CellTest::is_shadowed(const Cell& cell, const Fitter& fitter, const Fit& fit) const {
  return ghosts_.on(cell.trial, fit.span).energy > 0.4 * fitter.energy(fit);
}

/// The strongest sample of a wide pulse is no guide to its level, so each wider level that has
/// fired gets its say.
Fit CellTest::fit_from(const Cell& cell, Residue residue) const {
  const Fitter fitter = fitter_for(cell, residue.background);
  Fit fit = fitter.fit_in(cell.window);
  for (int level = design_.cells.min_level; level <= design_.cells.max_level; ++level) {
    const auto wider = cells_over(level, fit.span);
    if (width_of(level) <= fit.span.width() || wider.empty()) continue;
    const Fit wide = fitter.widened(fit, std::ranges::max_element(wider, {}, &Cell::sum)->window);
    if (wide.span == fit.span || !is_shadowed(cell, fitter, wide)) fit = wide;
  }
  if (design_.waveform.empty()) {
    // A cell that stands out of another pulse's smear is a pulse, and the smear is not part of it.
    const bool apart = is_shadowed(cell, fitter, fit) && stands_clear(cell, residue.energy, 0) &&
                       residue.energy > 8 * fit.level() * width_of(cell.level);
    return apart ? fitter.measure(cell.window) : fit;
  }
  // Interference comes out at least as long as the waveform, and fades for parts of that.
  if (const std::int64_t length = std::ssize(design_.waveform);
      4 * fit.span.width() > length && fit.span.width() > 4L * lobe_)
    fit = fitter.bridged(fit, length);
  // An echo comes from one point, unless there is clearly more around it than sidelobes.
  const std::int64_t peak = fitter.peak_of(cell.window);
  const Fit point = fitter.measure(Span{peak, peak + 1}.padded(lobe_ / 2));
  if (fitter.energy(point) < 0.3 * residue.energy) return fit;
  const double most = 1.5 * ghosts_.energy_over_lobe() * fitter.energy(point);
  const double ghost = ghosts_.on(cell.trial, fit.span).energy;
  if (fitter.energy(fit) - 2 * ghost > most && fitter.margin(fit) > fitter.margin(point))
    return fit;
  // Interference leaves a field of peaks, none of which is an echo.
  const double foreseen = ghosts_.on(cell.trial, cell.window).of_points;
  return fitter.energy(fit) > most && !stands_clear(cell, residue.energy, foreseen) ? fit : point;
}

/// The cell of about the pulse's width that shows it best, if that is in another trial.
const Cell* CellTest::sharper_trial(const Cell& cell, Residue residue, const Fit& fit) const {
  const Cell* best = nullptr;
  double best_margin = cell.thresholds->margin(residue.energy, width_of(cell.level));
  if (cell.trial == design_.zero_trial && fit.level() > residue.background) {
    // A pulse has a DM only if that shows it better than DM 0 does, by four deviations of its sum.
    const double terms = std::min<double>(fit.samples, design_.max_width());
    const double deviation = fit.level() / (fit.level() - residue.background) / std::sqrt(terms);
    best_margin = std::max(best_margin, fitter_for(cell, residue.background).margin(fit)) *
                  (1 + 4 * deviation);
  }
  const int top = std::clamp(level_that_holds(fit.samples) + 1, design_.cells.min_level,
                             design_.cells.max_level);
  for (int level = top; level >= design_.cells.min_level; --level) {
    for (const Cell& other : cells_over(level, fit.span)) {
      const double margin = other.thresholds->margin(
          other.sum - other.thresholds->noise[level].mean(), width_of(level));
      // Only a trial that could show the same pulse, and no stronger one that is known already.
      const double smear = design_.smear(design_.dms[other.trial] - design_.dms[cell.trial]);
      if (margin <= best_margin || smear > 16 + 4 * std::max<double>(fit.samples, width_of(level)))
        continue;
      if (other.window.end > bounds_.end ||
          ghosts_.on(other.trial, other.window).energy > 0.1 * other.sum)
        continue;
      const auto own = residue_of(other);
      if (!own || other.thresholds->margin(own->energy, width_of(level)) <= best_margin) continue;
      best = &other;
      best_margin = other.thresholds->margin(own->energy, width_of(level));
    }
  }
  return best != nullptr && best->trial != cell.trial ? best : nullptr;
}

/// A pulse that is wider than its smear has about the same sum in every trial. But in the wrong one
/// its low frequencies start and end at other times than its high ones, which the turn from one
/// sample to the next shows. With a flat spectrum, the first moment of that turn's imaginary part
/// is the energy times the smear over 2π, and each edge makes half of it.
std::optional<int> CellTest::trial_of_tilt(const Cell& cell, const Fit& fit) const {
  if (fit.samples < 4 * kSegment || !design_.input.format.complex) return std::nullopt;
  const double dm = design_.dms[cell.trial];
  const double farthest =
      std::max({std::abs(dm), dm - design_.dms.front(), design_.dms[design_.trials() - 1] - dm});
  const std::int64_t reach =
      std::min<std::int64_t>(std::llround(design_.smear(farthest)), fit.span.width()) / 2;
  const std::int64_t middle = std::midpoint(fit.span.start, fit.span.end);
  std::complex<double> turn;
  double moment = 0;
  double variance = 0;
  int edges = 0;
  const auto add = [&](const Chunk& chunk, int first, int count) {
    for (int channel = 0; channel < design_.input.channels; ++channel) {
      const float* re = chunk.re(channel);
      const float* im = chunk.im(channel);
      for (int a = first, b = a + 1; b < first + count; ++a, ++b) {
        const std::complex own(double{re[a]} * re[b] + double{im[a]} * im[b],
                               double{re[a]} * im[b] - double{im[a]} * re[b]);
        const double term = static_cast<double>(chunk.span.start + b - middle) * own.imag();
        turn += own;
        moment += term;
        variance += term * term;
      }
    }
  };
  for (const std::int64_t edge : {fit.span.start, fit.span.end}) {
    const Span near = Span{edge, edge}.padded(reach);
    if (near.within(bounds_) != near || ghosts_.on(cell.trial, near).strongest > 0) continue;
    series_.each_part(cell.trial, near, add);
    ++edges;
  }
  const double deviation = std::sqrt(variance * design_.input.channels / cell.thresholds->channels);
  const double excess = fit.level() - cell.thresholds->mean;
  const bool flat = std::abs(turn) < excess * static_cast<double>(edges * reach) / 3;
  if (!flat || std::abs(moment) < 4 * deviation) return std::nullopt;
  const double unit = -edges * excess * fit.samples * design_.smear(1) / (4 * std::numbers::pi);
  const auto misfit = [&](double other) { return std::abs((other - dm) * unit - moment); };
  const auto best = std::ranges::min_element(design_.dms, {}, misfit);
  if (misfit(*best) > misfit(dm) / 2) return std::nullopt;
  return static_cast<int>(best - design_.dms.begin());
}

/// A slope breaks up where it sinks into the noise. Its pieces are about as weak as its end, and
/// the gaps before them may be chance.
bool CellTest::is_on_slope(const Cell& cell, const Fit& fit, Span pulse) const {
  const Thresholds& thresholds = *cell.thresholds;
  const Span gap{std::min(pulse.end, fit.span.end), std::max(pulse.start, fit.span.start)};
  if (4 * gap.width() > pulse.width() || fit.level() > 4 * thresholds.mean) return false;
  const auto over_fit = [&](Span span) {
    return series_.sum(cell.trial, span.within(bounds_)) / static_cast<double>(span.width()) /
           fit.level();
  };
  const double depth = std::min(over_fit(gap), 1.0);
  const double terms = static_cast<double>(gap.width()) * thresholds.channels / thresholds.cluster;
  return terms * (depth - 1 - std::log(depth)) < kSureGap &&
         over_fit(gap.padded(pulse.width() / 16 + 1).within(pulse)) < 3;
}

/// A weaker stretch that touches a pulse, and is not far longer, is its tail or its leakage.
bool CellTest::is_skirt(const Cell& cell, const Fit& fit) const {
  const std::int64_t slack = std::llround(std::max(2 * cell.thresholds->cluster, fit.samples / 10));
  const double noise = cell.thresholds->mean;
  double touched = 0;
  claims_.each(cell.trial, fit.span.padded(std::max(slack, design_.slice_samples())),
               [&](Span span, double level) {
                 if (!span.overlaps(fit.span.padded(slack)) && !is_on_slope(cell, fit, span))
                   return;
                 // Among equals, only a splinter or a piece whose edges are guesses.
                 const bool minor =
                     2 * fit.samples < static_cast<double>(span.width()) || fit.level() < 4 * noise;
                 if (level - noise > (fit.level() - noise) * (minor ? 0.5 : 2))
                   touched += static_cast<double>(span.width());
               });
  if (touched > 0) touched += static_cast<double>(design_.plan.pulses->filter_samples);
  return touched > 0 && fit.samples <= 4 * touched + 32 * cell.thresholds->cluster;
}

/// A fit that has spread over a stronger pulse's smear, or over the sidelobes that distortion adds.
bool CellTest::is_ghost(const Cell& cell, const Fitter& fitter, const Fit& fit) const {
  if (design_.waveform.empty()) return is_shadowed(cell, fitter, fit);
  return fit.span.width() > lobe_ &&
         ghosts_.on(cell.trial, fit.span).strongest > 0.5 * fitter.energy(fit);
}

/// What is no more than the noise gives where the samples begin, end or are missing.
bool CellTest::is_click(const Footprint& footprint, const Whitening& whitening) const {
  const Span inputs = footprint.extent.padded(design_.plan.pulses->filter_samples + kSegment);
  return footprint.energy < 8 * whitening.click &&
         record_.flaw_in(inputs.start, inputs.end) == NoiseRecord::Flaw::missing_samples;
}

/// Gives the sighting the SNR and sigma of its best cell.
void CellTest::rate(const Cell& cell, const Fitter& fitter, Span core, Sighting& sighting) const {
  const Thresholds& thresholds = *cell.thresholds;
  const auto consider = [&](int level, double sum) {
    const double sigma = thresholds.noise[level].sigma(sum);
    if (sigma <= sighting.sigma) return;
    sighting.sigma = sigma;
    sighting.snr = sum / thresholds.noise[level].mean();
  };
  const auto own_sum = [&](Span window) {
    const Fit own = fitter.measure(window);
    return own.sum + thresholds.mean * (static_cast<double>(window.width()) - own.samples);
  };
  sighting.sigma = -HUGE_VAL;
  consider(cell.level, own_sum(cell.window));
  const int top = std::clamp(level_that_holds(static_cast<double>(core.width())),
                             thresholds.min_level, thresholds.max_level);
  for (int level = std::max(top - 2, thresholds.min_level); level <= top; ++level) {
    const std::int64_t step = 1 << step_shift(level);
    double best = 0;
    for (std::int64_t start = (core.start - width_of(level) + step) & -step; start < core.end;
         start += step) {
      best = std::max(best, own_sum({start, start + width_of(level)}));
    }
    consider(level, best);
  }
}

/// Where a pulse would lie without the width of a compressed one.
Span CellTest::source_of(const Fitter& fitter, const Fit& fit, Span core) const {
  if (design_.waveform.empty()) return core;
  if (fit.span.width() > lobe_)
    return core.padded(-std::min<std::int64_t>(lobe_, core.width() - 1) / 2);
  const std::int64_t peak = fitter.peak_of(fit.span);
  return {peak, peak + 1};
}

bool CellTest::is_outshone(const Footprint& own) const {
  const auto width = static_cast<double>(own.extent.width());
  const int top = std::min(level_that_holds(width) + 1, design_.cells.max_level);
  for (int level = design_.cells.min_level; level <= top; ++level) {
    // Two lines that fall together at some DM have twice the energy of one, and where they are in
    // phase four times its power.
    const double enough = own.energy * std::clamp(5 * width_of(level) / width, 1.0, 2.5);
    for (const Cell& other : cells_over(level, own.extent.padded(design_.ghost_reach))) {
      if (other.sum < enough || other.window.end > bounds_.end) continue;
      const auto residue = residue_of(other);
      if (residue && residue->energy > enough) return true;
    }
  }
  return false;
}

Pulse CellTest::resolve(const Cell& seed, Residue residue) {
  Cell cell = seed;
  Fit fit = fit_from(cell, residue);
  for (int round = 0; round < 4 && design_.dms.size() > 1; ++round) {
    const Cell* sharper = sharper_trial(cell, residue, fit);
    if (sharper == nullptr) break;
    cell = *sharper;
    residue = *residue_of(cell);
    fit = fit_from(cell, residue);
  }
  for (int round = 0; round < 2 && design_.dms.size() > 1; ++round) {
    const std::optional<int> trial = trial_of_tilt(cell, fit);
    if (!trial) break;
    Cell moved = cell;
    moved.trial = *trial;
    const Fit own = fitter_for(moved, residue.background).fit_in(fit.span);
    if (2 * own.samples < fit.samples) break;
    cell = moved;
    fit = own;
  }
  return pulse_of(cell, residue, fit);
}

Pulse CellTest::pulse_of(const Cell& cell, Residue residue, const Fit& fit) {
  const Fitter fitter = fitter_for(cell, residue.background);
  const Span core = fitter.core_of(fit);
  Pulse pulse;
  pulse.level = fit.level();

  Footprint& footprint = pulse.footprint;
  footprint.trial = cell.trial;
  footprint.extent = fit.span.joined(core.padded(design_.shaped ? lobe_ / 2 + 1 : 0));
  // A weak pulse's edges are too unsure to leave the rest of its window to another.
  if (fitter.margin(fit) < 2 || fit.samples == 0)
    footprint.extent = footprint.extent.joined(cell.window);
  footprint.extent = footprint.extent.within(bounds_);
  footprint.source = source_of(fitter, fit, core);
  footprint.energy = std::max(fitter.energy(fitter.measure(footprint.extent)), residue.energy);
  const Whitening& whitening = record_.whitening_at(core.start);
  footprint.whitening = &whitening.ringing;
  const ToneFinder::Tone tone = tone_finder_(
      series_, cell.trial, design_.dms.size() > 1 ? footprint.extent : core, cell.thresholds->mean);
  footprint.density = tone.density;
  pulse.line = tone.line;
  if (tone.line) footprint.line_power = footprint.energy / static_cast<double>(core.width());

  Sighting& sighting = pulse.sighting;
  sighting.trial = cell.trial;
  sighting.span = footprint.source;
  sighting.frequency = tone.frequency;
  rate(cell, fitter, core, sighting);
  sighting.power = std::max(fitter.measure(sighting.span).level() - residue.background, 0.0) *
                   record_.floor_at(core.start) /
                   static_cast<double>(std::max<std::size_t>(design_.waveform.size(), 1));
  // Beside an enormous pulse, rounding alone can lift a cell over its threshold.
  const bool confirmed = sighting.sigma > 0.95 * cell.thresholds->sigma;
  const double noise = cell.thresholds->mean;
  const bool on_carrier = cell.thresholds->carriers[band_of(tone.frequency)] &&
                          fit.level() < Fitter::kOnOffRatio * noise;
  pulse.reported =
      confirmed && !is_click(footprint, whitening) && !is_skirt(cell, fit) &&
      !is_ghost(cell, fitter, fit) &&
      !(on_carrier && is_crest(design_, record_, series_, claims_, cell.trial, core, bounds_)) &&
      !tone_finder_.is_splatter(record_, series_, cell.trial, core, bounds_,
                                footprint.energy / static_cast<double>(core.width()), noise);
  return pulse;
}

void CellTest::remember(const Pulse& pulse) {
  if (!pulse.footprint.blanked)
    claims_.add(pulse.footprint.trial, pulse.footprint.extent, pulse.level);
  ghosts_.add(pulse.footprint);
}

}  // namespace chirpd::dsp::pulse
