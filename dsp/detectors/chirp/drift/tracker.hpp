#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "dsp/detectors/chirp/drift/block_search.hpp"
#include "dsp/detectors/chirp/line_fit.hpp"
#include "dsp/stages/frequency_index.hpp"
#include "dsp/stages/line_filter.hpp"
#include "dsp/stages/stages.hpp"

namespace chirpd::dsp::drift {

/// Joins the lines of one signal into a track, and reports the tracks. A line measures frequency
/// and rate in the middle of its frames, which count from the last break. The chirp
/// tracker's gate and sectors do not fit: they take one independent frame at a time, while lines
/// come late, span many frames, and share three quarters of their noise with the block before.
class Tracker {
 public:
  /// Keeps the references.
  Tracker(const DriftDesign& design, const Search& search, Stages& stages);

  /// `origin` is the first sample of frame 0. `search` has the block open, and is null if that is
  /// only filler.
  void add_block(std::span<const Line> lines, BlockSearch* search, std::int64_t first_frame,
                 std::int64_t origin);
  void close_all();

 private:
  /// A line, with its errors. Within a track, cells do not wrap round.
  struct Sighting {
    LineFilter middle;
    double first = 0;
    double end = 0;
    bool fleeting = false;
    std::optional<std::int64_t> tone_in;  ///< The first frame of its block, if it is a tone.
  };

  struct Track {
    std::uint64_t id = 0;
    std::vector<Sighting> recent;
    std::int64_t born = 0;
    std::int64_t begin = 0;  ///< The frames not reported yet,
    std::int64_t end = 0;
    chirp::LineFit fit;  ///< and their lines.
    Line best;
    double noise = 0;      ///< As in Line, where it was last sought in vain.
    chirp::LineFit whole;  ///< Of all its lines.
    double usual_snr = 0;  ///< The mean of its latest lines',
    int usual_lines = 0;   ///< which are so many.
    /// `whole` as a line, if it has lasted near the threshold. Such a carrier comes and goes.
    std::optional<Sighting> course;
  };

  /// Where it is in the middle of the block, and how far from there it may pass the gate.
  [[nodiscard]] std::pair<double, double> arc_of(const Sighting& sighting) const;
  void file(int track, const Sighting& sighting);
  [[nodiscard]] double cost(const Sighting& known, const Sighting& seen) const;
  [[nodiscard]] bool may_join(const Track& track, const Line& line, const Sighting& seen) const;
  /// The track that makes it likeliest, or a new one. It is moved onto that track's turn of the
  /// band.
  [[nodiscard]] int join(const Line& line, Sighting& sighting);
  void set_course(Track& track) const;
  [[nodiscard]] std::int64_t patience_of(const Track& track) const;
  [[nodiscard]] bool is_faint(double snr) const;
  void add_line(const Line& line, bool may_begin);
  void seek_missed(BlockSearch& search);
  [[nodiscard]] std::int64_t sample_of(std::int64_t frame) const;
  bool report(Track& track, bool final);

  const DriftDesign& design_;
  const Search& search_;
  Stages& stages_;
  std::int64_t origin_ = 0;
  std::int64_t first_frame_ = 0;  ///< Of the latest block.
  std::vector<Track> tracks_;
  FrequencyIndex index_;
};

}  // namespace chirpd::dsp::drift
