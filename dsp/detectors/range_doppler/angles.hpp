#pragma once

#include <cfloat>
#include <cmath>

#include "dsp/detectors/range_doppler/array.hpp"

// A peak's directions by maximum likelihood, for both back ends. One echo and then two are fitted
// to its channels' values, at each velocity that folds into its Doppler bin, and the simplest model
// that explains them wins. A Team is as in cfar.hpp. Member m alone touches elements m, m + kSize,
// …, but for one more call:
//   strongest_beam(array, values)   the beam in which `values` [array.size] have the most power
namespace chirpd::dsp::radar {

/// The echoes that fit a snapshot best.
template <int kEchoes>
struct EchoFit {
  Direction from[kEchoes];
  Phasor amplitude[kEchoes];
  float residual;  ///< The power that they leave.
};

/// With e an echo's phases and y the snapshot, sums over the elements that a fit needs.
template <int kEchoes>
struct EchoSums {
  Phasor own[kEchoes][3] = {};  ///< Of conj(e) y, times 1, X and Z.
  Phasor cross[6] = {};         ///< Of conj(e0) e1, times 1, X, Z, XX, XZ and ZZ.

  template <class Team>
  CHIRPD_HOST_DEVICE EchoSums(const Array& array, const Phasor* values,
                              const Direction (&from)[kEchoes], Team& team) {
    for (int i = team.member(); i < array.size; i += Team::kSize) {
      const float x = array.elements[i].place[0];
      const float z = array.elements[i].place[1];
      const float factors[6] = {1, x, z, x * x, x * z, z * z};
      Phasor phases[kEchoes];
      for (int k = 0; k < kEchoes; ++k) {
        phases[k] = array.elements[i].phase(from[k]);
        const Phasor product = phases[k].conj() * values[i];
        for (int m = 0; m < 3; ++m) own[k][m] = own[k][m] + product * factors[m];
      }
      if constexpr (kEchoes == 2) {
        const Phasor product = phases[0].conj() * phases[1];
        for (int m = 0; m < 6; ++m) cross[m] = cross[m] + product * factors[m];
      }
    }
    for (auto& sums : own) {
      for (Phasor& sum : sums) sum = {team.sum(sum.re), team.sum(sum.im)};
    }
    if constexpr (kEchoes == 2) {
      for (Phasor& sum : cross) sum = {team.sum(sum.re), team.sum(sum.im)};
    }
  }

