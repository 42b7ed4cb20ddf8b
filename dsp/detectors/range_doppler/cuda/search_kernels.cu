#include <algorithm>

#include "dsp/detectors/range_doppler/cuda/kernels.hpp"
#include "dsp/detectors/range_doppler/cuda/launch.cuh"
#include "dsp/detectors/range_doppler/cuda/warp.cuh"
#include "dsp/detectors/range_doppler/peak_test.hpp"

namespace chirpd::dsp::cuda {
namespace {

/// A block to a channel of a frame, and a warp to a job.
__global__ void survey_channels(radar::Survey survey, RadarRows rows, radar::ChannelSurvey* out) {
  const int job = threadIdx.y;
  const std::int64_t bin = std::int64_t{blockIdx.y} * rows.pulses + survey.bin_of(job);
  Warp team;
  survey.run(job, DeviceRow{rows.row(bin, blockIdx.x)}, team,
             out[blockIdx.y * rows.channels + blockIdx.x]);
}

/// A crew as sharing.hpp describes it: the warps of a block.
struct Warps : Warp {
  __device__ static int team() { return threadIdx.y; }
  __device__ __host__ static constexpr int teams() { return 8; }
  __device__ static void wait() { __syncthreads(); }
};

using PieceRow = float2[radar::Sharing::kMostSamples + 1];

/// Block (piece, frame). A warp fetches a channel, and then a thread takes a pair of them.
__global__ void multiply_channels(const __grid_constant__ radar::Sharing sharing, RadarRows rows,
                                  Sample* products) {
  extern __shared__ PieceRow values[];
  const radar::Sharing::Piece piece = sharing.pieces[blockIdx.x];
  for (int a = threadIdx.y; a < sharing.compared; a += blockDim.y) {
    const float2* from =
        rows.row(std::int64_t{blockIdx.y} * rows.pulses + piece.bin, sharing.channel[a]) +
        piece.first;
#pragma unroll 4
    for (int n = threadIdx.x; n < sharing.samples; n += kWarp) values[a][n] = __ldg(from + n);
  }
  __syncthreads();
  const int pairs = sharing.compared * sharing.compared;
  for (int pair = threadIdx.y * kWarp + threadIdx.x; pair < pairs; pair += blockDim.y * kWarp) {
    const float2* x = values[pair / sharing.compared];
    const float2* y = values[pair % sharing.compared];
    Sample sum;
#pragma unroll 8
    for (int n = 0; n < sharing.samples; ++n)
      sum = {sum.re + (x[n].x * y[n].x + x[n].y * y[n].y),
             sum.im + (x[n].y * y[n].x - x[n].x * y[n].y)};
    products[(blockIdx.y * gridDim.x + blockIdx.x) * pairs + pair] = sum;
  }
}

/// A block to a frame.
__global__ void measure_sharing(const __grid_constant__ radar::Sharing sharing,
                                const Sample* products, radar::EigenMoments* out) {
  __shared__ radar::Sharing::Scratch scratch;
  const int size = sharing.compared;
  const Sample* own = products + blockIdx.x * radar::Sharing::kPieces * size * size;
  Warps crew;
  sharing.measure([&](int piece, int a, int b) { return own[(piece * size + a) * size + b]; }, crew,
                  scratch, out[blockIdx.x]);
}

constexpr int kBlockWarps = 4;
constexpr int kTile = 128;
constexpr int kEach = kTile / kWarp;
constexpr int kMostBins = 4;

/// A warp screens a tile: kTile ranges that lie a stride apart, in a few neighbouring Doppler bins.
/// Those bins share most of their training cells, and the screen uses only the shared ones that lie
/// beyond the guard in range. Leaving cells out lowers the level, so no target is lost.
struct Tiling {
  explicit Tiling(const radar::Rules& rules)
      : steps(divide_up(rules.range.last - rules.range.first + 1, rules.range.stride)),
        tiles(divide_up(steps, kTile)),
        bins(std::min(rules.doppler.reach() / 2 + 1, kMostBins)),
        span(kTile + 2 * rules.range.reach()),
        blocks(tiles * rules.range.stride *
               divide_up(divide_up(rules.doppler.size, bins), kBlockWarps)) {}

