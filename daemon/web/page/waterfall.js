// A stream's spectra as a picture: frequency across, and the newest at the top.

import { strokeLine } from "./axes.js";
import { clamp, decimalsFor, fixed, frequency, frequencyUnit, tuning } from "./units.js";

const DISPERSION = 4.148808e15; // The delay at f Hz is this × DM / f² seconds.
const MAX_WRAPS = 64;

const endOf = (span) => span.sample + span.samples;

function ignoredBands(start) {
  const bands = (start.settings.ignore ?? "").split(",").map((band) => band.split(":").map(Number));
  return bands.filter((band) => band.length === 2);
}

/** Each report of a train or a packet covers its earlier ones. */
function latestGroups(notices) {
  const groups = notices.filter(({ type }) => type === "train" || type === "packet");
  const key = (event) => [event.run, event.type, event[event.type]].join();
  return new Map(groups.map((event) => [key(event), event])).values();
}

function hatch(pen, colour, left, top, width, height) {
  pen.save();
  pen.beginPath();
  pen.rect(left, top, width, height);
  pen.clip();
  Object.assign(pen, { fillStyle: colour, strokeStyle: colour, globalAlpha: 0.14 });
  pen.fill();
  pen.globalAlpha = 0.4;
  for (let x = left - height; x < left + width; x += 10)
    strokeLine(pen, x, top + height, x + height, top);
  pen.restore();
}

/** A subject of Figure. Its y is a time in seconds, 0 at the newest sample. */
export class Waterfall {
  constructor(history, { spanS, backS }) {
    const last = history.pictures.at(-1);
    this.history = history;
    this.start = history.start;
    this.rate = this.start.sample_rate;
    this.newest = endOf(last);
    this.columns = last.points;
    this.x = { low: last.low_hz, high: last.high_hz };
    const { unit, factor } = frequencyUnit(
      Math.abs(this.start.center_freq) + this.rate / 2,
      this.rate,
    );
    this.xAxis = { title: `Frequency (${unit})`, factor };
    this.y = { low: -backS - spanS, high: -backS };
    this.yAxis = spanS < 600 ? { title: "Time (s)" } : { title: "Time (min)", factor: 60 };
    this.pictures = history.pictures.filter((row) => this.#isShown(row));
    this.bands = ignoredBands(this.start);
    this.gaps = history.notices.filter((event) => event.type === "gap" && this.#shows(event));
    this.detections = [...history.detections, ...latestGroups(history.notices)].filter((event) =>
      this.#shows(event),
    );
    this.label = "A waterfall and a spectrum";
  }

  #time(sample) {
    return (sample - this.newest) / this.rate;
  }

  #isShown(span) {
    return this.#time(endOf(span)) >= this.y.low && this.#time(span.sample) <= this.y.high;
  }

