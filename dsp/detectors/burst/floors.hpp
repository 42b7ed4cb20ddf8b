#pragma once

#include <span>
#include <vector>

#include "dsp/detectors/burst/engine.hpp"
#include "dsp/detectors/burst/first_floor.hpp"

namespace chirpd::dsp::burst {

/// The noise of each channel, under signals of any length. A floor has a level, which each epoch
/// measures afresh, and a shape, which takes in only the parts of an epoch that agree with it.
class Floors {
 public:
  /// Keeps the reference.
  explicit Floors(const BurstDesign& design) : design_(design), channels_(design.input.channels) {}

  /// Whether they rest on a whole warm-up. If not, start() is due after a break.
  [[nodiscard]] bool warm() const { return warm_; }
  /// From the engine's first `frames`.
  void start(Engine& engine, int frames);
  void forget() { warm_ = false; }

  /// Takes in the `means` of an epoch, with so many live frames in each channel, and writes its
  /// floors as [channel][bin].
  void follow(std::span<const float> means, const float* live_frames, std::span<float> floors);

  /// That the least known floor was measured over.
  [[nodiscard]] double frames() const;
  /// The relative deviation of wide stretches of noise from their floor, beyond that of chance.
  [[nodiscard]] double roughness() const;
  /// Between the noise of any two channels.
  [[nodiscard]] double correlation() const;

 private:
  /// Columns are learnt in blocks.
  static constexpr int kBlock = 8;

  struct Channel {
    std::vector<float> shape;
    double frames = 0;
    float level = 0;
    float earlier_level = 0;
    float quiet_level = 0;      ///< It falls with the level at once, and rises slowly.
    int strange_epochs = 0;     ///< In a row, in which most of the band was high.
    std::vector<float> ratios;  ///< Of each block of the latest epoch to its floor.
    std::vector<float> earlier_ratios;
    std::vector<int> low_epochs;
    std::vector<Leak> leaks;
  };

  void start(Channel& channel, const FirstFloor& first) const;
  [[nodiscard]] FirstFloor between_clicks(Engine& engine, std::size_t channel,
                                          const Stretches& stretches) const;
  void rehearse(std::span<const float> means, const float* live_frames);
  float take_in(Channel& channel, std::span<const float> means, int frames, std::span<float> floor);
  void write(const Channel& channel, std::span<float> floor) const;
  [[nodiscard]] static bool has_lost_shape(const Channel& channel, float usual, float deviation);
  [[nodiscard]] float level_of(Channel& channel, std::span<const float> means, float deviation);
  [[nodiscard]] bool take_out_stopped(Channel& channel, float usual, float deviation);
  void learn(Channel& channel, int frames, float deviation);
  void compare_channels(float deviation);
  void gauge(const Channel& channel, float deviation);

  const BurstDesign& design_;
  std::vector<Channel> channels_;
  bool warm_ = false;
  std::int64_t epochs_ = 0;
  std::vector<float> scratch_;
  // Running sums of the blocks' errors: products of two channels', squares, and blocks.
  double products_ = 0;
  double squares_ = 0;
  double compared_ = 0;
  double rough_variance_ = 0;  ///< A running mean,
  double gauged_ = 0;          ///< of so many.
};

}  // namespace chirpd::dsp::burst