  int steps;  ///< Strides along the searched ranges.
  int tiles, bins;
  int span;  ///< The tile's ranges, and those that they train on.
  int blocks;
};

/// For `span` ranges from `first` on, sums `term(weighted power)` over Doppler bins `from` to `to`.
/// A range that is not searched has 0, or FLT_MAX where there are strips.
template <class Term>
__device__ void sum_columns(const radar::Map& map, int from, int to, int first, int span, Term term,
                            float* out) {
  const radar::AxisRules& range = map.rules.range;
  for (int start = threadIdx.x; start < span; start += (kEach + 1) * kWarp) {
    const float* columns[kEach + 1];
    float weights[kEach + 1];
    float sums[kEach + 1] = {};
#pragma unroll
    for (int i = 0; i <= kEach; ++i) {
      const int wanted = first + min(start + i * kWarp, span - 1) * range.stride;
      const int cell = bounded(wanted, range.first, range.last);
      columns[i] = map.powers + cell;
      weights[i] = cell == wanted ? __ldg(range.weight + cell) : 0;
    }
#pragma unroll 4
    for (int along = from; along <= to; ++along) {
      const int bin = wrap_once(along, map.rules.doppler.size);
      const float weight = __ldg(map.rules.doppler.weight + bin);
#pragma unroll
      for (int i = 0; i <= kEach; ++i) {
        sums[i] += term(__ldg(columns[i] + bin * map.rules.pitch) * weights[i] * weight);
      }
    }
#pragma unroll
    for (int i = 0; i <= kEach; ++i) {
      const bool absent = weights[i] == 0 && map.rules.strips > 0;
      if (start + i * kWarp < span) out[start + i * kWarp] = absent ? FLT_MAX : sums[i];
    }
  }
  __syncwarp();
}

/// The level at which the cell would be on its threshold.
__device__ float highest_level(const radar::Map& map, int cell, int doppler) {
  const radar::Rules& rules = map.rules;
  return __ldg(map.row(doppler) + cell) *
         __fdividef(__ldg(rules.range.weight + cell), __ldg(rules.range.threshold + cell)) *
         __fdividef(__ldg(rules.doppler.weight + doppler),
                    __ldg(rules.doppler.threshold + doppler));
}

__device__ void offer_cell(const radar::Map& map, int cell, int doppler, const PeakList& list) {
  const radar::Rules& rules = map.rules;
  float highest = 0;
#pragma unroll
  for (int along = -1; along <= 1; ++along) {
    const float* row = map.row(wrap_once(doppler + along, rules.doppler.size));
#pragma unroll
    for (int across = -1; across <= 1; ++across) {
      highest = fmaxf(highest, __ldg(row + bounded(cell + across, 0, rules.range.size - 1)));
    }
  }
  if (map.row(doppler)[cell] < highest * radar::kImageShare) return;
  if (rules.cfar == Cfar::os &&
      !radar::order_may_be_below(map, cell, doppler, highest_level(map, cell, doppler))) {
    return;
  }
  list.candidates[atomicAdd(&list.counts->candidates, 1U)] =
      (blockIdx.y * rules.doppler.size + doppler) * rules.range.size + cell;
}

__global__ void __launch_bounds__(kWarp* kBlockWarps, 8)
    screen_maps(const __grid_constant__ radar::Rules rules, Tiling tiling, const float* maps,
                PeakList list) {
  extern __shared__ float all_sums[];
  const radar::AxisRules& range = rules.range;
  const radar::Map map{rules, maps + blockIdx.y * rules.map_floats()};
  const int first_step = static_cast<int>(blockIdx.x % tiling.tiles) * kTile;
  const int rest = static_cast<int>(blockIdx.x / tiling.tiles);
  const int first = range.first + first_step * range.stride + rest % range.stride;
  const int first_bin = (rest / range.stride * kBlockWarps + threadIdx.y) * tiling.bins;
  const int last_bin = min(first_bin + tiling.bins, rules.doppler.size) - 1;
  if (last_bin < first_bin) return;
  const auto cell_of = [&](int i) { return first + (Warp::member() + i * kWarp) * range.stride; };

  float levels[kEach][kMostBins];
  float top = 0;
#pragma unroll
  for (int i = 0; i < kEach * kMostBins; ++i) {
    const int cell = cell_of(i / kMostBins);
    const int bin = first_bin + i % kMostBins;
    const float level = highest_level(map, min(cell, range.last), min(bin, last_bin));
    levels[i / kMostBins][i % kMostBins] = cell <= range.last && bin <= last_bin ? level : 0;
    top = fmaxf(top, level);
  }

  // For the ordered statistic, the sums count the cells that are too high for the whole tile.
  float* sums = all_sums + tiling.span * threadIdx.y;
  const auto sum_with = [&](auto term) {
    sum_columns(map, last_bin - rules.doppler.reach(), first_bin + rules.doppler.reach(),
                first - range.reach() * range.stride, tiling.span, term, sums);
  };
  if (rules.cfar == Cfar::os) {
    for (int step = kWarp / 2; step > 0; step /= 2) {
      top = fmaxf(top, __shfl_xor_sync(kAllLanes, top, step));
    }
    sum_with([least = 1.001F * top](float power) { return power >= least ? 1.0F : 0.0F; });
  } else {
    sum_with([](float power) { return power; });
  }

  // With no strips, each side is summed as one.
  float nearer[kEach];
  float farther[kEach];
  float least[kEach];
  const float* own = sums + range.reach() + threadIdx.x;
  const int width = rules.strips > 0 ? rules.strip_width : range.train;
  for (int strip = 0; strip < max(rules.strips, 1); ++strip) {
#pragma unroll
    for (int i = 0; i < kEach; ++i) nearer[i] = farther[i] = 0;
    const int before = range.guard + strip * width;
    for (int away = before + 1; away <= before + width; ++away) {
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        nearer[i] += own[i * kWarp - away];
        farther[i] += own[i * kWarp + away];
      }
    }
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      least[i] = fminf(strip > 0 ? least[i] : FLT_MAX, fminf(nearer[i], farther[i]));
    }
  }

