#include "io/formats/guppi/guppi.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "dsp/core/input.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/formats/coarse_band.hpp"
#include "io/formats/decoded_recording.hpp"
#include "io/formats/keyed_header.hpp"
#include "io/formats/packing.hpp"

// Each block has a header of cards, `KEY     = value` in 80 characters, up to one that says END.
// Then come BLOCSIZE bytes, as [antenna][coarse channel][time][polarisation][I, Q]. Its last
// OVERLAP samples come again at the start of the next. With DIRECTIO, both parts are padded to 512
// bytes.
namespace chirpd::io {
namespace {

constexpr std::size_t kCardBytes = 80;
constexpr std::size_t kMaxCards = 4096;
constexpr std::size_t kSectorBytes = 512;
constexpr double kMaxGuppiBlockBytes = 0x1p31;
constexpr double kMaxPacketIndex = 0x1p53;

bool is_padded(const KeyedHeader& header) { return header.count("DIRECTIO", 0, 1e9, 0) != 0; }

/// Empty if the file ends first.
std::optional<KeyedHeader> read_cards(InputFile& file) {
  KeyedHeader header(file.name(), "GUPPI");
  const std::uint64_t start = file.position();
  for (std::size_t cards = 1; cards <= kMaxCards; ++cards) {
    const std::string text = file.take(kCardBytes);
    const std::string_view card = text;
    if (card.size() < kCardBytes) return std::nullopt;
    const std::string_view key = dsp::trim(card.substr(0, 8));
    if (!is_text(key)) break;
    if (key == "END") {
      const bool whole = file.skip(is_padded(header) ? -(cards * kCardBytes) % kSectorBytes : 0);
      return whole ? std::optional(header) : std::nullopt;
    }
    std::string_view value = dsp::trim(card.substr(9));
    const bool quoted = value.starts_with('\'');
    value.remove_prefix(quoted ? 1 : 0);
    header.add(key, dsp::trim(value.substr(0, value.find(quoted ? '\'' : '/'))));
  }
  header.refuse(
      fmt::format("there is no whole GUPPI header at byte {}. The file is damaged, or "
                  "BLOCSIZE or DIRECTIO is wrong.",
                  start));
}

/// What every block of a file has in common.
struct GuppiLayout {
  explicit GuppiLayout(const KeyedHeader& header)
      : bytes(header.count("BLOCSIZE", 1, kMaxGuppiBlockBytes)),
        bits(static_cast<unsigned>(header.count("NBITS", 2, 16, 8))),
        antennas(header.count("NANTS", 1, dsp::kMaxChannels / 2.0, 1)),
        coarse_channels(header.count("OBSNCHAN", 1, 1 << 20) / antennas),
        overlap(header.count("OVERLAP", 0, kMaxGuppiBlockBytes, 0)),
        time_first(header.text("PKTFMT") == "SIMPLE"),
        rate_hz(header.rate_hz("TBIN", 1)),
        width_hz(header.megahertz("OBSBW")) {
    if (header.has("OBSFREQ")) center_hz = header.megahertz("OBSFREQ");
    // Only baseband writes real samples, for one channel half as wide as its rate. It counts I and
    // Q in NPOL, as most do. Those for which 2 means two polarisations also write CHAN_BW.
    if (coarse_channels == 1 && std::abs(2 * std::abs(width_hz) / rate_hz - 1) < 1e-3) parts = 1;
    const std::size_t npol = header.count("NPOL", 1, 4);
    polarisations = npol == 1 || (npol == 2 && parts == 2 && !header.has("CHAN_BW")) ? 1 : 2;
    const std::size_t instant_bits = antennas * coarse_channels * run() * bits;
    if (antennas * coarse_channels == header.count("OBSNCHAN", 1, 1 << 20)) {
      samples = 8 * bytes / instant_bits;
    }
    if (!std::has_single_bit(bits)) header.refuse("its NBITS must be 2, 4, 8 or 16.");
    if (samples <= overlap || samples * instant_bits != 8 * bytes ||
        samples * run() * bits % 8 != 0) {
      header.refuse("its BLOCSIZE does not fit OBSNCHAN, NANTS, NPOL, NBITS and OVERLAP.");
    }
    if (time_first && antennas > 1) header.refuse("PKTFMT SIMPLE with NANTS is not supported.");
  }

  /// The values of one antenna and coarse channel at an instant.
  [[nodiscard]] std::size_t run() const { return polarisations * parts; }
  [[nodiscard]] std::size_t hop() const { return samples - overlap; }

  [[nodiscard]] double center_hz_of(std::size_t coarse_channel) const {
    return CoarseBand{center_hz.value(), width_hz, coarse_channels, parts == 2}.center_hz_of(
        coarse_channel);
  }

