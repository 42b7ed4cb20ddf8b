#include "dsp/detectors/chirp/drift/block_search.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <iterator>
#include <numeric>

#include "dsp/detectors/chirp/drift/splatter.hpp"
#include "dsp/front/image.hpp"

namespace chirpd::dsp::drift {
namespace {

constexpr int kMostRounds = 8;
/// A hit that owes this much of its sum to stronger ones waits until they are erased.
constexpr double kOwedShare = 0.25;

}  // namespace

BlockSearch::BlockSearch(const DriftDesign& design, Engine& engine, BlockNoise& noise, int threads)
    : design_(design),
      engine_(engine),
      noise_(noise),
      pool_(std::min(threads, kMostHostThreads)),
      line_index_(design.layout.cells),
      lead_index_(design.layout.cells) {}

std::pair<double, double> BlockSearch::arc_of(double start, double rate, double reach) const {
  const double half = (frames_ - 1) / 2.0;
  return {start + rate * half, std::abs(rate) * half + reach};
}

/// Another plane's rate spreads a signal over the cells that it then sweeps, or adds. The footprint
/// is empty if a path that crosses it there gains under a quarter of a deviation.
Footprint BlockSearch::footprint_in(const Line& line, int plane) const {
  const Plane& there = design_.planes[plane];
  Footprint print = line.footprint;
  print.start += (line.above - line.below) / 2.0;
  print.reach = divide_up(line.above + line.below, 2);
  if (design_.spectra()) {
    print.reach += there.grain() - 1;
  } else {
    const double mismatch = std::abs(print.rate - there.rate);
    const double spread = design_.sweep_cells(mismatch) / 2;
    if (spread > print.reach &&
        line.level * print.reach < 0.25 * mismatch * noise_.of(plane).sum.deviation)
      return {};
    print.reach += static_cast<int>(std::min<double>(spread, design_.layout.cells));
  }
  // The frames that overlap its ends hold some of it.
  const auto overlap = static_cast<int>(design_.frame_correlation.size());
  print.first = std::max(print.first - overlap, 0);
  print.end = std::min(print.end + overlap, frames_);
  return print;
}

void BlockSearch::sum_plane(int plane, int round) {
  taken_.clear();
  for (const Line& line : lines_) taken_.push_back(footprint_in(line, plane));
  const PlaneNoise& own = noise_.of(plane);
  engine_.select(plane, own.taps);
  engine_.sum({round, own.threshold, own.knee, taken_});
}

double BlockSearch::owed(const Lead& strong, const Lead& weak) const {
  const double closing = weak.rate - strong.rate;
  const double half = (frames_ - 1) / 2.0;
  const double apart = design_.apart(weak.path.start - strong.path.start + closing * half);
  const int grain =
      std::max(design_.planes[strong.plane].grain(), design_.planes[weak.plane].grain());
  const double reach =
      2.0 * design_.lobe_cells * grain + design_.sweep_cells(std::abs(closing)) / 2;
  // The share of the block in which the two lie within reach of each other.
  const double travel = std::max(std::abs(closing) * frames_ / 2, 1e-3);
  const double share =
      (std::min(apart + travel, reach) - std::max(apart - travel, -reach)) / (2 * travel);
  return share * strong.sum / weak.sum;
}

BlockSearch::Lead BlockSearch::lead_of(const Hit& hit) const {
  const int rows = design_.layout.rows;
  const int tree = hit.path / rows;
  const Path path{hit.cell, design_.shears[tree], hit.path % rows};
  const auto plane = std::ranges::upper_bound(design_.planes, tree, {}, &Plane::end_tree);
  return {path, static_cast<int>(plane - design_.planes.begin()), hit.sum, path.rate(rows)};
}

/// The strongest first. Most hits are ghosts, which one stronger hit accounts for in full. So they
/// are taken a share at a time, and all threads then strike out the ghosts of that share.
std::vector<BlockSearch::Lead> BlockSearch::choose(std::vector<Hit> hits) {
  constexpr std::ptrdiff_t kAtOnce = 512;
  const std::size_t room = design_.most_lines - lines_.size();
  std::vector<Lead> possible;  // All but the ghosts.
  std::vector<Lead> chosen;
  const auto arc = [&](const Lead& lead) {
    return arc_of(lead.path.start, lead.rate,
                  design_.lobe_cells * design_.planes[lead.plane].grain());
  };
  const auto most_owed = [&](const Lead& lead) {
    const auto [middle, reach] = arc(lead);
    double most = 0;
    lead_index_.each_near(middle, reach,
                          [&](int other) { most = std::max(most, owed(possible[other], lead)); });
    return most;
  };
  const auto rank = [](const Hit& hit) { return key_of(hit.sum, hit.cell); };
  lead_index_.clear(hits.size());
  while (!hits.empty()) {
    const auto share = hits.end() - std::min(std::ssize(hits), kAtOnce + std::ssize(hits) / 16);
    std::ranges::nth_element(hits, share, {}, rank);
    std::ranges::sort(share, hits.end(), std::greater(), rank);
    for (const Hit& hit : std::span(share, hits.end())) {
      const Lead lead = lead_of(hit);
      const double most = most_owed(lead);
      if (most <= kOwedShare) chosen.push_back(lead);
      if (chosen.size() == room) return chosen;
      if (most >= 1) continue;
      const auto [middle, reach] = arc(lead);
      lead_index_.add(static_cast<int>(possible.size()), middle, reach);
      possible.push_back(lead);
    }
    hits.erase(share, hits.end());
    pool_.run(divide_up(std::ssize(hits), kAtOnce), [&](std::int64_t part, int /*worker*/) {
      const auto rest = std::span(hits).subspan(part * kAtOnce);
      for (Hit& hit : rest.first(std::min(std::ssize(rest), kAtOnce)))
        hit.sum = most_owed(lead_of(hit)) < 1 ? hit.sum : 0;
    });
    std::erase_if(hits, [](const Hit& hit) { return hit.sum == 0; });
  }
  return chosen;
}

/// What is left of an offset that moves, or the mirror image of a stronger line.
bool BlockSearch::is_artefact(const Line& line) {
  if (design_.spectra()) return false;
  const Footprint& own = line.footprint;
  const auto stays_within = [&](double cells, double start, double rate) {
    return std::abs(design_.apart(start + rate * own.first)) <= cells &&
           std::abs(design_.apart(start + rate * (own.end - 1))) <= cells;
  };
  if (design_.input.remove_dc && stays_within(2, own.start, own.rate)) return true;
  if (!design_.input.format.complex) return false;
  const auto [middle, reach] = arc_of(-own.start, -own.rate, own.reach);
  return std::ranges::any_of(line_index_.near(middle, reach), [&](int index) {
    const Line& other = lines_[index];
    return line.snr < front::kImageShare * other.snr &&
           stays_within(own.reach, own.start + other.footprint.start,
                        own.rate + other.footprint.rate);
  });
}

/// Each plane's strips are cut together, since it may have to be made again.
std::vector<std::size_t> BlockSearch::cut(std::span<const Lead> leads) {
  std::vector<std::size_t> order(leads.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return leads[index].plane; });
  const std::size_t floats = static_cast<std::size_t>(frames_) * kStripColumns;
  strips_.resize(std::max(strips_.size(), leads.size() * floats));
  std::vector<std::size_t> places(leads.size());
  std::vector<Path> paths;
  for (std::size_t place = 0; place < order.size(); ++place) {
    const Lead& lead = leads[order[place]];
    places[order[place]] = place;
    paths.push_back(lead.path);
    if (place + 1 < order.size() && leads[order[place + 1]].plane == lead.plane) continue;
    engine_.select(lead.plane, noise_.of(lead.plane).taps);
    engine_.cut(paths, &strips_[(place + 1 - paths.size()) * floats]);
    paths.clear();
  }
  return places;
}