  const auto most_cells = static_cast<float>(rules.most_training_cells());
  unsigned left = 0;
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const int step = first_step + Warp::member() + i * kWarp;
    const int ranges = min(step, range.reach()) + min(tiling.steps - step, range.reach() + 1);
    const float cells = fminf(most_cells, ranges * (2 * rules.doppler.reach() + 1));
    const float both = nearer[i] + farther[i];
    float level = __fdividef(0.999F * both, cells);
    if (rules.cfar == Cfar::so) level = 2 * least[i] * screening_scale(rules);
    if (rules.strips > 0) level = least[i] < FLT_MAX ? least[i] * strip_scale(rules) : 0;
    if (rules.cfar == Cfar::os) level = both > (1 - radar::kOrderedShare) * cells ? FLT_MAX : 0;
#pragma unroll
    for (int bin = 0; bin < kMostBins; ++bin) {
      left |= levels[i][bin] > fmaxf(level, 0) ? 1U << (i * kMostBins + bin) : 0;
    }
  }
  for (; left != 0; left &= left - 1) {
    const int i = __ffs(static_cast<int>(left)) - 1;
    offer_cell(map, cell_of(i / kMostBins), first_bin + i % kMostBins, list);
  }
}

/// The last block to finish hands the counts to the host, and clears them for the next batch.
__device__ void report_counts(const PeakList& list) {
  __syncthreads();
  if (threadIdx.x != 0 || threadIdx.y != 0) return;
  __threadfence();
  RadarCounts& counts = *list.counts;
  if (atomicAdd(&counts.blocks_done, 1U) + 1 != gridDim.x) return;
  counts.listed = atomicExch(&counts.peaks, 0U);
  *list.totals = {atomicExch(&counts.nonfinite, 0ULL), atomicExch(&counts.blanked, 0ULL),
                  atomicExch(&counts.candidates, 0U),  counts.listed,
                  atomicExch(&counts.blocks_done, 0U), counts.listed};
}

/// A beam as ridge_noise.hpp describes it. Each lane goes along the rows of a bin of its own, and
/// those of the peak's, for a few channels at once.
struct LaneBeam {
  const RadarChannels& source;
  int frame = 0;
  int range = 0;
  int doppler = 0;

  __device__ void steer(const radar::Peak& peak) {
    frame = peak.frame;
    range = peak.range;
    doppler = peak.doppler;
  }

