#include "dsp/stages/stages.hpp"

#include "dsp/stages/filter.hpp"
#include "dsp/stages/groups/lora.hpp"
#include "dsp/stages/groups/objects.hpp"
#include "dsp/stages/groups/trains.hpp"
#include "dsp/stages/limiter.hpp"

namespace chirpd::dsp {

Stages::Stages(const Reporting& reporting, double samples_per_s, std::uint64_t first_track)
    : reporting_(reporting), samples_per_s_(samples_per_s), next_track_(first_track) {
  stages_.push_back(std::make_unique<Limiter>(reporting, samples_per_s));
}

void Stages::add_groupers(const Search& search, const Plan& plan) {
  if (std::exchange(grouped_, true)) return;
  if (reporting_.groups.lora)
    stages_.insert(stages_.begin(), std::make_unique<LoraGrouper>(search, plan));
  if (reporting_.groups.trains)
    stages_.insert(stages_.begin(), std::make_unique<TrainGrouper>(search, plan));
  if (reporting_.groups.objects)
    stages_.insert(stages_.begin(), std::make_unique<ObjectGrouper>(search, plan));
}

bool Stages::is_due(std::int64_t unreported_samples, std::int64_t frame_samples) const {
  return unreported_samples >= frame_samples &&
         static_cast<double>(unreported_samples) >= reporting_.interval_s * samples_per_s_;
}

bool Stages::admits(std::int64_t first_sample, const Detection& report) const {
  const auto lasted = static_cast<double>(report.sample + report.samples - first_sample);
  return passes_filter(reporting_, report, lasted / samples_per_s_);
}

bool Stages::report(std::uint64_t& track, std::int64_t first_sample, Detection report) {
  if (track == 0) {
    if (!admits(first_sample, report)) return false;
    track = next_track_++;
  }
  report.track = track;
  due_.emplace_back(report);
  return true;
}

void Stages::advance(const Progress& progress, Findings& out) {
  for (const auto& stage : stages_) stage->pass(due_, progress);
  out.insert(out.end(), due_.begin(), due_.end());
  due_.clear();
}

}  // namespace chirpd::dsp
