#include "dsp/detectors/pulse/incoherent/detector.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "dsp/core/sample_joiner.hpp"
#include "dsp/core/spectrum.hpp"
#include "dsp/detectors/pulse/incoherent/block_search.hpp"
#include "dsp/detectors/pulse/incoherent/slice_viewer.hpp"
#include "dsp/detectors/pulse/incoherent/thresholds.hpp"
#include "dsp/detectors/pulse/reporter.hpp"
#include "dsp/stages/stages.hpp"

namespace chirpd::dsp::incoherent {
namespace {

Design design_with_thresholds(const Search& search, const Backend& backend) {
  Design design = make_design(search, backend);
  set_thresholds(search.threshold, design);
  return design;
}

/// What a retune replaces, since the delays depend on the frequency.
struct Tuning {
  Tuning(const Search& search, const Backend& backend)
      : design(design_with_thresholds(search, backend)),
        engine(make_engine(design, backend)),
        blocks(std::in_place, design, *engine),
        viewer(design, *engine) {}

  Design design;
  std::unique_ptr<Engine> engine;
  std::optional<BlockSearch> blocks;
  SliceViewer viewer;
};

/// A block is searched within the call that completes it, so no batch is ever left running.
class IncoherentDetector final : public Detector {
 public:
  IncoherentDetector(const Search& search, const Backend& backend, std::uint64_t first_track)
      : search_(search),
        backend_(backend),
        stages_(search.reporting, search.input.sample_rate_hz, first_track),
        tuning_(std::make_unique<Tuning>(search, backend)),
        joiner_(search.input.sample_bytes()) {
    stages_.add_groupers(search_, design().plan);
  }

  void push(std::span<const std::byte> bytes, Findings& out) override {
    joiner_.push(
        bytes, [&](auto samples) { take_in(samples, out); }, [&] { engine().await_uploads(); });
  }

  void drain(Findings& /*out*/) override {
    detect();
    count_nonfinite();
  }

  void finish(Findings& out) override {
    drain(out);
    tuning_->viewer.expect_break(origin_ + received_);
    if (detected_ > 0) {
      // Sweeps run on past the end, but a short run holds too little of a long one.
      const std::int64_t end =
          detected_ + std::min<std::int64_t>(design().reach, 2 * detected_ + design().widest);
      const std::int64_t slices = divide_up<std::int64_t>(detected_, design().slice);
      std::int64_t filled = slices * design().slice;
      if (filled > detected_) blank(detected_, filled - detected_);
      while (block_ * design().block() < end) {
        for (; filled < (block_ + 1) * design().block(); filled += design().slice)
          blank(filled, design().slice);
        search_block(slices, (block_ + 1) * design().block() >= end, out);
      }
    }
    tuning_->viewer.finish();
    origin_ += std::exchange(received_, 0);
    detected_ = counted_ = block_ = 0;
    first_samples_.clear();
    stages_.advance({.at_break = true}, out);
    joiner_.discard_partial();
  }

  void seek(std::int64_t sample) override { origin_ = sample; }

  void retune(double center_freq_hz) override {
    latest_slice_.reset();
    if (std::exchange(search_.input.center_freq_hz, center_freq_hz) == center_freq_hz) {
      tuning_->blocks.emplace(design(), engine());
      return;
    }
    tuning_.reset();  // First, so that the new one may have its memory.
    tuning_ = std::make_unique<Tuning>(search_, backend_);
    tuning_->viewer.watch(request_);
  }

  std::optional<Spectrum> spectrum(std::size_t points) override {
    if (points == 0 || !latest_slice_) return std::nullopt;
    SliceViewer once(design(), engine());
    once.watch(PictureRequest{kMaxPicturePoints, 0});
    once.add_slices(latest_slice_->index, 1, latest_slice_->origin);
    return spectrum_of(once.take_latest().value(), 1, points);
  }

  void watch(const std::optional<PictureRequest>& request) override {
    tuning_->viewer.watch(request_ = request);
  }
  void take_pictures(Pictures& out) override { tuning_->viewer.take(out); }

  std::optional<double> noise_dbfs() override {
    if (!latest_slice_) return std::nullopt;
    return 10 * std::log10(noise_power());
  }

  [[nodiscard]] std::uint64_t nonfinite_samples() const override { return nonfinite_; }
  [[nodiscard]] std::uint64_t next_track() const override { return stages_.next_track(); }
  [[nodiscard]] const Plan& plan() const override { return design().plan; }

 private:
  [[nodiscard]] const Design& design() const { return tuning_->design; }
  [[nodiscard]] Engine& engine() const { return *tuning_->engine; }

  /// The spectra that the next block needs.
  [[nodiscard]] std::int64_t needed() const {
    return design().slice *
           std::max<std::int64_t>((block_ + 1) * design().block_slices + design().ahead_slices,
                                  kLevelSlices);
  }

  [[nodiscard]] double noise_power() const {
    const int length = design().bands.length;
    const double per_channel = tuning_->blocks->mean_power() * design().full_scale_gain();
    return std::max(per_channel * (length > 0 ? length / kSineWindowBins : 1), 1e-37);
  }

