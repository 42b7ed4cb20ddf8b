// What every registered format promises, tried on each of the fuzzers' seeds that it claims.
#include <archive.h>
#include <archive_entry.h>
#include <gtest/gtest.h>

#include <array>
#include <filesystem>
#include <random>
#include <vector>

#include "io/formats/registry.hpp"
#include "tests/io/formats/reading.hpp"

namespace chirpd::io {
namespace {

struct Packer {
  const char* suffix;
  int (*add_filter)(archive*);
};

constexpr auto kPackers = std::to_array<Packer>({{".gz", archive_write_add_filter_gzip},
                                                 {".xz", archive_write_add_filter_xz},
                                                 {".zst", archive_write_add_filter_zstd}});

std::string packed(const Packer& packer, const std::string& bytes) {
  std::string result(2 * bytes.size() + 4096, '\0');
  std::size_t size = 0;
  archive* writer = archive_write_new();
  archive_entry* entry = archive_entry_new();
  EXPECT_EQ(packer.add_filter(writer), ARCHIVE_OK);
  archive_write_set_options(writer, "compression-level=1");
  archive_write_set_format_raw(writer);
  archive_write_set_bytes_in_last_block(writer, 1);
  archive_write_open_memory(writer, result.data(), result.size(), &size);
  archive_entry_set_filetype(entry, AE_IFREG);
  archive_write_header(writer, entry);
  archive_write_data(writer, bytes.data(), bytes.size());
  archive_entry_free(entry);
  archive_write_free(writer);
  return result.substr(0, size);
}

std::string random_bytes(std::size_t count) {
  std::mt19937 random(1);
  std::string bytes(count, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

class EveryFormat : public testing::TestWithParam<std::size_t> {
 protected:
  struct Example {
    std::string file;
    std::string samples;
  };

  void SetUp() override {
    folder_.write("a.sigmf-data", random_bytes(120));  // For a seed that is only metadata.
    for (const auto& seed :
         std::filesystem::recursive_directory_iterator(CHIRPD_SOURCE_DIR "/tests/fuzz/seeds")) {
      if (!seed.is_regular_file()) continue;
      const std::string file = test::read_file(seed.path());
      Candidate candidate(write(file));
      if (&recording_format_of(candidate) != &format()) continue;
      const auto whole = read_or_refuse(candidate.path());
      if (whole && whole->warnings.empty() && !whole->bytes.empty() && examples_.size() < 12) {
        examples_.push_back({file, whole->bytes});
      }
    }
    ASSERT_FALSE(examples_.empty()) << "tests/fuzz/seeds needs a sound file of this format";
  }

  static const RecordingFormat& format() { return recording_formats()[GetParam()]; }

  std::string write(std::string_view bytes, const char* suffix = "") const {
    return folder_.write(std::string("a") + format().extension + suffix, bytes);
  }

  /// Empty for a refusal, which must name the file.
  static std::optional<test::Contents> read_or_refuse(const std::string& path) {
    try {
      return test::read_all(path);
    } catch (const RecordingError& error) {
      EXPECT_PRED_FORMAT2(testing::IsSubstring, path, error.what());
      return std::nullopt;
    }
  }

  test::FreshFolder folder_;
  std::vector<Example> examples_;
};

TEST_P(EveryFormat, GivesTheSameBytesHoweverTheReadsAreCut) {
  for (const auto& [file, samples] : examples_) {
    for (const std::size_t piece : {1U, 3U, 61U, 1U << 22U}) {
      EXPECT_EQ(test::read_all(write(file), piece).bytes, samples) << piece;
    }
  }
}

TEST_P(EveryFormat, GoesOnFromWhereItHasPassedTo) {
  for (const auto& [file, samples] : examples_) {
    const std::string path = write(file);
    const std::uint64_t most = open_recording(path)->passable_bytes();
    ASSERT_LE(most, samples.size());
    for (const std::uint64_t bytes : {most / 3, most / 2, most}) {
      const auto recording = open_recording(path);
      recording->pass(bytes);
      std::string rest;
      for (char byte = 0; recording->read(std::as_writable_bytes(std::span(&byte, 1))) > 0;)
        rest += byte;
      EXPECT_EQ(rest, samples.substr(bytes));
    }
  }
}

TEST_P(EveryFormat, WarnsOfOrRefusesAFileThatIsCutAmongItsSamples) {
  for (const auto& [file, samples] : examples_) {
    if (file == samples) continue;  // Bare samples state no length.
    std::vector<test::Contents> cuts;
    for (std::size_t size = 0; size < file.size(); ++size) {
      const auto cut = read_or_refuse(write(file.substr(0, size)));
      cuts.push_back(cut.value_or(test::Contents{{}, "", "refused"}));
      EXPECT_TRUE(samples.starts_with(cuts.back().bytes)) << size;
    }
    // A cut between two runs of samples may leave a sound, shorter file.
    for (std::size_t size = 1; size + 1 < cuts.size(); ++size) {
      if (cuts[size - 1].bytes != cuts[size].bytes && cuts[size].bytes != cuts[size + 1].bytes) {
        EXPECT_NE(cuts[size].warnings, "") << size;
      }
    }
  }
}

TEST_P(EveryFormat, GivesTheSameCompressedAsPlain) {
  for (const Packer& packer : kPackers) {
    for (const auto& [file, samples] : examples_) {
      const RecordingInfo plain = test::read_all(write(file)).info;
      const test::Contents got = test::read_all(write(packed(packer, file), packer.suffix), 61);
      EXPECT_EQ(got.bytes, samples) << packer.suffix;
      EXPECT_EQ(got.warnings, "");
      EXPECT_EQ(got.info.kind, plain.kind);
      EXPECT_EQ(got.info.format, plain.format);
      EXPECT_EQ(got.info.sample_rate_hz, plain.sample_rate_hz);
    }
  }
}

TEST_P(EveryFormat, WarnsOfOrRefusesACompressedFileThatIsCut) {
  for (const Packer& packer : kPackers) {
    const std::string whole = packed(packer, examples_.front().file);
    for (std::size_t size = 0; size < whole.size(); ++size) {
      const auto cut = read_or_refuse(write(whole.substr(0, size), packer.suffix));
      EXPECT_TRUE(!cut || !cut->warnings.empty()) << packer.suffix << " " << size;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Registered, EveryFormat,
                         testing::Range<std::size_t>(0, recording_formats().size()),
                         [](const testing::TestParamInfo<std::size_t>& row) {
                           std::string name(recording_formats()[row.param].name);
                           std::erase(name, '-');
                           return name;
                         });

TEST(CompressedRecording, KeepsTheFactsInItsNameAndMayBeJoinedOrPiped) {
  const test::FreshFolder folder;
  const std::string samples = random_bytes(300'000);
  for (const Packer& packer : kPackers) {
    const std::string once = packed(packer, samples);
    const test::Contents got = test::read_all(
        folder.write(std::string("x_433.92M_250k.cu8") + packer.suffix, once + once));
    EXPECT_TRUE(got.bytes == samples + samples) << packer.suffix;
    EXPECT_EQ(got.warnings, "");
    EXPECT_EQ(got.info.sample_rate_hz, 250e3);
    EXPECT_EQ(test::read_piped(packed(packer, "samples")).bytes, "samples");
  }
}

TEST(CompressedRecording, MayBeTheDatasetOfPlainMetadata) {
  const test::FreshFolder folder;
  const std::string meta = folder.write("a.sigmf-meta", R"({"global": {}})");
  const std::string data = folder.write("a.sigmf-data.gz", packed(kPackers[0], "0123"));
  for (const std::string& path : {meta, data, folder.path("a")}) {
    EXPECT_EQ(test::read_all(path).bytes, "0123") << path;
  }
}

TEST(CompressedRecording, WarnsOfAChangedSampleOrALostEnd) {
  const test::FreshFolder folder;
  // libarchive writes Zstandard with no checksum.
  for (const Packer& packer : std::span(kPackers).first(2)) {
    std::string bytes = packed(packer, random_bytes(300'000));
    bytes[200'000] = static_cast<char>(~bytes[200'000]);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "damaged",
                        test::read_all(folder.write("a.cu8", bytes)).warnings);
  }
  for (const Packer& packer : kPackers) {
    const std::string cut = packed(packer, random_bytes(900'000)).substr(0, 800'000);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "truncated",
                        test::read_all(folder.write("a.cu8", cut)).warnings);
  }
}

}  // namespace
}  // namespace chirpd::io
