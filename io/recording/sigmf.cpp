#include "io/recording/sigmf.hpp"

#include <fmt/core.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

namespace chirpd::io {
namespace {

using Json = nlohmann::json;

constexpr auto kMaxIndex = static_cast<double>(dsp::kMaxSampleIndex);

/// Reads a `.sigmf-meta` as it streams by: captures are taken one at a time and annotations are
/// passed over, so that a file with millions of either needs little memory.
class MetaReader {
 public:
  explicit MetaReader(const SigmfPair& pair) : pair_(pair) {
    info_.kind = "SigMF";
    const Json top = parse();
    if (!top.is_object() || !top.contains("global") || !top["global"].is_object()) {
      refuse("this is not SigMF metadata: it has no \"global\" object.");
    }
    if (const Json* rest = find(top, "captures"); rest && !(rest->is_array() && rest->empty())) {
      refuse("\"captures\" must be an array of objects.");
    }
    read_global(top["global"]);
  }

  std::unique_ptr<Recording> open() {
    auto recording = std::make_unique<Recording>(InputFile(pair_.data), std::move(info_));
    if (bad_time_) {
      recording->warn(
          fmt::format("core:datetime {} is not RFC 3339 with a time zone, such as "
                      "2026-03-01T12:00:00Z, and is not used.",
                      *bad_time_));
    }
    return recording;
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    throw RecordingError(pair_.meta, problem);
  }

  /// Null if the key is absent or null.
  static const Json* find(const Json& object, const char* key) {
    const auto found = object.find(key);
    return found == object.end() || found->is_null() ? nullptr : &*found;
  }

  /// Printable ASCII of a bounded length.
  static std::string shown(const Json& value) { return value.dump(-1, ' ', true).substr(0, 80); }

  std::optional<double> number(const Json& object, const char* key, double min, double max) const {
    const Json* value = find(object, key);
    if (value == nullptr) return std::nullopt;
    if (!value->is_number() || value->get<double>() < min || value->get<double>() > max) {
      refuse(fmt::format("{} is {}, but must be a number from {:g} to {:g}.", key, shown(*value),
                         min, max));
    }
    return value->get<double>();
  }

  std::optional<std::int64_t> whole(const Json& object, const char* key, double min = 0,
                                    double max = kMaxIndex) const {
    const auto value = number(object, key, min, max);
    if (!value) return std::nullopt;
    if (*value != std::floor(*value)) refuse(fmt::format("{} {} is not whole.", key, *value));
    return object[key].get<std::int64_t>();
  }

  Json parse() {
    if (InputFile(pair_.meta).size().value_or(0) > kMaxSigmfMetaBytes) {
      refuse(fmt::format("metadata may have at most {} MiB.", kMaxSigmfMetaBytes >> 20U));
    }
    std::string part;
    const auto keep = [&](int depth, Json::parse_event_t event, Json& value) {
      if (depth > kMaxSigmfDepth) {
        refuse(fmt::format("the JSON is nested more than {} deep.", kMaxSigmfDepth));
      }
      if (depth == 1 && event == Json::parse_event_t::key) {
        part = value.get<std::string>();
        return part == "global" || part == "captures";
      }
      if (depth == 2 && event == Json::parse_event_t::object_end && part == "captures") {
        read_capture(value);
        return false;
      }
      return true;
    };
    try {
      std::ifstream in(pair_.meta, std::ios::binary);
      if (in.peek() >= 0xfe) refuse("the file is UTF-16, but SigMF is UTF-8.");
      return Json::parse(in, keep);
    } catch (const Json::exception& error) {
      std::string_view reason = error.what();
      reason.remove_prefix(reason.find(' ') + 1);  // The library's code for the error.
      refuse(fmt::format("this is not JSON: {}.", reason.substr(0, reason.find("; last read"))));
    }
  }

