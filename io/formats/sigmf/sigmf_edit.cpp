#include "io/formats/sigmf/sigmf_edit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <unordered_set>
#include <vector>

#include "io/formats/sigmf/sigmf.hpp"

namespace chirpd::io {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kGenerator = "chirpd";
constexpr std::string_view kBlanks = " \t\r\n";
constexpr double kMaxSchemaHz = 1e12;

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

/// The texts of a valid JSON array's items, or of an object's keys and values in turn.
std::vector<std::string_view> parts_of(std::string_view container) {
  std::vector<std::string_view> parts;
  std::size_t start = 1;
  std::size_t depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < container.size(); ++at) {
    const char c = container[at];
    if (c == '\\') ++at;
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    if (depth == 0 || (depth == 1 && (c == ',' || c == ':'))) {
      const std::string_view part = trimmed(container.substr(start, at - start));
      if (!part.empty()) parts.push_back(part);
      start = at + 1;
    }
  }
  return parts;
}

/// Two annotations of ours that agree in these are one detection, even if a user has relabelled it.
std::string identity(const Json& annotation) {
  std::string text;
  for (const char* key : {"core:sample_start", "core:sample_count", "core:freq_lower_edge",
                          "core:freq_upper_edge", "core:comment"}) {
    const auto found = annotation.find(key);
    if (found != annotation.end() && found->is_number()) {
      text += fmt::format("{}", found->get<long double>());
    } else if (found != annotation.end() && found->is_string()) {
      text += found->get_ref<const std::string&>();
    }
    text += '\n';
  }
  return text;
}

Json to_annotation(const SigmfAnnotation& note) {
  Json annotation{{"core:sample_start", note.sample},
                  {"core:sample_count", note.samples},
                  {"core:label", note.label},
                  {"core:comment", note.comment},
                  {"core:generator", kGenerator}};
  if (note.band && note.band->low_hz >= -kMaxSchemaHz && note.band->high_hz <= kMaxSchemaHz) {
    annotation["core:freq_lower_edge"] = note.band->low_hz;
    annotation["core:freq_upper_edge"] = note.band->high_hz;
  }
  return annotation;
}

class MetaEditor {
 public:
  MetaEditor(const std::string& path, std::string_view text) : path_(path), text_(text) {
    top_ = trimmed(text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0));
    if (!top_.starts_with('{') || !top_.ends_with('}') || top_.find('\0') != top_.npos ||
        !Json::accept(top_)) {
      refuse("this is not a JSON object.");
    }
    const std::vector<std::string_view> parts = parts_of(top_);
    if (parts.empty()) refuse("this is not SigMF metadata.");
    last_value_ = parts.back();
    for (std::size_t i = 0; i < parts.size(); i += 2) {
      if (Json::parse(parts[i]) != "annotations") continue;
      if (!list_.empty()) refuse("the key \"annotations\" is there twice.");
      list_ = parts[i + 1];
    }
    // The blanks before the first key show how the file is laid out.
    const std::string_view lead = top_.substr(1, offset_of(parts[0]) - offset_of(top_) - 1);
    if (const std::size_t end = lead.rfind('\n'); end != lead.npos) {
      indent_ = lead.substr(end + 1, 8);
      newline_ = lead.find('\r') == lead.npos ? "\n" : "\r\n";
    }
    if (list_.empty() || list_ == "null") return;
    if (!list_.starts_with('[')) refuse("\"annotations\" must be an array of objects.");
    for (const std::string_view item : parts_of(list_)) keep(item);
  }

  /// False if it is there already.
  bool add(const SigmfAnnotation& note) {
    const Json annotation = to_annotation(note);
    if (ours_.contains(identity(annotation))) return false;
    std::string text = "{";
    for (const auto& member : annotation.items()) {
      text += fmt::format("{}{}\"{}\": {}", text.size() > 1 ? "," : "", line(3), member.key(),
                          member.value().dump(-1, ' ', true, Json::error_handler_t::replace));
    }
    entries_.push_back({static_cast<long double>(note.sample), text + line(2) + '}'});
    return true;
  }

  std::string finish() {
    std::ranges::stable_sort(entries_, {}, &Entry::sample);
    const bool had_list = !list_.empty();
    const std::size_t at =
        had_list ? offset_of(list_) : offset_of(last_value_) + last_value_.size();
    std::string text(text_.substr(0, at));
    if (!had_list) text += fmt::format(",{}\"annotations\": ", line(1));
    text += '[';
    for (const Entry& entry : entries_) {
      text.append(&entry == entries_.data() ? "" : ",").append(line(2)).append(entry.text);
    }
    text.append(line(1)).append("]").append(text_.substr(at + list_.size()));
    if (text.size() > kMaxSigmfMetaBytes) {
      refuse(fmt::format("the annotations would take it past {} MiB.", kMaxSigmfMetaBytes >> 20U));
    }
    return text;
  }

 private:
  struct Entry {
    long double sample;  ///< It holds any 64-bit index.
    std::string text;
  };

  [[noreturn]] void refuse(std::string_view problem) const { throw RecordingError(path_, problem); }

  [[nodiscard]] std::size_t offset_of(std::string_view part) const {
    return static_cast<std::size_t>(part.data() - text_.data());
  }

  [[nodiscard]] std::string line(int level) const {
    std::string text(newline_);
    while (level-- > 0) text += indent_;
    return text;
  }

  void keep(std::string_view item) {
    const Json annotation = Json::parse(item);
    const auto start = annotation.find("core:sample_start");
    if (start == annotation.end() || !start->is_number()) {
      refuse(
          fmt::format("annotation {} has no number as its core:sample_start, so the annotations "
                      "cannot be sorted.",
                      entries_.size() + 1));
    }
    const auto maker = annotation.find("core:generator");
    if (maker != annotation.end() && *maker == kGenerator) ours_.insert(identity(annotation));
    entries_.push_back({start->get<long double>(), std::string(item)});
  }

  const std::string& path_;
  std::string_view text_;
  std::string_view top_;  ///< This and the next two lie within `text_`.
  std::string_view last_value_;
  std::string_view list_;
  std::string_view newline_;
  std::string_view indent_;
  std::vector<Entry> entries_;
  std::unordered_set<std::string> ours_;
};

}  // namespace

