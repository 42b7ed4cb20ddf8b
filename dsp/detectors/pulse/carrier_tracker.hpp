#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/detectors/pulse/noise_record.hpp"
#include "dsp/detectors/pulse/sighting.hpp"
#include "dsp/detectors/pulse/tile_records.hpp"
#include "dsp/detectors/pulse/whitener.hpp"

namespace chirpd::dsp::pulse {

/// Follows the carriers that come and go in a DM or waveform search. It works ahead of the
/// whitening, so that each is notched from before its first sample to after its last and never
/// lifts the floor. It sees a probe of each slice: the periodogram of its first tile.
class CarrierTracker {
 public:
  /// Keeps the references. `response` has any number of bands of the search's response.
  CarrierTracker(const PulseDesign& design, Engine& engine, const TileRecords& tiles,
                 NoiseRecord& record, std::span<const float> response);

  /// The kTile gains of the filter without notches, and their part that blanks. With `busy`, the
  /// power of what it stops may drown that of a new carrier.
  void set_filter(std::span<const float> gains, std::span<const float> blanking, bool busy);

  /// Takes each slice in turn, given PulseDesign::carrier_slices from it on unless the samples
  /// `end` there. Returns whether the notches have changed, from the slice before it on.
  bool follow(std::int64_t slice, std::int64_t end) {
    return slice >= quiet_until_ && is_worth_probing(slice, end) && probe_for_carriers(slice, end);
  }
  /// Ends those that are off. The others stay notched when positions start again at 0.
  void mark_break(std::int64_t end);

  [[nodiscard]] const Bins& notches() const { return notches_; }
  enum class Of : std::uint8_t { all, modulated };
  /// The power of those carriers, over that of the noise.
  [[nodiscard]] float notched_power(Of which) const;

 private:
  /// Powers are those behind the filter without notches, summed over the channels.
  struct Carrier {
    int lane = 0;
    std::vector<int> bins{};
    std::vector<int> rim{};  ///< Those beside them.
    Bins used{};             ///< Those that were lines lately.
    float weight = 1;        ///< That of the bin where it began.
    float latest = 0;
    float power = 0;         ///< While it is on. It takes two probes to rise, and halves at most.
    float noted = 0;         ///< In its latest reading.
    std::int64_t seen = 0;   ///< The last slice in which it was on.
    std::int64_t since = 0;  ///< That in which `used` was cleared.
  };
  /// What the filter would pass of a probe.
  struct Lines {
    float noise = 0;
    float power = 0;  ///< Of the bins that stand out of that.

    [[nodiscard]] bool matter() const;
  };
  /// Likewise of several, by bin.
  struct Look {
    Bins lines;
    std::array<float, kTile> excess{};
    float noise = 0;
  };
  struct Probe {
    std::int64_t slice = -1;
    std::array<float, kTile> power{};
  };
  using Spectrum = std::span<const float, kTile>;

  [[nodiscard]] bool is_worth_probing(std::int64_t slice, std::int64_t end);
  [[nodiscard]] bool has_probe(std::int64_t slice, std::int64_t end) const {
    return slice * design_.slice_samples() + kTile <= end;
  }
  [[nodiscard]] Spectrum probe(std::int64_t slice, std::int64_t end);
  [[nodiscard]] Lines lines_in(Spectrum spectrum) const;
  [[nodiscard]] bool lasts(std::int64_t slice, std::int64_t end);
  [[nodiscard]] std::int64_t edge_of(const Carrier& carrier, Span near, bool rises,
                                     std::int64_t end);
  bool probe_for_carriers(std::int64_t slice, std::int64_t end);
  static float weigh(Carrier& carrier, Spectrum spectrum, float noise);
  void add(Look& look, Spectrum spectrum, int count) const;
  [[nodiscard]] Bins all_lines(Span slices, std::int64_t end);
  [[nodiscard]] bool leaves_most(const Bins& lines) const;
  bool begins(std::int64_t slice, std::int64_t end, int peak, float power, Bins& lines);
  bool take_lines(std::int64_t slice, std::int64_t end, Carrier* owner);
  void note(Carrier& carrier, std::int64_t position, Spectrum spectrum);
  void note_end(const Carrier& carrier, std::int64_t end);
  void update_notches();

  const PulseDesign& design_;
  Engine& engine_;
  const TileRecords& tiles_;
  NoiseRecord& record_;
  std::array<float, kTile> response_{};
  std::array<float, kTile> weights_{};  ///< From a periodogram to the power behind the filter,
  std::array<float, kTile> open_{};     ///< and behind the notches too.
  Bins blanked_;
  Bins notches_;
  std::vector<int> noise_bins_;  ///< Some that are neither.
  bool busy_ = false;
  float rest_ = 0;                ///< The power that the tiles have had lately.
  float noise_ = 0;               ///< In the latest probe that had any.
  std::int64_t quiet_until_ = 0;  ///< No carrier is on or begins in the slices before.
  std::int64_t followed_ = 0;
  std::vector<Carrier> carriers_;
  std::vector<Probe> probes_;       ///< Circular.
  Span fetched_;                    ///< The slices whose probes the back end holds,
  const float* spectra_ = nullptr;  ///< here.
};

}  // namespace chirpd::dsp::pulse
