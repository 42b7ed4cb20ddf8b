#include "tests/dsp/scene.hpp"

#include "dsp/detectors/kind.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <numbers>
#include <random>

namespace chirpd::dsp::test {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

/// Cooley-Tukey on the smallest prime factor. `roots` has the whole transform's length.
void transform(const std::complex<double>* in, std::size_t stride, std::size_t size,
               const Signal& roots, std::complex<double>* out) {
  if (size == 1) {
    out[0] = in[0];
    return;
  }
  std::size_t radix = 2;
  while (size % radix != 0) ++radix;
  const std::size_t part = size / radix;
  for (std::size_t r = 0; r < radix; ++r) {
    transform(in + r * stride, stride * radix, part, roots, out + r * part);
  }
  if (radix == 2) {
    for (std::size_t k = 0; k < part; ++k) {
      const auto odd = out[k + part] * roots[k * stride];
      out[k + part] = out[k] - odd;
      out[k] += odd;
    }
    return;
  }
  const Signal parts(out, out + size);
  for (std::size_t k = 0; k < size; ++k) {
    out[k] = 0;
    for (std::size_t r = 0; r < radix; ++r) {
      out[k] += parts[r * part + k % part] * roots[r * k % size * stride];
    }
  }
}

void encode_component(double value, SampleFormat format, std::byte* out) {
  const std::size_t size = format.bits / 8U;
  if (format.kind != SampleFormat::Kind::floating) {
    const double full = std::exp2(format.bits - 1);
    const bool is_signed = format.kind == SampleFormat::Kind::signed_integer;
    const double level =
        std::clamp(value * full / 10, -full, full - 1) + (is_signed ? 0 : full - 0.5);
    const std::int64_t integer = std::llrint(level);
    std::memcpy(out, &integer, size);
  } else if (format.bits == 32) {
    const auto single = static_cast<float>(value);
    std::memcpy(out, &single, size);
  } else {
    std::memcpy(out, &value, size);
  }
  if (format.big_endian) std::reverse(out, out + size);
}

}  // namespace

unsigned seed_in_this_round(unsigned seed) {
  const int round = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
  return seed + 10007 * round;
}

Signal noise(std::int64_t samples, unsigned seed) {
  std::mt19937_64 random(seed_in_this_round(seed));
  Signal x(samples);
  for (auto& value : x) {
    const std::uint64_t bits = random();
    const double power = -std::log((static_cast<double>(bits >> 24) + 0.5) * 0x1p-40);
    value = std::polar(std::sqrt(power), kTurn * static_cast<double>(bits & 0xFFFFFF) * 0x1p-24);
  }
  return x;
}

void add(Signal& x, const Chirp& chirp, std::int64_t frame_samples) {
  const double amplitude =
      std::sqrt(std::pow(10, chirp.snr_db / 10) / static_cast<double>(frame_samples));
  for (std::int64_t n = 0; n < chirp.samples; ++n) {
    const double time_s =
        (static_cast<double>(n) - static_cast<double>(chirp.samples) / 2) / kRateHz;
    const double turns = time_s * (chirp.middle_hz + chirp.rate_hz_s * time_s / 2);
    x.at(chirp.start + n) += std::polar(amplitude, kTurn * (turns - std::floor(turns)));
  }
}

Signal dft(const Signal& x, int sign) {
  Signal roots(x.size());
  for (std::size_t k = 0; k < x.size(); ++k) {
    roots[k] =
        std::polar(1.0, sign * kTurn * static_cast<double>(k) / static_cast<double>(x.size()));
  }
  Signal out(x.size());
  transform(x.data(), 1, x.size(), roots, out.data());
  return out;
}

Signal filtered(const Signal& x, const std::function<double(double)>& gain) {
  Signal spectrum = dft(x);
  const auto size = static_cast<double>(x.size());
  for (std::size_t k = 0; k < x.size(); ++k) {
    spectrum[k] *= gain(std::fmod(static_cast<double>(k) / size + 0.5, 1.0) - 0.5) / size;
  }
  return dft(spectrum, 1);
}

