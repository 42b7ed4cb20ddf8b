#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "dsp/core/search.hpp"
#include "io/formats/registry.hpp"

namespace chirpd::io {

inline constexpr std::uint64_t kMaxSigmfMetaBytes = std::uint64_t{1} << 30;
inline constexpr std::size_t kMaxSigmfCaptures = std::size_t{1} << 22;
inline constexpr int kMaxSigmfDepth = 64;

struct SigmfPair {
  std::string meta;
  std::string data;
};

/// Both paths, if `path` ends in `.sigmf-meta` or `.sigmf-data`.
[[nodiscard]] std::optional<SigmfPair> sigmf_pair(const std::string& path);

[[nodiscard]] bool is_sigmf_pair(Candidate& candidate);

/// By the name of either file. Throws RecordingError.
[[nodiscard]] std::unique_ptr<Recording> open_sigmf_pair(Candidate& candidate);

[[nodiscard]] bool is_sigmf_archive(Candidate& candidate);

/// A tar file that holds one recording, which is read where it lies. Throws RecordingError.
[[nodiscard]] std::unique_ptr<Recording> open_sigmf_archive(Candidate& candidate);

/// The names that metadata beside a file of another kind may have, the usual one first: for
/// `a.wav`, `a.sigmf-meta` and `a.wav.sigmf-meta`.
[[nodiscard]] std::array<std::string, 2> sigmf_sidecar_names(const std::string& path);

/// The one of those whose `core:dataset` names the file. Throws RecordingError if there is none,
/// and one of them cannot be read.
[[nodiscard]] std::optional<std::string> find_sigmf_sidecar(const std::string& path);

struct SigmfAnnotation {
  std::int64_t sample = 0;
  std::int64_t samples = 0;
  std::optional<dsp::Band> band;
  std::string label;
  std::string comment{};
};

/// Where a recording's first sample lies in the stream that it was cut from.
struct SigmfOrigin {
  std::int64_t sample = 0;
  std::optional<Timestamp> time{};
};

/// The `.sigmf-meta` of a recording with one capture. Annotations must be in order of `sample`.
[[nodiscard]] std::string sigmf_metadata(const dsp::Input& input,
                                         std::span<const SigmfAnnotation> annotations,
                                         const std::optional<SigmfOrigin>& origin = {});

}  // namespace chirpd::io
