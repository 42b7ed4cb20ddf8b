#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "io/events/event.hpp"
#include "io/formats/sigmf/sigmf_edit.hpp"
#include "tools/chirpctl/playback.hpp"

namespace chirpd::chirpctl {

inline constexpr std::size_t kMaxAnnotations = 1'000'000;  ///< Of one scan.

/// Gathers a scan's detections, and writes them to the recording's SigMF metadata. A file of
/// another kind gets metadata beside it.
class Annotator {
 public:
  /// Throws io::RecordingError if it can be seen now that write() would fail.
  Annotator(const Playback& playback, const std::vector<config::StreamSettings>& streams);

  /// Takes every event, in order. Throws std::runtime_error past kMaxAnnotations.
  void take(const io::Event& event);

  /// Throws io::RecordingError or std::system_error, with the metadata as it was.
  void write() const;

 private:
  struct Stream {
    dsp::Input input;      ///< As it is being searched.
    double bin_turns = 0;  ///< Of a chirp search, a sample.
    std::size_t run = 0;   ///< Of `runs_`.
  };

  void prepare_sidecar(const Playback& playback);
  [[nodiscard]] std::string current_text() const;

  dsp::Input input_;
  std::string path_;
  std::string fresh_text_;       ///< For metadata that is not there yet.
  io::RecordingInfo described_;  ///< What the metadata says.
  /// The recording's captures, in runs through each of which the stream's index rises.
  std::vector<std::vector<io::Capture>> runs_;
  std::map<std::string, Stream> streams_;
  std::vector<io::SigmfAnnotation> notes_;
};

}  // namespace chirpd::chirpctl