std::vector<std::byte> encode(const Signal& x, SampleFormat format) {
  std::vector<std::byte> bytes(x.size() * format.bytes());
  for (std::size_t n = 0; n < x.size(); ++n) {
    std::byte* out = &bytes[n * format.bytes()];
    encode_component(x[n].real(), format, out);
    if (format.complex) encode_component(x[n].imag(), format, out + format.bits / 8);
  }
  return bytes;
}

Search search_of(std::int64_t fft_size, double widest_units) {
  const double widest_hz_s = widest_units * std::pow(kRateHz / static_cast<double>(fft_size), 2);
  Search search;
  search.input.sample_rate_hz = kRateHz;
  chirp_of(search).fft_size = fft_size;
  chirp_of(search).rates_hz_s = BankRange{-widest_hz_s, widest_hz_s, {}};
  return search;
}

ChirpSearch& chirp_of(Search& search) { return std::get<ChirpSearch>(search.detector); }

Findings scan(const Search& search, const Backend& backend, const Signal& x) {
  const auto detector = make_detector(search, backend);
  Findings findings;
  detector->push(encode(x, search.input.format), findings);
  detector->finish(findings);
  return findings;
}

Findings scan_in_pieces(const Search& search, const Backend& backend, const Signal& x,
                        std::size_t largest) {
  const auto detector = make_detector(search, backend);
  const std::vector<std::byte> bytes = encode(x, search.input.format);
  std::mt19937 random(1);
  Findings findings;
  for (std::span rest(bytes); !rest.empty();) {
    const std::size_t size = std::min<std::size_t>(rest.size(), random() % largest);
    detector->push(rest.first(size), findings);
    if (random() % 2 == 0) detector->drain(findings);
    rest = rest.subspan(size);
  }
  detector->finish(findings);
  return findings;
}

std::vector<Detection> reports_in(const Findings& findings) {
  std::vector<Detection> reports;
  for (const Finding& finding : findings) {
    if (const auto* report = std::get_if<Detection>(&finding)) reports.push_back(*report);
  }
  return reports;
}

std::vector<Detection> tracks_in(const Findings& findings) {
  std::map<std::uint64_t, Detection> best;
  for (const Detection& report : reports_in(findings)) {
    Detection& kept = best.try_emplace(report.track, report).first->second;
    if (report.snr_db > kept.snr_db) kept = report;
  }
  std::vector<Detection> tracks;
  tracks.reserve(best.size());
  for (const auto& entry : best) tracks.push_back(entry.second);
  std::sort(tracks.begin(), tracks.end(), [](const Detection& a, const Detection& b) {
    return a.sample != b.sample
               ? a.sample < b.sample
               : field_value(a.estimate, "offset_hz") < field_value(b.estimate, "offset_hz");
  });
  return tracks;
}

const ChirpEstimate& estimate_of(const Detection& detection) {
  return std::get<ChirpEstimate>(detection.estimate);
}

void expect_is(const Detection& detection, const Chirp& chirp, std::int64_t frame_samples) {
  const double bin_hz = kRateHz / static_cast<double>(frame_samples);
  EXPECT_LE(std::abs(detection.sample - chirp.start), frame_samples);
  EXPECT_LE(std::abs(detection.sample + detection.samples - chirp.start - chirp.samples),
            frame_samples);
  const double late_s = static_cast<double>(2 * (detection.sample - chirp.start) +
                                            detection.samples - chirp.samples) /
                        2 / kRateHz;
  const double true_hz = chirp.middle_hz + chirp.rate_hz_s * late_s;
  EXPECT_NEAR(std::remainder(estimate_of(detection).offset_hz - true_hz, kRateHz), 0, bin_hz);
  EXPECT_NEAR(estimate_of(detection).rate_hz_s, chirp.rate_hz_s, 2 * bin_hz * bin_hz);
}

}  // namespace chirpd::dsp::test
