#include "dsp/detectors/pulse/carrier_tracker.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::pulse {
namespace {

/// Over the noise in a bin. One probe of noise in a hundred has such a bin.
constexpr float kLine = 12;
/// Lines with less than this share of the noise's power cost under half a decibel.
constexpr float kLeastPower = 0.1F;
/// A carrier's bins that were no lines for so many slices are opened again when it takes others.
constexpr int kMemorySlices = 32;
constexpr float kMeanOverMedian = 1.442695F;
/// The noise bandwidth of the Blackman-Harris window, in bins.
constexpr float kWindowBins = 2.004F;

Bins widened(Bins bins, int by) {
  for (int i = 0; i < by; ++i)
    bins |= bins << 1 | bins >> 1 | bins << (kTile - 1) | bins >> (kTile - 1);
  return bins;
}

std::vector<int> list_of(const Bins& bins) {
  std::vector<int> list;
  for (int bin = 0; bin < kTile; ++bin) {
    if (bins[bin]) list.push_back(bin);
  }
  return list;
}

Bins set_of(std::span<const int> list) {
  Bins bins;
  for (const int bin : list) bins.set(bin);
  return bins;
}

float sum_over(std::span<const int> bins, std::span<const float> values) {
  float sum = 0;
  for (const int bin : bins) sum += values[bin];
  return sum;
}

/// The mean of noise in some of the bins, whatever lines a few of them hold.
template <class Power>
float noise_in(std::span<const int> bins, Power power) {
  std::array<float, kTile> values;
  std::ranges::transform(bins, values.begin(), power);
  if (bins.empty()) return 0;
  return kMeanOverMedian * noise::ranked(std::span(values).first(bins.size()), bins.size() / 2);
}

}  // namespace

CarrierTracker::CarrierTracker(const PulseDesign& design, Engine& engine, const TileRecords& tiles,
                               NoiseRecord& record, std::span<const float> response)
    : design_(design),
      engine_(engine),
      tiles_(tiles),
      record_(record),
      probes_(design.carrier_slices + 1) {
  for (int bin = 0; bin < kTile; ++bin) response_[bin] = response[bin * response.size() / kTile];
}

void CarrierTracker::set_filter(std::span<const float> gains, std::span<const float> blanking,
                                bool busy) {
  const Bins offset = design_.input.remove_dc ? Bins() : widened(1, kSkirt + 1);
  for (int bin = 0; bin < kTile; ++bin) {
    weights_[bin] = offset[bin] ? 0 : gains[bin] * gains[bin] / kWindowBins;
    blanked_[bin] = blanking[bin] < 0.5F;
  }
  busy_ = busy;
  quiet_until_ = 0;
  update_notches();
}

void CarrierTracker::update_notches() {
  notches_.reset();
  for (const Carrier& carrier : carriers_) notches_ |= set_of(carrier.bins);
  for (int bin = 0; bin < kTile; ++bin) open_[bin] = notches_[bin] ? 0 : weights_[bin];
  const std::vector<int> free = list_of(~(notches_ | blanked_));
  noise_bins_.clear();
  for (std::size_t i = 0; i < free.size(); i += free.size() / 128 + 1)
    noise_bins_.push_back(free[i]);
}

float CarrierTracker::notched_power(Of which) const {
  constexpr std::size_t kSteadyBins = 8UL * kSkirt;  // The window's lobe, widened on both sides.
  float power = 0;
  for (const Carrier& carrier : carriers_) {
    if (which == Of::all || carrier.bins.size() > kSteadyBins) power += carrier.power / noise_;
  }
  return power;
}

