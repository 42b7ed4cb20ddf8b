#pragma once

#include <cfloat>
#include <cmath>

#include "dsp/core/host_device.hpp"
#include "dsp/front/decode.hpp"

// How much of their noise a frame's channels share, from pieces of the rows that survey.hpp
// describes. The quiet pieces make three estimates A, B and C of the channels' covariance R. Their
// noise is independent, so tr(AB) and tr(ABC) are unbiased for the sums of the squares and cubes of
// R's eigenvalues, whatever the noise's colour. A target that lies in one of them adds to neither.
namespace chirpd::dsp::radar {

/// The central moments of the eigenvalues, scaled to a mean of 1. Both are 0 for channels that are
/// equal and independent.
struct EigenMoments {
  float second;
  float third;
};

struct Sharing {
  static constexpr int kPieces = 12;
  static constexpr int kGroups = 3;
  static constexpr int kMostCompared = 32;
  static constexpr int kMostSamples = 128;

  struct Piece {
    int bin;
    int first;     ///< Sample.
    float weight;  ///< 1 over the power that white noise has there.
  };

  struct Scratch {
    float power[kPieces];
    float re[kGroups][kMostCompared][kMostCompared];
    float im[kGroups][kMostCompared][kMostCompared];
  };

  int channels = 0;
  int compared = 0;  ///< A sample of the channels, if they are many. 0 if nothing is measured.
  int samples = 0;   ///< In each piece.
  int channel[kMostCompared] = {};
  Piece pieces[kPieces] = {};

  /// A Crew is several teams as in cfar.hpp: it also has team(), teams() and a barrier, wait().
  /// `product(piece, a, b)` is the sum of compared channel a times the conjugate of b, for b <= a.
  template <class Product, class Crew>
  CHIRPD_HOST_DEVICE void measure(Product product, Crew& crew, Scratch& scratch,
                                  EigenMoments& out) const {
    for (int i = crew.team(); i < kPieces; i += crew.teams()) {
      float power = 0;
      for (int a = crew.member(); a < compared; a += Crew::kSize) power += product(i, a, a).re;
      power = crew.sum(power) * pieces[i].weight;
      if (crew.member() == 0) scratch.power[i] = power;
    }
    crew.wait();

    const float limit = quiet_limit(scratch);
    int quiet = 0;
    for (const float power : scratch.power) quiet += power <= limit ? 1 : 0;
    for (int pair = crew.team() * Crew::kSize + crew.member(); pair < compared * compared;
         pair += crew.teams() * Crew::kSize) {
      const int a = pair / compared;
      const int b = pair % compared;
      // Neighbouring pieces go to one group, since a window makes them alike.
      for (int group = 0, i = 0, taken = 0; b <= a && group < kGroups; ++group) {
        Sample sum;
        float trace = 0;
        for (; i < kPieces && taken * kGroups < (group + 1) * quiet; ++i) {
          if (!(scratch.power[i] <= limit)) continue;
          const Sample part = product(i, a, b);
          sum = {sum.re + part.re * pieces[i].weight, sum.im + part.im * pieces[i].weight};
          trace += scratch.power[i];
          ++taken;
        }
        // What is kept is the covariance, over the mean of its diagonal, less the identity.
        const float mean = trace / static_cast<float>(compared);
        sum = mean > 0 ? Sample{sum.re / mean - (a == b ? 1.0F : 0.0F), sum.im / mean} : Sample{};
        scratch.re[group][a][b] = scratch.re[group][b][a] = sum.re;
        scratch.im[group][b][a] = -sum.im;
        scratch.im[group][a][b] = sum.im;
      }
    }
    crew.wait();
    if (crew.team() == 0) take_traces(scratch, crew, out);
  }

  /// The channels of the frame for each that is compared, beyond the first `chosen`.
  [[nodiscard]] CHIRPD_HOST_DEVICE float stands_for(int chosen) const {
    return compared == channels
               ? 1
               : static_cast<float>(channels - chosen) / static_cast<float>(compared - chosen);
  }

 private:
  /// Pieces above this hold a target. It lets in at least one for each group.
  [[nodiscard]] CHIRPD_HOST_DEVICE float quiet_limit(const Scratch& scratch) const {
    float first = FLT_MAX;
    float second = FLT_MAX;
    float third = FLT_MAX;
    for (const float power : scratch.power) {
      third = smaller(third, larger(second, power));
      second = smaller(second, larger(first, power));
      first = smaller(first, power);
    }
    return larger(third, first * (1 + 5 / sqrtf(static_cast<float>(samples))));
  }

  template <class Team>
  CHIRPD_HOST_DEVICE void take_traces(const Scratch& scratch, Team& team, EigenMoments& out) const {
    const auto& re = scratch.re;
    const auto& im = scratch.im;
    const float one = stands_for(1);
    const float two = one * stands_for(2);
    float second = 0;
    float third = 0;
    for (int index = team.member(); index < compared * compared; index += Team::kSize) {
      const int a = index / compared;
      const int b = index % compared;
      for (int group = 0; group < kGroups; ++group) {
        const int next = (group + 1) % kGroups;
        const float product = re[group][a][b] * re[next][a][b] + im[group][a][b] * im[next][a][b];
        second += product * (a == b ? 1 : one);
      }
      for (int c = 0; c < compared; ++c) {
        const float path_re = re[1][b][c] * re[2][c][a] - im[1][b][c] * im[2][c][a];
        const float path_im = re[1][b][c] * im[2][c][a] + im[1][b][c] * re[2][c][a];
        const float count = a == b && b == c ? 1 : a == b || b == c || c == a ? one : two;
        third += (re[0][a][b] * path_re - im[0][a][b] * path_im) * count;
      }
    }
    const EigenMoments moments{team.sum(second) / static_cast<float>(kGroups * compared),
                               team.sum(third) / static_cast<float>(compared)};
    if (team.member() == 0) out = moments;
  }
};

}  // namespace chirpd::dsp::radar
