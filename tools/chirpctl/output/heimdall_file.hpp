#pragma once

#include <map>
#include <string>

#include "dsp/detector.hpp"
#include "io/events/event.hpp"

namespace chirpd::chirpctl {

/// A scan's pulses as heimdall's candidates: nine columns, with times at the top of the band. The
/// format has no column for the MJD, so that follows as a comment.
class HeimdallFile {
 public:
  /// Throws config::Error or io::RecordingError if it may not be written.
  HeimdallFile(std::string path, const std::string& recording);

  /// Throws config::Error unless it is a search for DMs.
  void add_stream(const std::string& name, const dsp::Search& search, const dsp::Plan& plan);
  void take(const io::Event& event);
  void write() const;

 private:
  struct Stream {
    dsp::Input input;
    dsp::Plan plan;
  };

  std::string path_;
  std::map<std::string, Stream> streams_;
  std::string text_;
};

}  // namespace chirpd::chirpctl