/// In plain noise the tiles' powers show that no carrier begins, which spares the probes. Beside a
/// strong signal they do not, but one probe without lines rules out the slices before it too.
bool CarrierTracker::is_worth_probing(std::int64_t slice, std::int64_t end) {
  if (design_.carrier_slices == 0 || !has_probe(slice, end)) return false;
  const auto power = [&](std::int64_t each) {
    float sum = 0;
    for (int channel = 0; channel < design_.input.channels; ++channel)
      sum += tiles_.at(each * design_.slice_tiles, channel).survey.variance;
    return sum;
  };
  const float own = power(slice);
  const float rest = rest_ > 0 ? rest_ : own;
  rest_ = std::min(rest + (std::min(own, 2 * rest) - rest) / 16, 1.25F * own);
  if (!carriers_.empty()) return true;
  const auto may_hold_one = [&](std::int64_t each) {
    return busy_ ? lines_in(probe(each, end)).matter() : power(each) > (1 + kLeastPower / 2) * rest;
  };
  // From the far end, since this slice may hold only the carrier's edge.
  for (std::int64_t each = slice + design_.carrier_slices - 1; each > slice; --each) {
    if (has_probe(each, end) && may_hold_one(each)) continue;
    quiet_until_ = each;
    return false;
  }
  return true;
}

CarrierTracker::Spectrum CarrierTracker::probe(std::int64_t slice, std::int64_t end) {
  Probe& own = probes_[slice % std::ssize(probes_)];
  if (std::exchange(own.slice, slice) == slice) return own.power;
  if (slice < fetched_.start || slice >= fetched_.end) {
    const std::int64_t step = design_.slice_samples();
    const int most = busy_ || !carriers_.empty() ? design_.batch_probes : design_.carrier_slices;
    fetched_ = {slice, std::min(slice + most, (end - kTile) / step + 1)};
    spectra_ = engine_.periodograms(slice * step, step, static_cast<int>(fetched_.width()), end);
  }
  std::copy_n(spectra_ + (slice - fetched_.start) * kTile, kTile, own.power.begin());
  return own.power;
}

bool CarrierTracker::Lines::matter() const { return power > kLeastPower * noise; }

CarrierTracker::Lines CarrierTracker::lines_in(Spectrum spectrum) const {
  const float each = noise_in(noise_bins_, [&](int bin) { return spectrum[bin] * open_[bin]; });
  Lines lines{.noise = each * kTile};
  int count = 0;  // Nearly always none, which this shows in vectors.
  for (int bin = 0; bin < kTile; ++bin) count += spectrum[bin] * open_[bin] > kLine * each ? 1 : 0;
  for (int bin = 0; bin < kTile && count > 0 && each > 0; ++bin) {
    if (const float power = spectrum[bin] * open_[bin]; power > kLine * each) lines.power += power;
  }
  return lines;
}

/// Where the window's centre is when it takes in half of the carrier's power, within `near`.
std::int64_t CarrierTracker::edge_of(const Carrier& carrier, Span near, bool rises,
                                     std::int64_t end) {
  fetched_ = {};
  while (true) {
    const std::int64_t step = divide_up<std::int64_t>(near.width(), kLeastProbes - 1);
    const float* spectra = engine_.periodograms(near.start - kTile / 2, step, kLeastProbes, end);
    std::array<float, kLeastProbes> powers{};  // From outside the carrier inwards.
    for (std::int64_t i = 0; i < kLeastProbes; ++i)
      powers[rises ? i : kLeastProbes - 1 - i] =
          sum_over(carrier.bins, {spectra + i * kTile, kTile});
    const float half = std::midpoint(std::ranges::min(powers), std::ranges::max(powers));
    int in = 0;
    while (in + 1 < kLeastProbes && powers[in] < half) ++in;
    const double place =
        in == 0 ? 0 : in - double{powers[in] - half} / (powers[in] - powers[in - 1]);
    const std::int64_t edge = near.start + std::llround((rises ? place : kLeastProbes - 1 - place) *
                                                        static_cast<double>(step));
    if (step <= kTile / 5) return std::clamp<std::int64_t>(edge, 0, end);
    near = Span{edge, edge}.padded(step + kTile / 2).within(near);
  }
}