  [[nodiscard]] Packing packing() const {
    return bits == 4 ? Packing::twos_complement_nibbles(true) : Packing{bits, {40, 12, -12, -40}};
  }

  friend bool operator==(const GuppiLayout&, const GuppiLayout&) = default;

  std::size_t bytes;
  unsigned bits;
  std::size_t antennas;
  std::size_t coarse_channels;
  std::size_t overlap;
  bool time_first;
  double rate_hz;
  double width_hz;
  std::optional<double> center_hz;
  std::size_t parts = 2;
  std::size_t polarisations = 2;
  std::size_t samples = 0;
};

class Guppi final : public DecodedRecording {
 public:
  Guppi(Candidate& candidate, const KeyedHeader& first)
      : DecodedRecording(std::move(candidate.file()), {}),
        layout_(first),
        coarse_channel_(candidate.coarse_channel(layout_.coarse_channels)),
        given_(layout_.center_hz && candidate.wants_all(layout_.coarse_channels)
                   ? layout_.coarse_channels
                   : 1),
        padded_(is_padded(first)),
        first_index_(index_of(first)),
        stated_step_(first.count("PIPERBLK", 0, kMaxPacketIndex, 0)),
        packet_bytes_(first.count("PKTSIZE", 0, kMaxGuppiBlockBytes, 0)) {
    if (file_.size()) {  // The start time needs the step, which the second block shows.
      const std::uint64_t start = file_.position();
      file_.skip(layout_.bytes);
      if (const auto second = next_header()) learn_step(index_of(*second));
      file_.seek(start);
    }
    describe(first);
  }

 private:
  static std::int64_t index_of(const KeyedHeader& header) {
    return static_cast<std::int64_t>(header.count("PKTIDX", 0, kMaxPacketIndex, 0));
  }

  /// How far PKTIDX goes from one block to the next, if it counts packets. Those of a file that
  /// was cut down to 2 bits had 8.
  [[nodiscard]] std::int64_t expected_step() const {
    const std::size_t bytes = layout_.bytes / layout_.bits * (layout_.bits == 2 ? 8 : layout_.bits);
    const std::size_t packets =
        packet_bytes_ > 0 ? bytes * layout_.hop() / layout_.samples / packet_bytes_ : 0;
    return static_cast<std::int64_t>(stated_step_ > 0 ? stated_step_
                                     : packets > 0    ? packets
                                                      : layout_.hop());
  }

  /// Some writers count samples whatever PKTSIZE says, and some do not count at all.
  void learn_step(std::int64_t second_index) {
    const std::int64_t step = second_index - first_index_;
    const bool counts_samples = stated_step_ == 0 && std::cmp_equal(step, layout_.hop());
    const bool as_expected = step < 0 || (step > 0 && step % expected_step() == 0);
    step_ = as_expected && !counts_samples ? expected_step() : step;
  }

  void describe(const KeyedHeader& first) {
    Capture capture;
    if (layout_.center_hz) capture.center_freq_hz = layout_.center_hz_of(coarse_channel_);
    if (const double day = first.number("STT_IMJD", 0, 1e6, 0); day > 0) {
      const double blocks =
          (static_cast<double>(first_index_) - first.number("PKTSTART", 0, kMaxPacketIndex, 0)) /
          static_cast<double>(step_ > 0 ? step_.value_or(1) : expected_step());
      capture.time = from_mjd(
          day, first.number("STT_SMJD", 0, 1e6, 0) + first.number("STT_OFFS", -1e6, 1e6, 0) +
                   blocks * static_cast<double>(layout_.hop()) / layout_.rate_hz);
    }
    const std::string source = "the GUPPI header";
    info_ = {.kind = "GUPPI raw",
             .format = layout_.packing().format(dsp::SampleFormat::Kind::signed_integer,
                                                layout_.parts == 2),
             .sample_rate_hz = layout_.rate_hz,
             .channels = static_cast<int>(layout_.antennas * layout_.polarisations),
             .lower_sideband = layout_.width_hz < 0,
             .captures = {capture},
             .from = {source, source, source, source, source},
             .coarse_channels = layout_.coarse_channels,
             .target = first.target("SRC_NAME", "RA_STR", "DEC_STR")};
    for (std::size_t i = 0; given_ > 1 && i < layout_.antennas * given_; ++i) {
      info_.tunings.insert(info_.tunings.end(), layout_.polarisations,
                           {layout_.center_hz_of(i % given_), layout_.width_hz < 0});
    }
  }

  /// From the end of a block's samples.
  std::optional<KeyedHeader> next_header() {
    if (padded_ && !is_text(file_.peek(1))) file_.skip(-layout_.bytes % kSectorBytes);
    return read_cards(file_);
  }

