#include "daemon/check/plan_report.hpp"

#include <fmt/format.h>

#include <cmath>

#include "config/names.hpp"
#include "config/quantity.hpp"
#include "config/text.hpp"

namespace chirpd::daemon {
namespace {

using config::Unit;

/// To three figures: these are estimates.
std::string roughly(double value, Unit unit) {
  if (value == 0 || !std::isfinite(value)) return fmt::to_string(value);
  const double step = std::pow(10.0, std::floor(std::log10(std::abs(value))) - 2);
  return config::format_quantity(std::round(value / step) * step, unit);
}

std::string mebibytes(std::size_t bytes) {
  const double size = static_cast<double>(bytes) / (1 << 20);
  return fmt::format("{:.{}f} MiB", size, size < 1 ? 3 : size < 10 ? 1 : 0);
}

std::string row(std::string_view name, std::string_view value) {
  return fmt::format("  {:<12}{}\n", name, value);
}

std::string input_rows(const config::SampleFacts& facts) {
  const dsp::Input input = facts.input();
  return row("samples",
             fmt::format("{} at {}, centred on {}, {} channel{}", dsp::to_string(input.format),
                         config::format_quantity(input.sample_rate_hz, Unit::sample_rate),
                         config::format_quantity(input.center_freq_hz, Unit::hertz), input.channels,
                         input.channels == 1 ? "" : "s"));
}

std::string bank_row(std::string_view name, const dsp::Plan& plan, Unit unit) {
  const std::string low = roughly(plan.trial_min, unit);
  if (plan.trials == 1) return row(name, "1, at " + low);
  return row(name,
             fmt::format("{}, from {} to {}", plan.trials, low, roughly(plan.trial_max, unit)));
}

std::string waveform_text(const dsp::Waveform& waveform) {
  if (const auto* lfm = std::get_if<dsp::Lfm>(&waveform)) {
    return fmt::format("a sweep of {} in {}",
                       config::format_quantity(lfm->bandwidth_hz, Unit::hertz),
                       config::format_quantity(lfm->duration_s, Unit::seconds));
  }
  return config::printable(std::get<dsp::RecordedWaveform>(waveform).name);
}

std::string detector_rows(const dsp::ChirpSearch& /*chirp*/, const dsp::Input& /*input*/,
                          const dsp::Plan& plan) {
  return row("frames", fmt::format("{} samples, every {}; bins of {}", plan.frame_samples,
                                   plan.hop_samples, roughly(plan.resolution_hz, Unit::hertz))) +
         bank_row("chirp rates", plan, Unit::chirp_rate);
}

std::string detector_rows(const dsp::PulseSearch& pulse, const dsp::Input& input,
                          const dsp::Plan& plan) {
  const dsp::Plan::Pulses& pulses = plan.pulses.value();
  const auto lasting = [&](std::int64_t samples) {
    return fmt::format("{} sample{} ({})", samples, samples == 1 ? "" : "s",
                       roughly(static_cast<double>(samples) / input.sample_rate_hz, Unit::seconds));
  };
  std::string rows;
  if (pulse.dm) {
    rows = bank_row("DMs", plan, Unit::dispersion) +
           row("smear", "up to " + lasting(pulses.filter_samples));
  } else if (pulse.waveform) {
    rows = row("waveform", waveform_text(*pulse.waveform) + ", " + lasting(pulses.filter_samples));
  } else {
    rows = row("filter", "none: the envelope is searched");
  }
  if (pulse.dm || pulse.waveform) rows += row("blocks", lasting(pulses.block_samples));
  if (pulses.min_width == pulses.max_width) return rows + row("widths", lasting(pulses.min_width));
  return rows +
         row("widths", fmt::format("{} to {}; the threshold falls to {:.1f} dB at the widest",
                                   lasting(pulses.min_width), lasting(pulses.max_width),
                                   pulses.widest_threshold_db));
}

std::string detector_rows(const dsp::RangeDopplerSearch& radar, const dsp::Input& /*input*/,
                          const dsp::Plan& plan) {
  const dsp::Plan::Radar& map = plan.radar.value();
  const auto seconds = [](double value) { return config::format_quantity(value, Unit::seconds); };
  std::string order(config::name_of(radar.layout));
  if (radar.transmitters > 1) order += fmt::format(", {} transmitters in turn", radar.transmitters);
  return row("radar", radar.waveform
                          ? "pulsed, with " + waveform_text(*radar.waveform)
                          : "FMCW, at " + config::format_quantity(radar.slope_hz_s.value(),
                                                                  Unit::chirp_rate)) +
         row("pulses", fmt::format("{} samples, every {}; {}", radar.pulse_samples,
                                   seconds(radar.pulse_period_s), order)) +
         row("frames",
             fmt::format("{} pulses, every {}", radar.pulses, seconds(map.frame_period_s))) +
         row("range", fmt::format("resolution {:.4g} m, up to {:.6g} m", map.range_resolution_m,
                                  map.max_range_m)) +
         row("velocity", fmt::format("resolution {:.4g} m/s, up to {:.4g} m/s either way",
                                     map.velocity_resolution_m_s, map.max_velocity_m_s)) +
         row("CFAR",
             fmt::format("{}, guard {},{}, train {},{}; clutter {}", config::name_of(radar.cfar),
                         radar.guard.range, radar.guard.doppler, radar.train.range,
                         radar.train.doppler, config::name_of(radar.clutter)));
}

std::string search_rows(const config::StreamSettings& stream, const dsp::Plan& plan) {
  const dsp::Input input = stream.source.samples.input();
  std::string rows = std::visit(
      [&](const auto& search) { return detector_rows(search, input, plan); }, stream.detector);
  rows += row("work", fmt::format("{:.3g} cells a second", plan.cells_per_s));
  rows += row("threshold",
              fmt::format("{:.1f} dB, {:.2f} sigma; pfa {:.2g} a cell, false alarms {:.3g}/h",
                          plan.threshold_db, plan.threshold_sigma, plan.pfa,
                          plan.false_alarms_per_s * 3600));
  const std::string start = plan.warm_up_s > 0
                                ? "the first answer after " + roughly(plan.warm_up_s, Unit::seconds)
                                : "no warm-up";
  rows += row("latency", fmt::format("{} of signal after one ends; {}",
                                     roughly(plan.latency_s, Unit::seconds), start));
  std::string memory = mebibytes(plan.host_bytes) + " on the host";
  if (plan.device_bytes > 0) memory += ", " + mebibytes(plan.device_bytes) + " on the GPU";
  return rows + row("memory", memory + ", beside the ring");
}

}  // namespace

std::string plan_report(const RunPlan& plan) {
  std::string text =
      fmt::format("back end  {}\nevents    {}\ncontrol   {}\n", describe(plan.backend),
                  config::printable(plan.publish), config::printable(plan.control));
  if (!plan.publish_pmt.empty()) text += "PMTs      " + config::printable(plan.publish_pmt) + "\n";
  const config::ServiceSettings& service = plan.service;
  if (!service.http.empty()) text += "http      " + config::printable(service.http) + "\n";
  const auto add_store = [&](std::string_view name, const std::string& path, std::uint64_t bytes) {
    if (!path.empty())
      text += fmt::format("{:<10}{}, up to {}\n", name, config::printable(path), mebibytes(bytes));
  };
  add_store("journal", service.journal, service.journal_bytes);
  add_store("snippets", service.snippets, service.snippet_bytes);
  for (const StreamPlan& stream : plan.streams) {
    const io::SourceOptions& source = plan.sources[stream.source];
    text += fmt::format("\nstream {}\n", stream.settings.name);
    text += row("source", describe(source));
    if (stream.backend.device != plan.backend.device)
      text += row("back end", stream.backend.hardware);
    text +=
        row("ring", fmt::format("{}; when it is full, {}", mebibytes(source.buffer_bytes),
                                source.when_full == io::WhenFull::wait ? "the sender waits"
                                                                       : "samples are dropped"));
    if (stream.search) {
      text += input_rows(stream.settings.source.samples);
      text += search_rows(stream.settings, *stream.search);
    } else {
      text += row("search", "not planned or checked until a header gives format and sample-rate");
    }
  }
  return text;
}

std::string describe(const dsp::Backend& backend) {
  const std::string text = fmt::format("{} ({})", dsp::to_string(backend.kind), backend.hardware);
  return backend.reason.empty() ? text : text + ": " + backend.reason;
}

std::string describe(const io::SourceOptions& source) {
  if (source.radio) {
    const std::optional<double>& gain_db = source.radio->gain_db;
    return fmt::format("the radio {}, gain {}, {} ppm", config::printable(source.endpoint),
                       gain_db ? fmt::format("{} dB", *gain_db) : "automatic", source.radio->ppm);
  }
  return fmt::format("{} socket {} {}", source.subscribe ? "SUB" : "PULL",
                     source.bind ? "listening on" : "connecting to",
                     config::printable(source.endpoint));
}

}  // namespace chirpd::daemon
