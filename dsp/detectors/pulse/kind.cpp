#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "dsp/core/settings/codecs.hpp"
#include "dsp/detectors/kind.hpp"
#include "dsp/detectors/pulse/incoherent/design.hpp"
#include "dsp/detectors/pulse/incoherent/detector.hpp"
#include "dsp/detectors/pulse/pulse_detector.hpp"

namespace chirpd::dsp {
namespace {

constexpr double kMaxWidthS = 1e6;

Codec<Width> width_codec() {
  return {fmt::format("from 1 to {} samples, or a time with its unit, such as 2ms", kMaxPulseWidth),
          Width::parse,
          [](Width width) { return codecs::exact(width.value) + (width.in_seconds ? "s" : ""); }};
}

Codec<std::int64_t> block_size_codec() {
  return {fmt::format("a power of two from {} to {}", kMinBlockSize, kMaxBlockSize),
          [](std::string_view text) {
            const auto size = static_cast<std::uint64_t>(
                Bounds{Unit::count, kMinBlockSize, kMaxBlockSize}.parse(text));
            if (!std::has_single_bit(size)) throw BadValue("is not a power of two");
            return static_cast<std::int64_t>(size);
          },
          [](std::int64_t size) { return std::to_string(size); }};
}

SettingList pulse_settings() {
  using namespace codecs;
  return {
      {.name = "dm",
       .value_name = "BANK",
       .help = "The dispersion measures to try, in pc/cm3, of either sign. It needs center-freq. "
               "With no STEP, the search picks one that loses at most 0.5 dB at min-width. With "
               "neither dm nor waveform, the envelope is searched.",
       .value =
           stored_in(&PulseSearch::dm, maybe(bank({Unit::dispersion, -kMaxDm, kMaxDm}), "none")),
       .group = "signal's shape"},
      {.name = "waveform",
       .value_name = "SHAPE",
       .help = "What was transmitted, for a matched filter. An lfm sweep is centred on 0 Hz, and "
               "falls if BANDWIDTH is negative. A recording is WAV, SigMF, or raw samples at the "
               "stream's rate with their format as the extension, such as code.cf32.",
       .value = stored_in(&PulseSearch::waveform, maybe(waveform(), "none")),
       .group = "signal's shape"},
      {"dedispersion", "METHOD",
       "How a dm is undone: in the voltages, or by adding up the power of sub-bands. auto takes "
       "sub-bands where they lose at most 0.5 dB at min-width, and the voltages would be far more "
       "work.",
       stored_in(&PulseSearch::dedispersion,
                 choice<Dedispersion>({"auto", "coherent", "incoherent"}))},
      {"min-width", "WIDTH",
       "The narrowest pulse to search for. A wider one needs fewer trials of dm.",
       stored_in(&PulseSearch::min_width, width_codec())},
      {"max-width", "WIDTH",
       "The widest pulse to search for. The widths between are the powers of two.",
       stored_in(&PulseSearch::max_width, width_codec())},
      {"block-size", "N",
       "Samples that are filtered at once, a power of two. auto follows from the longest "
       "smear or the waveform.",
       stored_in(&PulseSearch::block_size, maybe(block_size_codec(), "auto"))},
  };
}

PlanNotes pulse_notes(const Search& search, const Plan& plan) {
  const auto& pulse = std::get<PulseSearch>(search.detector);
  const Plan::Pulses& sizes = plan.pulses.value();
  const auto lasting = [&](std::int64_t samples) {
    return fmt::format(
        "{} sample{} ({})", samples, samples == 1 ? "" : "s",
        roughly(static_cast<double>(samples) / search.input.sample_rate_hz, Unit::seconds));
  };
  PlanNotes notes{fmt::format("{} trial{} at widths of {} to {} samples", plan.trials,
                              plan.trials == 1 ? "" : "s", sizes.min_width, sizes.max_width)};
  if (pulse.dm) {
    std::string method = "coherent, in the voltages, with no loss to sub-bands";
    if (const auto& bands = sizes.sub_bands) {
      notes.summary += fmt::format(" in {} sub-bands", bands->channels);
      method = fmt::format(
          "incoherent, in {} sub-bands with a spectrum every {}; a pulse of min-width loses up to "
          "{:.1f} dB",
          bands->channels, lasting(bands->hop_samples), bands->loss_db);
    }
    notes.rows = {{"method", method},
                  {"DMs", describe_bank(plan, Unit::dispersion)},
                  {"smear", "up to " + lasting(sizes.filter_samples)}};
  } else if (pulse.waveform) {
    notes.rows.emplace_back(
        "waveform", describe_waveform(*pulse.waveform) + ", " + lasting(sizes.filter_samples));
  } else {
    notes.rows.emplace_back("filter", "none: the envelope is searched");
  }
  if (pulse.dm || pulse.waveform) notes.rows.emplace_back("blocks", lasting(sizes.block_samples));
  std::string widths = lasting(sizes.min_width);
  if (sizes.max_width > sizes.min_width) {
    widths += " to " + lasting(sizes.max_width);
    if (!sizes.sub_bands) {
      widths += fmt::format("; the threshold falls to {:.1f} dB at the widest",
                            sizes.widest_threshold_db);
    }
  }
  notes.rows.emplace_back("widths", widths);
  return notes;
}

const char* cause_of_pulse_memory(const Search& search) {
  const auto& pulse = std::get<PulseSearch>(search.detector);
  if (pulse.waveform) return "waveform";
  return pulse.dm ? "dm" : "max-width";
}

std::vector<std::string> pulse_savings(const Search& /*search*/, const Plan& plan, double excess) {
  if (plan.trials == 1) return {};
  return {"narrow dm, or raise min-width for a larger step: " + describe_excess(plan, excess)};
}

Plan plan_either(const Search& search, const Backend& backend) {
  return (incoherent::is_chosen(search, backend) ? incoherent::plan : pulse::plan)(search, backend);
}

std::unique_ptr<Detector> make_either(const Search& search, const Backend& backend,
                                      std::uint64_t first_track) {
  const auto make = incoherent::is_chosen(search, backend) ? incoherent::make : pulse::make;
  return make(search, backend, first_track);
}

}  // namespace

Width Width::parse(std::string_view text) {
  const std::string word = lower(trim(text));
  const auto has_unit = [&](std::string_view unit) { return word.ends_with(unit); };
  if (std::ranges::any_of(std::array{"s", "sec", "min", "h", "d"}, has_unit)) {
    return {Bounds{Unit::seconds, 0, kMaxWidthS, Bounds::Ends::not_min}.parse(text), true};
  }
  return {Bounds{Unit::count, 1, kMaxPulseWidth}.parse(text), false};
}

DetectorKind PulseSearch::kind() {
  Field boxcar = field("boxcar_snr", "S/N", Unit::ratio, &Estimate::boxcar_snr);
  boxcar.last_in_csv = true;
  return {.name = "pulse",
          .title = "Pulse detector",
          .finds = "plain, dispersed or coded pulses",
          .noun = "pulse",
          .span_label = "width",
          .settings = pulse_settings(),
          .fields = {field("offset_hz", "", Unit::hertz, &Estimate::offset_hz),
                     field("freq_hz", "frequency", Unit::hertz, &Estimate::freq_hz),
                     field("dm", "DM", Unit::dispersion, &Estimate::dm), boxcar},
          .plan = plan_either,
          .make = make_either,
          .describe = pulse_notes,
          .cause_of_memory = cause_of_pulse_memory,
          .savings = pulse_savings,
          .takes_spectra = true};
}

}  // namespace chirpd::dsp
