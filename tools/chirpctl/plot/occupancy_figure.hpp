#pragma once

#include <string>
#include <vector>

#include "dsp/core/findings.hpp"
#include "tools/chirpctl/plot/request.hpp"

namespace chirpd::chirpctl::plot {

/// Occupancy events in order of time.
class OccupancyLog {
 public:
  struct Row {
    Interval time_s;
    dsp::Occupancy occupancy;
  };

  /// Throws config::Error once it holds too many values.
  void add(Interval time_s, dsp::Occupancy occupancy);

  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
  std::string start;  ///< The time of day at 0 s, if that is known.

 private:
  std::vector<Row> rows_;
  std::size_t points_ = 0;
};

[[nodiscard]] bool is_journal(const std::string& path);

/// Those of one stream, which may go unnamed if the journal has only one. Throws config::Error.
[[nodiscard]] OccupancyLog read_occupancy(const Request& request,
                                          const std::optional<std::string>& stream);

/// The duty cycle over time and frequency, and under it the means over all of that time.
void draw_occupancy(const OccupancyLog& log, const Request& request, Canvas& canvas);

}  // namespace chirpd::chirpctl::plot
