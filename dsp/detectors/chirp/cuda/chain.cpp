#include "dsp/detectors/chirp/cuda/chain.hpp"

#include <algorithm>
#include <span>

#include "dsp/detectors/chirp/cuda/chain_kernels.hpp"

namespace chirpd::dsp::cuda {
namespace {

constexpr std::int64_t kChunkValues = 1 << 21;

}  // namespace

int Chain::chunk_rows(std::int64_t values, std::int64_t batch_rows) {
  return static_cast<int>(std::clamp<std::int64_t>(kChunkValues / values, 1, batch_rows));
}

Chain::Chain(int bins, int channels, int chunk_rows, std::size_t work_bytes, Arena& arena)
    : bins_(bins),
      channels_(channels),
      chunk_rows_(chunk_rows),
      lane_count_(std::int64_t{bins} * channels > 2 * kChunkValues ? 1 : 2) {
  for (Lane& lane : std::span(lanes_).first(lane_count_)) {
    lane.spectra = arena.take<float2>(std::int64_t{chunk_rows} * channels * bins);
    lane.work_area = arena.take<std::byte>(static_cast<std::int64_t>(work_bytes));
  }
}

void Chain::attach() {
  link_ = make_event();
  for (Lane& lane : std::span(lanes_).first(lane_count_)) {
    lane.stream = make_stream();
    lane.plan.emplace(bins_, std::int64_t{chunk_rows_} * channels_, lane.work_area,
                      lane.stream.get());
  }
}

void Chain::search(const BankView& bank, std::int64_t rows, const CandidateSink& sink,
                   cudaStream_t stream) const {
  const std::int64_t chunks = divide_up<std::int64_t>(rows, chunk_rows_);
  const auto lanes = std::span(lanes_).first(std::min<std::int64_t>(chunks, lane_count_));
  for (const Lane& lane : lanes) follow(lane.stream.get(), stream, link_);
  for (std::int64_t chunk = 0; chunk < chunks; ++chunk) {
    const Lane& lane = lanes[chunk % lane_count_];
    const std::int64_t first = chunk * chunk_rows_;
    const std::int64_t count = std::min<std::int64_t>(chunk_rows_, rows - first);
    launch_dechirp(bank, first, count, lane.spectra, lane.stream.get());
    lane.plan->forward(lane.spectra);  // NOLINT(bugprone-unchecked-optional-access): attached.
    launch_threshold(bank, first, count, lane.spectra, sink, lane.stream.get());
  }
  for (const Lane& lane : lanes) follow(stream, lane.stream.get(), link_);
}

}  // namespace chirpd::dsp::cuda