  void take_in(std::span<const std::byte> samples, Findings& out) {
    const SubBands& bands = design().bands;
    const std::size_t sample_bytes = search_.input.sample_bytes();
    if (bands.length > 0 && detected_ == 0) {
      const std::size_t wanted =
          std::min<std::int64_t>(bands.hop + bands.overlap(), 4096) * sample_bytes;
      const auto more = samples.first(std::min(samples.size(), wanted - first_samples_.size()));
      first_samples_.insert(first_samples_.end(), more.begin(), more.end());
    }
    while (!samples.empty()) {
      const std::int64_t full =
          std::min(detected_ + design().piece, needed()) * bands.hop + bands.overlap();
      const std::int64_t offset = received_ % design().staging_samples();
      const std::int64_t room = std::min(full - received_, design().staging_samples() - offset);
      const auto part = samples.first(std::min(samples.size(), room * sample_bytes));
      engine().upload(offset * sample_bytes, part);
      received_ += static_cast<std::int64_t>(part.size() / sample_bytes);
      samples = samples.subspan(part.size());
      if (received_ == full) detect();
      while (detected_ == needed()) {
        count_nonfinite();
        search_block(needed() / design().slice, false, out);
      }
    }
  }

  void detect() {
    const SubBands& bands = design().bands;
    const std::int64_t whole = (received_ - bands.overlap()) / bands.hop;
    if (whole <= detected_) return;
    if (bands.length > 0 && detected_ == 0)
      engine().write<float>(engine().arrays().gains, balance(search_.input, first_samples_));
    engine().detect(detected_, static_cast<int>(whole - detected_));
    detected_ = whole;
  }

  void count_nonfinite() {
    const Arrays& arrays = engine().arrays();
    while (search_.input.format.kind == SampleFormat::Kind::floating && counted_ < detected_) {
      const int row = arrays.row_of(counted_);
      counts_.resize(
          std::min<std::int64_t>(detected_ - counted_, kPowerSlices * arrays.slice - row));
      engine().read<int>(counts_, arrays.nonfinite + row);
      nonfinite_ = std::accumulate(counts_.begin(), counts_.end(), nonfinite_);
      counted_ += std::ssize(counts_);
    }
  }

  /// Spectra within one slice become NaN.
  void blank(std::int64_t first, std::int64_t count) {
    const std::size_t bytes = count * engine().arrays().pitch * sizeof(float);
    engine().fill(engine().arrays().spectrum(first), 0xFF, bytes, bytes, 1);
  }

  void search_block(std::int64_t slices, bool last, Findings& out) {
    pulses_.clear();
    const std::uint64_t lost = tuning_->blocks->search(block_, slices, last, pulses_);
    const std::int64_t first_slice = block_ * design().block_slices;
    if (const auto count = std::min<std::int64_t>(slices - first_slice, design().block_slices);
        count > 0) {
      tuning_->viewer.add_slices(first_slice, static_cast<int>(count), origin_);
      latest_slice_ = {first_slice + count - 1, origin_};
    }
    std::ranges::sort(pulses_, {}, &Pulse::start);
    for (const Pulse& pulse : pulses_) report(pulse);
    const std::int64_t hop = plan().hop_samples;
    const std::int64_t first = std::min(block_++ * hop, received_);
    const std::int64_t samples = std::min(hop, received_ - first);
    if (lost > 0) stages_.lose_candidates(origin_ + first, samples, lost);
    const std::size_t before = out.size();
    stages_.advance({samples}, out);
    pulse::sort_by_time(std::span(out).subspan(before));
  }

  void report(const Pulse& pulse) {
    const SubBands& bands = design().bands;
    const std::int64_t start =
        std::llround(pulse.start * static_cast<double>(bands.hop)) + bands.overlap() / 2;
    const std::int64_t first = std::clamp<std::int64_t>(start, 0, received_ - 1);
    const std::int64_t width = pulse.width * bands.hop;
    const double snr = 1 + std::max(pulse.snr, 0.0) / std::sqrt(design().terms(width));
    const double freq_hz = bands.freq_hz(pulse.channel);
    stages_.report(
        {.final = true,
         .sample = origin_ + first,
         .samples = std::min(width, received_ - first),
         .snr_db = 10 * std::log10(snr),
         .sigma = pulse.sigma,
         .power_dbfs = 10 * std::log10(snr * noise_power()),
         .estimate = PulseEstimate{freq_hz - bands.center_hz, freq_hz, pulse.dm, pulse.snr}});
  }

  struct Slice {
    std::int64_t index;
    std::int64_t origin;
  };

  Search search_;
  Backend backend_;
  Stages stages_;
  std::unique_ptr<Tuning> tuning_;
  SampleJoiner joiner_;
  std::optional<PictureRequest> request_;
  std::optional<Slice> latest_slice_;
  std::vector<std::byte> first_samples_;  ///< Of a run of voltages.
  std::vector<int> counts_;
  std::vector<Pulse> pulses_;
  std::int64_t origin_ = 0;  ///< The index of the run's first sample.
  std::int64_t received_ = 0;
  std::int64_t detected_ = 0;  ///< Spectra.
  std::int64_t counted_ = 0;
  std::int64_t block_ = 0;  ///< The next.
  std::uint64_t nonfinite_ = 0;
};

}  // namespace

Plan plan(const Search& search, const Backend& backend) {
  return design_with_thresholds(search, backend).plan;
}

std::unique_ptr<Detector> make(const Search& search, const Backend& backend,
                               std::uint64_t first_track) {
  return std::make_unique<IncoherentDetector>(search, backend, first_track);
}

}  // namespace chirpd::dsp::incoherent
