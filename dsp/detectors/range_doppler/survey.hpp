#pragma once

#include <cfloat>

#include "dsp/core/host_device.hpp"
#include "dsp/front/decode.hpp"

// Work on a few rows of each channel, between the Doppler transform and the range transform. A row
// is one Doppler bin of one channel, as samples that already carry the range axis' taps.
namespace chirpd::dsp::radar {

/// What the host needs to know of one channel in one frame.
struct ChannelSurvey {
  static constexpr int kNoiseRows = 3;

  float offset_power;       ///< Of the constant that was taken from the samples of Doppler bin 0.
  float noise[kNoiseRows];  ///< The power in rows far apart; FLT_MAX if the constant is in one.
};

/// Job j below kNoiseRows measures a row's power. Each further one removes a row's offset.
struct Survey {
  /// The middle of a long row tells its power well enough.
  static constexpr int kMostSamples = 1024;

  int pulses = 0;
  int samples = 0;
  int offset_rows = 0;  ///< Round bin 0: those that a constant shows in.
  /// An offset is removed if its power is above this times the variance of its row.
  float offset_gate = 0;
  float tap_sum = 0;
  const float* taps = nullptr;

  [[nodiscard]] CHIRPD_HOST_DEVICE int jobs() const {
    return ChannelSurvey::kNoiseRows + offset_rows;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE int bin_of(int job) const {
    if (job < ChannelSurvey::kNoiseRows) return (job + 1) * pulses / 4;
    return wrap_once(job - ChannelSurvey::kNoiseRows - offset_rows / 2, pulses);
  }

  /// `row` has get(n) and set(n, sample). `team` is as in cfar.hpp. Jobs may run side by side.
  template <class Row, class Team>
  CHIRPD_HOST_DEVICE void run(int job, Row row, Team& team, ChannelSurvey& out) const {
    if (job < ChannelSurvey::kNoiseRows) {
      const int count = smaller(samples, kMostSamples);
      const bool has_offset = 2 * smaller(bin_of(job), pulses - bin_of(job)) < offset_rows + 1;
      const float power = has_offset && offset_rows > 0
                              ? FLT_MAX
                              : sums(row, (samples - count) / 2, count, team).power;
      if (team.member() == 0) out.noise[job] = power;
      return;
    }
    const Sums all = sums(row, 0, samples, team);
    const Sample offset{all.re / tap_sum, all.im / tap_sum};
    const float power = offset.re * offset.re + offset.im * offset.im;
    const bool removed = power > offset_gate * (all.power / static_cast<float>(samples) - power);
    for (int n = team.member(); removed && n < samples; n += Team::kSize) {
      const Sample x = row.get(n);
      row.set(n, {x.re - offset.re * taps[n], x.im - offset.im * taps[n]});
    }
    if (team.member() == 0 && bin_of(job) == 0) out.offset_power = removed ? power : 0;
  }

 private:
  struct Sums {
    float re, im, power;
  };

  template <class Row, class Team>
  CHIRPD_HOST_DEVICE static Sums sums(Row row, int first, int count, Team& team) {
    double re = 0;
    double im = 0;
    double power = 0;
    for (int n = team.member(); n < count; n += Team::kSize) {
      const Sample x = row.get(first + n);
      re += x.re;
      im += x.im;
      power += x.re * x.re + x.im * x.im;
    }
    return {static_cast<float>(team.sum(re)), static_cast<float>(team.sum(im)),
            static_cast<float>(team.sum(power))};
  }
};

}  // namespace chirpd::dsp::radar