  __device__ radar::Phasor amplitude(int bin) const {
    using radar::Phasor;
    constexpr int kTogether = 4;
    const RadarRows& rows = source.rows;
    const radar::Gather& gather = source.sent.gather;
    const radar::Tuning tuning =
        source.transformed ? radar::Tuning{range, 0, 1, 0, 0} : gather.tune(range);
    const float2* own = rows.row(std::int64_t{frame} * rows.pulses + doppler, 0) + tuning.start;
    const float2* other = rows.row(std::int64_t{frame} * rows.pulses + bin, 0) + tuning.start;
    const float radians = -6.28318531F / static_cast<float>(gather.samples);
    Phasor sum{};
    float power = 0;
    for (int first = 0; first < rows.channels; first += kTogether) {
      Phasor steering[kTogether] = {};
      Phasor values[kTogether] = {};
      // A tone starts at sample 0, and its cycles are reduced in integers.
      int cycle = 0;
#pragma unroll 2
      for (int n = tuning.first; n < tuning.end; ++n) {
        const Phasor weight =
            source.transformed || gather.beats
                ? radar::phasor_of(radians * static_cast<float>(cycle))
                : Phasor{__ldg(gather.weights + n), __ldg(gather.weights + gather.pitch + n)};
        cycle = wrap_once(cycle + tuning.cell, gather.samples);
#pragma unroll
        for (int i = 0; i < kTogether; ++i) {
          const std::int64_t at = std::int64_t{min(first + i, rows.channels - 1)} * rows.pitch + n;
          const float2 x = __ldg(own + at);
          const float2 y = __ldg(other + at);
          steering[i] = steering[i] + weight * Phasor{x.x, x.y};
          values[i] = values[i] + weight * Phasor{y.x, y.y};
        }
      }
#pragma unroll
      for (int i = 0; i < kTogether; ++i) {
        if (first + i >= rows.channels) continue;
        sum = sum + steering[i].conj() * values[i];
        power += steering[i].power();
      }
    }
    return sum * (1 / power);
  }
};

constexpr unsigned kTestBlocks = 128;

/// A warp to a candidate.
__global__ void __launch_bounds__(kWarp* kBlockWarps, 4)
    test_candidates(const __grid_constant__ radar::Rules rules, const float* maps,
                    const __grid_constant__ RadarChannels channels, PeakList list) {
  const unsigned count = list.counts->candidates;
  for (unsigned i = blockIdx.x * kBlockWarps + threadIdx.y; i < count;
       i += gridDim.x * kBlockWarps) {
    const unsigned row = list.candidates[i] / rules.range.size;
    radar::Peak peak{};
    peak.frame = static_cast<int>(row / rules.doppler.size);
    peak.doppler = static_cast<int>(row % rules.doppler.size);
    peak.range = static_cast<int>(list.candidates[i] % rules.range.size);
    Warp team;
    LaneBeam beam{channels};
    if (radar::passes({rules, maps + peak.frame * rules.map_floats()}, peak, channels.sent, beam,
                      team) &&
        team.member() == 0) {
      peak.entry = static_cast<int>(atomicAdd(&list.counts->peaks, 1U));
      list.peaks.set(peak.entry, peak);
    }
  }
  report_counts(list);
}

}  // namespace

void launch_survey(const radar::Survey& survey, const RadarRows& rows, int frames,
                   radar::ChannelSurvey* out, cudaStream_t stream) {
  Launch{"survey_channels", Urgency::highest, dim3(rows.channels, frames),
         dim3(kWarp, survey.jobs()), stream}(survey_channels, survey, rows, out);
}

void launch_sharing(const radar::Sharing& sharing, const RadarRows& rows, int frames,
                    Sample* products, radar::EigenMoments* out, cudaStream_t stream) {
  if (sharing.compared == 0) return;
  const dim3 threads(kWarp, Warps::teams());
  Launch{"multiply_channels",
         Urgency::highest,
         dim3(radar::Sharing::kPieces, frames),
         threads,
         stream,
         sizeof(PieceRow) * sharing.compared}(multiply_channels, sharing, rows, products);
  Launch{"measure_sharing", Urgency::highest, dim3(frames), threads, stream}(
      measure_sharing, sharing, products, out);
}

void launch_find_peaks(const radar::Rules& rules, const RadarMaps& maps,
                       const RadarChannels& channels, const PeakList& list, cudaStream_t stream) {
  const Tiling tiling(rules);
  const dim3 threads(kWarp, kBlockWarps);
  Launch{"screen_maps", Urgency::highest, dim3(tiling.blocks, maps.frames),
         threads,       stream,           sizeof(float) * tiling.span * kBlockWarps}(
      screen_maps, rules, tiling, maps.powers, list);
  Launch{"test_candidates", Urgency::highest, kTestBlocks, threads, stream}(
      test_candidates, rules, maps.powers, channels, list);
}

}  // namespace chirpd::dsp::cuda
