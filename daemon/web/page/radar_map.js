// A radar's map as a picture: range across, and velocity upwards.

import { clamp, distance, exact, velocity } from "./units.js";

const TRAIL_FRAMES = 30;
const RING_POINTS = 20;

const covers = (map, event) =>
  event.sample >= map.sample && event.sample < map.sample + map.samples;

/** A subject of Figure: the newest map, or the one of a picked target. */
export class RadarMap {
  constructor(history, { picked }) {
    const own =
      picked && history.inSegment(picked) && history.pictures.find((map) => covers(map, picked));
    const map = (this.map = own || history.pictures.at(-1));
    this.start = history.start;
    this.history = history;
    this.columns = map.ranges;
    this.x = { low: map.near_m, high: map.far_m };
    this.xAxis = map.far_m < 5e3 ? { title: "Range (m)" } : { title: "Range (km)", factor: 1e3 };
    this.y = { low: map.low_m_s, high: map.high_m_s };
    this.yAxis = { title: "Velocity away (m/s)" };
    this.pictures = [map];
    const isRecent = (event) =>
      event.frame > map.frame - TRAIL_FRAMES &&
      event.sample < map.sample + map.samples &&
      history.inSegment(event);
    const recent = history.detections.filter(isRecent);
    this.detections = recent.filter((event) => covers(map, event));
    this.trail = recent.filter((event) => !covers(map, event));
    this.objects = history.trails(isRecent).filter((trail) => covers(map, trail.at(-1)));
    this.legend = [
      ["power", "peak over velocity"],
      ["mark", "target, with its trail"],
      ...(history.objects.length ? [["object", "object"]] : []),
    ];
    this.label = "A range-Doppler map and a range profile";
    this.depthS = 0;
  }

  /** The map holds an unfolded velocity where it folds to. */
  #folded({ velocity_m_s }) {
    const span = this.y.high - this.y.low;
    return velocity_m_s - span * Math.floor((velocity_m_s - this.y.low) / span);
  }

  #velocityRow(index) {
    return this.map.power.subarray(index * this.columns, (index + 1) * this.columns);
  }

  lines(most) {
    const velocities = this.map.velocities;
    const lines = Array.from({ length: Math.min(most, velocities) }, () => []);
    for (let i = 0; i < velocities; ++i) {
      lines[Math.floor(((i + 0.5) * lines.length) / velocities)].push(this.#velocityRow(i));
    }
    return lines.reverse();
  }

  curves() {
    const power = new Uint16Array(this.columns);
    this.map.power.forEach((level, cell) => {
      if (level > power[cell % power.length]) power[cell % power.length] = level;
    });
    return { power };
  }

  shade(pen, colours, box, x, y) {
    if (!y) return;
    pen.save();
    pen.fillStyle = colours.mark;
    for (const event of this.trail) {
      pen.globalAlpha = 0.8 * this.freshness(event);
      pen.fillRect(x.pixel(event.range_m) - 1, y.pixel(this.#folded(event)) - 1, 2, 2);
    }
    pen.globalAlpha = 1;
    const newest = this.objects.map((trail) => trail.slice(-1));
    this.drawObjects(pen, colours, newest, (event) => [
      x.pixel(event.range_m),
      y.pixel(this.#folded(event)),
    ]);
    pen.restore();
  }

  /** From 1 for the map's own frame to 0 at the end of a trail. */
  freshness(event) {
    return 1 - (this.map.frame - event.frame) / TRAIL_FRAMES;
  }

  /** Each trail as a line through the `pixel` of its reports, with its name at the end. */
  drawObjects(pen, { object }, trails, pixel) {
    Object.assign(pen, { strokeStyle: object, fillStyle: object, lineWidth: 1.5 });
    Object.assign(pen, { textAlign: "left", textBaseline: "bottom" });
    for (const trail of trails) {
      pen.beginPath();
      for (const event of trail) pen.lineTo(...pixel(event));
      pen.stroke();
      const [x, y] = pixel(trail.at(-1));
      pen.fillText(trail[0].object, x + 10, y - 8);
    }
  }

  outline(event, x, y) {
    return [
      Array.from({ length: RING_POINTS + 1 }, (_, i) => {
        const angle = (2 * Math.PI * i) / RING_POINTS;
        return [
          x.pixel(event.range_m) + 12 * Math.cos(angle),
          y.pixel(this.#folded(event)) + 12 * Math.sin(angle),
        ];
      }),
    ];
  }

  xText(m) {
    return distance(m);
  }

  at(m_s) {
    const index = Math.floor(
      ((m_s - this.y.low) / (this.y.high - this.y.low)) * this.map.velocities,
    );
    return {
      text: velocity(m_s),
      levels: this.#velocityRow(clamp(index, 0, this.map.velocities - 1)),
    };
  }

  backTo(event) {
    return this.history.inSegment(event) && covers(this.map, event) ? 0 : null;
  }

  get summary() {
    const { settings, center_freq } = this.start;
    const frames = Math.round(this.map.samples / (settings.pulses * settings["pulse-samples"]));
    return `${exact(center_freq, "Hz")}, frame ${this.map.frame}${frames > 1 ? ` (the peak of ${frames})` : ""}`;
  }
}
