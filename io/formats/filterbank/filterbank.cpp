#include "io/formats/filterbank/filterbank.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "dsp/core/input.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/formats/decoded_recording.hpp"
#include "io/formats/keyed_header.hpp"
#include "io/formats/packing.hpp"

// The header is a list of keys, each a 4-byte length and a name, followed by a value whose type
// only the name tells. Then come the spectra, as [time][product][channel]. Values of fewer than 8
// bits fill a byte from its lowest bit up.
namespace chirpd::io {
namespace {

constexpr std::string_view kFilterbankMagic{"\x0c\0\0\0HEADER_START", 16};
constexpr std::size_t kMaxFilterbankHeaderBytes = std::size_t{64} << 10;

/// -121058.8 is -12:10:58.800.
std::string sexagesimal(double packed) {
  if (!(std::abs(packed) < 1e6)) return "";
  const std::string text = fmt::format("{:010.3f}", std::abs(packed));
  return fmt::format("{}{}:{}:{}", packed < 0 ? "-" : "", text.substr(0, 2), text.substr(2, 2),
                     text.substr(4));
}

KeyedHeader read_filterbank_header(InputFile& file) {
  constexpr auto kWhole = std::to_array<std::string_view>(
      {"telescope_id", "machine_id", "data_type", "barycentric", "pulsarcentric", "nbits",
       "nsamples", "nchans", "nifs", "nbeams", "ibeam", "nbins"});
  constexpr auto kReal = std::to_array<std::string_view>(
      {"az_start", "za_start", "tstart", "tsamp", "fch1", "foff", "refdm", "refrf", "period"});
  KeyedHeader header(file.name(), "filterbank");
  const auto take = [&](std::uint64_t count) {
    if (file.position() + count > kMaxFilterbankHeaderBytes) {
      header.refuse(fmt::format("the filterbank header is damaged, or has more than {} bytes.",
                                kMaxFilterbankHeaderBytes));
    }
    std::string bytes = file.take(count);
    if (bytes.size() < count) header.refuse("the filterbank header is truncated.");
    return bytes;
  };
  const auto number = [&](std::size_t bytes) { return little_endian(take(bytes), 0, bytes); };
  take(kFilterbankMagic.size());
  for (std::string key = take(number(4)); key != "HEADER_END"; key = take(number(4))) {
    if (std::ranges::find(kWhole, key) != kWhole.end()) {
      header.add(key, fmt::to_string(static_cast<std::int32_t>(number(4))));
    } else if (std::ranges::find(kReal, key) != kReal.end()) {
      header.add(key, fmt::to_string(std::bit_cast<double>(number(8))));
    } else if (key == "signed") {
      header.add(key, fmt::to_string(number(1)));
    } else if (key == "src_raj" || key == "src_dej") {
      header.add(key, sexagesimal(std::bit_cast<double>(number(8))));
    } else if (key == "source_name" || key == "rawdatafile") {
      header.add(key, take(number(4)));
    } else if (key == "FREQUENCY_START") {
      header.refuse("a table of channel frequencies is not supported, only fch1 and foff.");
    } else {
      header.refuse(
          fmt::format("the filterbank header has the unknown key {}, so where the "
                      "spectra start cannot be told.",
                      dsp::quote(key)));
    }
  }
  return header;
}

struct SpectrumLayout {
  dsp::SampleFormat format;  ///< Of a value, once it has whole bytes.
  unsigned bits = 8;
  std::size_t channels = 1;
  std::size_t products = 1;  ///< Of the polarisations.
  bool falling = false;
};

class Filterbank final : public DecodedRecording {
 public:
  Filterbank(InputFile file, RecordingInfo info, const SpectrumLayout& layout)
      : DecodedRecording(std::move(file), std::move(info)), layout_(layout) {
    stride_ = {layout.channels * layout.products * layout.bits / 8,
               layout.channels * (layout.products == 1 ? layout.format.bytes() : sizeof(float))};
  }

 private:
  std::span<const std::byte> decode_next() override {
    constexpr std::size_t kBlockBytes = std::size_t{64} << 10;
    const std::size_t stride = stride_.stored;
    std::span<std::byte> bytes = fetch(std::max<std::size_t>(kBlockBytes / stride, 1) * stride);
    if (bytes.size() % stride != 0) note_truncation("a spectrum");
    bytes = bytes.first(bytes.size() - bytes.size() % stride);
    if (layout_.bits < 8) bytes = unpack(bytes);
    if (layout_.bits == 32) return arrange<float>(bytes);
    const bool is_signed = layout_.format.kind == dsp::SampleFormat::Kind::signed_integer;
    if (layout_.bits == 16) {
      return is_signed ? arrange<std::int16_t>(bytes) : arrange<std::uint16_t>(bytes);
    }
    return is_signed ? arrange<std::int8_t>(bytes) : arrange<std::uint8_t>(bytes);
  }

