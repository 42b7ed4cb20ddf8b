#pragma once

#include <map>
#include <string>

#include "dsp/detector.hpp"
#include "io/events/event.hpp"

namespace chirpd::chirpctl {

/// A scan's pulses as heimdall's candidates: nine columns, with times at the top of the band. Its
/// readers allow nothing more, so each row's MJD goes into a file of its own.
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
  std::string mjds_;
};

}  // namespace chirpd::chirpctl
