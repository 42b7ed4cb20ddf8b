#include "dsp/detectors/pulse/waterfall.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/core/statistics.hpp"
#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::pulse {
namespace {

/// Loud tiles in a row that are all shown, after a quiet spell.
constexpr int kSavedTiles = 256;
constexpr int kBandPoints = 64;
constexpr int kFloorRows = 12;  ///< That a median rests on.
/// A floor that has settled is measured in one of so many rows.
constexpr int kRestingRows = 4;

/// Keeps the evenly spaced tiles to about 0.7% of the search's work, counted in transforms.
int spacing_for(const PulseDesign& design) {
  const int work = 3 + (design.shaped ? 4 : 0) + (design.filtered() ? 2 * design.trials() : 0);
  return divide_up(192, work);
}

}  // namespace

Waterfall::Waterfall(const PulseDesign& design, const Input& input, const Backend& backend)
    : Viewer(backend, kTile),
      input_(input),
      mean_over_median_db_(
          static_cast<float>(-10 * std::log10(snr_for_log_tail(std::log(0.5), input.channels)))),
      batch_tiles_(design.batch_tiles) {
  restart(design);
}

void Waterfall::restart(const PulseDesign& design) {
  spacing_ = spacing_for(design);
  credit_ = kSavedTiles * spacing_;
  usual_ = 0;
  rows_ = 0;
  std::ranges::fill(bands_, Band{});
}

Waterfall::Drawing Waterfall::drawing(int points) {
  const bool complex = input_.format.complex;
  const int shown = complex ? kTile : kTile / 2 + 1;
  points = std::min(points, shown);
  bands_.assign(std::max(1, points / kBandPoints), {});
  return {
      {.along = {.size = kTile, .first = complex ? kTile / 2 : 0, .shown = shown, .points = points},
       .across = {},
       .floors = true,
       .most_steps = batch_tiles_},
      {std::vector(kTile, 1.0F), {(complex ? 1.0F : 4.0F) / static_cast<float>(input_.channels)}}};
}

void Waterfall::add_tiles(Engine& engine, Range tiles, TileRecords& records, std::int64_t origin) {
  if (!watched()) return;
  begin(origin / kTile + tiles.first, origin + tiles.first * kTile);
  for (std::int64_t first = tiles.first; first < tiles.end(); first += batch_tiles_) {
    const auto count = static_cast<int>(std::min<std::int64_t>(tiles.end() - first, batch_tiles_));
    choose(next_steps(count), first, records);
    picture::Tiles source = engine.centred_tiles();
    source.first = first;
    source.chosen = chosen_;
    add(source, count);
  }
}

void Waterfall::add_tile(Engine& engine, std::int64_t tile, std::int64_t origin) {
  begin(origin / kTile + tile, origin + tile * kTile);
  chosen_.assign(1, {});
  picture::Tiles source = engine.centred_tiles();
  source.first = tile;
  source.chosen = chosen_;
  add(source, 1);
}

void Waterfall::choose(const picture::Steps& steps, std::int64_t first, TileRecords& records) {
  chosen_.clear();
  int place = steps.phase;  // In its row.
  int due = round_up(place, spacing_);
  const TileRecords::Record* record = nullptr;
  int before_end = 0;  // Of the ring of records.
  for (int step = 0; step < steps.count; ++step, ++place, --before_end) {
    if (place == shape().row_steps) place = due = 0;
    if (before_end == 0) {
      record = &records.at(first + step, 0);
      before_end = static_cast<int>(records.tiles_to_end(first + step));
    }
    float power = 0;
    bool pulsed = false;
    for (int channel = 0; channel < input_.channels; ++channel, ++record) {
      power += record->survey.power;
      pulsed = pulsed || record->survey.quiet < record->survey.live;
    }
    const bool loud = pulsed || power > 1.15F * usual_;
    usual_ = usual_ > 0 ? usual_ + (power - usual_) / 64 : power;
    credit_ = std::min(credit_ + 1, kSavedTiles * spacing_);

    const bool spaced = place == due;
    if (spaced) due += spacing_;
    if (!spaced && !(step == 0 && steps.fresh)) {
      if (!loud || credit_ < spacing_) continue;
      credit_ -= spacing_;
    }
    chosen_.push_back({step, pulsed});
  }
}

/// Moves the median by the share of the points that lie below it.
void Waterfall::follow(Band& band, std::span<const float> points) {
  int below = 0;
  for (const float point : points) below += point < band.median_dbfs ? 1 : 0;
  const float lean = 0.5F - static_cast<float>(below) / static_cast<float>(points.size());
  band.strays = std::abs(lean) > 0.35F ? band.strays + 1 : 0;
  if (band.rows == 0 || band.strays > std::min(band.rows - 1, 2)) {
    sorted_.assign(points.begin(), points.end());
    band = {noise::ranked(sorted_, sorted_.size() / 2), 1, 0};
  } else if (band.strays == 0) {
    // Near the median, one channel's noise has 8% of its powers in each dB.
    const float slope_db = 12.5F / std::sqrt(static_cast<float>(input_.channels));
    band.rows = std::min(band.rows + 1, kFloorRows);
    band.median_dbfs += lean * slope_db / static_cast<float>(band.rows);
  }
}

Picture Waterfall::describe(const Row& row) {
  const double bin_hz = input_.sample_rate_hz / kTile;
  const double low_hz = input_.center_freq_hz - (shape().along.first + 0.5) * bin_hz;
  SpectrumRow line = spectrum_row(row, low_hz, low_hz + shape().along.shown * bin_hz);
  const std::size_t points = line.power_dbfs.size();
  line.floor_dbfs.reserve(points);
  const bool due = ++rows_ % kRestingRows == 0;
  for (std::size_t i = 0; i < bands_.size(); ++i) {
    Band& band = bands_[i];
    const std::size_t first = line.floor_dbfs.size();
    const std::size_t end = (i + 1) * points / bands_.size();
    if (due || band.rows < kFloorRows || band.strays > 0)
      follow(band, {row.points + points + first, end - first});
    line.floor_dbfs.resize(end, band.median_dbfs + mean_over_median_db_);
  }
  return line;
}

}  // namespace chirpd::dsp::pulse
