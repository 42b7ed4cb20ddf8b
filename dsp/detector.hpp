#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "dsp/core/backend.hpp"
#include "dsp/core/errors.hpp"
#include "dsp/core/findings.hpp"
#include "dsp/core/picture.hpp"
#include "dsp/core/search.hpp"

namespace chirpd::dsp {

/// What a search will do and cost.
struct Plan {
  std::int64_t frame_samples = 0;
  std::int64_t hop_samples = 0;
  std::int64_t least_samples = 1;  ///< A shorter run between two breaks is not searched.
  bool tuned = false;              ///< The cost depends on the centre frequency.
  std::int64_t trials = 0;         ///< In the bank.
  double trial_min = 0;            ///< In the bank's own unit.
  double trial_max = 0;
  double resolution_hz = 0;
  double cells_per_s = 0;  ///< At the input's sample rate.
  double threshold_db = 0;
  double threshold_sigma = 0;
  double pfa = 0;
  double false_alarms_per_s = 0;
  double warm_up_s = 0;  ///< Signal gathered before the first answer.
  double latency_s = 0;  ///< Signal needed past a signal's end for its last report.
  /// A search that starts a multiple of this later has the same frames, blocks and renewals,
  std::int64_t grid_samples = 1;
  std::int64_t memory_samples = 0;  ///< and after this many it knows the noise as well.
  /// That grid starts after leading zeros, which are passed over in steps of this, if any.
  std::int64_t filler_step = 0;
  std::size_t host_bytes = 0;
  std::size_t device_bytes = 0;
  std::size_t batch_bytes = 0;  ///< Input searched at once. A ring should hold several times this.
  int held_batches = 3;         ///< Until drain(), findings may wait behind so many.

  std::optional<Cadence> cadence{};  ///< If the sender sets the frames, as a radar does.

  /// The power spectra of incoherent dedispersion.
  struct SubBands {
    int channels = 0;
    std::int64_t hop_samples = 0;
    double loss_db = 0;  ///< Of a pulse of the least width, at the farthest DM.
  };

  /// A pulse search has a threshold for each level; the threshold above is the narrowest one's.
  struct Pulses {
    std::int64_t block_samples = 0;
    std::int64_t filter_samples = 0;  ///< The longest smear, or the waveform; 0 for the envelope.
    std::int64_t min_width = 0;       ///< The levels are the powers of two from here,
    std::int64_t max_width = 0;       ///< up to here.
    double widest_threshold_db = 0;
    std::optional<SubBands> sub_bands{};
  };
  std::optional<Pulses> pulses{};

  struct Radar {
    double range_resolution_m = 0;
    double max_range_m = 0;
    double velocity_resolution_m_s = 0;
    double max_velocity_m_s = 0;  ///< Either sign.
    double frame_period_s = 0;
    double azimuth_resolution = 0;    ///< In the sine of the angle. 0 where it is not measured.
    double elevation_resolution = 0;  ///< Likewise.
  };
  std::optional<Radar> radar{};
};

/// Searches one stream. One thread at a time may use it. Findings are appended to `out`, and
/// neither they nor their order depend on how the samples were cut into calls.
class Detector {
 public:
  Detector() = default;
  Detector(const Detector&) = delete;
  Detector& operator=(const Detector&) = delete;
  virtual ~Detector() = default;

  /// Takes the next bytes of the stream, which may end inside a sample. They may be reused on
  /// return. Full batches are started; their findings come out of a later call.
  virtual void push(std::span<const std::byte> bytes, Findings& out) = 0;

  /// Searches every whole frame pushed so far and waits for the answer. Call it when input runs
  /// dry.
  virtual void drain(Findings& out) = 0;

  /// Marks a break: searches what is left, closes every track and discards a partial sample. No
  /// frame spans a break. The index runs on and the noise estimate is kept.
  virtual void finish(Findings& out) = 0;

  /// As finish(), before a gap whose length seek() will give. A radar's objects coast through it.
  virtual void skip(Findings& out) { finish(out); }

  /// Ends a radar's objects, and leaves a frame that has begun open. Only after drain() or skip().
  virtual void end_objects(Findings& /*out*/) {}

  /// Gives the next sample its index, which is 0 in a new detector. Only before the first push or
  /// straight after finish() or skip().
  virtual void seek(std::int64_t sample) = 0;

  /// Forgets the noise estimate, for a retune or a restart. Only where seek() is allowed. A
  /// search for DMs is planned again, and may throw as make_detector does; after that, only
  /// next_track() may be called.
  virtual void retune(double center_freq_hz) = 0;

  /// Says that the next sample starts one of a radar's frames, and that the others follow from it
  /// by index, across gaps too. A frame that this cuts short is announced as broken. It costs
  /// nothing where a frame starts there anyway. Other detectors ignore it.
  virtual void align_frames(Findings& /*out*/) {}

  /// Instants that held a NaN or an infinity. Complete after drain() or finish().
  [[nodiscard]] virtual std::uint64_t nonfinite_samples() const = 0;

  /// Samples that a radar blanked as interference, in the mean over its channels. Complete
  /// likewise.
  [[nodiscard]] virtual std::uint64_t blanked_samples() const { return 0; }

  /// The `first_track` for a detector that replaces this one.
  [[nodiscard]] virtual std::uint64_t next_track() const = 0;

  /// The latest frame searched, in at most `points` points; empty before the first.
  [[nodiscard]] virtual std::optional<Spectrum> spectrum(std::size_t points) = 0;

  /// Starts, changes or stops the making of pictures, at any time. They cost nothing while none
  /// are asked for, and never change a finding. Their spans lie on a grid fixed by sample index,
  /// and a break cuts one short.
  virtual void watch(const std::optional<PictureRequest>& /*request*/) {}

  /// Appends the pictures that are complete, in order, without waiting. Call it after each call
  /// that searches; finish() completes the open one.
  virtual void take_pictures(Pictures& /*out*/) {}

  /// The mean power of noise in a sample, as lately estimated; empty before there is an estimate.
  /// It is cheap enough to ask once a second.
  [[nodiscard]] virtual std::optional<double> noise_dbfs() { return std::nullopt; }

  [[nodiscard]] virtual const Plan& plan() const = 0;
};

/// Checks a search, and that it fits the back end's free memory, without allocating for it.
/// Throws SettingError.
[[nodiscard]] Plan plan_search(const Search& search, const Backend& backend);

/// Throws SettingError as plan_search does, or GpuError.
[[nodiscard]] std::unique_ptr<Detector> make_detector(const Search& search, const Backend& backend,
                                                      std::uint64_t first_track = 1);

}  // namespace chirpd::dsp
