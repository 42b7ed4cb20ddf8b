// A radar's points and objects on the ground, with one scale for both axes.

import { Scale, drawBottomAxis, drawSideAxis, strokeLine } from "./axes.js";
import { byId } from "./elements.js";
import { clipped, freshPen, pageColours } from "./figure.js";

const MARGIN = { left: 52, right: 12, top: 8, bottom: 40 };
const NEAR_PIXELS = 12;
const LEAST_BOX_PIXELS = 7;

/** So that the axes move only now and then. */
const roundedUp = (value) => 2 ** (Math.ceil(3 * Math.log2(Math.max(value, 0.5))) / 3);

export class ViewFromAbove {
  #canvas = byId("above");
  #colours = pageColours();
  #marks = []; // Each event that can be picked, and its pixel.

  constructor({ pick }) {
    this.#canvas.addEventListener("click", ({ offsetX, offsetY }) => {
      const away = ([, x, y]) => Math.hypot(x - offsetX, y - offsetY);
      const near = this.#marks.filter((mark) => away(mark) < NEAR_PIXELS);
      pick(near.sort((a, b) => away(a) - away(b))[0]?.[0]);
    });
  }

  /** `radar` is a RadarMap, or null. Only the ranges within `view` are shown. */
  draw(radar, { view, picked, leastSigma }) {
    const placed = radar?.history.detections.filter(
      (event) => event.x_m !== undefined && radar.history.inSegment(event),
    );
    this.#canvas.hidden = !placed?.length;
    if (this.#canvas.hidden) return;
    const shown = (event) =>
      event.range_m >= view.low && event.range_m <= view.high && !(event.sigma < leastSigma);
    const pen = freshPen(this.#canvas.getContext("2d"), this.#colours);
    const { box, x, y } = this.#drawAxes(pen, placed.filter(shown));
    const pixel = (event) => [x.pixel(event.x_m), y.pixel(event.y_m)];
    const trails = radar.objects.filter((trail) => shown(trail.at(-1)));
    const points = radar.detections.filter(shown);
    this.#marks = [...trails.map((trail) => trail.at(-1)), ...points].map((event) => [
      event,
      ...pixel(event),
    ]);
    clipped(pen, box, () => {
      const dot = (event, size) => {
        const [left, top] = pixel(event).map((middle) => middle - size / 2);
        pen.fillRect(left, top, size, size);
      };
      pen.fillStyle = this.#colours.mark;
      for (const event of radar.trail.filter(shown)) {
        pen.globalAlpha = 0.4 * radar.freshness(event);
        dot(event, 2);
      }
      pen.globalAlpha = 1;
      for (const event of points) dot(event, 4);
      radar.drawObjects(pen, this.#colours, trails, pixel);
      for (const trail of trails) this.#drawExtent(pen, trail.at(-1), x, y);
      const own = this.#marks.find(([event]) => event === picked);
      if (!own) return;
      pen.strokeStyle = this.#colours.picked;
      pen.beginPath();
      pen.arc(own[1], own[2], NEAR_PIXELS, 0, 2 * Math.PI);
      pen.stroke();
    });
  }

  /** They hold the radar, at 0, and these points. */
  #drawAxes(pen, points) {
    const { clientWidth, clientHeight } = this.#canvas;
    const box = new DOMRect(
      MARGIN.left,
      MARGIN.top,
      Math.max(clientWidth - MARGIN.left - MARGIN.right, 1),
      Math.max(clientHeight - MARGIN.top - MARGIN.bottom, 1),
    );
    const need = ({ x_m, y_m }) =>
      Math.max(y_m, (2 * Math.abs(x_m) * box.height) / box.width) * 1.05;
    const depth = roundedUp(points.reduce((most, point) => Math.max(most, need(point)), 0));
    const half = (depth * box.width) / box.height / 2;
    const x = new Scale(-half, half, box.left, box.right);
    const y = new Scale(0, depth, box.bottom, box.top);
    const [unit, factor] = depth < 5e3 ? ["m", 1] : ["km", 1e3];
    const across = drawBottomAxis(pen, box, x, { title: `Across, x (${unit})`, factor });
    const ahead = drawSideAxis(pen, box, y, { title: `Ahead, y (${unit})`, factor });
    Object.assign(pen, { fillStyle: this.#colours.plot, strokeStyle: this.#colours.line });
    pen.fillRect(box.left, box.top, box.width, box.height);
    for (const { pixel } of across) strokeLine(pen, pixel, box.top, pixel, box.bottom);
    for (const { pixel } of ahead) strokeLine(pen, box.left, pixel, box.right, pixel);
    pen.fillStyle = this.#colours.text;
    pen.beginPath();
    pen.arc(x.pixel(0), box.bottom, 6, Math.PI, 0);
    pen.fill();
    return { box, x, y };
  }

  #drawExtent(pen, object, x, y) {
    const [length, width] = [object.length_m, object.width_m].map((metres) =>
      Math.max(x.pixel(metres) - x.pixel(0), LEAST_BOX_PIXELS),
    );
    pen.save();
    pen.translate(x.pixel(object.x_m), y.pixel(object.y_m));
    pen.rotate((object.axis_deg * Math.PI) / 180);
    pen.setLineDash(object.points ? [] : [2, 2]);
    pen.strokeRect(-width / 2, -length / 2, width, length);
    pen.restore();
  }
}
