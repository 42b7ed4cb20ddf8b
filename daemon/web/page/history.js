// What the page remembers of one stream.

import { toDbfs } from "./feed.js";

const MAX_EVENTS = { detections: 4000, objects: 8000, notices: 400 };
const MAX_PICTURES = 4096;
const MAX_LEVELS = 8e6;

/** The median level, and the highest. */
function measure(power) {
  const stride = Math.ceil(power.length / 509) | 1;
  const some = Uint16Array.from(
    { length: Math.ceil(power.length / stride) },
    (_, i) => power[i * stride],
  );
  let peak = 0;
  for (const level of power) if (level > peak) peak = level;
  return { quiet: toDbfs(some.sort()[some.length >> 1]), peak: toDbfs(peak) };
}

function mergeRows(early, late) {
  return {
    ...late,
    sample: early.sample,
    samples: late.sample + late.samples - early.sample,
    power: late.power.map((level, i) => Math.max(level, early.power[i])),
    peak: Math.max(early.peak, late.peak),
  };
}

export class History {
  start = null; // The event that began the segment of `pictures`.
  pictures = []; // Rows or maps, oldest first.
  spectrum = null; // The newest row with a floor.
  detections = [];
  objects = []; // A report of each for every frame.
  notices = [];
  #known = new Set(); // Each connection begins with the daemon's recent events.

  addEvent(event) {
    if (event.type === "start" && event.text !== this.start?.text) {
      Object.assign(this, { start: event, pictures: [], spectrum: null });
    }
    if (this.#known.has(event.text)) return;
    this.#known.add(event.text);
    const kind = ["detection", "object"].includes(event.type) ? `${event.type}s` : "notices";
    const [list, most] = [this[kind], MAX_EVENTS[kind]];
    if (list.push(event) > most) {
      for (const old of list.splice(0, most / 8)) this.#known.delete(old.text);
    }
  }

  addPicture(picture) {
    const last = this.pictures.at(-1);
    if (!picture.power.length || (last && picture.sample <= last.sample)) return;
    if (last && last.power.length !== picture.power.length) this.pictures = [];
    this.pictures.push(Object.assign(picture, measure(picture.power)));
    if (picture.floor.length) this.spectrum = picture;
    if (
      this.pictures.length > Math.min(MAX_PICTURES, Math.max(MAX_LEVELS / picture.power.length, 2))
    ) {
      if (picture.points) this.#thin();
      else this.pictures.shift();
    }
  }

  /** Old rows are merged, keeping peaks, while each is under a 256th of its age. */
  #thin() {
    const newest = this.pictures.at(-1).sample;
    const before = this.pictures.length;
    const kept = [];
    for (const row of this.pictures) {
      const last = kept.at(-1);
      const reach = last ? row.sample + row.samples - last.sample : Infinity;
      const adjoins = last && reach <= 1.01 * (last.samples + row.samples);
      if (adjoins && reach * 256 < newest - row.sample)
        kept[kept.length - 1] = mergeRows(last, row);
      else kept.push(row);
    }
    this.pictures = kept.slice(-Math.floor(before * 0.9));
  }

  /** Whether an event's `sample` counts as the pictures' do. */
  inSegment(event) {
    const start = this.start;
    return (
      event.segment === start?.segment &&
      event.run === start.run &&
      event.stream === start.stream &&
      event.wall_time >= start.wall_time
    );
  }

  /** Each object's reports, oldest first, of those that pass `wanted`. */
  trails(wanted = () => true) {
    const trails = new Map();
    for (const event of this.objects.filter(wanted)) {
      const key = `${event.run} ${event.object}`;
      if (!trails.get(key)?.push(event)) trails.set(key, [event]);
    }
    return [...trails.values()];
  }

  /** A copy that nothing more is added to. */
  snapshot() {
    const lists = ["pictures", ...Object.keys(MAX_EVENTS)].map((key) => [key, [...this[key]]]);
    return Object.assign(new History(), this, Object.fromEntries(lists));
  }
}