void CarrierTracker::note(Carrier& carrier, std::int64_t position, Spectrum spectrum) {
  const int peak = std::ranges::max(carrier.bins, {}, [&](int bin) { return spectrum[bin]; });
  double moment = 0;
  for (const int bin : carrier.bins) moment += std::remainder(bin - peak, kTile) * spectrum[bin];
  carrier.noted = carrier.power;
  record_.add({position, carrier.lane, carrier.power / static_cast<float>(design_.input.channels),
               std::remainder((peak + moment / sum_over(carrier.bins, spectrum)) / kTile, 1.0)});
}

void CarrierTracker::note_end(const Carrier& carrier, std::int64_t end) {
  if (carrier.noted == 0) return;
  const std::int64_t last = carrier.seen * design_.slice_samples();
  const Span near{last - kTile / 4, last + design_.slice_samples() + kTile};
  record_.add({std::max(edge_of(carrier, near, false, end), last + 1), carrier.lane});
}

/// Its power in a probe that has this `noise`, or 0 if none of its bins is a line.
float CarrierTracker::weigh(Carrier& carrier, Spectrum spectrum, float noise) {
  const float each = noise / kTile / carrier.weight;
  // A pulse that sweeps past fills the rim too.
  const float line =
      kLine * std::max(each, noise_in(carrier.rim, [&](int bin) { return spectrum[bin]; }));
  bool any = false;
  float sum = 0;
  for (const int bin : carrier.bins) {
    sum += spectrum[bin] - each;
    if (spectrum[bin] <= line) continue;
    any = true;
    carrier.used.set(bin);
  }
  return any && noise > 0 ? carrier.weight * std::max(sum, 0.0F) : 0;
}

/// Whether the probes after this one have lines, and are not those of a train of pulses.
bool CarrierTracker::lasts(std::int64_t slice, std::int64_t end) {
  const std::int64_t last = slice + design_.carrier_slices - 1;
  int broken = 0;
  for (std::int64_t each = slice + 1; each <= last; ++each) {
    const auto is_whole = [&](int channel) {
      const TileSurvey& survey = tiles_.at(each * design_.slice_tiles, channel).survey;
      return survey.quiet >= survey.live - 3;
    };
    bool whole = true;
    for (int channel = 0; channel < design_.input.channels; ++channel) whole &= is_whole(channel);
    broken += whole ? 0 : 1;
  }
  if (2 * broken > last - slice) return false;
  for (std::int64_t each = slice + 1; each <= last; ++each) {
    if (!lines_in(probe(each, end)).matter()) return false;
  }
  return true;
}

/// Takes in one of `count` periodograms.
void CarrierTracker::add(Look& look, Spectrum spectrum, int count) const {
  const float share = 1 / static_cast<float>(count);
  const float each = lines_in(spectrum).noise / kTile;
  look.noise += share * each;
  for (int bin = 0; bin < kTile; ++bin) {
    if (spectrum[bin] * open_[bin] > kLine * each) look.lines.set(bin);
    look.excess[bin] += share * (spectrum[bin] * open_[bin] - each);
  }
}

/// The probes miss what lies between them, and a modulation may be wide and low. This looks at all
/// the samples from one probe to another.
Bins CarrierTracker::all_lines(Span slices, std::int64_t end) {
  fetched_ = {};
  const std::int64_t slice = design_.slice_samples();
  const float* spectra = engine_.periodograms(
      slices.start * slice, (slices.width() - 1) * slice / (kLeastProbes - 1), kLeastProbes, end);
  Look look;
  for (std::int64_t i = 0; i < kLeastProbes; ++i)
    add(look, Spectrum(spectra + i * kTile, kTile), kLeastProbes);
  // Six deviations of a sum, were there only as many periodograms as slices.
  constexpr int kSide = 4;
  const float least =
      6 * std::sqrt((2 * kSide + 1) * kBinCluster / static_cast<float>(slices.width()));
  for (int bin = 0; bin < kTile; ++bin) {
    float sum = 0;
    for (int i = -kSide; i <= kSide; ++i)
      sum += std::min(look.excess[(bin + i) & (kTile - 1)], least / kSide * look.noise);
    if (sum > least * look.noise) look.lines.set(bin);
  }
  return look.lines;
}

