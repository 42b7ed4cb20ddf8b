#include "dsp/detectors/chirp/cpu/candidate_list.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "dsp/detectors/chirp/cpu/sweep_kernels.hpp"

namespace chirpd::dsp::cpu {

using chirp::Candidate;

namespace {

struct Powers {
  const float* values;
  int bins;

  float operator()(int bin) const { return values[wrap_once(bin, bins)]; }
};

}  // namespace

void CandidateList::reset(std::span<Candidate> storage, float threshold) {
  storage_ = storage;
  size_ = 0;
  lost_ = 0;
  threshold_ = cutoff_ = threshold;
}

void CandidateList::search(const chirp::Rules& rules, int trial, const float* power) {
  const Powers row{power, rules.bins};
  const int end = rules.last_bin + 1;
  std::array<Candidate, 32> found;
  std::size_t count = 0;
  for (int bin = 0; bin < end; ++bin) {
    bin = find_peak(power, threshold_, bin, end);
    if (bin >= end || !chirp::may_be_peak(row, bin) ||
        !chirp::examine_cell(rules, row, bin, threshold_, found[count])) {
      continue;
    }
    found[count++].trial = trial;
    if (count == found.size()) add(std::span(found).first(std::exchange(count, 0)));
  }
  if (count > 0) add(std::span(found).first(count));
}

void CandidateList::add(std::span<const Candidate> found) {
  const std::lock_guard lock(mutex_);
  for (const Candidate& candidate : found) {
    if (size_ == storage_.size()) keep_strongest();
    if (candidate.snr >= cutoff_) {
      storage_[size_++] = candidate;
    } else {
      ++lost_;
    }
  }
}

void CandidateList::keep_strongest() {
  const auto list = storage_.first(size_);
  const auto first_lost = list.begin() + std::ssize(storage_) / 2;
  std::nth_element(list.begin(), first_lost, list.end(),
                   [](const Candidate& a, const Candidate& b) { return a.snr > b.snr; });
  cutoff_ = chirp::strength_edge(chirp::strength_step(first_lost->snr, threshold_) + 1, threshold_);
  const auto end =
      std::remove_if(list.begin(), first_lost, [&](const Candidate& c) { return c.snr < cutoff_; });
  lost_ += list.end() - end;
  size_ = end - list.begin();
}

chirp::FrameResult CandidateList::select(const chirp::Rules& rules,
                                         const chirp::FrameSelection& selection,
                                         chirp::Peak* peaks) {
  if (size_ > storage_.size() / 2) keep_strongest();
  // By bin, so that a peak meets only those within its reach. One that is used up has no noise.
  const auto list = storage_.first(size_);
  const int size = static_cast<int>(size_);
  std::ranges::sort(list, {}, &Candidate::bin);
  float quietest = INFINITY;
  ranks_.clear();
  for (int i = 0; i < size; ++i) {
    selection.prepare(list[i]);
    quietest = std::min(quietest, list[i].noise);
    ranks_.push_back(chirp::Rank::of(list[i], i));
  }
  std::ranges::sort(ranks_, [](const auto& a, const auto& b) { return a.beats(b); });

  int count = 0;
  std::uint32_t left_over = 0;
  for (const chirp::Rank& rank : ranks_) {
    const Candidate peak = list[rank.index];
    if (peak.noise == 0) continue;
    if (count == rules.max_peaks) {
      ++left_over;
      continue;
    }
    list[rank.index].noise = 0;
    const noise::Region region = selection.region_of(peak);
    const float reach = selection.reach_of(peak, region, quietest);
    std::array<chirp::Neighbour, 2> neighbours{};
    int unseen = size - 1;
    for (const int direction : {-1, 1}) {
      for (int i = rank.index; unseen > 0; --unseen) {
        Candidate& other = list[i = wrap_once(i + direction, size)];
        const float apart = std::abs(selection.bins_between(peak, other));
        if (apart > reach + 1) break;  // Fractions may be out of order.
        if (other.noise == 0 || apart > reach) continue;
        const chirp::Neighbour neighbour = selection.as_neighbour(peak, other);
        chirp::Neighbour& best = neighbours[other.trial > peak.trial ? 1 : 0];
        if (neighbour.key() > best.key()) best = neighbour;
        if (selection.removes(peak, region, other)) other.noise = 0;
      }
    }
    peaks[count++] = selection.refine(peak, region, neighbours[0], neighbours[1]);
  }
  return {count, lost_ + left_over, threshold_};
}

}  // namespace chirpd::dsp::cpu
