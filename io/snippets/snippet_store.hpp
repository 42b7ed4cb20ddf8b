#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dsp/core/settings/setting.hpp"
#include "io/formats/sigmf/sigmf.hpp"
#include "io/snippets/kept_snippets.hpp"
#include "io/snippets/narrow_band.hpp"
#include "io/stream/timestamp.hpp"
#include "io/system/warn.hpp"
#include "io/system/worker.hpp"

namespace chirpd::io {

struct SnippetSettings {
  std::string path{};  ///< Empty for none.
  std::uint64_t limit_bytes = std::uint64_t{1} << 30;
};

[[nodiscard]] dsp::SettingList snippet_settings();

/// One stream's count of snippets.
struct SnippetTally {
  std::atomic<std::uint64_t> saved = 0;
  std::atomic<std::uint64_t> lost = 0;
};

struct Snippet {
  std::string name;  ///< From snippet_name().
  dsp::Input input;
  SigmfOrigin origin;
  std::vector<SigmfAnnotation> annotations;
  std::vector<std::byte> samples;
  std::shared_ptr<SnippetTally> tally;
  /// The store then saves only that. `origin` and the annotations still count the samples given.
  std::optional<NarrowBand> narrow{};
};

/// Such as `main_20260101T120000Z_0123456789abcdef_42.sigmf-meta`. The store takes only files with
/// names of this form for its own.
[[nodiscard]] std::string snippet_name(std::string_view stream, Timestamp time,
                                       std::string_view run, std::uint64_t seq);

/// 16 hexadecimal digits, which tell one run of a program from every other.
[[nodiscard]] std::string new_run_name();

/// Writes snippets into a folder on a thread of its own, and removes some to stay within a size
/// and to leave room on the disk. Only a patient one is waited for. For any thread.
class SnippetStore {
 public:
  /// What may wait for the disk. A single snippet may be larger.
  static constexpr std::size_t kMaxWaitingBytes = std::size_t{256} << 20;
  static constexpr std::size_t kMaxWaiting = 4096;
  static constexpr std::size_t kMaxKept = 1'000'000;

  /// Makes the folder. If `patient`, book() waits for a slow disk. Throws std::runtime_error, whose
  /// text starts with the path.
  SnippetStore(const std::string& folder, std::uint64_t limit_bytes, Warn warn,
               bool patient = false);
  SnippetStore(const SnippetStore&) = delete;
  SnippetStore& operator=(const SnippetStore&) = delete;
  ~SnippetStore();

  /// Books room for a snippet of up to this size, or else says why there is none. Each booking
  /// ends in save() or cancel().
  [[nodiscard]] std::optional<std::string_view> book(std::size_t bytes);
  void save(Snippet snippet, std::size_t booked_bytes);
  void cancel(std::size_t booked_bytes);

  void set_limit(std::uint64_t limit_bytes) { limit_bytes_ = limit_bytes; }

  /// Writes what waits. False if that takes until `deadline`; the rest is then dropped, and the
  /// destructor waits for the one in hand.
  [[nodiscard]] bool finish(std::chrono::steady_clock::time_point deadline);

 private:
  struct Waiting {
    Snippet snippet;
    std::size_t booked_bytes = 0;
  };
  struct Room {
    std::uint64_t bytes = 0;
    std::uint64_t count = 0;
  };

  void write_waiting();
  void find_earlier();
  void write(const Snippet& snippet);
  [[nodiscard]] Room measure_room();
  void shrink_to(Room room);
  void remove(const std::string& stem) const;

  std::filesystem::path folder_;
  std::atomic<std::uint64_t> limit_bytes_;
  Warn warn_;
  bool patient_;

  /// The most that the disk had for snippets, when it was last asked.
  std::atomic<std::uint64_t> disk_bytes_ = std::numeric_limits<std::uint64_t>::max();

  // The thread's own.
  KeptSnippets kept_;
  bool warned_of_disk_ = false;

  std::mutex mutex_;
  std::condition_variable freed_;
  std::deque<Waiting> waiting_;
  std::size_t booked_ = 0;
  std::size_t booked_bytes_ = 0;

  Worker worker_{"snippets", 1};  ///< Last, so that it ends before what it uses.
};

}  // namespace chirpd::io
