#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "dsp/stages/groups/object_body.hpp"
#include "dsp/stages/groups/object_motion.hpp"
#include "dsp/stages/stage.hpp"

namespace chirpd::dsp {

/// One object, or what may become one. Its score is the logarithm of how much likelier its points
/// are as an object's than as false ones, and Wald's sequential test confirms or ends it.
class ObjectTrack {
 public:
  ObjectTrack(std::span<const RadarPoint> points, const RadarFrame& frame,
              const ObjectModel& model);

  void predict(const RadarFrame& frame, const ObjectModel& model);
  /// How densely its points lie at this one, per metre of each axis and per m/s. 0 outside its
  /// gate.
  [[nodiscard]] double density_at(const RadarPoint& point, const ObjectModel& model) const;
  /// `odds` is the sum of those densities over that of false points. With no points it coasts.
  void update(std::span<const RadarPoint> points, double odds, const ObjectModel& model);

  enum class Contact : std::uint8_t {
    apart,
    doubtful,  ///< They would touch at a velocity that cannot yet be ruled out.
    touching,  ///< They move alike, with no wider gap between them than one object has.
  };
  [[nodiscard]] Contact contact_with(const ObjectTrack& other, const ObjectModel& model) const;
  void absorb(ObjectTrack& other, const ObjectModel& model);
  [[nodiscard]] std::optional<ObjectTrack> split(const ObjectModel& model);

  /// Keeps it from being confirmed in this frame.
  void hold();
  /// Ends the frame.
  void judge();

  [[nodiscard]] bool is_confirmed() const { return confirmed_; }
  /// Only these are merged, or chance would chain false points together.
  [[nodiscard]] bool is_likely() const;
  [[nodiscard]] bool has_ended() const { return ended_; }
  /// That it has points in this frame, and they are false.
  [[nodiscard]] double chance_of_stray() const;
  [[nodiscard]] double range_m() const { return motion_.range_m(); }
  /// How far in range its gate reaches,
  [[nodiscard]] double gate_reach_m() const;
  /// and its body with half of a gap.
  [[nodiscard]] double body_reach_m(const ObjectModel& model) const;
  [[nodiscard]] double points_per_frame() const { return points_per_frame_; }
  /// Of two that are one, the greater keeps its name.
  [[nodiscard]] bool outranks(const ObjectTrack& other) const;

  /// Counts a frame in which it is in contact with another. True once it has for too long to be
  /// passing by.
  [[nodiscard]] bool lingers(const ObjectModel& model);

  [[nodiscard]] Group report(const ObjectModel& model) const;
  /// For a break: its last report again, as the final one.
  [[nodiscard]] Group last_report(const ObjectModel& model);

 private:
  [[nodiscard]] double age_s(const ObjectModel& model) const;
  void reshape(const Vector3& former_mean, const ObjectModel& model);
  void measure_extent(const ObjectModel& model);

  ObjectMotion motion_;
  ObjectBody body_;
  Matrix3 extent_;  ///< In the motion's axes.
  Matrix3 gate_;    ///< Likewise, and without the errors of a point.
  std::uint64_t name_;
  RadarFrame first_;
  RadarFrame frame_;
  double step_s_ = 0;  ///< Since the frame before.
  double score_ = 0;
  int points_;
  double points_per_frame_;
  double snr_db_;
  int touching_ = 0;           ///< Frames in a row,
  std::int64_t touched_ = -1;  ///< and the last of them.
  bool confirmed_ = false;
  bool ended_ = false;
};

}  // namespace chirpd::dsp
