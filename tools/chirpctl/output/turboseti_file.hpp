#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "dsp/detector.hpp"
#include "io/events/event.hpp"
#include "io/formats/recording.hpp"

namespace chirpd::chirpctl {

/// A scan's tracks as turboSETI's hits: a header of nine lines, and a row for each track.
class TurbosetiFile {
 public:
  /// Throws config::Error or io::RecordingError if it may not be written.
  TurbosetiFile(std::string path, const std::string& recording, const io::RecordingInfo& info);

  /// Throws config::Error unless it is the only one, and a search that sums frames.
  void add_stream(const dsp::Search& search, const dsp::Plan& plan);
  void take(const io::Event& event);
  /// `signal_s` is the length of all coarse channels together.
  void write(double signal_s) const;

 private:
  struct Hit {
    dsp::Detection strongest;  ///< Of its track's reports.
    double first_bin_hz = 0;
    int coarse_channel = 0;
  };

  std::string path_;
  std::string recording_;
  io::SkyTarget target_;
  bool falling_;
  std::optional<dsp::Plan> plan_;
  std::optional<io::Start> start_;
  double first_bin_hz_ = 0;
  int coarse_channels_ = 0;
  std::map<std::uint64_t, Hit> hits_;
};

}  // namespace chirpd::chirpctl
