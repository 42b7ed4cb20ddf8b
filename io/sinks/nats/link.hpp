#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "io/sinks/broker/settings.hpp"
#include "io/stream/timestamp.hpp"

namespace chirpd::io::nats {

/// A server that says nothing for this long is given up.
inline constexpr std::chrono::milliseconds kPatience{4000};

/// The link is of no further use. what() holds no secret.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A message's `Chirpd-Batch` header. A batch is the events of one stream and run that were sent
/// together, numbered on from `first_seq`, and stored above the index `floor`.
struct Batch {
  std::uint64_t first_seq = 0;
  std::uint64_t floor = 0;
};

/// A message of the stream CHIRPD. Its `index` is JetStream's sequence number, and not `seq`.
struct Stored {
  std::uint64_t index = 0;
  std::string subject;
  std::string data;
  Batch batch{};     ///< All 0 without the header.
  Timestamp time{};  ///< When it was stored. Only read() gives it.
};

struct StreamState {
  std::uint64_t first_index = 0;
  std::uint64_t last_index = 0;
  bool whole = false;           ///< It still holds all that it was ever given.
  std::size_t max_message = 0;  ///< In bytes, with the headers.
};

/// One connection, and what chirpd asks of JetStream through it. It never reconnects, since a
/// message could then be lost and the next one not. Every call throws Failure. For one thread.
class Link {
 public:
  /// `peers` are further servers, as earlier links have learnt them.
  Link(const BrokerSettings& settings, const std::string& name,
       const std::vector<std::string>& peers = {});
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  /// Adds the servers of the cluster that this link was not told of. The latest are kept.
  void learn_peers(std::vector<std::string>& peers) const;

  void check() const;

  /// Empty if the stream is missing.
  [[nodiscard]] std::optional<StreamState> state();

  /// On three servers of a cluster, or on the only one.
  void make_stream();

  // A subject may have wildcards.
  [[nodiscard]] std::optional<Stored> last(const std::string& subject);
  [[nodiscard]] std::optional<Stored> first_above(std::uint64_t index, const std::string& subject);
  void erase(std::uint64_t index);

  /// Does not wait. The server drops a message whose `id` it has seen lately.
  void publish(const std::string& subject, std::string_view data, const std::string& id,
               Batch batch);

  struct Receipt {
    std::uint64_t number = 0;  ///< Counts this link's calls of publish() from 0.
    std::uint64_t index = 0;   ///< Where it is stored, or else where its `id` was.
  };
  /// Waits for the next. They may come in any order.
  [[nodiscard]] Receipt receipt();
  [[nodiscard]] std::uint64_t published() const { return published_; }

  /// Starts to read from `index`, or where that is 0, from `time`.
  void start_reading(const std::string& subject, std::uint64_t index, Timestamp time);

  /// Each in turn, with none left out. Empty if there is none within `patience`.
  [[nodiscard]] std::optional<Stored> read(std::chrono::milliseconds patience);

 private:
  struct Handles;
  std::unique_ptr<Handles> handles_;
  std::string inbox_;
  std::uint64_t published_ = 0;

  std::string consumer_;
  std::uint64_t read_ = 0;
  int asked_ = 0;  ///< Messages that the latest pull may still bring.
  std::chrono::milliseconds silence_{};
};

}  // namespace chirpd::io::nats
