#include "dsp/detectors/range_doppler/cpu/engine.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "dsp/core/arena.hpp"
#include "dsp/core/fft_lengths.hpp"
#include "dsp/cpu/thread_pool.hpp"
#include "dsp/detectors/range_doppler/angles.hpp"
#include "dsp/detectors/range_doppler/cpu/kernels.hpp"
#include "dsp/detectors/range_doppler/peak_test.hpp"
#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::cpu {
namespace {

using radar::RadarDesign;

/// Samples that one task takes across the pulses.
constexpr int kColumnSamples = 64;

/// A team of one, as cfar.hpp and angles.hpp describe it, and a crew of that one team.
struct Alone {
  static constexpr int kSize = 1;
  float* values;

  static int member() { return 0; }
  static int team() { return 0; }
  static int teams() { return 1; }
  static void wait() {}
  template <class T>
  static T sum(T value) {
    return value;
  }
  static bool any(bool value) { return value; }
  static int strongest_beam(const radar::Array& array, const radar::Phasor* values) {
    return cpu::strongest_beam(array, values);
  }

  template <class Value>
  float quantile(float share, int count, Value value) const {
    int present = 0;
    for (int i = 0; i < count; ++i) {
      values[present] = value(i);
      present += values[present] >= 0 ? 1 : 0;
    }
    if (present == 0) return 0;
    const auto rank = static_cast<std::size_t>(std::ceil(share * static_cast<float>(present))) - 1;
    return noise::ranked({values, static_cast<std::size_t>(present)}, rank);
  }
};

struct PlanarRow {
  Planar values;
  [[nodiscard]] Sample get(int n) const { return {values.re[n], values.im[n]}; }
  void set(int n, Sample value) const {
    values.re[n] = value.re;
    values.im[n] = value.im;
  }
};

/// A pulsed radar's rows are padded until the correlation does not wrap round.
int range_length(const RadarDesign& design) {
  if (design.filter.empty()) return design.order.samples;
  return static_cast<int>(fast_length_at_least(
      std::max<std::int64_t>(design.range.size + std::ssize(design.filter), 64)));
}

struct Scratch {
  Scratch(const RadarDesign& design, int length, Arena& arena)
      : components(arena.take<float>(design.order.components())),
        doppler(arena.take<float>(DopplerTransform::scratch_floats(design.doppler.size))),
        fft(arena.take<float>(Fft::scratch_floats(length))),
        screen(arena.take<float>(screen_scratch_floats(design.range))),
        ranges(arena.take<int>(design.range.size)),
        ordered(arena.take<float>(
            std::max((2 * design.range.reach() + 1) * (2 * design.doppler.reach() + 1), 16 * 16))),
        covariances(arena.take<radar::Sharing::Scratch>(1)),
        weights(arena.take<float>(std::ssize(design.array.gather_weights))),
        steering(arena.take<radar::Phasor>(design.order.channels)),
        snapshots(arena.take<radar::Snapshot>(design.array.bare.size)),
        phasors(arena.take<radar::Phasor>(std::int64_t{3} * design.array.bare.size)) {
    if (design.filter.empty()) return;
    padded_row = arena.take<float>(2 * padded(length));
    spectrum = arena.take<float>(2 * padded(length));
    powers = arena.take<float>(padded(length));
  }

  float* components;
  float* doppler;
  float* fft;
  float* screen;
  int* ranges;
  float* ordered;
  radar::Sharing::Scratch* covariances;
  float* weights;
  radar::Phasor* steering;
  radar::Snapshot* snapshots;
  radar::Phasor* phasors;
  float* padded_row = nullptr;
  float* spectrum = nullptr;
  float* powers = nullptr;
};

struct Arrays {
  /// With an arena that has no memory, it only measures.
  Arrays(const RadarDesign& design, int threads, Arena& arena) {
    const auto place = [&]<class T>(const std::vector<T>& table) {
      auto* copy = arena.take<T>(padded(std::ssize(table)));
      if (copy != nullptr) std::ranges::copy(table, copy);
      return copy;
    };
    const std::int64_t frames = design.batch_frames;
    const int length = range_length(design);
    rules = design.rules(place);
    array = design.array.placed(place);
    survey = design.bare_survey;
    survey.taps = place(design.range.taps);
    // An odd number of cache lines from pulse to pulse keeps them out of each other's sets.
    pulse_step = 2 * padded(design.order.samples) * design.order.channels + 16;
    staging = arena.take<std::byte>(frames * static_cast<std::int64_t>(design.frame_bytes()));
    places = arena.take<int>(design.order.values());
    rows = arena.take<float>(frames * design.doppler.size * pulse_step);
    maps = arena.take<float>(kMapLead + frames * rules.map_floats());
    surveys = arena.take<radar::ChannelSurvey>(frames * design.order.channels);
    sharing = arena.take<radar::EigenMoments>(frames);
    peaks = arena.take<radar::Peak>(design.most_peaks());
    bearings = arena.take<radar::Bearings>(array.size > 0 ? design.most_peaks() : 0);
    if (!design.filter.empty()) filter = arena.take<float>(2 * padded(length));
    for (int worker = 0; worker < threads; ++worker) scratch.emplace_back(design, length, arena);
  }

