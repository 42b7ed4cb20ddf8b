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

  /// In the latest epoch, those that show the level, if a wide signal or a stop band does not.
  [[nodiscard]] Sectors quiet_sectors() const;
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
    std::vector<float> at_gain;  ///< The shape at a gain that it has not learnt yet, or empty.
    double frames = 0;
    float level = 0;
    float earlier_level = 0;
    float quiet_level = 1;        ///< It falls with the level at once, and rises slowly.
    float calm_level = 1;         ///< Of the latest epoch near that one, which had the calm_ratios.
    float shaped_level = 1;       ///< At which the shape holds.
    int strange_epochs = 0;       ///< In a row, in which most of the band was high, and no signal.
    Sectors quiet = kAllSectors;  ///< That a wide signal leaves free.
    Sectors passed = kAllSectors;  ///< That have followed a change of the gain.
    std::vector<float> ratios;     ///< Of each block of the latest epoch to its floor.
    std::vector<float> earlier_ratios;
    std::vector<float> calm_ratios;
    std::vector<int> low_epochs;
    std::vector<Leak> leaks;
    std::vector<Spur> spurs;
    bool is_filtered = false;  ///< So narrowly that the band's quietest parts show no gain.

    [[nodiscard]] std::span<const float> present_shape() const {
      return at_gain.empty() ? shape : at_gain;
    }
  };

  void start(Channel& channel, const FirstFloor& first) const;
  [[nodiscard]] FirstFloor between_clicks(Engine& engine, std::size_t channel,
                                          const Stretches& stretches) const;
  void rehearse(std::span<const float> means, const float* live_frames);
  float take_in(Channel& channel, std::span<const float> means, int frames, std::span<float> floor);
  void write(const Channel& channel, std::span<float> floor) const;
  [[nodiscard]] static bool has_lost_shape(const Channel& channel, float usual, float deviation);
  static void calm_down(Channel& channel);
  static void divide(Channel& channel, std::span<const float> means);
  void find_level(Channel& channel, float deviation);
  static void set_level(Channel& channel, float level);
  void measure(Channel& channel, std::span<const float> means, int frames, float deviation);
  [[nodiscard]] static bool follow_pass_band(Channel& channel, float deviation);
  void follow_gain(Channel& channel, std::span<const float> means, float deviation);
  [[nodiscard]] bool take_out_stopped(Channel& channel, float usual, float deviation);
  void learn(Channel& channel, std::span<const float> means, int frames, float deviation);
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
