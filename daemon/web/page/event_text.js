// Events in words. `start` is the one of the event's own segment, where that is known.

import detectors from "./detectors.js";
import { count, distance, fixed, frequency, quantity, signed, tuning, velocity } from "./units.js";

const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const kindOf = (name) => detectors[name] ?? { noun: name, span: "length", fields: [] };
const given = (value) => value !== undefined && value !== null;

function fieldText({ key, unit }, event, start, digits = 3) {
  const value = event[key];
  if (!given(value)) return "–";
  if (key === "freq_hz") return frequency(value, start);
  if (unit === "Hz/s") return signed(quantity(value, unit, digits));
  if (unit === "m") return distance(value);
  if (unit === "m/s") return velocity(value);
  if (unit === "Hz" || unit === "s") return quantity(value, unit, digits);
  if (unit === "dB" || unit === "dBFS") return `${fixed(value, digits - 2)} ${unit}`;
  return Number.isInteger(value) && !unit ? `${value}` : fixed(value, digits - 1);
}

/** A stream's three columns. A field whose setting is `none` is not measured, and σ says about as much as an S/N. */
function ownColumns(settings) {
  const { fields, span } = kindOf(settings.detector);
  return [
    ...fields.filter(({ key }) => settings[key] !== "none" && key !== "boxcar_snr"),
    { key: "duration_s", label: span || "length", unit: "s" },
    { key: "power_dbfs", label: "power", unit: "dBFS" },
    { key: "samples", label: "samples", unit: "" },
  ].slice(0, 3);
}

/** For one stream, by its settings, or without them for any. */
export function headings(settings) {
  const own = settings?.detector && ownColumns(settings).map(({ label }) => capital(label));
  return [...(own || ["Where", "How", "Length"]), "SNR", "σ"];
}

/** In a table of several streams: the first two fields that have units, and the length. */
function mixedCells(event, start) {
  const cells = kindOf(event.detector)
    .fields.filter(({ key, unit }) => unit && given(event[key]))
    .map((field) => (field.key === "dm" ? "DM " : "") + fieldText(field, event, start));
  return [cells[0] ?? "–", cells[1] ?? "–", quantity(event.duration_s, "s")];
}

/** Under headings(settings). */
export function detectionCells(event, start, settings) {
  const own = settings?.detector === event.detector
    ? ownColumns(settings).map((field) => fieldText(field, event, start))
    : mixedCells(event, start);
  return [...own, `${fixed(event.snr_db, 1)} dB`, fixed(event.sigma, event.sigma < 100 ? 1 : 0)];
}

/** Any other event, in a line. */
export function noticeText(event) {
  switch (event.type) {
    case "start":
      return `start (${event.cause}): ${tuning(event)}`;
    case "gap":
      return `gap (${event.cause}): ${event.samples === null ? "of unknown length" : `${count(event.samples)} samples`}`;
    case "clock":
      return `clock stepped by ${signed(quantity(event.step_s, "s"))}`;
    case "overflow":
      return `overflow (${event.cause}): ${count(event.suppressed)} kept back`;
    case "train": {
      const intervals = event.intervals_s.map((interval) => quantity(interval, "s", 4)).join(", ");
      return `train ${event.train} at ${quantity(event.freq_hz, "Hz", 6)}: ${count(event.count)} pulses of ${quantity(event.width_s, "s")}, every ${intervals}`;
    }
    case "packet":
      return `packet ${event.packet} at ${quantity(event.freq_hz, "Hz", 6)}: LoRa SF${event.spreading_factor} in ${quantity(event.bandwidth_hz, "Hz")}, ${count(event.symbols)} symbols, ${fixed(event.snr_db, 1)} dB`;
    case "object": {
      const place = given(event.x_m) ? `, x ${distance(event.x_m)}, y ${distance(event.y_m)}` : "";
      const points = `${event.points} point${event.points === 1 ? "" : "s"}`;
      return `object ${event.object} at ${distance(event.range_m)}, ${velocity(event.velocity_m_s)}${place}: ${event.final ? "ended" : points}`;
    }
    case "occupancy":
      return `occupancy: ${fixed((100 * event.duty.reduce((sum, part) => sum + part)) / event.duty.length, 1)}% of the band`;
    case "end":
      return `end, after ${count(event.samples)} samples`;
    case "error":
      return `error: ${event.message}`;
    default:
      return `${event.type}`;
  }
}

export function noticeLevel({ type }) {
  if (type === "error" || type === "stalled") return "bad";
  return type === "gap" || type === "overflow" ? "warn" : "";
}

/** An event with no time of its own gives when it was published. */
export const timeOfDay = (event) => `${event.time ?? event.wall_time ?? ""}`.slice(11, 23);

export function title(event) {
  if (event.type !== "detection") return `${event.type} in ${event.stream}`;
  const what = kindOf(event.detector).noun;
  return `${what} in ${event.stream}, track ${event.track}${event.final ? "" : " (goes on)"}`;
}

function fieldFact(field, event, start) {
  const text = fieldText(field, event, start, 5);
  if (field.key === "freq_hz" && given(event.offset_hz)) {
    return `${text}, offset ${signed(quantity(event.offset_hz, "Hz", 5))}`;
  }
  if (field.unit === "m/s") return `${text} (positive is away)`;
  return /\d$/.test(text) ? `${text} ${field.unit}`.trim() : text;
}

/** Names and values. */
export function facts(event, start) {
  const has = (key) => given(event[key]);
  // From the text, since a number here holds only 53 bits.
  const sample = /"sample": ?(-?\d+)/.exec(event.text)?.[1];
  const utc = (time) => `${time}`.replace("T", " ").replace("Z", " UTC");
  return [
    event.type !== "detection" && ["Event", noticeText(event)],
    has("time") && ["Time", utc(event.time) + (has("time_source") ? ` (${event.time_source})` : "")],
    ...kindOf(event.detector).fields.map(
      (field) => has(field.key) && [capital(field.label), fieldFact(field, event, start)],
    ),
    has("duration_s") && [
      "Length",
      `${quantity(event.duration_s, "s", 4)}, ${count(event.samples)} sample${event.samples === 1 ? "" : "s"}`,
    ],
    has("sigma") && [
      "Strength",
      `SNR ${fixed(event.snr_db, 1)} dB, ${fixed(event.sigma, 1)} σ, ${fixed(event.power_dbfs, 1)} dBFS`,
    ],
    sample && ["From sample", `${sample}, in segment ${event.segment}`],
    has("wall_time") && [
      "Published",
      `${utc(`${event.wall_time}`.slice(0, 23))} UTC, seq ${event.seq}`,
    ],
    ...Object.entries(event.settings ?? {}).map(([name, value]) => [name, `${value}`]),
  ].filter(Boolean);
}
