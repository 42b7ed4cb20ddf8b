// Draws a subject (a Waterfall or a RadarMap): its curves, heat map, colour bar, axes and marks.

import { Scale, drawBottomAxis, drawSideAxis, strokeLine } from "./axes.js";
import { PALETTE, cssColour } from "./colours.js";
import { byId } from "./elements.js";
import { toCode, toDbfs } from "./feed.js";
import { clamp, fixed } from "./units.js";

const COLOURS = [
  "line",
  "dim",
  "text",
  "plot",
  "power",
  "floor",
  "threshold",
  "mark",
  "object",
  "picked",
  "gap",
  "ignored",
];
const MAX_MARKS = 1000;
const PICK_PIXELS = 12;
const CROWD = 12; // More marks than this that begin within 20 pixels of height hide the picture.

const inside = (box, { x, y }) =>
  x >= box.left && x <= box.right && y >= box.top && y <= box.bottom;

export function pageColours() {
  const style = getComputedStyle(document.body);
  return Object.fromEntries(COLOURS.map((name) => [name, style.getPropertyValue(`--${name}`)]));
}

/** Clears its canvas, which it fits to the screen's pixels, and readies it for axes. */
export function freshPen(pen, { dim }) {
  const { clientWidth, clientHeight } = pen.canvas;
  const [width, height] = [clientWidth, clientHeight].map((size) =>
    Math.round(size * devicePixelRatio),
  );
  if (pen.canvas.width !== width || pen.canvas.height !== height)
    Object.assign(pen.canvas, { width, height });
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, clientWidth, clientHeight);
  const font = `${clientWidth < 500 ? 10 : 11}px system-ui, sans-serif`;
  return Object.assign(pen, { font, fillStyle: dim, strokeStyle: dim, lineWidth: 1 });
}

export function clipped(pen, box, draw) {
  pen.save();
  pen.beginPath();
  pen.rect(box.left, box.top, box.width, box.height);
  pen.clip();
  draw();
  pen.restore();
}

function distanceToStroke(stroke, { x, y }) {
  return Math.min(
    ...stroke.slice(1).map(([x1, y1], i) => {
      const [x0, y0] = stroke[i];
      const [dx, dy] = [x1 - x0, y1 - y0];
      const along = clamp(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy) || 0, 0, 1);
      return Math.hypot(x0 + along * dx - x, y0 + along * dy - y);
    }),
  );
}

function isCrowded(outlines) {
  const heights = Float32Array.from(outlines, ([, strokes]) => strokes[0]?.[0][1]).sort();
  return heights.some((height, i) => heights[i + CROWD] - height < 20);
}

/** For each of `count` pixels across `view`, its points: from `firsts[i]` to before `ends[i]`. */
function pointsOfPixels(subject, view, count) {
  const scale = new Scale(subject.x.low, subject.x.high, 0, subject.columns);
  const edge = (i) => scale.pixel(view.low + ((view.high - view.low) * i) / count);
  const several = edge(1) - edge(0) >= 1;
  const firsts = Int32Array.from({ length: count }, (_, i) =>
    clamp(several ? Math.round(edge(i)) : Math.floor(edge(i + 0.5)), 0, subject.columns - 1),
  );
  const ends = firsts.map((first, i) =>
    several ? clamp(Math.round(edge(i + 1)), first + 1, subject.columns) : first + 1,
  );
  return { firsts, ends };
}

function raiseToPeaks(peaks, levels, { firsts, ends }) {
  for (let i = 0; i < peaks.length; ++i) {
    for (let point = firsts[i]; point < ends[i]; ++point)
      if (levels[point] > peaks[i]) peaks[i] = levels[point];
  }
  return peaks;
}

export class Figure {
  #pen = byId("ink").getContext("2d");
  #heatPen = byId("heat").getContext("2d");
  #colours = pageColours();
  #image = null;
  #drawn = null; // What the last draw() put where.