  /// Goes on to the next block's samples. False at the end.
  bool advance_block() {
    if (file_.peek(1).empty()) return false;
    const std::uint64_t at = file_.position();
    const std::optional<KeyedHeader> header = next_header();
    if (!header) {
      if (!padded_ || file_.position() - at != -layout_.bytes % kSectorBytes) {
        note_truncation("a header");
      }
      return false;
    }
    if (GuppiLayout(*header) != layout_) {
      refuse(
          fmt::format("the block at byte {} has another layout or frequency than the first.", at));
    }
    if (!step_) learn_step(index_of(*header));
    const std::int64_t step = step_.value_or(0);
    const std::int64_t gone = index_of(*header) - first_index_;
    const std::int64_t block = step > 0 ? gone / step : block_ + 1;
    if (block <= block_ || block * step != gone ||
        std::cmp_greater(block, dsp::kMaxSampleIndex / 2 / layout_.samples)) {
      refuse(
          fmt::format("the block at byte {} has a PKTIDX that does not follow on. If scans were "
                      "joined, search each alone.",
                      at));
    }
    block_ = block;
    return true;
  }

  /// Reads a block, and gives the samples that it has of the coarse channels.
  std::size_t read_block() {
    constexpr std::size_t kTile = 1024;  // Instants, which stay in the cache for all channels.
    const Packing packing = layout_.packing();
    const std::size_t run = layout_.run();
    // In values: from one instant to the next, and from one coarse channel to the next.
    const std::size_t stride = layout_.time_first ? layout_.coarse_channels * run : run;
    const std::size_t apart = layout_.time_first ? run : layout_.samples * run;
    const std::size_t instant = layout_.antennas * given_ * run;
    const std::size_t before_last = layout_.time_first ? 0 : (given_ - 1) * apart;
    const std::uint64_t start = file_.position();
    std::size_t count = layout_.samples;
    for (std::size_t antenna = 0; antenna < layout_.antennas && count > 0; ++antenna) {
      const std::size_t first = (antenna * layout_.coarse_channels + coarse_channel_) * apart;
      const std::size_t skipped = layout_.time_first ? 0 : first;
      file_.skip(start + skipped * packing.bits / 8 - file_.position());
      const std::span<const std::byte> bytes =
          fetch((before_last + layout_.samples * stride) * packing.bits / 8);
      const std::size_t values = 8 * bytes.size() / packing.bits;
      count = std::min(count, (values - std::min(values, before_last)) / stride);
      samples_.resize(count * instant * packing.bytes());
      for (std::size_t time = 0; time < count; time += kTile) {
        for (std::size_t i = 0; i < given_; ++i) {
          packing.unpack(
              bytes,
              {first - skipped + i * apart + time * stride, run, stride,
               std::min(kTile, count - time)},
              &samples_[(time * instant + (antenna * given_ + i) * run) * packing.bytes()],
              instant);
        }
      }
    }
    if (!file_.skip(start + layout_.bytes - file_.position())) note_truncation("a block");
    return count;
  }

  std::span<const std::byte> decode_next() override {
    if (truncated_ || (next_ > 0 && !advance_block())) return {};
    const auto count = static_cast<std::int64_t>(read_block());
    const std::int64_t start = block_ * static_cast<std::int64_t>(layout_.hop());
    const std::int64_t repeated = std::max<std::int64_t>(next_ - start, 0);
    if (count <= repeated) return {};
    missing_ += start + repeated - next_;
    next_ = start + count;
    return std::span(samples_).subspan(samples_.size() / count * repeated);
  }

  GuppiLayout layout_;
  std::size_t coarse_channel_;
  std::size_t given_;  ///< Coarse channels, from that one on.
  bool padded_;
  std::int64_t first_index_;
  std::size_t stated_step_;
  std::size_t packet_bytes_;
  std::optional<std::int64_t> step_;  ///< Of PKTIDX, from one block to the next.
  std::int64_t block_ = 0;            ///< Counted with those that are missing.
  std::int64_t next_ = 0;             ///< The index after the last sample given.
  std::vector<std::byte> samples_;
};

}  // namespace

bool is_guppi(Candidate& candidate) {
  const std::string_view cards = candidate.file().peek(2 * kCardBytes);
  if (cards.empty() || !is_text(cards)) return false;
  if (cards.size() < 2 * kCardBytes) return extension_of(candidate.name()) == ".raw";
  return cards.substr(8, 2) == "= " && cards.substr(kCardBytes + 8, 2) == "= " &&
         !cards.starts_with("SIMPLE ");  // Not FITS.
}

std::unique_ptr<Recording> open_guppi(Candidate& candidate) {
  const std::optional<KeyedHeader> first = read_cards(candidate.file());
  if (!first) throw RecordingError(candidate.file().name(), "the GUPPI header is truncated.");
  return std::make_unique<Guppi>(candidate, *first);
}

}  // namespace chirpd::io