  /// The screen looks one cell before each row.
  static constexpr int kMapLead = 16;

  radar::Rules rules;
  radar::Array array;
  radar::Survey survey;
  std::int64_t pulse_step;
  std::byte* staging;
  int* places;  ///< [channel][sample], from PulseOrder.
  float* rows;  ///< [frame][pulse, and later Doppler bin][channel][re, im][sample].
  float* maps;
  radar::ChannelSurvey* surveys;
  radar::EigenMoments* sharing;
  radar::Peak* peaks;
  radar::Bearings* bearings;
  float* filter = nullptr;
  std::vector<Scratch> scratch;
};

std::size_t array_bytes(const RadarDesign& design, int threads) {
  Arena arena;
  const Arrays arrays(design, threads, arena);
  return arena.used();
}

class RadarEngine final : public HostRadarEngine {
 public:
  RadarEngine(const RadarDesign& design, int threads)
      : design_(design),
        order_(design.order),
        pulses_(design.doppler.size),
        length_(range_length(design)),
        memory_(array_bytes(design, threads) / sizeof(float)),
        arena_(reinterpret_cast<std::byte*>(memory_.data())),
        arrays_(design, threads, arena_),
        doppler_(design.doppler.taps, design.radar().clutter, order_.zero_is_lost(),
                 design.blanking),
        fft_(length_),
        pool_(threads) {
    for (int i = 0; i < order_.values(); ++i) {
      arrays_.places[i] = order_.place(i / order_.samples, i % order_.samples);
    }
    if (design.filter.empty()) return;
    const auto spectrum = radar::filter_spectrum(design.filter, length_, design.lead);
    const PlanarRow filter{Planar::at(arrays_.filter, length_)};
    for (int k = 0; k < length_; ++k) filter.set(k, {spectrum[k].real(), spectrum[k].imag()});
  }

  void upload(std::size_t offset, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, arrays_.staging + offset);
  }
  [[nodiscard]] const std::byte* staging() const override { return arrays_.staging; }
  [[nodiscard]] bool reaches(const std::byte* /*frames*/) const override { return true; }

  void start(const std::byte* frames, int count) override {
    frames_ = count;
    nonfinite_ = 0;
    blanked_ = 0;
    peak_count_ = 0;
    const std::int64_t rows = std::int64_t{count} * pulses_;
    const std::int64_t channels = std::int64_t{count} * order_.channels;
    const int columns = divide_up(order_.samples, kColumnSamples);
    each(rows, order_.values(),
         [&](std::int64_t i, Scratch& own) { unpack(frames + i * order_.bytes(), i, own); });
    each(channels * columns, kColumnSamples * pulses_, [&](std::int64_t i, Scratch& own) {
      transform_column(i / columns, static_cast<int>(i % columns) * kColumnSamples, own);
    });
    each(channels, order_.samples, [&](std::int64_t i, Scratch& own) { survey(i, own); });
    if (design_.sharing.compared > 0) {
      each(count, order_.values(), [&](std::int64_t i, Scratch& own) { measure_sharing(i, own); });
    }
    each(rows, order_.values(), [&](std::int64_t i, Scratch& own) { transform_row(i, own); });
    const radar::SentPulses sent{frames, order_, arrays_.survey.taps, arrays_.array.gather};
    each(rows, order_.samples, [&](std::int64_t i, Scratch& own) { search_row(i, sent, own); });
  }

  radar::BatchResult collect() override {
    return {{arrays_.peaks, peak_count_},
            {arrays_.bearings, arrays_.array.size > 0 ? peak_count_.load() : 0},
            {arrays_.surveys, static_cast<std::size_t>(frames_ * order_.channels)},
            {arrays_.sharing, static_cast<std::size_t>(frames_)},
            nonfinite_,
            blanked_};
  }

  picture::Maps latest_maps() override {
    return {{.pool = &pool_}, map_row(0), arrays_.rules.pitch};
  }

