#include "dsp/sideband.hpp"

#include <algorithm>
#include <utility>

namespace chirpd::dsp {
namespace {

/// With no negative zero, which would be printed.
void negate(double& value) { value = 0 - value; }

void negate(double& low, double& high) { low = 0 - std::exchange(high, 0 - low); }

/// Whichever of these a search, a finding or a picture has.
template <class Own>
void negate_members(Own& own) {
  if constexpr (requires { own.offset_hz; }) negate(own.offset_hz);
  if constexpr (requires { own.freq_hz; }) negate(own.freq_hz);
  if constexpr (requires { own.rate_hz_s; }) negate(own.rate_hz_s);
  if constexpr (requires { own.low_hz; }) negate(own.low_hz, own.high_hz);
  if constexpr (requires { own.duty; }) std::ranges::reverse(own.duty);
  if constexpr (requires { own.threshold_dbfs; }) std::ranges::reverse(own.threshold_dbfs);
  if constexpr (requires { own.floor_dbfs; }) {
    std::ranges::reverse(own.power_dbfs);
    std::ranges::reverse(own.floor_dbfs);
  }
}

template <class... Kinds>
void negate_members(std::variant<Kinds...>& any) {
  std::visit([](auto& own) { negate_members(own); }, any);
}

void negate(Bank& bank) {
  std::vector<BankRange> ranges = ranges_of(bank);
  for (BankRange& range : ranges) negate(range.min, range.max);
  bank = ranges;
}

void negate(Waveform& waveform) {
  if (auto* sweep = std::get_if<Lfm>(&waveform)) return negate(sweep->bandwidth_hz);
  for (auto& sample : std::get<RecordedWaveform>(waveform).samples) sample = std::conj(sample);
}

class NegatedDetector final : public Detector {
 public:
  NegatedDetector(Search search, std::unique_ptr<Detector> upper)
      : search_(std::move(search)),
        upper_(std::move(upper)),
        plan_(plan_for_sideband(search_, upper_->plan())) {}

  void push(std::span<const std::byte> bytes, Findings& out) override {
    find(out, [&] { upper_->push(bytes, out); });
  }
  void drain(Findings& out) override {
    find(out, [&] { upper_->drain(out); });
  }
  void finish(Findings& out) override {
    find(out, [&] { upper_->finish(out); });
  }
  void skip(Findings& out) override {
    find(out, [&] { upper_->skip(out); });
  }
  void seek(std::int64_t sample) override { upper_->seek(sample); }

  void retune(double center_freq_hz) override {
    upper_->retune(-center_freq_hz);
    plan_ = plan_for_sideband(search_, upper_->plan());
  }

  std::optional<Spectrum> spectrum(std::size_t points) override {
    std::optional<Spectrum> latest = upper_->spectrum(points);
    if (latest) negate_members(*latest);
    return latest;
  }

  void watch(const std::optional<PictureRequest>& request) override { upper_->watch(request); }

  void take_pictures(Pictures& out) override {
    const std::size_t old = out.size();
    upper_->take_pictures(out);
    for (Picture& picture : std::span(out).subspan(old)) negate_members(picture);
  }

  [[nodiscard]] std::uint64_t nonfinite_samples() const override {
    return upper_->nonfinite_samples();
  }
  [[nodiscard]] std::uint64_t next_track() const override { return upper_->next_track(); }
  std::optional<double> noise_dbfs() override { return upper_->noise_dbfs(); }
  [[nodiscard]] const Plan& plan() const override { return plan_; }

 private:
  /// What was found before a GPU failed is still published.
  template <class Call>
  static void find(Findings& out, Call call) {
    const auto negate_new = [&out, old = out.size()] {
      for (Finding& finding : std::span(out).subspan(old)) {
        if (auto* found = std::get_if<Detection>(&finding)) negate_members(found->estimate);
        if (auto* group = std::get_if<Group>(&finding)) negate_members(group->facts);
        negate_members(finding);
      }
    };
    try {
      call();
    } catch (const GpuError&) {
      negate_new();
      throw;
    }
    negate_new();
  }

  Search search_;
  std::unique_ptr<Detector> upper_;
  Plan plan_;
};

}  // namespace

Search as_upper_sideband(Search search) {
  if (!is_negated(search.input)) {
    search.input.swap_iq = exchanges_iq(search.input);
    search.input.lower_sideband = false;
    return search;
  }
  if (std::holds_alternative<RangeDopplerSearch>(search.detector)) {
    throw SettingError("sideband", "lower does not apply to a radar's real samples");
  }
  negate(search.input.center_freq_hz);
  for (Band& band : search.ignore) negate_members(band);
  if (auto* chirps = std::get_if<ChirpSearch>(&search.detector)) negate(chirps->rates_hz_s);
  if (auto* pulses = std::get_if<PulseSearch>(&search.detector);
      pulses != nullptr && pulses->waveform) {
    negate(*pulses->waveform);
  }
  return search;
}

Plan plan_for_sideband(const Search& search, Plan plan) {
  if (is_negated(search.input) && std::holds_alternative<ChirpSearch>(search.detector)) {
    negate(plan.trial_min, plan.trial_max);
  }
  return plan;
}

std::unique_ptr<Detector> detector_for_sideband(const Search& search,
                                                std::unique_ptr<Detector> upper) {
  if (!is_negated(search.input)) return upper;
  return std::make_unique<NegatedDetector>(search, std::move(upper));
}

}  // namespace chirpd::dsp
