#include "io/zmq/pmt.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <string>

namespace chirpd::io {
namespace {

using Bytes = std::span<const std::byte>;

/// Of a uniform vector's items: u8, i8, u16, i16, u32, i32, u64, i64, f32, f64, c32 and c64.
constexpr std::array<std::uint64_t, 12> kItemBytes{1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16};

constexpr double kYear10000S = 253'402'300'800;

std::uint64_t big_endian(Bytes bytes) {
  std::uint64_t value = 0;
  for (const std::byte byte : bytes) value = value << 8 | std::to_integer<std::uint64_t>(byte);
  return value;
}

bool starts_as(Bytes bytes, PmtType type, std::size_t data_bytes) {
  return bytes.size() > data_bytes && static_cast<PmtType>(bytes[0]) == type;
}

class Skipper {
 public:
  explicit Skipper(Bytes bytes) : bytes_(bytes) {}

  [[nodiscard]] std::size_t used() const { return used_; }

  void skip(int depth) {
    if (depth > kMaxPmtDepth) {
      throw BadMessage("a PMT is nested more than " + std::to_string(kMaxPmtDepth) + " deep");
    }
    auto type = static_cast<PmtType>(number(1));
    for (; type == PmtType::pair || type == PmtType::dict; type = static_cast<PmtType>(number(1))) {
      skip(depth + 1);
    }
    switch (type) {
      case PmtType::yes:
      case PmtType::no:
      case PmtType::nil:
        return;
      case PmtType::symbol:
        return pass(number(2));
      case PmtType::int32:
        return pass(4);
      case PmtType::real:
      case PmtType::uint64:
      case PmtType::int64:
        return pass(8);
      case PmtType::complex:
        return pass(16);
      case PmtType::vector:
      case PmtType::tuple:
        for (std::uint64_t left = number(4); left > 0; --left) skip(depth + 1);
        return;
      case PmtType::uniform:
        return skip_uniform();
      default:
        throw BadMessage("a PMT has the unknown type " + std::to_string(static_cast<int>(type)));
    }
  }

 private:
  void skip_uniform() {
    const std::uint64_t item = number(1) & 0x7F;  // The top bit is for the byte order.
    if (item >= kItemBytes.size()) {
      throw BadMessage("a PMT vector has the unknown item type " + std::to_string(item));
    }
    const std::uint64_t count = number(4);
    pass(number(1));
    pass(count * kItemBytes[item]);
  }

  void pass(std::uint64_t count) {
    if (count > bytes_.size() - used_) throw BadMessage("it ends inside a PMT");
    used_ += count;
    if (used_ > kMaxPmtBytes) {
      throw BadMessage("a PMT has more than " + std::to_string(kMaxPmtBytes) + " bytes");
    }
  }

  std::uint64_t number(std::size_t size) {
    pass(size);
    return big_endian(bytes_.subspan(used_ - size, size));
  }

  Bytes bytes_;
  std::size_t used_ = 0;
};

}  // namespace

std::size_t pmt_size(Bytes bytes) {
  Skipper skipper(bytes);
  skipper.skip(0);
  return skipper.used();
}

std::optional<std::string_view> pmt_symbol(Bytes bytes) {
  if (!starts_as(bytes, PmtType::symbol, 2)) return std::nullopt;
  const std::size_t length = big_endian(bytes.subspan(1, 2));
  if (length > bytes.size() - 3) return std::nullopt;
  return std::string_view(reinterpret_cast<const char*>(bytes.data()) + 3, length);
}

std::optional<double> pmt_number(Bytes bytes) {
  const auto bits = [bytes](std::size_t size) { return big_endian(bytes.subspan(1, size)); };
  if (starts_as(bytes, PmtType::real, 8)) return std::bit_cast<double>(bits(8));
  if (starts_as(bytes, PmtType::int32, 4)) return static_cast<std::int32_t>(bits(4));
  if (starts_as(bytes, PmtType::uint64, 8)) return static_cast<double>(bits(8));
  if (!starts_as(bytes, PmtType::int64, 8)) return std::nullopt;
  return static_cast<double>(static_cast<std::int64_t>(bits(8)));
}

std::optional<Timestamp> pmt_time(Bytes bytes) {
  const bool tuple = starts_as(bytes, PmtType::tuple, 4) && big_endian(bytes.subspan(1, 4)) == 2;
  if (!tuple && !starts_as(bytes, PmtType::pair, 0)) return std::nullopt;
  bytes = bytes.subspan(tuple ? 5 : 1);
  const std::optional<double> whole_s = pmt_number(bytes);
  if (!whole_s || *whole_s != std::floor(*whole_s)) return std::nullopt;
  const std::optional<double> further_s = pmt_number(bytes.subspan(pmt_size(bytes)));
  if (!further_s) return std::nullopt;

  const double carry_s = std::floor(*further_s);
  const double nanoseconds = std::round((*further_s - carry_s) * 1e9);
  const double seconds = *whole_s + carry_s + (nanoseconds == 1e9 ? 1 : 0);
  if (!(seconds >= 0 && seconds < kYear10000S)) return std::nullopt;
  return Timestamp{static_cast<std::int64_t>(seconds),
                   static_cast<std::int32_t>(nanoseconds) % 1'000'000'000};
}

}  // namespace chirpd::io