/// What fills most of the search's band may be what it looks for.
bool CarrierTracker::leaves_most(const Bins& lines) const {
  const Bins closed = widened(lines, kSkirt) | notches_;
  float balance = 0;
  for (int bin = 0; bin < kTile; ++bin) {
    if (weights_[bin] > 0) balance += closed[bin] ? -response_[bin] : response_[bin];
  }
  return balance > 0;
}

/// Gives the lines of the probes ahead to their `owner`, to the carrier that they touch, or to a
/// new one. Returns whether it did.
bool CarrierTracker::take_lines(std::int64_t slice, std::int64_t end, Carrier* owner) {
  // Without the first probe, in which a carrier's start splatters.
  const Span ahead{slice + (owner != nullptr ? 0 : 1), slice + design_.carrier_slices};
  Look look;
  for (std::int64_t each = ahead.start; each < ahead.end; ++each)
    add(look, probe(each, end), static_cast<int>(ahead.width()));
  const auto peak = static_cast<int>(std::ranges::max_element(look.excess) - look.excess.begin());
  const Bins near = widened(look.lines, kSkirt);
  for (const int direction : {1, -1}) {
    for (int i = 0, bin = peak; owner == nullptr && i < kTile && near[bin]; ++i) {
      for (Carrier& carrier : carriers_) {
        if (carrier.seen >= slice - 1 && notches_[bin] &&
            std::ranges::binary_search(carrier.bins, bin))
          owner = &carrier;
      }
      bin = (bin + direction) & (kTile - 1);
    }
  }
  const bool fresh = owner == nullptr;
  const float power = sum_over(list_of(look.lines), look.excess);
  if (power <= 0 || (fresh && !begins(slice, end, peak, power, look.lines))) return false;
  if (!leaves_most(look.lines)) {
    // The skirts of hard keying may reach everywhere, and are then left to the floor.
    for (int bin = 0; bin < kTile; ++bin)
      look.lines[bin] = look.lines[bin] && look.excess[bin] > kCarrierTail * look.excess[peak];
    if (look.lines.none() || !leaves_most(look.lines)) return false;
  }
  if (const Bins all = look.lines | all_lines(ahead, end); leaves_most(all)) look.lines = all;

  if (fresh) {
    int lane = kLanes;
    while (std::ranges::find(carriers_, lane, &Carrier::lane) != carriers_.end()) ++lane;
    owner =
        &carriers_.emplace_back(Carrier{.lane = lane, .weight = weights_[peak], .power = power});
  }
  Bins own = set_of(owner->bins);
  if (slice - owner->since >= kMemorySlices) {
    own &= widened(std::exchange(owner->used, {}), kSkirt);
    owner->since = slice;
  }
  own |= widened(look.lines, kSkirt) & ~(notches_ & ~set_of(owner->bins));
  owner->bins = list_of(own);
  owner->rim = list_of(widened(own, 2 * kSkirt) & ~own);
  owner->used |= look.lines;
  owner->seen = slice;
  owner->latest = owner->power = std::max(owner->power, power);
  if (!fresh) return true;
  const std::int64_t position = slice * design_.slice_samples();
  const std::int64_t start = edge_of(
      *owner, {position - design_.slice_samples(), position + kTile + kTile / 4}, true, end);
  note(*owner, start, probe(slice + 1, end));
  return true;
}