  /// cross[m] from echo k to the other.
  [[nodiscard]] CHIRPD_HOST_DEVICE Phasor towards_other(int k, int m) const {
    return k == 0 ? cross[m] : cross[m].conj();
  }
};

/// Gaussian elimination, for a matrix that is symmetric and not negative. The last column holds the
/// right side, and then the solution. An unknown that nothing depends on becomes 0.
template <int N>
CHIRPD_HOST_DEVICE void solve_in_place(float (&rows)[N][N + 1]) {
  for (int i = 0; i < N; ++i) {
    const float scale = rows[i][i] > FLT_MIN ? 1 / rows[i][i] : 0;
    for (float& entry : rows[i]) entry *= scale;
    for (int other = 0; other < N; ++other) {
      const float factor = other == i ? 0 : rows[other][i];
      for (int j = 0; j <= N; ++j) rows[other][j] -= factor * rows[i][j];
    }
  }
}

/// Gauss-Newton on the directions, with the amplitudes projected out (Kaufman's variable
/// projection). `values` have a power of 1 in all. Two echoes stop short of merging, where their
/// amplitudes would grow without bound.
template <int kEchoes, class Team>
CHIRPD_HOST_DEVICE EchoFit<kEchoes> fit_echoes(const Array& array, const Phasor* values,
                                               Direction (&from)[kEchoes], Team& team) {
  constexpr int kMostSteps = 8;
  constexpr float kMostAlike = 0.85F;
  // A step's length is the phase that it moves the elements by, in radians rms.
  constexpr float kLongestStep = 0.5F;
  constexpr float kLastStep = 0.01F;
  constexpr int kUnknowns = 2 * kEchoes;
  const auto count = static_cast<float>(array.size);
  EchoFit<kEchoes> fit{{}, {}, 1};
  for (int step = 0; step < kMostSteps; ++step) {
    const EchoSums<kEchoes> sums(array, values, from, team);
    const Phasor* cross = sums.cross;
    if (cross[0].power() > kMostAlike * count * count) break;
    const float inverse = 1 / (count * count - cross[0].power());
    Phasor amplitude[kEchoes];
    float residual = 1;
    for (int k = 0; k < kEchoes; ++k) {
      amplitude[k] =
          (sums.own[k][0] * count - sums.towards_other(k, 0) * sums.own[kEchoes - 1 - k][0]) *
          inverse;
      residual -= (amplitude[k].conj() * sums.own[k][0]).re;
    }
    if (step > 0 && !(residual < fit.residual + 1e-5F)) break;
    for (int k = 0; k < kEchoes; ++k) fit.amplitude[k] = amplitude[k];
    for (int k = 0; k < kEchoes; ++k) fit.from[k] = from[k];
    fit.residual = residual;

    // Unknown 2k + i is echo k's direction along axis i.
    float rows[kUnknowns][kUnknowns + 1];
    for (int a = 0; a < kUnknowns; ++a) {
      const int k = a / 2;
      const int i = a % 2;
      const Phasor left =
          sums.own[k][1 + i] - amplitude[kEchoes - 1 - k] * sums.towards_other(k, 1 + i);
      rows[a][kUnknowns] = (amplitude[k].conj() * left).im;
      for (int b = 0; b < kUnknowns; ++b) {
        const int j = b % 2;
        rows[a][b] =
            b / 2 == k
                ? amplitude[k].power() * (array.moments[i + j] -
                                          (cross[1 + i].conj() * cross[1 + j]).re * count * inverse)
                : (amplitude[0].conj() * amplitude[kEchoes - 1] *
                   (cross[3 + i + j] + cross[1 + i] * cross[1 + j] * cross[0].conj() * inverse))
                      .re;
      }
    }
    solve_in_place(rows);
    float length = 0;
    for (int k = 0; k < kEchoes; ++k) {
      const float x = rows[2 * k][kUnknowns];
      const float z = rows[2 * k + 1][kUnknowns];
      length = larger(length, x * x * array.moments[0] + 2 * x * z * array.moments[1] +
                                  z * z * array.moments[2]);
    }
    length = sqrtf(length / count);
    if (!(length <= FLT_MAX)) break;
    const float scale = kLongestStep / larger(length, kLongestStep);
    for (int a = 0; a < kUnknowns; ++a) from[a / 2].along[a % 2] += scale * rows[a][kUnknowns];
    if (length < kLastStep) {
      for (int k = 0; k < kEchoes; ++k) fit.from[k] = from[k];
      break;
    }
  }
  return fit;
}

/// Minus the log-likelihood of what a model leaves of a snapshot, beyond that of a perfect fit.
/// Besides noise, errors of the calibration remain. Their size is not known, so the variance is the
/// likeliest one within bounds.
struct Misfit {
  /// Shares of an echo's power: a phase error of 6 degrees rms, and one of 22.
  static constexpr float kCalibrated = 0.01F;
  static constexpr float kUncalibrated = 0.15F;

  float freedom;
  float least;  ///< Variance in one element.

