#include "io/snippets/snippet_store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <random>
#include <sstream>
#include <utility>

#include "dsp/core/memory.hpp"
#include "dsp/core/settings/codecs.hpp"
#include "io/system/descriptor.hpp"
#include "io/system/write_all.hpp"

namespace chirpd::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSnippetMeta = ".sigmf-meta";
constexpr std::string_view kSnippetData = ".sigmf-data";
constexpr std::string_view kSnippetDraft = ".sigmf-part";  ///< The metadata, until it is whole.
constexpr std::array kSnippetEndings{kSnippetMeta, kSnippetDraft, kSnippetData};

/// Left free for the journal and for other programs: a quarter of the disk, up to these.
constexpr std::uint64_t kSpareBytes = std::uint64_t{256} << 20;
constexpr std::uint64_t kSpareFiles = 1024;

/// Others fill the disk too, with no word to us.
constexpr std::chrono::milliseconds kDiskInterval(250);

constexpr std::string_view kOverLimit = "it is larger than snippet-limit";
constexpr std::string_view kNoDisk = "the disk is nearly full";

/// In whole blocks, as a file system counts.
std::uint64_t on_disk(std::uint64_t bytes) { return (bytes + 4095) / 4096 * 4096; }

/// Empty unless the stem has a snippet's form.
std::string_view stream_of(std::string_view stem) {
  constexpr std::string_view kForm = "_ddddddddTddddddZ_xxxxxxxxxxxxxxxx_";
  const std::size_t end = stem.find_last_not_of("0123456789") + 1;
  if (end == stem.size() || end <= kForm.size()) return {};
  const auto fits = [](char form, char c) {
    const bool digit = c >= '0' && c <= '9';
    if (form == 'x') return digit || (c >= 'a' && c <= 'f');
    return form == 'd' ? digit : c == form;
  };
  const std::size_t length = end - kForm.size();
  return stem.substr(
      0, std::ranges::equal(kForm, stem.substr(length, kForm.size()), fits) ? length : 0);
}

void narrow(Snippet& snippet) {
  if (!snippet.narrow) return;
  const std::int64_t step = snippet.narrow->decimation;
  snippet.samples = narrowed(snippet.samples, snippet.input, *snippet.narrow);
  snippet.input = narrowed(snippet.input, *snippet.narrow);
  snippet.origin.sample /= step;
  for (SigmfAnnotation& note : snippet.annotations) {
    note.sample /= step;
    note.samples = (note.samples + step - 1) / step;
  }
}

void write_new_file(const fs::path& path, std::span<const std::byte> bytes) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644),
                        "open");
  if (!write_all(file.get(), bytes)) {
    throw std::system_error(errno, std::generic_category(), "write");
  }
}

}  // namespace

std::string new_run_name() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

std::string snippet_name(std::string_view stream, Timestamp time, std::string_view run,
                         std::uint64_t seq) {
  return fmt::format("{}_{}_{}_{}{}", stream, to_name(time), run, seq, kSnippetMeta);
}

SnippetStore::SnippetStore(const std::string& folder, std::uint64_t limit_bytes, Warn warn,
                           bool patient)
    : folder_(folder), limit_bytes_(limit_bytes), warn_(std::move(warn)), patient_(patient) {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (!error && ::access(folder.c_str(), W_OK | X_OK) != 0)
    error.assign(errno, std::generic_category());
  if (error && error != std::errc::no_space_on_device) {
    throw std::runtime_error(
        fmt::format("{} is no folder to write in: {}.", folder, error.message()));
  }
  worker_.add([this] {
    find_earlier();
    write_waiting();
  });
}

SnippetStore::~SnippetStore() { std::ignore = finish({}); }

std::optional<std::string_view> SnippetStore::book(std::size_t bytes) {
  if (on_disk(bytes) >= limit_bytes_) return kOverLimit;
  if (on_disk(bytes) >= disk_bytes_) return kNoDisk;
  std::unique_lock lock(mutex_);
  const auto is_full = [&] {
    return booked_ >= kMaxWaiting || (booked_ > 0 && booked_bytes_ + bytes > kMaxWaitingBytes);
  };
  // Bookings that are not saved yet are the caller's own, so no wait would free them.
  if (patient_) freed_.wait(lock, [&] { return !is_full() || waiting_.empty(); });
  if (!patient_ && is_full()) return "the disk is too slow";
  ++booked_;
  booked_bytes_ += bytes;
  return std::nullopt;
}

void SnippetStore::save(Snippet snippet, std::size_t booked_bytes) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back({std::move(snippet), booked_bytes});
  worker_.add([this] { write_waiting(); });
}

void SnippetStore::cancel(std::size_t booked_bytes) {
  const std::lock_guard lock(mutex_);
  --booked_;
  booked_bytes_ -= booked_bytes;
  freed_.notify_all();
}

bool SnippetStore::finish(std::chrono::steady_clock::time_point deadline) {
  const bool idle = worker_.finish(deadline);
  const std::lock_guard lock(mutex_);
  if (waiting_.empty()) return idle;
  for (const Waiting& waiting : waiting_) ++waiting.snippet.tally->lost;
  warn_(fmt::format("{} were lost: the disk is too slow", waiting_.size()));
  waiting_.clear();
  return false;
}

