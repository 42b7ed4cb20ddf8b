#include "io/formats/sigmf/sigmf.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <istream>
#include <nlohmann/json.hpp>

#include "dsp/core/settings/text.hpp"
#include "io/formats/archive_reader.hpp"

namespace chirpd::io {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr auto kMaxIndex = static_cast<double>(dsp::kMaxSampleIndex);

/// The keys that say how to read the samples.
constexpr auto kKeys = std::to_array<std::string_view>(
    {"core:dataset", "core:datatype", "core:datetime", "core:frequency", "core:global_index",
     "core:header_bytes", "core:metadata_only", "core:num_channels", "core:offset",
     "core:sample_rate", "core:sample_start", "core:trailing_bytes", "sdrangel:sample_rate",
     "chirpd:channel_width", "chirpd:sideband", "captures", "global"});

/// Keys of `global` that say where samples lie, and so cannot change with a capture.
constexpr std::array kLayoutKeys{"core:datatype", "core:num_channels", "core:trailing_bytes"};

/// The one of kKeys that `key` would be with its usual case and separators.
std::optional<std::string_view> meant_key(std::string_view key) {
  const auto letters = [](std::string_view name) {
    std::string text = dsp::lower(name);
    std::erase_if(text, [](char c) { return c == '_' || c == '-' || c == ':' || c == ' '; });
    return text;
  };
  static const auto plain = [&] {
    std::array<std::string, kKeys.size()> all;
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = letters(kKeys[i]);
    return all;
  }();
  const auto* found = std::ranges::find(plain, letters(key));
  if (found == plain.end()) return std::nullopt;
  return kKeys[static_cast<std::size_t>(found - plain.begin())];
}

/// Only the name tells of compression, since a dataset may start with any bytes.
InputFile open_part(const std::string& path) {
  if (plain_name(path) == path) return InputFile(path);
  return InputFile::decompressed(InputFile(path));
}

/// The next bytes of a file, as a stream.
class Window final : public std::streambuf {
 public:
  Window(InputFile& file, std::uint64_t bytes) : file_(file), left_(bytes) {}

 private:
  int_type underflow() override {
    const auto room = std::span(block_).first(std::min<std::uint64_t>(left_, block_.size()));
    const std::size_t count = file_.read(std::as_writable_bytes(room));
    left_ -= count;
    setg(block_.data(), block_.data(), block_.data() + count);
    return count == 0 ? traits_type::eof() : traits_type::to_int_type(block_[0]);
  }

  InputFile& file_;
  std::uint64_t left_;
  std::array<char, 16384> block_{};
};

/// Reads a `.sigmf-meta` as it streams by: captures are taken one at a time and annotations are
/// passed over, so that a file with millions of either needs little memory.
class MetaReader {
 public:
  /// The metadata is the next `bytes` of `file`, and messages call it `name`.
  MetaReader(std::string name, InputFile& file, std::uint64_t bytes) : name_(std::move(name)) {
    if (bytes > kMaxSigmfMetaBytes) {
      refuse(fmt::format("metadata may have at most {} MiB.", kMaxSigmfMetaBytes >> 20U));
    }
    const Json top = parse(file, bytes);
    if (!top.is_object() || !top.contains("global") || !top["global"].is_object()) {
      refuse("this is not SigMF metadata: it has no \"global\" object.");
    }
    if (const Json* rest = find(top, "captures"); rest && !(rest->is_array() && rest->empty())) {
      refuse("\"captures\" must be an array of objects.");
    }
    read_global(top["global"]);
  }

  static MetaReader of_file(const std::string& path) {
    InputFile file = open_part(path);
    MetaReader reader(path, file, file.size().value_or(kMaxSigmfMetaBytes));
    if (const std::string fault = file.check_rest(); !fault.empty()) reader.refuse(fault);
    reader.info_.meta_path = path;
    return reader;
  }

  /// A file's name, with no folder.
  [[nodiscard]] const std::optional<std::string>& dataset() const { return dataset_; }

  /// The dataset is the extent `whole` of `file`, which stands at or before it.
  std::unique_ptr<Recording> open(InputFile file, Extent whole, std::string_view kind) {
    std::vector<Extent> extents = slice(whole, file.size());
    info_.kind = kind;
    const std::string source = "the SigMF metadata";
    info_.from = {source, source, source, source, source};
    auto recording =
        std::make_unique<SlicedRecording>(std::move(file), std::move(info_), std::move(extents));
    if (cut_in_header_) recording->warn("the dataset is truncated within core:header_bytes.");
    if (bad_time_) {
      recording->warn(
          fmt::format("core:datetime {} is not a time with a zone, such as "
                      "2026-03-01T12:00:00Z, and is not used.",
                      *bad_time_));
    }
    return recording;
  }