  [[nodiscard]] CHIRPD_HOST_DEVICE float operator()(float residual, float most = FLT_MAX) const {
    const float variance = bounded(residual / freedom, least, most);
    return residual / variance + freedom * logf(variance / least);
  }
};

/// Calibrates a peak's snapshots, and scales them to a power of 1. A taper costs SNR and keeps
/// other echoes out, so it is undone as far as the spare values hold nothing but noise.
template <class Team>
CHIRPD_HOST_DEVICE void calibrate(const Array& array, const Snapshot* snapshots, float noise,
                                  Phasor* values, Team& team) {
  float spare = 0;
  for (int i = team.member(); i < array.size; i += Team::kSize) spare += snapshots[i].spare.power();
  spare = team.sum(spare);
  const float expected = noise * array.gather.spare_noise;
  const float undone = spare > expected ? expected / spare : 1;
  float power = 0;
  for (int i = team.member(); i < array.size; i += Team::kSize) {
    const Phasor value = snapshots[i].cell + snapshots[i].spare * undone;
    values[i] = (array.mirrored ? value.conj() : value) * array.elements[i].gain;
    power += values[i].power();
  }
  const float scale = 1 / sqrtf(larger(team.sum(power), FLT_MIN));
  for (int i = team.member(); i < array.size; i += Team::kSize) values[i] = values[i] * scale;
}

/// `snapshots` is [array.size], and `scratch` three times as long. `weight` is the cell's.
template <class Team>
CHIRPD_HOST_DEVICE Bearings find_bearings(const Array& array, const Peak& peak, float weight,
                                          const Snapshot* snapshots, Phasor* scratch, Team& team) {
  // A more complex model must be this many times as likely, for each of the ways it has to fit.
  constexpr float kOdds = 1e4F;
  constexpr float kTurn = 6.28318531F;
  Phasor* gathered = scratch;
  Phasor* values = gathered + array.size;
  Phasor* rest = values + array.size;
  const float noise = peak.level / (array.usual_level * weight);
  calibrate(array, snapshots, noise, gathered, team);

  const auto count = static_cast<float>(array.size);
  const float floor = noise / peak.power;
  const Misfit misfit{array.freedom, (floor + Misfit::kCalibrated) / count};
  // Only a lone echo's misfit has a bound. What no model explains is more echoes, at rest or not.
  const float most = (floor + Misfit::kUncalibrated) / count;
  const float second_echo = logf(kOdds * 2 * count);

  const auto pulses = static_cast<float>(array.pulses);
  float folded =
      static_cast<float>(peak.doppler) + array.doppler_lean.offset(peak.beside[1], peak.power);
  if (2 * folded > pulses) folded -= pulses;
  Bearings best{};
  float lowest = FLT_MAX;
  for (int fold = 0; fold < array.folds; ++fold) {  // From the slowest up.
    const float prior = fold == 0 ? 0 : logf(kOdds * static_cast<float>(fold));
    if (prior >= lowest) break;
    const int spans = (fold + 1) / 2 * ((fold % 2 == 1) == (folded > 0) ? -1 : 1);
    Bearings found{};
    found.bins = folded + static_cast<float>(spans) * pulses;
    const float motion = (array.mirrored ? kTurn : -kTurn) * found.bins / pulses;
    for (int i = team.member(); i < array.size; i += Team::kSize)
      values[i] = gathered[i] * phasor_of(motion * array.elements[i].turn);

    Direction alone[1] = {array.directions[team.strongest_beam(array, values)]};
    const EchoFit<1> one = fit_echoes(array, values, alone, team);
    found.one = one.from[0];
    float score = prior + misfit(one.residual);
    if (array.splits && misfit(one.residual, most) > second_echo && prior + second_echo < lowest) {
      for (int i = team.member(); i < array.size; i += Team::kSize)
        rest[i] = values[i] - one.amplitude[0] * array.elements[i].phase(one.from[0]);
      Direction both[2] = {one.from[0], array.directions[team.strongest_beam(array, rest)]};
      const EchoFit<2> two = fit_echoes(array, values, both, team);
      score = smaller(score, prior + second_echo + misfit(two.residual));
      if (misfit(one.residual, most) > second_echo + misfit(two.residual, most))
        found.gain = one.residual - two.residual;
      for (int k = 0; k < 2; ++k) {
        found.two[k] = two.from[k];
        found.shares[k] = count * two.amplitude[k].power();
      }
    }
    if (fold == 0 || score < lowest) {
      best = found;
      lowest = score;
    }
  }
  return best;
}

}  // namespace chirpd::dsp::radar
