#include "tools/bench/sensitivity/curve.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <span>

#include "dsp/core/statistics.hpp"
#include "tools/bench/whole_search.hpp"

namespace chirpd::bench {
namespace {

std::optional<double> loss_db(const SensitivityCase& trial, const Curve& curve,
                              double probability) {
  const auto snr_db = curve.snr_db_for(probability);
  return snr_db ? std::optional(*snr_db - trial.ideal.snr_db_for(probability)) : std::nullopt;
}

std::string name_of(const IdealDetector& ideal) {
  if (ideal.terms == 1) return "the matched filter";
  return fmt::format("the exactly aligned sum of {} powers", ideal.terms);
}

constexpr int kFirstDb = -3;  ///< From where the ideal detector finds half.
constexpr int kLastDb = 7;
constexpr std::int64_t kSceneSamples = 1 << 21;
constexpr std::int64_t kSlackSamples = 16;

/// Noise with a signal in each of its slots, somewhere in the slot's middle.
class Scene {
 public:
  Scene(const SensitivityCase& trial, int signals, std::mt19937_64& random)
      : slot_(trial.slot_samples), noise_(synth::noise(signals * slot_, random)), mixed_(noise_) {
    for (int i = 0; i < signals; ++i) {
      signals_.push_back(trial.draw(random));
      const auto start = i * slot_ + slot_ / 4 + static_cast<std::int64_t>(random() % (slot_ / 4));
      starts_.push_back(start - start % trial.start_step);
    }
  }

  std::span<const std::byte> samples_at(double snr_db) {
    const auto amplitude = static_cast<float>(std::pow(10, snr_db / 20));
    for (std::size_t i = 0; i < signals_.size(); ++i) {
      std::int64_t n = starts_[i];
      for (const auto value : signals_[i].samples) {
        mixed_[n] = noise_[n] + amplitude * value;
        ++n;
      }
    }
    return std::as_bytes(std::span(mixed_));
  }

  /// Adds the signals that were found, and the detections that touch none.
  void count(const std::vector<dsp::Detection>& detections, int& found, int& strays) const {
    std::vector<bool> seen(signals_.size());
    for (const dsp::Detection& detection : detections) {
      const std::int64_t end = detection.sample + detection.samples;
      const auto i = std::clamp<std::int64_t>((detection.sample + end) / 2 / slot_, 0,
                                              std::ssize(signals_) - 1);
      if (end + kSlackSamples > starts_[i] + signals_[i].begin &&
          detection.sample - kSlackSamples < starts_[i] + signals_[i].end) {
        seen[i] = true;
      } else {
        ++strays;
      }
    }
    found += static_cast<int>(std::count(seen.begin(), seen.end(), true));
  }

 private:
  std::int64_t slot_;
  synth::Signal noise_;
  synth::Signal mixed_;
  std::vector<TrialSignal> signals_;
  std::vector<std::int64_t> starts_;
};

}  // namespace

std::optional<double> Curve::snr_db_for(double wanted) const {
  // On the scale of a Gaussian's quantiles such a curve is nearly straight.
  const auto straightened = [&](double share) {
    return dsp::sigma_for_log_tail(std::log(std::clamp(share, 0.5 / signals, 1 - 0.5 / signals)));
  };
  const auto below = std::find_if(points.rbegin(), points.rend(),
                                  [&](const Point& point) { return probability(point) < wanted; });
  if (below == points.rbegin() || below == points.rend()) return std::nullopt;
  const Point& above = *std::prev(below);
  const double low = straightened(probability(*below));
  const double part = (straightened(wanted) - low) / (straightened(probability(above)) - low);
  return std::lerp(below->snr_db, above.snr_db, part);
}

Curve measure_curve(const SensitivityCase& trial, const dsp::Backend& backend, int signals,
                    std::uint64_t seed) {
  const WholeSearch search(trial.search, backend);
  Curve curve{signals, {}};
  const double half_db = std::round(trial.ideal.snr_db_for(0.5));
  for (int db = kFirstDb; db <= kLastDb; ++db) curve.points.push_back({half_db + db});
  std::vector<int> strays(curve.points.size());
  std::mt19937_64 random(seed);
  const auto most = static_cast<int>(kSceneSamples / trial.slot_samples);
  for (int sent = 0; sent < signals; sent += most) {
    Scene scene(trial, std::min(most, signals - sent), random);
    for (std::size_t i = 0; i < curve.points.size(); ++i) {
      Curve::Point& point = curve.points[i];
      scene.count(search(scene.samples_at(point.snr_db)), point.found, strays[i]);
    }
  }
  curve.strays = std::ranges::max(strays);
  return curve;
}

std::string curve_text(const SensitivityCase& trial, const dsp::Backend& backend,
                       const Curve& curve) {
  std::string snrs, ours, ideal;
  for (const Curve::Point& point : curve.points) {
    snrs += fmt::format("{:6g}", point.snr_db);
    ours += fmt::format("{:6.1f}", 100 * curve.probability(point));
    ideal += fmt::format("{:6.1f}", 100 * trial.ideal.probability(point.snr_db));
  }
  const auto loss = [&](double probability) {
    const auto db = loss_db(trial, curve, probability);
    return db ? fmt::format("{:.2f} dB", *db) : "off the curve";
  };
  return fmt::format(
      "{}: {}\n"
      "  {} signals at pfa {:g} on {}, {} false. The ideal is {}.\n"
      "  SNR, dB  {}\n  chirpd, %{}\n  ideal, % {}\n  loss: {} at 50%, {} at 90%\n",
      trial.name, trial.description, curve.signals, trial.ideal.pfa, dsp::to_string(backend.kind),
      curve.strays, name_of(trial.ideal), snrs, ours, ideal, loss(0.5), loss(0.9));
}

std::string curve_json(const SensitivityCase& trial, const dsp::Backend& backend,
                       const Curve& curve) {
  using Json = nlohmann::ordered_json;
  Json points = Json::array();
  for (const Curve::Point& point : curve.points) {
    points.push_back({{"snr_db", point.snr_db},
                      {"ours", curve.probability(point)},
                      {"ideal", trial.ideal.probability(point.snr_db)}});
  }
  const auto loss = [&](double probability) {
    const auto db = loss_db(trial, curve, probability);
    return db ? Json(*db) : Json();
  };
  const Json line{{"case", trial.name},
                  {"signal", trial.description},
                  {"ideal", name_of(trial.ideal)},
                  {"backend", dsp::to_string(backend.kind)},
                  {"pfa", trial.ideal.pfa},
                  {"signals", curve.signals},
                  {"false_detections", curve.strays},
                  {"loss_db_at_50", loss(0.5)},
                  {"loss_db_at_90", loss(0.9)},
                  {"points", points}};
  return line.dump() + '\n';
}

}  // namespace chirpd::bench