  std::span<const radar::Snapshot> snapshots(const radar::Peak& peak) override {
    return {gather(peak, arrays_.scratch.front()), static_cast<std::size_t>(arrays_.array.size)};
  }

 private:
  /// Hands out the indices in runs that are worth a worker's while. `cost` is in values.
  template <class Task>
  void each(std::int64_t count, std::int64_t cost, const Task& task) {
    const std::int64_t run = divide_up<std::int64_t>(8192, cost);
    pool_.run(divide_up(count, run), [&](std::int64_t index, int worker) {
      for (std::int64_t i = index * run; i < std::min(count, (index + 1) * run); ++i) {
        task(i, arrays_.scratch[worker]);
      }
    });
  }

  /// `index` counts the batch's pulses, or its Doppler bins.
  [[nodiscard]] Planar row(std::int64_t index, std::int64_t channel) const {
    return Planar::at(
        arrays_.rows + index * arrays_.pulse_step + channel * 2 * padded(order_.samples),
        order_.samples);
  }
  [[nodiscard]] float* map_row(std::int64_t index) const {
    return arrays_.maps + Arrays::kMapLead + index * arrays_.rules.pitch;
  }

  void unpack(const std::byte* pulse, std::int64_t index, const Scratch& scratch) {
    const bool finite = decode_pulse(order_, pulse, scratch.components);
    const int samples = order_.samples;
    const float* first = scratch.components;
    const float* second = first + order_.run;
    for (int channel = 0; channel < order_.channels; ++channel) {
      const Planar to = order_.swap ? row(index, channel).swapped() : row(index, channel);
      const int* places = arrays_.places + std::int64_t{channel} * samples;
      if (order_.format.complex) {
        for (int n = 0; n < samples; ++n) {
          to.re[n] = first[places[n]];
          to.im[n] = second[places[n]];
        }
      } else {
        for (int n = 0; n < samples; ++n) to.re[n] = first[places[n]];
        std::fill_n(to.im, samples, 0.0F);
      }
    }
    if (!finite) clear_nonfinite(index);
  }

  void clear_nonfinite(std::int64_t index) {
    std::uint64_t instants = 0;
    for (int n = 0; n < order_.samples; ++n) {
      bool found = false;
      for (int channel = 0; channel < order_.channels; ++channel) {
        const PlanarRow values{row(index, channel)};
        found |= !values.get(n).finite();
        values.set(n, values.get(n).or_zero());
      }
      instants += found ? 1 : 0;
    }
    nonfinite_ += instants;
  }

  /// `index` counts the channels of the batch's frames.
  void transform_column(std::int64_t index, int sample, const Scratch& scratch) {
    const Planar first = row(index / order_.channels * pulses_, index % order_.channels);
    const int blanked = doppler_.run(
        {first.re + sample, first.im + sample}, arrays_.pulse_step, arrays_.survey.taps + sample,
        std::min(kColumnSamples, order_.samples - sample), scratch.doppler);
    if (blanked > 0) blanked_ += blanked;
  }

  void survey(std::int64_t index, const Scratch& scratch) const {
    const radar::Survey& survey = arrays_.survey;
    Alone team{scratch.ordered};
    for (int job = 0; job < survey.jobs(); ++job) {
      const PlanarRow values{
          row(index / order_.channels * pulses_ + survey.bin_of(job), index % order_.channels)};
      survey.run(job, values, team, arrays_.surveys[index]);
    }
  }

  void measure_sharing(std::int64_t frame, const Scratch& scratch) const {
    const auto product = [&](int index, int a, int b) {
      const radar::Sharing::Piece& piece = design_.sharing.pieces[index];
      const auto samples = [&](int compared) {
        const Planar whole = row(frame * pulses_ + piece.bin, design_.sharing.channel[compared]);
        return Planar{whole.re + piece.first, whole.im + piece.first};
      };
      return inner_product(samples(a), samples(b), design_.sharing.samples);
    };
    Alone crew{scratch.ordered};
    design_.sharing.measure(product, crew, *scratch.covariances, arrays_.sharing[frame]);
  }

