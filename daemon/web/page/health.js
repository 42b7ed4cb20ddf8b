// The streams' tabs, the shown stream's counters, and what is wrong.

import { byId, element, fill, setText } from "./elements.js";
import { clamp, count, fixed, percent, quantity } from "./units.js";

const levelAbove = (value, warn, bad = Infinity) =>
  value > bad ? "bad" : value > warn ? "warn" : "";

function stateOf(stream) {
  if (stream.error) return { text: "error", level: "bad" };
  const level = stream.state === "stalled" ? "bad" : stream.state === "running" ? "good" : "";
  return { text: `${stream.state}`, level };
}

/** Each has a name, its text, a hint, and may have a level and a share for its meter. */
function tilesOf(stream) {
  const measured = (value, text) => (value === null || value === undefined ? "–" : text(value));
  const share = (value, warn, bad) => ({
    text: measured(value, percent),
    level: levelAbove(value, warn, bad),
    share: value,
  });
  const loss = (value) => ({ text: measured(value, count), level: levelAbove(value, 0) });
  const snippets = stream.snippets_lost
    ? { text: `${count(stream.snippets_lost)} lost`, level: "warn" }
    : { text: measured(stream.snippets_saved, count) };
  return [
    {
      name: "State",
      ...stateOf(stream),
      hint: stream.error ?? `${count(stream.samples_received)} samples received`,
    },
    {
      name: "Load",
      ...share(stream.load, 0.8, 1),
      hint: "Time spent searching, against real time",
    },
    {
      name: "Ring",
      ...share(stream.buffer_fill, 0.5, 0.9),
      hint: "The share of the buffer that is unread",
    },
    {
      name: "Latency",
      text: measured(stream.latency_s, (s) => quantity(s, "s", 2)),
      hint: "From a sample's arrival to the end of its search",
    },
    {
      name: "Noise",
      text: measured(stream.noise_dbfs, (db) => `${fixed(db, 1)} dBFS`),
      hint: "The power of the noise",
    },
    { name: "Clipped", ...share(stream.clipped_share, 1e-4, 0.01), hint: "Values at full scale" },
    {
      name: "Detections",
      text: measured(stream.detections, count),
      hint: "Since the daemon started",
    },
    {
      name: "Dropped",
      ...loss(stream.samples_dropped),
      hint: "Samples that arrived and were discarded",
    },
    stream.samples_unsearched > 0 && {
      name: "Unsearched",
      ...loss(stream.samples_unsearched),
      hint: "Samples that were constant, or in runs shorter than a frame",
    },
    { name: "Missing", ...loss(stream.samples_missing), hint: "Samples that never arrived" },
    stream.samples_overdue > 0 && {
      name: "Overdue",
      ...loss(stream.samples_overdue),
      hint: "Samples that never arrived, to judge by the clock",
    },
    stream.detections_suppressed > 0 && {
      name: "Suppressed",
      ...loss(stream.detections_suppressed),
      hint: "Detections that a limit such as max-events kept back",
    },
    {
      name: "Rejected",
      ...loss(stream.messages_rejected),
      hint: "Messages that were bad, too large, or from a second sender",
    },
    stream.packets_overflowed > 0 && {
      name: "Overflowed",
      ...loss(stream.packets_overflowed),
      hint: "UDP packets that the kernel dropped for want of room",
    },
    stream.samples_nonfinite > 0 && {
      name: "NaN, Inf",
      ...loss(stream.samples_nonfinite),
      hint: "Samples that were not finite",
    },
    { name: "Snippets", ...snippets, hint: `${count(stream.snippets_saved)} saved` },
    {
      name: "Journal",
      text: `${stream.journal}`,
      level: stream.journal === "failing" ? "bad" : "",
      hint: "Whether events are being stored",
    },
  ].filter(Boolean);
}

/** `stream` is a stream's part of the status, if there is one. */
export function showCounters(stream) {
  const tiles = stream ? tilesOf(stream) : [];
  const list = byId("health");
  fill(
    list,
    tiles.map((tile) => tile.name),
    (names) => names.map((name) => element("div", {}, element("dt", {}, name), element("dd"))),
  );
  tiles.forEach(({ text, hint, level = "", share = 0 }, i) => {
    const tile = list.children[i];
    setText(tile.lastChild, text);
    tile.title = hint;
    tile.dataset.level = level;
    tile.style.setProperty("--share", clamp(share ?? 0, 0, 1));
  });
}

/** `streams` and `histories` are maps from names. */
export function showTabs(streams, histories, shown) {
  const nav = byId("streams");
  fill(nav, [...streams.keys()], (names) =>
    names.map((name) =>
      element(
        "a",
        { className: "lamp", href: `#${encodeURIComponent(name)}` },
        element("span", {}, name),
        element("small"),
      ),
    ),
  );
  [...streams].forEach(([name, stream], i) => {
    const tab = nav.children[i];
    const { text, level } = stateOf(stream);
    tab.ariaCurrent = `${name === shown}`;
    tab.dataset.level = level;
    setText(
      tab.lastChild,
      level === "good" ? `${histories.get(name)?.start?.settings.detector ?? ""}` : text,
    );
  });
}

/** `lost` says why there is no connection, or is null. */
export function showDaemon(status, troubles, lost) {
  const link = byId("link");
  setText(link, lost ? "reconnecting" : status ? "live" : "connecting");
  link.dataset.level = lost ? "bad" : status ? "good" : "";
  document.body.classList.toggle("offline", Boolean(lost));
  if (status) {
    setText(byId("backend"), `${status.backend} (${status.hardware})`);
    byId("backend").title = `chirpd ${status.version}, run ${status.run}`;
  }
  fill(byId("troubles"), lost ? [`${lost} Trying again.`] : troubles, (lines) =>
    lines.map((line) => element("li", {}, line)),
  );
}
