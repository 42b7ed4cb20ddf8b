#include "dsp/detectors/pulse/incoherent/layout.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "dsp/detectors/pulse/incoherent/design.hpp"

namespace chirpd::dsp::incoherent {
namespace {

/// In fewer, a burst that passes is a blip.
constexpr int kFewestInPart = 4;

/// Lays out one chunk, at the end of a Layout.
class ChunkBuilder {
 public:
  ChunkBuilder(const Design& design, const Tier& tier, int first_trial, Layout& layout)
      : design_(design),
        tier_(tier),
        cells_(design.block() >> tier.shift),
        first_trial_(first_trial),
        end_trial_(std::min(first_trial + kChunkTrials, tier.trials())),
        layout_(layout),
        chunk_(layout.chunks.emplace_back(
            Layout::Chunk{.first_row = static_cast<int>(layout.rows.size()),
                          .first_group = static_cast<int>(layout.groups.size())})) {}

  void add_whole_band() {
    for (int first = first_trial_; first < end_trial_; first += kGroupTrials) {
      std::vector<Row> rows;
      for (int trial = first; trial < std::min(first + kGroupTrials, end_trial_); ++trial)
        rows.push_back({trial, 0});
      add_group({0, design_.channels()}, rows, widths_of(first));
    }
    chunk_.whole_groups = chunk_.groups;
  }

  void add_parts(int branches) {
    const Tree& tree = tier_.tree;
    Layout::Size size{branches, std::ssize(layout_.terms), chunk_.rows};
    const int gaps = divide_up(tree.branches - branches, divide_up(branches, 2));
    for (int part = 0; part <= gaps; ++part) {
      const int first = part * (tree.branches - branches) / gaps;
      const Channels channels{first * tree.radix,
                              std::min((first + branches) * tree.radix, design_.channels())};
      if (channels.size() < kFewestInPart) continue;
      const std::vector<int> trials = trials_for(channels);
      for (std::span<const int> rest = trials; !rest.empty();)
        rest = rest.subspan(add_part_group(channels, rest));
      for (const std::int64_t trial : trials) {
        const auto terms = tree.outer.begin() + trial * tree.branches + first;
        layout_.terms.insert(layout_.terms.end(), terms, terms + branches);
      }
    }
    size.rows = chunk_.rows - size.first_row;
    if (size.rows > 0) chunk_.sizes.push_back(size);
  }

 private:
  [[nodiscard]] unsigned widths_of(int trial) const { return tier_.widths[trial / kGroupTrials]; }

  /// For a DM of 1.
  [[nodiscard]] double sweep_in(Channels channels) const {
    const SubBands& bands = design_.bands;
    return std::ldexp(std::abs(bands.delay(channels.first) - bands.delay(channels.end - 1)),
                      -tier_.shift);
  }

  /// Those that are no wider than the sweep. In another, a pulse would look like interference.
  [[nodiscard]] unsigned widths_under(int trial, double sweep_per_dm) const {
    unsigned widths = 0;
    for (int i = 0; i < kWidths && boxcar_width(i) <= std::abs(tier_.dms[trial]) * sweep_per_dm;
         ++i)
      widths |= 1U << i;
    return widths & widths_of(trial);
  }

  /// One in each step of the sweep. That is half the narrowest boxcar, but the tree's rounding and
  /// whole spectra leave no pulse much under 2 wide.
  [[nodiscard]] std::vector<int> trials_for(Channels channels) const {
    const double sweep = sweep_in(channels);
    std::vector<int> trials;
    for (int begin = first_trial_, end = begin; begin < end_trial_; begin = end) {
      const double step = std::max(boxcar_width(std::countr_zero(widths_of(begin))) / 2.0, 2.0);
      while (end < end_trial_ && (tier_.dms[end] - tier_.dms[begin]) * sweep < step) ++end;
      const int middle = (begin + end) / 2;
      if (widths_under(middle, sweep) != 0) trials.push_back(middle);
    }
    return trials;
  }

  /// Of as many of the first `trials` as have the same boxcars, and a pulse's cells within a block.
  /// Returns their count.
  std::size_t add_part_group(Channels channels, std::span<const int> trials) {
    const double sweep = sweep_in(channels);
    const auto lag = [&](int trial) {
      return tier_.tree.lag(trial, (channels.first + channels.end) / 2);
    };
    std::vector<Row> rows;
    unsigned widths = 0;
    int least = lag(trials[0]);
    int most = least;
    for (const int trial : trials.first(std::min<std::size_t>(trials.size(), kGroupTrials))) {
      if (widths_of(trial) != widths_of(trials[0]) ||
          std::max(most, lag(trial)) - std::min(least, lag(trial)) > cells_) {
        break;
      }
      least = std::min(least, lag(trial));
      most = std::max(most, lag(trial));
      widths |= widths_under(trial, sweep);
      rows.push_back({trial, 0});
    }
    for (Row& row : rows) row.lead = (most - lag(row.trial) + kSpan / 2) / kSpan;
    add_group(channels, rows, widths);
    return rows.size();
  }

  void add_group(Channels channels, std::span<const Row> rows, unsigned widths) {
    const double dms = tier_.dms[rows.back().trial] - tier_.dms[rows.front().trial];
    const RowGroup group{.channels = channels,
                         .first_row = chunk_.rows,
                         .rows = static_cast<int>(rows.size()),
                         .slots = cells_ / kSpan + std::ranges::max(rows, {}, &Row::lead).lead,
                         .widths = widths,
                         .whole = (rows[rows.size() / 2].trial - first_trial_) / kGroupTrials,
                         .sweep = static_cast<float>(dms * sweep_in(channels))};
    layout_.groups.push_back(group);
    layout_.rows.insert(layout_.rows.end(), rows.begin(), rows.end());
    chunk_.rows += group.rows;
    chunk_.groups += 1;
    chunk_.slots = std::max(chunk_.slots, group.slots);
  }

  const Design& design_;
  const Tier& tier_;
  int cells_;
  int first_trial_;
  int end_trial_;
  Layout& layout_;
  Layout::Chunk& chunk_;
};

}  // namespace

Layout lay_out(const Design& design, const Tier& tier) {
  Layout layout;
  for (int first = 0; first < tier.trials(); first += kChunkTrials) {
    ChunkBuilder builder(design, tier, first, layout);
    builder.add_whole_band();
    for (int branches = tier.tree.branches; branches > 1;) {
      branches = divide_up(branches, 2);
      builder.add_parts(branches);
    }
  }
  return layout;
}

}  // namespace chirpd::dsp::incoherent