/// A lead is measured without the stronger lines near it, and so in a later wave than they are.
std::vector<Line> BlockSearch::measure(std::span<const Lead> leads, bool foreseen) {
  const std::vector<std::size_t> places = cut(leads);
  noise_.fetch_units();
  std::vector<Line> measured(leads.size());
  std::vector<std::vector<const Line*>> stronger(leads.size());
  std::vector<std::size_t> wave_of(leads.size());
  std::vector<std::vector<std::size_t>> waves;
  lead_index_.clear(leads.size());
  for (std::size_t index = 0; index < leads.size(); ++index) {
    const Lead& lead = leads[index];
    const auto [middle, reach] = arc_of(lead.path.start, lead.rate,
                                        kStripReach * design_.planes[lead.plane].grain() +
                                            design_.sweep_cells(std::abs(lead.rate)));
    for (const int other : line_index_.near(middle, reach))
      stronger[index].push_back(&lines_[other]);
    for (const int other : lead_index_.near(middle, reach)) {
      stronger[index].push_back(&measured[other]);
      wave_of[index] = std::max(wave_of[index], wave_of[other] + 1);
    }
    lead_index_.add(static_cast<int>(index), middle, reach);
    if (wave_of[index] == waves.size()) waves.emplace_back();
    waves[wave_of[index]].push_back(index);
  }

  std::vector<PlaneNoise> lenient;
  for (int plane = 0; foreseen && plane < std::ssize(design_.planes); ++plane) {
    lenient.push_back(noise_.of(plane));
    lenient.back().threshold = lenient.back().lenient;
  }
  const std::size_t floats = static_cast<std::size_t>(frames_) * kStripColumns;
  for (const std::vector<std::size_t>& wave : waves) {
    pool_.run(std::ssize(wave), [&](std::int64_t task, int /*worker*/) {
      const std::size_t index = wave[task];
      const Lead& lead = leads[index];
      Strip strip(design_, noise_, foreseen ? lenient[lead.plane] : noise_.of(lead.plane),
                  lead.plane, lead.path,
                  std::span(strips_).subspan(places[index] * floats, floats));
      for (const Line* other : stronger[index]) {
        if (other->shape != Shape::none)
          strip.erase(footprint_in(*other, lead.plane), other->shape);
      }
      if (foreseen || strip.sum() >= (1 - kOwedShare) * lead.sum)
        measured[index] = strip.measure(foreseen);
      if (foreseen && measured[index].snr == 0) measured[index].shape = Shape::none;
    });
  }
  return measured;
}

