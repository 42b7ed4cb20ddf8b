#include "io/stream/header.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "dsp/core/search.hpp"

namespace chirpd::io {
namespace {

using Json = nlohmann::json;

struct KnownKey {
  std::string_view name;
  std::string_view allowed;
};

constexpr std::array kKnownKeys = {
    KnownKey{"sample", "a whole number from 0 to 2^62"},
    KnownKey{"time", "an RFC 3339 time, such as \"2026-03-01T12:00:00.25Z\""},
    KnownKey{"format", dsp::kSampleFormatHelp},
    KnownKey{"sample_rate", "a number of Hz from 0.001 to 1e12"},
    KnownKey{"center_freq", "a number of Hz from -1e15 to 1e15"},
    KnownKey{"channels", "a whole number from 1 to 1024, or with a channel_width to 2^28"},
    KnownKey{"channel_width", "a number of Hz up to 1e12 for power spectra, or 0 for voltages"},
    KnownKey{"sideband", "\"upper\" or \"lower\""},
    KnownKey{"end", "true or false"},
    KnownKey{"frame_start", "true or false"},
    KnownKey{"sender", "text of up to 64 bytes"},
};

/// Past this a double no longer says which integer was written.
constexpr double kLargestExactDouble = 0x1p53;

/// Picks the known keys out of the parser's callbacks, so that no document is ever built.
class HeaderReader {
 public:
  [[nodiscard]] const Header& header() const { return header_; }

  bool null() { return depth_ > 0 || refuse("null"); }

  bool boolean(bool value) {
    if (at("end")) {
      header_.end = value;
    } else if (at("frame_start")) {
      header_.frame_start = value;
    } else {
      return passed_over() || refuse(value ? "true" : "false");
    }
    return true;
  }

  bool number_integer(std::int64_t value) {
    return take(static_cast<double>(value)) || refuse(fmt::to_string(value));
  }

  bool number_unsigned(std::uint64_t value) {
    if (at("sample") && value <= static_cast<std::uint64_t>(dsp::kMaxSampleIndex)) {
      header_.sample = static_cast<std::int64_t>(value);
      return true;
    }
    return take(static_cast<double>(value)) || refuse(fmt::to_string(value));
  }

  bool number_float(double value, const std::string& /*text*/) {
    return take(value) || refuse(fmt::to_string(value));
  }

  bool string(const std::string& value) {
    if (at("time")) {
      header_.time = parse_timestamp(value);
      if (header_.time) return true;
    } else if (at("format")) {
      header_.format = dsp::parse_sample_format(value);
      if (header_.format) return true;
    } else if (at("sideband") && (value == "upper" || value == "lower")) {
      header_.lower_sideband = value == "lower";
      return true;
    } else if (at("sender") && value.size() <= kMaxSenderName) {
      header_.sender = value;
      return true;
    }
    constexpr std::size_t kShown = 64;
    return passed_over() ||
           refuse(
               Json(value.substr(0, kShown)).dump(-1, ' ', true, Json::error_handler_t::replace));
  }

  bool binary(const Json::binary_t& /*value*/) { return refuse("binary data"); }

  bool start_object(std::size_t /*size*/) {
    return (depth_ == 0 || passed_over() || refuse("an object")) && descend();
  }
  bool start_array(std::size_t /*size*/) {
    return (passed_over() || refuse("an array")) && descend();
  }
  bool end_object() { return ascend(); }
  bool end_array() { return ascend(); }

  bool key(const std::string& name) {
    const auto* found = std::ranges::find(kKnownKeys, name, &KnownKey::name);
    known_ = depth_ == 1 && found != kKnownKeys.end() ? found : nullptr;
    return true;
  }

  static bool parse_error(std::size_t position, const std::string& /*token*/,
                          const Json::exception& /*error*/) {
    throw BadMessage(fmt::format("the header is not JSON: it goes wrong at byte {}", position));
  }

 private:
  [[nodiscard]] bool at(std::string_view name) const {
    return known_ != nullptr && known_->name == name;
  }
  [[nodiscard]] bool passed_over() const { return depth_ > 0 && known_ == nullptr; }

  bool take(double value) {
    if (at("sample") && value >= 0 && value < kLargestExactDouble && value == std::floor(value)) {
      header_.sample = static_cast<std::int64_t>(value);
    } else if (at("sample_rate") && value >= dsp::kMinSampleRateHz &&
               value <= dsp::kMaxSampleRateHz) {
      header_.sample_rate_hz = value;
    } else if (at("center_freq") && std::abs(value) <= dsp::kMaxFrequencyHz) {
      header_.center_freq_hz = value;
    } else if (at("channels") && value >= 1 && value <= dsp::kMaxSpectrumChannels &&
               value == std::floor(value)) {
      header_.channels = static_cast<int>(value);
    } else if (at("channel_width") && value >= 0 && value <= dsp::kMaxSampleRateHz) {
      header_.channel_hz = value;
    } else {
      return passed_over();
    }
    return true;
  }

  [[nodiscard]] bool refuse(std::string_view value) const {
    if (known_ == nullptr) throw BadMessage("the header is not a JSON object");
    throw BadMessage(
        fmt::format("the header's {} is {}; it takes {}", known_->name, value, known_->allowed));
  }

  bool descend() {
    if (++depth_ <= kMaxHeaderDepth) return true;
    throw BadMessage(fmt::format("the header is nested more than {} deep", kMaxHeaderDepth));
  }

  bool ascend() {
    --depth_;
    return true;
  }

  Header header_;
  const KnownKey* known_ = nullptr;  ///< Whose value comes next.
  int depth_ = 0;
};

}  // namespace

Header parse_header(std::string_view json) {
  if (json.size() > kMaxHeaderBytes) {
    throw BadMessage(
        fmt::format("the header has {} bytes, and the limit is {}", json.size(), kMaxHeaderBytes));
  }
  HeaderReader reader;
  Json::sax_parse(json.begin(), json.end(), &reader);
  const Header& header = reader.header();
  if (header.channels > dsp::kMaxChannels && !(header.channel_hz > 0)) {
    throw BadMessage(
        fmt::format("the header's channels is {}; without a channel_width it takes up to {}",
                    header.channels.value_or(0), dsp::kMaxChannels));
  }
  return header;
}

std::string write_header(const Header& header) {
  std::string json = "{";
  const auto add = [&json](std::string_view name, const auto& value) {
    json += fmt::format("{}\"{}\":{}", json.size() > 1 ? "," : "", name, value);
  };
  if (header.sample) add("sample", *header.sample);
  if (header.time) add("time", '"' + to_string(*header.time) + '"');
  if (header.format) add("format", '"' + dsp::to_string(*header.format) + '"');
  if (header.sample_rate_hz) add("sample_rate", *header.sample_rate_hz);
  if (header.center_freq_hz) add("center_freq", *header.center_freq_hz);
  if (header.channels) add("channels", *header.channels);
  if (header.channel_hz) add("channel_width", *header.channel_hz);
  if (header.lower_sideband) add("sideband", *header.lower_sideband ? "\"lower\"" : "\"upper\"");
  if (header.frame_start) add("frame_start", true);
  if (header.end) add("end", true);
  if (!header.sender.empty()) add("sender", Json(header.sender).dump());
  return json + "}";
}

}  // namespace chirpd::io
