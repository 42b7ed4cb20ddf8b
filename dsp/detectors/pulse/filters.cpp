#include "dsp/detectors/pulse/filters.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "dsp/cpu/host_transform.hpp"

namespace chirpd::dsp::pulse {
namespace {

/// A Gaussian edge, whose impulse response is 95 dB down at kTaperReach. It costs 0.1 dB.
double edge_taper(double frequency) {
  const double deviations = (0.5 - std::abs(frequency)) * 2 * kTaperReach - 3;
  return deviations > 6 ? 1 : std::erfc(-deviations / std::numbers::sqrt2) / 2;
}

/// The taper in each of `size` bins, with a mean power of 1.
auto unit_taper(std::int64_t size) {
  const auto taper = [size](std::int64_t bin) {
    return edge_taper(static_cast<double>(std::min(bin, size - bin)) / static_cast<double>(size));
  };
  double power = 0;
  for (std::int64_t bin = 0; bin < size; ++bin) power += std::pow(taper(bin), 2);
  return [taper, scale = std::sqrt(static_cast<double>(size) / power)](std::int64_t bin) {
    return static_cast<float>(taper(bin) * scale);
  };
}

/// Leaves the response, with a mean power of 1.
void load_response(const PulseDesign& design, cpu::HostTransform& values) {
  if (design.dispersed) {
    values.fill(unit_taper(values.size()));
    return;
  }
  values.fill(
      [&](std::int64_t n) { return n < std::ssize(design.waveform) ? design.waveform[n] : 0.0F; });
  values.forward();
  values.fill([&](std::int64_t bin) { return std::conj(values[bin]); });
}

}  // namespace

std::vector<std::complex<float>> block_response(const PulseDesign& design) {
  std::vector<std::complex<float>> response(design.block);
  const float scale = 1.0F / static_cast<float>(design.block);
  if (design.dispersed) {  // Needs no transform, which for a long block takes much memory.
    const auto taper = unit_taper(design.block);
    for (int bin = 0; bin < design.block; ++bin) response[bin] = taper(bin) * scale;
    return response;
  }
  cpu::HostTransform values(design.block);
  load_response(design, values);
  for (int bin = 0; bin < design.block; ++bin) response[bin] = values[bin] * scale;
  return response;
}

void fill_dispersion_turns(const PulseDesign& design, std::span<double> turns) {
  const double center_hz = design.input.center_freq_hz;
  for (int bin = 0; bin < design.block; ++bin) {
    const int index = 2 * bin < design.block ? bin : bin - design.block;
    const double offset_hz = design.input.sample_rate_hz * index / design.block;
    // The negative frequencies of real samples have been removed, and may lie below 0 Hz.
    const bool exists = design.input.format.complex || index >= 0;
    turns[bin] = design.dispersed && exists
                     ? kDispersion * std::pow(offset_hz / center_hz, 2) / (center_hz + offset_hz)
                     : 0;
  }
}

ResponseTraits response_traits(const PulseDesign& design) {
  if (!design.filtered()) return {};
  const std::size_t lags = design.dispersed ? kTaperReach : design.waveform.size();
  const auto size =
      static_cast<std::int64_t>(std::bit_ceil(std::max<std::size_t>(2 * lags, kTile)));
  ResponseTraits traits{std::vector<std::complex<float>>(lags), std::vector<float>(lags)};
  cpu::HostTransform values(size);
  load_response(design, values);
  std::vector<float> power(size);
  for (std::int64_t bin = 0; bin < size; ++bin)
    power[bin] = std::norm(values[bin]) / static_cast<float>(size);

  for (const double shift : {0.0, 0.5}) {
    values.fill([&](std::int64_t bin) {
      return std::polar(power[bin],
                        static_cast<float>(2 * std::numbers::pi * shift * values.frequency(bin)));
    });
    values.inverse();
    const auto at = [&](std::size_t lag) { return values[static_cast<std::int64_t>(lag)]; };
    if (shift == 0) {
      for (std::size_t lag = 0; lag < lags; ++lag) traits.correlation[lag] = at(lag);
      const auto edge = std::ranges::find_if(traits.correlation,
                                             [](auto value) { return std::abs(value) < 0.5F; });
      traits.lobe = 2 * static_cast<int>(edge - traits.correlation.begin()) - 1;
    }
    double energy = 0;
    for (int lag = -traits.lobe / 2 - 1; lag <= traits.lobe / 2; ++lag)
      energy += std::norm(values[lag]);
    for (std::size_t lag = 0; lag < lags; ++lag) {
      const float nearby = std::max({std::norm(at(lag)), std::norm(at(lag + 1)),
                                     std::norm(values[static_cast<std::int64_t>(lag) - 1])});
      traits.spread[lag] = std::max(traits.spread[lag], static_cast<float>(nearby / energy));
    }
  }
  return traits;
}

std::vector<float> response_bands(const ResponseTraits& traits, int bands) {
  cpu::HostTransform values(bands);
  const std::int64_t reach = bands / 2;
  for (std::int64_t lag = 0; lag < std::min(reach, std::ssize(traits.correlation)); ++lag) {
    const float weight = 1 - static_cast<float>(lag) / static_cast<float>(reach);
    values.set(-lag, std::conj(traits.correlation[lag]) * weight);
    values.set(lag, traits.correlation[lag] * weight);
  }
  values.forward();
  std::vector<float> power(bands);
  for (int band = 0; band < bands; ++band) power[band] = std::max(values[band].real(), 0.0F);
  return power;
}

}  // namespace chirpd::dsp::pulse