void BlockSearch::keep(std::span<const Line> measured) {
  for (const Line& line : measured) {
    if (line.shape == Shape::none) continue;
    const Footprint& print = line.footprint;
    if (line.snr > 0 && !is_artefact(line)) found_.push_back(line);
    const auto [middle, reach] = arc_of(print.start, print.rate, print.reach);
    line_index_.add(static_cast<int>(lines_.size()), middle,
                    reach + design_.sweep_cells(std::abs(print.rate)));
    lines_.push_back(line);
  }
}

const std::vector<Line>& BlockSearch::search(int frames) {
  frames_ = frames;
  lines_.clear();
  found_.clear();
  line_index_.clear(design_.most_lines / 16);
  const std::size_t tiles = design_.layout.tiles();
  const RoundResult* result = nullptr;
  for (int round = 0;; ++round) {
    for (std::size_t plane = 0; plane < design_.planes.size(); ++plane) {
      if (round == 0 ||
          std::ranges::max(std::span(result->reached).subspan(plane * tiles, tiles)) >= round)
        sum_plane(static_cast<int>(plane), round);
    }
    result = &engine_.end_round();
    lost_ = result->hits.size();
    if (lost_ == 0 || round == kMostRounds || std::ssize(lines_) == design_.most_lines) {
      drop_splatter(design_, lines_, found_);
      return found_;
    }
    const std::vector<Lead> leads = choose(result->hits);
    const std::size_t most = design_.strips_at_once;
    for (std::size_t first = 0; first < leads.size(); first += most)
      keep(measure(std::span(leads).subspan(first, std::min(most, leads.size() - first)), false));
  }
}

std::vector<Line> BlockSearch::seek(std::span<const Line> foreseen) {
  const int rows = design_.layout.rows;
  std::vector<Line> found;
  std::vector<Lead> leads;
  for (const Line& line : foreseen) {
    const Footprint& print = line.footprint;
    const auto shear = static_cast<int>(std::floor(print.rate));
    const Path path{design_.layout.wrap(std::llround(print.start)), shear,
                    static_cast<int>(std::lround((print.rate - shear) * (rows - 1)))};
    leads.push_back({path, line.plane, 0, path.rate(rows)});
    if (std::ssize(leads) < design_.strips_at_once && &line != &foreseen.back()) continue;
    std::ranges::copy(measure(leads, true), std::back_inserter(found));
    leads.clear();
  }
  return found;
}

}  // namespace chirpd::dsp::drift
