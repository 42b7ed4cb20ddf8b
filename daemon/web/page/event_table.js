// The table of recent events, newest first, with its filters.

import { byId, element, fill, setText } from "./elements.js";
import { detectionCells, headings, noticeLevel, noticeText, timeOfDay } from "./event_text.js";
import { count } from "./units.js";

const MAX_ROWS = 200;

const newestFirst = (a, b) =>
  a.wall_time === b.wall_time ? b.seq - a.seq : a.wall_time < b.wall_time ? 1 : -1;

/** A keyboard has no true minus sign, and no micro. */
const typeable = (text) => text.toLowerCase().replaceAll("−", "-").replaceAll("µ", "u");

export class EventTable {
  #body = document.querySelector("#rows tbody");
  #rows = new Map(); // From each event that is shown, in order.
  #layout = "";

  constructor({ changed, pick }) {
    for (const id of ["filter", "kind", "sigma", "everywhere"])
      byId(id).addEventListener("input", changed);
    // Not on a click, since the row may have moved by the time that the button is released.
    this.#body.addEventListener("mousedown", ({ target, button }) => {
      for (const [event, row] of this.#rows) if (button === 0 && row.contains(target)) pick(event);
    });
  }

  /** `histories` maps each stream's name to its History. */
  show(histories, stream, picked, skipped) {
    const mixed = byId("everywhere").checked;
    const settings = mixed ? {} : histories.get(stream)?.start?.settings;
    const sources = mixed ? [...histories.values()] : [histories.get(stream)].filter(Boolean);
    const all = sources.flatMap((history) => [
      ...history.detections,
      ...history.trails().map((trail) => (trail.includes(picked) ? picked : trail.at(-1))),
      ...history.notices,
    ]);
    const cellsOf = (event) => {
      if (event.type !== "detection") return [noticeText(event)];
      const history = histories.get(event.stream);
      return detectionCells(event, history.inSegment(event) ? history.start : null, settings);
    };
    const shown = this.#newestMatches(all, cellsOf);

    fill(document.querySelector("#rows thead"), [mixed, headings(settings)], ([, names]) => [
      this.#row("th", "Time (UTC)", mixed && "Stream", names),
    ]);
    if (this.#layout !== `${headings(settings)}`) this.#rows.clear();
    this.#layout = `${headings(settings)}`;
    this.#rows = new Map(
      shown.map((event) => [
        event,
        this.#rows.get(event) ?? this.#eventRow(event, mixed, cellsOf(event)),
      ]),
    );
    this.#placeRows(picked);

    const part = shown.length < all.length ? `${count(shown.length)} of ` : "";
    const tally = `${part}${count(all.length)} recent event${all.length === 1 ? "" : "s"}`;
    setText(
      byId("count"),
      skipped ? `${tally}; ${count(skipped)} came too fast for this page` : tally,
    );
  }

  /** The event `step` rows below `event`; the top one if that is not shown. */
  neighbour(event, step) {
    const events = [...this.#rows.keys()];
    const index = events.indexOf(event);
    return index < 0 ? events[0] : (events[index + step] ?? event);
  }

  scrollTo(event) {
    const row = this.#rows.get(event)?.getBoundingClientRect();
    if (!row) return;
    const box = byId("rows").getBoundingClientRect();
    byId("rows").scrollTop +=
      Math.min(row.top - box.top - row.height, 0) + Math.max(row.bottom - box.bottom, 0);
  }

  #newestMatches(events, cellsOf) {
    const words = typeable(byId("filter").value).split(/\s+/).filter(Boolean);
    const [kind, least] = [byId("kind").value, byId("sigma").valueAsNumber];
    const matches = (event) => {
      if (
        event.type === "detection"
          ? kind === "others" || event.sigma < least
          : kind === "detections"
      )
        return false;
      if (!words.length) return true;
      const text = typeable(
        [timeOfDay(event), event.stream, event.type, event.detector, ...cellsOf(event)].join(" "),
      );
      return words.every((word) => text.includes(word));
    };
    const found = [];
    for (const event of events.sort(newestFirst))
      if (matches(event) && found.push(event) === MAX_ROWS) break;
    return found;
  }

  #row(tag, time, stream, cells) {
    const made = cells.map((text, i) =>
      element(tag, { className: i === 2 ? "optional" : "" }, text),
    );
    if (stream) made.unshift(element(tag, { className: "stream", title: stream }, stream));
    return element("tr", {}, element(tag, {}, time), ...made);
  }

  #eventRow(event, mixed, cells) {
    const row = this.#row("td", timeOfDay(event), mixed && event.stream, cells);
    if (event.type !== "detection") {
      Object.assign(row.lastChild, { colSpan: 5, title: cells[0] });
      row.dataset.level = noticeLevel(event);
    }
    return row;
  }

  /** Leaves rows where they are, so that the browser can hold a scrolled table still. */
  #placeRows(picked) {
    const wanted = new Set(this.#rows.values());
    for (const row of [...this.#body.children]) if (!wanted.has(row)) row.remove();
    let next = this.#body.firstChild;
    for (const [event, row] of this.#rows) {
      if (row === next) next = row.nextSibling;
      else this.#body.insertBefore(row, next);
      row.ariaCurrent = event === picked ? "true" : null;
    }
  }
}
