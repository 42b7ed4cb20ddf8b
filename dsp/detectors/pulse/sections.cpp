#include "dsp/detectors/pulse/sections.hpp"

#include <algorithm>

namespace chirpd::dsp::pulse {
namespace {

/// Fewer take less time than waking the threads.
constexpr std::size_t kSharedTriggers = 256;

}  // namespace

Sections::Sections(const PulseDesign& design, Engine& engine, BackendKind kind,
                   cpu::ThreadPool& pool)
    : design_(design), found_(design.batch_blocks), pool_(pool) {
  while (std::ssize(lanes_) < design.lanes) lanes_.emplace_back(design, engine, kind);
}

void Sections::attach(const ResponseTraits& response, const NoiseRecord& record) {
  for (Lane& lane : lanes_) lane.clusterer.emplace(design_, response, lane.series, record);
}

/// Reads what the clusters of the `wanted` blocks are likely to be fitted in: DM 0 or the only
/// trial, and each block's best. Returns the first block that there was no room for.
std::int64_t Sections::read_ahead(Series& series, Range blocks, Span wanted) const {
  const Span kept{design_.block_start(std::max<std::int64_t>(wanted.start - 1, 0)),
                  design_.block_start(blocks.end())};
  for (; wanted.width() > 0; ++wanted.start) {
    const std::vector<Trigger>& triggers = found_[wanted.start - blocks.first].triggers;
    if (triggers.empty()) continue;
    const Trigger& best = *std::ranges::max_element(triggers, {}, [](const Trigger& trigger) {
      return trigger.sum / static_cast<float>(width_of(trigger.level) + 2 * kSegment);
    });
    const auto [first, last] = std::ranges::minmax(triggers, {}, &Trigger::start);
    const std::int64_t start = design_.block_start(wanted.start);
    const Span near =
        Span{start + first.start, start + last.start}.padded(Chunk::kSize).within(kept);
    if (!series.want(design_.zero_trial, near) || !series.want(best.trial, near)) break;
  }
  series.read_wanted();
  return wanted.start;
}

void Sections::run_section(std::int64_t section, Range blocks, std::optional<std::int64_t> end) {
  Lane& lane = lanes_[section % design_.lanes];
  const std::int64_t own = section * design_.section_blocks;
  const std::int64_t first = std::max<std::int64_t>(own - design_.lead_in_blocks, 0);
  const Span part = Span{first, own + design_.section_blocks}.within({blocks.first, blocks.end()});
  for (std::int64_t block = part.start, read_to = block; block < part.end; ++block) {
    if (block == first) {
      lane.clusterer->restart(block);
      lane.series.clear();
    }
    if (block >= read_to) read_to = read_ahead(lane.series, blocks, {block, part.end});
    Found& found = found_[block - blocks.first];
    for (const Footprint& footprint : found.blanked) lane.clusterer->add_blanked(footprint);
    lane.sorted = found.triggers;
    std::ranges::sort(lane.sorted, {}, [](const Trigger& trigger) {
      return std::int64_t{trigger.level} << 32 | trigger.start;
    });
    lane.unheard.clear();
    const std::uint64_t lost = lane.clusterer->add_block(
        block, lane.sorted, block + 1 == blocks.end() ? end : std::nullopt,
        block < own ? lane.unheard : found.sightings);
    if (block >= own) found.lost = lost;
  }
}

std::span<const Sections::Found> Sections::run(Range blocks, std::span<const Trigger> triggers,
                                               std::deque<Pulse>& blanked,
                                               std::optional<std::int64_t> end) {
  for (int index = 0; index < blocks.count; ++index) {
    Found& found = found_[index];
    found.triggers.clear();
    found.blanked.clear();
    found.sightings.clear();
    const std::int64_t next = design_.block_start(blocks.first + index + 1);
    for (; !blanked.empty() && blanked.front().sighting.span.start < next; blanked.pop_front()) {
      found.blanked.push_back(blanked.front().footprint);
      found.sightings.push_back(blanked.front().sighting);
    }
  }
  for (const Trigger& trigger : triggers) found_[trigger.block].triggers.push_back(trigger);

  const std::int64_t first = blocks.first / design_.section_blocks;
  const std::int64_t last = (blocks.end() - 1 + design_.lead_in_blocks) / design_.section_blocks;
  const auto run_lane = [&](std::int64_t index, int /*worker*/) {
    for (std::int64_t section = first + index; section <= last; section += design_.lanes)
      run_section(section, blocks, end);
  };
  pool_.run(design_.lanes, run_lane, triggers.size() >= kSharedTriggers);
  return std::span(found_).first(blocks.count);
}

}  // namespace chirpd::dsp::pulse