  clear() {
    this.#drawn = null;
    for (const pen of [this.#pen, this.#heatPen]) pen.canvas.width = 0;
  }

  /** `view` is the part of x that is shown. `cursor` and `drag` are in pixels, or null. */
  draw(subject, { view, levels, picked, marks, leastSigma, cursor, drag }) {
    const [top, heat, bar] = ["curves", "heat", "scale"].map((id) => {
      const { offsetLeft, offsetTop, offsetWidth, offsetHeight } = byId(id);
      return new DOMRect(offsetLeft, offsetTop, offsetWidth, offsetHeight);
    });
    if (heat.width < 2 || heat.height < 2) return this.clear();
    const x = new Scale(view.low, view.high, heat.left, heat.right);
    const y = new Scale(subject.y.low, subject.y.high, heat.bottom, heat.top);
    const pixels = pointsOfPixels(subject, view, heat.width);
    const curves = subject.curves(picked);
    const marked = marks ? subject.detections.filter((event) => !(event.sigma < leastSigma)) : [];
    const shown = marked.filter((event, i) => i >= marked.length - MAX_MARKS || event === picked);
    const outlines = shown.map((event) => [event, subject.outline(event, x, y)]);
    this.#drawn = { subject, top, heat, x, y, pixels, curves, outlines };

    this.#paintHeat(levels);
    const pen = freshPen(this.#pen, this.#colours);
    const across = drawBottomAxis(pen, heat, x, subject.xAxis);
    drawSideAxis(pen, heat, y, subject.yAxis);
    this.#drawColourBar(bar, levels);
    this.#drawCurves(levels, across);
    clipped(pen, top, () => subject.shade(pen, this.#colours, top, x));
    clipped(pen, heat, () => {
      if (marks) subject.shade(pen, this.#colours, heat, x, y);
      const style = isCrowded(outlines)
        ? { lineWidth: 1.1, globalAlpha: 0.45 }
        : { lineWidth: 1.5 };
      this.#drawMarks(outlines, { strokeStyle: this.#colours.mark, ...style });
      const own = outlines.filter(([event]) => event === picked);
      this.#drawMarks(own, { strokeStyle: this.#colours.picked, lineWidth: 2, globalAlpha: 1 });
    });
    this.#drawPointer(cursor, drag);
  }

  /** The value of x at a pixel, held within the view. */
  xAt(pixel) {
    const { x, heat } = this.#drawn;
    return x.value(clamp(pixel, heat.left, heat.right));
  }

  /** The detection whose mark is nearest, if any is near. */
  detectionAt(point) {
    if (!this.#drawn || !inside(this.#drawn.heat, point)) return null;
    let nearest = { event: null, distance: PICK_PIXELS + 0.5 };
    for (const [event, strokes] of this.#drawn.outlines) {
      const distance = Math.min(...strokes.map((stroke) => distanceToStroke(stroke, point)));
      if (distance < nearest.distance) nearest = { event, distance };
    }
    return nearest.event;
  }

  readout(point) {
    if (!this.#drawn || !point) return "";
    const { subject, top, heat, x, y, pixels, curves } = this.#drawn;
    const column = clamp(Math.floor(point.x - heat.left), 0, heat.width - 1);
    const level = (name, levels) => {
      const points = levels?.subarray(pixels.firsts[column], pixels.ends[column]) ?? [];
      return points.length ? `${name}${fixed(toDbfs(Math.max(...points)), 1)}` : "";
    };
    const parts = [subject.xText(x.value(point.x))];
    if (inside(heat, point)) {
      const { text, levels } = subject.at(y.value(point.y));
      parts.push(text, levels ? `${level("", levels)} dBFS` : "no picture");
    } else if (inside(top, point) && curves.power) {
      parts.push(
        `${level("", curves.power)} dBFS`,
        level("noise ", curves.floor),
        level("threshold ", curves.threshold),
      );
    } else {
      return "";
    }
    return parts.filter(Boolean).join("   ");
  }

  /** A pixel shows the peak of all that falls in it, so that no narrow signal is lost. */
  #paintHeat({ low, high }) {
    const { subject, heat, pixels } = this.#drawn;
    const lines = subject.lines(heat.height);
    const [width, height] = [heat.width, lines.length];
    const canvas = this.#heatPen.canvas;
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
      this.#image = null;
    }
    this.#image ??= new ImageData(width, height);
    const colours = new Uint32Array(this.#image.data.buffer).fill(0);
    const peaks = new Uint16Array(width);
    const [base, gain] = [toCode(low), 256 / (toCode(high) - toCode(low))];
    lines.forEach((sources, line) => {
      const at = line * width;
      const above = lines[line - 1];
      if (!sources.length) return;
      if (sources.length === 1 && above?.length === 1 && above[0] === sources[0]) {
        colours.copyWithin(at, at - width, at);
        return;
      }
      peaks.fill(0);
      for (const levels of sources) raiseToPeaks(peaks, levels, pixels);
      for (let i = 0; i < width; ++i)
        colours[at + i] = PALETTE[clamp((peaks[i] - base) * gain, 0, 255) | 0];
    });
    this.#heatPen.putImageData(this.#image, 0, 0);
  }

  #drawColourBar(box, { low, high }) {
    const pen = this.#pen;
    const scale = new Scale(low, high, box.bottom, box.top);
    drawSideAxis(pen, box, scale, {
      title: "Power (dBFS)",
      side: 1,
      titleX: pen.canvas.clientWidth - 9,
    });
    const gradient = pen.createLinearGradient(0, box.bottom, 0, box.top);
    for (let i = 0; i <= 32; ++i) gradient.addColorStop(i / 32, cssColour(i / 32));
    pen.save();
    pen.fillStyle = gradient;
    pen.fillRect(box.left, box.top, box.width, box.height);
    pen.restore();
  }

  #drawCurves(levels, across) {
    const pen = this.#pen;
    const { top: box, pixels, curves } = this.#drawn;
    const middleOf = (curve) => (curve?.length ? toDbfs(curve.toSorted()[curve.length >> 1]) : NaN);
    const low =
      5 *
      Math.floor(
        Math.min(levels.low, Math.max(middleOf(curves.floor) || Infinity, levels.low - 20)) / 5 -
          0.5,
      );
    const high =
      5 * Math.ceil(Math.max(levels.high, middleOf(curves.threshold) || -Infinity) / 5 + 0.5);
    const scale = new Scale(low, high, box.bottom, box.top);
    const upwards = drawSideAxis(pen, box, scale, { title: "dBFS" });
    clipped(pen, box, () => {
      pen.strokeStyle = this.#colours.line;
      for (const { pixel } of across) strokeLine(pen, pixel, box.top, pixel, box.bottom);
      for (const { pixel } of upwards) strokeLine(pen, box.left, pixel, box.right, pixel);
      for (const name of ["power", "threshold", "floor"]) {
        if (!curves[name]?.length) continue;
        pen.strokeStyle = this.#colours[name];
        pen.beginPath();
        raiseToPeaks(new Uint16Array(box.width), curves[name], pixels).forEach((level, i) => {
          pen.lineTo(
            box.left + i + 0.5,
            clamp(scale.pixel(toDbfs(level)), box.top - 2, box.bottom + 2),
          );
        });
        pen.stroke();
      }
    });
  }

  /** As one path, so that faint marks stay faint where they overlap, if they are over a pixel wide. */
  #drawMarks(outlines, style) {
    const pen = Object.assign(this.#pen, style);
    pen.beginPath();
    for (const stroke of outlines.flatMap(([, strokes]) => strokes)) {
      pen.moveTo(...stroke[0]);
      for (const point of stroke.slice(1)) pen.lineTo(...point);
      if (stroke.length > 2 || pen.globalAlpha < 1) continue;
      // A short line would be lost in the noise, so its ends are dots.
      for (const [x, y] of stroke) {
        pen.moveTo(x + 1.5, y);
        pen.arc(x, y, 1.5, 0, 2 * Math.PI);
      }
    }
    pen.stroke();
  }

  #drawPointer(cursor, drag) {
    const { top, heat } = this.#drawn;
    if (!cursor) return;
    const pen = Object.assign(this.#pen, {
      strokeStyle: this.#colours.text,
      fillStyle: this.#colours.text,
    });
    clipped(pen, new DOMRect(heat.left, top.top, heat.width, heat.bottom - top.top), () => {
      pen.globalAlpha = 0.35;
      strokeLine(pen, cursor.x, top.top, cursor.x, heat.bottom);
      if (inside(heat, cursor)) strokeLine(pen, heat.left, cursor.y, heat.right, cursor.y);
      pen.globalAlpha = 0.15;
      if (drag) pen.fillRect(drag.x, top.top, cursor.x - drag.x, heat.bottom);
    });
  }
}