  void transform_row(std::int64_t index, const Scratch& scratch) const {
    if (design_.filter.empty()) {
      for (int channel = 0; channel < order_.channels; ++channel) {
        fft_.power(row(index, channel), {}, channel > 0, map_row(index), scratch.fft);
      }
      return;
    }
    const Planar samples = Planar::at(scratch.padded_row, length_);
    const Planar spectrum = Planar::at(scratch.spectrum, length_);
    for (int channel = 0; channel < order_.channels; ++channel) {
      std::copy_n(row(index, channel).re, order_.samples, samples.re);
      std::copy_n(row(index, channel).im, order_.samples, samples.im);
      fft_.forward(samples, {}, spectrum, scratch.fft);
      fft_.power(spectrum.swapped(), Planar::at(arrays_.filter, length_), channel > 0,
                 scratch.powers, scratch.fft);
    }
    std::copy_n(scratch.powers, design_.range.size, map_row(index));
  }

  [[nodiscard]] const radar::Snapshot* gather(const radar::Peak& peak,
                                              const Scratch& scratch) const {
    const radar::Array& array = arrays_.array;
    const radar::Tuning tuning = array.gather.tune(peak);
    tune_weights(array.gather, tuning, scratch.weights);
    for (int i = 0; i < array.size; ++i) {
      const Planar samples =
          row(std::int64_t{peak.frame} * pulses_ + peak.doppler, array.elements[i].channel);
      scratch.snapshots[i] = weigh_row(array.gather, tuning, samples, scratch.weights);
    }
    return scratch.snapshots;
  }

  /// As ridge_noise.hpp describes it.
  struct Beam {
    const RadarEngine& engine;
    const Scratch& scratch;
    radar::Tuning tuning{};
    std::int64_t first_bin = 0;

    void steer(const radar::Peak& peak) {
      tuning = engine.arrays_.array.gather.tune(peak.range);
      first_bin = std::int64_t{peak.frame} * engine.pulses_;
      tune_weights(engine.arrays_.array.gather, tuning, scratch.weights);
      float power = 0;
      for (int channel = 0; channel < engine.order_.channels; ++channel) {
        scratch.steering[channel] = value(peak.doppler, channel).conj();
        power += scratch.steering[channel].power();
      }
      for (radar::Phasor& weight : std::span(scratch.steering, engine.order_.channels))
        weight = weight * (1 / power);
    }

    [[nodiscard]] radar::Phasor amplitude(int bin) const {
      radar::Phasor sum{};
      for (int channel = 0; channel < engine.order_.channels; ++channel)
        sum = sum + scratch.steering[channel] * value(bin, channel);
      return sum;
    }

    /// The swap turns every value by the same angle.
    [[nodiscard]] radar::Phasor value(int bin, int channel) const {
      const Planar weights{scratch.weights, scratch.weights + engine.arrays_.array.gather.pitch};
      const Sample sum =
          inner_product(engine.row(first_bin + bin, channel).from(tuning.start + tuning.first),
                        weights.from(tuning.first).swapped(), tuning.end - tuning.first);
      return {sum.re, sum.im};
    }
  };

  void search_row(std::int64_t index, const radar::SentPulses& sent, const Scratch& scratch) {
    radar::Peak peak{};
    peak.frame = static_cast<int>(index / pulses_);
    peak.doppler = static_cast<int>(index % pulses_);
    const radar::Map map{arrays_.rules, map_row(index - peak.doppler)};
    Alone team{scratch.ordered};
    Beam beam{*this, scratch};
    const int found = screen_row(map, peak.doppler, scratch.screen, scratch.ranges);
    for (int i = 0; i < found; ++i) {
      peak.range = scratch.ranges[i];
      if (!radar::passes(map, peak, sent, beam, team)) continue;
      peak.entry = static_cast<int>(peak_count_++);
      arrays_.peaks[peak.entry] = peak;
      if (arrays_.array.size == 0) continue;
      arrays_.bearings[peak.entry] =
          radar::find_bearings(arrays_.array, peak, map.weight(peak.range, peak.doppler),
                               gather(peak, scratch), scratch.phasors, team);
    }
  }

  const RadarDesign& design_;
  radar::PulseOrder order_;
  int pulses_;
  int length_;
  Floats memory_;
  Arena arena_;
  Arrays arrays_;
  DopplerTransform doppler_;
  Fft fft_;
  int frames_ = 0;
  std::atomic<std::uint64_t> nonfinite_ = 0;
  std::atomic<std::uint64_t> blanked_ = 0;
  std::atomic<std::size_t> peak_count_ = 0;
  ThreadPool pool_;
};

}  // namespace

MemoryNeed radar_memory(const RadarDesign& design, int threads) {
  return {array_bytes(design, threads) + Fft::table_bytes(range_length(design)), 0};
}

std::unique_ptr<HostRadarEngine> make_radar_engine(const RadarDesign& design, int threads) {
  return std::make_unique<RadarEngine>(design, threads);
}

}  // namespace chirpd::dsp::cpu