  void read_capture(const Json& object) {
    if (written_.size() == kMaxSigmfCaptures) {
      refuse(fmt::format("a recording may have at most {} captures.", kMaxSigmfCaptures));
    }
    if (whole(object, "core:header_bytes").value_or(0) != 0) {
      refuse("core:header_bytes is not supported: the data file must hold only samples.");
    }
    const auto start = whole(object, "core:sample_start");
    if (!start && !written_.empty()) refuse("a capture after the first has no core:sample_start.");
    Capture capture{start.value_or(0),
                    number(object, "core:frequency", -dsp::kMaxFrequencyHz, dsp::kMaxFrequencyHz)};
    if (const auto index = whole(object, "core:global_index")) {
      if (!written_.empty() && *index - capture.sample != index_lead_) {
        refuse("core:global_index marks lost samples, which is not supported.");
      }
      index_lead_ = *index - capture.sample;
    }
    if (const Json* time = find(object, "core:datetime")) {
      if (time->is_string()) capture.time = parse_timestamp(time->get<std::string>());
      if (!capture.time && !bad_time_) bad_time_ = shown(*time);
    }
    if (!written_.empty() && capture.sample < written_.back().sample) {
      refuse(fmt::format("captures are out of order at core:sample_start {}.", capture.sample));
    }
    written_.push_back(capture);
  }

  void read_global(const Json& global) {
    if (const Json* only = find(global, "core:metadata_only"); only && *only == true) {
      refuse("core:metadata_only is set, so there are no samples.");
    }
    if (const Json* dataset = find(global, "core:dataset");
        dataset && *dataset != std::filesystem::path(pair_.data).filename().string()) {
      refuse("core:dataset is not supported: the samples must be in the .sigmf-data file.");
    }
    if (whole(global, "core:trailing_bytes").value_or(0) != 0) {
      refuse("core:trailing_bytes is not supported: the data file must hold only samples.");
    }
    if (const Json* type = find(global, "core:datatype")) {
      if (type->is_string()) info_.format = dsp::parse_sample_format(type->get<std::string>());
      if (!info_.format) {
        refuse(fmt::format("core:datatype {} is not a sample format: {}.", shown(*type),
                           dsp::kSampleFormatHelp));
      }
    }
    info_.sample_rate_hz =
        number(global, "core:sample_rate", dsp::kMinSampleRateHz, dsp::kMaxSampleRateHz);
    if (const auto channels = whole(global, "core:num_channels", 1, dsp::kMaxChannels)) {
      info_.channels = static_cast<int>(*channels);
    }
    place_captures(whole(global, "core:offset").value_or(0));
  }

  /// The specification counts captures from `core:offset`. A first capture below it shows a writer
  /// that counts from the start of the file.
  void place_captures(std::int64_t offset) {
    if (!written_.empty() && written_.front().sample < offset) offset = 0;
    for (Capture capture : written_) {
      capture.sample -= offset;
      if (capture.sample == info_.captures.back().sample) info_.captures.pop_back();
      info_.captures.push_back(capture);
    }
  }

  const SigmfPair& pair_;
  RecordingInfo info_;
  std::vector<Capture> written_;
  std::int64_t index_lead_ = 0;  ///< core:global_index minus core:sample_start.
  std::optional<std::string> bad_time_;
};

}  // namespace

std::optional<SigmfPair> sigmf_pair(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension != ".sigmf-meta" && extension != ".sigmf-data") return std::nullopt;
  const std::string stem = path.substr(0, path.size() - 4);
  if (path.back() == 'A') return SigmfPair{stem + "META", stem + "DATA"};
  return SigmfPair{stem + "meta", stem + "data"};
}

std::unique_ptr<Recording> open_sigmf(const SigmfPair& pair) { return MetaReader(pair).open(); }

std::string sigmf_metadata(const dsp::Input& input, std::span<const SigmfAnnotation> annotations) {
  Json meta;
  meta["global"] = {{"core:version", "1.2.0"},
                    {"core:datatype", dsp::to_string(input.format)},
                    {"core:sample_rate", input.sample_rate_hz},
                    {"core:num_channels", input.channels}};
  meta["captures"].push_back({{"core:sample_start", 0}, {"core:frequency", input.center_freq_hz}});
  meta["annotations"] = Json::array();
  for (const SigmfAnnotation& annotation : annotations) {
    meta["annotations"].push_back({{"core:sample_start", annotation.sample},
                                   {"core:sample_count", annotation.samples},
                                   {"core:freq_lower_edge", annotation.band.low_hz},
                                   {"core:freq_upper_edge", annotation.band.high_hz},
                                   {"core:label", annotation.label}});
  }
  return meta.dump(2) + '\n';
}

}  // namespace chirpd::io