  [[noreturn]] void refuse(std::string_view problem) const { throw RecordingError(name_, problem); }

 private:
  /// A capture as the metadata has it.
  struct Written {
    Capture capture;
    std::optional<std::int64_t> global_index;
    std::uint64_t header_bytes = 0;
  };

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

  /// Whether it is one of kKeys. A misspelt one would be passed over, and change the result.
  bool is_wanted(const std::string& key) const {
    if (std::ranges::find(kKeys, key) != kKeys.end()) return true;
    if (const auto meant = meant_key(key)) {
      refuse(fmt::format("the key {} must be spelt \"{}\".", shown(key), *meant));
    }
    return false;
  }

  Json parse(InputFile& file, std::uint64_t bytes) {
    using Event = Json::parse_event_t;
    std::string part;
    const auto keep = [&](int depth, Event event, Json& value) {
      if (depth > kMaxSigmfDepth) {
        refuse(fmt::format("the JSON is nested more than {} deep.", kMaxSigmfDepth));
      }
      if (depth == 0) return event != Event::array_start;
      if (depth == 1 && event == Event::key) {
        part = value.get<std::string>();
        if (is_wanted(part) && part.find(':') != std::string::npos) {
          refuse(fmt::format("{} must stand within \"global\" or a capture.", part));
        }
        return part == "global" || part == "captures";
      }
      if (part != "global" && part != "captures") return false;
      if (depth == 1 && part == "global" && event == Event::array_start) return false;
      const int key_depth = part == "global" ? 2 : 3;
      if (depth == key_depth && event == Event::key) {
        return is_wanted(value.get_ref<const std::string&>());
      }
      if (depth == 2 && part == "captures") {
        if (event == Event::object_start) return true;
        if (event != Event::object_end) refuse("\"captures\" must be an array of objects.");
        read_capture(value);
        return false;
      }
      return depth <= key_depth;
    };
    try {
      Window window(file, bytes);
      std::istream in(&window);
      if (window.sgetc() >= 0xfe) refuse("the file is UTF-16, but SigMF is UTF-8.");
      return Json::parse(in, keep);
    } catch (const Json::exception& error) {
      std::string_view reason = error.what();
      reason.remove_prefix(reason.find(' ') + 1);  // The library's code for the error.
      refuse(fmt::format("this is not JSON: {}.", reason.substr(0, reason.find("; last read"))));
    }
  }

  /// Recorders put each of these in `global`, in a capture, or in both.
  Capture read_tuning(const Json& object) {
    Capture capture{0,
                    number(object, "core:frequency", -dsp::kMaxFrequencyHz, dsp::kMaxFrequencyHz)};
    for (const char* key : {"sdrangel:sample_rate", "core:sample_rate"}) {
      if (const auto hz = number(object, key, dsp::kMinSampleRateHz, dsp::kMaxSampleRateHz)) {
        capture.sample_rate_hz = hz;
      }
    }
    if (const Json* time = find(object, "core:datetime")) {
      if (time->is_string()) capture.time = parse_timestamp(time->get<std::string>());
      if (!capture.time && !bad_time_) bad_time_ = shown(*time);
    }
    return capture;
  }

  [[noreturn]] void refuse_in_capture(std::string_view key) const {
    refuse(fmt::format("a capture has its own {}, which only \"global\" may set.", key));
  }

  void read_capture(const Json& object) {
    if (written_.size() == kMaxSigmfCaptures) {
      refuse(fmt::format("a recording may have at most {} captures.", kMaxSigmfCaptures));
    }
    const auto start = whole(object, "core:sample_start");
    if (!start && !written_.empty()) refuse("a capture after the first has no core:sample_start.");
    Capture capture = read_tuning(object);
    capture.sample = start.value_or(0);
    for (const char* key : kLayoutKeys) {
      const Json* value = find(object, key);
      if (value != nullptr && *layout_in_captures_.emplace(key, *value).first != *value) {
        refuse_in_capture(key);
      }
    }
    if (!written_.empty() && capture.sample < written_.back().capture.sample) {
      refuse(fmt::format("captures are out of order at core:sample_start {}.", capture.sample));
    }
    written_.push_back(
        {capture, whole(object, "core:global_index"),
         static_cast<std::uint64_t>(whole(object, "core:header_bytes").value_or(0))});
  }