EditedMetadata add_annotations(const std::string& path, std::string_view text,
                               std::span<const SigmfAnnotation> notes) {
  MetaEditor editor(path, text);
  std::size_t added = 0;
  for (const SigmfAnnotation& note : notes) added += editor.add(note) ? 1U : 0U;
  return {added > 0 ? editor.finish() : std::string(text), added};
}

std::string sidecar_metadata(const std::string& dataset, std::uint64_t size,
                             const RecordingInfo& info, std::span<const Extent> extents) {
  const std::string name = std::filesystem::path(dataset).filename();
  if (name.find('\\') != name.npos || name.find_first_of(":*?\"<>|") == 0) {
    throw RecordingError(dataset, "core:dataset cannot hold this name. Rename the file.");
  }
  const Capture& first = info.captures.front();
  if (std::abs(first.center_freq_hz.value_or(0)) > kMaxSchemaHz) {
    throw RecordingError(dataset, "SigMF cannot hold a center-freq above 1 THz.");
  }
  const int channels = info.channels.value_or(1);
  const std::uint64_t sample_bytes = info.format.value().bytes() * static_cast<unsigned>(channels);
  nlohmann::ordered_json meta;
  meta["global"] = {{"core:version", "1.2.0"},
                    {"core:datatype", dsp::to_string(*info.format)},
                    {"core:sample_rate", info.sample_rate_hz.value()},
                    {"core:num_channels", channels},
                    {"core:dataset", name}};
  std::uint64_t end = 0;  // Of the samples so far, in the file.
  std::uint64_t bytes = 0;
  for (const Extent& extent : extents) {
    if (bytes % sample_bytes != 0) {
      throw RecordingError(dataset,
                           "a data chunk ends within a sample, which SigMF cannot describe.");
    }
    auto& capture = meta["captures"].emplace_back();
    capture["core:sample_start"] = bytes / sample_bytes;
    if (extent.offset > end) capture["core:header_bytes"] = extent.offset - end;
    if (first.center_freq_hz) capture["core:frequency"] = *first.center_freq_hz;
    if (first.time && end == 0) capture["core:datetime"] = to_string(*first.time);
    const std::uint64_t length = std::min(extent.bytes, size - std::min(size, extent.offset));
    end = extent.offset + length;
    bytes += length;
  }
  end -= std::min(end, bytes % sample_bytes);
  if (end < size) meta["global"]["core:trailing_bytes"] = size - end;
  meta["annotations"] = Json::array();
  try {
    return meta.dump(4) + '\n';
  } catch (const Json::type_error&) {
    throw RecordingError(dataset, "SigMF needs a name in UTF-8. Rename the file.");
  }
}

}  // namespace chirpd::io