  std::span<std::byte> unpack(std::span<const std::byte> bytes) {
    const Packing counts{layout_.bits, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}};
    unpacked_.resize(bytes.size() * 8 / layout_.bits);
    counts.unpack(bytes, {.count = unpacked_.size()}, unpacked_.data(), 1);
    return unpacked_;
  }

  template <class T>
  std::span<const std::byte> arrange(std::span<std::byte> bytes) {
    const std::span values(reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T));
    if (layout_.products == 1) return rising(values);
    const std::size_t channels = layout_.channels;
    total_.clear();
    for (std::size_t at = 0; at < values.size(); at += channels * layout_.products) {
      const std::span<const T> second = values.subspan(at + channels, channels);
      // Four products are two powers and their cross terms, or Stokes I, Q, U and V. The header
      // does not say which, but only Q can be negative where I is not.
      if (!stokes_) {
        const auto negative = [](T value) { return static_cast<float>(value) < 0; };
        stokes_ = layout_.products == 4 && std::ranges::any_of(second, negative) &&
                  std::ranges::none_of(values.subspan(at, channels), negative);
      }
      for (std::size_t i = 0; i < channels; ++i) {
        total_.push_back(static_cast<float>(values[at + i]) +
                         (*stokes_ ? 0 : static_cast<float>(second[i])));
      }
    }
    return rising(std::span(total_));
  }

  template <class T>
  [[nodiscard]] std::span<const std::byte> rising(std::span<T> values) const {
    for (std::size_t at = 0; layout_.falling && at < values.size(); at += layout_.channels) {
      std::ranges::reverse(values.subspan(at, layout_.channels));
    }
    return std::as_bytes(values);
  }

  SpectrumLayout layout_;
  std::optional<bool> stokes_;
  std::vector<std::byte> unpacked_;
  std::vector<float> total_;
};

SpectrumLayout spectrum_layout(const KeyedHeader& header) {
  using Kind = dsp::SampleFormat::Kind;
  if (const std::size_t type = header.count("data_type", 0, 1e9, 1); type > 1) {
    header.refuse(
        fmt::format("its data_type is {}, such as a time series or a folded profile. "
                    "Only 1, a filterbank, is supported.",
                    type));
  }
  SpectrumLayout layout{.format = {},
                        .bits = static_cast<unsigned>(header.count("nbits", 1, 32)),
                        .channels = header.count("nchans", 1, dsp::kMaxSpectrumChannels),
                        .products = header.count("nifs", 1, 4, 1)};
  if (!std::has_single_bit(layout.bits) || layout.products == 3) {
    header.refuse(
        fmt::format("it has nbits {} and nifs {}. They may be 1, 2, 4, 8, 16 or 32, and "
                    "1, 2 or 4.",
                    layout.bits, layout.products));
  }
  if (layout.channels * layout.products * layout.bits % 8 != 0) {
    header.refuse(fmt::format("{} channels of {} bits do not fill whole bytes.", layout.channels,
                              layout.bits));
  }
  const bool is_signed = layout.bits >= 8 && header.count("signed", 0, 255, 0) != 0;
  layout.format = {layout.bits == 32 ? Kind::floating
                   : is_signed       ? Kind::signed_integer
                                     : Kind::unsigned_integer,
                   static_cast<std::uint8_t>(std::max(layout.bits, 8U)), false};
  return layout;
}

}  // namespace

bool is_filterbank(Candidate& candidate) {
  const std::string_view start = candidate.file().peek(kFilterbankMagic.size());
  return start == kFilterbankMagic ||
         (kFilterbankMagic.starts_with(start) && extension_of(candidate.name()) == ".fil");
}

std::unique_ptr<Recording> open_filterbank(Candidate& candidate) {
  const KeyedHeader header = read_filterbank_header(candidate.file());
  SpectrumLayout layout = spectrum_layout(header);
  const double step_hz = header.megahertz("foff");
  const double center_hz =
      header.megahertz("fch1") + step_hz * static_cast<double>(layout.channels - 1) / 2;
  if (step_hz == 0 || std::abs(center_hz) > dsp::kMaxFrequencyHz) {
    header.refuse(fmt::format("the header's foff, {} MHz, makes no band.", step_hz / 1e6));
  }
  layout.falling = step_hz < 0;
  const double mjd = header.number("tstart", -1e12, 1e12, 0);
  const std::string source = "the filterbank header";
  RecordingInfo info{
      .kind = "filterbank",
      .format = layout.products == 1 ? layout.format : dsp::SampleFormat{.complex = false},
      .sample_rate_hz = header.rate_hz("tsamp", 1),
      .channels = static_cast<int>(layout.channels),
      .channel_hz = std::abs(step_hz),
      .captures = {{.center_freq_hz = center_hz, .time = mjd > 0 ? from_mjd(mjd) : std::nullopt}},
      .from = {source, source, source, source, source},
      .target = header.target("source_name", "src_raj", "src_dej"),
      .falling_channels = layout.falling};
  return std::make_unique<Filterbank>(std::move(candidate.file()), std::move(info), layout);
}

}  // namespace chirpd::io
