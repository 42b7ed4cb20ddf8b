#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace chirpd::io {

/// CURVE keys, each as 40 characters of Z85.
struct KeyPair {
  std::string public_key;
  std::string secret_key;
  friend bool operator==(const KeyPair&, const KeyPair&) = default;
};

using KeySet = std::set<std::string, std::less<>>;

/// Our own keys, and the public keys of the clients that are let in. For any thread.
class Keyring {
 public:
  Keyring(KeyPair own, KeySet allowed) : own_(std::move(own)), allowed_(std::move(allowed)) {}

  /// Only to connect with: bound sockets stay plain.
  explicit Keyring(KeyPair own) : own_(std::move(own)), guards_(false) {}

  [[nodiscard]] const KeyPair& own() const { return own_; }

  /// Whether bound sockets take only CURVE, from the allowed keys.
  [[nodiscard]] bool guards() const { return guards_; }

  [[nodiscard]] bool allows(std::string_view public_key) const {
    const std::lock_guard lock(mutex_);
    return allowed_.contains(public_key);
  }

  [[nodiscard]] KeySet allowed() const {
    const std::lock_guard lock(mutex_);
    return allowed_;
  }

  /// Holds for connections that are made from now on, and for ZapHandler::still_allows.
  void allow_only(KeySet keys) {
    const std::lock_guard lock(mutex_);
    allowed_ = std::move(keys);
    ++edition_;
  }

  /// Rises with each allow_only().
  [[nodiscard]] std::uint64_t edition() const { return edition_; }

 private:
  KeyPair own_;
  bool guards_ = true;
  mutable std::mutex mutex_;
  KeySet allowed_;
  std::atomic<std::uint64_t> edition_ = 0;
};

}  // namespace chirpd::io