/// Whether a carrier begins with this slice, given the `lines` of those after it. It adds those
/// that a sweep leaves at once.
bool CarrierTracker::begins(std::int64_t slice, std::int64_t end, int peak, float power,
                            Bins& lines) {
  // An offset is the receiver's.
  if (std::min(peak, kTile - peak) <= (design_.input.remove_dc ? 1 : 2 * kSkirt + 2) ||
      std::ssize(carriers_) == kMostCarriers)
    return false;
  const Spectrum spectrum = probe(slice, end);
  const Lines first = lines_in(spectrum);
  const auto excess_in = [&](std::int64_t each) {
    const Spectrum own = probe(each, end);
    float sum = 0;
    for (const int bin : list_of(widened(lines, kSkirt) & ~notches_))
      sum += own[bin] * open_[bin] - first.noise / kTile;
    return sum;
  };
  const float least = std::max(kLeastPower * first.noise, power / 2);
  if (excess_in(slice) < 0.75F * first.power) {
    // A pulse that is searched for sweeps too, but may be too short for all the probes.
    const std::int64_t longest = design_.plan.pulses->filter_samples + design_.max_width() + kTile;
    if (longest > design_.carrier_delay() * design_.slice_samples() || first.power < power / 8 ||
        (slice > 0 && lines_in(probe(slice - 1, end)).power > least))
      return false;
    for (int bin = 0; bin < kTile; ++bin) {
      if (spectrum[bin] * open_[bin] > std::max(kLine * first.noise, first.power) / kTile)
        lines.set(bin);
    }
  }
  // What was there already is the floor's.
  return slice == 0 || excess_in(slice - 1) < least;
}

bool CarrierTracker::probe_for_carriers(std::int64_t slice, std::int64_t end) {
  followed_ = slice;
  const Spectrum spectrum = probe(slice, end);
  const Lines lines = lines_in(spectrum);
  if (lines.noise > 0) noise_ = lines.noise;
  const bool open = lines.matter() && has_probe(slice + design_.carrier_slices - 1, end);
  Carrier* mover = nullptr;
  for (Carrier& carrier : carriers_) {
    // Power that leaves its bins and shows elsewhere is still its own.
    for (std::int64_t each = slice; open && carrier.seen == slice - 1 && each < slice + 2; ++each) {
      const Lines own = lines_in(probe(each, end));
      const float lost = carrier.power - weigh(carrier, probe(each, end), own.noise);
      if (4 * lost > carrier.power && 2 * lost > own.power && 2 * own.power > lost)
        mover = &carrier;
    }
    const float power = weigh(carrier, spectrum, lines.noise);
    const float before = std::exchange(carrier.latest, power);
    if (power <= kCarrierTail * carrier.power) continue;
    if (std::exchange(carrier.seen, slice) == slice - 1) {
      const float both = std::min(power, before);
      carrier.power = std::max(both, std::midpoint(both, carrier.power));
    }
    if (carrier.power > FloorStep::kSmooth * carrier.noted)
      note(carrier, slice * design_.slice_samples(), spectrum);
  }
  bool changed = open && (mover != nullptr || lasts(slice, end)) && take_lines(slice, end, mover);
  const auto has_ended = [&](const Carrier& carrier) {
    // A fade may come back. What breaks off is notched only until its click has passed the search.
    const bool fades = carrier.power < 5 * kLeastPower * noise_;
    const std::int64_t click = 4 + 2L * design_.first_start / design_.slice_samples();
    if (slice - carrier.seen <
        std::min<std::int64_t>(design_.ahead_slices, fades ? kMaxSampleIndex : click))
      return false;
    note_end(carrier, end);
    return true;
  };
  changed = std::erase_if(carriers_, has_ended) > 0 || changed;
  if (changed) update_notches();
  return changed;
}

void CarrierTracker::mark_break(std::int64_t end) {
  for (Carrier& carrier : carriers_) {
    if (carrier.seen < followed_) note_end(carrier, end);
    carrier.seen = carrier.since = -1;
    carrier.noted = 0;
  }
  for (Probe& each : probes_) each.slice = -1;
  quiet_until_ = 0;
  fetched_ = {};
}

}  // namespace chirpd::dsp::pulse