  void read_dataset(const Json& value) {
    dataset_ = value.is_string() ? value.get<std::string>() : "";
    if (dataset_->empty() || dataset_ == "." || dataset_ == ".." ||
        dataset_->find_first_of(std::string_view("/\\\0", 3)) != std::string::npos) {
      refuse(fmt::format(
          "core:dataset is {}, but must name a file beside the metadata, with no folder.",
          shown(value)));
    }
  }

  void read_global(const Json& global) {
    if (const Json* dataset = find(global, "core:dataset")) read_dataset(*dataset);
    if (const Json* only = find(global, "core:metadata_only"); only && *only == true && !dataset_) {
      refuse("core:metadata_only is set, so there are no samples.");
    }
    trailing_bytes_ = static_cast<std::uint64_t>(whole(global, "core:trailing_bytes").value_or(0));
    if (const Json* type = find(global, "core:datatype")) {
      if (type->is_string()) info_.format = dsp::parse_sample_format(type->get<std::string>());
      if (!info_.format) {
        refuse(fmt::format("core:datatype {} is not a sample format: {}.", shown(*type),
                           dsp::kSampleFormatHelp));
      }
    }
    for (const auto& [key, value] : layout_in_captures_.items()) {
      if (value != global.value(key, Json(key == "core:num_channels" ? 1 : 0))) {
        refuse_in_capture(key);
      }
    }
    if (whole(global, "core:header_bytes").value_or(0) > 0) {
      refuse("core:header_bytes must stand in a capture, not in \"global\".");
    }
    info_.channel_hz = number(global, "chirpd:channel_width", 1e-12, dsp::kMaxSampleRateHz);
    if (const Json* side = find(global, "chirpd:sideband")) {
      if (*side != "upper" && *side != "lower") refuse("chirpd:sideband must be upper or lower.");
      info_.lower_sideband = *side == "lower";
    }
    const int most = info_.channel_hz ? dsp::kMaxSpectrumChannels : dsp::kMaxChannels;
    if (const auto channels = whole(global, "core:num_channels", 1, most)) {
      info_.channels = static_cast<int>(*channels);
    }
    place_captures(whole(global, "core:offset").value_or(0));
    fill_captures(read_tuning(global));
  }

  void fill_captures(const Capture& global) {
    for (Capture& capture : info_.captures) {
      if (!capture.center_freq_hz) capture.center_freq_hz = global.center_freq_hz;
      if (!capture.sample_rate_hz) capture.sample_rate_hz = global.sample_rate_hz;
    }
    Capture& first = info_.captures.front();
    if (!first.time) first.time = global.time;
    info_.sample_rate_hz = first.sample_rate_hz;
  }

  /// The specification counts captures from `core:offset`. A first capture below it shows a writer
  /// that counts from the start of the file.
  void place_captures(std::int64_t offset) {
    if (!written_.empty() && written_.front().capture.sample < offset) offset = 0;
    info_.meta_origin = offset;
    std::int64_t lead = 0;  // core:global_index minus core:sample_start.
    std::int64_t shift = 0;
    for (Written& entry : written_) {
      Capture& capture = entry.capture;
      const std::int64_t new_lead =
          entry.global_index ? *entry.global_index - capture.sample : lead;
      capture.sample -= offset;
      if (&entry != &written_.front() && capture.sample > 0) {
        shift = next_shift(capture.sample, shift, lead, new_lead);
      }
      lead = new_lead;
      capture.shift = shift;
      if (capture.sample == info_.captures.back().sample) info_.captures.pop_back();
      info_.captures.push_back(capture);
    }
  }

  /// A count that jumps ahead has lost samples. One that goes back starts the stream again at 0.
  std::int64_t next_shift(std::int64_t sample, std::int64_t shift, std::int64_t lead,
                          std::int64_t new_lead) const {
    if (new_lead < lead) return -sample;
    // Unsigned, since either term may be near 2^63.
    const auto as_unsigned = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
    const std::uint64_t lost = as_unsigned(new_lead) - as_unsigned(lead);
    const std::uint64_t index = as_unsigned(sample) + as_unsigned(shift);
    if (std::max(lost, index) > dsp::kMaxSampleIndex || lost + index > dsp::kMaxSampleIndex) {
      refuse("core:global_index takes the sample index past 2^62.");
    }
    return shift + static_cast<std::int64_t>(lost);
  }

