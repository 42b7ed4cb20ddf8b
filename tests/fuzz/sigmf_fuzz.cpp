// A SigMF archive, or else metadata for a fixed dataset, which is also annotated, and read as a
// kept snippet's.
#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <numeric>
#include <string>
#include <utility>

#include "io/formats/archive_reader.hpp"
#include "io/formats/sigmf/sigmf_edit.hpp"
#include "io/snippets/kept_snippets.hpp"
#include "tests/fuzz/fresh_file.hpp"
#include "tests/fuzz/recording_checks.hpp"
#include "tests/fuzz/target.hpp"

namespace chirpd::fuzz {
namespace {

constexpr std::size_t kBlock = io::kTarBlockBytes;
constexpr std::size_t kChecksumAt = 148;
constexpr std::size_t kMagicAt = 257;

bool is_tar_header(std::string_view bytes) {
  return bytes.size() >= kBlock && bytes.substr(kMagicAt).starts_with("ustar");
}

/// A mutated header would never get past its checksum. One that starts with no digit stays wrong.
std::string with_checksums(std::string_view input) {
  std::string archive(input);
  for (std::size_t at = 0; at < archive.size(); at += kBlock) {
    if (!is_tar_header(input.substr(at)) || input[at + kChecksumAt] != '0') continue;
    const std::span header = std::span(archive).subspan(at, kBlock);
    std::ranges::fill(header.subspan(kChecksumAt, 8), ' ');
    unsigned sum = 0;
    for (const char c : header) sum += static_cast<unsigned char>(c);
    for (std::size_t digit = 6; digit-- > 0; sum /= 8) {
      header[kChecksumAt + digit] = static_cast<char>('0' + sum % 8);
    }
    header[kChecksumAt + 6] = '\0';
  }
  return archive;
}

void check_annotating(std::string_view text) {
  using Json = nlohmann::json;
  const std::array notes{io::SigmfAnnotation{5, 10, dsp::Band{1e3, 2e3}, "chirp", "a \"note\""}};
  io::EditedMetadata edited;
  try {
    edited = io::add_annotations("a", text, notes);
  } catch (const io::RecordingError&) {
    return;
  }
  require(io::add_annotations("a", edited.text, notes).text == edited.text,
          "annotating twice changes nothing", edited.text);
  Json before = Json::parse(text);
  Json after = Json::parse(edited.text);
  const Json old_list = std::exchange(before["annotations"], nullptr);
  const Json new_list = std::exchange(after["annotations"], nullptr);
  require(before == after, "annotating leaves the rest alone", edited.text);
  require(new_list.size() == old_list.size() + edited.added, "notes are added once", edited.text);
  for (const Json& old : old_list) {
    require(std::find(new_list.begin(), new_list.end(), old) != new_list.end(),
            "every annotation is kept", edited.text);
  }
}

struct Datasets {
  Datasets() {
    std::string samples(120, '\0');
    std::iota(samples.begin(), samples.end(), '\0');
    folder.write("a.sigmf-data", samples);
    folder.write("other.bin", samples);
  }

  test::ScratchFolder folder;
};

}  // namespace

bool try_input(std::string_view input) {
  static const Datasets datasets;
  // Apart from the datasets, so that `core:dataset` finds no earlier input.
  static const test::ScratchFolder archives;
  if (is_tar_header(input))
    return try_recording(fresh_file(archives, "a.sigmf", with_checksums(input)));
  check_annotating(input);
  require(io::snippet_kind("a", input, 1).starts_with('a'), "a snippet is of its stream's kind");
  return try_recording(fresh_file(datasets.folder, "a.sigmf-meta", input));
}

}  // namespace chirpd::fuzz
