#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "dsp/core/host_device.hpp"
#include "dsp/front/noise_model.hpp"

struct CUstream_st;

namespace chirpd::dsp::cpu {
class ThreadPool;
}

/// A step is a frame, or a tile, and has lines of cells: one for a spectrum, many for a map. A row
/// holds each cell's peak over some steps, and once it is complete its cells are reduced to points.
namespace chirpd::dsp::picture {

/// 10 log10 within 0.001 dB, from -370 to 370. Unlike the library's, it can be vectorised.
CHIRPD_HOST_DEVICE float decibels(float power) {
  const auto bits = bounded(same_bits<std::int32_t>(power), 0x02081CEA, 0x7CF0BDC2);
  const std::int32_t octaves = (bits - 0x3F3504F3) >> 23;  // That leaves from 1/√2 to √2.
  const auto rest = same_bits<float>(bits - octaves * (1 << 23));
  const float z = (rest - 1) / (rest + 1);
  return 3.0103F * static_cast<float>(octaves) + z * (8.6858F + 2.94F * z * z);
}

/// Which of `size` cells are shown, and how they share the points.
struct Axis {
  int size = 1;
  int first = 0;      ///< The cell shown first. The others follow round the ends,
  int direction = 1;  ///< upwards, or with -1 downwards.
  int shown = 1;
  int points = 1;

  [[nodiscard]] CHIRPD_HOST_DEVICE int cell(int place) const {
    return wrap_once(first + direction * place, size);
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE int first_place(int point) const {
    return static_cast<int>((std::int64_t{point} * shown + points / 2) / points);
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE int middle_cell(int point) const {
    return cell((first_place(point) + first_place(point + 1)) / 2);
  }
};

struct Shape {
  Axis along;  ///< A line. It runs upwards.
  Axis across;
  /// A row of one line may have a second after it: the floor of the row's first step, at the middle
  /// of each point.
  bool floors = false;
  int row_steps = 1;
  int most_steps = 1;  ///< In one call.

  [[nodiscard]] CHIRPD_HOST_DEVICE int lines() const { return floors ? 2 : across.size; }
  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t row_cells() const {
    return std::int64_t{along.size} * lines();
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE int row_points() const {
    return along.points * (floors ? 2 : across.points);
  }
  /// That one call can touch.
  [[nodiscard]] CHIRPD_HOST_DEVICE int most_rows() const {
    return divide_up(most_steps - 1, row_steps) + 1;
  }
};

/// A cell's power, times both, is relative to full scale.
struct Weights {
  std::vector<float> along;
  std::vector<float> across;
};

/// The steps of one call.
struct Steps {
  int count = 0;
  int phase = 0;       ///< The first one's place in its row.
  bool fresh = false;  ///< Whether that row holds nothing yet.
  int closed = 0;      ///< Rows that are complete afterwards.
  int first_slot = 0;  ///< That row's, in a circle of Shape::most_rows().

  [[nodiscard]] CHIRPD_HOST_DEVICE int slot_of_row(const Shape& shape, int row) const {
    return wrap_once(first_slot + row, shape.most_rows());
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE int slot(const Shape& shape, int step) const {
    return slot_of_row(shape, (phase + step) / shape.row_steps);
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE bool opens_row(const Shape& shape, int step) const {
    return (step == 0 && fresh) || (phase + step) % shape.row_steps == 0;
  }
};

/// Where work on an engine's arrays has to run: one of the two.
struct Lane {
  cpu::ThreadPool* pool = nullptr;
  CUstream_st* stream = nullptr;
};

// The sources are views of a back end's memory.

/// The spectra that the noise model keeps of a run of frames.
struct Frames {
  Lane lane;
  noise::Model model;
  noise::Run run;
};

/// [step][line][pitch] powers.
struct Maps {
  Lane lane;
  const float* powers = nullptr;
  int pitch = 0;
};

struct ChosenTile {
  int step = 0;
  bool flat = false;  ///< It goes through no window, which would hide a pulse at its ends.
};

/// A ring of samples, in tiles as long as a line. Only the chosen ones are transformed, and a row's
/// first must be among them. Its spectrum is the row's floor.
struct Tiles {
  Lane lane;
  float* samples = nullptr;  ///< [channel][position], planar on the CPU.
  std::int64_t ring_samples = 0;
  int channels = 0;
  std::int64_t first = 0;
  std::span<const ChosenTile> chosen{};
};

/// The first alternative has no steps, and only closes the open row.
using Source = std::variant<std::monostate, Frames, Maps, Tiles>;

/// Makes rows on a back end.
class Hold {
 public:
  Hold() = default;
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  virtual ~Hold() = default;

  /// So many calls may be started and not collected. By then the search itself has waited for the
  /// oldest.
  [[nodiscard]] virtual int depth() const = 0;
  virtual void start(const Source& source, const Steps& steps) = 0;
  /// The rows that the oldest call closed, as [row][Shape::row_points()] in dBFS. Valid until the
  /// next call.
  virtual const float* collect() = 0;
};

}  // namespace chirpd::dsp::picture

namespace chirpd::dsp::cpu {
[[nodiscard]] std::unique_ptr<picture::Hold> make_hold(const picture::Shape& shape,
                                                       picture::Weights weights);
}

namespace chirpd::dsp::cuda {
[[nodiscard]] std::unique_ptr<picture::Hold> make_hold(const picture::Shape& shape,
                                                       const picture::Weights& weights, int device);
}