  #shows(event) {
    return this.#isShown(event) && this.history.inSegment(event);
  }

  /** For each of `count` lines from the top, the levels that it shows the peak of. */
  lines(count) {
    // Lines lie on a grid of sample indices, so that rows do not shimmer as they scroll.
    const perLine = ((this.y.high - this.y.low) * this.rate) / count;
    const top = Math.round((this.newest + this.y.high * this.rate) / perLine);
    const lines = Array.from({ length: count }, () => []);
    for (const row of this.pictures) {
      const first = top - Math.round(endOf(row) / perLine);
      const end = Math.max(top - Math.round(row.sample / perLine), first + 1);
      for (let i = Math.max(first, 0); i < Math.min(end, count); ++i) lines[i].push(row.power);
    }
    return lines;
  }

  /** The spectrum is of the row in a picked event's middle, or else of the top row. */
  curves(picked) {
    const middle =
      picked && this.detections.includes(picked) ? picked.sample + picked.samples / 2 : Infinity;
    const index = Math.max(
      this.pictures.findLastIndex((row) => row.sample <= middle),
      0,
    );
    const noise =
      this.pictures.slice(index).find((row) => row.floor.length) ?? this.history.spectrum;
    return { power: this.pictures[index]?.power, floor: noise?.floor, threshold: noise?.threshold };
  }

  get legend() {
    return [
      ["power", "peak"],
      ["floor", "noise"],
      this.history.spectrum?.threshold.length && ["threshold", "threshold"],
      ["mark", "detection"],
    ].filter(Boolean);
  }

  /** Marks what was not searched. `box` is the spectrum's or, with `y`, the waterfall's. */
  shade(pen, colours, box, x, y) {
    Object.assign(pen, { textBaseline: "top", textAlign: "left" });
    for (const band of this.bands) {
      const [left, right] = band.map((hz) => clamp(x.pixel(hz), box.left - 2, box.right + 2));
      hatch(pen, colours.ignored, left, box.top, Math.max(right - left, 1), box.height);
      pen.fillStyle = colours.ignored;
      if (!y && right - left > 46)
        pen.fillText("ignored", (left + right - pen.measureText("ignored").width) / 2, box.top + 3);
    }
    if (!y) return;
    let labelled = Infinity;
    for (const gap of this.gaps) {
      const [top, bottom] = [endOf(gap), gap.sample].map((at) =>
        clamp(y.pixel(this.#time(at)), box.top, box.bottom),
      );
      hatch(pen, colours.gap, box.left, top, box.width, bottom - top);
      Object.assign(pen, { strokeStyle: colours.gap, fillStyle: colours.gap });
      for (const edge of new Set([top, bottom].map(Math.round)))
        strokeLine(pen, box.left, edge + 0.5, box.right, edge + 0.5);
      if (labelled - top < 14) continue;
      labelled = top;
      pen.fillText(
        `gap: ${gap.cause}${gap.samples === null ? ", of unknown length" : ""}`,
        box.left + 6,
        top + 3,
      );
    }
  }

  /** A detection's mark: strokes, each a list of points in pixels. */
  outline(event, x, y) {
    const times = [event.sample, endOf(event)].map((sample) => this.#time(sample));
    if ("chirp_rate_hz_s" in event) return this.#sweep(event, times, x, y);
    const [early, late] = times.map((time) => y.pixel(time));
    if (event.dm && this.x.low > 0) {
      const lag = (hz) => DISPERSION * event.dm * (hz ** -2 - this.start.center_freq ** -2);
      const frequencies = Array.from({ length: 33 }, (_, i) => x.low + ((x.high - x.low) * i) / 32);
      const curve = (time) => frequencies.map((hz) => [x.pixel(hz), y.pixel(time + lag(hz))]);
      return (early - late < 2 ? times.slice(1) : times).map(curve);
    }
    const at = x.pixel(event.freq_hz ?? this.start.center_freq);
    const half = event.bandwidth_hz / 2;
    const edges = [event.low_hz ?? event.freq_hz - half, event.high_hz ?? event.freq_hz + half];
    const clear = event.type === "detection" ? 1.5 : 5;
    const [left, right] = "bandwidth_hz" in event
      ? [x.pixel(edges[0]) - clear, x.pixel(edges[1]) + clear]
      : [at - 7.5 - clear, at + 7.5 + clear];
    const [top, bottom] = [late - clear, early + clear];
    return [
      [
        [left, top],
        [right, top],
        [right, bottom],
        [left, bottom],
        [left, top],
      ],
    ];
  }

  /** A sweep past the band's edge wraps round; with real samples it is mirrored there. */
  #sweep(event, times, x, y) {
    const centre = this.start.center_freq;
    const middle = (times[0] + times[1]) / 2;
    const shown = times.map((time) => clamp(time, y.low, y.high));
    const strokes = [];
    for (const sign of this.start.format.startsWith("r") ? [1, -1] : [1]) {
      const ends = shown.map(
        (time) => centre + sign * (event.offset_hz + event.chirp_rate_hz_s * (time - middle)),
      );
      const first = Math.ceil((this.x.low - Math.max(...ends)) / this.rate);
      const last = Math.min(
        Math.floor((this.x.high - Math.min(...ends)) / this.rate),
        first + MAX_WRAPS,
      );
      for (let wrap = first; wrap <= last; ++wrap) {
        strokes.push(ends.map((hz, i) => [x.pixel(hz + wrap * this.rate), y.pixel(shown[i])]));
      }
    }
    return strokes;
  }

  xText(hz) {
    return frequency(hz, this.start);
  }

  /** What lies at a time: its words, and its row's levels. */
  at(time) {
    const sample = this.newest + time * this.rate;
    const row = this.pictures.find((each) => each.sample <= sample && sample < endOf(each));
    return {
      text: `${fixed(time, decimalsFor((this.y.high - this.y.low) / 500))} s`,
      levels: row?.power,
    };
  }

  /** How far back to look so that an event is in view, or null if it is older than all rows. */
  backTo(event) {
    if (!this.history.inSegment(event) || !(endOf(event) >= this.history.pictures[0].sample))
      return null;
    const middle = this.#time(event.sample + event.samples / 2);
    if (middle > this.y.low && middle < this.y.high) return -this.y.high;
    return Math.max(-middle - (this.y.high - this.y.low) / 2, 0);
  }

  /** The furthest that there is any point in looking back. */
  get depthS() {
    return Math.max(
      -this.#time(this.history.pictures[0].sample) - (this.y.high - this.y.low) / 2,
      0,
    );
  }

  get summary() {
    return `${tuning(this.start)}, ${this.start.format}`;
  }
}
