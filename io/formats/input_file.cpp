#include "io/formats/input_file.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <future>
#include <limits>
#include <system_error>
#include <utility>

namespace chirpd::io {
namespace {

/// One core copies from the page cache more slowly than a GPU searches, so a large read is shared.
constexpr std::size_t kLeastPartBytes = std::size_t{1} << 20;
constexpr std::size_t kMostParts = 4;

/// Reads a regular file as read() does, but gives 0 for a failure too.
std::size_t read_in_parts(int descriptor, std::span<std::byte> buffer) {
  const off_t start = ::lseek(descriptor, 0, SEEK_CUR);
  const std::size_t parts = std::min(buffer.size() / kLeastPartBytes, kMostParts);
  const auto edge = [&](std::size_t part) { return buffer.size() * part / parts; };
  const auto read_part = [&](std::size_t part) {
    const ssize_t count = ::pread(descriptor, &buffer[edge(part)], edge(part + 1) - edge(part),
                                  start + static_cast<off_t>(edge(part)));
    return static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  };
  std::array<std::future<std::size_t>, kMostParts> later;
  for (std::size_t part = 1; part < parts; ++part) {
    later.at(part) = std::async(std::launch::async | std::launch::deferred, read_part, part);
  }
  std::size_t count = read_part(0);
  for (std::size_t part = 1; part < parts && count == edge(part); ++part) {
    count += later.at(part).get();
  }
  return ::lseek(descriptor, static_cast<off_t>(count), SEEK_CUR) < 0 ? 0 : count;
}

}  // namespace

std::uint64_t little_endian(std::string_view bytes, std::size_t at, std::size_t size) {
  std::uint64_t value = 0;
  while (size-- > 0) value = value << 8U | static_cast<unsigned char>(bytes.at(at + size));
  return value;
}

std::uint64_t big_endian(std::string_view bytes, std::size_t at, std::size_t size) {
  std::uint64_t value = 0;
  while (size-- > 0) value = value << 8U | static_cast<unsigned char>(bytes.at(at++));
  return value;
}

InputFile::InputFile(const std::string& path)
    : name_(path == "-" ? "standard input" : path),
      descriptor_(path == "-" ? ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0) throw RecordingError(name_, std::generic_category().message(errno));
  owner_ = std::make_unique<Descriptor>(descriptor_, "open");
  struct stat status {};
  ::fstat(descriptor_, &status);
  if (S_ISDIR(status.st_mode) || ::isatty(descriptor_) != 0) {
    throw RecordingError(name_, S_ISDIR(status.st_mode) ? "this is a folder, not a recording."
                                                        : "this is a terminal, not a recording.");
  }
  if (S_ISREG(status.st_mode)) {
    // Standard input may start within its file.
    const off_t start = ::lseek(descriptor_, 0, SEEK_CUR);
    size_ = static_cast<std::uint64_t>(std::max<off_t>(status.st_size - start, 0));
    ::posix_fadvise(descriptor_, 0, 0, POSIX_FADV_SEQUENTIAL);
  }
}

InputFile::InputFile(std::unique_ptr<InputFile> stored)
    : name_(stored->name()),
      stored_(std::move(stored)),
      decompressor_(make_decompressor(*stored_)) {}

InputFile InputFile::decompressed(InputFile file) {
  if (!is_compressed(file)) return file;
  InputFile plain(std::make_unique<InputFile>(std::move(file)));
  if (plain.peek(1).empty() && !plain.decompressor_->fault().empty()) {
    throw RecordingError(plain.name(), plain.decompressor_->fault());
  }
  return plain;
}

std::size_t InputFile::read_more(void* data, std::size_t size) {
  if (stored_) return decompressor_->read({static_cast<std::byte*>(data), size});
  while (true) {
    const ssize_t count = ::read(descriptor_, data, size);
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno == EAGAIN) {  // A parent can hand down a pipe that does not block.
      pollfd request{descriptor_, POLLIN, 0};
      ::poll(&request, 1, -1);
    } else if (errno != EINTR) {
      throw std::system_error(errno, std::generic_category(), name_);
    }
  }
}

std::size_t InputFile::read(std::span<std::byte> buffer) {
  std::size_t count = std::min(buffer.size(), peeked_.size());
  if (count > 0) {
    std::memcpy(buffer.data(), peeked_.data(), count);
    peeked_.erase(0, count);
  } else {
    if (size_ && buffer.size() >= 2 * kLeastPartBytes) count = read_in_parts(descriptor_, buffer);
    if (count == 0) count = read_more(buffer.data(), buffer.size());
  }
  position_ += count;
  return count;
}

std::string_view InputFile::peek(std::size_t count) {
  while (peeked_.size() < count) {
    std::array<char, 4096> block{};
    const std::size_t got = read_more(block.data(), std::min(block.size(), count - peeked_.size()));
    if (got == 0) break;
    peeked_.append(block.data(), got);
  }
  return std::string_view(peeked_).substr(0, count);
}

std::string InputFile::take(std::size_t count) {
  std::string bytes(peek(count));
  peeked_.erase(0, bytes.size());
  position_ += bytes.size();
  return bytes;
}

void InputFile::seek(std::uint64_t position) {
  if (stored_) {
    if (position < position_) {
      stored_->seek(0);
      decompressor_ = make_decompressor(*stored_);
      position_ = 0;
      peeked_.clear();
    }
    skip(position - position_);
    return;
  }
  position = std::min(position, size_.value());
  const auto step = static_cast<off_t>(position) - static_cast<off_t>(position_ + peeked_.size());
  if (::lseek(descriptor_, step, SEEK_CUR) < 0) {
    throw std::system_error(errno, std::generic_category(), name_);
  }
  position_ = position;
  peeked_.clear();
}

bool InputFile::skip(std::uint64_t count) {
  if (count == 0) return true;
  if (size_ && position_ <= *size_) {
    const std::uint64_t rest = *size_ - position_;
    seek(position_ + std::min(count, rest));
    return count <= rest;
  }
  std::array<std::byte, 16384> discard{};
  while (count > 0) {
    const std::size_t got =
        read(std::span(discard).first(std::min<std::uint64_t>(count, discard.size())));
    if (got == 0) return false;
    count -= got;
  }
  return true;
}

std::optional<double> InputFile::progress() const {
  if (stored_) return stored_->progress();
  if (!size_) return std::nullopt;
  return position_ >= *size_ ? 1.0 : static_cast<double>(position_) / static_cast<double>(*size_);
}

std::string InputFile::check_rest() {
  if (!stored_) return {};
  skip(std::numeric_limits<std::uint64_t>::max());
  return decompressor_->fault();
}

bool InputFile::wait(std::chrono::milliseconds limit) const {
  if (stored_) return !peeked_.empty() || stored_->wait(limit);
  pollfd request{descriptor_, POLLIN, 0};
  return !peeked_.empty() || size_ || ::poll(&request, 1, static_cast<int>(limit.count())) > 0;
}

}  // namespace chirpd::io
