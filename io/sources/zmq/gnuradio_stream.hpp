#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "io/sources/zmq/gnuradio_header.hpp"
#include "io/stream/sequencer.hpp"
#include "io/system/reminder.hpp"
#include "io/system/warn.hpp"

namespace chirpd::io {

/// Feeds a sequencer GNU Radio's tagged messages, cut at each tag so that it holds from its sample.
///
/// GNU Radio's offsets run on over a radio's overflow, which shows only in `rx_time`. A sample's
/// index is therefore its place in the flowgraph plus all that the radio has lost before it.
///
/// A radio's `rx_rate` and `rx_freq` pass unchanged through filters that decimate or shift. So the
/// first of each is taken to mean what the settings say, and later ones move from there.
class GnuRadioStream {
 public:
  /// An item is one sample unless `item_bytes` is given.
  GnuRadioStream(Sequencer& sequencer, std::optional<std::size_t> item_bytes, Warn warn);

  /// Throws BadMessage if take() could not place these samples.
  void check(const GnuRadioHeader& header, std::size_t payload_bytes) const;

  /// Call check() first.
  void take(const GnuRadioHeader& header, std::span<const std::byte> payload,
            const Arrival& arrival);

  void set_item_bytes(std::optional<std::size_t> item_bytes) { item_bytes_ = item_bytes; }

  /// Another sender has moved the index, so the next message cannot run on from the last.
  void lose_place() {
    end_ = -1;
    lost_ = 0;
  }

  /// Whether this message runs on from the last, or lies ahead of it.
  [[nodiscard]] bool is_carried_on_by(const GnuRadioHeader& header) const {
    return end_ >= 0 && header.offset >= end_ / item_bytes();
  }

  /// The next tags are those of another flowgraph.
  void forget_tags() { rate_ = freq_ = {}; }

 private:
  /// One of the radio's values.
  struct Tagged {
    std::optional<double> latest{};
    std::optional<double> setting{};  ///< The user's,
    double reference = 0;             ///< and the tag that is taken to mean it.

    /// Says whether the two were tied anew, and differ.
    bool tie_to(std::optional<double> given);
  };

  [[nodiscard]] Header tuning();
  [[nodiscard]] std::int64_t item_bytes() const;
  void check_item_size(std::int64_t offset, std::int64_t payload_bytes);
  void take_tags(const RadioTags& tags);

  Sequencer& sequencer_;
  std::optional<std::size_t> item_bytes_;
  Warn warn_;
  std::int64_t end_ = -1;  ///< The bytes that the flowgraph has made, to the last message's end.
  std::int64_t lost_ = 0;  ///< Samples, by the radio, since the flowgraph started.

  Tagged rate_;
  Tagged freq_;
  std::int64_t last_offset_ = 0;
  std::int64_t last_bytes_ = 0;
  std::int64_t seeming_item_bytes_ = 0;
  bool item_size_proven_ = false;
  Reminder item_reminder_;
  Reminder tag_reminder_;
};

}  // namespace chirpd::io
