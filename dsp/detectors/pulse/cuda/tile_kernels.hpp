#pragma once

#include "dsp/detectors/pulse/cuda/rings.hpp"
#include "dsp/detectors/pulse/engine.hpp"

// pulse::Engine's stages up to the search. Arrays are the device's, or pinned. Offsets and gains
// are [tile of the ring][channel].
namespace chirpd::dsp::cuda {

struct PulseSamples {
  Input input;
  const std::byte* staging = nullptr;
  std::int64_t staging_samples = 0;
  SampleRing centred;
  SampleRing scaled;              ///< The same ring where nothing is whitened.
  std::uint64_t* live = nullptr;  ///< [tile of the ring][channel], a bit for each live segment.
};

void launch_survey(const PulseSamples& samples, pulse::Range tiles, std::int64_t end,
                   pulse::TileSurvey* out, cudaStream_t stream);
void launch_centre(const PulseSamples& samples, pulse::Range tiles,
                   const pulse::TileOffset* offsets, cudaStream_t stream);

/// `rows` is scratch, of [choice][kSpectrumTiles][kTile].
void launch_spectra(const PulseSamples& samples, const pulse::TileChoice* choices, int count,
                    const float* window, float2* rows, pulse::TileSpectrum* out,
                    cudaStream_t stream);

/// `rows` has room for kTile values of each periodogram and channel.
void launch_periodograms(const SampleRing& ring, std::int64_t start, std::int64_t step, int count,
                         std::int64_t end, const float* window, float2* rows, float* out,
                         cudaStream_t stream);

/// `gains` is [channel][kWhiteningSize].
void launch_whiten(const PulseSamples& samples, pulse::Range hops, std::int64_t end,
                   const float* gains, cudaStream_t stream);
void launch_measure(const PulseSamples& samples, pulse::Range tiles, pulse::TileNoise* out,
                    cudaStream_t stream);
void launch_scale(const PulseSamples& samples, pulse::Range tiles, const float* gains,
                  cudaStream_t stream);

void launch_blank(const SampleRing& ring, const pulse::Span* spans, int count, cudaStream_t stream);

/// A chunk, and where its values lie.
struct ChunkSource {
  pulse::Chunk chunk;
  SampleRing ring;
  std::int64_t position;
  bool conjugated;
};
void launch_fill_chunks(const ChunkSource* sources, int count, cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
