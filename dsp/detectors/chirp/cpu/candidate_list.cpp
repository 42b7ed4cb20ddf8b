#include "dsp/detectors/chirp/cpu/candidate_list.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "dsp/detectors/chirp/cpu/array_kernels.hpp"

namespace chirpd::dsp::cpu {

using chirp::Candidate;

void CandidateList::reset(std::span<Candidate> storage, float threshold) {
  storage_ = storage;
  size_ = 0;
  lost_ = 0;
  threshold_ = cutoff_ = threshold;
}

void CandidateList::search(const chirp::Rules& rules, int trial, const float* power) {
  const auto row = [power](int bin) { return power[bin]; };
  const int end = rules.last_bin + 1;
  std::array<Candidate, 32> found;
  std::size_t count = 0;
  for (int bin = 0; bin < end; ++bin) {
    if (!(power[bin] >= threshold_)) bin = find_at_least(power, threshold_, bin, end);
    if (bin >= end || (bin + 1 < end && power[bin + 1] >= power[bin])) continue;
    if (!chirp::may_be_peak(row, rules.bins, bin) ||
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
  auto list = storage_.first(size_);
  for (Candidate& candidate : list) selection.prepare(candidate);
  std::sort(list.begin(), list.end(), [](const Candidate& a, const Candidate& b) {
    return chirp::Rank::of(a, 0).beats(chirp::Rank::of(b, 0));
  });
  int count = 0;
  while (!list.empty() && count < rules.max_peaks) {
    const Candidate peak = list.front();
    const noise::Region region = selection.region_of(peak);
    std::array<chirp::Neighbour, 2> neighbours{};
    std::size_t kept = 0;
    for (Candidate& other : list.subspan(1)) {
      const chirp::Neighbour neighbour = selection.as_neighbour(peak, other);
      chirp::Neighbour& best = neighbours[other.trial > peak.trial ? 1 : 0];
      if (neighbour.key() > best.key()) best = neighbour;
      if (!selection.covers(peak, region, other) && !selection.explain(peak, region, other))
        list[kept++] = other;
    }
    list = list.first(kept);
    peaks[count++] = selection.refine(peak, region, neighbours[0], neighbours[1]);
  }
  return {count, static_cast<std::uint32_t>(lost_ + list.size()), threshold_};
}

}  // namespace chirpd::dsp::cpu
