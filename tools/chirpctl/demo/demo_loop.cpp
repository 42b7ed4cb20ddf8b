#include "tools/chirpctl/demo/demo_loop.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <deque>
#include <numbers>
#include <thread>

#include "tools/chirpctl/feed/sender.hpp"

namespace chirpd::chirpctl {
namespace {

constexpr dsp::SampleFormat kLoopFormat{dsp::SampleFormat::Kind::signed_integer, 16};
constexpr double kConnectTimeoutS = 120;
constexpr std::chrono::milliseconds kLoopStep(20);
constexpr std::int64_t kLoopMessageSamples = 1 << 15;
/// Sent at once at the start, so that the detectors know their noise before anyone looks.
constexpr std::int64_t kHeadStartS = 8;

/// Twelve seconds of the built-in scene's chirps among longer sweeps, one across the band's edge.
LoopedScene sweep_loop() {
  synth::Scene scene = synth::built_in_scene({kLoopFormat, 250e3, 433.92e6});
  scene.samples = 3'000'000;
  scene.chirps.insert(scene.chirps.end(), {{850'000, 230'000, -20e3, 120e3, -8},
                                           {1'100'000, 200'000, 60e3, -70e3, -16},
                                           {1'400'000, 150'000, -10e3, 170e3, 0},
                                           {1'500'000, 200'000, 95e3, 0, -15},
                                           {1'750'000, 240'000, -45e3, -55e3, -12},
                                           {2'050'000, 160'000, 110e3, 100e3, -5},
                                           {2'300'000, 100'000, 10e3, -160e3, -3},
                                           {2'450'000, 100'000, 10e3, -160e3, -3},
                                           {2'700'000, 230'000, -30e3, 40e3, -16}});
  const dsp::ChirpSearch search{.rates_hz_s = dsp::BankRange{-180e3, 180e3, {}}};
  return {"main", scene, {scene.input, {}, {}, {{433.822e6, 433.837e6}}, search}};
}

LoopedScene band_loop() {
  synth::Scene scene{
      .input = {kLoopFormat, 250e3, 868.3e6}, .samples = 3'000'000, .noise_dbfs = -35};
  scene.transmissions = synth::mixed_band(scene.input, scene.samples, 60, 1);
  return {"band", scene, {scene.input, {}, {}, {}, dsp::BurstSearch{}}};
}

/// With the period and the DM of B1919+21, the first pulsar that was found.
LoopedScene pulsar_loop() {
  constexpr std::int64_t kPeriod = 167'163;
  synth::Scene scene{.input = {kLoopFormat, 125e3, 38e6}};
  for (const double snr_db : {19, 11, 22, 5, 17, 14}) {
    scene.dispersed.push_back({scene.samples + kPeriod / 2, 500, 12.44, snr_db});
    scene.samples += kPeriod;
  }
  const dsp::PulseSearch search{
      .dm = dsp::BankRange{12.2, 12.7, {}}, .min_width{1e-3, true}, .max_width{16e-3, true}};
  return {"sky", scene, {scene.input, {}, {}, {}, search}};
}

/// A lorry and a car that cross, a cyclist who comes nearer, a walker who leaves, and a post.
LoopedScene street_loop() {
  constexpr int kChannels = 8;
  synth::RadarScene street{{.pulses = 64,
                            .pulse_samples = 256,
                            .pulse_period_s = 100e-6,
                            .frame_period_s = 0.125,
                            .slope_hz_s = 20e12,
                            .antennas = synth::antennas_in_line(kChannels)}};
  const auto add = [&](double x, double y, double vx, double vy, double snr_db) {
    const double range_m = std::hypot(x, y);
    street.targets.push_back({.range_m = range_m,
                              .velocity_m_s = (vx * x + vy * y) / range_m,
                              .snr_db = snr_db,
                              .azimuth_deg = std::atan2(x, y) * 180 / std::numbers::pi,
                              .across_m_s = (vx * y - vy * x) / range_m});
  };
  for (int i = 0; i < 8; ++i) add(-20 + i, 28.5 + 0.25 * (3 * i % 8), 4, 0, -10);
  for (int i = 0; i < 4; ++i) add(13 + i, 13 + 0.5 * (3 * i % 4), -3.5, 0, -10);
  for (int i = 0; i < 2; ++i) add(2, 25 + i, 0.5, -2.7, -14);
  add(-7, 3, 0.2, 1, -16);
  add(-10, 21, 0, 0, -6);
  const synth::Scene scene{.input = {kLoopFormat, 5e6, 77e9, kChannels},
                           .samples = 64 * street.radar.frame_samples(),
                           .radar = street};
  dsp::Search search{scene.input, {}, {}, {}, street.radar};
  search.reporting.groups.objects = true;
  return {"radar", scene, search};
}

/// Renders its scene in the first round, and keeps the bytes for the others.
class LoopPlayer {
 public:
  LoopPlayer(const synth::Scene& scene, const std::string& endpoint, io::Timestamp began)
      : scene_(scene), renderer_(scene), sender_(endpoint, kConnectTimeoutS), began_(began) {}

  /// Sends one message of what is due by then. False if nothing is.
  bool send_due(double elapsed_s) {
    const std::int64_t at = sent_ % scene_.samples;
    const std::int64_t count =
        std::min({std::int64_t{std::llround(elapsed_s / scene_.seconds(1))} - sent_,
                  scene_.samples - at, kLoopMessageSamples});
    if (count <= 0) return false;
    if (sent_ < scene_.samples) {
      const auto fresh = renderer_.next(count);
      bytes_.insert(bytes_.end(), fresh.begin(), fresh.end());
    }
    const std::size_t size = scene_.input.sample_bytes();
    sender_.send({.sample = sent_, .time = sent_ == 0 ? std::optional(began_) : std::nullopt},
                 std::span(bytes_).subspan(at * size, count * size));
    sent_ += count;
    return true;
  }

 private:
  const synth::Scene& scene_;
  synth::SceneRenderer renderer_;
  Sender sender_;
  io::Timestamp began_;
  std::vector<std::byte> bytes_;
  std::int64_t sent_ = 0;
};

}  // namespace

std::vector<LoopedScene> looped_scenes() {
  return {sweep_loop(), pulsar_loop(), street_loop(), band_loop()};
}

void play_loops(const std::vector<LoopedScene>& scenes, const std::vector<std::string>& endpoints,
                const std::function<bool()>& go_on) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point zero = Clock::now() - std::chrono::seconds(kHeadStartS);
  io::Timestamp began = io::wall_clock_now();
  began.seconds -= kHeadStartS;
  std::deque<LoopPlayer> players;
  for (std::size_t i = 0; i < scenes.size(); ++i) {
    players.emplace_back(scenes[i].scene, endpoints[i], began);
  }
  for (; go_on(); std::this_thread::sleep_for(kLoopStep)) {
    const double elapsed_s = std::chrono::duration<double>(Clock::now() - zero).count();
    for (bool behind = true; behind && go_on();) {
      behind = false;
      for (LoopPlayer& player : players) behind |= player.send_due(elapsed_s);
    }
  }
}

}  // namespace chirpd::chirpctl
