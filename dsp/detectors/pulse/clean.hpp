#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace chirpd::dsp::pulse {

/// The most candidates that a filtered search fits after a block, with `more` for its length.
[[nodiscard]] constexpr std::size_t most_fits(std::size_t more) { return 4096 + more; }

/// Empties a queue from the highest `rank` down, as CLEAN does: each pulse that is taken lowers the
/// cells that it explains. So a cell is weighed again when its turn comes, and taken only if it
/// still has `slack` times the rank of the next.
///
/// `weigh(queued)` sets its rank, and returns false if it is to leave the queue. `take(queued)`
/// returns whether it goes back, for what else it may hold.
template <class Queued, class Weigh, class Take>
void clean(std::vector<Queued>& queue, double slack, Weigh weigh, Take take) {
  std::make_heap(queue.begin(), queue.end());
  while (!queue.empty()) {
    std::pop_heap(queue.begin(), queue.end());
    Queued own = queue.back();
    queue.pop_back();
    if (!weigh(own)) continue;
    if ((queue.empty() || own.rank >= slack * queue.front().rank) && !take(own)) continue;
    queue.push_back(own);
    std::push_heap(queue.begin(), queue.end());
  }
}

}  // namespace chirpd::dsp::pulse