void SnippetStore::write_waiting() {
  while (true) {
    shrink_to(measure_room());
    std::unique_lock lock(mutex_);
    if (waiting_.empty()) break;
    Waiting next = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    try {
      narrow(next.snippet);
      write(next.snippet);
      ++next.snippet.tally->saved;
    } catch (const std::exception& error) {
      ++next.snippet.tally->lost;
      warn_(fmt::format("{} was lost: {}", next.snippet.name, error.what()));
    }
    cancel(next.booked_bytes);
  }
  worker_.set_alarm(Worker::Clock::now() + kDiskInterval, [this] { write_waiting(); });
}

void SnippetStore::find_earlier() {
  std::map<std::string, std::pair<fs::file_time_type, std::uint64_t>> found;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string stem = entry->path().stem();
    if (stream_of(stem).empty() ||
        std::ranges::count(kSnippetEndings, entry->path().extension().native()) == 0)
      continue;
    std::error_code unreadable;
    const std::uintmax_t bytes = entry->file_size(unreadable);
    if (unreadable) continue;
    found[stem] = {entry->last_write_time(unreadable), found[stem].second + on_disk(bytes)};
  }
  std::vector<const decltype(found)::value_type*> by_age;
  by_age.reserve(found.size());
  for (const auto& snippet : found) by_age.push_back(&snippet);
  std::ranges::stable_sort(by_age, {}, [](const auto* snippet) { return snippet->second.first; });
  for (const auto* snippet : by_age) {
    const auto& [stem, facts] = *snippet;
    std::ostringstream meta;
    meta << std::ifstream((folder_ / stem).concat(kSnippetMeta)).rdbuf();
    kept_.add(snippet_kind(stream_of(stem), meta.view(), facts.second), stem, facts.second);
  }
}

/// The samples come first, so that whoever finds the metadata finds them whole.
void SnippetStore::write(const Snippet& snippet) {
  const std::string meta = sigmf_metadata(snippet.input, snippet.annotations, snippet.origin);
  const std::uint64_t bytes = on_disk(snippet.samples.size()) + on_disk(meta.size());
  if (bytes > limit_bytes_) throw std::runtime_error(std::string(kOverLimit));
  const Room room = measure_room();
  if (bytes > room.bytes || room.count == 0) throw std::runtime_error(std::string(kNoDisk));
  const std::string stem = fs::path(snippet.name).stem();
  const std::string kind = snippet_kind(stream_of(stem), meta, bytes);
  kept_.add(kind, stem, bytes);
  shrink_to(room);
  const auto path = [&](std::string_view ending) { return (folder_ / stem).concat(ending); };
  try {
    fs::create_directories(folder_);  // Someone may have cleared up.
    write_new_file(path(kSnippetData), snippet.samples);
    write_new_file(path(kSnippetDraft), std::as_bytes(std::span(meta)));
    fs::rename(path(kSnippetDraft), path(kSnippetMeta));
  } catch (const std::exception&) {
    remove(stem);
    kept_.undo_add(kind);
    throw;
  }
}

/// What all the snippets together may take, those that are kept included.
SnippetStore::Room SnippetStore::measure_room() {
  Room room{limit_bytes_, kMaxKept};
  struct statvfs disk {};
  if (::statvfs(folder_.c_str(), &disk) != 0 || disk.f_blocks == 0) return room;
  const auto less = [](std::uint64_t from, std::uint64_t part) {
    return from - std::min(from, part);
  };
  const std::uint64_t spare =
      std::min<std::uint64_t>(disk.f_blocks * disk.f_frsize / 4, kSpareBytes);
  disk_bytes_ = less(kept_.bytes() + disk.f_bavail * disk.f_frsize, spare);
  if (disk_bytes_ < room.bytes && !std::exchange(warned_of_disk_, true)) {
    warn_(fmt::format(
        "the disk has room for only {} of them, less than snippet-limit, since {} is left free",
        dsp::describe_bytes(disk_bytes_), dsp::describe_bytes(spare)));
  }
  room.bytes = std::min<std::uint64_t>(room.bytes, disk_bytes_);
  if (disk.f_files > 0) {  // Some file systems have no fixed number.
    const std::uint64_t files = less(2 * kept_.count() + disk.f_favail,
                                     std::min<std::uint64_t>(disk.f_files / 4, kSpareFiles));
    room.count = std::min(room.count, files / 2);
  }
  return room;
}

void SnippetStore::shrink_to(Room room) {
  while (kept_.bytes() > room.bytes || kept_.count() > room.count) remove(kept_.pop());
}

void SnippetStore::remove(const std::string& stem) const {
  for (const std::string_view ending : kSnippetEndings)
    ::unlink((folder_ / stem).concat(ending).c_str());
}

dsp::SettingList snippet_settings() {
  using namespace dsp::codecs;
  return under(
      dsp::Topic::service, dsp::Scope::process,
      {
          {.name = "snippets",
           .value_name = "FOLDER",
           .help = "Where the samples around each detection are saved, as SigMF. A burst's are "
                   "mixed down and decimated.",
           .value = stored_in(&SnippetSettings::path, path_or_off()),
           .reload = dsp::Reload::restart},
          {"snippet-limit", "SIZE", "The disk that snippets may use. The oldest make room.",
           stored_in(&SnippetSettings::limit_bytes,
                     number<std::uint64_t>({dsp::Unit::bytes, 0x1p20, 0x1p60}))},
      });
}

}  // namespace chirpd::io
