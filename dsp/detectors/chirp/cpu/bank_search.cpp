#include "dsp/detectors/chirp/cpu/bank_search.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>
#include <numeric>

#include "dsp/detectors/chirp/cpu/sweep_kernels.hpp"

namespace chirpd::dsp::cpu {
namespace {

/// Whether the screen, whose cost does not depend on how many lanes are used, saves time.
bool worth_screening(std::size_t trials) {
  return static_cast<int>(trials) >= std::min(6, divide_up(3 * BankScreen::trials(), 4));
}

bool screens_trials(const chirp::ChirpDesign& design) {
  return design.input.channels == 1 && TrialScreen::suits(design.bins) && design.rules.trials > 1;
}

}  // namespace

BankSearch::BankSearch(const chirp::ChirpDesign& design, int workers, Arena& arena)
    : design_(design),
      screens_bank_(design.input.channels == 1 && BankScreen::suits(design.bins) &&
                    worth_screening(design.rules.trials)),
      trials_(design.rules.trials) {
  const chirp::TrialRange slow = design.rules.slow;
  std::iota(trials_.begin(), trials_.end(), 0);
  std::rotate(trials_.begin(), trials_.begin() + slow.first, trials_.begin() + slow.end);
  cut_into_tiles(std::span(trials_).first(slow.end - slow.first));
  cut_into_tiles(std::span(trials_).subspan(slow.end - slow.first));

  std::int64_t widest = 0;
  for (const Tile& tile : tiles_) widest = std::max(widest, std::ssize(tile.trials));
  workspaces_.resize(workers);
  for (Workspace& own : workspaces_) {
    own.chirps = arena.take<float>(2 * padded(design.bins) * widest);
    if (!screens_bank_) continue;
    own.screen_chirps = arena.take<float>(BankScreen::chirp_floats(design.bins));
    own.screen_work = arena.take<float>(BankScreen::work_floats(design.bins));
  }
}

void BankSearch::make_tables() {
  if (screens_bank_) bank_screen_.emplace(design_.bins);
  if (screens_trials(design_)) trial_screen_.emplace(design_.bins);
}

std::size_t BankSearch::table_bytes(const chirp::ChirpDesign& design) {
  return screens_trials(design) ? TrialScreen::table_bytes(design.bins) : 0;
}

void BankSearch::cut_into_tiles(std::span<const int> trials) {
  while (!trials.empty()) {
    const bool screened = screens_bank_ && worth_screening(trials.size());
    const std::size_t most =
        screened ? BankScreen::trials() : std::clamp(16384 / design_.bins, 1, 4);
    tiles_.push_back({trials.first(std::min(most, trials.size())), screened});
    trials = trials.subspan(tiles_.back().trials.size());
  }
}

// The pairs of a tile and a frame are dealt out in equal runs. A run makes its chirps anew, at the
// cost of a frame or two, so runs are long.
void BankSearch::search(const Batch& batch, ThreadPool& pool) const {
  constexpr std::int64_t kLongRun = 64;
  const std::int64_t frames = std::ssize(batch.lists);
  const std::int64_t pairs = std::ssize(tiles_) * frames;
  const std::int64_t workers = pool.workers();
  const std::int64_t each = std::clamp<std::int64_t>(pairs / (kLongRun * workers), 1, 16);
  const std::int64_t runs = workers == 1 ? 1 : std::min(workers * each, pairs);
  pool.run(runs, [&](std::int64_t run, int worker) {
    const std::int64_t end = pairs * (run + 1) / runs;
    for (std::int64_t pair = pairs * run / runs; pair < end;) {
      const std::int64_t count = std::min(frames - pair % frames, end - pair);
      search_tile(batch, tiles_[pair / frames], batch.lists.subspan(pair % frames, count), worker);
      pair += count;
    }
  });
}

void BankSearch::search_tile(const Batch& batch, const Tile& tile, std::span<CandidateList> lists,
                             int worker) const {
  const Workspace& own = workspaces_[worker];
  const Scratch& scratch = batch.scratch[worker];
  const std::size_t count = tile.trials.size();
  const bool notched = design_.rules.slow.excludes(tile.trials.front());
  std::array<chirp::PhaseStep, BankScreen::kMostTrials> steps{};
  for (std::size_t i = 0; i < count; ++i) steps.at(i) = design_.phase_steps[tile.trials[i]];
  const BankScreen* screen = tile.screened && bank_screen_ ? &*bank_screen_ : nullptr;
  if (screen != nullptr) screen->fill_chirps(steps, own.screen_chirps);

  std::bitset<BankScreen::kMostTrials> filled;
  const auto chirp_of = [&](std::size_t i) {
    if (steps.at(i) == 0) return Planar{};
    const Planar chirp = Planar::at(own.chirps + 2 * padded(design_.bins) * i, design_.bins);
    if (!filled[i]) fill_dechirp(steps.at(i), chirp, design_.bins);
    filled.set(i);
    return chirp;
  };

  // The trials that found something in the frame before. While a strong signal lasts, a screen
  // would rule nothing out.
  std::bitset<BankScreen::kMostTrials> busy;
  for (CandidateList& list : lists) {
    if (std::isinf(list.threshold())) continue;
    const auto frame = static_cast<int>(&list - batch.lists.data());
    const Planar samples = batch.frames.frame(frame, 0, notched);
    const float quiet = list.threshold() * (1 - BankScreen::kTolerance);
    const bool together = screen != nullptr && worth_screening(count - busy.count());
    BankScreen::Powers screened{};
    if (together) screened = screen->highest(samples, own.screen_chirps, own.screen_work, quiet);
    for (std::size_t i = 0; i < count; ++i) {
      const bool alone = !together && trial_screen_ && !busy[i] && steps.at(i) != 0;
      if (alone) screened.at(i) = trial_screen_->highest(samples, chirp_of(i), scratch.fft, quiet);
      busy.reset(i);
      if ((together || alone) && screened.at(i) < quiet) continue;
      float highest = 0;
      for (int channel = 0; channel < design_.input.channels; ++channel) {
        highest = batch.fft.power(batch.frames.frame(frame, channel, notched), chirp_of(i),
                                  channel > 0, scratch.power, scratch.fft);
      }
      busy[i] = highest >= list.threshold();
      if (busy[i]) list.search(design_.rules, tile.trials[i], scratch.power);
    }
  }
}

}  // namespace chirpd::dsp::cpu