  /// Leaves out each capture's header, and the trailer.
  std::vector<Extent> slice(Extent whole, std::optional<std::uint64_t> file_size) {
    std::uint64_t end = whole.bytes == Extent::kRest ? Extent::kRest : whole.offset + whole.bytes;
    if (trailing_bytes_ > 0) {
      if (end == Extent::kRest && !file_size) {
        refuse(
            "core:trailing_bytes needs a dataset that is a file, not a pipe, and not compressed.");
      }
      if (end == Extent::kRest) end = *file_size;
      if (end - whole.offset < trailing_bytes_) {
        refuse(fmt::format("core:trailing_bytes is {}, but the dataset has only {} bytes.",
                           trailing_bytes_, end - whole.offset));
      }
      end -= trailing_bytes_;
    }
    std::vector<Extent> extents;
    std::uint64_t at = whole.offset;
    std::int64_t sample = 0;
    for (const Written& entry : written_) {
      if (entry.header_bytes == 0) continue;
      const std::uint64_t bytes = bytes_of(entry.capture.sample - sample);
      if (at + bytes >= end) break;
      if (bytes > 0) extents.push_back({at, bytes});
      at += bytes + entry.header_bytes;
      sample = entry.capture.sample;
      if (at > dsp::kMaxSampleIndex) refuse("core:header_bytes add up to more than 2^62 bytes.");
    }
    cut_in_header_ = at > end;
    at = std::min(at, end);
    extents.push_back({at, end == Extent::kRest ? end : end - at});
    return extents;
  }

  std::uint64_t bytes_of(std::int64_t samples) const {
    if (samples == 0) return 0;
    if (!info_.format) refuse("core:header_bytes cannot be placed without core:datatype.");
    const auto each = static_cast<std::int64_t>(info_.format->bytes()) * info_.channels.value_or(1);
    if (samples > dsp::kMaxSampleIndex / each) refuse("core:sample_start lies past 2^62 bytes.");
    return static_cast<std::uint64_t>(samples * each);
  }

  std::string name_;
  RecordingInfo info_;
  std::vector<Written> written_;
  Json layout_in_captures_ = Json::object();
  std::optional<std::string> dataset_;
  std::uint64_t trailing_bytes_ = 0;
  bool cut_in_header_ = false;
  std::optional<std::string> bad_time_;
};

/// The path of a `core:dataset`. A link counts only if it stays in the metadata's folder.
std::string dataset_path(const MetaReader& meta, const SigmfPair& pair) {
  if (!meta.dataset() || *meta.dataset() == fs::path(plain_name(pair.data)).filename())
    return pair.data;
  const fs::path folder = fs::path(pair.meta).parent_path();
  const fs::path path =
      stored_name((folder.empty() && meta.dataset() == "-" ? "." : folder) / *meta.dataset());
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  if (error) meta.refuse(fmt::format("core:dataset {}: {}", path.string(), error.message()));
  if (!fs::equivalent(real.parent_path(), folder / ".", error) ||
      !fs::is_regular_file(real, error)) {
    meta.refuse(fmt::format("core:dataset {} is not a plain file in the metadata's folder.",
                            path.string()));
  }
  return path;
}

const TarMember& only_metadata(const std::string& archive, const TarListing& listing) {
  const TarMember* found = nullptr;
  for (const TarMember& member : listing.members) {
    // macOS adds a `._NAME` of attributes for each file.
    if (extension_of(member.name) != ".sigmf-meta" ||
        fs::path(member.name).filename().string().starts_with("._")) {
      continue;
    }
    if (found != nullptr && found->name != member.name) {
      throw RecordingError(archive,
                           fmt::format("the archive has several recordings, such as {} and {}. "
                                       "Unpack it with tar, and name one.",
                                       found->name, member.name));
    }
    found = &member;  // Of two with one name, tar keeps the later.
  }
  if (found != nullptr) return *found;
  throw RecordingError(
      archive, listing.truncated ? "the archive is truncated before any .sigmf-meta."
                                 : "this is a tar archive with no .sigmf-meta. Unpack it first.");
}

}  // namespace

std::optional<SigmfPair> sigmf_pair(const std::string& path) {
  const std::string extension = extension_of(path);
  if (extension != ".sigmf-meta" && extension != ".sigmf-data") return std::nullopt;
  const std::string stem = path.substr(0, path.size() - 4);
  if (path.back() == 'A') return SigmfPair{stem + "META", stem + "DATA"};
  return SigmfPair{stem + "meta", stem + "data"};
}

bool is_sigmf_pair(Candidate& candidate) { return sigmf_pair(candidate.name()).has_value(); }

