#include "io/keys/certificate.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <zmq.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>

#include "io/system/descriptor.hpp"
#include "io/system/write_all.hpp"

namespace chirpd::io {
namespace {

constexpr std::size_t kKeyCharacters = 40;
constexpr std::string_view kZplBlanks = " \t";
constexpr std::string_view kZ85 =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";

using KeyText = std::array<char, kKeyCharacters + 1>;

std::string_view after_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(kZplBlanks), text.size()));
}

/// The key in ` = "KEY"`. Z85 has `#` and `=` among its digits, and neither kind of quote.
std::string key_value(std::string_view rest, std::string_view name, int line) {
  const auto refusal = [&](std::string_view problem) {
    return CertificateError(fmt::format("has a {} on line {} {}", name, line, problem));
  };
  rest = after_blanks(rest);
  if (!rest.starts_with('=')) throw refusal("with no value");
  rest = after_blanks(rest.substr(1));
  std::string key(rest.substr(0, rest.find_first_of(kZplBlanks)));
  if (rest.starts_with('"') || rest.starts_with('\'')) {
    const std::size_t close = rest.find(rest.front(), 1);
    if (close == std::string_view::npos) throw refusal("with no closing quote");
    key = rest.substr(1, close - 1);
  }
  if (key.size() != kKeyCharacters) {
    throw refusal(fmt::format("of {} characters, and a key has {}", key.size(), kKeyCharacters));
  }
  std::array<std::uint8_t, 32> bytes{};
  if (key.find_first_not_of(kZ85) != std::string::npos ||
      zmq_z85_decode(bytes.data(), key.c_str()) == nullptr) {
    throw refusal("that is not Z85");
  }
  return key;
}

[[noreturn]] void lack_curve() {
  throw std::runtime_error("this machine's libzmq was built without CURVE");
}

std::string public_key_of(const std::string& secret_key) {
  KeyText key{};
  if (zmq_curve_public(key.data(), secret_key.c_str()) != 0) lack_curve();
  return key.data();
}

KeyPair read_certificate(const std::string& path) {
  const std::string text = read_key_file(path);
  try {
    return parse_certificate(text);
  } catch (const CertificateError& problem) {
    throw CertificateError(fmt::format("{} {}", path, problem.what()));
  }
}

void write_new_file(const std::string& path, std::string_view text, mode_t mode) {
  bool made = false;
  try {
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode),
                          "open");
    made = true;
    if (!write_all(file.get(), text) || ::fsync(file.get()) != 0) {
      throw std::system_error(errno, std::generic_category());
    }
  } catch (const std::system_error& error) {
    if (made) ::unlink(path.c_str());
    throw CertificateError(
        error.code() == std::errc::file_exists
            ? fmt::format("{} exists, and a key is never overwritten", path)
            : fmt::format("{} cannot be written: {}", path, error.code().message()));
  }
}

}  // namespace

KeyPair generate_keys() {
  KeyText public_key{};
  KeyText secret_key{};
  if (zmq_curve_keypair(public_key.data(), secret_key.data()) != 0) lack_curve();
  return {public_key.data(), secret_key.data()};
}

KeyPair parse_certificate(std::string_view text) {
  if (text.starts_with("\ufeff")) text.remove_prefix(3);
  KeyPair keys;
  bool in_curve = false;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    const std::string_view content = after_blanks(line);
    const std::string_view name = content.substr(0, content.find_first_of(" \t=#"));
    if (name.empty()) continue;
    if (content.size() == line.size()) {
      in_curve = name == "curve";
    } else if (in_curve && (name == "public-key" || name == "secret-key")) {
      std::string& key = name == "public-key" ? keys.public_key : keys.secret_key;
      if (!key.empty()) {
        throw CertificateError(
            fmt::format("has a second {} on line {}, and each certificate needs a file of its own",
                        name, number));
      }
      key = key_value(content.substr(name.size()), name, number);
    }
  }
  if (keys.public_key.empty()) {
    throw CertificateError(
        "is no ZeroMQ certificate: it has no public-key indented under curve. chirpctl keygen "
        "makes one");
  }
  if (!keys.secret_key.empty() && public_key_of(keys.secret_key) != keys.public_key) {
    throw CertificateError("has a public-key that does not belong to its secret-key");
  }
  return keys;
}

std::string format_certificate(const KeyPair& keys) {
  const bool secret = !keys.secret_key.empty();
  std::string text =
      fmt::format("#   ZeroMQ CURVE {}\n\nmetadata\ncurve\n    public-key = \"{}\"\n",
                  secret ? "secret certificate. Let nobody else read it."
                         : "public certificate. Hand it out, by a way that nobody can tamper with.",
                  keys.public_key);
  if (secret) text += fmt::format("    secret-key = \"{}\"\n", keys.secret_key);
  return text;
}

std::string read_key_file(const std::string& path) {
  return read_file_up_to(path, kMaxKeyFileBytes);
}

std::string read_file_up_to(const std::string& path, std::size_t max_bytes) {
  try {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), "open");
    if (struct stat found{}; ::fstat(file.get(), &found) != 0 || !S_ISREG(found.st_mode)) {
      throw CertificateError(path + " is not a regular file");
    }
    std::string text;
    std::array<char, 4096> block{};
    while (text.size() <= max_bytes) {
      const ssize_t got = ::read(file.get(), block.data(), block.size());
      if (got < 0) throw std::system_error(errno, std::generic_category());
      if (got == 0) return text;
      text.append(block.data(), static_cast<std::size_t>(got));
    }
  } catch (const std::system_error& error) {
    throw CertificateError(fmt::format("{} cannot be read: {}", path, error.code().message()));
  }
  throw CertificateError(
      fmt::format("{} is too large: a file of keys may have {} KiB", path, max_bytes >> 10));
}

std::string read_public_key(const std::string& path) { return read_certificate(path).public_key; }

KeyPair read_key_pair(const std::string& path) {
  KeyPair keys = read_certificate(path);
  if (keys.secret_key.empty()) {
    throw CertificateError(path + " is a public certificate; the secret one ends in .key_secret");
  }
  return keys;
}

KeySet read_public_keys(const std::string& path) {
  namespace fs = std::filesystem;
  if (std::error_code unknown; !fs::is_directory(path, unknown)) return {read_public_key(path)};
  KeySet keys;
  std::size_t files = 0;
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
      const std::string name = entry.path().filename();
      if (name.starts_with('.') || !name.ends_with(".key")) continue;
      if (++files > kMaxAllowedKeys) {
        throw CertificateError(
            fmt::format("{} holds more than {} certificates", path, kMaxAllowedKeys));
      }
      keys.insert(read_public_key(entry.path()));
    }
  } catch (const fs::filesystem_error& error) {
    throw CertificateError(fmt::format("{} cannot be read: {}", path, error.code().message()));
  }
  return keys;
}

void write_certificates(const std::string& stem, const KeyPair& keys) {
  const std::string secret_path = stem + ".key_secret";
  write_new_file(secret_path, format_certificate(keys), 0600);
  try {
    write_new_file(stem + ".key", format_certificate({keys.public_key, ""}), 0644);
  } catch (const CertificateError&) {
    ::unlink(secret_path.c_str());
    throw;
  }
}

}  // namespace chirpd::io
