#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>

#include "io/keys/keyring.hpp"

namespace chirpd::io {

inline constexpr std::size_t kMaxKeyFileBytes = std::size_t{64} << 10;
inline constexpr std::size_t kMaxAllowedKeys = 10'000;

/// what() starts with the file's path, where there is one, and never holds a secret.
class CertificateError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// From the system's source of randomness.
[[nodiscard]] KeyPair generate_keys();

/// Reads a certificate as czmq and pyzmq write it, in ZPL (ZeroMQ RFC 4). A public one gives an
/// empty secret key. Throws CertificateError.
[[nodiscard]] KeyPair parse_certificate(std::string_view text);

/// A public certificate, if the secret key is empty.
[[nodiscard]] std::string format_certificate(const KeyPair& keys);

// Each of the following throws CertificateError.

/// All of a small regular file. It never waits, as it might for a pipe.
[[nodiscard]] std::string read_key_file(const std::string& path);
[[nodiscard]] std::string read_file_up_to(const std::string& path, std::size_t max_bytes);

/// From a certificate of either kind.
[[nodiscard]] std::string read_public_key(const std::string& path);

[[nodiscard]] KeyPair read_key_pair(const std::string& path);

/// From one certificate, or from every `*.key` in a folder.
[[nodiscard]] KeySet read_public_keys(const std::string& path);

/// Makes `STEM.key`, and `STEM.key_secret` for its owner alone. If either exists or cannot be
/// written, it leaves all as it was.
void write_certificates(const std::string& stem, const KeyPair& keys);

}  // namespace chirpd::io