std::unique_ptr<Recording> open_sigmf_pair(Candidate& candidate) {
  SigmfPair pair = sigmf_pair(candidate.name()).value();
  for (std::string* part : {&pair.meta, &pair.data}) {
    *part = stored_name(*part == candidate.name() ? candidate.path() : *part);
  }
  MetaReader meta = MetaReader::of_file(pair.meta);
  const std::string data = dataset_path(meta, pair);
  auto recording = meta.open(open_part(data), {}, "SigMF");
  if (std::error_code ignored; data != pair.data && fs::exists(pair.data, ignored)) {
    recording->warn(fmt::format("core:dataset names this file, so {} is not read.", pair.data));
  }
  return recording;
}

bool is_sigmf_archive(Candidate& candidate) {
  const std::string_view header = candidate.file().peek(kTarBlockBytes);
  return header.size() == kTarBlockBytes && header.substr(257, 5) == "ustar";
}

std::unique_ptr<Recording> open_sigmf_archive(Candidate& candidate) {
  InputFile& file = candidate.file();
  if (!file.progress())
    throw RecordingError(file.name(), "a SigMF archive cannot be read from a pipe.");
  const TarListing listing = list_tar(file);
  const TarMember& described = only_metadata(file.name(), listing);
  if (listing.truncated && described.offset + described.bytes > file.position()) {
    throw RecordingError(file.name(), "the archive is truncated within its .sigmf-meta.");
  }
  file.seek(described.offset);
  MetaReader meta(fmt::format("{}: {}", file.name(), described.name), file, described.bytes);
  const std::string wanted =
      meta.dataset() ? fs::path(described.name).replace_filename(*meta.dataset()).string()
                     : sigmf_pair(described.name).value().data;
  const auto data =
      std::ranges::find(listing.members.rbegin(), listing.members.rend(), wanted, &TarMember::name);
  if (data == listing.members.rend()) {
    meta.refuse(fmt::format("the archive {} no plain file {}.",
                            listing.truncated ? "is truncated, and has" : "has", wanted));
  }
  file.seek(data->offset);
  return meta.open(std::move(file), {data->offset, data->bytes}, "SigMF archive");
}

std::array<std::string, 2> sigmf_sidecar_names(const std::string& path) {
  return {fs::path(path).replace_extension(".sigmf-meta"), path + ".sigmf-meta"};
}

std::optional<std::string> find_sigmf_sidecar(const std::string& path) {
  std::exception_ptr fault;
  for (const std::string& name : sigmf_sidecar_names(path)) {
    if (std::error_code ignored; !fs::is_regular_file(name, ignored)) continue;
    try {
      if (MetaReader::of_file(name).dataset() == fs::path(path).filename().string()) return name;
    } catch (const RecordingError&) {
      fault = std::current_exception();
    }
  }
  if (fault) std::rethrow_exception(fault);
  return std::nullopt;
}

std::string sigmf_metadata(const dsp::Input& input, std::span<const SigmfAnnotation> annotations,
                           const std::optional<SigmfOrigin>& origin) {
  Json meta;
  meta["global"] = {{"core:version", "1.2.0"},
                    {"core:datatype", dsp::to_string(input.format)},
                    {"core:sample_rate", input.sample_rate_hz},
                    {"core:num_channels", input.channels}};
  if (input.holds_spectra()) meta["global"]["chirpd:channel_width"] = input.channel_hz;
  if (input.lower_sideband) meta["global"]["chirpd:sideband"] = "lower";
  if (input.holds_spectra() || input.lower_sideband) {
    meta["global"]["core:extensions"].push_back(
        {{"name", "chirpd"}, {"version", "1.0.0"}, {"optional", true}});
  }
  meta["captures"].push_back({{"core:sample_start", 0}, {"core:frequency", input.center_freq_hz}});
  if (origin) meta["captures"][0]["core:global_index"] = origin->sample;
  if (origin && origin->time) meta["captures"][0]["core:datetime"] = to_string(*origin->time);
  meta["annotations"] = Json::array();
  for (const SigmfAnnotation& annotation : annotations) {
    Json entry{{"core:sample_start", annotation.sample}, {"core:sample_count", annotation.samples}};
    if (annotation.band && *annotation.band != dsp::Band{}) {
      entry["core:freq_lower_edge"] = annotation.band->low_hz;
      entry["core:freq_upper_edge"] = annotation.band->high_hz;
    }
    entry["core:label"] = annotation.label;
    if (!annotation.comment.empty()) entry["core:comment"] = annotation.comment;
    meta["annotations"].push_back(std::move(entry));
  }
  return meta.dump(2) + '\n';
}

}  // namespace chirpd::io
